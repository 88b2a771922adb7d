"""The `next_batch` interface of the classic tutorials."""

from collections.abc import Iterable

import numpy as np

from ..core.arguments import PixelOrder, whole_number
from ..core.block import LABEL, Bytes
from ..core.errors import CifarError
from ..core.names import TEST, TRAIN
from ..sources.opening import Source, open_dataset
from .arrays import Floats, Integers, dense_to_one_hot, read_arrays
from .feed import Scaling
from .sampler import Sampler, Sampling, numpy_seed

MAX_BATCH = 10_000_000  # As float32, that is over 100 GB.


class CifarDataSet:
    """The train and test splits in memory, served as float32 in [-0.5, 0.5] and one-hot labels.

    Args:
        path: Shards, or anything that `convert` takes.
        seed: Sets every epoch's order. By default it is drawn from NumPy's global generator.
        pixels: "planes" or "interleaved" states the order of the pixel bytes.
        allow: Names of checks that a source is meant to fail.
    """

    def __init__(
        self,
        path: Source,
        *,
        seed: int | None = None,
        pixels: PixelOrder | None = None,
        allow: str | Iterable[str] = (),
    ) -> None:
        self.seed = numpy_seed() if seed is None else whole_number("seed", seed, None)
        with open_dataset(path, pixels, allow) as dataset:
            self._train = read_arrays(dataset, TRAIN, LABEL)
            self._test = read_arrays(dataset, TEST, LABEL) if TEST in dataset.splits else None
            self.class_names = dataset.classes(LABEL)
        self._sampler = Sampler(self.num_examples, Sampling(self.seed, shuffle=True))
        self._unserved = np.empty(0, np.int64)
        self._served = 0

    def __repr__(self) -> str:
        return f"CifarDataSet(num_examples={self.num_examples}, seed={self.seed})"

    @property
    def num_examples(self) -> int:
        """The number of training records."""
        return len(self._train[0])

    @property
    def epochs_completed(self) -> int:
        return self._served // self.num_examples

    def next_train_batch(self, n: int) -> tuple[Floats, Floats]:
        """The next `n` shuffled records. A batch can span two epochs, so none is skipped."""
        n = whole_number("the batch size", n, 1, MAX_BATCH)
        if n > len(self._unserved):
            starts = range(self._served + len(self._unserved), self._served + n, self.num_examples)
            epochs = [self._sampler.draw(start // self.num_examples).index for start in starts]
            self._unserved = np.concatenate([self._unserved, *epochs])
        chosen, self._unserved = self._unserved[:n], self._unserved[n:]
        self._served += n
        images, labels = self._train
        return self._as_floats(images.take(chosen, axis=0), labels[chosen])

    def test_data(self) -> tuple[Floats, Floats]:
        """The whole test split, in source order."""
        if self._test is None:
            raise CifarError("this data has no test split")
        return self._as_floats(*self._test)

    def _as_floats(self, images: Bytes, labels: Integers) -> tuple[Floats, Floats]:
        scaled = Scaling().apply(images.astype(np.float32))
        return scaled, dense_to_one_hot(labels, len(self.class_names))
