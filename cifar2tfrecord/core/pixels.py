"""The two orders of an image's bytes, how to tell them apart, and what the values come to."""

from functools import cache
from math import sqrt
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from .block import BLOCK_RECORDS, IMAGE_BYTES, IMAGE_SHAPE, Bytes, Places

Roughness = NDArray[np.int32]
"""For each image, the total step between neighbouring pixels under each of the three readings."""

AS_READ, AS_PLANES, UNPLANED = range(3)

# In a wrong order photographs are over twice as rough, and still 1.3 times under heavy noise.
SMOOTHER = 1.2
_STEPS = 2 * 31 * 32 * 3
_FAINT = _STEPS // 2  # Half a level between neighbours is evidence of nothing.
_NO_PICTURE = 40 * _STEPS  # Photographs have 15 levels, noisy ones 30, and pure noise 85.


def roughness(pixels: Bytes) -> Roughness:
    readings = pixels.take(_readings(), axis=1).astype(np.int16)
    across = readings[..., 3:] - readings[..., :-3]
    down = readings[:, :, 1:] - readings[:, :, :-1]
    totals = [np.abs(steps).sum(axis=(2, 3), dtype=np.int32) for steps in (across, down)]
    return np.asarray(totals[0] + totals[1])


def is_smoother(scores: Roughness, reading: int, than: int) -> bool:
    """Whether most of the images are pictures under one reading, and rougher under another."""
    clearly = SMOOTHER * scores[:, reading] + _FAINT < scores[:, than]
    return bool(np.mean(clearly & (scores[:, reading] < _NO_PICTURE)) > 0.5)


@cache
def _readings() -> Places:
    """Where each byte of a picture is: as read, if it is planes, and if it was taken for planes."""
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
        """Of red, green and blue, with pixels scaled to [0, 1]."""
        count = self._images * IMAGE_SHAPE[0] * IMAGE_SHAPE[1]
        sums, squares = self._sums.reshape(2, -1, 3).sum(axis=1).tolist()
        spreads = [sqrt(count * q - s**2) for s, q in zip(sums, squares, strict=True)]
        return [s / (255 * count) for s in sums], [s / (255 * count) for s in spreads]
