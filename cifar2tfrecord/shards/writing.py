"""Write the splits of a data set as shards, several at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.block import Block, Places
from ..core.dataset import Dataset, Part
from ..core.holdout import Share
from ..records import compression
from ..records.encoding import encode
from ..system.disk import Chunks, Write
from ..system.threads import THREADS, Crew, even_edges
from .digest import Digest
from .manifest import Entry, shard_name


class _Run(NamedTuple):
    """Consecutive shards, which one thread writes in one pass over their records."""

    split: str
    share: Share
    counts: dict[str, int]  # of records, by file name


class Writer(NamedTuple):
    source: Dataset
    stage: Path
    gzip: bool
    write: Write
    crew: Crew
    witness: Callable[[Part, Block], None]  # is shown each block of the source

    def shards(self, shares: Mapping[str, Share], per_split: int) -> dict[str, list[Entry]]:
        runs = [run for item in shares.items() for run in _plan(*item, per_split, self.gzip)]
        splits: dict[str, list[Entry]] = {split: [] for split in shares}
        for run, entries in zip(runs, self.crew.map(self._write_run, runs), strict=True):
            splits[run.split] += entries
        return splits

    def sidecars(self, files: Mapping[str, Chunks]) -> dict[str, str]:
        """Their digests."""
        digests = {name: Digest() for name in files}
        for name, chunks in files.items():
            (self.stage / name).parent.mkdir(exist_ok=True)
            self.write(self.stage / name, map(digests[name].passing, chunks))
        return {name: digest.hex() for name, digest in digests.items()}

    def _write_run(self, run: _Run) -> list[Entry]:
        entries = []
        dealt = _dealt(self.crew.watch(self._blocks(run.share)), run.counts)
        for file, pairs in groupby(dealt, key=lambda pair: pair[0]):
            digest = Digest()
            chunks = (digest.passing(encode(block)) for _, block in pairs)
            self.write(self.stage / file, compression.compress(chunks) if self.gzip else chunks)
            entries.append(Entry(file, run.counts[file], digest.hex()))
        return entries

    def _blocks(self, share: Share) -> Iterator[Block]:
        before = 0
        for part in self.source.parts(share.origin):
            places = _within(share.places, before, part.count())
            before += part.count()
            if not len(places):
                continue
            for block in self.source.read(part, int(places[0]), int(places[-1]) + 1):
                self.witness(part, block)
                kept = _within(places, block.first, block.records)
                if len(kept):
                    yield block if len(kept) == block.records else block.take(kept)


def _within(places: Places, first: int, count: int) -> Places:
    """The places that fall among `count` records, numbered from the `first` of those."""
    low, high = np.searchsorted(places, [first, first + count])
    return places[low:high] - first


def _plan(split: str, share: Share, shards: int, gzip: bool) -> Iterator[_Run]:
    shards = min(shards, len(share.places))
    edges = even_edges(len(share.places), shards)
    for first, stop in pairwise(even_edges(shards, min(shards, THREADS))):
        counts = {
            shard_name(split, number, shards, gzip): edges[number + 1] - edges[number]
            for number in range(first, stop)
        }
        yield _Run(split, Share(share.origin, share.places[edges[first] : edges[stop]]), counts)


def _dealt(blocks: Iterable[Block], counts: Mapping[str, int]) -> Iterator[tuple[str, Block]]:
    """Each block with the file that it goes into, cut where a file is full."""
    files = iter(counts.items())
    file, room = "", 0
    for block in blocks:
        while block.records:
            if not room:
                file, room = next(files)
            piece, block = block.take(slice(room)), block.take(slice(room, None))
            room -= piece.records
            yield file, piece
