"""Swap staged files into the output folder so that no fault leaves a believable half.

The manifest is first replaced by one marked unfinished, which readers refuse and which lists
every file of ours, old and new. So a later run always knows what it may delete.
"""

import filecmp
import os
from contextlib import suppress
from pathlib import Path

from ..core.errors import CifarError
from ..core.text import listed
from ..system.disk import sync_folder, write_synced
from . import manifest as manifests
from .manifest import SHARD_NAME, Manifest


def publish(stage: Path, out: Path, new: Manifest, overwrite: bool) -> None:
    old = manifests.read(str(out))
    if old and not old.unfinished and old != new and not overwrite:
        message = "already holds a conversion of other data, or with other options"
        raise CifarError(message, "--overwrite replaces it, and keeps your other files", str(out))
    ours = {*old.files(), *old.unfinished} if old else set()
    _refuse_strangers(stage, out, new, ours | ({manifests.NAME} if old else set()))

    _replace_manifest(stage, out, new._replace(unfinished=sorted(ours.union(new.files()))))
    for name in sorted(ours.difference(new.files())):
        (out / name).unlink(missing_ok=True)
    folders = {(out / name).parent for name in new.files()}
    for folder in folders:
        folder.mkdir(exist_ok=True)
    for name in new.files():
        os.replace(stage / name, out / name)
    for folder in folders:
        sync_folder(folder)
    for folder in {(out / name).parent for name in ours} - folders:
        with suppress(OSError):  # The user may keep files there too.
            folder.rmdir()
    _replace_manifest(stage, out, new)


def _refuse_strangers(stage: Path, out: Path, new: Manifest, ours: set[str]) -> None:
    """Refuse to replace what we did not write, or to leave foreign shards among our own."""
    needed = {*new.files(), manifests.NAME}
    strangers = {name for name in needed - ours if _differs(out / name, stage / name)}
    strangers |= set(filter(SHARD_NAME.fullmatch, os.listdir(out))) - needed - ours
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


def _differs(existing: Path, staged: Path) -> bool:
    """An identical file is safe to replace, which lets a run restore a deleted manifest."""
    if not os.path.lexists(existing):
        return False
    return (
        existing.is_symlink()
        or not staged.exists()
        or not filecmp.cmp(existing, staged, shallow=False)
    )


def _replace_manifest(stage: Path, out: Path, manifest: Manifest) -> None:
    write_synced(stage / manifests.NAME, [manifest.to_bytes()])
    os.replace(stage / manifests.NAME, out / manifests.NAME)
    sync_folder(out)
