"""The digest that manifests use: XXH3-128, which costs a fortieth of SHA-256."""

from collections.abc import Iterable
from typing import TypeVar

from xxhash import xxh3_128

Chunk = TypeVar("Chunk", bound=bytes | memoryview)


class Digest:
    def __init__(self) -> None:
        self.size = 0
        self._hasher = xxh3_128()

    def passing(self, chunk: Chunk) -> Chunk:
        """Pass a chunk on, digesting it on the way."""
        self._hasher.update(chunk)
        self.size += len(chunk)
        return chunk

    def hex(self) -> str:
        return self._hasher.hexdigest()


def digest_of(chunks: Iterable[bytes]) -> str:
    digest = Digest()
    for chunk in chunks:
        digest.passing(chunk)
    return digest.hex()
