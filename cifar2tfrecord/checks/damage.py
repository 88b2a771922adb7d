"""Signs of a broken download or copy."""

import os
from collections.abc import Iterator

import numpy as np

from ..core.block import IMAGE_BYTES, LABEL
from ..core.errors import REFETCH, CifarError
from ..core.messages import counted
from . import official
from .hashing import Fingerprints, HashedDataset, HashedPart, fingerprints_of
from .official import official_splits

BLACK = fingerprints_of(np.zeros((1, IMAGE_BYTES), np.uint8))[0]

# A hole of 64 KiB in a download blanks this many whole records.
MIN_BLANK_RUN = 20

_WAS_SCALED = (
    "the pixels were probably divided by 255 and then cast to bytes, which rounds them down. "
    "Give them as they were before the cast"
)


def blank(data: HashedDataset) -> Iterator[CifarError]:
    """Black images, from a download that was never filled in or from floats cast to bytes."""
    for hashes in data.splits.values():
        is_all_dark = len(hashes) > 1 and all(hashed.brightest <= 1 for hashed in hashes.parts)
        dark = [
            hashed.part
            for hashed in hashes.parts
            if hashed.brightest <= 1 and "blank" not in hashed.part.choices.allow
            # A file of a few records may happen to hold just the black ones.
            if is_all_dark or (hashed.brightest == 1 and hashed.part.count() >= MIN_BLANK_RUN)
        ]
        is_zeros = (
            not any(hashed.brightest for hashed in hashes.parts) and len(hashes) >= MIN_BLANK_RUN
        )
        if dark and not is_zeros:
            yield CifarError("no pixel is above 1, where 255 is white", _WAS_SCALED, dark[0].name)
            continue
        for span in _blank_runs(hashes.fingerprints):
            places = [hashes.place(at) for at in (span.start, span.stop - 1)]
            if all("blank" in part.choices.allow for part, _ in places):
                continue
            part, first = places[0]
            last = min(part.count(), first + span.stop - span.start) - 1
            black = counted(span.stop - span.start, "image")
            message = f"{black} in a row are all zeros, here records {first:,} to {last:,}"
            hint = "if this is a download or a copy, it was not completed; fetch it again"
            yield part.fault(
                first, message, f"{hint}. Otherwise {_WAS_SCALED}" if is_zeros else hint
            )


def damaged(data: HashedDataset) -> Iterator[CifarError]:
    """Files with an edition's own names that are official only in part, or stop short."""
    every = [hashed for hashes in data.splits.values() for hashed in hashes.parts]
    cut, whole = [], []
    for split in official_splits():
        for hashed in every:
            name = os.path.basename(hashed.part.name).lower().removesuffix(".bin")
            batch, records = split.batches.get(name), len(hashed.fingerprints)
            if batch and records == batch.records:
                whole.append((hashed, split, _closest_batch(hashed, split)))
            elif batch and records < batch.records and _starts_as(hashed, split, batch):
                cut.append((hashed.part, split.title, batch.records))

    sound = [split.title for _, split, match in whole if match.is_equal.all()]
    for hashed, split, match in whole:
        if match.is_equal.all() or _blank_runs(hashed.fingerprints):
            continue
        labels = official.labels_digest(hashed.labels[LABEL])
        has_official_labels = any(labels == batch.labels for batch in split.batches.values())
        is_a_copy = (
            match.is_equal.any()
            or match.starts_equal.mean() > 0.5
            or sound.count(split.title) > len(split.batches) / 2
            # A subset may start with the same image, so that alone is not enough.
            or (match.starts_equal.any() and (has_official_labels or len(sound) > len(whole) / 2))
        )
        if is_a_copy:
            first, last = match.differing_records()
            where = f"pixels differ somewhere in records {first:,} to {last:,}"
            message = f"is a damaged copy of official {split.title} data: {where}"
            yield CifarError(message, REFETCH, hashed.part.name)

    # Where most batches are short, somebody took the first records of each on purpose.
    for part, title, records in cut if len(cut) <= len(whole) else ():
        message = f"ends after {part.count():,} of this {title} batch's {records:,} records"
        yield CifarError(f"{message}, and the other batches are whole", REFETCH, part.name)


def _blank_runs(fingerprints: Fingerprints) -> list[slice]:
    edges = np.flatnonzero(np.diff(fingerprints == BLACK, prepend=False, append=False))
    return [
        slice(*run) for run in edges.reshape(-1, 2).tolist() if run[1] - run[0] >= MIN_BLANK_RUN
    ]


def _starts_as(hashed: HashedPart, split: official.Split, batch: official.Batch) -> bool:
    first = split.stretch_starts[batch.start // official.STRETCH]
    return bool(int(hashed.fingerprints[0]) >> 32 == first)


def _closest_batch(hashed: HashedPart, split: official.Split) -> official.Match:
    """Any of the split's batches may have been saved under this one's name."""
    each = (split.compare(hashed.fingerprints, batch.start) for batch in split.batches.values())
    return max(each, key=lambda one: one.is_equal.sum() + one.starts_equal.sum())
