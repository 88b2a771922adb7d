"""The two orders of an image's bytes, how to tell them apart, and what the values come to."""

from functools import cache
from math import sqrt
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from .block import BLOCK_RECORDS, IMAGE_BYTES, IMAGE_SHAPE, Bytes, Places

Roughness = NDArray[np.float32]
"""For each image and each of the three readings, the three measures below."""

AS_READ, AS_PLANES, UNPLANED = range(3)
STEP, GRAIN, IS_GREY = range(3)

# In a wrong order photographs are over twice as rough, and still 1.3 times under heavy noise.
SMOOTHER = 1.2
_FAINT = 0.5  # Half a level between neighbours is evidence of nothing.
_MAX_STEP = 40  # Photographs have 15 levels, noisy ones 30, and pure noise 85.
_MAX_GRAIN = 0.6  # Photographs have about 0.3, and noise and fine textures about 1.
_FAR = (13, 11)  # rows and columns


def roughness(pixels: Bytes) -> Roughness:
    """The step is the mean difference between neighbouring pixels. The grain is the larger of the
    steps across and down, as a share of the difference between pixels that are far apart.
    """
    readings = pixels.take(_readings(), axis=1).astype(np.int16)

    def mean_difference(rows: int, columns: int) -> NDArray[np.float64]:
        """Between pixels that are so far apart."""
        steps = (
            readings[:, :, rows:, 3 * columns :] - readings[:, :, : 32 - rows, : 96 - 3 * columns]
        )
        total = np.abs(steps, out=steps).sum(axis=(2, 3), dtype=np.int32)
        return np.asarray(total / steps[0, 0].size)

    across, down, far = mean_difference(0, 1), mean_difference(1, 0), mean_difference(*_FAR)
    red, green, blue = (readings[..., channel::3] for channel in range(3))
    is_grey = ((red == green) & (green == blue)).all(axis=(2, 3))
    grain = np.maximum(across, down) / np.maximum(far, _FAINT)
    return np.stack([(across + down) / 2, grain, is_grey], axis=-1).astype(np.float32)


def looks_better(scores: Roughness, reading: int, than: int) -> bool:
    """Whether most of the images are like photographs in one reading, and rougher in another.

    Three equal channels do not come about by mistake, so a reading that gives them is right.
    """
    is_smoother = SMOOTHER * scores[:, reading, STEP] + _FAINT < scores[:, than, STEP]
    is_photograph = (scores[:, reading, GRAIN] < _MAX_GRAIN) & (
        scores[:, reading, STEP] < _MAX_STEP
    )
    is_better = (is_smoother & is_photograph) | (scores[:, reading, IS_GREY] == 1)
    return bool(np.mean(is_better & (scores[:, than, IS_GREY] == 0)) > 0.5)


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
