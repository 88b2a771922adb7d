"""What sources and shards have in common: splits, made of files that yield blocks."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, Protocol, TypeVar

from .errors import CifarError
from .schema import Block
from .text import listed

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


class Part(Protocol):
    """One file of a split: a batch or a shard."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def records(self) -> int | None:
        """How many records it should hold, where that is known without reading it."""

    def count_records(self) -> int: ...

    def blocks(self) -> Iterator[Block]: ...


P = TypeVar("P", bound=Part, covariant=True)


class Dataset(Generic[P]):
    def __init__(self, splits: Mapping[str, list[P]], class_names: dict[str, list[str]]) -> None:
        self.splits = splits
        self.class_names = class_names

    def parts(self, split: str) -> list[P]:
        if split not in self.splits:
            raise CifarError(f"no split is called {split!r}; there is {listed([*self.splits])}")
        return self.splits[split]

    def all_parts(self) -> list[P]:
        return [part for parts in self.splits.values() for part in parts]

    def classes(self, key: str) -> list[str]:
        """The class names of a label or, where there are none, numbers up to its largest value."""
        if key in self.class_names:
            return self.class_names[key]
        blocks = (block for part in self.all_parts() for block in labelled_blocks(part, key))
        return numbered(1 + max(int(block.labels[key].max()) for block in blocks))


def known_records(*datasets: Dataset[Part]) -> int | None:
    """The total, if it is known without reading."""
    counts = [part.records for dataset in datasets for part in dataset.all_parts()]
    return None if None in counts else sum(filter(None, counts))


def labelled_blocks(part: Part, key: str) -> Iterator[Block]:
    for block in part.blocks():
        if key not in block.labels:
            message = f"no label is called {key!r}; there is {listed([*block.labels])}"
            raise CifarError(message, file=part.name)
        yield block


def numbered(classes: int) -> list[str]:
    return [str(number) for number in range(classes)]


def path_list(paths: Paths) -> list[str]:
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = [os.fspath(path) for path in several]
    if not names or not all(names):
        raise CifarError("no path was given", "a pattern that matches nothing gives an empty list")
    return names


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts batch_2 before batch_10."""
    pieces = re.split(r"([0-9]{1,18})", name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
