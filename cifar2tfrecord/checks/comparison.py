"""Compare shards with the source that they were made from, record by record."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from ..core.block import IMAGE_SHAPE, LABEL, Bytes, Places
from ..core.dataset import Dataset, Part
from ..core.errors import CifarError
from ..core.holdout import Share, derive
from ..core.splits import VALIDATION
from ..core.text import counted
from .evidence import Evidence
from .scanning import Scan
from .survey import Notes, Seen, survey_of


class Comparison:
    """Reads the source once. A record's pixels are fetched only to describe a difference."""

    def __init__(self, source: Dataset) -> None:
        self._source = source
        self.evidence = Evidence.of(survey_of(source), source.class_names)

    def faults(self, scan: Scan, unchecked: Callable[[str], None]) -> Iterator[CifarError]:
        """A wrong count for each split, and the first difference in each shard."""
        shares = self._shares(scan)
        notes = {some.part: some for seen in scan.evidence.splits.values() for some in seen.notes}
        for split in dict.fromkeys([*shares, *scan.every_shard]):
            origin, places = shares.get(split, ("", np.arange(0)))
            if split not in scan.every_shard and not scan.knows_all_splits:
                unchecked(f"the source's {split} split: no shard of it was named")
                continue
            found = 0
            for shard in scan.every_shard.get(split, []):
                try:
                    own = places[found : found + shard.count()]
                except CifarError:
                    unchecked(f"the source against what follows {shard.name}")
                    break
                found += shard.count()
                if shard in notes and len(own):
                    yield from _first_difference(notes[shard], self.evidence.splits[origin], own)
            else:
                if found != len(places):
                    has = counted(found, f"{split} record")
                    message = f"has {has}, and the source has {len(places):,}"
                    yield CifarError(message, file=scan.folder)

    def _shares(self, scan: Scan) -> dict[str, Share]:
        """Which of the source's records each split of the shards should hold."""
        shares = self.evidence.shares
        if not scan.has_manifest and len(scan.every_shard) == len(shares) == 1:
            return dict(zip(scan.every_shard, shares.values(), strict=True))  # whatever the names
        with suppress(CifarError):  # It cannot have been held out, and the counts will differ.
            held = sum(shard.count() for shard in scan.every_shard.get(VALIDATION, []))
            return derive(self._source, held, scan.dataset.choices.stratify)
        return shares


def _first_difference(notes: Notes, original: Seen, places: Places) -> Iterator[CifarError]:
    part, count = notes.part, len(places)
    if len(wrong := np.flatnonzero(notes.fingerprints[:count] != original.fingerprints[places])):
        record = int(wrong[0])
        found, wanted = _pixels(part, record), _pixels(*original.place(places[record]))
        yield part.fault(record, *_describe(found, wanted))
        return
    for key, labels in notes.labels.items():
        if key not in original.labels:
            yield part.fault(0, f"has {key}, and the source has only {LABEL}")
        elif len(wrong := np.flatnonzero(labels[:count] != original.labels[key][places])):
            record = int(wrong[0])
            there = original.labels[key][places[record]]
            yield part.fault(record, f"{key} is {labels[record]}, and the source has {there}")


def _pixels(part: Part, record: int) -> Bytes:
    return next(Dataset({}, {}).read(part, record, record + 1)).interleaved().pixels


def _describe(found: Bytes, wanted: Bytes) -> tuple[str, str | None]:
    if np.array_equal(found.reshape(3, -1).T, wanted.reshape(-1, 3)):
        message = "pixels are stored as planes (3, 32, 32), which read_and_decode would scramble"
        return message, "convert with --pixels planes mends them"
    found, wanted = found.reshape(IMAGE_SHAPE), wanted.reshape(IMAGE_SHAPE)
    row, column, _ = np.argwhere(found != wanted)[0]
    here, there = found[row, column].tolist(), wanted[row, column].tolist()
    return f"the pixel in row {row}, column {column} is {here}, and the source has {there}", None
