"""Training batches as NumPy arrays, for any framework."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..core.arguments import PixelOrder, whole_number
from ..core.block import BLOCK_RECORDS, IMAGE_BYTES, IMAGE_SHAPE, LABEL
from ..records.framing import windows
from ..sources.inputs import Source
from .arrays import dense_to_one_hot
from .feed import Feed, Request
from .sampler import Sampler, numpy_seed
from .store import crop_windows


def load_batches(
    path: Source,
    split: str = "train",
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    crop: int = 0,
    flip: bool = False,
    normalize: bool | tuple[Any, Any] = False,
    scale: bool = True,
    label: str = LABEL,
    one_hot: bool = False,
    with_index: bool = False,
    drop_remainder: bool = False,
    part: tuple[int, int] | None = None,
    initial_epoch: int = 0,
    pixels: PixelOrder | None = None,
    allow: str | Iterable[str] = (),
) -> "Batches":
    """`(images, labels)` as NumPy arrays, an epoch for each pass. It needs no TensorFlow.

    The arguments are those of `load_dataset`, and with one `seed` the two yield the same batches.
    Without one, the seed is drawn from NumPy's global generator.

        for images, labels in load_batches("out", batch_size=128, shuffle=True, crop=4, flip=True):
            ...  # float32 (128, 32, 32, 3) and int32 (128,)
    """
    return Batches(Request(**locals()))


class Batches:
    """What `load_batches` returns. Each pass is the next epoch, and each batch is yours to keep.

    `len()` is the number of steps in an epoch. It also has `seed` and `class_names`.
    """

    def __init__(self, request: Request) -> None:
        sampling = request.sampling(numpy_seed)
        self._feed = Feed(request, with_names=True)
        self._sampler = Sampler(self._feed.store.records, sampling)
        self._offsets, self._masks = crop_windows(sampling.crop)
        self._next_epoch = self._feed.initial_epoch
        self._is_batched = request.batch_size is not None
        self.seed = sampling.seed
        self.class_names = self._feed.class_names

    def __len__(self) -> int:
        return len(self._sampler) if self._is_batched else int(self._sampler.spans[-1, 1])

    def __repr__(self) -> str:
        return f"Batches(split={self._feed.request.split!r}, steps={len(self)}, seed={self.seed})"

    def __iter__(self) -> Iterator[Any]:
        self._next_epoch += 1
        return self.epoch(self._next_epoch - 1)

    def epoch(self, epoch: int, step: int = 0) -> Iterator[Any]:
        """The batches of any `epoch`, from any `step` on. This does not count as a pass."""
        epoch, step = whole_number("epoch", epoch), whole_number("step", step, 0, len(self))
        return self._batches(epoch, step) if self._is_batched else self._records(epoch, step)

    def _batches(self, epoch: int, step: int) -> Iterator[Any]:
        draw = self._sampler.draw(epoch)
        for start, stop in self._sampler.spans[step:].tolist():
            yield self._feed.element(*self._batch(*(some[start:stop] for some in draw)))

    def _records(self, epoch: int, step: int) -> Iterator[Any]:
        draw = self._sampler.draw(epoch)
        for start in range(step, len(self), BLOCK_RECORDS):
            batch = self._batch(*(some[start : start + BLOCK_RECORDS] for some in draw))
            yield from map(self._feed.element, *batch)

    def _batch(self, index: Any, window: Any, mirrored: Any) -> tuple[Any, Any, Any]:
        feed = self._feed
        starts = feed.store.row_of(index, mirrored) * IMAGE_BYTES + self._offsets[window]
        images: Any = windows(feed.rows.reshape(-1), IMAGE_BYTES)[starts]
        if self._sampler.sampling.crop:
            images &= self._masks.take(window, axis=0).view(np.uint8)
        if feed.scaling:
            images = feed.scaling.apply(images.astype(np.float32))
        labels: Any = feed.labels[index]
        if feed.request.one_hot:
            labels = dense_to_one_hot(labels, len(self.class_names))
        return images.reshape(-1, *IMAGE_SHAPE), labels, index.copy()
