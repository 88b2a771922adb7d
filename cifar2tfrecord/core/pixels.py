"""Measure pixels: how rough an image is in each order of its bytes, and the mean and deviation."""

from functools import cache
from math import sqrt
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from .block import BLOCK_RECORDS, IMAGE_BYTES, IMAGE_SHAPE, Bytes, Indices

Roughness = NDArray[np.float32]
"""Its axes are the image, the order and the measure."""

# The orders: the bytes as they were read, taken as planes, and with such a step undone.
AS_READ, AS_PLANES, UNDONE = range(3)
# The measures.
STEP, SMALLER_STEP, GRAIN, IS_GREY = range(4)
NO_ROUGHNESS: Roughness = np.empty((0, 3, 4), np.float32)

# In a wrong order photographs are over twice as rough, and still 1.3 times under heavy noise.
SMOOTHER = 1.2
_FAINT = 0.5  # Half a level between neighbours is evidence of nothing.
_MAX_STEP = 40  # Photographs have 15 levels, noisy ones 30, and pure noise 85.
_MAX_GRAIN = 0.6  # Photographs have about 0.3, and noise and fine textures about 1.
_FAR = (13, 11)  # rows and columns


def roughness(pixels: Bytes) -> Roughness:
    """Measure each image in each of the three orders.

    The step is the mean difference between neighbouring pixels, across and down. The grain compares
    the larger of those two with the difference between pixels that are far apart.
    """
    images = pixels.take(_orders(), axis=1).astype(np.int16)
    across, down = (
        _by_position(_differences(images, 0, 1)),
        _by_position(_differences(images, 1, 0)),
    )
    far = _differences(images, *_FAR).mean(axis=(2, 3))
    red, green, blue = (images[..., channel::3] for channel in range(3))

    # A wrong order compares pixels that are three apart, and so hides a mask on every third line.
    # To be fair to the right order, the step is taken at the position where it is smallest.
    step = (across.min(axis=2) + down.min(axis=2)) / 2
    mean_steps = across.mean(axis=2), down.mean(axis=2)
    smaller_step = np.minimum(*mean_steps)
    grain = np.maximum(*mean_steps) / np.maximum(far, _FAINT)
    is_grey = ((red == green) & (green == blue)).all(axis=(2, 3))
    return np.stack([step, smaller_step, grain, is_grey], axis=-1).astype(np.float32)


def _differences(images: NDArray[np.int16], rows: int, columns: int) -> NDArray[np.int16]:
    """Compare each pixel with the one that is so many rows down and columns across."""
    moved = images[:, :, rows:, 3 * columns :]
    return abs(moved - images[:, :, : 32 - rows, : 96 - 3 * columns])


def _by_position(differences: NDArray[np.int16]) -> NDArray[np.float64]:
    """Cut the image into 10 by 10 tiles, and average over them at each of a tile's 9 positions."""
    count = len(differences)
    rows = differences[:, :, :30, :90].reshape(count, 3, 10, 3, 90).sum(axis=2, dtype=np.int16)
    sums = rows.reshape(count, 3, 3, 10, 3, 3).sum(axis=3).sum(axis=-1)
    return np.asarray(sums.reshape(count, 3, 9) / 300)


def looks_better(scores: Roughness, order: int, than: int) -> bool:
    """Whether most of the images look better in one order than in another."""
    return bool(_each_looks_better(scores, order, than).sum() > len(scores) / 2)


def each_looks_scrambled(scores: Roughness) -> NDArray[np.bool_]:
    as_planes, undone = (_each_looks_better(scores, to, AS_READ) for to in (AS_PLANES, UNDONE))
    return as_planes | undone


def _each_looks_better(scores: Roughness, order: int, than: int) -> NDArray[np.bool_]:
    """Whether each image is like a photograph in one order, and rougher in another.

    Three equal channels do not come about by mistake, so an order that gives grey is right.
    """
    own, other = scores[:, order], scores[:, than]
    is_smoother = SMOOTHER * own[:, STEP] + _FAINT < other[:, STEP]
    is_photograph = (own[:, GRAIN] < _MAX_GRAIN) & (own[:, STEP] < _MAX_STEP)
    is_better = (is_smoother & is_photograph) | (own[:, IS_GREY] == 1)
    return np.asarray(is_better & (other[:, IS_GREY] == 0))


@cache
def _orders() -> Indices:
    """For each order, the index at which each byte of the picture is found."""
    as_read = np.arange(IMAGE_BYTES)
    as_planes = as_read.reshape(3, -1).T.ravel()
    return np.stack([as_read, as_planes, np.argsort(as_planes)]).reshape(3, 32, 96)


class Moments:
    """Exact sums over images, from any thread."""

    def __init__(self) -> None:
        self._images = 0
        self._sums = np.zeros((2, IMAGE_BYTES), np.int64)
        self._lock = Lock()

    def add(self, pixels: Bytes) -> None:
        # Narrow integers add fastest, and the sum of a block's bytes still fits in 16 bits.
        for start in range(0, len(pixels), BLOCK_RECORDS):
            values = pixels[start : start + BLOCK_RECORDS].astype(np.uint16)
            sums = values.sum(axis=0, dtype=np.uint16)
            squares = np.square(values, out=values).sum(axis=0, dtype=np.uint32)
            with self._lock:
                self._images += len(values)
                self._sums += (sums, squares)

    def mean_and_std(self) -> tuple[list[float], list[float]]:
        """Each has a value for red, green and blue, with pixels scaled to [0, 1]."""
        count = self._images * IMAGE_SHAPE[0] * IMAGE_SHAPE[1]
        sums, squares = self._sums.reshape(2, -1, 3).sum(axis=1).tolist()
        spreads = [sqrt(count * q - s**2) for s, q in zip(sums, squares, strict=True)]
        return [s / (255 * count) for s in sums], [s / (255 * count) for s in spreads]
