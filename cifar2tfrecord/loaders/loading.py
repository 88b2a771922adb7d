"""What the loaders share: their arguments, reading a split whole, and scaling its pixels."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import refuse_faults
from ..checks.hashing import Hasher
from ..core.arguments import as_list, one_of, whole_number
from ..core.block import BLOCK_RECORDS, Block, Bytes
from ..core.dataset import Dataset, Part
from ..core.errors import CifarError, errors_about
from ..core.names import TRAIN
from ..core.pixels import Moments
from ..shards.reading import Shard
from ..sources.opening import open_dataset
from ..system.scratch import Scratch
from ..system.storage import Storage
from ..system.threads import ThreadPool
from .sampler import Sampling
from .store import Layout, Store

Statistics = tuple[NDArray[Any], NDArray[Any]]  # the mean and std of red, green and blue

MAX_CROP = 16

Put = Callable[[int, Block], Block]
"""Stores a block, given the index of its first record in the split. It returns it interleaved."""

_CHECKS_OF_A_SOURCE = ("blank", "damaged", "scrambled", "copies")


class Scaling(NamedTuple):
    """The default maps [0, 255] to [-0.5, 0.5], with both ends exact."""

    centre: Any = np.float32(127.5)
    gain: Any = np.float32(1 / 255)

    def apply(self, pixels: Any) -> Any:
        """Scale a float32 tensor, or an array in place. Both give the same result, bit for bit."""
        pixels -= self.centre
        pixels *= self.gain
        return pixels


def checked_statistics(statistics: Any) -> Statistics:
    """Accept `(mean, std)` on [0, 1], where each is one number or three."""
    try:
        mean, std = (np.broadcast_to(np.asarray(value, float), 3) for value in statistics)
        is_valid = all((mean >= 0) & (mean <= 1) & (std > 0) & (std <= 1))
    except TypeError, ValueError:
        is_valid = False
    if not is_valid:
        hint = "give True, or (mean, std) of red, green and blue on [0, 1], with no std of 0"
        raise CifarError(f"cannot normalize with {statistics!r:.120}", hint)
    return mean, std


def normalizing(mean: NDArray[Any], std: NDArray[Any]) -> Scaling:
    return Scaling((255 * mean).astype(np.float32), (1 / (255 * std)).astype(np.float32))


class Arguments(NamedTuple):
    """The arguments as the user gave them."""

    path: Any
    split: str
    indices: Any
    batch_size: int | None
    shuffle: bool
    seed: int | None
    crop: int
    flip: bool
    normalize: Any
    scale: bool
    channels_first: bool
    label: str
    class_names: Any
    one_hot: bool
    with_index: bool
    drop_remainder: bool
    part: Any
    initial_epoch: int
    pixels: str | None
    allow: Any

    @classmethod
    def among(cls, variables: dict[str, Any]) -> Arguments:
        return cls(*(variables[name] for name in cls._fields))

    @property
    def is_random(self) -> bool:
        return bool(self.shuffle or self.crop or self.flip)

    def sampling(self, draw_seed: Callable[[], int]) -> Sampling:
        """Check the arguments. With no `batch_size`, we make batches and serve their records."""
        is_batched = self.batch_size is not None
        size = whole_number("batch_size", self.batch_size, 1) if is_batched else BLOCK_RECORDS
        if isinstance(self.crop, bool) and self.crop:
            raise CifarError("crop is True, expected a number of pixels", "the usual one is 4")
        if (crop := whole_number("crop", self.crop or 0)) > MAX_CROP:
            hint = "crop is the padding on each side, not a size: the usual one is 4"
            raise CifarError(f"crop is {crop}, expected 0 to {MAX_CROP}", hint)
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
            worker=(index, count),
            even_steps=is_batched,
        )


class LoadedSplit:
    """The records to serve, read and checked. From here on their files are not needed.

    For each record of the selection, `index` has its number in the split, `stored` its number in
    the store, and `labels` its label.
    """

    def __init__(
        self, arguments: Arguments, with_names: bool, remote: Storage | None = None
    ) -> None:
        self.split, self.one_hot = arguments.split, bool(arguments.one_hot)
        self._with_index = bool(arguments.with_index)
        self.initial_epoch = whole_number("initial_epoch", arguments.initial_epoch)
        statistics = _stated_statistics(arguments)
        opening = open_dataset(
            arguments.path, arguments.pixels, arguments.allow, arguments.class_names, remote=remote
        )
        with opening as dataset, Scratch() as scratch:
            records = count_records(dataset, arguments.split)
            moments = Moments() if _is_flag(arguments.normalize) and arguments.normalize else None
            if moments:
                _require_train(dataset)
            self.index = _selection(arguments.indices, records)
            # A record that is served several times is stored once.
            distinct, self.stored = np.unique(self.index, return_inverse=True)
            self.layout = Layout(
                len(distinct), bool(arguments.flip), bool(arguments.channels_first)
            )
            store = Store(self.layout, scratch)

            def put(at: int, block: Block) -> Block:
                first, stop = distinct.searchsorted([at, at + block.records]).tolist()
                if stop - first == block.records:
                    block = store.put(first, block)
                else:
                    block = block.interleaved()
                    store.put(first, block.take(distinct[first:stop] - at))
                if moments and arguments.split == TRAIN:
                    moments.add(block.pixels)
                return block

            self.labels = read_split(dataset, arguments.split, arguments.label, put)[self.index]
            self.rows = store.rows()
            if moments and arguments.split != TRAIN:
                read_split(dataset, TRAIN, arguments.label, partial(_measure, moments))
            # Where the classes have no names, counting them is a pass over every split.
            self.class_names = dataset.classes(arguments.label) if with_names else []
        statistics = checked_statistics(moments.mean_and_std()) if moments else statistics
        self.scaling = Scaling() if arguments.scale else None
        if statistics:
            self.scaling = normalizing(*map(self.layout.per_byte, statistics))

    def element(self, images: Any, labels: Any, index: Any) -> Any:
        if self._with_index:
            return {"image": images, "label": labels, "index": index}
        return images, labels


def _selection(indices: Any, records: int) -> NDArray[np.int64]:
    if indices is None:
        return np.arange(records, dtype=np.int64)
    hint = "give a list or array of whole numbers, such as np.flatnonzero(mask), or the mask itself"
    try:
        with errors_about():
            chosen = np.asarray(indices)
    except (ValueError, TypeError, RuntimeError) as error:
        raise CifarError(f"indices cannot be made into an array ({error})", hint) from error
    if chosen.size == 0 or (chosen.dtype == np.bool_ and not chosen.any()):
        raise CifarError("indices selects no record")
    if chosen.dtype == np.bool_ and chosen.shape == (records,):
        return np.flatnonzero(chosen).astype(np.int64)
    if chosen.dtype.kind not in "iu" or chosen.ndim != 1:
        found = f"{chosen.dtype} {chosen.shape}" if chosen.ndim else f"a {type(indices).__name__}"
        raise CifarError(f"indices is {found}, and the split has {records:,} records", hint)
    if len(chosen) == records > 2 and chosen.max() <= 1:
        message = "indices has a 0 or 1 for each record, which would serve only the first two"
        raise CifarError(message, "if it is a mask, give mask.astype(bool)")
    if (outside := (chosen < 0) | (chosen >= records)).any():
        raise CifarError(f"indices has {chosen[outside][0]}, expected 0 to {records - 1:,}")
    return chosen.astype(np.int64)


def _require_train(dataset: Dataset) -> None:
    """A subset's own statistics would be wrong for a model that was trained on the whole."""
    message = "normalize=True uses the train split's statistics, and"
    hint = "give normalize=(mean, std), which inspect shows for the training data"
    if TRAIN not in dataset.splits:
        raise CifarError(f"{message} there is none here", hint)
    if dataset.is_train_assumed:
        raise CifarError(
            f"{message} nothing says that this is the train split",
            f'if it is, give the source as {{"train": source}}. If not, {hint}. For a subset, '
            "load the whole data set with indices=",
        )


def _measure(moments: Moments, _: int, block: Block) -> Block:
    block = block.interleaved()
    moments.add(block.pixels)
    return block


def _stated_statistics(arguments: Arguments) -> Statistics | None:
    if arguments.normalize is None or (_is_flag(arguments.normalize) and not arguments.normalize):
        return None
    if not arguments.scale:
        raise CifarError("normalize makes floats, and scale=False asks for uint8")
    return None if _is_flag(arguments.normalize) else checked_statistics(arguments.normalize)


def _is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def count_records(dataset: Dataset, split: str) -> int:
    ThreadPool().count(dataset.parts(split))
    return dataset.records(split)


def read_split(dataset: Dataset, split: str, label: str, put: Put) -> Bytes:
    """Check the split, give each block to `put` from several threads, and return the labels."""
    parts = dataset.parts(split)
    one_of("label", label, parts[0].keys)
    labels = np.empty(count_records(dataset, split), np.uint8)
    starts = dict(zip(parts, accumulate([0] + [part.count() for part in parts]), strict=False))
    checks, hasher = _checks_for(parts, dataset), Hasher(dataset)

    def take(part: Part, block: Block) -> None:
        at = starts[part] + block.first
        block = put(at, block)
        labels[at : at + block.records] = block.labels[label]
        if checks:
            hasher.add(part, block)

    ThreadPool.reading(parts).visit(dataset, parts, take)
    if checks:
        data = hasher.finish({split: parts})
        refuse_faults(data, dataset.choices.allow, checks)
    return labels


def _checks_for(parts: list[Part], dataset: Dataset) -> tuple[str, ...]:
    """Shards in our format are checked only for copies, and only if they are of several sets."""
    is_reordered = not dataset.planar.isdisjoint(parts)
    if is_reordered or not all(isinstance(part, Shard) and part.schema.is_ours for part in parts):
        return _CHECKS_OF_A_SOURCE
    is_one_set = all(part.shares_a_manifest_with(parts[0]) for part in parts[1:])
    return () if is_one_set else ("copies",)
