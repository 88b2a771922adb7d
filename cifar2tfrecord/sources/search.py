"""Look for the one data set in and below a folder, or in an archive."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import takewhile
from typing import NamedTuple

from ..core.splits import is_only_a_split
from ..records import filetypes
from ..shards import manifest as manifests
from ..shards import naming
from ..system.scratch import Scratch
from ..system.storage import LOCAL, File
from . import choosing, refusals
from .archives import unpack
from .choosing import Kinds
from .editions import BATCH_NAME, editions_among, named_like_cifar10
from .formats import ARCHIVES, PICTURES, SUFFIXES, kind_of, pictures
from .walking import Place, walk

_ARCHIVE_NAME = re.compile(r"cifar-?100?(?![0-9])", re.IGNORECASE)
_NAMES_SHOWN = 100

Steps = tuple[str, ...]


class _Find(NamedTuple):
    """A data set that was found, and how to get its files."""

    title: str
    files: Callable[[], Kinds]


def search(top: File, scratch: Scratch, stated: bool) -> Kinds:
    """`stated` says that the user gave it as one split."""
    return _Search(top, scratch, stated).result()


class _Search:
    def __init__(self, top: File, scratch: Scratch, stated: bool) -> None:
        self._top, self._scratch, self._stated = top, scratch, stated
        self._homes: dict[Steps, list[File]] = defaultdict(list)  # files that may be data
        self._pictures: dict[Steps, File] = {}  # one from each folder that has any
        self._archives: list[File] = []
        self._shards: list[_Find] = []
        self._unpacked: set[bool] = set()  # for each edition, whether it is CIFAR-10
        self._seen: list[str] = []
        for place in walk(top, skip_unreadable=True):
            self._note(place)

    def result(self) -> Kinds:
        """Shards count only where there is nothing that they could have been made from."""
        finds = [find for steps in self._homes for find in self._finds_at(steps)]
        finds += [*self._packed(), *self._picture_sets(only_sound=True)]
        finds = finds or self._shards or list(self._picture_sets(only_sound=False))
        if not finds:
            raise refusals.nothing_found(self._top.path, self._seen)
        if len(finds) > 1:
            raise refusals.several_found(self._top.path, [find.title for find in finds])
        return finds[0].files()

    def _note(self, place: Place) -> None:
        if len(self._seen) < _NAMES_SHOWN:
            self._seen += heapq.nsmallest(_NAMES_SHOWN, place.names + place.subfolders)
        names = sorted(name for name in place.names if not pictures.is_picture_name(name))
        if len(names) < len(place.names):
            first = next(filter(pictures.is_picture_name, place.names))
            self._pictures[place.steps] = place.file(first)
        files = [place.file(name) for name in names]
        if manifests.NAME in names and manifests.is_ours(place.file(manifests.NAME)):
            whole = {place.folder: filetypes.TFRECORD}
            self._shards.append(_Find(place.folder.path, whole.copy))
            files = [file for file in files if not naming.is_shard_like(file.name)]
        in_a_split = bool(place.steps) and is_only_a_split(place.steps[-1])
        if not place.steps or in_a_split or any(map(_is_named_like_data, names)):
            self._homes[place.steps[:-1] if in_a_split else place.steps] += files
        if place.folder.storage is LOCAL:
            self._archives += [file for file in files if _is_cifar_archive(file, place)]
        if editions_among(files):  # An edition's folder ends the descent.
            place.subfolders[:] = filter(is_only_a_split, place.subfolders)

    def _finds_at(self, steps: Steps) -> Iterator[_Find]:
        files, place = self._homes[steps], self._folder(steps).path
        editions = editions_among(files)
        batches = {batch for edition in editions for batch in edition}
        others = choosing.with_images(file for file in files if file not in batches)
        for edition in editions:
            self._unpacked.add(named_like_cifar10(edition[0]))
            choose = partial(choosing.whole_edition, place, edition, others, self._stated)
            yield _Find(f"{place} ({edition[0].name})", choose)
        shards = {file: kind for file, kind in others.items() if kind == filetypes.TFRECORD}
        if shards:
            self._shards.append(_Find(place, shards.copy))
        sources = {file: kind for file, kind in others.items() if file not in shards}
        if sources and not editions:
            title = f"{place} ({next(iter(sources)).name})"
            yield _Find(title, partial(choosing.whole_series, place, sources))

    def _packed(self) -> Iterator[_Find]:
        """Keras and torchvision leave the archive beside what they unpacked from it."""
        for archive in self._archives:
            is_cifar10 = not re.match("cifar-?100", archive.role)
            if is_cifar10 not in self._unpacked:
                yield _Find(archive.path, partial(self._inside, archive))

    def _inside(self, archive: File) -> Kinds:
        return search(unpack(archive, self._scratch), self._scratch, self._stated)

    def _picture_sets(self, only_sound: bool) -> Iterator[_Find]:
        """A set starts above its split folders or, with none, above all its class folders."""
        leaves = [
            steps
            for steps, picture in self._pictures.items()
            if not only_sound or (steps and pictures.holds_images(picture))
        ]
        if only_sound and len(leaves) < 2:
            return
        tops = {top for steps in leaves if (top := _above_split(steps)) is not None}
        rest = [s[:-1] for s in leaves if not any(s[: len(top)] == top for top in tops)]
        if rest:
            shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*rest, strict=False))
            tops.add(tuple(steps[0] for steps in shared))
        for folder in map(self._folder, sorted(tops)):
            yield _Find(folder.path, {folder: PICTURES}.copy)

    def _folder(self, steps: Steps) -> File:
        return File(reduce(self._top.storage.join, steps, self._top.path), self._top.storage)


def _is_named_like_data(name: str) -> bool:
    role = name.lower()
    if role.endswith(SUFFIXES) or naming.is_shard_like(name) or BATCH_NAME.fullmatch(role):
        return True
    return is_only_a_split(name.partition(".")[0])


def _is_cifar_archive(file: File, place: Place) -> bool:
    """One that has not been unpacked into a folder of its own name."""
    if not _ARCHIVE_NAME.match(file.role) or not file.storage.is_file(file.path):
        return False
    stem = re.sub(r"\.(tar|tgz|zip|tar\.gz)$", "", file.name)
    return stem not in place.subfolders and kind_of(file) in ARCHIVES


def _above_split(steps: Steps) -> Steps | None:
    """The last step is a class, and CIFAR-100 has one called `train`."""
    return next((steps[:at] for at, step in enumerate(steps[:-1]) if is_only_a_split(step)), None)
