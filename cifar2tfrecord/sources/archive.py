"""Copy the batches and class names out of a tar or zip, checking it to its last byte."""

import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from isal import igzip, igzip_threaded
from isal.igzip_lib import IsalError

from ..core.errors import CifarError, blaming
from ..records import filetypes
from .files import REFETCH, File, has_role, is_litter

MAX_MEMBERS = 100_000
FREE_EXPANSION = 1 << 30
MAX_EXPANSION_RATIO = 20

_CHUNK = 1 << 20
_MAX_TAR_PADDING = 16 << 20
_DAMAGE: Any = (
    tarfile.TarError,
    zipfile.BadZipFile,
    igzip.BadGzipFile,
    zlib.error,
    IsalError,
    EOFError,
    ValueError,
    NotImplementedError,
    RecursionError,
)


class _Member(NamedTuple):
    name: str
    size: int
    content: IO[bytes] | None  # None for a folder, a link or a device
    is_folder: bool


def unpack(archive: File, scratch: Path) -> tuple[list[File], list[str]]:
    """The members that have a role, copied into `scratch`, and the names of all members."""
    room = FREE_EXPANSION + MAX_EXPANSION_RATIO * archive.size
    files: list[File] = []
    names = []
    members = _zip_members if archive.kind() == filetypes.ZIP else _tar_members
    with blaming(archive.name):
        try:
            for member in members(archive):
                name = posixpath.normpath(member.name.replace("\\", "/")).lstrip("/")
                names.append(name)
                room -= member.size + len(name)
                if room < 0 or len(names) > MAX_MEMBERS:
                    raise CifarError(
                        f"the archive expands past the limit of {MAX_MEMBERS:,} members, "
                        f"or 1 GiB plus {MAX_EXPANSION_RATIO} times its size",
                        "if you trust it, unpack it and convert the folder",
                    )
                wanted = has_role(name) and not any(map(is_litter, name.split("/")[:-1]))
                if wanted and not member.is_folder:
                    # The member's own path is only ever a label.
                    files.append(File(f"{archive.name}/{name}", scratch / f"member-{len(files)}"))
                    _copy(member, files[-1])
                elif member.content:
                    while member.content.read(_CHUNK):
                        pass
        except _DAMAGE as error:
            raise CifarError(f"the archive is damaged or cut short ({error})", REFETCH) from error
    return files, names


def _copy(member: _Member, target: File) -> None:
    if member.content is None:
        raise CifarError("is a link or a device, expected a plain file", file=target.name)
    with target.path.open("wb") as stream:
        while chunk := member.content.read(_CHUNK):
            with blaming(target.path):
                stream.write(chunk)


def _zip_members(archive: File) -> Iterator[_Member]:
    with zipfile.ZipFile(archive.path) as zipped:
        for info in zipped.infolist():
            # zipfile checks neither: the second is one entry's length swallowing the next entry.
            if info.header_offset < 0 or b"PK\x01\x02" in info.comment + info.extra:
                raise zipfile.BadZipFile("bad directory entry")
            if info.flag_bits & 1 or info.compress_type not in (
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            ):
                message = f"{info.filename} is encrypted, or compressed with other than deflate"
                raise CifarError(message, "unpack the archive and convert the folder")
            plain = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG)
            with zipped.open(info) as content:
                is_folder = info.filename.endswith("/")
                yield _Member(info.filename, info.file_size, content if plain else None, is_folder)


def _tar_members(archive: File) -> Iterator[_Member]:
    opener: Any = igzip_threaded.open if archive.kind() == filetypes.GZIP else open
    with opener(archive.path, "rb") as raw:
        inner = filetypes.identify(raw.peek(filetypes.HEAD_BYTES))
        if inner != filetypes.TAR:
            found = f"holds {inner}" if inner else "holds no tar archive"
            raise CifarError(
                f"the gzip file {found}", "if it is a single batch, decompress it first"
            )
        stream: Any = _ForwardOnly(raw)
        with tarfile.open(fileobj=stream, mode="r:") as tar:
            for info in tar:
                content = tar.extractfile(info) if info.isreg() else None
                yield _Member(info.name, info.size, content, info.isdir())
        # tarfile takes a bad or missing header for the end, and stops before the gzip's checksum.
        padding = raw.read(_MAX_TAR_PADDING)
        if not tarfile.BLOCKSIZE <= padding.count(0) == len(padding) < _MAX_TAR_PADDING:
            raise tarfile.ReadError("no proper end marker")
        if len(padding) % tarfile.BLOCKSIZE:
            raise tarfile.ReadError("bytes were added or lost")


class _ForwardOnly:
    """Keeps a tar header from making tarfile allocate, skip or loop without bound."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        return self._stream.read(self._bounded(size))

    def seek(self, position: int) -> None:
        self.read(position - self.tell())

    @staticmethod
    def _bounded(size: int) -> int:
        if not 0 <= size <= _CHUNK:
            raise tarfile.ReadError("a header declares an impossible length")
        return size
