"""Temporary space for what must be unpacked. The system frees its file even after a kill."""

import io
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from threading import Lock
from typing import IO, Any, NamedTuple

from ..core.errors import errors_about


class SharedFile:
    """An open file that several threads read and write at given places."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.stream: Any = stream
        self._name = name
        self._lock = Lock()

    def read_at(self, offset: int, size: int) -> bytes:
        with self._lock:
            self.stream.seek(offset)
            return bytes(self.stream.read(size))

    def read_into(self, offset: int, target: memoryview) -> int:
        with self._lock:
            self.stream.seek(offset)
            return int(self.stream.readinto(target))

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        with self._lock, errors_about(self._name):
            self.stream.seek(offset)
            self.stream.write(data)
            self.stream.flush()


class Extent(NamedTuple):
    """A range of bytes in a shared file."""

    file: SharedFile
    offset: int
    size: int

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Window(self))

    def fill(self, chunks: Iterable[bytes]) -> None:
        """Write the chunks. Raises ValueError unless they fill the range exactly."""
        done = 0
        for chunk in chunks:
            if done + len(chunk) > self.size:
                raise ValueError("there are more bytes than were declared")
            self.file.write_at(self.offset + done, chunk)
            done += len(chunk)
        if done < self.size:
            raise ValueError("there are fewer bytes than were declared")


class Scratch(ExitStack):
    """Holds a source's open files, and a temporary file in `folder` or the system's own folder."""

    def __init__(self, folder: str | None = None) -> None:
        super().__init__()
        self._folder = folder
        self._file: SharedFile | None = None
        self._used = 0
        self._lock = Lock()

    def reserve(self, size: int) -> Extent:
        with self._lock:
            self._file = self._file or self._create()
            self._used += size
            return Extent(self._file, self._used - size, size)

    def keep(self, data: bytes) -> Extent:
        extent = self.reserve(len(data))
        extent.fill([data])
        return extent

    def _create(self) -> SharedFile:
        import tempfile

        folder = self._folder or tempfile.gettempdir()
        with errors_about(folder):
            stream = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.callback(_close, stream)
        return SharedFile(stream, folder)


def _close(stream: IO[bytes]) -> None:
    with suppress(OSError):  # A write that failed was reported then, and would fail again here.
        stream.close()


class _Window(io.RawIOBase):
    def __init__(self, extent: Extent) -> None:
        self._extent, self._position = extent, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._extent.size)[whence]
        if position < 0:
            raise OSError("cannot seek to before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")[: max(0, self._extent.size - self._position)]
        count = self._extent.file.read_into(self._extent.offset + self._position, target)
        self._position += count
        return count
