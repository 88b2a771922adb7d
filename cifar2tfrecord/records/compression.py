"""Compress and decompress. A file must hold one stream, as TensorFlow may drop a second."""

import re
from collections.abc import Iterable, Iterator

from ..core.errors import CifarError

# zlib's `wbits` argument selects the header around the deflate data.
GZIP, ZLIB, BARE = 31, 15, -15
GZIP_START = b"\x1f\x8b\x08"

_LEVEL = 2  # Of ISA-L's four levels, the one that gives the smallest files on photographs.
_MOST_AT_ONCE = 1 << 20


class CutShort(CifarError):
    """The stream lacks its end, and has no other damage."""


def wbits_of(head: bytes) -> int | None:
    """Return GZIP or ZLIB if a file starts with that header."""
    if head.startswith(GZIP_START):
        return GZIP
    return ZLIB if re.match(rb"\x78[\x01\x5e\x9c\xda]", head) else None


def compress(chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """Write gzip, with no time stamp and no name in its header."""
    from isal import isal_zlib

    deflater = isal_zlib.compressobj(_LEVEL, wbits=GZIP)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def decompress(chunks: Iterable[bytes], wbits: int) -> Iterator[bytes]:
    from isal import isal_zlib

    kind = {GZIP: "gzip", ZLIB: "ZLIB", BARE: "deflate"}[wbits]
    inflater = isal_zlib.decompressobj(wbits)
    for chunk in chunks:
        while not inflater.eof:
            try:
                data = inflater.decompress(chunk, _MOST_AT_ONCE)
            except isal_zlib.error as error:  # type: ignore[misc]  # isal's stub is wrong
                raise CifarError(f"the {kind} data is damaged ({error})") from None
            chunk = b"" if inflater.eof else inflater.unconsumed_tail
            if data:
                yield data
            elif not chunk:
                break
        if chunk or inflater.unused_data:
            raise CifarError(
                f"more data follows the first {kind} member, and TensorFlow can drop it silently",
                "decompress the file, and compress it again in one piece",
            )
    if not inflater.eof:
        raise CutShort(f"the {kind} data is cut short")
