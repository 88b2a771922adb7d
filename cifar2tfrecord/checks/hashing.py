"""Hash each record as it is read, so that the checks need no second read."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ..core.block import Block, Bytes, Indices, Labels
from ..core.dataset import Dataset, Part
from ..core.holdout import Subset
from ..core.pixels import Roughness
from ..system.threads import Progress, ThreadPool
from .sampling import Samples

Fingerprints = NDArray[np.uint64]
_HashedBlock = tuple[slice | Indices, Fingerprints, Labels]


def fingerprints_of(pixels: Bytes) -> Fingerprints:
    return np.fromiter(map(xxh3_64_intdigest, pixels), np.uint64, len(pixels))


class HashedPart(NamedTuple):
    """The fingerprint and labels of each record of a part, and the roughness of some images."""

    part: Part
    fingerprints: Fingerprints
    labels: Labels
    roughness: Roughness  # of a sample of the first records
    spot_checks: Mapping[int, Roughness] = {}  # by record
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

    def is_listed_in(self, manifest_folder: str | None) -> NDArray[np.bool_]:
        """For each record, whether that folder's manifest lists its part."""
        by_part = [hashed.part.manifest_folder == manifest_folder for hashed in self.parts]
        return np.repeat(by_part, np.diff(self.edges))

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
    def unchanged(cls, splits: dict[str, HashedSplit]) -> HashedDataset:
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
        self._maxima: dict[Part, list[int]] = defaultdict(list)
        self._samples = Samples(dataset)

    def add(self, part: Part, block: Block) -> None:
        labels = {key: values.copy() for key, values in block.labels.items()}
        first, last = block.first, int(block.indices[-1])
        indices = slice(first, last + 1) if last - first < block.records else block.indices
        self._blocks[part].append((indices, fingerprints_of(block.pixels), labels))
        maxima = self._maxima[part]
        if not maxima or maxima[-1] <= 1:  # As a rule, only the first block is looked at.
            maxima.append(int(block.pixels.max()))
        self._samples.add(part, block)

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
        scores, spot_checks = self._samples.at_start(part), self._samples.further_on(part)
        is_planar, brightest = part in self._dataset.planar, max(self._maxima[part])
        return HashedPart(part, fingerprints, labels, scores, spot_checks, is_planar, brightest)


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
