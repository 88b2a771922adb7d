"""Read a shard as blocks, and check it against its own checksums and the manifest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import IO

from ..core.block import IMAGE, Block
from ..core.dataset import Choices, Part
from ..core.errors import CifarError, OnFault, errors_about, fail
from ..core.messages import counted
from ..records import compression, filetypes, framing
from ..records.examples import Decoder
from ..records.schemas import Schema, our_schema, schema_of
from ..system.storage import CHUNK_BYTES, Location, Storage
from .manifest import Digest, Entry, Manifest

RECONVERT = "to repair it, convert the original source into this folder again"
FINISH = (
    "run the same convert command again. It finishes from the files that are already written, "
    "and needs no source"
)


class Shard(Part):
    """A TFRecord file. If the file is missing, the error comes when it is read."""

    def __init__(
        self,
        file: Location,
        schema: Schema | None = None,
        manifest: Manifest | None = None,
        entry: Entry | None = None,
        manifest_folder: str | None = None,
    ) -> None:
        self._exists = file.is_file
        size = file.size if self._exists else 0
        super().__init__(file.path, size, entry.records if entry else None)
        self.file, self.manifest, self.entry, self._schema = file, manifest, entry, schema
        self.manifest_folder = manifest_folder
        self.choices = manifest.choices if manifest else Choices()
        self.is_decoded = bool(schema and schema.encoded)
        self.seekable = self.is_decoded  # Skipping records costs little beside decoding them.
        if schema and not schema.encoded and schema.image != IMAGE:
            self.planar = None  # Other writers store either planes or interleaved pixels.

    @cached_property
    def schema(self) -> Schema:
        with self._explained():
            return self._schema or schema_of(bytes(next(self.framed()).payload(0)))

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.schema.labels)

    def count(self) -> int:
        if self.records is None:
            try:
                with self._explained():
                    self.records = max(records.stop for records in self.framed())
            except CifarError:
                # Counting checks only lengths. Reading names an earlier fault, if there is one.
                for _ in self.blocks(0, None):
                    pass
                raise
        return self.records

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        yield from self.read(start, stop, self.schema, fail)

    def read(
        self, start: int, stop: int | None, schema: Schema, on_fault: OnFault
    ) -> Iterator[Block]:
        """Report damaged records to `on_fault`. After the last record, check the whole file."""
        stop = None if stop == self.records else stop
        digest, decoder = Digest(), Decoder(schema)
        count, is_intact = 0, True
        with self._explained():
            for found in self.framed(digest if self.entry else None):
                count = found.stop
                if self.records and count > self.records:
                    raise self._too_long(found)
                if count <= start:
                    continue
                records = found.between(start, stop)
                unread = records.first
                for index in framing.damaged(records):
                    is_intact, damaged = False, records.first + index
                    if unread < damaged:
                        yield decoder.decode(records.between(unread, damaged))
                    fault = records.fault(index, "the record's data does not match its checksum")
                    on_fault(self._located(fault))
                    unread = damaged + 1
                if unread < records.stop:
                    yield decoder.decode(records.between(unread, None))
                if stop is not None and count >= stop:
                    return
            if is_intact:
                self._check_whole(count, digest)
                self.records = count

    def fault(self, record: int, message: str, hint: str | None = None) -> CifarError:
        records = next(found for found in self.framed() if record < found.stop)
        return replace(records.fault(record - records.first, message, hint), file=self.name)

    def framed(self, digest: Digest | None = None) -> Iterator[framing.Records]:
        """The file's records, with only their lengths checked. A file with none is an error."""
        if not self.size:
            raise CifarError("the file is empty" if self._exists else "the shard is missing")
        with self.file.open() as stream:
            read = _reader(stream)
            found = framing.split(_digesting(read, digest) if digest else read)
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
            with errors_about():
                yield
        except CifarError as fault:
            raise self._located(fault) from fault.__cause__

    def _located(self, fault: CifarError) -> CifarError:
        return replace(fault, file=self.name, hint=RECONVERT if self.entry else fault.hint)


def shards_of(manifest: Manifest, folder: str, storage: Storage) -> Iterator[tuple[str, Shard]]:
    """Every shard that the manifest lists, with its split."""
    schema, identity = our_schema(manifest.class_names), storage.identity(folder)
    for split, entries in manifest.splits.items():
        for entry in entries:
            file = Location(storage.join(folder, entry.file), storage)
            yield split, Shard(file, schema, manifest, entry, identity)


def _reader(stream: IO[bytes]) -> framing.Read:
    """Return a function that reads the file's bytes, and decompresses them if need be."""
    head = stream.read(filetypes.HEAD_BYTES)
    stream.seek(0)
    if framing.starts_with_header(head):
        return stream.read
    kind = filetypes.identify(head)
    if kind not in (None, filetypes.TFRECORD, filetypes.GZIP):
        hint = "verify reads shards; inspect and convert read data in other forms"
        raise CifarError(f"is not a TFRecord file: it looks like {kind}", hint)
    wbits = compression.wbits_of(head)
    if wbits is None:
        return stream.read
    chunks = compression.decompress(iter(partial(stream.read, CHUNK_BYTES), b""), wbits)
    return lambda _: next(chunks, b"")


def _digesting(read: framing.Read, digest: Digest) -> framing.Read:
    return lambda size: digest.passing(read(size))
