"""One shard to blocks, with every check that the file and its manifest entry allow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import IO

from ..core.block import Block
from ..core.dataset import Part
from ..core.errors import CifarError, OnFault, blaming, fail
from ..core.text import counted
from ..records import compression, filetypes, framing
from ..records.decoding import Decoder
from ..records.schemas import Schema, our_schema, schema_of
from ..system.storage import CHUNK_BYTES, File
from .digest import Digest
from .manifest import Entry

RECONVERT = "run the same convert command again to repair it"


class Shard(Part):
    """A TFRecord file. One that should be there and is not fails when it is read."""

    seekable = False

    def __init__(self, file: File, entry: Entry | None = None) -> None:
        self._exists = file.storage.is_file(file.path)
        size = file.size if self._exists else 0
        super().__init__(file.path, size, entry.records if entry else None)
        self.file, self.entry = file, entry
        self.on_fault: OnFault = fail  # for a damaged record, which the read can go on past

    @cached_property
    def schema(self) -> Schema:
        if self.entry:
            return our_schema(self.class_names)
        with self._explained():
            return schema_of(bytes(next(self.framed()).payload(0)))

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.schema.labels)

    def count(self) -> int:
        if self.records is None:
            with self._explained():
                self.records = max(records.stop for records in self.framed())
        return self.records

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        """The read that takes the last record also checks the file as a whole."""
        stop = None if stop == self.records else stop
        digest, decoder = Digest(), Decoder(self.schema)
        count, sound = 0, True
        with self._explained():
            for found in self.framed(digest if self.entry else None):
                count = found.stop
                if self.records and count > self.records:
                    raise self._too_long(found)
                if count <= start:
                    continue
                records = found.between(start, stop)
                damaged = framing.damaged(records)
                for index in damaged:
                    sound = False
                    fault = records.fault(index, "the record's data does not match its checksum")
                    self.on_fault(self._located(fault))
                if not damaged:
                    yield decoder.decode(records)
                if stop is not None and count >= stop:
                    return
            if sound:
                self._check_whole(count, digest)
                self.records = count

    def fault(self, record: int, message: str, hint: str | None = None) -> CifarError:
        records = next(found for found in self.framed() if record < found.stop)
        return replace(records.fault(record - records.first, message, hint), file=self.name)

    def framed(self, digest: Digest | None = None) -> Iterator[framing.Records]:
        """At least one record, with only their lengths checked."""
        if not self.size:
            raise CifarError("the file is empty" if self._exists else "the shard is missing")
        with self.file.open() as stream:
            read = _reader(stream)
            found = framing.split((lambda size: digest.passing(read(size))) if digest else read)
            if (first := next(found, None)) is None:
                raise CifarError("the file holds no records")
            yield first
            yield from found

    def _too_long(self, found: framing.Records) -> CifarError:
        if not self.entry:
            return CifarError("the file changed while it was being read")
        message = f"goes on past the {counted(self.entry.records, 'record')} in the manifest"
        return found.fault(self.entry.records - found.first, message)

    def _check_whole(self, count: int, digest: Digest) -> None:
        if not self.entry:
            if self.records not in (None, count):
                raise CifarError("the file changed while it was being read")
        elif count < self.entry.records:
            message = f"ends after {count:,} of the manifest's {self.entry.records:,} records"
            raise CifarError(message, record=count, offset=digest.size)
        elif digest.hex() != self.entry.xxh3_128:
            raise CifarError(
                f"its digest is {digest.hex()}, and the manifest's is {self.entry.xxh3_128}: "
                "records were changed or reordered, or shards were swapped"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with blaming():
                yield
        except CifarError as fault:
            raise self._located(fault) from fault.__cause__

    def _located(self, fault: CifarError) -> CifarError:
        return replace(fault, file=self.name, hint=RECONVERT if self.entry else fault.hint)


def _reader(stream: IO[bytes]) -> framing.Read:
    """Reads the file's bytes, decompressed if need be."""
    head = stream.read(filetypes.HEAD_BYTES)
    stream.seek(0)
    if framing.starts_with_header(head):
        return stream.read
    kind = filetypes.identify(head)
    if kind not in (None, filetypes.TFRECORD, filetypes.GZIP):
        raise CifarError(f"is not a TFRecord file: it looks like {kind}")
    window = compression.wrapping(head)
    if window is None:
        return stream.read
    chunks = compression.decompress(iter(partial(stream.read, CHUNK_BYTES), b""), window)
    return lambda _: next(chunks, b"")
