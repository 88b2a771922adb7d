"""Pixel bytes that were read in the wrong order, which makes stripes of any picture."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import CifarError
from ..core.messages import option
from ..core.names import TRAIN, VALIDATION, in_a_series
from ..core.pixels import AS_PLANES, AS_READ, STEP, UNPLANED, Roughness, looks_better
from ..shards.reading import Shard
from .hashing import HashedDataset, HashedPart

_ORDERS = {"planes": "as planes (3, 32, 32)", "interleaved": "interleaved (32, 32, 3)"}
_ENOUGH_SAMPLED = 8
_ENOUGH_IN_A_SHARD = 1_000


def scrambled(data: HashedDataset) -> Iterator[CifarError]:
    wrong = []
    for split, hashes in data.splits.items():
        for group in _groups([hashed for hashed in hashes.parts if not _was_allowed(hashed)]):
            scores = np.concatenate([hashed.roughness for hashed in group])
            better = [r for r in (AS_PLANES, UNPLANED) if looks_better(scores, r, than=AS_READ)]
            if better and not (split == VALIDATION and _is_short_tail(group, data)):
                wrong.append((group, scores, min(better, key=scores[..., STEP].sum(axis=0).item)))
    at_fault = {hashed.part for group, _, _ in wrong for hashed in group}
    every = [hashed for hashes in data.splits.values() for hashed in hashes.parts]
    sound = [
        hashed for hashed in every if hashed.part not in at_fault and not hashed.part.is_decoded
    ]
    for group, scores, best in wrong or _made_rougher(every):
        # A stated order holds for all the files, so it would scramble those read the same way now.
        has_others = any(hashed.planar == group[0].planar for hashed in sound)
        yield _fault(group[0], scores, best, has_others)


def _made_rougher(every: list[HashedPart]) -> list[tuple[list[HashedPart], Roughness, int]]:
    """An order that was stated for some files may not fit others, too noisy for the usual test."""
    reordered = [hashed for hashed in every if hashed.part.planar not in (None, hashed.planar)]
    rougher = []
    for hashed in (hashed for hashed in reordered if not hashed.part.is_decoded):
        own = UNPLANED if hashed.planar else AS_PLANES
        steps = hashed.roughness[..., STEP].mean(axis=0)
        if len(hashed.roughness) >= _ENOUGH_SAMPLED and steps[AS_READ] > 1.05 * steps[own] + 0.5:
            rougher.append(([hashed], hashed.roughness, own))
    return rougher if len(rougher) < len(reordered) else []


def _is_short_tail(group: list[HashedPart], data: HashedDataset) -> bool:
    """A few records that we held out may be odd ones. They were judged together with train."""
    part = group[0].part
    is_ours = isinstance(part, Shard) and part.manifest is not None and not group[0].planar
    return is_ours and TRAIN in data.splits and part.count() < _ENOUGH_IN_A_SHARD


def _was_allowed(hashed: HashedPart) -> bool:
    return "scrambled" in hashed.part.choices.allow and not hashed.planar


def _groups(every: list[HashedPart]) -> Iterator[list[HashedPart]]:
    """Small parts that are read alike are judged together."""
    small: dict[object, list[HashedPart]] = {}
    for hashed in every:
        # A shard is cut anywhere, perhaps round a few odd images.
        is_short = in_a_series(hashed.part.name) and len(hashed.fingerprints) < _ENOUGH_IN_A_SHARD
        if is_short or len(hashed.roughness) < _ENOUGH_SAMPLED:
            small.setdefault((type(hashed.part), hashed.part.planar), []).append(hashed)
        else:
            yield [hashed]
    yield from small.values()


def _fault(hashed: HashedPart, scores: Roughness, best: int, has_others: bool) -> CifarError:
    times = scores[:, AS_READ, STEP].sum() / max(1, scores[:, best, STEP].sum())
    amount = f", {min(times, 99):.1f} times as rough as in the right order" if times > 1 else ""
    used, other = ("planes", "interleaved") if hashed.planar else ("interleaved", "planes")
    if hashed.part.is_decoded or best != (UNPLANED if hashed.planar else AS_PLANES):
        cause = "the pixels were put in a wrong order before they were stored"
        hint = "make it again from the original, with a transpose in place of a reshape"
    elif hashed.part.planar not in (None, hashed.planar):
        cause = f"{option('pixels', used)} does not fit this file"
        hint = "leave that out here. Convert any file that needs it alone, and give the result"
    else:
        cause = f"the pixels are stored {_ORDERS[other]}, and were read {_ORDERS[used]}"
        hint = f"convert or load it with {option('pixels', other)}"
        if has_others:
            hint = (
                f"convert it alone into another folder with {option('pixels', other)}, which would "
                "scramble the other files. Then give that folder in its place, and give every "
                "source as NAME=PATH, so that the splits stay as they are"
            )
    return CifarError(f"the images are scrambled{amount}: {cause}", hint, hashed.part.name)
