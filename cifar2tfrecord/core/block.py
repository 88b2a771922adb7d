"""What a record is, and the block of records that every reader yields and every job consumes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Indices = NDArray[np.signedinteger[Any]]
Labels = dict[str, Bytes]  # by key
ClassNames = dict[str, list[str]]  # by key

IMAGE = "image_raw"
LABEL = "label"
COARSE_LABEL = "coarse_label"

IMAGE_SHAPE = (32, 32, 3)
IMAGE_BYTES = 3072
MAX_CLASSES = 256

# This many make Python's cost per block small, and still fit in the processor's cache.
BLOCK_RECORDS = 256


class Block(NamedTuple):
    """Consecutive or chosen records of one part."""

    pixels: Bytes  # (N, 3072). It may be a view, in which each row is contiguous.
    labels: Labels
    indices: Indices  # the number of each record in its part
    planar: bool = False  # whether the rows are still planes, as they were stored

    @classmethod
    def at(cls, first: int, pixels: Bytes, labels: Labels) -> Block:
        return cls(pixels, labels, np.arange(first, first + len(pixels)))

    @property
    def first(self) -> int:
        return int(self.indices[0])

    @property
    def records(self) -> int:
        return len(self.pixels)

    def take(self, which: slice | Indices) -> Block:
        labels = {key: values[which] for key, values in self.labels.items()}
        return Block(self.pixels[which], labels, self.indices[which], self.planar)

    def moved_to(self, rows: Bytes) -> Block:
        """Copy the pixels into `rows`, interleaved, and return a block that uses the copy."""
        if self.planar:  # This is the only transpose.
            copy_images(self.pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows)
        else:
            rows[:] = self.pixels
        return Block(rows, self.labels, self.indices)

    def interleaved(self) -> Block:
        return self.moved_to(np.empty_like(self.pixels, order="C")) if self.planar else self


def copy_images(images: NDArray[Any], rows: Bytes) -> Bytes:
    """Copy a view (N, 32, 32, 3) one channel at a time, which NumPy does three times as fast."""
    target = rows.reshape(-1, *IMAGE_SHAPE)
    for channel in range(3):
        target[..., channel] = images[..., channel]
    return rows
