"""TFRecord framing, which knows nothing of images. Each record is, in little-endian:

| size: 8 bytes | checksum of size: 4 | payload: size bytes | checksum of payload: 4 |
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from fastcrc.crc32 import iscsi as crc32c

from ..core.block import Bytes, Indices
from ..core.errors import CifarError
from ..core.messages import counted

HEADER = 12
FOOTER = 4
MAX_PAYLOAD = 16 << 20

Read = Callable[[int], bytes]
"""Reads about that many bytes. It returns no bytes only at the end of the file."""

_USUAL_RECORD = 3130
_RECORDS_PER_READ = 512  # With fewer, the reading threads wait longer for the interpreter's lock.

_MASK_DELTA = np.uint32(0xA282EAD8)
# Any bytes that are followed by their own CRC have this CRC.
_RESIDUE = 0x48674BC7
# These bytes take a CRC from the residue back to 0, which is where every CRC starts.
_RESTART = np.frombuffer(bytes.fromhex("38b498b7 00000000 54641f64"), np.uint8)


class Records(NamedTuple):
    """Consecutive whole records, as the offsets and sizes of their payloads in a buffer."""

    buffer: Bytes
    starts: Indices
    sizes: Indices
    first: int  # the number of the first record in its file
    offset: int  # of the buffer in its file

    @property
    def stop(self) -> int:
        """The number of the record that follows."""
        return self.first + len(self.starts)

    def between(self, start: int, stop: int | None) -> Records:
        """Keep the records whose numbers in the file are from `start` to `stop`."""
        first = max(start, self.first)
        kept = slice(first - self.first, None if stop is None else stop - self.first)
        return Records(self.buffer, self.starts[kept], self.sizes[kept], first, self.offset)

    def payload(self, index: int) -> memoryview:
        return self.buffer.data[self.starts[index] : self.starts[index] + self.sizes[index]]

    def rows(self) -> Bytes | None:
        """A view of the payloads, if they are all of one size."""
        size = int(self.sizes[0])
        if (self.sizes != size).any():
            return None
        shape, strides = (len(self.starts), size), (HEADER + size + FOOTER, 1)
        return np.ndarray(shape, np.uint8, self.buffer.data, int(self.starts[0]), strides)

    def offsets(self) -> list[int]:
        offsets: list[int] = (self.offset + self.starts - HEADER).tolist()
        return offsets

    def fault(self, index: int, message: str, hint: str | None = None) -> CifarError:
        return CifarError(message, hint, None, self.first + index, self.offsets()[index])


def blank_records(count: int, payload_size: int) -> tuple[Bytes, Bytes]:
    """Rows of framed records, and a view of their payloads, to fill in and then `seal`."""
    records = np.empty((count, HEADER + payload_size + FOOTER), np.uint8)
    records[:, :HEADER] = np.frombuffer(_header(payload_size), np.uint8)
    return records, records[:, HEADER:-FOOTER]


def seal(records: Bytes) -> None:
    records[:, -FOOTER:] = _checksums(records[:, HEADER:-FOOTER])


def starts_with_header(data: bytes) -> bool:
    return _declared_size(data[:HEADER]) is not None


def split(read: Read) -> Iterator[Records]:
    """Find the records of a stream. Their lengths are checked, and their data is not."""
    rest, first, offset, usual = b"", 0, 0, _USUAL_RECORD
    try:
        # A read that ends where a record does leaves nothing to carry over and copy.
        while chunk := read(_RECORDS_PER_READ * usual - len(rest) % usual):
            data = rest + chunk
            edges = _edges(data)
            if len(edges) > 1:
                starts = edges[:-1] + HEADER
                sizes = edges[1:] - FOOTER - starts
                yield Records(np.frombuffer(data, np.uint8), starts, sizes, first, offset)
                usual = min(int(edges[-1] - edges[-2]), 2 * _USUAL_RECORD)
            used = int(edges[-1])
            rest, first, offset = data[used:], first + len(edges) - 1, offset + used
            if len(rest) >= HEADER:
                _check_header(rest[:HEADER], first)
        if rest:
            size = _declared_size(rest[:HEADER])
            whole = "header" if size is None else f"{HEADER + size + FOOTER:,}-byte record"
            raise CifarError(f"the file ends {counted(len(rest), 'byte')} into a {whole}")
    except CifarError as fault:
        raise CifarError(fault.message, fault.hint, None, first, offset) from None


def damaged(records: Records) -> list[int]:
    """The indices of the records that do not match their checksums."""
    if len(records.starts) > 1 and _all_intact(records):
        return []
    view, ends = records.buffer.data, records.starts + records.sizes
    spans = zip(records.starts.tolist(), ends.tolist(), strict=True)
    found = _checksums([view[start:end] for start, end in spans])
    wrong = found != windows(records.buffer, FOOTER)[ends]
    return np.flatnonzero(wrong.any(axis=1)).tolist()


def windows(buffer: Bytes, width: int) -> Bytes:
    """A view whose row i is the `width` bytes that start at byte i."""
    return np.ndarray((buffer.size - width + 1, width), np.uint8, buffer.data, strides=(1, 1))


def _all_intact(records: Records) -> bool:
    """Check all the records with one CRC, as a call for each keeps the other threads waiting.

    In a copy, each checksum is unmasked, so that the CRC is the residue at the end of a good
    record, and each header is replaced by bytes that restart it. An error carries on to the end.
    """
    ends = records.starts + records.sizes
    joined = records.buffer[: ends[-1] + FOOTER].copy()
    windows(joined, FOOTER)[ends] = _unmasked(windows(joined, FOOTER)[ends])
    windows(joined, HEADER)[records.starts - HEADER] = _RESTART
    return crc32c(joined.data[records.starts[0] :]) == _RESIDUE


def _edges(data: bytes) -> Indices:
    """Where each whole record with a valid header starts, and where the last one ends."""
    edges = _even_edges(data)
    more = []
    at = int(edges[-1])
    while (size := _declared_size(data[at : at + HEADER])) is not None:
        at += HEADER + size + FOOTER
        if at > len(data):
            break
        more.append(at)
    return np.append(edges, more) if more else edges


def _even_edges(data: bytes) -> Indices:
    """Records are mostly of one size, and then one comparison finds them all."""
    step = HEADER + min(_declared_size(data[:HEADER]) or 0, MAX_PAYLOAD) + FOOTER
    rows = np.ndarray((len(data) // step, step), np.uint8, data)
    even = rows[:, :HEADER].tobytes() == _header(step - HEADER - FOOTER) * len(rows)
    return np.arange(len(rows) + 1 if even else 1) * step


def _check_header(header: bytes, record: int) -> None:
    size = _declared_size(header)
    if size is None and record == 0:
        raise CifarError("is not a TFRecord file, or its first length does not match its checksum")
    if size is None:
        raise CifarError("the record's length does not match its checksum")
    if size > MAX_PAYLOAD:
        raise CifarError(f"the record declares {size:,} bytes; the limit is {MAX_PAYLOAD:,}")


@lru_cache(4096)
def _declared_size(header: bytes) -> int | None:
    size = int.from_bytes(header[:8], "little")
    return size if header == _header(size) else None


@lru_cache(16)
def _header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksums([length]).tobytes()


def _checksums(payloads: Iterable[bytes | memoryview]) -> Bytes:
    """The masked CRC32C of each payload, as rows of four bytes."""
    crcs = np.fromiter(map(crc32c, payloads), np.uint32)
    masked = ((crcs >> 15) | (crcs << 17)) + _MASK_DELTA
    return masked.astype("<u4").view(np.uint8).reshape(-1, 4)


def _unmasked(checksums: Bytes) -> Bytes:
    rotated = checksums.view("<u4") - _MASK_DELTA
    crcs: Bytes = ((rotated << 15) | (rotated >> 17)).astype("<u4").view(np.uint8)
    return crcs
