"""Facts about the official splits. scripts/digest_official.py derives official.json."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from ..core.block import Labels
from .survey import Fingerprints

BATCH = 10_000  # the records of a CIFAR-10 batch file
STRETCH = 250
BUCKETS = 256

Sums = NDArray[np.uint32]


class Split(NamedTuple):
    title: str
    records: int
    sha256: dict[str, str]  # published, of the uint8 images (N, 32, 32, 3) and of each label (N,)
    files: dict[str, tuple[int, int]]  # the first image's fingerprint and the count, by name
    order: str
    pairings: dict[str, int]
    buckets: Sums
    stretches: Sums


@cache
def splits() -> list[Split]:
    found = []
    for facts in json.loads(Path(__file__).with_suffix(".json").read_bytes()):
        for key in "buckets", "stretches":
            facts[key] = np.frombuffer(bytes.fromhex("".join(facts[key])), "<u4")
        found.append(Split(**facts))
    return found


def order_digest(fingerprints: Fingerprints) -> str:
    """Depends on every image and on their order."""
    return xxh3_64_hexdigest(fingerprints.astype("<u8").data)


def pairings(fingerprints: Fingerprints, labels: Labels) -> dict[str, int]:
    """Depends on which image has which label, and not on their order."""
    weights = {key: 2 * values.astype(np.uint64) + np.uint64(1) for key, values in labels.items()}
    return {key: int((fingerprints * weight).sum()) for key, weight in weights.items()}


def bucket_sums(fingerprints: Fingerprints) -> Sums:
    """Do not depend on the order. One changed image changes at most two of them."""
    sums = np.bincount(bucket_of(fingerprints), shortened(fingerprints), BUCKETS)
    return sums.astype(np.uint64).astype(np.uint32)


def stretch_sums(fingerprints: Fingerprints) -> Sums:
    return np.asarray(shortened(fingerprints).reshape(-1, STRETCH).sum(axis=1, dtype=np.uint32))


def bucket_of(fingerprints: Fingerprints) -> NDArray[np.uint8]:
    return fingerprints.astype(np.uint8)


def shortened(fingerprints: Fingerprints) -> Sums:
    return (fingerprints >> np.uint64(32)).astype(np.uint32)
