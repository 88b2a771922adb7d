"""Hash each record as it is read, so that the checks need no second read."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ..core.block import BLOCK_RECORDS, IMAGE_BYTES, Block, Bytes, Indices, Labels
from ..core.dataset import Dataset, Part
from ..core.holdout import Subset
from ..core.names import in_a_series
from ..core.pixels import NO_ROUGHNESS, Roughness, roughness
from ..system.threads import Progress, ThreadPool

Fingerprints = NDArray[np.uint64]
_HashedBlock = tuple[slice | Indices, Fingerprints, Labels]

SAMPLE = 16  # The pixel order of a part is judged on this many of its images.
SHORT_SHARD = 1_000  # Shards with fewer records are judged together, so a few of them will do.
_SHORT_SHARDS_SAMPLED = 16


def fingerprints_of(pixels: Bytes) -> Fingerprints:
    return np.fromiter(map(xxh3_64_intdigest, pixels), np.uint64, len(pixels))


def is_short_shard(part: Part) -> bool:
    return in_a_series(part.name) and (part.records or part.size // IMAGE_BYTES) < SHORT_SHARD


def _to_sample(parts: list[Part]) -> Iterator[Part]:
    short_shards = defaultdict(list)
    for part in parts:
        if is_short_shard(part):
            short_shards[type(part), part.planar, part.choices].append(part)
        else:
            yield part
    for alike in short_shards.values():
        yield from alike[:: 1 + len(alike) // _SHORT_SHARDS_SAMPLED]


class HashedPart(NamedTuple):
    """The fingerprint and labels of each record of a part, and the roughness of a sample."""

    part: Part
    fingerprints: Fingerprints
    labels: Labels
    roughness: Roughness
    planar: bool = False  # whether it was read as planes
    brightest: int = 255  # its largest pixel value, which is exact only if it is 0 or 1

    @property
    def is_reordered(self) -> bool:
        """Whether the user gave another pixel order than its format has."""
        return self.part.planar not in (None, self.planar)


class HashedSplit:
    """The fingerprints and labels of all the parts of a split, in order."""

    def __init__(self, parts: Sequence[HashedPart]) -> None:
        self.parts = parts
        arrays = [hashed.fingerprints for hashed in parts]
        self.fingerprints = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        self.edges = [0, *accumulate(map(len, arrays))]
        self.labels = {
            key: np.concatenate([hashed.labels[key] for hashed in parts])
            for key in parts[0].labels
            if all(key in hashed.labels for hashed in parts)
        }

    def __len__(self) -> int:
        return len(self.fingerprints)

    def by_part(self) -> Iterator[tuple[HashedPart, slice]]:
        return zip(self.parts, map(slice, self.edges, self.edges[1:]), strict=True)

    def locate(self, record: int) -> tuple[Part, int]:
        """Return the part that has this record of the split, and the record's number there."""
        number = bisect_right(self.edges, record) - 1
        return self.parts[number].part, int(record) - self.edges[number]


class HashedDataset(NamedTuple):
    """What every check is given."""

    splits: dict[str, HashedSplit]  # as they were read
    subsets: dict[str, Subset]  # the splits that are made from them
    class_names: Mapping[str, list[str]] = {}
    names_from: Mapping[str, str] = {}

    @classmethod
    def unchanged(cls, splits: dict[str, HashedSplit]) -> "HashedDataset":
        """For splits from which nothing is held out."""
        return cls(splits, {name: Subset.whole(name, len(splits[name])) for name in splits})

    @property
    def parts(self) -> list[HashedPart]:
        return [hashed for split in self.splits.values() for hashed in split.parts]


class Hasher:
    """Hashes interleaved blocks, which may be added from any thread and in any order."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._blocks: dict[Part, list[_HashedBlock]] = defaultdict(list)
        self._roughness: dict[Part, list[Roughness]] = defaultdict(list)
        self._maxima: dict[Part, list[int]] = defaultdict(list)
        self._sampled = {part for parts in dataset.splits.values() for part in _to_sample(parts)}

    def add(self, part: Part, block: Block) -> None:
        labels = {key: values.copy() for key, values in block.labels.items()}
        first, last = block.first, int(block.indices[-1])
        indices = slice(first, last + 1) if last - first < block.records else block.indices
        self._blocks[part].append((indices, fingerprints_of(block.pixels), labels))
        maxima = self._maxima[part]
        if not maxima or maxima[-1] <= 1:  # As a rule, only the first block is looked at.
            maxima.append(int(block.pixels.max()))
        stride = max(1, min(part.records or BLOCK_RECORDS, BLOCK_RECORDS) // SAMPLE)
        if part in self._sampled and first < stride * SAMPLE:
            in_sample = (block.indices % stride == 0) & (block.indices < stride * SAMPLE)
            self._roughness[part].append(roughness(block.pixels[in_sample]))

    def finish(self, splits: Mapping[str, Sequence[Part]]) -> HashedDataset:
        """Call this once, with parts whose blocks have all been added."""
        hashed = {
            split: HashedSplit([*map(self._finish_part, parts)])
            for split, parts in splits.items()
            if parts
        }
        names, names_from = self._dataset.class_names, self._dataset.names_from
        return HashedDataset.unchanged(hashed)._replace(class_names=names, names_from=names_from)

    def _finish_part(self, part: Part) -> HashedPart:
        fingerprints = np.empty(part.count(), np.uint64)
        labels = {key: np.empty(part.count(), np.uint8) for key in part.keys}
        for indices, block_fingerprints, block_labels in self._blocks.pop(part):
            fingerprints[indices] = block_fingerprints
            for key, values in block_labels.items():
                labels[key][indices] = values
        scores = np.concatenate([NO_ROUGHNESS, *self._roughness[part]])
        is_planar = part in self._dataset.planar
        return HashedPart(part, fingerprints, labels, scores, is_planar, max(self._maxima[part]))


def hash_dataset(
    dataset: Dataset,
    progress: Progress | None = None,
    on_block: Callable[[Part, Block], None] | None = None,
) -> HashedDataset:
    """Read every record once. `on_block` is given each block too, from any thread."""
    hasher, parts = Hasher(dataset), dataset.all_parts()

    def add(part: Part, block: Block) -> None:
        block = block.interleaved()
        hasher.add(part, block)
        if on_block:
            on_block(part, block)

    ThreadPool.reading(parts, progress).visit(dataset, parts, add)
    return hasher.finish(dataset.splits)
