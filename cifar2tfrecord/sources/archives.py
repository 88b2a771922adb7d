"""Check a tar or zip to its last byte, and then read it as if it were a folder."""

import os
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from isal import igzip, igzip_threaded
from isal.igzip_lib import IsalError
from isal.isal_zlib import crc32

from ..core.errors import REFETCH, CifarError, errors_about
from ..records import compression, filetypes
from ..system.scratch import Extent, Scratch, SharedFile
from ..system.storage import CHUNK_BYTES, Location, Storage
from ..system.threads import ThreadPool

MAX_MEMBERS = 2_000_000
MAX_DEPTH = 100
FREE_EXPANSION = 1 << 30
MAX_EXPANSION_RATIO = 20

_MAX_PADDING = 16 << 20
_MAX_HEADER_BYTES = 1 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")
_UTF8_FLAG = 0x800
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

_DAMAGE: Any = (
    *(tarfile.TarError, zipfile.BadZipFile, igzip.BadGzipFile, zlib.error, IsalError),
    *(EOFError, ValueError, RecursionError, NotImplementedError),
)
_LINK = "is a link or a device, expected a plain file"
_TWICE = "appears twice in the archive"

Member = Extent | str  # its bytes, or the reason why it cannot be read
type Tree = dict[str, Member | Tree]


def unpack(archive: Location, scratch: Scratch) -> Location:
    """Read the archive, and return it as a folder."""
    members = Members(archive)
    with errors_about(archive.path), _reporting_damage():
        if filetypes.identify(archive.head(4)) == filetypes.ZIP:
            _read_zip(archive, members, scratch)
        else:
            _read_tar(archive, members, scratch)
    return Location(archive.path, members)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise CifarError(f"the archive is damaged or cut short ({error})", REFETCH) from error


class Members(Storage):
    """The files of an archive. Their paths start with the path of the archive itself."""

    def __init__(self, archive: Location) -> None:
        self._root = archive.path
        self._tree: Tree = {}
        self._count = 0
        self._room = FREE_EXPANSION + MAX_EXPANSION_RATIO * archive.size

    def admit(self, name: str, size: int) -> None:
        """Count a member against the limits, before it is read."""
        self._count += 1
        self._room -= size + len(name)
        if self._room < 0 or self._count > MAX_MEMBERS or len(_components(name)) > MAX_DEPTH:
            raise CifarError(
                f"the archive expands past the limit of {MAX_MEMBERS:,} members, {MAX_DEPTH} "
                f"levels, or 1 GiB plus {MAX_EXPANSION_RATIO} times its size",
                "if you trust it, unpack it and convert the folder",
            )

    def add(self, name: str, member: Member) -> None:
        *folders, last = _components(name) or ["_"]
        tree = self._tree
        for component in folders:
            below = tree.setdefault(component, {})
            if not isinstance(below, dict):
                raise CifarError(_TWICE, file=self.join(self._root, name))
            tree = below
        if isinstance(tree.get(last), dict):
            raise CifarError(_TWICE, file=self.join(self._root, name))
        tree[last] = _TWICE if last in tree else member

    def is_folder(self, path: str) -> bool:
        return isinstance(self._find(path), dict)

    def is_file(self, path: str) -> bool:
        found = self._find(path)
        return isinstance(found, Extent) or found == _TWICE

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        tree = self._find(folder)
        items = tree.items() if isinstance(tree, dict) else ()
        subfolders = [name for name, found in items if isinstance(found, dict)]
        return subfolders, [name for name, found in items if not isinstance(found, dict)]

    def size(self, path: str) -> int:
        return self._extent(path).size

    def open(self, path: str) -> IO[bytes]:
        return self._extent(path).open()

    def head(self, path: str, size: int) -> bytes:
        extent = self._extent(path)
        return extent.file.read_at(extent.offset, min(size, extent.size))

    def join(self, folder: str, name: str) -> str:
        return f"{folder}/{name}"

    def identity(self, path: str) -> str:
        return os.path.abspath(path)

    def inner_path(self, path: str) -> str:
        return "/".join(_components(path[len(self._root) :]))

    def _find(self, path: str) -> Member | Tree | None:
        found: Member | Tree | None = self._tree if path.startswith(self._root) else None
        for component in _components(path[len(self._root) :]):
            found = found.get(component) if isinstance(found, dict) else None
        return found

    def _extent(self, path: str) -> Extent:
        found = self._find(path)
        if not isinstance(found, Extent):
            raise CifarError(found if isinstance(found, str) else "does not exist", file=path)
        return found


def _components(name: str) -> list[str]:
    return [component for component in re.split(r"[/\\]", name) if component not in ("", ".", "..")]


def _read_tar(archive: Location, members: Members, scratch: Scratch) -> None:
    """A plain tar is read where it lies, and a gzipped one is inflated into the scratch file."""
    stream = scratch.enter_context(archive.open())
    if compression.wbits_of(archive.head(3)) != compression.GZIP:
        _read_members(stream, members, scratch, SharedFile(stream, archive.path))
        return
    opener: Any = igzip_threaded.open
    with opener(stream, "rb") as inflated:
        inner = filetypes.identify(inflated.peek(filetypes.HEAD_BYTES)[: filetypes.HEAD_BYTES])
        if inner != filetypes.TAR:
            found = f"holds {inner}" if inner else "holds no tar archive"
            raise CifarError(f"the gzip file {found}", "if it is one file, decompress it first")
        _read_members(inflated, members, scratch, None)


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
                members.add(info.name, _LINK)
            bounded.room = _MAX_HEADER_BYTES
    # tarfile takes a bad or missing header for the end, and stops before the gzip's checksum.
    padding = stream.read(_MAX_PADDING)
    if not tarfile.BLOCKSIZE <= padding.count(0) == len(padding) < _MAX_PADDING:
        raise ValueError("no proper end marker")
    if len(padding) % tarfile.BLOCKSIZE:
        raise ValueError("bytes were added or lost")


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


@contextmanager
def open_zip(archive: Location) -> Iterator[zipfile.ZipFile]:
    with _reporting_damage(), archive.open() as stream, zipfile.ZipFile(stream) as zipped:
        for info in zipped.infolist():
            _check_entry(info)
        yield zipped


def _read_zip(archive: Location, members: Members, scratch: Scratch) -> None:
    """Large members are inflated side by side, and by ISA-L, which zipfile cannot do."""
    pool, large = ThreadPool(), []
    with open_zip(archive) as zipped, archive.open() as stream:
        file = SharedFile(stream, archive.path)

        def extract(info: zipfile.ZipInfo, target: Extent) -> None:
            target.fill(pool.until_stopped(_chunks(_stored_bytes(file, info), info)))

        for info in zipped.infolist():
            members.admit(name := _name_of(info), info.file_size)
            zipped.open(info).close()  # This checks the member's own header.
            if name.endswith(("/", "\\")) and not info.file_size:
                continue
            is_plain = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG)
            extent = scratch.reserve(info.file_size)
            members.add(name, extent if is_plain else _LINK)
            if info.file_size > CHUNK_BYTES:
                large.append((info, extent))
            else:
                extract(info, extent)
        pool.map(lambda job: extract(*job), large)


def _name_of(info: zipfile.ZipInfo) -> str:
    """`zip -r` and macOS store UTF-8 without the flag that says so, and zipfile reads cp437."""
    if not info.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _check_entry(info: zipfile.ZipInfo) -> None:
    # zipfile checks neither. A signature in these fields means that a length covers the next entry.
    if info.header_offset < 0 or b"PK\x01\x02" in info.comment + info.extra:
        raise ValueError("bad directory entry")
    if info.flag_bits & 1 or info.compress_type not in _METHODS:
        message = f"{info.filename} is encrypted, or compressed with other than deflate"
        raise CifarError(message, "unpack the archive and convert the folder")


def _stored_bytes(file: SharedFile, info: zipfile.ZipInfo) -> Extent:
    """The data follows the member's own header, and two fields whose lengths end that header."""
    header = file.read_at(info.header_offset, _LOCAL_HEADER.size)
    start = info.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
    return Extent(file, start, info.compress_size)


def _chunks(stored: Extent, info: zipfile.ZipInfo) -> Iterator[bytes]:
    checksum = 0
    with stored.open() as stream:
        chunks = iter(partial(stream.read, min(CHUNK_BYTES, stored.size)), b"")
        if info.compress_type == zipfile.ZIP_DEFLATED:
            chunks = compression.decompress(chunks, compression.BARE)
        try:
            for chunk in chunks:
                checksum = crc32(chunk, checksum)
                yield chunk
        except CifarError:
            raise ValueError(f"{info.filename} does not inflate") from None
    if checksum != info.CRC:
        raise ValueError(f"{info.filename} does not match its checksum")
