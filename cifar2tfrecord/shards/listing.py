"""The shards of one folder, by its manifest or by their names, missing ones included."""

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..core.errors import CifarError, OnFault, blaming, fail
from ..core.text import listed, natural_order
from ..records import filetypes
from ..system.storage import LOCAL, File, Storage, absent, files_in
from . import manifest as manifests
from . import naming
from .manifest import SIDECAR_NAME, Manifest
from .reading import Shard

FINISH = (
    "run the same convert command again. It finishes from the files that are already written, "
    "and needs no source"
)
_MOVE_IT = "move it out of the folder, where a pattern would mix it into the data"


class Listing(NamedTuple):
    folder: str
    manifest: Manifest | None
    whole_folder: bool
    every_shard: list[Shard]
    shards: list[Shard]  # all but those that are there and were not chosen
    strays: list[CifarError]  # These would mislead a pattern, and do not stop a loader.


def list_shards(
    folder: str, chosen: Collection[str] | None, storage: Storage, on_fault: OnFault = fail
) -> Listing:
    """Those `chosen` by name, or all of them."""
    manifest = _read_manifest(folder, storage, on_fault)
    strays: list[CifarError] = []
    with blaming(folder or "."):
        subfolders, files = storage.listing(folder)
        present = set(files)
        if manifest:
            every_shard = list(_listed_in(manifest, folder, storage))
            unlisted = {*filter(naming.is_shard_like, present), *(chosen or ())}
            for name in sorted(unlisted - {shard.file.name for shard in every_shard}):
                path = storage.join(folder, name)
                fault = CifarError("is not in the manifest beside it", _MOVE_IT, path)
                (on_fault if name in (chosen or ()) else strays.append)(fault)
        else:
            names = _shard_names(folder, storage) if chosen is None else chosen
            every_shard = list(_named(names, folder, storage, on_fault))
    skipped = set() if chosen is None else present.difference(chosen)
    shards = [shard for shard in every_shard if shard.file.name not in skipped]
    if chosen is None and not shards:
        found = f"it has {listed(sorted(subfolders + files))}"
        hint = "give the folder that cifar2tfrecord convert wrote"
        on_fault(CifarError(f"holds no shards; {found}", hint, folder or "."))
    return Listing(folder, manifest, chosen is None, every_shard, shards, strays)


def list_paths(paths: list[tuple[str | None, str]], on_fault: OnFault) -> list[Listing]:
    """For each folder that the local paths name or lie in. Each path may state a split."""
    chosen: dict[str, set[str] | None] = {}
    stated = {}
    for split, path in [pair for pair in paths if not is_companion(pair[1], LOCAL)] or paths:
        folder, name = os.path.split(path)
        stated[path] = split
        if LOCAL.is_folder(path):
            chosen[path] = None
        elif not LOCAL.is_file(path):
            on_fault(absent(path, LOCAL))
        elif name == manifests.NAME:
            chosen[folder] = None
        elif (names := chosen.setdefault(folder, set())) is not None:
            names.add(name)
    listings = [list_shards(folder, names, LOCAL, on_fault) for folder, names in chosen.items()]
    for listing in listings:
        for shard in listing.every_shard:
            shard.split = shard.split or stated.get(shard.name) or stated.get(listing.folder)
    return [listing for listing in listings if listing.shards]


def holds_shards(folder: str, storage: Storage) -> bool:
    return bool(manifests.read(folder, storage) or _shard_names(folder, storage))


def is_shard(file: File) -> bool:
    if "tfevents" in file.name:  # TensorBoard's logs are TFRecords too.
        return False
    if naming.is_shard_like(file.name):
        return True
    if not file.storage.is_file(file.path):
        return False
    return filetypes.identify(file.head(filetypes.HEAD_BYTES)) == filetypes.TFRECORD


def is_companion(path: str, storage: Storage) -> bool:
    """What `out/*` brings along with the shards."""
    folder, name = os.path.split(path)
    if name == "index":
        return storage.is_file(storage.join(folder, manifests.NAME))
    return name == manifests.NAME or bool(SIDECAR_NAME.fullmatch(name))


def _shard_names(folder: str, storage: Storage) -> list[str]:
    return [file.name for file in files_in(folder, storage) if is_shard(file)]


def _read_manifest(folder: str, storage: Storage, on_fault: OnFault) -> Manifest | None:
    try:
        manifest = manifests.read(folder, storage)
    except CifarError as fault:
        on_fault(fault)
        return None
    if manifest and manifest.unfinished:
        message = "a conversion into this folder did not finish"
        on_fault(CifarError(message, FINISH, storage.join(folder, manifests.NAME)))
    return manifest


def _listed_in(manifest: Manifest, folder: str, storage: Storage) -> Iterator[Shard]:
    for split, entries in manifest.splits.items():
        for entry in entries:
            shard = Shard(File(storage.join(folder, entry.file), storage), entry)
            shard.split, shard.class_names = split, manifest.class_names
            shard.choices = manifest.choices
            yield shard


def _named(
    names: Collection[str], folder: str, storage: Storage, on_fault: OnFault
) -> Iterator[Shard]:
    belonging, stale = naming.whole_series(names)
    for name in sorted(belonging | stale, key=natural_order):
        path = storage.join(folder, name)
        if name in stale:
            message = "does not belong to the series of shards beside it"
            on_fault(CifarError(message, "it is probably stale", path))
        elif original := naming.original_of(name, belonging):
            on_fault(CifarError(f"looks like a copy of {original}", _MOVE_IT, path))
        else:
            yield Shard(File(path, storage))
