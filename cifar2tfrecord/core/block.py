"""What a record is, and the block of records that every reader yields and every job consumes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Places = NDArray[np.intp]
Labels = dict[str, Bytes]  # by key
ClassNames = dict[str, list[str]]  # by key

IMAGE = "image_raw"
LABEL = "label"
COARSE_LABEL = "coarse_label"

IMAGE_SHAPE = (32, 32, 3)
IMAGE_BYTES = 3072
MAX_CLASSES = 256

# Enough to make Python's cost per block small, and few enough to stay in the processor's cache.
BLOCK_RECORDS = 256


class Block(NamedTuple):
    """Consecutive records of one part."""

    pixels: Bytes  # (N, 3072), perhaps a view, but each row contiguous
    labels: Labels
    first: int  # the number of the first record in its part

    @property
    def records(self) -> int:
        return len(self.pixels)

    def take(self, which: slice | Places) -> "Block":
        labels = {key: values[which] for key, values in self.labels.items()}
        return Block(self.pixels[which], labels, self.first)
