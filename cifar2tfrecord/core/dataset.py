"""What every input becomes: named splits, made of parts that yield blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .arguments import one_of
from .block import BLOCK_RECORDS, Block, Bytes, ClassNames, Labels
from .errors import CifarError, errors_about


class Choices(NamedTuple):
    """What the user said about the data, which a manifest remembers."""

    allow: tuple[str, ...] = ()
    pixels: str | None = None
    stratify: bool = False

    def allowing(self, names: Iterable[str]) -> Choices:
        return self._replace(allow=tuple(sorted({*self.allow, *names})))


class Part(ABC):
    """A file, an array or a tree of pictures in a split. Each format has its own subclass."""

    planar: bool | None = False  # whether its pixel bytes are planes; None if it does not say
    is_decoded = False  # whether it holds PNG or JPEG pictures, whose pixel order is certain
    folder_names: Mapping[str, list[str]] = {}  # by label key, if its classes are folders
    seekable = True  # whether it pays to read it in several places at once
    choices = Choices()  # what the user chose when this shard was written
    manifest_folder: str | None = None  # if a manifest lists it, however its path was written

    def __init__(self, name: str, size: int, records: int | None) -> None:
        self.name, self.size = name, size
        self.records = records  # None until they are counted

    @property
    @abstractmethod
    def keys(self) -> tuple[str, ...]:
        """The kinds of label that its records have, such as "label" and "coarse_label"."""

    @abstractmethod
    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        """Yield the records from `start` to `stop`, or to the end, with their pixels as stored."""

    def count(self) -> int:
        assert self.records is not None
        return self.records

    def labels(self, key: str) -> Bytes:
        return np.concatenate([block.labels[key].copy() for block in self.blocks(0, None)])

    def fault(self, record: int, message: str, hint: str | None = None) -> CifarError:
        return CifarError(message, hint, self.name, record)

    def shares_a_manifest_with(self, other: Part) -> bool:
        return self.manifest_folder is not None and self.manifest_folder == other.manifest_folder

    def renumbered(self, numbers: Mapping[str, Mapping[str, int]]) -> Part:
        """Return a part whose class folders have these labels. Other parts have no folders."""
        return self

    def copied_files(self) -> Iterator[tuple[str, str]]:
        """Yield the part's files that are copies, such as `1 (1).png`, each with its original."""
        return iter(())

    def spans(self, start: int, stop: int | None) -> Iterator[slice]:
        """Cut a range of records into blocks."""
        stop = self.count() if stop is None else stop
        for first in range(start, stop, BLOCK_RECORDS):
            yield slice(first, min(first + BLOCK_RECORDS, stop))


class LabelledPart(Part):
    """A part whose labels are known before its pixels are read."""

    known_labels: Labels

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.known_labels)

    def labels(self, key: str) -> Bytes:
        return self.known_labels[key]

    def block(self, span: slice, pixels: Bytes) -> Block:
        labels = {key: values[span] for key, values in self.known_labels.items()}
        return Block.at(span.start, pixels, labels)


@dataclass(frozen=True)
class Ignored:
    """A file that looks like data and was not used. It is `redundant` if the used ones hold it."""

    path: str
    reason: str
    redundant: bool


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, list[Part]]
    class_names: ClassNames  # of the labels that have names
    choices: Choices = field(default_factory=Choices)
    planar: frozenset[Part] = frozenset()  # the parts whose pixel bytes are read as planes
    label_sources: dict[str, list[str]] = field(default_factory=dict)  # by split
    names_from: dict[str, str] = field(default_factory=dict)  # the class names' file, by label key
    ignored: list[Ignored] = field(default_factory=list)
    is_train_assumed: bool = False  # True if neither the user nor a name said "train"

    def parts(self, split: str) -> list[Part]:
        return self.splits[one_of("split", split, self.splits)]

    def class_name_sources(self) -> list[str]:
        return list(dict.fromkeys(self.names_from.values()))

    def all_parts(self) -> list[Part]:
        return [part for parts in self.splits.values() for part in parts]

    def records(self, split: str) -> int:
        return sum(part.count() for part in self.parts(split))

    def read(self, part: Part, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        """Yield the part's blocks, with their labels checked and their pixel order set."""
        return self.checked(part, part.blocks(start, stop))

    def checked(self, part: Part, blocks: Iterable[Block]) -> Iterator[Block]:
        with errors_about(part.name):
            for block in blocks:
                self._check_labels(part, block)
                yield block._replace(planar=True) if part in self.planar else block

    def classes(self, key: str, labels: Iterable[Bytes] | None = None) -> list[str]:
        """The names of a label's classes or, where there are none, numbers up to its largest."""
        if key in self.class_names:
            return self.class_names[key]
        if labels is None:
            labels = (part.labels(key) for part in self.all_parts())
        with errors_about():
            largest = max(int(values.max()) for values in labels)
        return [str(label) for label in range(largest + 1)]

    def all_classes(self, labels: Iterable[Labels]) -> ClassNames:
        """The class names of every kind of label, given the `labels` of each split."""
        splits = list(labels)
        return {key: self.classes(key, [split[key] for split in splits]) for key in splits[0]}

    def _check_labels(self, part: Part, block: Block) -> None:
        for key, names in self.class_names.items():
            labels = block.labels[key]
            if labels.max() < len(names):
                continue
            at = int(np.argmax(labels >= len(names)))
            hint = f"the names in {self.names_from.get(key, 'the manifest')} decide the classes"
            if labels.max() == len(names):
                hint += "; if the labels count from 1, subtract 1 from them"
            message = f"{key} is {labels[at]}, expected 0 to {len(names) - 1}"
            raise part.fault(block.first + at, message, hint)
