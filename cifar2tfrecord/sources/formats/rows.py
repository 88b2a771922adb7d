"""The binary edition. A row is one or two label bytes, then the red, green and blue planes."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ...core.block import COARSE_LABEL, IMAGE_BYTES, LABEL, Block
from ...core.dataset import Part
from ...core.errors import REFETCH, CifarError
from ...core.splits import splits_in
from ...system.scratch import Scratch
from ...system.storage import File
from ..classnames import CIFAR10_NAMES_FILES, NAMES_FILES
from ..editions import is_batch, named_like_cifar10
from .arrays import StoredArray

CIFAR10_KEYS = (LABEL,)
CIFAR100_KEYS = (COARSE_LABEL, LABEL)
LAYOUTS: tuple[tuple[str, ...], ...] = (CIFAR10_KEYS, CIFAR100_KEYS)


class Rows(Part):
    planar = True

    def __init__(self, file: File, layout: tuple[str, ...]) -> None:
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


def read(files: Sequence[File], scratch: Scratch) -> list[Part]:
    layout = _detect_layout(files, {file.role for file in files[0].siblings()})
    return [Rows(file, layout) for file in files]


def holds_images(file: File) -> bool:
    """A cut one counts if its name leaves no doubt, so that it is refused and not dropped."""
    named_so = file.role.endswith(".bin") and bool(splits_in(file.name))
    return has_whole_rows(file) or (named_so and file.size > IMAGE_BYTES)


def has_whole_rows(file: File) -> bool:
    return any(file.size % _row_size(layout) == 0 for layout in LAYOUTS)


def _row_size(layout: tuple[str, ...]) -> int:
    return len(layout) + IMAGE_BYTES


def _detect_layout(files: Sequence[File], beside: Collection[str]) -> tuple[str, ...]:
    """The label bytes of a row. Sizes decide; file names only break a tie."""
    whole = {keys: sum(file.size % _row_size(keys) == 0 for file in files) for keys in LAYOUTS}
    if whole[CIFAR10_KEYS] != whole[CIFAR100_KEYS]:
        return max(LAYOUTS, key=whole.__getitem__)
    if named_like_cifar10(files[0]) and set(CIFAR10_NAMES_FILES).intersection(beside):
        return CIFAR10_KEYS
    if "coarse_label_names.txt" in beside:
        return CIFAR100_KEYS
    if named_like_cifar10(files[0]) or NAMES_FILES.intersection(beside):
        return CIFAR10_KEYS
    if whole[CIFAR10_KEYS] == len(files):
        raise CifarError(
            "its size fits both CIFAR-10 rows (3,073 bytes) and CIFAR-100 rows (3,074 bytes)",
            "put batches.meta.txt or coarse_label_names.txt beside it to say which it has",
            files[0].path,
        )
    return CIFAR100_KEYS if files[0].role in ("train.bin", "test.bin") else CIFAR10_KEYS


def _count_rows(file: File, layout: tuple[str, ...]) -> int:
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
