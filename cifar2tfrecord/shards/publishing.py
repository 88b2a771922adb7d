"""Swap staged files into the output folder so that no fault leaves a believable half.

The manifest is first replaced by one marked unfinished, which readers refuse and which lists
every file of ours, old and new. So a later run always knows what it may delete.
"""

import os
from contextlib import suppress
from pathlib import Path

from ..core.errors import CifarError
from ..core.splits import STANDARD_SPLITS
from ..core.text import listed
from ..system.disk import sync_folder, write_synced
from ..system.storage import File
from . import manifest as manifests
from .manifest import SHARD_NAME, Manifest


def publish(stage: Path, out: Path, new: Manifest, overwrite: bool) -> None:
    old = manifests.read(str(out))
    if old and not old.unfinished and not old.same_data(new) and not overwrite:
        message = "already holds a conversion of other data, or with other options"
        raise CifarError(message, "--overwrite replaces it, and keeps your other files", str(out))
    ours = {*old.files(), *old.unfinished} if old else set()
    _refuse_strangers(stage, out, new, ours | ({manifests.NAME} if old else set()))

    outdated = sorted(ours.difference(new.files()))
    changed = [name for name in new.files() if not _is_same(out / name, stage / name)]
    if old == new and not changed:
        return
    for name in [*outdated, *changed, manifests.NAME]:
        _refuse_if_held(out / name)
    _replace_manifest(stage, out, new._replace(unfinished=sorted(ours.union(new.files()))))
    _swap(stage, out, outdated, changed)
    _replace_manifest(stage, out, new)


def _swap(stage: Path, out: Path, outdated: list[str], changed: list[str]) -> None:
    for name in outdated:
        (out / name).unlink(missing_ok=True)
    folders = {(out / name).parent for name in changed}
    for folder in folders:
        folder.mkdir(exist_ok=True)
    for name in changed:
        os.replace(stage / name, out / name)
    for folder in folders:
        sync_folder(folder)
    for folder in {(out / name).parent for name in outdated} - {out}:
        with suppress(OSError):  # It may still hold files of ours, or the user's.
            folder.rmdir()


def _refuse_if_held(path: Path) -> None:
    """Windows cannot replace an open file. Renaming it to itself asks, and changes nothing."""
    try:
        os.rename(path, path)
    except FileNotFoundError:
        pass
    except PermissionError as error:
        message = f"cannot be replaced, probably as another program has it open ({error.strerror})"
        raise CifarError(message, "close it and try again; nothing changed", str(path)) from error


def _refuse_strangers(stage: Path, out: Path, new: Manifest, ours: set[str]) -> None:
    """Refuse to replace what we did not write, or to leave foreign shards among our own."""
    needed = {*new.files(), manifests.NAME}
    # An identical file is no loss, which lets a run restore a deleted manifest.
    taken = {name for name in needed - ours if os.path.lexists(out / name)}
    strangers = {name for name in taken if not _is_same(out / name, stage / name)}
    for name in set(os.listdir(out)) - needed - ours:
        shard = SHARD_NAME.fullmatch(name)
        if shard and shard[1] in (*STANDARD_SPLITS, *new.splits):
            strangers.add(name)
    strangers |= {name for name in ours if (out / name).is_dir()}
    for folder in {os.path.dirname(name) for name in needed | ours} - {""}:
        if (out / folder).is_symlink() or (out / folder).is_file():
            strangers.add(folder)
    if strangers:
        raise CifarError(
            f"has {listed(sorted(strangers))}, which cifar2tfrecord has no record of writing",
            "move that away or choose another folder; --overwrite replaces only our own files",
            str(out),
        )


def _is_same(existing: Path, staged: Path) -> bool:
    if not existing.is_file() or existing.is_symlink() or not staged.exists():
        return False
    return File(str(existing)).has_bytes_of(File(str(staged)))


def _replace_manifest(stage: Path, out: Path, manifest: Manifest) -> None:
    write_synced(stage / manifests.NAME, [manifest.to_bytes()])
    os.replace(stage / manifests.NAME, out / manifests.NAME)
    sync_folder(out)
