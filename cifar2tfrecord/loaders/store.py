"""Hold a split's pixels so that a cropped and flipped image costs one copy.

The images lie end to end. To shift one by a few rows and columns, copy 3,072 bytes from a nearby
offset, and mask to black the bytes that came from beyond its edges. To flip one, read it from a
second, mirrored copy of all the images.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.block import IMAGE_BYTES, IMAGE_SHAPE, Block, Bytes, Indices
from ..core.errors import errors_about
from ..system.scratch import Scratch

MAX_RECORDS_IN_MEMORY = 250_000

_ALIGNMENT = 64  # TensorFlow then takes the memory over without a copy.
_FIRST_CHANNEL = np.tile(np.array([255, 0, 0], np.uint8), 1024)


class Layout(NamedTuple):
    """Which row holds each image, and how the bytes of a row are ordered."""

    records: int
    flip: bool
    channels_first: bool

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return (3, 32, 32) if self.channels_first else IMAGE_SHAPE

    @property
    def rows(self) -> int:
        """There is a spare row at each end, as a crop can read beyond the first or last image."""
        return 2 + self.records * (1 + self.flip)

    def row_of(self, record: Any, mirrored: Any) -> Any:
        return 1 + record + mirrored * self.records

    def per_byte(self, by_channel: NDArray[Any]) -> NDArray[Any]:
        """Spread three values over a row, which is several times faster than broadcasting them."""
        return by_channel.repeat(1024) if self.channels_first else np.tile(by_channel, 1024)

    def crop_windows(self, crop: int) -> tuple[Indices, NDArray[np.int64]]:
        """For each window, its offset in bytes from the image's start, and its mask.

        The masks are in 64-bit words, which are combined several times as fast as bytes.
        """
        moves = np.arange(-crop, crop + 1)
        sources = moves[:, None] + np.arange(32)
        inside = (sources >= 0) & (sources < 32)
        masks = (inside[:, None, :, None] & inside[None, :, None, :]).reshape(-1, 1024)
        offsets = (32 * moves[:, None] + moves[None, :]).ravel()
        if self.channels_first:
            masks = np.tile(masks, 3)
        else:
            offsets, masks = 3 * offsets, masks.repeat(3, axis=1)
        return offsets, (masks * np.uint8(255)).view(np.int64)


class Store:
    """Fill it with `put`, and then take `rows()`.

    A large one is a temporary file, mapped into memory, which the system can page out.
    """

    def __init__(self, layout: Layout, scratch: Scratch) -> None:
        self._layout = layout
        size = layout.rows * IMAGE_BYTES
        self._file = scratch.reserve(size).file if layout.records > MAX_RECORDS_IN_MEMORY else None
        with errors_about():
            memory = np.empty(0 if self._file else size + _ALIGNMENT, np.uint8)
        self._memory = memory[-memory.ctypes.data % _ALIGNMENT :][:size].reshape(-1, IMAGE_BYTES)

    def put(self, at: int, block: Block) -> Block:
        """Store a block from record `at` on, and return it interleaved."""
        layout = self._layout
        with self._filling(layout.row_of(at, 0), block.records) as rows:
            if layout.channels_first:
                block = block.interleaved()
                rows.reshape(-1, 3, 1024)[:] = block.pixels.reshape(-1, 1024, 3).swapaxes(1, 2)
            else:
                block = block.moved_to(rows)
        if layout.flip:
            with self._filling(layout.row_of(at, 1), block.records) as mirrored:
                _mirror(rows, mirrored, layout.channels_first)
        return block

    def rows(self) -> Bytes:
        shape = self._layout.rows, IMAGE_BYTES
        for spare in 0, shape[0] - 1:
            with self._filling(spare, 1) as row:
                row[:] = 0
        if not self._file:
            return self._memory
        with errors_about():
            return np.asarray(np.memmap(self._file.stream, np.uint8, "r+", shape=shape))

    @contextmanager
    def _filling(self, row: int, count: int) -> Iterator[Bytes]:
        if not self._file:
            yield self._memory[row : row + count]
            return
        rows = np.empty((count, IMAGE_BYTES), np.uint8)
        yield rows
        # A write to the memory map would crash on a full disk, where this raises an error.
        self._file.write_at(row * IMAGE_BYTES, rows.data)


def _mirror(rows: Bytes, mirrored: Bytes, channels_first: bool) -> None:
    """Flip the images from left to right, twice as fast as a copy of `images[:, :, ::-1]`."""
    # Reversing the words of a line, and the bytes of each word, reverses the line's bytes.
    lines = (-1, 4 if channels_first else 12)
    mirrored.view(">u8").reshape(lines)[:] = rows.view("<u8").reshape(lines)[:, ::-1]
    if not channels_first:
        # That turned each pixel from RGB to BGR. An XOR swap puts red and blue back.
        first, third = mirrored[:, :-2], mirrored[:, 2:]
        difference = first ^ third
        difference &= _FIRST_CHANNEL[:-2]
        first ^= difference
        third ^= difference
