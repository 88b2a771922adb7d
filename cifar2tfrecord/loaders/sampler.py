"""Which records make a batch, and how each is cropped and flipped.

The answer depends only on the seed, the epoch and the step. Each record gets a sort key of 31
random bits followed by its index, and sorting the keys shuffles the records. That needs only
integer arithmetic, so the same lines run on NumPy arrays and on tensors, with the same result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from ..core.errors import CifarError

_WORD = 2**32
_HALF = 2**31  # Each half of a sort key is below this, so that the key fits an int64.
_STRIDE = 0x61C88647  # odd, so that no two epochs of one seed have the same salt


class Sampling(NamedTuple):
    seed: int = 0
    shuffle: bool = False
    crop: int = 0
    flip: bool = False
    batch_size: int = 1
    drop_remainder: bool = False
    worker: tuple[int, int] = (0, 1)  # its number, and how many there are
    even_steps: bool = True  # whether all workers must have the same number of batches


class Draw(NamedTuple):
    """One epoch. Each array has a value for each record, in the order in which they are served."""

    index: Any  # of the record among those that are served
    window: Any  # which of the (2 * crop + 1) ** 2 crops
    mirrored: Any  # 0 or 1


class Sampler:
    """Draws the epochs.

    With `keep_positions`, a record has the same position in its batch in every epoch. Workers that
    each take a slice of the batch then never overlap, even if their seeds or epochs differ.
    """

    def __init__(self, records: int, sampling: Sampling, keep_positions: bool = False) -> None:
        # Every batch size above the number of records gives the same batches.
        sampling = sampling._replace(batch_size=min(sampling.batch_size, max(records, 2**16) + 1))
        self.sampling = sampling
        self.spans = _spans(records, sampling)
        index, count = sampling.worker
        members = np.arange(index, records, count, dtype=np.int64)
        # Each row of indices is shuffled by itself. Usually there is only one.
        self._rows, self._stays_last = members[None], np.zeros((), np.int64)
        if keep_positions and sampling.shuffle:
            self._rows, self._stays_last = _rows_by_position(members, sampling)

    def __len__(self) -> int:
        return len(self.spans)

    def draw(self, epoch: Any, xp: Any = np, constant: Callable[[Any], Any] = np.asarray) -> Draw:
        """Step k serves the draw's records from `spans[k, 0]` to `spans[k, 1]`.

        `xp` is NumPy or TensorFlow, and `constant` makes one of its arrays.
        """
        sampling, rows = self.sampling, constant(self._rows)
        start = xxh32_intdigest(str(sampling.seed).encode())
        salt = (epoch % _WORD * _STRIDE + start) % _WORD
        bits = (_mix(rows ^ salt) & (_HALF - 1)) | constant(self._stays_last)
        keys = bits * _HALF + rows
        keys = xp.reshape(xp.transpose(xp.sort(keys) if sampling.shuffle else keys), [-1])
        # The high random bits decided the order. The low ones choose the crop and the flip.
        bits, windows = keys // _HALF, (2 * sampling.crop + 1) ** 2
        return Draw(keys & (_HALF - 1), bits // 2 % windows, bits & int(sampling.flip))


def numpy_seed() -> int:
    """Draw from the generator that `np.random.seed` and `keras.utils.set_random_seed` set."""
    return int(np.random.randint(_HALF - 1))


def _mix(word: Any) -> Any:
    """Hash 32-bit words, one to one, with no step that overflows an int64."""
    for _ in range(2):
        word = (word ^ word // 2**16) * 0x45D9F3B & (_WORD - 1)
    return word ^ word // 2**16


def _spans(records: int, sampling: Sampling) -> Any:
    """The start and stop of each batch, among this worker's records."""
    index, count = sampling.worker
    if not 0 <= index < count <= records:
        raise CifarError(f"part is {sampling.worker}, expected (i, n) with 0 <= i < n <= {records}")
    size, own = sampling.batch_size, len(range(index, records, count))
    if sampling.drop_remainder:
        steps = records // count // size
    else:
        longest = -(-records // count) if sampling.even_steps else own
        steps = -(-longest // size)
    starts = np.arange(steps, dtype=np.int64) * size
    spans = np.column_stack([starts, np.minimum(starts + size, own)])
    if steps and starts[-1] == own:
        # This worker is a batch short. It moves a record there or, with batches of one, repeats it.
        spans[-1, 0] -= 1
        spans[-2, 1] -= size > 1
    return spans


def _rows_by_position(members: Any, sampling: Sampling) -> tuple[Any, Any]:
    """Return a row of records for each position in the batch, and a bit to add to their keys.

    Workers slice a short last batch at other positions, so its records must stay in it. The bit
    is above all the random ones, and makes those records sort last. It does so for padding too.
    """
    size, short = sampling.batch_size, len(members) % sampling.batch_size
    mixed = members[np.argsort(_mix(members))]
    rows = np.pad(mixed, (0, -len(members) % size)).reshape(-1, size).T
    stays_last = np.zeros_like(rows)
    if short:
        stays_last[short if sampling.drop_remainder else 0 :, -1] = _HALF
    return rows, stays_last
