"""A source's files, and the names by which CIFAR's editions know them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..core.dataset import natural_order
from ..core.errors import blaming
from ..records import filetypes

BATCH_NAME = re.compile(r"(data_batch_[0-9]{1,4}|test_batch|train|test)(\.bin)?")
CIFAR10_NAMES_FILES = ("batches.meta.txt", "batches.meta")
CIFAR100_NAMES_FILES = ("fine_label_names.txt", "meta")
COARSE_NAMES_FILES = ("coarse_label_names.txt", "meta")
NAMES_FILES = {*CIFAR10_NAMES_FILES, *CIFAR100_NAMES_FILES, *COARSE_NAMES_FILES}

REFETCH = "the download is probably incomplete or damaged; fetch it again"


class File(NamedTuple):
    name: str  # as the user knows it, with forward slashes
    path: Path  # where its bytes are now

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(path.as_posix(), path)

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0] or "."

    @property
    def role(self) -> str:
        return role_of(self.name)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def kind(self) -> str | None:
        with blaming(self.name), self.path.open("rb") as stream:
            return filetypes.identify(stream.read(filetypes.HEAD_BYTES))


def in_order(files: Iterable[File]) -> list[File]:
    return sorted(
        files, key=lambda file: (natural_order(file.role), natural_order(file.name), file.name)
    )


def named_like_cifar10(batch: File) -> bool:
    return "batch" in batch.role


def role_of(name: str) -> str:
    return name.rpartition("/")[2].lower()


def has_role(name: str) -> bool:
    return role_of(name) in NAMES_FILES or bool(BATCH_NAME.fullmatch(role_of(name)))


def is_litter(folder: str) -> bool:
    """Whether systems and tools keep their own copies of files in a folder of this name."""
    hidden = folder.startswith(".") and folder not in (".", "..", ".keras")
    return hidden or folder.lower() in ("__macosx", "$recycle.bin", "@eadir")
