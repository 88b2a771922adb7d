"""Which records make a batch, and how each is cropped and flipped.

That is a pure function of seed, epoch and step. It is integer arithmetic and one sort, so the
same lines run on NumPy arrays and on tensors, and give the same answer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from ..core.errors import CifarError

_WORD = 2**32
_HALF = 2**31  # A sort key has 31 random bits and then a record's index, and so fits an int64.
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
    """For each place in an epoch."""

    index: Any  # of the record among those that are served
    window: Any  # which of the (2 * crop + 1) ** 2 crops
    mirrored: Any  # 0 or 1


class Sampler:
    """With `in_lanes`, each place in the batch keeps its own records from epoch to epoch. Workers
    that each take a slice of the batch then never overlap, whatever seed or epoch each is at.
    """

    def __init__(self, records: int, sampling: Sampling, keep_positions: bool = False) -> None:
        # Every batch size above the number of records gives the same batches.
        sampling = sampling._replace(batch_size=min(sampling.batch_size, max(records, 2**16) + 1))
        self.sampling = sampling
        self.spans = _spans(records, sampling)
        index, count = sampling.worker
        members = np.arange(index, records, count, dtype=np.int64)
        lanes, pinned = members[None], np.zeros((), np.int64)
        if keep_positions and sampling.shuffle:
            lanes, pinned = _lanes(members, sampling)
        self._lanes, self._pinned = lanes, pinned

    def __len__(self) -> int:
        return len(self.spans)

    def draw(self, epoch: Any, xp: Any = np, constant: Callable[[Any], Any] = np.asarray) -> Draw:
        """Step k takes the places from `spans[k, 0]` to `spans[k, 1]`.

        `xp` is NumPy or TensorFlow, and `constant` makes one of its arrays.
        """
        sampling, lanes = self.sampling, constant(self._lanes)
        start = xxh32_intdigest(str(sampling.seed).encode())
        salt = (epoch % _WORD * _STRIDE + start) % _WORD
        bits = (_mix(lanes ^ salt) & (_HALF - 1)) | constant(self._pinned)
        keys = bits * _HALF + lanes
        keys = xp.reshape(xp.transpose(xp.sort(keys) if sampling.shuffle else keys), [-1])
        # The high random bits gave each record its place. The low ones crop and flip it.
        bits, windows = keys // _HALF, (2 * sampling.crop + 1) ** 2
        return Draw(keys & (_HALF - 1), bits // 2 % windows, bits & int(sampling.flip))


def numpy_seed() -> int:
    """From the global generator, which `np.random.seed` and `keras.utils.set_random_seed` set."""
    return int(np.random.randint(_HALF - 1))


def _mix(word: Any) -> Any:
    """A one-to-one scramble of 32-bit words, in which nothing overflows an int64."""
    for _ in range(2):
        word = (word ^ word // 2**16) * 0x45D9F3B & (_WORD - 1)
    return word ^ word // 2**16


def _spans(records: int, sampling: Sampling) -> Any:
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


def _lanes(members: Any, sampling: Sampling) -> tuple[Any, Any]:
    """A row of records for each place in the batch, and the bit that keeps some of them last.

    Workers divide a short last batch at other places, so its records stay where they are.
    """
    size, short = sampling.batch_size, len(members) % sampling.batch_size
    dealt = members[np.argsort(_mix(members))]
    lanes = np.pad(dealt, (0, -len(members) % size)).reshape(-1, size).T
    pinned = np.zeros_like(lanes)
    if short:
        pinned[short if sampling.drop_remainder else 0 :, -1] = _HALF
    return lanes, pinned
