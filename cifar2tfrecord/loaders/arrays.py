"""Shards or a source as NumPy arrays, with no TensorFlow."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.dataset import Part, Paths, labelled_blocks
from ..core.errors import CifarError
from ..core.schema import IMAGE_BYTES, IMAGE_SHAPE, LABEL, Bytes, scaled
from ..sources.anydata import open_any
from ..system.threads import Crew

Labels = NDArray[np.int64]
Floats = NDArray[np.float32]

_ALIGNMENT = 64


def load_arrays(path: Paths, split: str = "train", *, label: str = LABEL) -> tuple[Bytes, Labels]:
    """The uint8 images (N, 32, 32, 3) and int64 labels of a split, in source order.

    `path` is a converted folder, shard files or any source. Damage raises `CifarError`.
    """
    with open_any(path) as dataset:
        return read_arrays(dataset.parts(split), label)


def record_counts(parts: Sequence[Part]) -> list[int]:
    return Crew().map(lambda part: part.count_records(), parts)


def read_arrays(
    parts: Sequence[Part], label: str, counts: list[int] | None = None
) -> tuple[Bytes, Labels]:
    """Pass `counts` if you have them: with no manifest, counting is a pass over the files."""
    crew = Crew()
    edges = [0, *accumulate(counts or record_counts(parts))]
    images, labels = _empty_images(edges[-1]), np.empty(edges[-1], np.int64)

    def fill(number: int) -> None:
        at = edges[number]
        for block in crew.watch(labelled_blocks(parts[number], label)):
            at += block.records
            if at <= edges[number + 1]:
                block.copy_images(images[at - block.records : at])
                labels[at - block.records : at] = block.labels[label]
        if at != edges[number + 1]:
            raise CifarError("the file changed while it was being read", file=parts[number].name)

    crew.map(fill, range(len(parts)))
    return images, labels


def _empty_images(count: int) -> Bytes:
    """Aligned as TensorFlow needs it to be to take the memory over without a copy."""
    memory = np.empty(count * IMAGE_BYTES + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + count * IMAGE_BYTES].reshape(count, *IMAGE_SHAPE)


def dense_to_one_hot(labels: ArrayLike, num_classes: int) -> Floats:
    """Float32 rows (N, num_classes) that are 1 at each label and 0 elsewhere."""
    dense = np.ravel(labels)
    columns = dense.astype(np.uintp)  # Negative labels wrap around to huge ones.
    if (stray := (columns >= num_classes) | (columns != dense)).any():
        raise CifarError(f"a label is {dense[stray][0]}, expected 0 to {num_classes - 1}")
    hot = np.zeros((len(dense), num_classes), np.float32)
    hot[np.arange(len(dense)), columns] = 1
    return hot


class CifarDataSet:
    """The train and test splits in memory, served as float32 images and one-hot labels."""

    def __init__(self, path: Paths, *, seed: int | None = 0) -> None:
        with open_any(path) as dataset:
            self._train = read_arrays(dataset.parts("train"), LABEL)
            has_test = "test" in dataset.splits
            self._test = read_arrays(dataset.parts("test"), LABEL) if has_test else None
            self.class_names = dataset.classes(LABEL)
        self._random = np.random.default_rng(seed)
        self._unserved = np.empty(0, np.intp)
        self._served = 0

    @property
    def num_examples(self) -> int:
        """The number of training records."""
        return len(self._train[0])

    @property
    def epochs_completed(self) -> int:
        return self._served // self.num_examples

    def next_train_batch(self, n: int) -> tuple[Floats, Floats]:
        """The next `n` shuffled records. A batch can span two epochs, so none is skipped."""
        if n < 1:
            raise CifarError(f"the batch size is {n}, expected at least 1")
        if n > len(self._unserved):
            starts = range(len(self._unserved), n, self.num_examples)
            epochs = [self._random.permutation(self.num_examples) for _ in starts]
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

    def _as_floats(self, images: Bytes, labels: Labels) -> tuple[Floats, Floats]:
        return scaled(images.astype(np.float32)), dense_to_one_hot(labels, len(self.class_names))
