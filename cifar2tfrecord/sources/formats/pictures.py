"""Folders of pictures: [<split>/][<superclass>/]<class>/<picture>."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np

from ...core.block import COARSE_LABEL, LABEL, Block
from ...core.dataset import LabelledPart
from ...core.errors import CifarError, errors_about
from ...core.messages import listed
from ...core.names import (
    TRAIN,
    is_only_a_split,
    names_something_else,
    natural_order,
    original_of,
    splits_in,
)
from ...records import filetypes, pictures
from ...system.storage import Storage
from ..classes import cleaned, tidy
from ..contents import Content, Folder, Images, Unused, Why

# All but the first four are here to be refused by name, and not passed over.
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".avif", ".heic", ".jxl", ".tga"),
)
_NO_PICTURE = re.compile(r".*\.(txt|md|csv|json|xml|ini|db|np[yz]|pt|pkl)|icon\r", re.IGNORECASE)
_NO_CLASS = re.compile(r"images?|imgs?|pictures|pics|data|unlabell?ed", re.IGNORECASE)

_USUAL_BYTES = 4096
_LAYOUT = "give the folder above <class>/, <split>/<class>/ or <split>/<superclass>/<class>/"
_NO_CLASS_FOLDERS = "its pictures are not in a folder for each class"
_LABELS_ELSEWHERE = (
    f"{_LAYOUT}. If the labels are in a table, read it and the pictures into arrays in Python, "
    "and call convert((images, labels), out). docs/recipes.md has that for Kaggle and StyleGAN"
)

Components = tuple[str, ...]


class Pictures(LabelledPart):
    """One split. Its labels are indices into `folder_names`, until it is `renumbered`."""

    is_decoded = True

    def __init__(self, top: Folder, classes: list[Folder]) -> None:
        self._classes = classes
        self._counts = [len(_names(folder)) for folder in classes]
        super().__init__(top.path, 0, sum(self._counts))
        levels = len(classes[0].components) - len(top.components)
        folder_names, self.known_labels = {}, {}
        for level, key in enumerate((LABEL, COARSE_LABEL)[:levels]):
            names = [tidy(folder.components[-1 - level]) for folder in classes]
            folder_names[key] = cleaned(list(dict.fromkeys(names)))
            numbers = np.array([folder_names[key].index(name) for name in names], np.uint8)
            self.known_labels[key] = numbers.repeat(self._counts)
        self.folder_names = folder_names

    def renumbered(self, numbers: Mapping[str, Mapping[str, int]]) -> Pictures:
        result = copy.copy(self)
        result.known_labels = {
            key: np.array([numbers[key][name] for name in names], np.uint8)[self.known_labels[key]]
            for key, names in self.folder_names.items()
        }
        return result

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        paths, storage = self._paths(start), self._classes[0].storage
        for span in self.spans(start, stop):
            next_paths = list(islice(paths, span.stop - span.start))
            encoded = [_content(storage, path) for path in next_paths]
            yield self.block(span, pictures.decode(encoded, partial(_fault_at, next_paths)))

    def fault(self, record: int, message: str, hint: str | None = None) -> CifarError:
        return CifarError(message, hint, next(self._paths(record)))

    def copied_files(self) -> Iterator[tuple[str, str]]:
        for folder in self._classes:
            names = set(_names(folder))
            for name in sorted(name for name in names if original_of(name) != name):
                original = original_of(name)
                if original in names and folder.file(name).has_bytes_of(folder.file(original)):
                    yield folder.file(name).path, original

    def file_names(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            (folder.components[-1], folder.pictures) for folder in self._classes if folder.pictures
        )

    def _paths(self, start: int) -> Iterator[str]:
        for folder, count in zip(self._classes, self._counts, strict=True):
            if start < count:
                prefix = folder.file("").path
                yield from (prefix + name for name in _names(folder)[max(start, 0) :])
            start -= count


def is_picture_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def find(folders: Sequence[Folder], is_alone: bool) -> Iterator[Content]:
    """`folders` is a whole tree, from its top. `is_alone` says that it holds no other data."""
    by_path = {folder.components: folder for folder in folders}
    faults = {path: _first_fault(folder) for path, folder in by_path.items() if folder.pictures}
    readable = [path for path, fault in faults.items() if fault is None]
    if not is_alone:  # Then folders such as samples/epoch_1 are not classes.
        readable = [path for path in readable if not any(map(names_something_else, path[1:-1]))]
    used: set[Components] = set()
    for root, paths in _by_split(readable, [*by_path]).items():
        top = by_path[root]
        try:
            with errors_about(top.path):
                classes = _class_folders([by_path[path] for path in paths], set(readable))
                # Beside other data, one folder of pictures is a class only if it lies in a split.
                if len(classes) > 1 or (classes and (is_alone or splits_in(root[-1]))):
                    yield Images(Pictures(top, classes), top.location, top)
                    used.update(folder.components for folder in classes)
        except CifarError as fault:
            why = Why.BROKEN if len(readable) > 1 else Why.UNUSABLE
            yield Unused(why, fault, top.location, top)
    for path, first_fault in faults.items():
        if path not in used:
            yield _explain(by_path[path], first_fault, by_path[min(used)] if used else None)


def _by_split(
    readable: list[Components], every: list[Components]
) -> dict[Components, list[Components]]:
    """Find the folder of each split, and list it and all the folders below it."""
    top_depth = len(every[0])
    readable = [path for path in readable if len(path) > top_depth]
    if not readable:
        return {}
    # The splits, if there are any, lie in the deepest folder that is above all the classes.
    above = readable[0][:-1]
    while any(path[:-1][: len(above)] != above for path in readable):
        above = above[:-1]
    for depth in range(top_depth, len(above)):
        if is_only_a_split(above[depth]):
            above = above[:depth]
            break
    # A folder with pictures in it is a class, even if it is called train, as one in CIFAR-100 is.
    has_splits = any(splits_in(path[len(above)]) for path in readable if len(path) > len(above) + 1)
    depth = len(above) + 1 if has_splits else len(above)
    roots = {path[:depth] for path in readable}
    by_root = defaultdict(list)
    for path in every:
        if len(path) >= depth and path[: len(above)] == above:
            root = path[:depth]
            if root in roots or (has_splits and splits_in(root[-1])):
                by_root[root].append(path)
    return by_root


def _class_folders(folders: list[Folder], readable: set[Components]) -> list[Folder]:
    """Pick the class folders, empty ones too, from a split's folder and those below it."""
    top, below = folders[0], [_with_unnamed_pictures(folder) for folder in folders[1:]]
    # A split none of whose pictures can be read is still a split, and fails when it is read.
    with_pictures = [folder for folder in folders if folder.components in readable] or [
        f for f in below if f.pictures and not names_something_else(f.components[-1])
    ]
    if not with_pictures:
        return []
    depth = max(len(folder.components) for folder in with_pictures)
    classes = []
    for folder in sorted([top, *below], key=lambda f: [*map(natural_order, f.components)]):
        if folder.unread and len(folder.components) <= depth:
            raise CifarError(folder.unread, "move it out from among the classes", folder.path)
        if len(folder.components) < depth:
            _refuse_dead_links(folder)
        elif len(folder.components) == depth:
            is_other = any(map(names_something_else, folder.components[len(top.components) :]))
            if (
                folder.is_empty
                or folder.components in readable
                or (folder.pictures and not is_other)
            ):
                classes.append(folder)
    _refuse_other_layouts(top, classes, depth - len(top.components))
    return classes


def _refuse_dead_links(folder: Folder) -> None:
    """Such a link was probably a class, and without it the later classes would be renumbered."""
    for file in map(folder.file, folder.names):
        if "." not in file.name and not file.is_file:
            hint = "restore the folder that it points to, or remove the link"
            raise CifarError("is a link that leads nowhere", hint, file.path)


def _refuse_other_layouts(top: Folder, classes: list[Folder], levels: int) -> None:
    names = [folder.components[-1] for folder in classes]
    is_no_class = any(_NO_CLASS.fullmatch(n) or (is_only_a_split(n) and n != TRAIN) for n in names)
    is_stylegan = "dataset.json" in top.names and all(map(str.isdigit, names))
    if not 1 <= levels <= 2 or is_no_class or is_stylegan or all(map(splits_in, names)):
        raise CifarError(_NO_CLASS_FOLDERS, _LABELS_ELSEWHERE)
    if len(set(names)) < len(names):
        groups = listed(sorted({folder.components[-2] for folder in classes}))
        hint = "if those are splits, give each as NAME=PATH"
        raise CifarError(f"has the same class in several of {groups}", hint)


def _with_unnamed_pictures(folder: Folder) -> Folder:
    """Among pictures, a file of an unknown kind counts as one, so that it is never passed over."""
    more = []
    for file in map(folder.file, folder.names):
        if not _NO_PICTURE.fullmatch(file.name):
            kind = filetypes.identify(file.head(filetypes.HEAD_BYTES)) if file.is_file else None
            if kind in (filetypes.PNG, filetypes.JPEG) or (
                folder.pictures and kind != filetypes.TEXT
            ):
                more.append(file.name)
    if not more:
        return folder
    return folder._replace(pictures="/".join(sorted(_names(folder) + more, key=natural_order)))


def _explain(folder: Folder, fault: CifarError | None, a_class: Folder | None) -> Unused:
    """A chart may lie anywhere. A picture of our size, or a broken one, has to have a class."""
    is_top = len(folder.components) == 1
    if any(map(names_something_else, folder.components[1:])):
        why = Why.UNRELATED if fault else Why.OTHER
    elif fault and (not a_class or isinstance(fault, pictures.WrongSize)):
        why = Why.UNRELATED if is_top else Why.OTHER
    elif a_class and not (is_top and fault):
        why = Why.BROKEN
    else:
        why = Why.OTHER
    if fault is None and a_class:
        path = folder.file(_names(folder)[0]).path
        message = f"is not in a class's folder, unlike the pictures in {a_class.path}"
        fault = CifarError(message, _LAYOUT, path)
    fault = fault or CifarError(_NO_CLASS_FOLDERS, _LABELS_ELSEWHERE, folder.path)
    return Unused(why, fault, folder.location, folder)


def _first_fault(folder: Folder) -> CifarError | None:
    """Return None if any of the first few pictures can be read as 32x32."""
    faults = []
    for name in folder.pictures.split("/", 8)[:8]:
        path = folder.file(name).path
        try:
            with errors_about(path):
                pictures.decode([_content(folder.storage, path)], partial(_fault_at, [path]))
            return None
        except CifarError as fault:
            faults.append(fault)
    return faults[0]


def _names(folder: Folder) -> list[str]:
    return folder.pictures.split("/") if folder.pictures else []


def _content(storage: Storage, path: str) -> bytes:
    """A read allocates all that it asks for, so ask for little at first."""
    start = storage.head(path, _USUAL_BYTES)
    return (
        start if len(start) < _USUAL_BYTES else storage.head(path, pictures.MAX_PICTURE_BYTES + 1)
    )


def _fault_at(paths: list[str], index: int, message: str) -> CifarError:
    return CifarError(message, "repair it, or move it out of the folder", paths[index])
