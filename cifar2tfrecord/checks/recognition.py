"""Tell whether a split is an official one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..core.block import COARSE_LABEL, IMAGE, LABEL, Block
from ..core.splits import TRAIN, VALIDATION
from . import official
from .evidence import Evidence
from .survey import Seen


class Verdict(NamedTuple):
    official: str | None = None
    remark: str = "not an official split"
    in_order: bool = False


def wholes(splits: Mapping[str, Seen]) -> Iterator[tuple[tuple[str, ...], Seen]]:
    """Each split by itself, but train with validation where they add up to an official size."""
    pair = TRAIN, VALIDATION
    sizes = {split.records for split in official.splits()}
    joined = splits.keys() >= set(pair) and sum(len(splits[name]) for name in pair) in sizes
    if joined:
        yield pair, Seen([notes for name in pair for notes in splits[name].notes])
    for name, seen in splits.items():
        if not (joined and name in pair):
            yield (name,), seen


def recognise(evidence: Evidence) -> dict[str, Verdict]:
    """The verdict on each split that the data becomes."""
    verdicts = {}
    for origins, seen in wholes(evidence.splits):
        verdict = verdict_on(seen)
        names = [name for name, share in evidence.shares.items() if share.origin in origins]
        for name, other in zip(names, reversed(names), strict=True):
            shared = name != other and verdict != Verdict()
            remark = f"with {other}, {verdict.remark}" if shared else verdict.remark
            verdicts[name] = verdict._replace(remark=remark)
    return verdicts


def verdict_on(seen: Seen) -> Verdict:
    same_size = [split for split in official.splits() if split.records == len(seen)]
    total = int(seen.fingerprints.sum())
    split = next((split for split in same_size if split.total == total), None)
    if split is None:
        return next(_changed_versions(seen, same_size), Verdict())
    in_order = official.order_digest(seen.fingerprints) == split.order
    order = "" if in_order else ", in another order"
    pairings = official.pairings(seen.fingerprints, seen.labels)
    if pairings.items() <= split.pairings.items():
        return Verdict(split.title, f"the official {split.title} split{order}", in_order)
    is_coarse = pairings[LABEL] == split.pairings.get(COARSE_LABEL)
    difference = "the coarse labels as label" if is_coarse else "other labels"
    return Verdict(None, f"the {split.title} images with {difference}{order}", in_order)


def _changed_versions(seen: Seen, splits: list[official.Split]) -> Iterator[Verdict]:
    """Official data in its own order, in which some images are others."""
    for split in splits:
        likeness = split.compare(seen.fingerprints)
        if likeness.starts_equal.mean() > 0.1 and not likeness.is_equal.all():
            first, last = likeness.differing_records()
            where = f"somewhere in records {first:,} to {last:,}"
            yield Verdict(
                None, f"{split.title} with pixels that differ from the official ones, {where}"
            )


def has_published_digests(title: str, blocks: Iterable[Block]) -> bool:
    """Whether the blocks have the SHA-256 of that official split."""
    from hashlib import sha256

    digests: dict[str, Any] = defaultdict(sha256)
    for block in blocks:
        for key, values in {IMAGE: block.pixels, **block.labels}.items():
            digests[key].update(values.tobytes())
    [split] = [split for split in official.splits() if split.title == title]
    return all(digest.hexdigest() == split.sha256[key] for key, digest in digests.items())
