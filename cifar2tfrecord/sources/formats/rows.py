"""CIFAR rows: one or two label bytes, then the red, green and blue planes."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.errors import CifarError, blaming
from ...core.schema import BLOCK_RECORDS, COARSE_LABEL, IMAGE_BYTES, LABEL, Block, stray_label
from ..files import CIFAR10_NAMES_FILES, NAMES_FILES, REFETCH, File, named_like_cifar10

CIFAR10_KEYS = (LABEL,)
CIFAR100_KEYS = (COARSE_LABEL, LABEL)
LAYOUTS: tuple[tuple[str, ...], ...] = (CIFAR10_KEYS, CIFAR100_KEYS)


class Batch(NamedTuple):
    """A file of rows."""

    file: File
    size: int
    records: int
    keys: tuple[str, ...]
    class_names: dict[str, list[str]]

    @property
    def name(self) -> str:
        return self.file.name

    def count_records(self) -> int:
        return self.records

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        stop = self.records if stop is None else stop
        with blaming(self.name), self.file.path.open("rb") as stream:
            stream.seek(start * row_size(self.keys))
            for first in range(start, stop, BLOCK_RECORDS):
                rows = np.empty((min(BLOCK_RECORDS, stop - first), row_size(self.keys)), np.uint8)
                if stream.readinto(rows.data) != rows.size:
                    raise CifarError("the file shrank while it was being read")
                # The only transpose, and a view: the copy is made where the pixels are needed.
                images = rows[:, -IMAGE_BYTES:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
                block = Block(images, {key: rows[:, at] for at, key in enumerate(self.keys)})
                if fault := stray_label(block, self.class_names):
                    hint = "the class names beside the batches decide how many classes there are"
                    raise CifarError(fault.message, hint, record=first + (fault.record or 0))
                yield block


def row_size(keys: tuple[str, ...]) -> int:
    return len(keys) + IMAGE_BYTES


def has_whole_rows(file: File) -> bool:
    return any(file.size % row_size(keys) == 0 for keys in LAYOUTS)


def detect_keys(files: Sequence[File], names_files: Collection[str]) -> tuple[str, ...]:
    """The label bytes of a row. Sizes decide; file names only break a tie."""
    whole = {keys: sum(file.size % row_size(keys) == 0 for file in files) for keys in LAYOUTS}
    if whole[CIFAR10_KEYS] != whole[CIFAR100_KEYS]:
        return max(LAYOUTS, key=whole.__getitem__)
    if named_like_cifar10(files[0]) and set(CIFAR10_NAMES_FILES) & set(names_files):
        return CIFAR10_KEYS
    if "coarse_label_names.txt" in names_files:
        return CIFAR100_KEYS
    if named_like_cifar10(files[0]) or NAMES_FILES & set(names_files):
        return CIFAR10_KEYS
    if whole[CIFAR10_KEYS] == len(files):
        raise CifarError(
            "its size fits both CIFAR-10 rows (3,073 bytes) and CIFAR-100 rows (3,074 bytes)",
            "put batches.meta.txt or coarse_label_names.txt beside it to say which it has",
            files[0].name,
        )
    return CIFAR100_KEYS if files[0].role in ("train.bin", "test.bin") else CIFAR10_KEYS


def count_rows(file: File, keys: tuple[str, ...]) -> int:
    rows, extra = divmod(file.size, row_size(keys))
    if extra:
        message = f"ends partway through a record ({extra:,} of {row_size(keys):,} bytes)"
        mixed = "its size would fit the other CIFAR layout; convert each data set by itself"
        raise CifarError(message, mixed if has_whole_rows(file) else REFETCH, file.name, rows)
    return rows
