"""Facts about the official splits. scripts/digest_official.py derives official.json."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from ..core.block import Bytes, Labels
from .survey import Fingerprints

STRETCH = 250  # records, which are compared as one

Sums = NDArray[np.uint32]


class Batch(NamedTuple):
    """One of an edition's files."""

    start: int  # its place in the split
    records: int
    labels: str  # their digest


class Split(NamedTuple):
    title: str
    records: int
    sha256: dict[str, str]  # published, of the uint8 images (N, 32, 32, 3) and of each label (N,)
    batches: dict[str, Batch]  # by file name, without .bin
    total: int  # the sum of the fingerprints, which does not depend on their order
    order: str
    pairings: dict[str, int]
    stretch_sums: Sums
    stretch_starts: Sums

    def compare(self, fingerprints: Fingerprints, start: int = 0) -> "Likeness":
        """With as many of the official records, from `start` on."""
        own = slice(start // STRETCH, (start + len(fingerprints)) // STRETCH)
        sums, starts = stretches_of(fingerprints)
        is_reordered = sums.sum(dtype=np.uint32) == self.stretch_sums[own].sum(dtype=np.uint32)
        equal = (sums == self.stretch_sums[own]) | is_reordered
        return Likeness(equal, starts == self.stretch_starts[own])


class Likeness(NamedTuple):
    """For each stretch."""

    is_equal: NDArray[np.bool_]
    starts_equal: NDArray[np.bool_]

    def differing_records(self) -> tuple[int, int]:
        """The first and the last that may differ."""
        differing = np.flatnonzero(~self.is_equal)
        return int(differing[0]) * STRETCH, (int(differing[-1]) + 1) * STRETCH - 1


@cache
def splits() -> list[Split]:
    found = []
    for facts in json.loads(Path(__file__).with_suffix(".json").read_bytes()):
        facts["batches"] = {name: Batch(*batch) for name, batch in facts["batches"].items()}
        for key in "stretch_sums", "stretch_starts":
            facts[key] = np.frombuffer(bytes.fromhex("".join(facts[key])), "<u4")
        found.append(Split(**facts))
    return found


def order_digest(fingerprints: Fingerprints) -> str:
    """Depends on every image and on their order."""
    return xxh3_64_hexdigest(fingerprints.astype("<u8").data)


def labels_digest(labels: Bytes) -> str:
    return xxh3_64_hexdigest(labels.tobytes())


def pairings(fingerprints: Fingerprints, labels: Labels) -> dict[str, int]:
    """Depends on which image has which label, and not on their order."""
    weights = {key: 2 * values.astype(np.uint64) + np.uint64(1) for key, values in labels.items()}
    return {key: int((fingerprints * weight).sum()) for key, weight in weights.items()}


def stretches_of(fingerprints: Fingerprints) -> tuple[Sums, Sums]:
    """The sum of the fingerprints in each stretch and the first of them, cut to 32 bits."""
    short = (fingerprints >> np.uint64(32)).astype(np.uint32).reshape(-1, STRETCH)
    return np.asarray(short.sum(axis=1, dtype=np.uint32)), short[:, 0]
