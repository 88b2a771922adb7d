"""Compare shards with the source that they were made from, record by record."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from ..core.block import IMAGE_SHAPE, LABEL, MAX_CLASSES, Bytes, Indices
from ..core.dataset import Dataset, Part
from ..core.errors import CifarError
from ..core.holdout import Subset, hold_out
from ..core.messages import counted, option
from ..core.names import VALIDATION
from ..sources.classes import are_numbers
from .hashing import HashedPart, hash_dataset
from .scanning import Scan


class Comparison:
    """Reads the source once. A record's pixels are fetched only to describe a difference."""

    def __init__(self, source: Dataset) -> None:
        self._source = source
        self.data = hash_dataset(source)

    def faults(self, scan: Scan, unchecked: Callable[[str], None]) -> Iterator[CifarError]:
        """Report each split whose count is wrong, and the first difference in each shard."""
        subsets = self._subsets(scan)
        by_shard = {hashed.part: hashed for hashed in scan.data.parts}
        for split in dict.fromkeys([*subsets, *scan.every_shard]):
            origin, indices = subsets.get(split, ("", np.arange(0)))
            if split not in scan.every_shard and not scan.knows_all_splits:
                unchecked(f"the source's {split} split: no shard of it was named")
                continue
            found = 0
            for shard in scan.every_shard.get(split, []):
                try:
                    own = indices[found : found + shard.count()]
                except CifarError:
                    unchecked(
                        f"the records after {shard.name} could not be compared with the source"
                    )
                    break
                found += shard.count()
                if shard in by_shard and len(own):
                    yield from self._first_difference(scan, by_shard[shard], origin, own)
            else:
                if found != len(indices):
                    has = counted(found, f"{split} record")
                    message = f"has {has}, and the source has {len(indices):,}"
                    yield CifarError(message, file=scan.folder)

    def _subsets(self, scan: Scan) -> dict[str, Subset]:
        """Which of the source's records each split of the shards should hold."""
        subsets = self.data.subsets
        if not scan.manifest and len(scan.every_shard) == len(subsets) == 1:
            return dict(zip(scan.every_shard, subsets.values(), strict=True))  # whatever the names
        with suppress(CifarError):  # It cannot have been held out, and the counts will differ.
            held = sum(shard.count() for shard in scan.every_shard.get(VALIDATION, []))
            return hold_out(self._source, held, scan.dataset.choices.stratify)
        return subsets

    def _first_difference(
        self, scan: Scan, hashed: HashedPart, origin: str, indices: Indices
    ) -> Iterator[CifarError]:
        part, count, original = hashed.part, len(indices), self.data.splits[origin]
        wrong = np.flatnonzero(hashed.fingerprints[:count] != original.fingerprints[indices])
        if len(wrong):
            record = int(wrong[0])
            found = _pixels(scan.dataset, part, record)
            wanted = _pixels(self._source, *original.locate(indices[record]))
            yield part.fault(record, *_describe(found, wanted))
            return
        for key, labels in hashed.labels.items():
            if key not in original.labels:
                yield part.fault(0, f"has {key}, and the source has only {LABEL}")
                continue
            names = scan.dataset.class_names.get(key, [])
            their_names = self._source.class_names.get(key, [])
            expected = _same_classes(their_names, names)[original.labels[key][indices]]
            if len(wrong := np.flatnonzero(labels[:count] != expected)):
                record = int(wrong[0])
                here = _shown(labels[record], names)
                there = _shown(original.labels[key][indices[record]], their_names)
                yield part.fault(record, f"{key} is {here}, and the source has {there}")


def _same_classes(theirs: list[str], ours: list[str]) -> Bytes:
    """Map each of their labels to ours of the same name, or else to the same number."""
    labels = np.arange(MAX_CLASSES, dtype=np.uint8)
    for label, name in enumerate([] if are_numbers(theirs) else theirs):
        labels[label] = ours.index(name) if name in ours else label
    return labels


def _shown(label: int, names: list[str]) -> str:
    return f"{label} ({names[label]})" if not are_numbers(names) else str(label)


def _pixels(dataset: Dataset, part: Part, record: int) -> Bytes:
    return next(dataset.read(part, record, record + 1)).interleaved().pixels


def _describe(found: Bytes, wanted: Bytes) -> tuple[str, str | None]:
    if np.array_equal(found.reshape(3, -1).T, wanted.reshape(-1, 3)):
        message = "pixels are stored as planes (3, 32, 32), which read_and_decode would scramble"
        return message, f"convert them with {option('pixels', 'planes')} to repair them"
    found, wanted = found.reshape(IMAGE_SHAPE), wanted.reshape(IMAGE_SHAPE)
    row, column, _ = np.argwhere(found != wanted)[0]
    here, there = found[row, column].tolist(), wanted[row, column].tolist()
    return f"the pixel in row {row}, column {column} is {here}, and the source has {there}", None
