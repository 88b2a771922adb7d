"""Gzip as TensorFlow can read it safely: exactly one member."""

from collections.abc import Iterable, Iterator

from ..core.errors import CifarError

_GZIP_WINDOW = 31
_LEVEL = 2  # Of ISA-L's four levels, the one that gives the smallest files on photographs.
_MOST_AT_ONCE = 1 << 20


def compress(chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """The header has no time stamp and no name."""
    from isal import isal_zlib

    deflater = isal_zlib.compressobj(_LEVEL, wbits=_GZIP_WINDOW)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def decompress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    from isal import isal_zlib

    inflater = isal_zlib.decompressobj(_GZIP_WINDOW)
    for chunk in chunks:
        while not inflater.eof:
            try:
                data = inflater.decompress(chunk, _MOST_AT_ONCE)
            except isal_zlib.error as error:  # type: ignore[misc]  # isal's stub is wrong
                raise CifarError(f"the gzip data is damaged ({error})") from None
            chunk = b"" if inflater.eof else inflater.unconsumed_tail
            if not data and not chunk:
                break
            yield data
        if chunk or inflater.unused_data:
            raise CifarError(
                "more data follows the first gzip member, and TensorFlow can drop it silently",
                "decompress the file, and compress it again in one piece",
            )
    if not inflater.eof:
        raise CifarError("the gzip data is cut short")
