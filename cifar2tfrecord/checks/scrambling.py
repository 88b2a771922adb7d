"""Find pixel bytes that were read in the wrong order, which makes stripes of any picture."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.errors import CifarError
from ..core.messages import option
from ..core.names import TRAIN, VALIDATION
from ..core.pixels import (
    AS_PLANES,
    AS_READ,
    GRAIN,
    SMALLER_STEP,
    STEP,
    UNDONE,
    Roughness,
    looks_better,
)
from .hashing import HashedDataset, HashedPart
from .sampling import SAMPLE, SHORT_SHARD, is_short_shard

_ORDERS = {"planes": "as planes (3, 32, 32)", "interleaved": "interleaved (32, 32, 3)"}
_MIN_SAMPLE = 8
_CLEAR_GRAIN = 0.4  # Most photographs have less, even with some noise.
_ODD_SHARE = 0.1  # In a file that is wholly scrambled, fewer images than this look right.


class _Finding(NamedTuple):
    parts: list[HashedPart]
    scores: Roughness
    right_order: int
    record: int = 0  # at which the sample was taken


def scrambled(data: HashedDataset) -> Iterator[CifarError]:
    findings = list(_better_in_another_order(data))
    at_fault = {hashed.part for finding in findings for hashed in finding.parts}
    others = [h for h in data.parts if h.part not in at_fault and not h.part.is_decoded]
    for finding in findings or _worse_in_the_given_order(data):
        # --pixels holds for all the files, so it would scramble the others that are read alike.
        would_harm_others = any(hashed.planar == finding.parts[0].planar for hashed in others)
        yield _partly(finding) if _has_sound_images(finding) else _fault(finding, would_harm_others)


def _better_in_another_order(data: HashedDataset) -> Iterator[_Finding]:
    for name, split in data.splits.items():
        for group in _groups([hashed for hashed in split.parts if not _was_allowed(hashed)]):
            if name == VALIDATION and TRAIN in data.splits and _is_our_short_shard(group[0]):
                continue  # We held these few records out, and judged them together with train.
            scores = np.concatenate([hashed.roughness for hashed in group])
            whole = _Finding(group, scores, _best_order(scores))
            further_on = [found for hashed in group if (found := _scrambled_further_on(hashed))]
            if whole.right_order == AS_READ or (further_on and _has_sound_images(whole)):
                yield from further_on
            else:
                yield whole


def _scrambled_further_on(hashed: HashedPart) -> _Finding | None:
    for record, scores in hashed.spot_checks.items():
        order = _best_order(scores) if len(scores) == SAMPLE else AS_READ
        if order != AS_READ and _is_clear(scores, order):
            return _Finding([hashed], scores, order, record)
    return None


def _is_clear(scores: Roughness, order: int) -> bool:
    """Among so many samples, a fine pattern may look better in another order by chance.

    Stripes are smooth along their length, where a scrambled photograph is rough in both directions.
    """
    as_read, reordered = np.median(scores, axis=0)[[AS_READ, order]]
    is_rough_both_ways = as_read[SMALLER_STEP] > reordered[SMALLER_STEP] / 2
    return bool(is_rough_both_ways and reordered[GRAIN] < _CLEAR_GRAIN)


def _best_order(scores: Roughness) -> int:
    """The images are taken to be right as they were read, unless another order looks better."""
    better = [order for order in (AS_PLANES, UNDONE) if looks_better(scores, order, AS_READ)]
    return min(better, key=lambda order: scores[:, order, STEP].sum(), default=AS_READ)


def _has_sound_images(finding: _Finding) -> bool:
    """Whether the files also have images that are right as they are, so that no one order fits."""
    order, start = finding.right_order, finding.parts[0].roughness
    if finding.record > 0 and looks_better(start, AS_READ, order):
        return True
    spot_checks = [scores for hashed in finding.parts for scores in hashed.spot_checks.values()]
    sound = sum(looks_better(scores, AS_READ, order) for scores in spot_checks)
    return sound > _ODD_SHARE * len(spot_checks)


def _worse_in_the_given_order(data: HashedDataset) -> list[_Finding]:
    """Find files that the stated order harms, even if they are too noisy for the usual test."""
    reordered = [hashed for hashed in data.parts if hashed.is_reordered]
    findings = []
    for hashed in reordered:
        if len(hashed.roughness) >= _MIN_SAMPLE and not hashed.part.is_decoded:
            usual_order = UNDONE if hashed.planar else AS_PLANES
            steps = hashed.roughness[..., STEP].mean(axis=0)
            if steps[AS_READ] > 1.05 * steps[usual_order] + 0.5:
                findings.append(_Finding([hashed], hashed.roughness, usual_order))
    return findings if len(findings) < len(reordered) else []


def _is_our_short_shard(hashed: HashedPart) -> bool:
    is_ours = hashed.part.manifest_folder is not None
    return is_ours and not hashed.planar and hashed.part.count() < SHORT_SHARD


def _was_allowed(hashed: HashedPart) -> bool:
    return "scrambled" in hashed.part.choices.allow and not hashed.planar


def _groups(parts: list[HashedPart]) -> Iterator[list[HashedPart]]:
    """A small part may hold just a few odd images, so those of one kind are judged together."""
    small = defaultdict(list)
    for hashed in parts:
        if is_short_shard(hashed.part) or len(hashed.roughness) < _MIN_SAMPLE:
            small[type(hashed.part), hashed.part.planar].append(hashed)
        else:
            yield [hashed]
    yield from small.values()


def _partly(finding: _Finding) -> CifarError:
    return finding.parts[0].part.fault(
        finding.record,
        "the images around this one are scrambled, while others are not",
        "if you joined sets of images, give them all one pixel order, and join them again",
    )


def _fault(finding: _Finding, would_harm_others: bool) -> CifarError:
    hashed, steps = finding.parts[0], finding.scores[..., STEP].sum(axis=0)
    times = min(99, steps[AS_READ] / max(1, steps[finding.right_order]))
    amount = f", {times:.1f} times as rough as in the right order" if times > 1 else ""
    used, other = ("planes", "interleaved") if hashed.planar else ("interleaved", "planes")
    if hashed.part.is_decoded or finding.right_order != (UNDONE if hashed.planar else AS_PLANES):
        cause = "the pixels were put in a wrong order before they were stored"
        hint = "make it again from the original, with a transpose in place of a reshape"
    elif hashed.is_reordered:
        cause = f"{option('pixels', used)} does not fit this file"
        hint = (
            "leave that option out. If another file needs it, convert that file alone, and give "
            "its shards in its place"
        )
    else:
        cause = f"the pixels are stored {_ORDERS[other]}, and were read {_ORDERS[used]}"
        hint = f"convert or load it with {option('pixels', other)}"
        if would_harm_others:
            hint = (
                f"convert it alone into another folder with {option('pixels', other)}, which would "
                "scramble the other files. Then give that folder in its place, and give every "
                "source as NAME=PATH, so that the splits stay as they are"
            )
    return CifarError(f"the images are scrambled{amount}: {cause}", hint, hashed.part.name)
