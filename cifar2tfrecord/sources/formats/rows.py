"""The binary edition. A row is one or two label bytes, then the red, green and blue planes."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

import numpy as np

from ...core.block import COARSE_LABEL, IMAGE_BYTES, LABEL, Block
from ...core.dataset import Part
from ...core.errors import REFETCH, CifarError
from ...system.scratch import Scratch
from ...system.storage import Location
from ..classes import CIFAR10_NAMES_FILES, NAMES_FILES
from ..contents import Content, Folder, Images, Why, read_each, unused
from .arrays import StoredArray

BATCH_NAME = re.compile(r"(data_batch_[0-9]{1,4}|test_batch|train|test)(\.bin)?")
_MODEL_NAME = re.compile(r"(.*[_.-])?(model|weights?|params)\.bin")

CIFAR10_KEYS = (LABEL,)
CIFAR100_KEYS = (COARSE_LABEL, LABEL)
LAYOUTS: tuple[tuple[str, ...], ...] = (CIFAR10_KEYS, CIFAR100_KEYS)


class Rows(Part):
    planar = True

    def __init__(self, file: Location, layout: tuple[str, ...]) -> None:
        super().__init__(file.path, file.size, _count_rows(file, layout))
        self._layout = layout
        self._rows = StoredArray(file.open, 0, (self.count(), _row_size(layout)), np.dtype("u1"))

    @property
    def keys(self) -> tuple[str, ...]:
        return self._layout[::-1]

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        for span, rows in self._rows.slices(self.spans(start, stop)):
            labels = {key: rows[:, at] for at, key in enumerate(self._layout)}
            yield Block.at(span.start, rows[:, -IMAGE_BYTES:], labels)


def find(
    files: Sequence[Location], folder: Folder, scratch: Scratch, named: Sequence[Location]
) -> Iterator[Content]:
    # A linear classifier's weights are a multiple of 3,073 bytes too.
    models = {file for file in files if not named and _MODEL_NAME.fullmatch(file.lower_name)}
    yield from (unused(Why.OTHER, file, folder, "is named like a model") for file in sorted(models))
    files = [file for file in files if file not in models]
    layout = cache(lambda: _detect_layout(files, {name.lower() for name in folder.names}))
    yield from read_each(files, folder, lambda file: [Images(Rows(file, layout()), file, folder)])


def is_batch(file: Location) -> bool:
    return bool(BATCH_NAME.fullmatch(file.lower_name))


def missing_batches(batches: Sequence[Location]) -> list[str]:
    """Return the names of the other files that an edition with these batches must have."""
    if not batches:
        return []
    suffix = batches[0].suffix
    present = {
        re.sub(r"_0+(?=[0-9])", "_", file.lower_name.removesuffix(".bin")) for file in batches
    }
    expected = ["train", "test"]
    if any("batch" in stem for stem in present):
        last = max([5, *(int(stem[11:]) for stem in present if stem.startswith("data_batch_"))])
        expected = [*(f"data_batch_{number}" for number in range(1, last + 1)), "test_batch"]
    return [stem + suffix for stem in expected if stem not in present]


def has_whole_rows(file: Location) -> bool:
    return any(file.size % _row_size(layout) == 0 for layout in LAYOUTS)


def _row_size(layout: tuple[str, ...]) -> int:
    return len(layout) + IMAGE_BYTES


def _detect_layout(files: Sequence[Location], beside: Collection[str]) -> tuple[str, ...]:
    """Tell which labels start a row. The files' sizes decide, and their names only break a tie."""
    whole = {keys: sum(file.size % _row_size(keys) == 0 for file in files) for keys in LAYOUTS}
    if whole[CIFAR10_KEYS] != whole[CIFAR100_KEYS]:
        return max(LAYOUTS, key=whole.__getitem__)
    if "batch" in files[0].lower_name and set(CIFAR10_NAMES_FILES).intersection(beside):
        return CIFAR10_KEYS
    if "coarse_label_names.txt" in beside:
        return CIFAR100_KEYS
    if "batch" in files[0].lower_name or NAMES_FILES.intersection(beside):
        return CIFAR10_KEYS
    if whole[CIFAR10_KEYS] == len(files):
        raise CifarError(
            "its size fits both CIFAR-10 rows (3,073 bytes) and CIFAR-100 rows (3,074 bytes)",
            "put batches.meta.txt or coarse_label_names.txt beside it to say which it has",
            files[0].path,
        )
    return CIFAR100_KEYS if files[0].lower_name in ("train.bin", "test.bin") else CIFAR10_KEYS


def _count_rows(file: Location, layout: tuple[str, ...]) -> int:
    rows, extra = divmod(file.size, _row_size(layout))
    if not extra:
        return rows
    if has_whole_rows(file):
        hint = "its size would fit the other CIFAR layout; convert each data set by itself"
    elif is_batch(file):
        hint = REFETCH
    else:
        hint = "it is in no other known format either; a row is a label and 3,072 pixel bytes"
    message = f"ends partway through a record ({extra:,} of {_row_size(layout):,} bytes)"
    raise CifarError(message, hint, file.path, rows)
