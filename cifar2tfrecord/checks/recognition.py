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
    split = with_images_of(seen)
    if split is None:
        return Verdict()
    in_order = official.order_digest(seen.fingerprints) == split.order
    order = "" if in_order else ", in another order"
    pairings = official.pairings(seen.fingerprints, seen.labels)
    if pairings.items() <= split.pairings.items():
        return Verdict(split.title, f"the official {split.title} split{order}", in_order)
    is_coarse = pairings[LABEL] == split.pairings.get(COARSE_LABEL)
    difference = "the coarse labels as label" if is_coarse else "other labels"
    return Verdict(None, f"the {split.title} images with {difference}{order}", in_order)


def with_images_of(seen: Seen) -> official.Split | None:
    """The official split that has just these images, in whatever order."""
    same_size = [split for split in official.splits() if split.records == len(seen)]
    sums = official.bucket_sums(seen.fingerprints) if same_size else None
    return next((split for split in same_size if (split.buckets == sums).all()), None)


def has_published_digests(title: str, blocks: Iterable[Block]) -> bool:
    """Whether the blocks have the SHA-256 of that official split."""
    from hashlib import sha256

    digests: dict[str, Any] = defaultdict(sha256)
    for block in blocks:
        for key, values in {IMAGE: block.pixels, **block.labels}.items():
            digests[key].update(values.tobytes())
    [split] = [split for split in official.splits() if split.title == title]
    return all(digest.hexdigest() == split.sha256[key] for key, digest in digests.items())
