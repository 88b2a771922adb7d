"""List the files that the user gave, or that lie below a folder, and say what each one holds."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from ..core.errors import REFETCH, CifarError, errors_about
from ..core.names import is_shard_like, names_something_else, natural_order, original_of, splits_in
from ..records import filetypes
from ..shards import manifest as manifests
from ..system.scratch import Scratch
from ..system.storage import CHUNK_BYTES, LOCAL, Location
from . import formats
from .classes import NAMES_FILES
from .contents import (
    Content,
    Folder,
    Images,
    Listing,
    Why,
    data_set_of,
    images_in,
    read_each,
    unused,
)
from .formats import pictures, rows, tfrecords

MAX_FOLDER_ENTRIES = 2_000_000

Wanted = Literal["original", "shards", "only shards"]
"""Which to take from a folder that holds both a source and shards."""

_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.gz)$|(?<=-target)_archive$", re.IGNORECASE)
_OFFICIAL_ARCHIVE = re.compile(r"cifar-(100?)-(binary|python|matlab|batches-py)", re.IGNORECASE)
_CIFAR = re.compile(r"cifar-?(100?)(?![0-9])", re.IGNORECASE)
# Systems and tools keep copies of files, or files of their own, in these.
_SKIPPED_FOLDERS = ("__macosx", "$recycle.bin", "@eadir", "lost+found", "site-packages")


def list_paths(
    paths: Sequence[Location], split: str | None, scratch: Scratch, wanted: Wanted
) -> Iterator[Listing]:
    """Yield a listing for each folder or archive, and one for each run of files between them."""
    files: dict[Location, None] = {}
    for path in _without_companions(paths):
        if path in files:
            raise named_twice(path.path)
        is_manifest = path.name == manifests.NAME and path.is_file
        if not (is_manifest or path.is_folder or formats.kind_of(path) in formats.ARCHIVES):
            files[path] = None
            continue
        if files:
            yield Listing(_identify_named([*files], scratch, wanted), split)
            files.clear()
        if is_manifest:
            path = Location(path.folder or ".", path.storage)
        name = _ARCHIVE_SUFFIX.sub("", os.path.basename(os.path.abspath(path.path)))
        top = path if path.is_folder else _unpack(path, scratch)
        contents = _search(top, (name,), scratch, "only shards" if is_manifest else wanted)
        yield Listing(contents, split, top)
    if files:
        yield Listing(_identify_named([*files], scratch, wanted), split)


def named_twice(path: str) -> CifarError:
    return CifarError("is named twice, which would repeat its records", "name it once", path)


def _without_companions(paths: Sequence[Location]) -> list[Location]:
    """A shell's `*` also brings the class names, the readme and the files beside our shards."""
    shards = {path for path in paths if manifests.SHARD_NAME.fullmatch(path.name)}
    with_shards = {shard.folder for shard in shards}

    def is_companion(path: Location) -> bool:
        if path.name in (manifests.NAME, "index"):
            return path.folder in with_shards
        is_text = path.lower_name in NAMES_FILES or path.lower_name.startswith("readme")
        return bool(is_text or manifests.SIDECAR_NAME.fullmatch(path.name)) and path.is_file

    for path in paths:
        path.require()
        if path.name == manifests.NAME and path.folder in with_shards:
            _require_every_shard(path, shards)
    kept = [path for path in paths if not is_companion(path)]
    if not kept:
        raise CifarError("holds no images", "name the data's files, or their folder", paths[0].path)
    return kept


def _require_every_shard(manifest: Location, named: set[Location]) -> None:
    """The manifest asks for the whole set, and a few of its shards ask for less."""
    with errors_about(manifest.folder or "."):
        present = Location(manifest.folder, manifest.storage).entries()
    own = {shard.name for shard in named if shard.folder == manifest.folder}
    if any(manifests.SHARD_NAME.fullmatch(name) and name not in own for name in present):
        message = "is given together with only some of its shards"
        hint = "give the manifest alone for the whole set, or the shards alone"
        raise CifarError(message, hint, manifest.path)


def _identify_named(files: list[Location], scratch: Scratch, wanted: Wanted) -> list[Content]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[Location(file.folder, file.storage)].append(file)
    contents: list[Content] = []
    for place, members in by_folder.items():
        with errors_about(place.path or "."):
            folder = _folder(place, (place.name,), place.storage.listing(place.path)[1])
        find = tfrecords.find if wanted == "only shards" else _identify
        contents += find(members, folder, scratch, files)
    if any(not images.is_chosen for images in images_in(contents)):
        return contents  # The shards keep their places in their series.
    positions = {file: position for position, file in enumerate(files)}
    return sorted(contents, key=lambda content: positions.get(content.file, len(files)))


def _identify(
    files: Sequence[Location], folder: Folder, scratch: Scratch, named: Sequence[Location]
) -> Iterator[Content]:
    """Sort the files by format, and let each format say what its files hold."""
    present, by_format = set(files), defaultdict(list)

    def sort(file: Location) -> Iterator[Content]:
        original = folder.file(original_of(file.name))
        may_be_a_copy = original != file and not manifests.SHARD_NAME.fullmatch(file.name)
        if may_be_a_copy and original in present and file.has_bytes_of(original):
            yield unused(Why.REDUNDANT, file, folder, f"is a copy of {original.name}")
        elif (kind := formats.kind_of(file, is_named=bool(named))) in formats.FINDERS:
            by_format[kind].append(file)
        else:
            yield formats.explain(file, folder, kind)

    yield from read_each(files, folder, sort)
    if folder.has_manifest and not named:
        by_format.setdefault(filetypes.TFRECORD, [])  # Its shards may all be missing.
    for kind, members in by_format.items():
        yield from formats.FINDERS[kind](members, folder, scratch, named)


def _identify_shards(files: list[Location], folder: Folder, scratch: Scratch) -> Iterator[Content]:
    """For a job that reads nothing but shards, every other file is unrelated."""
    if folder.has_manifest:
        shards = [file for file in files if is_shard_like(file.name)]
    else:
        shards = [file for file in files if formats.kind_of(file) == filetypes.TFRECORD]
    if shards or folder.has_manifest:
        yield from tfrecords.find(shards, folder, scratch, ())
    for file in sorted(set(files).difference(shards)):
        yield unused(Why.UNRELATED, file, folder, "is not a TFRecord file", "fetch it again")


def _search(
    top: Location, components: tuple[str, ...], scratch: Scratch, wanted: Wanted
) -> list[Content]:
    contents: list[Content] = []
    folders: list[Folder] = []
    archives = []
    with errors_about(top.path):
        for folder in _walk(top, components):
            files = [folder.file(name) for name in folder.names if name.lower() not in NAMES_FILES]
            is_top = not folders
            if is_top and folder.has_manifest and wanted != "original":
                return list(_identify_shards(files, folder, scratch))
            folders.append(folder)
            if folder.unread:
                contents.append(unused(Why.UNRELATED, folder.location, folder, folder.unread))
            archives += [(file, folder) for file in files if _ARCHIVE_SUFFIX.search(file.name)]
            files = [file for file in files if not _ARCHIVE_SUFFIX.search(file.name)]
            if not is_top and not _may_hold_data(folder):
                continue  # Opening every file of a large tree would be slow.
            if wanted == "only shards":
                contents += _identify_shards(files, folder, scratch)
            else:
                contents += _identify(files, folder, scratch, ())
        if wanted != "only shards":
            contents += pictures.find(folders, is_alone=not images_in(contents))
        unpacked = images_in(contents)
        for archive, folder in archives:
            if wanted != "only shards" or not _OFFICIAL_ARCHIVE.search(archive.name):
                contents += _search_archive(archive, folder, unpacked, scratch, wanted)
    return contents


def _may_hold_data(folder: Folder) -> bool:
    is_a_split = bool(splits_in(folder.components[-1]))
    return is_a_split or folder.has_manifest or any(map(formats.has_data_name, folder.names))


def _search_archive(
    archive: Location, folder: Folder, unpacked: list[Images], scratch: Scratch, wanted: Wanted
) -> list[Content]:
    """Unpacking takes time, so an archive is opened only where it may hold part of the data."""
    stem = _ARCHIVE_SUFFIX.sub("", archive.name)
    redundant = unused(Why.REDUNDANT, archive, folder, "is the archive of files that are used")
    if _is_official_archive_of(archive, unpacked):
        return [redundant]
    is_near = not unpacked or data_set_of(redundant) in set(map(data_set_of, unpacked))
    is_named_alike = _CIFAR.match(stem) or any(stem in i.folder.components for i in unpacked)
    is_kept_by_fastai = folder.components[-1] == "archive"  # It always unpacks the whole archive.
    hint = "unpack it, or give it as a source"
    if names_something_else(stem) or not (is_near or (is_named_alike and not is_kept_by_fastai)):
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

    inside = list(read_each([archive], folder, read))
    packed = _summaries(images_in(inside))
    return [redundant] if packed and packed <= _summaries(unpacked) else inside


def _is_official_archive_of(archive: Location, unpacked: list[Images]) -> bool:
    """Keras, torchvision and TFDS keep it. It need not be opened, as an edition must be whole."""
    edition = _OFFICIAL_ARCHIVE.search(archive.name)
    batches = [images.file for images in unpacked if rows.is_batch(images.file)]
    editions = {"10" if "batch" in file.lower_name else "100" for file in batches}
    return edition is not None and edition[1] in editions


def _summaries(files: Iterable[Images]) -> set[object]:
    """Enough of each file to recognise it both inside an archive and outside it."""
    found: set[object] = set()
    for images in files:
        if isinstance(images.part, pictures.Pictures):
            found.add((frozenset(splits_in(images.file.name)), images.part.file_names()))
        else:
            start = images.file.head(CHUNK_BYTES) if images.part.size else b""
            found.add((images.file.name, images.array, images.part.size, hash(start)))
    return found


def _unpack(archive: Location, scratch: Scratch) -> Location:
    from .archives import unpack

    return unpack(archive, scratch)


def _walk(top: Location, top_components: tuple[str, ...]) -> Iterator[Folder]:
    """Yield each folder before its subfolders. Links come last, so that real names are used."""
    storage, entries, visited = top.storage, 0, set()
    waiting = deque([(top, top_components)])
    while waiting:
        place, components = waiting.popleft()
        bare = Folder(place.path, storage, components)
        if (identity := storage.identity(place.path)) in visited:
            yield bare._replace(unread="is a link to a folder that is read")
            continue
        visited.add(identity)
        try:
            subfolders, names = storage.listing(place.path)
        except PermissionError:
            if place == top:
                raise
            yield bare._replace(unread="is a folder that may not be read")
            continue
        entries += len(subfolders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            message = f"has more than {MAX_FOLDER_ENTRIES:,} entries to search"
            raise CifarError(message, "name the folder that holds the data", top.path)
        folder = _folder(place, components, names)._replace(is_empty=not subfolders and not names)
        yield folder
        for name in sorted(filter(_is_searched, subfolders), key=natural_order, reverse=True):
            below = folder.file(name)
            if storage is LOCAL and os.path.islink(below.path):
                waiting.append((below, (*components, name)))
            else:
                waiting.appendleft((below, (*components, name)))


def _is_searched(folder: str) -> bool:
    is_hidden = folder.startswith(".") and folder not in (".keras", ".fastai")
    return not is_hidden and folder.lower() not in _SKIPPED_FOLDERS


def _folder(place: Location, components: tuple[str, ...], names: list[str]) -> Folder:
    names = sorted((name for name in names if not name.startswith(".")), key=natural_order)
    others = [name for name in names if not pictures.is_picture_name(name)]
    joined = "/".join(filter(pictures.is_picture_name, names))
    folder = Folder(place.path, place.storage, components, others, joined)
    is_ours = manifests.NAME in others and manifests.is_ours(folder.file(manifests.NAME))
    return folder._replace(has_manifest=is_ours)
