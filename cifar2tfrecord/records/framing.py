"""TFRecord framing, which knows nothing of images. Each record is, in little-endian:

| size: 8 bytes | checksum of size: 4 | payload: size bytes | checksum of payload: 4 |
"""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from fastcrc.crc32 import iscsi as crc32c
from numpy.typing import NDArray

from ..core.errors import CifarError
from ..core.schema import Bytes
from ..core.text import counted

HEADER = 12
FOOTER = 4
MAX_PAYLOAD = 16 << 20


class Records(NamedTuple):
    """Consecutive sound records, as the places of their payloads in a buffer."""

    buffer: Bytes
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]
    first: int  # the number of the first record in its file
    offset: int  # of the buffer in its file

    def offsets(self) -> list[int]:
        offsets: list[int] = (self.offset + self.starts - HEADER).tolist()
        return offsets

    def place(self, fault: CifarError, index: int) -> CifarError:
        """Say in `fault` where in the file the record at `index` is."""
        fault.record, fault.offset = self.first + index, self.offsets()[index]
        return fault


def blank_records(count: int, payload_size: int) -> tuple[Bytes, Bytes]:
    """Rows of framed records, and a view of their payloads, to fill in and then `seal`."""
    records = np.empty((count, HEADER + payload_size + FOOTER), np.uint8)
    records[:, :HEADER] = np.frombuffer(_header(payload_size), np.uint8)
    return records, records[:, HEADER:-FOOTER]


def seal(records: Bytes) -> None:
    records[:, -FOOTER:] = _checksums(records[:, HEADER:-FOOTER])


def starts_with_header(data: bytes) -> bool:
    return _declared_size(data[:HEADER]) is not None


def read(chunks: Iterable[bytes]) -> Iterator[Records | CifarError]:
    """Yield records, and faults where reading can go on past them. Raise where it cannot."""
    rest, first, offset = b"", 0, 0
    try:
        for chunk in chunks:
            data = rest + chunk
            edges = _edges(data)
            if len(edges) > 1:
                buffer, starts = np.frombuffer(data, np.uint8), edges[:-1] + HEADER
                records = Records(buffer, starts, edges[1:] - FOOTER - starts, first, offset)
                yield from _checked(records)
            used = int(edges[-1])
            rest, first, offset = data[used:], first + len(edges) - 1, offset + used
            if len(rest) >= HEADER:
                _check_header(rest[:HEADER], first)
        if rest:
            size = _declared_size(rest[:HEADER])
            whole = "header" if size is None else f"{HEADER + size + FOOTER:,}-byte record"
            raise CifarError(f"the file ends {counted(len(rest), 'byte')} into a {whole}")
    except CifarError as fault:
        fault.record, fault.offset = first, offset
        raise


def windows(buffer: Bytes, width: int) -> Bytes:
    """A view whose row i is the `width` bytes that start at byte i."""
    return np.ndarray((len(buffer) - width + 1, width), np.uint8, buffer.data, strides=(1, 1))


def _edges(data: bytes) -> NDArray[np.intp]:
    """Where each whole record with a sound header starts, and where the last one ends."""
    edges = [0]
    while (size := _declared_size(data[edges[-1] : edges[-1] + HEADER])) is not None:
        step = HEADER + size + FOOTER
        if edges[-1] + step > len(data):
            break
        if len(edges) == 1:
            # Records are mostly of one size, and then one comparison finds them all.
            rows = np.ndarray((len(data) // step, step), np.uint8, data)
            if rows[:, :HEADER].tobytes() == data[:HEADER] * len(rows):
                edges = list(range(0, len(rows) * step, step))
        edges.append(edges[-1] + step)
    return np.array(edges)


def _checked(records: Records) -> Iterator[Records | CifarError]:
    view, ends = records.buffer.data, records.starts + records.sizes
    spans = zip(records.starts.tolist(), ends.tolist(), strict=True)
    wrong = (
        _checksums([view[start:end] for start, end in spans])
        != windows(records.buffer, FOOTER)[ends]
    )
    if not wrong.any():
        yield records
        return
    for index in np.flatnonzero(wrong.any(axis=1)).tolist():
        yield records.place(CifarError("the record's data does not match its checksum"), index)


def _check_header(header: bytes, record: int) -> None:
    size = _declared_size(header)
    if size is None and record == 0:
        raise CifarError("is not a TFRecord file, or its first length does not match its checksum")
    if size is None:
        raise CifarError("the record's length does not match its checksum")
    if size > MAX_PAYLOAD:
        raise CifarError(f"the record declares {size:,} bytes; the limit is {MAX_PAYLOAD:,}")


@lru_cache(1024)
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
    masked = ((crcs >> 15) | (crcs << 17)) + np.uint32(0xA282EAD8)
    return masked.astype("<u4").view(np.uint8).reshape(-1, 4)
