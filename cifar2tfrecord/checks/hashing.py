"""Hash each record as it is read, so that the checks need no second read."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ..core.block import BLOCK_RECORDS, Block, Bytes, ClassNames, Labels, Places
from ..core.dataset import Dataset, Part
from ..core.holdout import Subset
from ..core.pixels import Roughness, roughness
from ..system.threads import ThreadPool

Fingerprints = NDArray[np.uint64]

# The pixel order is judged on this many images of each part, and on fewer where there are many.
SAMPLE = 16
_ALL_SAMPLES = 2_000


def fingerprints_of(pixels: Bytes) -> Fingerprints:
    return np.fromiter(map(xxh3_64_intdigest, pixels), np.uint64, len(pixels))


class HashedPart(NamedTuple):
    """The fingerprint and the labels of each record of a part, and a sample of its roughness."""

    part: Part
    fingerprints: Fingerprints
    labels: Labels
    roughness: Roughness
    planar: bool = False  # whether it was read as planes
    brightest: int = 255  # its largest pixel value or, once that passes 1, any value that does


class HashedSplit:
    """The same for a whole split."""

    def __init__(self, parts: Sequence[HashedPart]) -> None:
        self.parts = parts
        each = [some.fingerprints for some in parts]
        self.fingerprints = each[0] if len(each) == 1 else np.concatenate(each)
        self.labels = {
            key: np.concatenate([some.labels[key] for some in parts])
            for key in parts[0].labels
            if all(key in some.labels for some in parts)
        }

    def __len__(self) -> int:
        return len(self.fingerprints)

    @cached_property
    def edges(self) -> list[int]:
        """Where each part starts, and where the last one ends."""
        return [0, *np.cumsum([len(some.fingerprints) for some in self.parts]).tolist()]

    def by_part(self) -> Iterator[tuple[HashedPart, slice]]:
        return zip(self.parts, map(slice, self.edges, self.edges[1:]), strict=True)

    def place(self, index: int) -> tuple[Part, int]:
        """The part that has the split's record `index`, and its number there."""
        number = bisect_right(self.edges, index) - 1
        return self.parts[number].part, int(index) - self.edges[number]


class Hasher:
    """Hashes interleaved blocks, which may be added from any thread and in any order."""

    def __init__(self, dataset: Dataset) -> None:
        self._planar = dataset.planar
        self._sample = max(2, min(SAMPLE, _ALL_SAMPLES // (1 + len(dataset.all_parts()))))
        self._blocks: dict[Part, list[tuple[slice | Places, Fingerprints, Labels]]] = defaultdict(
            list
        )
        self._roughness: dict[Part, list[Roughness]] = defaultdict(list)
        self._maxima: dict[Part, list[int]] = defaultdict(list)

    def add(self, part: Part, block: Block) -> None:
        labels = {key: values.copy() for key, values in block.labels.items()}
        first, last = block.first, int(block.places[-1])
        places = slice(first, last + 1) if last - first < block.records else block.places
        self._blocks[part].append((places, fingerprints_of(block.pixels), labels))
        maxima = self._maxima[part]
        if not maxima or maxima[-1] <= 1:  # As a rule, only the first block is looked at.
            maxima.append(int(block.pixels.max()))
        stride = max(1, min(part.records or BLOCK_RECORDS, BLOCK_RECORDS) // self._sample)
        if first < stride * self._sample:
            sampled = (block.places % stride == 0) & (block.places < stride * self._sample)
            if sampled.any():
                self._roughness[part].append(roughness(block.pixels[sampled]))

    def of(self, splits: Mapping[str, Sequence[Part]]) -> dict[str, HashedSplit]:
        """The result, for parts whose blocks have all been added. It can be taken only once."""
        return {
            split: HashedSplit([*map(self._hashed_part, parts)])
            for split, parts in splits.items()
            if parts
        }

    def _hashed_part(self, part: Part) -> HashedPart:
        fingerprints = np.empty(part.count(), np.uint64)
        labels = {key: np.empty(part.count(), np.uint8) for key in part.keys}
        for places, some, some_labels in self._blocks.pop(part):
            fingerprints[places] = some
            for key, values in some_labels.items():
                labels[key][places] = values
        scores, is_planar = np.concatenate(self._roughness[part]), part in self._planar
        return HashedPart(part, fingerprints, labels, scores, is_planar, max(self._maxima[part]))


def hash_splits(dataset: Dataset) -> dict[str, HashedSplit]:
    """Read every record once."""
    hasher, parts = Hasher(dataset), dataset.all_parts()
    ThreadPool.reading(parts).visit(
        dataset, parts, lambda p, block: hasher.add(p, block.interleaved())
    )
    return hasher.of(dataset.splits)


class HashedDataset(NamedTuple):
    """What every check is given."""

    splits: dict[str, HashedSplit]  # as they were read
    subsets: dict[str, Subset]  # what becomes of them
    class_names: ClassNames
    names_from: Mapping[str, str] = {}

    @classmethod
    def of(cls, splits: dict[str, HashedSplit], dataset: Dataset | None = None) -> "HashedDataset":
        """Of splits that stay as they are."""
        subsets = {split: Subset.whole(split, len(hashes)) for split, hashes in splits.items()}
        if dataset is None:
            return cls(splits, subsets, {})
        return cls(splits, subsets, dataset.class_names, dataset.names_from)
