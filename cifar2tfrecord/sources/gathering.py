"""From paths to parts: files as they are named, and folders and archives by a search."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from ..core.block import ClassNames
from ..core.dataset import Part
from ..core.errors import CifarError, blaming
from ..core.splits import file_of, is_only_a_split, said_by
from ..core.text import listed, natural_order
from ..records import filetypes
from ..shards import manifest as manifests
from ..shards.listing import holds_shards, is_companion, is_shard
from ..system.scratch import Scratch
from ..system.storage import File, absent, files_in
from . import refusals
from .archives import unpack
from .choosing import Kinds
from .classnames import NAMES_FILES, names_among
from .formats import ARCHIVES, FORMATS, PICTURES, kind_of
from .search import search


def gather(
    files: Sequence[File], split: str | None, scratch: Scratch, prefer_shards: bool
) -> Iterator[Part]:
    """The parts of the paths that were given for one `split`, or for none."""
    named: Kinds = {}
    names_files = [file for file in files if file.role in NAMES_FILES]
    for file in _worth_reading(files):
        if file.name == manifests.NAME:
            whole = {File(file.folder or ".", file.storage): filetypes.TFRECORD}
            yield from _as_one_split(_read(whole, [], None, scratch), split, file.path)
            continue
        kind = None if _is_folder(file) else kind_of(file)
        if file in named:
            raise refusals.named_twice(file.path)
        if kind and kind not in ARCHIVES:
            named[file] = kind
            continue
        yield from _read(named, names_files, split, scratch)
        named = {}
        found = _found_in(unpack(file, scratch) if kind else file, split, scratch, prefer_shards)
        parts = _read(found, names_files, None, scratch)
        yield from _as_one_split(parts, split, file.path)
    yield from _read(named, names_files, split, scratch)


def _is_folder(file: File) -> bool:
    return file.storage.is_folder(file.path)


def _worth_reading(files: Sequence[File]) -> list[File]:
    """A shell's `*` brings the class names, the readme and our own sidecars too."""
    for file in files:
        if not _is_folder(file) and not file.storage.is_file(file.path):
            raise absent(file.path, file.storage)
    kept = [
        file
        for file in files
        if _is_folder(file) or file.role not in {*NAMES_FILES, "readme.html"}
        if not is_companion(file.path, file.storage)
    ]
    used = {file.folder for file in kept if is_shard(file)}
    kept = [f for f in files if f.name == manifests.NAME and f.folder not in used] + kept
    if not kept:
        raise CifarError("holds no images", "name the data's files, or their folder", files[0].path)
    return kept


def _found_in(folder: File, split: str | None, scratch: Scratch, prefer_shards: bool) -> Kinds:
    with blaming(folder.path):
        if prefer_shards and holds_shards(folder.path, folder.storage):
            return {folder: filetypes.TFRECORD}
        return search(folder, scratch, stated=bool(split))


def _read(found: Kinds, names_files: list[File], split: str | None, scratch: Scratch) -> list[Part]:
    """Files whose split is stated keep the order that they were given in."""
    files = list(found) if split else sorted(found, key=_natural)
    by_kind = defaultdict(list)
    for file in files:
        if found[file] not in FORMATS:
            raise refusals.unusable(file.path, found[file])
        by_kind[found[file]].append(file)

    @cache
    def names_in(folder: str, keys: tuple[str, ...]) -> ClassNames:
        storage = files[0].storage
        above = os.path.dirname(folder)
        in_a_split = is_only_a_split(os.path.basename(folder)) and storage.is_folder(above or ".")
        beside = (files_in(above, storage) if in_a_split else []) + files_in(folder, storage)
        return names_among([*beside, *names_files], keys)

    parts = []
    for kind, some in by_kind.items():
        for part in FORMATS[kind].read(some, scratch):
            if not part.class_names and kind != PICTURES:
                part.class_names = names_in(os.path.dirname(file_of(part.name)), part.keys)
            parts.append(part)
    by_file: dict[str, list[Part]] = {file.path: [] for file in files}
    for part in parts:
        by_file.setdefault(file_of(part.name), []).append(part)
    return [part for path, some in by_file.items() for part in _as_one_split(some, split, path)]


def _natural(file: File) -> tuple[str, str]:
    return natural_order(file.role), natural_order(file.path)


def _as_one_split(parts: list[Part], split: str | None, path: str) -> list[Part]:
    if split:
        said = {name for p in parts for name in ([p.split] if p.split else said_by(p.name))}
        if len(parts) > 1 and len(said) > 1:
            message = f"holds the splits {listed(sorted(said))}, and was given as {split} alone"
            raise CifarError(message, "give it with no name, or name its files one by one", path)
        for part in parts:
            part.split = split
    return parts
