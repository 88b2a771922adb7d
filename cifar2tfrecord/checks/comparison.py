"""Compare shards with the source that they were made from, pixel by pixel."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import CifarError
from ..core.schema import LABEL, Block
from ..core.text import counted
from ..shards.finding import ShardSet
from ..shards.reading import Shard
from ..sources.opening import Source
from .recognition import planes_fault


class Comparison:
    """Lines the shards up with the source. What that alone shows is in `faults` and `unchecked`."""

    def __init__(self, source: Source, shards: ShardSet) -> None:
        self.faults: list[CifarError] = []
        self.unchecked: list[str] = []
        self._source = source
        self._origins: dict[str, tuple[str, int]] = {}  # by shard: the source's split and record

        splits = shards.every_shard
        by_origin = {
            "train": splits.get("train", []) + splits.get("validation", []),
            "test": splits.get("test", []),
        }
        if not shards.manifest and len(splits) == len(source.splits) == 1:
            by_origin = dict(zip(source.splits, splits.values(), strict=True))  # whatever the names
        for origin, members in by_origin.items():
            expected, found = source.records(origin), self._line_up(origin, members)
            if found is None or found == expected:
                continue
            if members or shards.manifest or shards.whole_folder:
                message = (
                    f"has {counted(found, origin + ' record')}, and the source has {expected:,}"
                )
                self.faults.append(CifarError(message, file=shards.folder or "."))
            else:
                self.unchecked.append(f"the source's {origin} split: no shard of it was named")

    def _line_up(self, origin: str, shards: list[Shard]) -> int | None:
        start = 0
        for shard in shards:
            self._origins[shard.name] = origin, start
            try:
                start += shard.count_records()
            except CifarError:
                self.unchecked.append(f"the source against what follows {shard.name}")
                return None
        return start

    def scan(self, shard: Shard) -> Iterator[Block | CifarError]:
        """The shard's own scan, with a fault added at the first difference."""
        origin, start = self._origins.get(shard.name, ("", 0))
        done, comparing = 0, origin in self._source.splits
        for item in shard.scan():
            yield item
            if isinstance(item, CifarError):
                comparing = False
            elif comparing:
                if fault := self._compare(shard, item, done, origin, start + done):
                    comparing = False
                    yield fault
                done += item.records

    def _compare(
        self, shard: Shard, block: Block, done: int, origin: str, start: int
    ) -> CifarError | None:
        at = 0
        for original in self._source.blocks(origin, start, start + block.records):
            if fault := _difference(block.take(slice(at, at + original.records)), original):
                fault.file, fault.record = shard.name, done + at + (fault.record or 0)
                fault.offset = shard.offset_of(fault.record)
                return fault
            at += original.records
        return None


def _difference(block: Block, original: Block) -> CifarError | None:
    """The first difference. Its record counts in the block."""
    expected = original.contiguous().images
    if not np.array_equal(block.images, expected):
        planes = original.images.transpose(0, 3, 1, 2)
        if np.array_equal(block.images.reshape(planes.shape), planes):
            return planes_fault()
        first = np.unravel_index(np.argmax(block.images != expected), expected.shape)
        record, row, column, _ = map(int, first)
        found, wanted = (
            images[record, row, column].tolist() for images in (block.images, expected)
        )
        message = f"the pixel in row {row}, column {column} is {found}, and the source has {wanted}"
        return CifarError(message, record=record)
    for key, labels in block.labels.items():
        if key not in original.labels:
            return CifarError(f"has {key}, and the source has only {LABEL}")
        if len(wrong := np.flatnonzero(labels != original.labels[key])):
            record = int(wrong[0])
            message = (
                f"{key} is {labels[record]}, and the source has {original.labels[key][record]}"
            )
            return CifarError(message, record=record)
    return None
