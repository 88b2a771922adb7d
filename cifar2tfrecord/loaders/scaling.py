"""From pixel values to what a network is fed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import CifarError

Statistics = tuple[NDArray[Any], NDArray[Any]]  # the mean and std of red, green and blue


class Scaling(NamedTuple):
    """The default maps [0, 255] to [-0.5, 0.5], with both ends exact."""

    centre: Any = 127.5
    gain: Any = 1 / 255

    def apply(self, pixels: Any) -> Any:
        """To float32 rows: a tensor, or an array in place. The two agree to the bit."""
        pixels -= self.centre
        pixels *= self.gain
        return pixels


def checked_statistics(statistics: Any) -> Statistics:
    """From `(mean, std)` on [0, 1], each one number or three."""
    try:
        mean, std = (np.broadcast_to(np.asarray(some, float), 3) for some in statistics)
        is_sound = all((mean >= 0) & (mean <= 1) & (std > 0) & (std <= 1))
    except (TypeError, ValueError):
        is_sound = False
    if not is_sound:
        hint = "give True, or (mean, std) of red, green and blue on [0, 1], with no std of 0"
        raise CifarError(f"cannot normalize with {statistics!r:.120}", hint)
    return mean, std


def normalizing(mean: NDArray[Any], std: NDArray[Any]) -> Scaling:
    return Scaling((255 * mean).astype(np.float32), (1 / (255 * std)).astype(np.float32))
