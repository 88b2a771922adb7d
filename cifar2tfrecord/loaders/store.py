"""A split's pixels, laid out so that a crop is one copy and a flip is none.

Seen as one run of bytes, an image moved by some rows and columns is just the 3,072 bytes from
another offset. What that brings in from beyond the image's edges is then masked to black. For
flips, a mirrored copy of every image follows the originals.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.block import IMAGE_BYTES, IMAGE_SHAPE, Block, Bytes, Places, copy_images
from ..core.errors import blaming
from ..system.scratch import Scratch

MAX_RECORDS_IN_MEMORY = 250_000
MAX_CROP = 31

_ALIGNMENT = 64  # TensorFlow then takes the memory over without a copy.


class Store:
    """Fill it with `put`, and then take `rows()`.

    A large one is a temporary file, mapped into memory, which the system can page out.
    """

    def __init__(self, records: int, flip: bool, scratch: Scratch) -> None:
        self.records, self._flip = records, flip
        # The spare rows at both ends are what a crop of the first or last image reaches into.
        self._shape = (2 + records * (1 + flip), IMAGE_BYTES)
        size = self._shape[0] * IMAGE_BYTES
        self._file = scratch.reserve(size).file if records > MAX_RECORDS_IN_MEMORY else None
        with blaming():
            memory = np.empty(0 if self._file else size + _ALIGNMENT, np.uint8)
        self._memory = memory[-memory.ctypes.data % _ALIGNMENT :][:size].reshape(-1, IMAGE_BYTES)

    def row_of(self, index: Any, mirrored: Any) -> Any:
        return 1 + index + mirrored * self.records

    def put(self, at: int, block: Block) -> Block:
        with self._filling(self.row_of(at, 0), block.records) as rows:
            block = block.moved_to(rows)
        if self._flip:
            with self._filling(self.row_of(at, 1), block.records) as rows:
                copy_images(block.pixels.reshape(-1, *IMAGE_SHAPE)[:, :, ::-1], rows)
        return block

    def rows(self) -> Bytes:
        with self._filling(self._shape[0] - 1, 1) as last:
            last[:] = 0
        if not self._file:
            return self._memory
        with blaming():
            return np.asarray(np.memmap(self._file.stream, np.uint8, "r+", shape=self._shape))

    @contextmanager
    def _filling(self, row: int, count: int) -> Iterator[Bytes]:
        if not self._file:
            yield self._memory[row : row + count]
            return
        rows = np.empty((count, IMAGE_BYTES), np.uint8)
        yield rows
        # Through the map, a full disk would be a crash and not an error.
        self._file.write_at(row * IMAGE_BYTES, rows.data)


def crop_windows(crop: int) -> tuple[Places, NDArray[np.int64]]:
    """For each window, its offset in bytes from the image's start, and its mask.

    The masks are in 64-bit words, which TensorFlow combines several times as fast as bytes.
    """
    moves = np.arange(-crop, crop + 1)
    sources = moves[:, None] + np.arange(32)
    inside = (sources >= 0) & (sources < 32)
    masks = inside[:, None, :, None] & inside[None, :, None, :]
    as_bytes = masks.reshape(-1, 1024).repeat(3, axis=1) * np.uint8(255)
    offsets = 96 * moves[:, None] + 3 * moves[None, :]
    return offsets.ravel(), as_bytes.view(np.int64)
