"""Recognise the official splits, from facts that scripts/digest_official.py derives."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from ..core.block import COARSE_LABEL, IMAGE, LABEL, Block, Bytes, Labels
from ..core.names import TRAIN, VALIDATION
from .hashing import Fingerprints, HashedDataset, HashedSplit

STRETCH = 250  # To keep the facts small, they have one sum for each stretch of so many records.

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
    order: str  # from order_digest
    pairings: dict[str, int]  # from the function of that name
    stretch_sums: Sums
    stretch_starts: Sums

    def compare(self, fingerprints: Fingerprints, start: int = 0) -> Match:
        """Compare them with as many official records, from `start` on."""
        own = slice(start // STRETCH, (start + len(fingerprints)) // STRETCH)
        sums, starts = stretches_of(fingerprints)
        is_reordered = sums.sum(dtype=np.uint32) == self.stretch_sums[own].sum(dtype=np.uint32)
        equal = (sums == self.stretch_sums[own]) | is_reordered
        return Match(equal, starts == self.stretch_starts[own])


class Match(NamedTuple):
    """How some records compare with the official ones. There is a value for each stretch."""

    is_equal: NDArray[np.bool_]
    starts_equal: NDArray[np.bool_]  # whether its first image is the official one

    @property
    def where(self) -> str:
        differing = np.flatnonzero(~self.is_equal)
        first, last = differing[0] * STRETCH, (differing[-1] + 1) * STRETCH - 1
        return f"somewhere in records {first:,} to {last:,}"


@cache
def official_splits() -> list[Split]:
    found = []
    for facts in json.loads(Path(__file__).with_suffix(".json").read_bytes()):
        facts["batches"] = {name: Batch(*batch) for name, batch in facts["batches"].items()}
        for key in "stretch_sums", "stretch_starts":
            facts[key] = np.frombuffer(bytes.fromhex("".join(facts[key])), "<u4")
        found.append(Split(**facts))
    return found


def order_digest(fingerprints: Fingerprints) -> str:
    """This depends on every image and on their order."""
    return xxh3_64_hexdigest(fingerprints.astype("<u8").data)


def labels_digest(labels: Bytes) -> str:
    return xxh3_64_hexdigest(labels.tobytes())


def pairings(fingerprints: Fingerprints, labels: Labels) -> dict[str, int]:
    """This depends on which image has which label, and not on their order."""
    weights = {key: 2 * values.astype(np.uint64) + np.uint64(1) for key, values in labels.items()}
    return {key: int((fingerprints * weight).sum()) for key, weight in weights.items()}


def stretches_of(fingerprints: Fingerprints) -> tuple[Sums, Sums]:
    """The sum of the fingerprints in each stretch and the first of them, cut to 32 bits."""
    short = (fingerprints >> np.uint64(32)).astype(np.uint32).reshape(-1, STRETCH)
    return np.asarray(short.sum(axis=1, dtype=np.uint32)), short[:, 0]


class Verdict(NamedTuple):
    official: str | None = None
    remark: str = "not an official split"
    in_order: bool = False


def as_published(
    splits: Mapping[str, HashedSplit],
) -> Iterator[tuple[tuple[str, ...], HashedSplit]]:
    """Yield each split, but join train and validation if they add up to an official size."""
    pair = TRAIN, VALIDATION
    sizes = {split.records for split in official_splits()}
    joined = splits.keys() >= set(pair) and sum(len(splits[name]) for name in pair) in sizes
    if joined:
        yield pair, HashedSplit([hashed for name in pair for hashed in splits[name].parts])
    for name, hashes in splits.items():
        if not (joined and name in pair):
            yield (name,), hashes


def recognise(data: HashedDataset) -> dict[str, Verdict]:
    """Give a verdict on each split, after validation has been held out."""
    verdicts = {}
    for origins, hashes in as_published(data.splits):
        verdict = verdict_on(hashes)
        names = [name for name, subset in data.subsets.items() if subset.origin in origins]
        for name, other in zip(names, reversed(names), strict=True):
            verdicts[name] = verdict
            if name != other and verdict != Verdict():
                verdicts[name] = verdict._replace(remark=f"with {other}, {verdict.remark}")
    return verdicts


def verdict_on(hashes: HashedSplit) -> Verdict:
    same_size = [split for split in official_splits() if split.records == len(hashes)]
    total = int(hashes.fingerprints.sum())
    split = next((split for split in same_size if split.total == total), None)
    if split is None:
        for other in same_size:
            match = other.compare(hashes.fingerprints)
            if match.starts_equal.mean() > 0.1 and not match.is_equal.all():
                difference = f"pixels that differ from the official ones, {match.where}"
                return Verdict(None, f"{other.title} with {difference}")
        return Verdict()
    in_order = order_digest(hashes.fingerprints) == split.order
    order = "" if in_order else ", in another order"
    sums = pairings(hashes.fingerprints, hashes.labels)
    if sums.items() <= split.pairings.items():
        return Verdict(split.title, f"the official {split.title} split{order}", in_order)
    is_coarse = sums[LABEL] == split.pairings.get(COARSE_LABEL)
    difference = "the coarse labels as label" if is_coarse else "other labels"
    return Verdict(None, f"the {split.title} images with {difference}{order}", in_order)


def has_published_digests(title: str, blocks: Iterable[Block]) -> bool:
    """Whether the blocks have the SHA-256 of that official split."""
    from hashlib import sha256

    digests: dict[str, Any] = defaultdict(sha256)
    for block in blocks:
        for key, values in {IMAGE: block.pixels, **block.labels}.items():
            digests[key].update(values.tobytes())
    [split] = [split for split in official_splits() if split.title == title]
    return all(digest.hexdigest() == split.sha256[key] for key, digest in digests.items())
