"""Measure the roughness of a few images of each part, from which its pixel order is judged."""

from collections import defaultdict
from collections.abc import Iterator
from threading import Lock
from typing import NamedTuple

import numpy as np

from ..core.block import BLOCK_RECORDS, IMAGE_BYTES, Block, Bytes
from ..core.dataset import Dataset, Part
from ..core.names import in_a_series
from ..core.pixels import NO_ROUGHNESS, Roughness, each_looks_scrambled, roughness

SAMPLE = 16  # The pixel order is judged on this many images.
SHORT_SHARD = 1_000  # Shards with fewer records are judged together, so a few of them will do.

_SHORT_SHARDS_SAMPLED = 16
_SPOT_CHECK_EVERY = 512
_SPOT_CHECKS_AT_ONCE = 32  # Measuring each by itself would add a third to the time of verify.


class _SpotCheck(NamedTuple):
    part: Part
    record: int
    image: Bytes
    neighbours: Bytes


class Samples:
    """Takes interleaved blocks, from any thread and in any order.

    One sample comes from the start of a part. As a part may have been joined from several, single
    images are checked all through it. Where one looks scrambled, its neighbours are a sample too.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._sampled = {part for parts in dataset.splits.values() for part in _to_sample(parts)}
        self._at_start: dict[Part, list[Roughness]] = defaultdict(list)
        self._further_on: dict[Part, dict[int, Roughness]] = defaultdict(dict)
        self._waiting: list[_SpotCheck] = []
        self._lock = Lock()

    def add(self, part: Part, block: Block) -> None:
        is_sampled = part in self._sampled
        if not is_sampled and part.manifest_folder:
            return  # We cut these from longer data, so none has a pixel order of its own.
        stride = max(1, min(part.records or BLOCK_RECORDS, BLOCK_RECORDS) // SAMPLE)
        if is_sampled and block.first < stride * SAMPLE:
            in_sample = (block.indices % stride == 0) & (block.indices < stride * SAMPLE)
            self._at_start[part].append(roughness(block.pixels[in_sample]))
        for spot_check in _spot_checks(part, block):
            with self._lock:
                self._waiting.append(spot_check)
                if len(self._waiting) == _SPOT_CHECKS_AT_ONCE:
                    self._measure_waiting()

    def at_start(self, part: Part) -> Roughness:
        return np.concatenate([NO_ROUGHNESS, *self._at_start[part]])

    def further_on(self, part: Part) -> dict[int, Roughness]:
        """The spot checks by record. Call this once every block has been added."""
        if self._waiting:
            self._measure_waiting()
        return dict(sorted(self._further_on[part].items()))

    def _measure_waiting(self) -> None:
        scores = roughness(np.stack([check.image for check in self._waiting]))
        are_suspect = each_looks_scrambled(scores)
        for check, own, is_suspect in zip(self._waiting, scores, are_suspect, strict=True):
            sample = roughness(check.neighbours) if is_suspect else own[None]
            self._further_on[check.part][check.record] = sample
        self._waiting.clear()


def is_short_shard(part: Part) -> bool:
    return in_a_series(part.name) and (part.records or part.size // IMAGE_BYTES) < SHORT_SHARD


def _to_sample(parts: list[Part]) -> Iterator[Part]:
    short_shards = defaultdict(list)
    for part in parts:
        if is_short_shard(part):
            short_shards[type(part), part.planar, part.choices].append(part)
        else:
            yield part
    for alike in short_shards.values():
        yield from alike[:: 1 + len(alike) // _SHORT_SHARDS_SAMPLED]


def _spot_checks(part: Part, block: Block) -> Iterator[_SpotCheck]:
    """Both ends are checked too. If the part's length is unknown, any block may be the last."""
    if block.records < SAMPLE:
        return
    is_checked = block.indices % _SPOT_CHECK_EVERY == _SPOT_CHECK_EVERY - 1
    is_checked[SAMPLE - 1] |= block.first == 0
    is_checked[-1] |= part.records is None or block.indices[-1] + SAMPLE >= part.records
    for row in np.flatnonzero(is_checked).tolist():
        start = max(0, row + 1 - SAMPLE)
        neighbours = block.pixels[start : start + SAMPLE].copy()
        yield _SpotCheck(part, int(block.indices[row]), neighbours[row - start], neighbours)
