"""One shard to blocks, with every check that the file and its manifest entry allow."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

from ..core.errors import CifarError, blaming
from ..core.schema import Block, stray_label
from ..core.text import counted
from ..records import example, filetypes, framing, gzipped
from ..system.storage import LOCAL, Storage
from .digest import Digest
from .manifest import Entry

Item = TypeVar("Item")

RECONVERT = "run the same convert command again to repair it"


class Shard(NamedTuple):
    name: str
    storage: Storage = LOCAL
    entry: Entry | None = None
    class_names: Mapping[str, list[str]] = {}

    @property
    def size(self) -> int:
        if not self.storage.is_file(self.name):
            raise CifarError("the shard is missing", RECONVERT if self.entry else None, self.name)
        return self.storage.size(self.name)

    @property
    def records(self) -> int | None:
        return self.entry.records if self.entry else None

    def count_records(self) -> int:
        return self.records or sum(len(records.starts) for records in self.framed())

    def is_gzipped(self) -> bool:
        return _identified(self.storage.chunks(self.name))[0] == filetypes.GZIP

    def offset_of(self, record: int) -> int:
        found = (
            records for records in self.framed() if record < records.first + len(records.starts)
        )
        records = next(found)
        return records.offsets()[record - records.first]

    def framed(self) -> Iterator[framing.Records]:
        """The records, with their checksums checked and nothing else."""
        with blaming(self.name):
            yield from _raising(framing.read(self._chunks()))

    def blocks(self) -> Iterator[Block]:
        """Raise at the first fault."""
        return _raising(self.scan())

    def scan(self) -> Iterator[Block | CifarError]:
        """Yield blocks and faults, going on past a fault wherever that is possible."""
        try:
            with blaming(self.name):
                for item in self._scan():
                    yield self._explained(item) if isinstance(item, CifarError) else item
        except CifarError as fault:
            yield self._explained(fault)

    def _explained(self, fault: CifarError) -> CifarError:
        fault.file = self.name
        fault.hint = RECONVERT if self.entry else fault.hint
        return fault

    def _scan(self) -> Iterator[Block | CifarError]:
        digest, keys = Digest(), tuple(self.class_names)
        count, sound = 0, True
        for records in framing.read(digest.passing(self._chunks())):
            if isinstance(records, CifarError):
                sound = False
                yield records
                continue
            keys = keys or example.label_keys(records)
            block = example.decode(records, keys)
            if fault := stray_label(block, self.class_names):
                raise records.place(fault, fault.record or 0)
            count += block.records
            if self.entry and count > self.entry.records:
                fault = CifarError(
                    f"goes on past the {counted(self.entry.records, 'record')} in the manifest"
                )
                raise records.place(fault, self.entry.records - (count - block.records))
            yield block

        if sound and self.entry and count < self.entry.records:
            message = f"ends after {count:,} of the manifest's {self.entry.records:,} records"
            raise CifarError(message, record=count, offset=digest.size)
        if sound and self.entry and digest.hex() != self.entry.xxh3_128:
            raise CifarError(
                f"its digest is {digest.hex()}, and the manifest's is {self.entry.xxh3_128}: "
                "records were changed or reordered, or shards were swapped"
            )

    def _chunks(self) -> Iterator[bytes]:
        """The file's bytes, decompressed if need be."""
        if not self.size:
            raise CifarError("the file is empty")
        kind, chunks = _identified(self.storage.chunks(self.name))
        if kind == filetypes.GZIP:
            kind, chunks = _identified(gzipped.decompress(chunks))
        if kind not in (None, filetypes.TFRECORD):
            raise CifarError(f"is not a TFRecord file: it looks like {kind}")
        return chunks


def _raising(items: Iterator[Item | CifarError]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, CifarError):
            raise item
        yield item


def _identified(chunks: Iterator[bytes]) -> tuple[str | None, Iterator[bytes]]:
    head = next(filter(None, chunks), b"")
    return filetypes.identify(head), chain([head], chunks)


def holds_records(path: str, storage: Storage) -> bool:
    """Whether a file starts as a TFRecord does, gzipped or not."""
    try:
        return framing.starts_with_header(next(Shard(path, storage)._chunks()))
    except (CifarError, OSError):
        return False
