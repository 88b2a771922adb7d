"""List the files that the user gave, or that lie below a folder, and say what each one holds."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ..core.errors import REFETCH, CifarError, errors_about
from ..core.messages import listed
from ..core.names import names_something_else, natural_order, original_of, splits_in
from ..records import filetypes
from ..shards import manifest as manifests
from ..system.scratch import Scratch
from ..system.storage import LOCAL, Location, absent
from . import formats
from .classes import NAMES_FILES
from .contents import (
    READABLE,
    Content,
    Folder,
    Images,
    Why,
    data_set_of,
    images_in,
    one_by_one,
    unused,
)
from .formats import pictures, tfrecords
from .redundancy import OFFICIAL_ARCHIVE, are_all_among, is_official_archive_of

MAX_FOLDER_ENTRIES = 2_000_000

Wanted = Literal["original", "shards", "only shards"]
"""Which to take from a folder that holds both a source and shards."""

_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.gz)$|(?<=-target)_archive$", re.IGNORECASE)
_CIFAR = re.compile(r"cifar-?(100?)(?![0-9])", re.IGNORECASE)
# Systems and tools keep copies of files, or files of their own, in these.
_SKIPPED_FOLDERS = ("__macosx", "$recycle.bin", "@eadir", "lost+found", "site-packages")


class Listing(NamedTuple):
    contents: list[Content]
    searched: Location | None = None  # the folder or archive, unless the user named the files


def list_paths(paths: Sequence[Location], scratch: Scratch, wanted: Wanted) -> Iterator[Listing]:
    """A listing for each folder or archive, and one for each run of files, in the order given."""
    named: dict[Location, None] = {}
    for path in _without_companions(paths):
        if path in named:
            raise named_twice(path.path)
        is_manifest = path.name == manifests.NAME and path.storage.is_file(path.path)
        if not (is_manifest or path.storage.is_folder(path.path) or formats.is_archive(path)):
            named[path] = None
            continue
        if named:
            yield Listing(_identify_named([*named], scratch, wanted))
            named.clear()
        if is_manifest:
            path = Location(path.folder or ".", path.storage)
        name = _ARCHIVE_SUFFIX.sub("", os.path.basename(os.path.abspath(path.path)))
        top = path if path.storage.is_folder(path.path) else _unpack(path, scratch)
        yield Listing(_search(top, (name,), scratch, "only shards" if is_manifest else wanted), top)
    if named:
        yield Listing(_identify_named([*named], scratch, wanted))


def named_twice(path: str) -> CifarError:
    return CifarError("is named twice, which would repeat its records", "name it once", path)


def nothing_in(top: Location, wanted: Wanted) -> CifarError:
    names = sorted(name for some in top.storage.listing(top.path) for name in some)
    if wanted == "only shards":
        hint = "give the folder that convert wrote"
        return CifarError(f"holds no shards; it has {listed(names)}", hint, top.path)
    message = f"holds no images that can be read, only {listed(names)}" if names else "is empty"
    return CifarError(message, READABLE, top.path)


def _without_companions(paths: Sequence[Location]) -> list[Location]:
    """A shell's `*` also brings the class names, the readme and the files beside our shards."""
    with_shards = {path.folder for path in paths if manifests.SHARD_NAME.fullmatch(path.name)}
    kept = []
    for path in paths:
        if not path.storage.is_folder(path.path) and not path.storage.is_file(path.path):
            raise absent(path.path, path.storage)
        if path.name in (manifests.NAME, "index"):
            is_companion = path.folder in with_shards
        else:
            is_ours = bool(manifests.SIDECAR_NAME.fullmatch(path.name))
            is_companion = (
                is_ours or path.lower_name in NAMES_FILES or path.lower_name.startswith("readme")
            )
            is_companion = is_companion and path.storage.is_file(path.path)
        kept += [] if is_companion else [path]
    if not kept:
        raise CifarError("holds no images", "name the data's files, or their folder", paths[0].path)
    return kept


def _identify_named(files: list[Location], scratch: Scratch, wanted: Wanted) -> list[Content]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.folder, file.storage].append(file)
    contents: list[Content] = []
    for (path, storage), some in by_folder.items():
        with errors_about(path or "."):
            folder = _folder(
                Location(path, storage), (os.path.basename(path),), storage.listing(path)[1]
            )
        if wanted == "only shards":
            contents += tfrecords.find(some, folder, scratch, named=files)
        else:
            contents += _identify(some, folder, scratch, named=files)
    places = {file: at for at, file in enumerate(files)}
    if any(not images.is_chosen for images in images_in(contents)):
        return contents  # The shards keep their places in their series.
    return sorted(contents, key=lambda content: places.get(content.file, len(places)))


def _identify(
    files: list[Location], folder: Folder, scratch: Scratch, named: Sequence[Location] = ()
) -> Iterator[Content]:
    among, by_kind = set(files), defaultdict(list)

    def identify(file: Location) -> Iterator[Content]:
        original = folder.file(original_of(file.name))
        is_ours = manifests.SHARD_NAME.fullmatch(file.name)
        if original != file and original in among and not is_ours and file.has_bytes_of(original):
            yield unused(Why.REDUNDANT, file, folder, f"is a copy of {original.name}")
        elif (kind := formats.kind_of(file, is_named=bool(named))) in formats.FINDERS:
            by_kind[kind].append(file)
        else:
            yield formats.explain(file, folder, kind)

    yield from one_by_one(files, folder, identify)
    if folder.has_manifest and not named:
        by_kind.setdefault(filetypes.TFRECORD, [])  # Its shards may all be missing.
    for kind, some in by_kind.items():
        yield from formats.FINDERS[kind](some, folder, scratch, named)


def _search(
    top: Location, components: tuple[str, ...], scratch: Scratch, wanted: Wanted
) -> list[Content]:
    contents: list[Content] = []
    folders: list[Folder] = []
    archives = []
    with errors_about(top.path):
        for folder in _walk(top, components):
            files = [folder.file(name) for name in folder.names if name.lower() not in NAMES_FILES]
            if folder.has_manifest and wanted != "original" and not folders:
                return list(tfrecords.find_among(files, folder, scratch))
            folders.append(folder)
            if folder.unread:
                contents.append(unused(Why.UNRELATED, folder.location, folder, folder.unread))
            archives += [(file, folder) for file in files if _ARCHIVE_SUFFIX.search(file.name)]
            # Opening every file of a large tree would be slow, so look only where data may be.
            is_likely = folder.components == components or bool(splits_in(folder.components[-1]))
            if is_likely or folder.has_manifest or any(map(formats.has_data_name, folder.names)):
                files = [file for file in files if not _ARCHIVE_SUFFIX.search(file.name)]
                if wanted == "only shards":
                    contents += tfrecords.find_among(files, folder, scratch)
                else:
                    contents += _identify(files, folder, scratch)
        if wanted != "only shards":
            contents += pictures.find(folders, is_alone=not images_in(contents))
        unpacked = images_in(contents)
        for archive, folder in archives:
            if wanted == "only shards" and OFFICIAL_ARCHIVE.search(archive.name):
                continue
            contents += _look_into(archive, folder, unpacked, scratch, wanted)
    return contents


def _look_into(
    archive: Location, folder: Folder, unpacked: list[Images], scratch: Scratch, wanted: Wanted
) -> list[Content]:
    """Unpacking takes time, so an archive is opened only where it may hold part of the data."""
    stem = _ARCHIVE_SUFFIX.sub("", archive.name)
    redundant = unused(Why.REDUNDANT, archive, folder, "is the archive of files that are used")
    if is_official_archive_of(archive, unpacked):
        return [redundant]
    is_near = not unpacked or data_set_of(redundant) in set(map(data_set_of, unpacked))
    if _CIFAR.match(stem) or any(stem in images.folder.components for images in unpacked):
        # It is named like the data. Only fast.ai's is known to be whole, in a folder of its own.
        is_near |= folder.components[-1] != "archive"
    hint = "unpack it, or give it as a source"
    if not is_near or names_something_else(stem):
        reason = "is an archive whose name or place says that it holds something else"
        return [unused(Why.OTHER, archive, folder, reason, hint)]
    if archive.storage is not LOCAL:
        return [unused(Why.UNUSABLE, archive, folder, "is an archive inside an archive", hint)]

    def read(file: Location) -> list[Content]:
        if (kind := formats.kind_of(file)) not in formats.ARCHIVES:
            other = formats.explain(file, folder, kind)
            is_checkpoint = kind in (filetypes.PYTORCH, filetypes.PICKLE)  # as in resnet.pth.tar
            return [other if is_checkpoint else other._replace(why=Why.BROKEN)]
        try:
            top = _unpack(file, scratch)
        except CifarError as fault:
            why = Why.BROKEN if fault.hint == REFETCH else Why.UNUSABLE
            return [unused(why, file, folder, fault.message, fault.hint)]
        return _search(top, (*folder.components, stem), scratch, wanted)

    inside = list(one_by_one([archive], folder, read))
    return [redundant] if are_all_among(images_in(inside), unpacked) else inside


def _walk(top: Location, top_components: tuple[str, ...]) -> Iterator[Folder]:
    """Each folder before its subfolders. Links come last, so that real folders keep their names."""
    storage, entries, visited = top.storage, 0, set()
    waiting = deque([(top, top_components)])
    while waiting:
        place, components = waiting.popleft()
        if (identity := storage.identity(place.path)) in visited:
            yield Folder(
                place.path, storage, components, unread="is a link to a folder that is read"
            )
            continue
        visited.add(identity)
        try:
            subfolders, names = storage.listing(place.path)
        except PermissionError:
            if components == top_components:
                raise
            yield Folder(place.path, storage, components, unread="is a folder that may not be read")
            continue
        entries += len(subfolders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            message = f"has more than {MAX_FOLDER_ENTRIES:,} entries to search"
            raise CifarError(message, "name the folder that holds the data", top.path)
        folder = _folder(place, components, names)._replace(is_empty=not subfolders and not names)
        yield folder
        for name in sorted(filter(_is_searched, subfolders), key=natural_order, reverse=True):
            below = folder.file(name)
            is_link = storage is LOCAL and os.path.islink(below.path)
            (waiting.append if is_link else waiting.appendleft)((below, (*components, name)))


def _is_searched(folder: str) -> bool:
    is_hidden = folder.startswith(".") and folder not in (".keras", ".fastai")
    return not is_hidden and folder.lower() not in _SKIPPED_FOLDERS


def _folder(place: Location, components: tuple[str, ...], names: list[str]) -> Folder:
    names = sorted((name for name in names if not name.startswith(".")), key=natural_order)
    others = [name for name in names if not pictures.is_picture_name(name)]
    joined = "/".join(filter(pictures.is_picture_name, names)) if len(others) < len(names) else ""
    folder = Folder(place.path, place.storage, components, others, joined)
    is_ours = manifests.NAME in others and manifests.is_ours(folder.file(manifests.NAME))
    return folder._replace(has_manifest=is_ours)


def _unpack(archive: Location, scratch: Scratch) -> Location:
    from .archives import unpack

    return unpack(archive, scratch)
