"""Tar archives. A plain one is read where it lies, and a gzipped one is inflated once."""

import tarfile
import zlib
from functools import partial
from typing import IO, Any

from isal import igzip, igzip_threaded
from isal.igzip_lib import IsalError

from ...core.errors import CifarError
from ...records import compression, filetypes
from ...system.scratch import Extent, Scratch, SharedFile
from ...system.storage import CHUNK_BYTES, File
from . import LINK, Members, damaged

_MAX_PADDING = 16 << 20
_MAX_HEADER_BYTES = 1 << 20
_DAMAGE: Any = (
    tarfile.TarError,
    igzip.BadGzipFile,
    zlib.error,
    IsalError,
    EOFError,
    ValueError,
    RecursionError,
)


def read_tar(archive: File, members: Members, scratch: Scratch) -> None:
    stream = scratch.enter_context(archive.open())
    try:
        if compression.wrapping(archive.head(3)) != compression.GZIP:
            _read_members(stream, members, scratch, SharedFile(stream, archive.path))
            return
        opener: Any = igzip_threaded.open
        with opener(stream, "rb") as inflated:
            inner = filetypes.identify(inflated.peek(filetypes.HEAD_BYTES)[: filetypes.HEAD_BYTES])
            if inner != filetypes.TAR:
                found = f"holds {inner}" if inner else "holds no tar archive"
                raise CifarError(f"the gzip file {found}", "if it is one file, decompress it first")
            _read_members(inflated, members, scratch, None)
    except _DAMAGE as error:
        raise damaged(error) from error


def _read_members(
    stream: IO[bytes], members: Members, scratch: Scratch, in_place: SharedFile | None
) -> None:
    bounded: Any = _ForwardOnly(stream, can_skip=bool(in_place))
    tar: Any
    with tarfile.open(fileobj=bounded, mode="r:") as tar:
        while info := tar.next():
            tar.members.clear()  # It would keep every header.
            members.admit(info.name, info.size)
            if info.isreg() and in_place and not info.issparse():
                members.add(info.name, Extent(in_place, info.offset_data, info.size))
            elif info.isreg():
                bounded.room = info.size + _MAX_HEADER_BYTES
                members.add(info.name, extent := scratch.reserve(info.size))
                extent.fill(iter(partial(tar.extractfile(info).read, CHUNK_BYTES), b""))
            elif not info.isdir():
                members.add(info.name, LINK)
            bounded.room = _MAX_HEADER_BYTES
    # tarfile takes a bad or missing header for the end, and stops before the gzip's checksum.
    padding = stream.read(_MAX_PADDING)
    if not tarfile.BLOCKSIZE <= padding.count(0) == len(padding) < _MAX_PADDING:
        raise damaged("no proper end marker")
    if len(padding) % tarfile.BLOCKSIZE:
        raise damaged("bytes were added or lost")


class _ForwardOnly:
    """Keeps a tar header from making tarfile allocate, skip or loop without bound."""

    def __init__(self, stream: IO[bytes], can_skip: bool) -> None:
        self._stream, self._can_skip = stream, can_skip
        self.tell = stream.tell
        self.room = _MAX_HEADER_BYTES  # how much may still be read, in however many reads

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.room:
            raise tarfile.ReadError("a header declares an impossible length")
        self.room -= size
        return self._stream.read(size)

    def seek(self, position: int) -> None:
        if self._can_skip and position >= self.tell():
            self._stream.seek(position)
        else:
            self.read(position - self.tell())
