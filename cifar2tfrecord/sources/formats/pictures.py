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

_USUAL_MOST = 4096
_LAYOUT = "give the folder above <class>/, <split>/<class>/ or <split>/<superclass>/<class>/"
_LABELS_ELSEWHERE = (
    f"{_LAYOUT}. If the labels are in a table, read it and the pictures into arrays in Python, "
    "and call convert((images, labels), out). docs/recipes.md has that for Kaggle and StyleGAN"
)

Components = tuple[str, ...]


class Pictures(LabelledPart):
    """One split. Its labels are places in `folder_names`, until it is `renumbered`."""

    is_decoded = True

    def __init__(self, name: str, classes: list[Folder], levels: int) -> None:
        self._classes = classes
        self._counts = [len(_names(folder)) for folder in classes]
        super().__init__(name, 0, sum(self._counts))
        folder_names, self.known_labels = {}, {}
        for level, key in enumerate((LABEL, COARSE_LABEL)[:levels]):
            names = [tidy(folder.components[-1 - level]) for folder in classes]
            folder_names[key] = cleaned(list(dict.fromkeys(names)))
            numbers = np.array([folder_names[key].index(name) for name in names], np.uint8)
            self.known_labels[key] = numbers.repeat(self._counts)
        self.folder_names = folder_names

    def renumbered(self, numbers: Mapping[str, Mapping[str, int]]) -> "Pictures":
        result = copy.copy(self)
        result.known_labels = {
            key: np.array([numbers[key][name] for name in names], np.uint8)[self.known_labels[key]]
            for key, names in self.folder_names.items()
        }
        return result

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        paths, storage = self._paths(start), self._classes[0].storage
        for span in self.spans(start, stop):
            some = list(islice(paths, span.stop - span.start))
            encoded = [_content(storage, path) for path in some]
            yield self.block(span, pictures.decode(encoded, partial(_fault_at, some)))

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
    faults = {folder.components: _first_fault(folder) for folder in folders if folder.pictures}
    ours = [components for components, fault in faults.items() if fault is None]
    if not is_alone:  # Then samples/epoch_1 and its like are no classes.
        ours = [
            components
            for components in ours
            if not any(map(names_something_else, components[1:-1]))
        ]
    by_components = {folder.components: folder for folder in folders}
    used: set[Components] = set()
    for root, members in _by_split(ours, [*by_components], len(folders[0].components)).items():
        top = by_components[root]
        try:
            with errors_about(top.path):
                classes, levels = _classes(
                    top, [by_components[components] for components in members], ours
                )
                if len(classes) > 1 or (classes and (is_alone or splits_in(root[-1]))):
                    yield Images(Pictures(top.path, classes, levels), top.location, top)
                    used.update(folder.components for folder in classes)
        except CifarError as fault:
            yield Unused(Why.BROKEN if len(ours) > 1 else Why.UNUSABLE, fault, top.location, top)
    for components, first_fault in faults.items():
        if components not in used:
            yield _left_over(by_components[components], first_fault, has_classes=bool(used))


def _by_split(
    ours: list[Components], every: list[Components], depth: int
) -> dict[Components, list[Components]]:
    """For each folder that has class folders below it, all the folders below it."""
    ours = [components for components in ours if len(components) > depth]
    if not ours:
        return {}
    common = ours[0][:-1]
    for components in ours:
        while components[:-1][: len(common)] != common:
            common = common[:-1]
    for at in range(depth, len(common)):
        if is_only_a_split(common[at]):
            common = common[:at]
            break
    # The last step is a class, and CIFAR-100 has one called train.
    below = {components[len(common)] for components in ours if len(components) > len(common) + 1}
    has_splits = any(map(splits_in, below))
    members = defaultdict(list)
    for components in every:
        if components[: len(common)] == common and len(components) >= len(common) + has_splits:
            members[components[: len(common) + has_splits]].append(components)
    roots = {components[: len(common) + has_splits] for components in ours}
    return {
        root: members[root]
        for root in members
        if root in roots or (has_splits and splits_in(root[-1]))
    }


def _classes(
    top: Folder, members: list[Folder], ours: list[Components]
) -> tuple[list[Folder], int]:
    """The class folders in order, empty ones too, and how many labels their paths give."""
    sound = {folder.components for folder in members}.intersection(ours)
    members = [m if m is top else _with_unnamed_pictures(m) for m in members]
    # A split none of whose pictures can be read is still a split, and fails when it is read.
    with_pictures = {
        m.components
        for m in members[1:]
        if m.pictures and not names_something_else(m.components[-1])
    }
    if not sound and not with_pictures:
        return [], 0
    depth = max(map(len, sound or with_pictures))
    classes = []
    for folder in sorted(members, key=lambda folder: [*map(natural_order, folder.components)]):
        if len(folder.components) > depth:
            continue
        if len(folder.components) < depth:
            for name in folder.names:
                if "." not in name and not folder.storage.is_file(folder.file(name).path):
                    hint = "restore the folder that it points to, or remove the link"
                    raise CifarError("is a link that leads nowhere", hint, folder.file(name).path)
        if folder.unread:
            raise CifarError(folder.unread, "move it out from among the classes", folder.path)
        below = folder.components[len(top.components) :]
        is_other = folder.components not in sound and any(map(names_something_else, below))
        if len(folder.components) == depth:
            classes += [folder] if folder.is_empty or (folder.pictures and not is_other) else []
    names = [folder.components[-1] for folder in classes]
    levels = depth - len(top.components)
    is_no_class = any(_NO_CLASS.fullmatch(n) or (is_only_a_split(n) and n != TRAIN) for n in names)
    is_numbered = "dataset.json" in top.names and all(map(str.isdigit, names))  # as by StyleGAN
    if not 1 <= levels <= 2 or is_no_class or is_numbered or all(map(splits_in, names)):
        raise CifarError("its pictures are not in a folder for each class", _LABELS_ELSEWHERE)
    if len(set(names)) < len(names):
        groups = listed(sorted({folder.components[-2] for folder in classes}))
        hint = "if those are splits, give each as NAME=PATH"
        raise CifarError(f"has the same class in several of {groups}", hint)
    return classes, levels


def _with_unnamed_pictures(folder: Folder) -> Folder:
    """Among pictures, a file of any unknown kind counts as one, so that it is never passed over."""
    more = []
    for name in folder.names:
        file = folder.file(name)
        if not _NO_PICTURE.fullmatch(name):
            is_file = file.is_file
            kind = filetypes.identify(file.head(filetypes.HEAD_BYTES)) if is_file else None
            is_picture = kind in (filetypes.PNG, filetypes.JPEG)
            more += [name] if is_picture or (folder.pictures and kind != filetypes.TEXT) else []
    names = sorted(_names(folder) + more, key=natural_order) if more else None
    return folder._replace(pictures="/".join(names)) if names else folder


def _left_over(folder: Folder, fault: CifarError | None, has_classes: bool) -> Unused:
    """A chart may lie anywhere. A picture of our size, or a broken one, has to have a class."""
    if any(map(names_something_else, folder.components[1:])):
        why = Why.UNRELATED if fault else Why.OTHER
    elif fault and (not has_classes or "expected 32x32" in fault.message):
        why = Why.OTHER if len(folder.components) > 1 else Why.UNRELATED
    else:
        why = Why.BROKEN if has_classes and (len(folder.components) > 1 or not fault) else Why.OTHER
    if fault is None and has_classes:
        path = folder.file(_names(folder)[0]).path
        fault = CifarError("is not in a class's folder, as the others are", _LAYOUT, path)
    elif fault is None:
        message = "its pictures are not in a folder for each class"
        fault = CifarError(message, _LABELS_ELSEWHERE, folder.path)
    return Unused(why, fault, folder.location, folder)


def _first_fault(folder: Folder) -> CifarError | None:
    """None if one of the first few pictures can be read as 32x32."""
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
    start = storage.head(path, _USUAL_MOST)
    return start if len(start) < _USUAL_MOST else storage.head(path, pictures.MAX_PICTURE_BYTES + 1)


def _fault_at(paths: list[str], index: int, message: str) -> CifarError:
    return CifarError(message, "mend it, or move it out of the folder", paths[index])
