"""Signs of a broken download or copy."""

import os
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..core.block import IMAGE_BYTES
from ..core.errors import REFETCH, CifarError
from ..core.text import counted
from . import official
from .evidence import Evidence
from .official import BATCH, STRETCH
from .recognition import wholes, with_images_of
from .survey import Fingerprints, Seen, fingerprints_of

BLACK = fingerprints_of(np.zeros((1, IMAGE_BYTES), np.uint8))[0]

# A hole of 64 KiB in a download blanks this many whole records.
MIN_BLANK_RUN = 20
# One bucket in four thousand million matches by chance.
_MIN_MATCHING_BUCKETS = 4

Mask = NDArray[np.bool_]


def blank(evidence: Evidence) -> Iterator[CifarError]:
    """Long runs of black images, which is what a preallocated download holds."""
    for seen in evidence.splits.values():
        for span in _blank_runs(seen.fingerprints):
            part, first = seen.place(span.start)
            last = min(part.count(), first + span.stop - span.start) - 1
            black = counted(span.stop - span.start, "image")
            message = f"{black} in a row are all zeros, here records {first:,} to {last:,}"
            yield part.fault(first, message, REFETCH)


def damaged(evidence: Evidence) -> Iterator[CifarError]:
    """Copies of official data that differ from it, or in which one batch stops short."""
    groups = list(wholes(evidence.splits))
    suspects = [seen for _, seen in groups if not with_images_of(seen)]
    if suspects:
        yield from _cut_batches(suspects, [seen for _, seen in groups])
    for seen in suspects:
        if not _blank_runs(seen.fingerprints):
            yield from _changed_pixels(seen)


def _blank_runs(fingerprints: Fingerprints) -> list[slice]:
    edges = np.flatnonzero(np.diff(fingerprints == BLACK, prepend=False, append=False))
    return [
        slice(*run) for run in edges.reshape(-1, 2).tolist() if run[1] - run[0] >= MIN_BLANK_RUN
    ]


def _cut_batches(suspects: list[Seen], every: list[Seen]) -> Iterator[CifarError]:
    """Where most batches are short, somebody took the first records of each on purpose."""
    cut, whole = [], 0
    for seen in every:
        for notes in seen.notes:
            for split in official.splits():
                first, records = split.files.get(_stem(notes.part.name), (None, 0))
                if first != int(notes.fingerprints[0]):
                    continue
                whole += notes.part.count() == records
                if notes.part.count() < records and seen in suspects:
                    cut.append((notes.part, split.title, records))
    for part, title, records in cut if len(cut) <= whole else ():
        message = f"ends after {part.count():,} of this {title} batch's {records:,} records"
        yield CifarError(f"{message}, and the other batches are whole", REFETCH, part.name)


def _changed_pixels(seen: Seen) -> Iterator[CifarError]:
    for split in official.splits():
        by_place, by_value = _wrong_stretches(seen, split), _intruders(seen.fingerprints, split)
        wrong = by_place & by_value if by_place.any() and by_value.any() else by_place | by_value
        for notes, span in seen.by_part():
            if len(records := np.flatnonzero(wrong[span])):
                first, last = int(records[0]), int(records[-1])
                where = f"somewhere in records {first:,} to {last:,}" if last > first else "here"
                message = f"is a damaged copy of official {split.title} data: pixels differ {where}"
                yield notes.part.fault(first, message, REFETCH)


def _wrong_stretches(seen: Seen, split: official.Split) -> Mask:
    """In the whole split, or in a file of a batch's length, where most stretches are official."""
    wrong = np.zeros(len(seen), np.bool_)
    copies = [(slice(None), True)] if len(seen) == split.records else []
    for notes, span in seen.by_part():
        if notes.part.count() == BATCH:
            copies.append((span, _stem(notes.part.name) in split.files))
    for span, is_surely_a_copy in copies:
        sums = official.stretch_sums(seen.fingerprints[span]).reshape(-1, BATCH // STRETCH)
        batches = split.stretches.reshape(-1, BATCH // STRETCH)
        known = _among(sums, split.stretches)
        known[_among(sums.sum(1, np.uint32), batches.sum(1, np.uint32))] = True  # only reordered
        if known.mean() > 0.5:
            unknown = ~known.ravel()
            if not is_surely_a_copy:
                # The first thousand of each class also start as a batch does, and end otherwise.
                unknown[np.flatnonzero(known)[-1] :] = False
            wrong[span] |= unknown.repeat(STRETCH)
    return wrong


def _intruders(fingerprints: Fingerprints, split: official.Split) -> Mask:
    """In any order: an image that is just what its bucket has too much is not official."""
    if len(fingerprints) == split.records:
        excess = official.bucket_sums(fingerprints) - split.buckets
        if np.count_nonzero(excess == 0) >= _MIN_MATCHING_BUCKETS:
            in_bucket = excess[official.bucket_of(fingerprints)]
            exact: Mask = official.shortened(fingerprints) == in_bucket
            return exact if exact.any() else np.not_equal(in_bucket, 0)
    return np.zeros(len(fingerprints), np.bool_)


def _among(sums: official.Sums, known: official.Sums) -> Mask:
    return np.asarray((sums[..., None] == known).any(axis=-1))


def _stem(path: str) -> str:
    return os.path.basename(path).lower().removesuffix(".bin")
