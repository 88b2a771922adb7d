"""A whole split as NumPy arrays."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.arguments import GivenNames, PixelOrder, whole_number
from ..core.block import IMAGE_BYTES, IMAGE_SHAPE, LABEL, Block, Bytes
from ..core.dataset import Dataset
from ..core.errors import CifarError, errors_about
from ..sources.opening import Source, open_dataset
from .feed import count_records, read_split

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


def load_arrays(
    path: Source,
    split: str = "train",
    *,
    label: str = LABEL,
    class_names: GivenNames | None = None,
    pixels: PixelOrder | None = None,
    allow: str | Iterable[str] = (),
) -> tuple[Bytes, Integers]:
    """The uint8 images (N, 32, 32, 3) and int64 labels of a split, in source order.

    Args:
        path: Shards, or anything that `convert` takes. Damage raises `CifarError`.
        label: "label", or "coarse_label" for the superclasses of CIFAR-100.
        class_names: As for `convert`. They set the labels of class folders.
        pixels: "planes" or "interleaved" states the order of the pixel bytes.
        allow: Names of checks that a source is meant to fail.
    """
    with open_dataset(path, pixels, allow, class_names) as dataset:
        return read_arrays(dataset, split, label)


def read_arrays(dataset: Dataset, split: str, label: str) -> tuple[Bytes, Integers]:
    with errors_about():
        images = np.empty((count_records(dataset, split), IMAGE_BYTES), np.uint8)

    def put(at: int, block: Block) -> Block:
        return block.moved_to(images[at : at + block.records])

    labels = read_split(dataset, split, label, put)
    return images.reshape(-1, *IMAGE_SHAPE), labels.astype(np.int64)


def dense_to_one_hot(labels: ArrayLike, num_classes: int) -> Floats:
    """Float32 rows (N, num_classes) that are 1 at each of the `labels` and 0 elsewhere."""
    num_classes = whole_number("num_classes", num_classes, 1, 2**31)
    dense = np.ravel(labels)
    if dense.dtype.kind not in "biuf":
        raise CifarError(f"the labels are {dense.dtype}, expected whole numbers")
    columns = dense.astype(np.uintp)  # Negative labels wrap around to huge ones.
    if (stray := (columns >= num_classes) | (columns != dense)).any():
        raise CifarError(f"a label is {dense[stray][0]}, expected 0 to {num_classes - 1}")
    with errors_about():
        hot = np.zeros((len(dense), num_classes), np.float32)
    hot.ravel()[np.arange(0, hot.size, num_classes, dtype=np.uintp) + columns] = 1
    return hot
