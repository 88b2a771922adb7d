"""The Python edition. Its batches are rewritten as rows, so that one is in memory at a time."""

from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import CifarError, blaming
from ...core.schema import BLOCK_RECORDS, IMAGE_BYTES, MAX_CLASSES, Bytes
from ...core.text import listed
from ..files import File
from . import unpickling
from .rows import CIFAR10_KEYS, CIFAR100_KEYS


def rewrite_as_rows(file: File, target: Path) -> tuple[str, ...]:
    """Write the batch to `target` in the binary layout, and return its label keys."""
    content = unpickling.load(file)
    fields = ["fine_labels" if "fine_labels" in content else "labels"]
    if "coarse_labels" in content:
        fields.insert(0, "coarse_labels")
    with blaming(file.name):
        if not {"data", *fields} <= content.keys():
            found = listed([key[:40] for key in content])
            raise CifarError(f"the pickle has {found}; expected data, and labels or fine_labels")
        pixels = _pixels(content["data"])
        columns = [*(_labels(content[field], field, len(pixels)) for field in fields), pixels]
    with blaming(target), target.open("wb") as stream:
        for start in range(0, len(pixels), BLOCK_RECORDS):
            rows = np.hstack([column[start : start + BLOCK_RECORDS] for column in columns])
            stream.write(np.ascontiguousarray(rows).data)
    return CIFAR100_KEYS if len(fields) == 2 else CIFAR10_KEYS


def _pixels(value: object) -> Bytes:
    array = unpickling.as_array(value)
    if array is None or array.dtype != np.uint8 or array.shape[1:] != (IMAGE_BYTES,):
        raise CifarError(f"data is {_described(array)}, expected uint8 (N, {IMAGE_BYTES})")
    if not len(array):
        raise CifarError("the batch has no records")
    return array


def _labels(value: object, field: str, records: int) -> Bytes:
    array = unpickling.as_array(value)
    if (
        array is None
        or array.dtype.kind not in "iu"
        or not array.shape[:1] == (records,) == (array.size,)
    ):
        raise CifarError(f"{field} is {_described(array)}, expected {records:,} whole numbers")
    labels = array.reshape(-1, 1)
    stray = np.flatnonzero((labels < 0) | (labels > MAX_CLASSES - 1))
    if len(stray):
        message = f"{field} has {labels[stray[0], 0]}, expected 0 to {MAX_CLASSES - 1}"
        raise CifarError(message, record=int(stray[0]))
    return labels.astype(np.uint8)


def _described(array: np.ndarray[Any, Any] | None) -> str:
    return "not an array of numbers" if array is None else f"{array.dtype} {array.shape}"
