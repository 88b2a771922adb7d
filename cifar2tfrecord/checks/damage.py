"""Find the signs of a broken download or copy."""

import os
from collections.abc import Iterator

import numpy as np

from ..core.block import IMAGE_BYTES, LABEL
from ..core.errors import REFETCH, CifarError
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
    """Find black images, from a download that was never filled in or from floats cast to bytes."""
    for split in data.splits.values():
        brightest = max(hashed.brightest for hashed in split.parts)
        is_all_zeros = brightest == 0 and len(split) >= MIN_BLANK_RUN
        is_all_dark = brightest <= 1 and len(split) > 1
        dark = [hashed.part for hashed in split.parts if is_all_dark or _is_dark(hashed)]
        dark = [part for part in dark if "blank" not in part.choices.allow]
        if dark and not is_all_zeros:
            yield CifarError("no pixel is above 1, where 255 is white", _WAS_SCALED, dark[0].name)
            continue
        for run in _blank_runs(split.fingerprints):
            (part, first), (last_part, _) = split.locate(run[0]), split.locate(run[-1])
            if "blank" in part.choices.allow and "blank" in last_part.choices.allow:
                continue
            last = min(part.count(), first + len(run)) - 1
            message = (
                f"{len(run):,} images in a row are all zeros, here records {first:,} to {last:,}"
            )
            hint = "if this is a download or a copy, it was not completed; fetch it again"
            yield part.fault(
                first, message, f"{hint}. Otherwise {_WAS_SCALED}" if is_all_zeros else hint
            )


def _is_dark(hashed: HashedPart) -> bool:
    """A file of only a few records may happen to hold just the black ones."""
    return hashed.brightest == 1 and hashed.part.count() >= MIN_BLANK_RUN


def damaged(data: HashedDataset) -> Iterator[CifarError]:
    """Find files with an edition's own names that are official only in part, or stop short."""
    short, whole = [], []
    for hashed in data.parts:
        for split in official_splits():
            name = os.path.basename(hashed.part.name).lower().removesuffix(".bin")
            batch, records = split.batches.get(name), len(hashed.fingerprints)
            if batch and records == batch.records:
                whole.append((hashed, split, _closest_batch(hashed, split)))
            elif batch and records < batch.records and _starts_as(hashed, split, batch):
                short.append((hashed.part, split.title, batch.records))

    intact = [split.title for _, split, match in whole if match.is_equal.all()]
    for hashed, split, match in whole:
        if match.is_equal.all() or _blank_runs(hashed.fingerprints):
            continue
        # Anybody may reuse an edition's names, so there must be a sign that this is a copy of it.
        is_partly_official = match.is_equal.any() or match.starts_equal.mean() > 0.5
        is_among_official = intact.count(split.title) > len(split.batches) / 2
        labels = official.labels_digest(hashed.labels[LABEL])
        has_official_labels = any(labels == batch.labels for batch in split.batches.values())
        # A subset may start with the same image, so that alone is not enough.
        has_two_signs = match.starts_equal.any() and (
            has_official_labels or len(intact) > len(whole) / 2
        )
        if is_partly_official or is_among_official or has_two_signs:
            message = (
                f"is a damaged copy of official {split.title} data: pixels differ {match.where}"
            )
            yield CifarError(message, REFETCH, hashed.part.name)

    if len(short) > len(whole):
        return  # Somebody took the first records of each batch on purpose.
    for part, title, records in short:
        message = f"ends after {part.count():,} of this {title} batch's {records:,} records"
        yield CifarError(f"{message}, and the other batches are whole", REFETCH, part.name)


def _blank_runs(fingerprints: Fingerprints) -> list[range]:
    edges = np.flatnonzero(np.diff(fingerprints == BLACK, prepend=False, append=False))
    runs = [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
    return [run for run in runs if len(run) >= MIN_BLANK_RUN]


def _starts_as(hashed: HashedPart, split: official.Split, batch: official.Batch) -> bool:
    first = split.stretch_starts[batch.start // official.STRETCH]
    return bool(int(hashed.fingerprints[0]) >> 32 == first)


def _closest_batch(hashed: HashedPart, split: official.Split) -> official.Match:
    """Any of the split's batches may have been saved under this one's name."""
    each = (split.compare(hashed.fingerprints, batch.start) for batch in split.batches.values())
    return max(each, key=lambda one: one.is_equal.sum() + one.starts_equal.sum())
