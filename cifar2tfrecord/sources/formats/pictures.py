"""Folders of pictures: [<split>/][<superclass>/]<class>/<picture>."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...core.block import COARSE_LABEL, LABEL, Block, ClassNames
from ...core.dataset import LabelledPart, Part
from ...core.errors import CifarError, blaming
from ...core.splits import is_only_a_split, splits_in
from ...core.text import listed, natural_order
from ...records import filetypes, pictures
from ...system.scratch import Scratch
from ...system.storage import File, Storage
from ..classnames import cleaned, tidy
from ..walking import Place, walk

# All but the first four are here to be refused by name, and not passed over.
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm")

_USUAL_MOST = 4096
_LAYOUT = "give the folder above <class>/, <split>/<class>/ or <split>/<superclass>/<class>/"


class _Leaf(NamedTuple):
    """A folder with pictures in it."""

    folder: File
    steps: tuple[str, ...]  # from the top
    joined: str  # their names in order, in a tenth of the memory of a list
    records: int

    def paths(self, start: int) -> Iterator[str]:
        prefix = self.folder.storage.join(self.folder.path, "")
        return (prefix + name for name in self.joined.split("/")[start : self.records])


class Pictures(LabelledPart):
    """One split. It has labels once `number_classes` has seen all the splits."""

    def __init__(self, name: str, leaves: list[_Leaf], levels: int) -> None:
        super().__init__(name, 0, sum(leaf.records for leaf in leaves))
        self._leaves = leaves
        self.known_labels = {}
        self.folder_names = {
            key: [tidy(leaf.steps[-1 - level]) for leaf in leaves]
            for level, key in enumerate((LABEL, COARSE_LABEL)[:levels])
        }

    def number(self, class_names: ClassNames) -> None:
        self.class_names = {key: class_names[key] for key in self.folder_names}
        for key, names in self.folder_names.items():
            numbers = np.array([class_names[key].index(name) for name in names], np.uint8)
            self.known_labels[key] = numbers.repeat([leaf.records for leaf in self._leaves])

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        paths, storage = self._paths(start), self._leaves[0].folder.storage
        for span in self.spans(start, stop):
            some = list(islice(paths, span.stop - span.start))
            encoded = [_content(storage, path) for path in some]
            yield self.block(span, pictures.decode(encoded, partial(_blame, some)))

    def fault(self, record: int, message: str, hint: str | None = None) -> CifarError:
        return CifarError(message, hint, next(self._paths(record)))

    def _paths(self, start: int) -> Iterator[str]:
        for leaf in self._leaves:
            if start < leaf.records:
                yield from leaf.paths(max(start, 0))
            start -= leaf.records


def read(folders: Sequence[File], scratch: Scratch) -> list[Part]:
    return [part for folder in folders for part in _splits_below(folder)]


def number_classes(parts: Sequence[Pictures], given: ClassNames) -> None:
    """One numbering for all splits: that of the `given` names if they cover the folders'."""
    class_names = {}
    for key in {key for part in parts for key in part.folder_names}:
        names = {name for part in parts for name in part.folder_names.get(key, [])}
        if names <= set(given.get(key, [])):
            class_names[key] = given[key]
        else:
            with blaming(parts[0].name):
                class_names[key] = cleaned(sorted(names, key=natural_order))
    for part in parts:
        part.number(class_names)


def is_picture_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def holds_images(file: File) -> bool:
    """Whether it is a picture that could be one of ours."""
    with suppress(CifarError, OSError):
        pictures.decode([_content(file.storage, file.path)], partial(_blame, [file.path]))
        return True
    return False


def _splits_below(top: File) -> list[Pictures]:
    leaves = list(_leaves(top))
    firsts = {leaf.steps[0] for leaf in leaves if len(leaf.steps) > 1}
    if not any(map(splits_in, firsts)):
        return [_split(top.path, leaves, 0)]
    _refuse_strays([leaf for leaf in leaves if len(leaf.steps) < 2])
    groups = {
        first: [leaf for leaf in leaves if leaf.steps[:1] == (first,)]
        for first in sorted(firsts, key=natural_order)
        if any(leaf.records for leaf in leaves if leaf.steps[:1] == (first,))
    }
    return [_split(top.storage.join(top.path, first), groups[first], 1) for first in groups]


def _split(name: str, leaves: list[_Leaf], above: int) -> Pictures:
    """`above` is the number of steps from the top to the split's own folder."""
    depth = max(len(leaf.steps) for leaf in leaves if leaf.records)
    _refuse_strays([leaf for leaf in leaves if len(leaf.steps) < depth])
    leaves = [leaf for leaf in leaves if len(leaf.steps) == depth]
    classes = [leaf.steps[-1] for leaf in leaves if leaf.steps]
    if not 1 <= depth - above <= 2 or all(map(is_only_a_split, classes)):
        raise CifarError("its pictures are not in a folder for each class", _LAYOUT, name)
    if len(set(classes)) < len(classes):
        groups = listed(sorted({leaf.steps[-2] for leaf in leaves}))
        hint = "if those are splits, give each as NAME=PATH"
        raise CifarError(f"has the same class in several of {groups}", hint, name)
    return Pictures(name, leaves, depth - above)


def _leaves(top: File) -> Iterator[_Leaf]:
    """Empty folders too: each is a class that has no picture."""
    for place in walk(top):
        names = [name for name in place.names if is_picture_name(name) or _is_one(place, name)]
        if names or place.is_empty:
            names.sort(key=natural_order)
            yield _Leaf(place.folder, place.steps, "/".join(names), len(names))


def _is_one(place: Place, name: str) -> bool:
    """Whether a file is a picture, though its name does not say so."""
    file = place.file(name)
    kinds = filetypes.PNG, filetypes.JPEG
    return file.storage.is_file(file.path) and filetypes.identify(file.head(16)) in kinds


def _refuse_strays(leaves: list[_Leaf]) -> None:
    """A chart or a contact sheet may lie anywhere. A picture of ours has to have a class."""
    for leaf in leaves:
        for path in leaf.paths(0):
            if holds_images(File(path, leaf.folder.storage)):
                raise CifarError("is not in a class's folder, as the others are", _LAYOUT, path)


def _content(storage: Storage, path: str) -> bytes:
    """A read allocates all that it asks for, so ask for little at first."""
    start = storage.head(path, _USUAL_MOST)
    return start if len(start) < _USUAL_MOST else storage.head(path, pictures.MAX_PICTURE_BYTES + 1)


def _blame(paths: list[str], index: int, message: str) -> CifarError:
    return CifarError(message, "mend it, or move it out of the folder", paths[index])
