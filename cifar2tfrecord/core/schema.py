"""What a record is, and the block of records that every reader yields and every job consumes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import CifarError

Bytes = NDArray[np.uint8]

IMAGE = "image_raw"
LABEL = "label"
COARSE_LABEL = "coarse_label"

IMAGE_SHAPE = (32, 32, 3)
IMAGE_BYTES = 3072
MAX_CLASSES = 256
SPLITS = ("train", "validation", "test")

# Enough to make Python's cost per block small, and few enough to stay in the processor's cache.
BLOCK_RECORDS = 256

# glibc hands freed blocks back to the kernel, and faults them in again page by page, until it has
# seen a larger allocation freed. This one is never touched, and can halve the time of a read.
np.empty(30 << 20, np.uint8)


class Block(NamedTuple):
    """Consecutive records: images (N, 32, 32, 3), perhaps a view, and labels (N,) by key."""

    images: Bytes
    labels: dict[str, Bytes]

    @property
    def records(self) -> int:
        return len(self.images)

    @property
    def planar(self) -> bool:
        """Whether the images are a view of planes, as a source's are."""
        return self.images.strides[-1] > 1

    def take(self, which: slice | NDArray[np.intp]) -> "Block":
        labels = {key: values[which] for key, values in self.labels.items()}
        return Block(self.images[which], labels)

    def copy_images(self, target: Bytes) -> None:
        if self.planar:
            # NumPy is three times as fast a channel at a time as all at once.
            for channel in range(3):
                target[..., channel] = self.images[..., channel]
        else:
            target[:] = self.images

    def contiguous(self) -> "Block":
        images = np.empty(self.images.shape, np.uint8)
        self.copy_images(images)
        return Block(images, self.labels)


def stray_label(block: Block, class_names: Mapping[str, list[str]]) -> CifarError | None:
    """The fault, if the block has a label past the last class. Its record counts in the block."""
    for key, names in class_names.items():
        labels = block.labels[key]
        if labels.max() >= len(names):
            record = int(np.argmax(labels >= len(names)))
            message = f"{key} is {labels[record]}, expected 0 to {len(names) - 1}"
            return CifarError(message, record=record)
    return None


def scaled(pixels: Any) -> Any:
    """Map float32 pixels from [0, 255] to [-0.5, 0.5]: a tensor, or an array in place."""
    # In this order both ends are exact, and NumPy and TensorFlow agree to the bit.
    pixels -= 127.5
    pixels *= 1 / 255
    return pixels
