"""From the paths that a user gives to the shards of each split, missing ones included."""

import os
from collections.abc import Mapping

from ..core.dataset import Dataset, Paths, path_list
from ..core.errors import CifarError, blaming
from ..core.text import listed
from ..system.storage import LOCAL, Storage
from . import manifest as manifests
from . import naming
from .manifest import SIDECAR_NAME, Entry, Manifest
from .reading import Shard, holds_records


class ShardSet(Dataset[Shard]):
    """The shards of one folder: those `chosen` by name, or all of them.

    A shard that should be there and is not is listed all the same, and fails when it is read.
    """

    def __init__(self, folder: str, chosen: set[str] | None, storage: Storage) -> None:
        self.folder, self.storage, self.whole_folder = folder, storage, chosen is None
        self.faults: list[CifarError] = []  # These stop a loader.
        self.strays: list[CifarError] = []  # These would only mislead a pattern.
        self.manifest = self._read_manifest()
        with blaming(folder):
            present = set(storage.names(folder))
        if self.manifest:
            entries = self._listed_entries(self.manifest, present, chosen or set())
        else:
            entries = self._named_entries(
                set(shard_names(folder, storage)) if chosen is None else chosen
            )

        class_names = self.manifest.class_names if self.manifest else {}
        skipped = set() if chosen is None else {self.path(name) for name in present - chosen}
        self.every_shard = {
            split: [
                Shard(self.path(name), storage, entry, class_names) for name, entry in files.items()
            ]
            for split, files in entries.items()
        }
        splits = {
            split: [shard for shard in shards if shard.name not in skipped]
            for split, shards in self.every_shard.items()
        }
        super().__init__({split: shards for split, shards in splits.items() if shards}, class_names)
        if not self.splits and not self.faults:
            found = f"it has {listed(sorted(present))}" if present else "it is empty"
            hint = "give the folder that cifar2tfrecord convert wrote"
            self.faults.append(CifarError(f"holds no shards; {found}", hint, folder or "."))

    def path(self, name: str) -> str:
        return self.storage.join(self.folder, name)

    def _read_manifest(self) -> Manifest | None:
        try:
            manifest = manifests.read(self.folder, self.storage)
        except CifarError as fault:
            self.faults.append(fault)
            return None
        if manifest and manifest.unfinished:
            message = "a conversion into this folder did not finish"
            self.faults.append(CifarError(message, "run convert again", self.path(manifests.NAME)))
        return manifest

    def _listed_entries(
        self, manifest: Manifest, present: set[str], chosen: set[str]
    ) -> Mapping[str, Mapping[str, Entry | None]]:
        unlisted = {*filter(naming.is_shard_like, present), *chosen} - {*manifest.shard_files()}
        for name in sorted(unlisted):
            hint = "move it out of the folder, where a pattern would mix it into the data"
            fault = CifarError("is not in the manifest beside it", hint, self.path(name))
            (self.faults if name in chosen else self.strays).append(fault)
        return {split: {e.file: e for e in entries} for split, entries in manifest.splits.items()}

    def _named_entries(self, names: set[str]) -> Mapping[str, Mapping[str, Entry | None]]:
        belonging, stale = naming.whole_series(names)
        for name in sorted(stale):
            message = "does not belong to the series of shards beside it"
            self.faults.append(CifarError(message, "it is probably stale", self.path(name)))
        return {split: dict.fromkeys(files) for split, files in naming.by_split(belonging).items()}


def find_shard_sets(paths: Paths, storage: Storage = LOCAL) -> list[ShardSet | CifarError]:
    """A fault for each wrong path, then a set for each folder that the paths name or lie in."""
    names = path_list(paths)
    faults = []
    chosen: dict[str, set[str] | None] = {}
    for path in [path for path in names if not _is_companion(path)] or names:
        folder, name = os.path.split(path)
        if storage.is_folder(path):
            chosen[path] = None
        elif not storage.is_file(path):
            faults.append(_absent(path, storage))
        elif name == manifests.NAME:
            chosen[folder] = None
        elif (files := chosen.setdefault(folder, set())) is not None:
            files.add(name)
    return [*faults, *(ShardSet(folder, files, storage) for folder, files in chosen.items())]


def open_shards(paths: Paths, storage: Storage = LOCAL) -> ShardSet:
    """The one set of shards at `paths`, for jobs that stop at the first fault."""
    first, *others = find_shard_sets(paths, storage)
    if isinstance(first, CifarError):
        raise first
    if others:
        raise CifarError("the shards are in several folders", "give one folder at a time")
    if first.faults:
        raise first.faults[0]
    return first


def leads_to_shards(path: str) -> bool:
    """Whether a local path is a shard or a folder of them, as against a source."""
    if not os.path.isdir(path):
        return _is_shard(path, LOCAL)
    with blaming(path):
        return bool(manifests.read(path) or shard_names(path, LOCAL))


def shard_names(folder: str, storage: Storage) -> list[str]:
    # TensorBoard's logs are TFRecords too.
    names = [n for n in storage.names(folder) if not n.startswith(".") and "tfevents" not in n]
    return [name for name in names if _is_shard(storage.join(folder, name), storage)]


def _is_shard(path: str, storage: Storage) -> bool:
    named_so = naming.is_shard_like(os.path.basename(path))
    return storage.is_file(path) and (named_so or holds_records(path, storage))


def _is_companion(path: str) -> bool:
    """What `out/*` brings along with the shards."""
    name = os.path.basename(path)
    return name in (manifests.NAME, "index") or bool(SIDECAR_NAME.fullmatch(name))


def _absent(path: str, storage: Storage) -> CifarError:
    parent = os.path.dirname(path.rstrip("/"))
    if not storage.is_folder(parent or "."):
        return CifarError("does not exist", file=path)
    with blaming(parent):
        visible = sorted(name for name in storage.names(parent) if not name.startswith("."))
    return CifarError("does not exist", f"{parent or 'this folder'} has {listed(visible)}", path)
