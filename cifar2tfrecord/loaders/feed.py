"""What `load_batches` and `load_dataset` share: their arguments, and the split that they serve."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import as_list, whole_number
from ..core.block import BLOCK_RECORDS, Block
from ..core.dataset import Dataset
from ..core.errors import CifarError
from ..core.pixels import Moments
from ..core.splits import TRAIN
from ..sources.opening import open_dataset
from ..system.scratch import Scratch
from ..system.storage import Storage
from .reading import count_records, read_split
from .sampler import Sampling
from .scaling import Scaling, normalizing
from .store import MAX_CROP, Store


class Request(NamedTuple):
    """The arguments as the user gave them."""

    path: Any
    split: str
    batch_size: int | None
    shuffle: bool
    seed: int | None
    crop: int
    flip: bool
    normalize: Any
    scale: bool
    label: str
    one_hot: bool
    with_index: bool
    drop_remainder: bool
    part: Any
    initial_epoch: int
    pixels: str | None
    allow: Any

    @property
    def is_random(self) -> bool:
        return bool(self.shuffle or self.crop or self.flip)

    def sampling(self, draw_seed: Callable[[], int]) -> Sampling:
        """Single records are made a block at a time."""
        is_batched = self.batch_size is not None
        size = whole_number("batch_size", self.batch_size, 1) if is_batched else BLOCK_RECORDS
        if isinstance(self.crop, bool) and self.crop:
            raise CifarError("crop is True, expected a number of pixels", "the usual one is 4")
        crop = whole_number("crop", self.crop or 0, 0, MAX_CROP)
        part = [0, 1] if self.part is None else as_list(self.part)
        if len(part) != 2:
            raise CifarError(f"part is {self.part!r:.40}, expected (i, n)")
        index, count = (whole_number("a number in part", number) for number in part)
        seed = self.seed
        if seed is None:
            seed = draw_seed() if self.is_random else 0
        return Sampling(
            seed=whole_number("seed", seed, None),
            shuffle=bool(self.shuffle),
            crop=crop,
            flip=bool(self.flip),
            batch_size=size,
            drop_remainder=is_batched and bool(self.drop_remainder),
            part=(index, count),
            even_steps=is_batched,
        )


class Feed:
    """The split, read and checked. From here on its files are not needed."""

    def __init__(self, request: Request, with_names: bool, remote: Storage | None = None) -> None:
        self.request = request
        self.initial_epoch = whole_number("initial_epoch", request.initial_epoch)
        self.scaling = _stated_scaling(request)
        opening = open_dataset(request.path, request.pixels, request.allow, remote=remote)
        with opening as dataset, Scratch() as scratch:
            self.store = Store(count_records(dataset, request.split), bool(request.flip), scratch)
            labels = read_split(dataset, request.split, request.label, self.store.put)
            self.rows = self.store.rows()
            self.labels = labels.astype(np.int32)
            if _is_flag(request.normalize) and request.normalize:
                self.scaling = normalizing(self._train_statistics(dataset))
            # Where the classes have no names, counting them is a pass over every split.
            self.class_names = dataset.classes(request.label) if with_names else []

    def element(self, images: Any, labels: Any, index: Any) -> Any:
        if self.request.with_index:
            return {"image": images, "label": labels, "index": index}
        return images, labels

    def _train_statistics(self, dataset: Dataset) -> tuple[list[float], list[float]]:
        moments = Moments()

        def add(_: int, block: Block) -> Block:
            block = block.interleaved()
            moments.add(block.pixels)
            return block

        if self.request.split == TRAIN:
            moments.add(self.rows[self.store.row_of(0, 0) :][: self.store.records])
        elif TRAIN in dataset.splits:
            read_split(dataset, TRAIN, self.request.label, add)
        else:
            message = "normalize=True uses the train split's statistics, and there is none here"
            raise CifarError(message, "give normalize=(mean, std); inspect shows them")
        return moments.mean_and_std()


def _stated_scaling(request: Request) -> Scaling | None:
    if request.normalize is None or (_is_flag(request.normalize) and not request.normalize):
        return Scaling() if request.scale else None
    if not request.scale:
        raise CifarError("normalize makes floats, and scale=False asks for uint8")
    return None if _is_flag(request.normalize) else normalizing(request.normalize)


def _is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)
