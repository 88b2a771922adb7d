"""The few file operations that reading needs. Archives and remote file systems subclass them."""

import operator
import os
from collections.abc import Iterator
from typing import IO, NamedTuple

from ..core.errors import CifarError, errors_about
from ..core.messages import listed

CHUNK_BYTES = 1 << 20


class Storage:
    """The local file system."""

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of the subfolders, and of everything else."""
        subfolders: list[str] = []
        others: list[str] = []
        with os.scandir(folder or ".") as entries:
            for entry in entries:
                (subfolders if entry.is_dir() else others).append(entry.name)
        return subfolders, others

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def head(self, path: str, size: int) -> bytes:
        with open(path, "rb", buffering=0) as stream:
            return stream.read(size)

    def join(self, folder: str, name: str) -> str:
        return os.path.join(folder, name)

    def identity(self, path: str) -> str:
        """A key that is equal for all the paths that lead to one file or folder."""
        return os.path.realpath(path)

    def inner_path(self, path: str) -> str:
        """For a member of an archive, its path once the archive is unpacked."""
        return path


LOCAL = Storage()


class Location(NamedTuple):
    """A file or a folder: on the disk, in an archive or at an address."""

    path: str  # as the user knows it
    storage: Storage = LOCAL

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def lower_name(self) -> str:
        return self.name.lower()

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.lower_name)[1]

    @property
    def size(self) -> int:
        return self.storage.size(self.path)

    @property
    def is_file(self) -> bool:
        return self.storage.is_file(self.path)

    @property
    def is_folder(self) -> bool:
        return self.storage.is_folder(self.path)

    def entries(self) -> list[str]:
        """The names of everything in this folder."""
        subfolders, others = self.storage.listing(self.path)
        return subfolders + others

    def open(self) -> IO[bytes]:
        return self.storage.open(self.path)

    def head(self, size: int) -> bytes:
        return self.storage.head(self.path, size)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def has_bytes_of(self, other: Location) -> bool:
        return self.size == other.size and all(
            map(operator.eq, self.chunks(), other.chunks(), strict=False)
        )

    def require(self) -> None:
        """Raise an error unless this is a file or a folder."""
        if self.is_file or self.is_folder:
            return
        if self.storage is LOCAL and os.path.exists(self.path):
            raise CifarError("is a pipe or a device", "save the data as a file first", self.path)
        parent, hint = os.path.dirname(self.path.rstrip("/")), None
        if (folder := Location(parent or ".", self.storage)).is_folder:
            with errors_about(parent):
                names = sorted(name for name in folder.entries() if not name.startswith("."))
            hint = f"{parent or 'this folder'} has {listed(names)}"
        raise CifarError("does not exist", hint, self.path)
