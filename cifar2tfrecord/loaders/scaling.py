"""From pixel values to what a network is fed."""

from typing import Any, NamedTuple

import numpy as np

from ..core.errors import CifarError


class Scaling(NamedTuple):
    """The default maps [0, 255] to [-0.5, 0.5], with both ends exact."""

    centre: Any = 127.5
    gain: Any = 1 / 255

    def apply(self, pixels: Any) -> Any:
        """To float32 rows: a tensor, or an array in place. The two agree to the bit."""
        pixels -= self.centre
        pixels *= self.gain
        return pixels


def normalizing(statistics: Any) -> Scaling:
    """From `(mean, std)` on [0, 1], each one number or three."""
    try:
        mean, std = (np.broadcast_to(np.asarray(some, float), 3) for some in statistics)
        is_sound = all((mean >= 0) & (mean <= 1) & (std > 0) & (std <= 1))
    except (TypeError, ValueError):
        is_sound = False
    if not is_sound:
        hint = "give True, or (mean, std) of red, green and blue on [0, 1], with no std of 0"
        raise CifarError(f"cannot normalize with {statistics!r:.120}", hint)
    # A value for each byte of a row is several times faster than broadcasting over threes.
    return Scaling(*(np.tile(v, 1024).astype(np.float32) for v in (255 * mean, 1 / (255 * std))))
