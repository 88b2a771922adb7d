"""Images and labels as arrays: in memory, or lying in a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from math import prod
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.block import COARSE_LABEL, IMAGE_BYTES, IMAGE_SHAPE, LABEL, Block, Bytes, copy_images
from ...core.dataset import LabelledPart
from ...core.errors import CifarError, errors_about

IMAGE_SHAPES = (IMAGE_SHAPE, (3, 32, 32), (IMAGE_BYTES,))

SHAPES_HINT = "give images as (N, 32, 32, 3), (N, 3, 32, 32) or (N, 3072)"

_UNSCALE = "give the pixels as they were before scaling, or np.rint(images * 255) if on [0, 1]"


class StoredArray(NamedTuple):
    """An array in a file. It is read in slices, as a memory map crashes if the file shrinks."""

    open: Callable[[], IO[bytes]]
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran: bool = False

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def slices(self, spans: Iterable[slice]) -> Iterator[tuple[slice, NDArray[Any]]]:
        with self.open() as stream:
            for span in spans:
                yield span, self._slice(stream, span)

    def _slice(self, stream: Any, span: slice) -> NDArray[Any]:
        shape, width = (span.stop - span.start, *self.shape[1:]), prod(self.shape[1:])
        # In Fortran's order, each of a record's values lies in a run of its own.
        runs, step = (width, 1) if self.fortran else (1, width)
        values = np.empty((runs, step * shape[0]), self.dtype)
        for number, run in enumerate(values.view(np.uint8)):
            before = number * self.shape[0] + span.start * step
            stream.seek(self.offset + before * self.dtype.itemsize)
            if stream.readinto(run.data) != len(run):
                raise CifarError("the file shrank while it was being read")
        return values.reshape(shape[::-1]).T if self.fortran else values.reshape(shape)


Array = NDArray[Any] | StoredArray


class Arrays(LabelledPart):
    def __init__(self, name: str, images: Array, labels: Mapping[str, Array]) -> None:
        with errors_about(name):
            _check_images(images)
            self.known_labels = {
                key: as_labels(labels[key], key, images.shape[0]) for key in labels
            }
        super().__init__(name, images.nbytes, images.shape[0])
        self._images = images
        self.planar = images.shape[1:] != IMAGE_SHAPE
        self._is_scaled = images.dtype.kind == "f" and self._first_maximum() <= 1

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        for span, images in _slices(self._images, self.spans(start, stop)):
            yield self.block(span, self._pixels(images, span))

    def _first_maximum(self) -> float:
        """The largest value in the first block that is not all black."""
        blocks = _slices(self._images, self.spans(0, None))
        return float(next(filter(None, (images.max() for _, images in blocks)), 0))

    def _pixels(self, images: NDArray[Any], span: slice) -> Bytes:
        if images.dtype != np.uint8:
            levels = _as_levels(images) if self._is_scaled else images
            if (invalid := _first_invalid(levels)) is not None:
                expected = "a whole number from 0 to 255"
                expected += ", divided by 255" if self._is_scaled else ""
                message = f"a pixel is {images[invalid]:g}, expected {expected}"
                raise self.fault(span.start + invalid[0], message, _UNSCALE)
            images = levels
        if images.shape[1:] == IMAGE_SHAPE and not images.flags.c_contiguous:
            # Keras and torchvision hand out views of planes.
            return copy_images(images, np.empty((len(images), IMAGE_BYTES), np.uint8))
        return np.ascontiguousarray(images, np.uint8).reshape(-1, IMAGE_BYTES)


def in_memory(name: str, images: object, labels: object) -> Arrays:
    by_key = labels if isinstance(labels, Mapping) else {LABEL: labels}
    if by_key.keys() - {COARSE_LABEL} != {LABEL}:
        message = f"the labels have the keys {list(by_key)!r:.80}"
        raise CifarError(message, "give label and, if you have it, coarse_label", name)
    try:
        pixels = np.asarray(images)
        arrays = {key: np.asarray(by_key[key]) for key in (LABEL, COARSE_LABEL) if key in by_key}
    except (ValueError, TypeError, RuntimeError) as error:
        hint = 'give (images, labels), or {"train": (images, labels), "test": (images, labels)}'
        raise CifarError(f"cannot be made into arrays ({error})", hint, name) from error
    return Arrays(name, pixels, arrays)


def as_labels(array: Array, key: str, records: int) -> Bytes:
    shape = array.shape
    if array.dtype.kind not in "iuf" or shape not in ((records,), (records, 1)):
        hint = "give one whole number for each image"
        if len(shape) == 2 and shape[0] == records and array.dtype.kind in "biuf":
            hint = "if they are one-hot, give labels.argmax(axis=1)"
        elif array.dtype.kind in "SU":
            hint = "names, labels = np.unique(labels, return_inverse=True) numbers them"
        raise CifarError(
            f"{key} is {array.dtype} {shape}, expected {records:,} whole numbers", hint
        )
    labels = whole(array).reshape(-1)
    if (invalid := _first_invalid(labels)) is not None:
        message = f"{key} is {labels[invalid]:g}, expected a whole number from 0 to 255"
        hint = "number the classes from 0; there can be 256"
        if (labels == -1).all():
            message = f"every {key} is -1, which says that the labels are withheld"
            hint = "leave this file out by naming the others, or give it labels such as 0"
        raise CifarError(message, hint, record=invalid[0])
    return labels.astype(np.uint8)


def _check_images(images: Array) -> None:
    if images.dtype.kind not in "iuf" or images.shape[1:] not in IMAGE_SHAPES:
        raise CifarError(f"the images are {images.dtype} {images.shape}", SHAPES_HINT)
    if not images.shape[0]:
        raise CifarError("there are no records")


def whole(array: Array) -> NDArray[Any]:
    [(_, values)] = _slices(array, [slice(0, array.shape[0])])
    return values


def _slices(array: Array, spans: Iterable[slice]) -> Iterator[tuple[slice, NDArray[Any]]]:
    if isinstance(array, StoredArray):
        return array.slices(spans)
    return ((span, array[span]) for span in spans)


def _as_levels(images: NDArray[Any]) -> NDArray[Any]:
    """Undo a division by 255. What is not a whole level to within rounding stays a fraction."""
    scaled = images.astype(np.float32) * 255
    levels = np.rint(scaled)
    tolerance = 255 * max(float(np.finfo(images.dtype).eps) / 2, 1e-6)
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(scaled - levels) <= tolerance, levels, scaled)


def _first_invalid(values: NDArray[Any]) -> tuple[int, ...] | None:
    """Return the index of the first value that is not a whole number from 0 to 255."""
    with np.errstate(invalid="ignore"):
        invalid = values.astype(np.uint8) != values
    return tuple(map(int, np.argwhere(invalid)[0])) if invalid.any() else None
