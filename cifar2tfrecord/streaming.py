"""Read a split that is too large for memory, in source order or shuffled."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice

import numpy as np

from .dataset import Part, labelled_blocks
from .schema import IMAGE_SHAPE, Block

OPEN_SHARDS = 16
SHUFFLE_RECORDS = 32_768


class Stream:
    """Of the records of `parts`, the share `[index::count]`."""

    def __init__(
        self, parts: Sequence[Part], counts: list[int], label: str, share: tuple[int, int]
    ) -> None:
        self._parts, self._label, self._share = parts, label, share
        self._starts = [0, *accumulate(counts)]

    def in_order(self) -> Iterator[Block]:
        for number in range(len(self._parts)):
            yield from self._blocks(number)

    def shuffled(self, seed: int) -> Iterator[Block]:
        """Read several shards at a time, in a random order, through a shuffling pool."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(self._parts)).tolist()
        return _pooled(_interleaved(map(self._blocks, order)), self._label, random)

    def _blocks(self, number: int) -> Iterator[Block]:
        index, count = self._share
        at, held = self._starts[number], None
        for block in labelled_blocks(self._parts[number], self._label):
            # One block is held back until the shard's digest has passed, because a consumer
            # that knows the length never asks for more than the last record.
            if held:
                yield held
            share = block.take(slice((index - at) % count, None, count))
            held = share if share.records else None
            at += block.records
        if held:
            yield held


def _interleaved(shards: Iterator[Iterator[Block]]) -> Iterator[Block]:
    reading = deque(islice(shards, OPEN_SHARDS))
    while reading:
        shard = reading.popleft()
        if block := next(shard, None):
            yield block
            reading.append(shard)
        else:
            reading.extend(islice(shards, 1))


def _pooled(blocks: Iterable[Block], label: str, random: np.random.Generator) -> Iterator[Block]:
    """Fill a pool, then let each new block displace as many records, picked at random."""
    images = np.empty((SHUFFLE_RECORDS, *IMAGE_SHAPE), np.uint8)
    pool, filled = Block(images, {label: np.empty(SHUFFLE_RECORDS, np.uint8)}), 0
    for block in blocks:
        if filled + block.records <= SHUFFLE_RECORDS:
            places = np.arange(filled, filled + block.records)
            filled += block.records
        else:
            places = random.choice(filled, block.records, replace=False)
            yield pool.take(places)
        pool.images[places], pool.labels[label][places] = block.images, block.labels[label]
    for places in np.array_split(random.permutation(filled), 1 + filled // 256):
        yield pool.take(places)
