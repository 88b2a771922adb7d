"""Training batches as NumPy arrays, for any framework."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextvars import Context
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import GivenNames, PixelOrder, whole_number
from ..core.block import BLOCK_RECORDS, IMAGE_BYTES, LABEL, Bytes
from ..core.errors import CifarError
from ..records.framing import windows
from ..sources.opening import Source
from ..system.threads import prefetched
from .arrays import dense_to_one_hot
from .loading import Arguments, LoadedSplit
from .sampler import Sampler, numpy_seed

_RECORDS_PER_GROUP = 512


def load_batches(
    path: Source,
    split: str = "train",
    *,
    indices: ArrayLike | None = None,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    crop: int = 0,
    flip: bool = False,
    normalize: bool | tuple[Any, Any] = False,
    scale: bool = True,
    channels_first: bool = False,
    label: str = LABEL,
    class_names: GivenNames | None = None,
    one_hot: bool = False,
    with_index: bool = False,
    drop_remainder: bool = False,
    part: tuple[int, int] | None = None,
    initial_epoch: int = 0,
    pixels: PixelOrder | None = None,
    allow: str | Iterable[str] = (),
) -> Batches:
    """`(images, labels)` as NumPy arrays, an epoch for each pass. It needs no TensorFlow.

    The arguments are those of `load_dataset`, and with one `seed` the two yield the same batches,
    except that labels are int64 here. Without one, the seed is drawn from NumPy's global generator.

        for images, labels in load_batches("out", batch_size=128, shuffle=True, crop=4, flip=True):
            ...  # float32 (128, 32, 32, 3) and int64 (128,)
    """
    return Batches(Arguments.among(locals()))


class Batches:
    """What `load_batches` returns. Every new iterator starts the next epoch.

    `len()` is the number of steps in an epoch. It also has `seed`, `class_names` and `records`,
    the number of records in an epoch.
    """

    def __init__(self, arguments: Arguments) -> None:
        sampling = arguments.sampling(numpy_seed)
        self._loaded = LoadedSplit(arguments, with_names=True)
        self._sampler = Sampler(len(self._loaded.index), sampling)
        self._offsets, self._masks = self._loaded.layout.crop_windows(sampling.crop)
        self._next_epoch = self._loaded.initial_epoch
        self._is_batched = arguments.batch_size is not None
        self._is_random, self._process = arguments.is_random, os.getpid()
        self.seed = sampling.seed
        self.class_names = self._loaded.class_names
        self.records = int(np.diff(self._sampler.spans).sum())

    def __len__(self) -> int:
        return len(self._sampler) if self._is_batched else self.records

    def __repr__(self) -> str:
        return f"Batches(split={self._loaded.split!r}, steps={len(self)}, seed={self.seed})"

    def __iter__(self) -> Iterator[Any]:
        if self._is_random and os.getpid() != self._process and _is_data_loader_worker():
            raise CifarError(
                "a DataLoader's worker has only a copy of the batches, which cannot count the "
                "passes, so every pass could repeat the same epoch",
                "loop over the batches with no DataLoader, or call batches.epoch(n) in the worker",
            )
        self._next_epoch += 1
        return self.epoch(self._next_epoch - 1)

    def epoch(self, epoch: int, step: int = 0) -> Iterator[Any]:
        """The batches of any `epoch`, from any `step` on. This does not count as a pass."""
        epoch, step = whole_number("epoch", epoch), whole_number("step", step, 0, len(self))
        return self._batches(epoch, step) if self._is_batched else self._records(epoch, step)

    def _batches(self, epoch: int, step: int) -> Iterator[Any]:
        for batch in self._arrays(epoch, self._sampler.spans[step:].tolist()):
            yield self._loaded.element(*batch)

    def _records(self, epoch: int, step: int) -> Iterator[Any]:
        spans = [[at, at + BLOCK_RECORDS] for at in range(step, len(self), BLOCK_RECORDS)]
        for batch in self._arrays(epoch, spans):
            yield from map(self._loaded.element, *batch, strict=True)

    def _arrays(self, epoch: int, spans: list[list[int]]) -> Iterator[tuple[Any, Any, Any]]:
        """Another thread crops the next few batches, while this one turns pixels into floats.

        Floats take four times the room, so they are made just before use, and stay in the cache.
        """
        loaded, draw = self._loaded, self._sampler.draw(epoch)
        rows = loaded.layout.row_of(loaded.stored[draw.index], draw.mirrored)
        starts = rows * IMAGE_BYTES + self._offsets[draw.window]
        labels, index = loaded.labels[draw.index], loaded.index[draw.index]

        def crop(group: Sequence[list[int]]) -> Bytes:
            span = slice(group[0][0], group[-1][1])
            images: Bytes = windows(loaded.rows.reshape(-1), IMAGE_BYTES)[starts[span]]
            if self._sampler.sampling.crop:
                words = images.view(np.int64)
                words &= self._masks.take(draw.window[span], axis=0)
            return images

        # With its usual buffer, NumPy would copy the values of `normalize` for each image.
        unbuffered = Context()
        unbuffered.run(np.setbufsize, IMAGE_BYTES)
        size = max(1, _RECORDS_PER_GROUP // self._sampler.sampling.batch_size)
        groups = list(batched(spans, size, strict=False))
        for group, cropped in zip(groups, prefetched(crop, groups), strict=True):
            first = group[0][0]
            for start, stop in group:
                images = unbuffered.run(self._finished, cropped[start - first : stop - first])
                yield images, self._labels(labels[start:stop]), index[start:stop].copy()

    def _finished(self, pixels: Bytes) -> Any:
        scaling = self._loaded.scaling
        images = scaling.apply(pixels.astype(np.float32)) if scaling else pixels.copy()
        return images.reshape(-1, *self._loaded.layout.image_shape)

    def _labels(self, labels: Bytes) -> Any:
        if self._loaded.one_hot:
            return dense_to_one_hot(labels, len(self.class_names))
        return labels.astype(np.int64)


def _is_data_loader_worker() -> bool:
    torch_data = sys.modules.get("torch.utils.data")
    return bool(torch_data and torch_data.get_worker_info())
