"""Zip archives. Their members are inflated side by side, and by ISA-L, which zipfile cannot do."""

import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from isal.isal_zlib import crc32

from ...core.errors import CifarError
from ...records import compression
from ...system.scratch import Extent, Scratch, SharedFile
from ...system.storage import CHUNK_BYTES, File
from ...system.threads import ThreadPool
from . import LINK, Members, damaged

_LOCAL_HEADER = struct.Struct("<26xHH")
_UTF8_FLAG = 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@contextmanager
def opened(archive: File) -> Iterator[zipfile.ZipFile]:
    try:
        with archive.open() as stream, zipfile.ZipFile(stream) as zipped:
            for info in zipped.infolist():
                _check_entry(info)
            yield zipped
    except _DAMAGE as error:
        raise damaged(error) from error


def read_zip(archive: File, members: Members, scratch: Scratch) -> None:
    pool, large = ThreadPool(), []
    with opened(archive) as zipped, archive.open() as stream:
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
            members.add(name, extent if is_plain else LINK)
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
    # zipfile checks neither: the second is one entry's length swallowing the next entry.
    if info.header_offset < 0 or b"PK\x01\x02" in info.comment + info.extra:
        raise damaged("bad directory entry")
    if info.flag_bits & 1 or info.compress_type not in _METHODS:
        message = f"{info.filename} is encrypted, or compressed with other than deflate"
        raise CifarError(message, "unpack the archive and convert the folder")


def _stored_bytes(file: SharedFile, info: zipfile.ZipInfo) -> Extent:
    """They follow the member's own header, which ends with the lengths of two further fields."""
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
            raise damaged(f"{info.filename} does not inflate") from None
    if checksum != info.CRC:
        raise damaged(f"{info.filename} does not match its checksum")
