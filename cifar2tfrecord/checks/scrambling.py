"""Pixel bytes that were read in the wrong order, which makes stripes of any picture."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import CifarError
from ..core.pixels import AS_PLANES, AS_READ, UNPLANED, Roughness, is_smoother
from ..shards.naming import in_a_series
from .evidence import Evidence
from .survey import Notes

_ENOUGH_SAMPLED = 8
_ENOUGH_IN_A_SHARD = 1_000


def scrambled(evidence: Evidence) -> Iterator[CifarError]:
    for seen in evidence.splits.values():
        groups = [[notes] for notes in seen.notes if not _is_small(notes)]
        if small := [notes for notes in seen.notes if _is_small(notes)]:
            groups.append(small)
        for group in groups:
            scores = np.concatenate([notes.roughness for notes in group])
            best = min(AS_PLANES, UNPLANED, key=lambda reading: scores[:, reading].sum())
            if is_smoother(scores, best, than=AS_READ):
                yield _fault(group[0], scores, best)


def _is_small(notes: Notes) -> bool:
    """Small parts are judged together. A shard is cut anywhere, perhaps round a few odd images."""
    is_short_shard = in_a_series(notes.part.name) and len(notes.fingerprints) < _ENOUGH_IN_A_SHARD
    return is_short_shard or len(notes.roughness) < _ENOUGH_SAMPLED


def _fault(notes: Notes, scores: Roughness, best: int) -> CifarError:
    times = scores[:, AS_READ].sum() / max(1, scores[:, best].sum())
    evidence = f"{min(times, 99):.1f} times as rough as in the right order"
    if best == AS_PLANES and not notes.planar:
        cause = "the pixels are stored as planes (3, 32, 32), and not as (32, 32, 3)"
        hint = "convert with --pixels planes reads them rightly"
    elif best == UNPLANED and notes.planar:
        cause = "the pixels are stored interleaved (32, 32, 3), and not as planes"
        hint = "convert with --pixels interleaved reads them rightly"
    else:
        cause = "the pixels were put in a wrong order before they were stored"
        hint = "go back to what this was made from, and state its order with --pixels"
    return CifarError(f"the images are scrambled, {evidence}: {cause}", hint, notes.part.name)
