"""Write files into a hidden folder, the stage, and then swap them into the output folder.

The swap starts by replacing the manifest with one marked unfinished, which readers refuse and
which lists every file of ours, old and new. From then on the staged files may be the user's only
copy, so the swap is never undone. If it stops, the next run finishes it.
"""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..core.errors import CifarError, errors_about
from ..core.messages import listed
from ..core.names import STANDARD_SPLITS
from ..records import compression
from ..system.disk import created, locked, sync_folder, write_synced
from ..system.storage import Location
from . import manifest as manifests
from .manifest import SHARD_NAME, Manifest, digest_of

STAGE = ".cifar2tfrecord-staging"
LOCK = ".cifar2tfrecord-lock"

_UNFINISHED_MANIFEST = "unfinished.json"

_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # No system has all four.


class Output:
    """The output folder, while this run holds its lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Each run has its own stage. If a frozen run loses its lock, the next one removes that
        # stage, and so the frozen run can publish nothing when it wakes.
        self.stage = folder / f"{STAGE}-{os.urandom(4).hex()}"
        self.old_stages = [folder / name for name in os.listdir(folder) if name.startswith(STAGE)]
        self.manifest = manifests.read(str(folder))
        self.keeps_stage = False

    def finish_stopped_swap(self) -> bool:
        """Return True if a swap was stopped, and all of its files were found and put in place."""
        stopped = self.manifest or self._staged_manifest()
        if not stopped or (self.manifest and not self.manifest.unfinished):
            return False
        changed = {}
        for name, digest in stopped.digests().items():
            # A stage may hold a later run's half-written file of the same name.
            copies = (folder / name for folder in (self.folder, *self.old_stages))
            intact = next((copy for copy in copies if _has_digest(copy, digest)), None)
            if intact is None:
                return False
            if intact != self.folder / name:
                changed[name] = intact
        finished = stopped._replace(unfinished=[])
        self._refuse_linked_folders({*stopped.files(), *stopped.unfinished})
        write_synced(self.stage / manifests.NAME, [finished.to_bytes()])
        with postponed_signals():
            self._swap(finished, sorted({*stopped.unfinished} - {*stopped.files()}), changed)
        return True

    def remove_old_stages(self) -> None:
        """What is left of a swap that could not be finished stays until a new set replaces it."""
        if not (self.manifest and self.manifest.unfinished):
            while self.old_stages:
                shutil.rmtree(self.old_stages.pop())

    def publish(self, new: Manifest, keep_if_stopped: bool) -> None:
        """Swap the staged files in. With `keep_if_stopped`, a signal leaves the stage behind."""
        old, out, stage = self.manifest, self.folder, self.stage
        ours = {*old.files(), *old.unfinished} if old else set()
        self._refuse_foreign_files(new, ours | ({manifests.NAME} if old else set()))
        outdated = sorted(ours.difference(new.files()))
        changed = {name: stage / name for name in new.files() if not self._is_unchanged(name)}
        if old == new and not changed:
            return
        for name in [*outdated, *changed, manifests.NAME]:
            _refuse_if_open(out / name)
        for name in {*new.files()} - {*changed}:
            (stage / name).unlink()

        # Both are written first, so that the swap itself needs no room on the disk.
        unfinished = new._replace(unfinished=sorted(ours.union(new.files())))
        write_synced(stage / _UNFINISHED_MANIFEST, [unfinished.to_bytes()])
        write_synced(stage / manifests.NAME, [new.to_bytes()])
        for folder in {out, stage, *(path.parent for path in changed.values())}:
            sync_folder(folder)
        with postponed_signals():
            self.keeps_stage = True
            os.replace(stage / _UNFINISHED_MANIFEST, out / manifests.NAME)
            sync_folder(out)
            self._swap(new, outdated, changed)
            self.keeps_stage = keep_if_stopped

    def _swap(self, new: Manifest, outdated: list[str], changed: dict[str, Path]) -> None:
        out = self.folder
        for name, staged in changed.items():
            if (out / name).parent != out:
                (out / name).parent.mkdir(exist_ok=True)
            os.replace(staged, out / name)
        for name in outdated:
            (out / name).unlink(missing_ok=True)
        for folder in {(out / name).parent for name in outdated} - {out}:
            with suppress(OSError):  # It may still hold files of ours, or the user's.
                folder.rmdir()
        for folder in {(out / name).parent for name in new.files()}:
            sync_folder(folder)
        os.replace(self.stage / manifests.NAME, out / manifests.NAME)
        sync_folder(out)
        self.manifest = new

    def _staged_manifest(self) -> Manifest | None:
        """Find the manifest of a stopped swap, if the user has deleted the one in the folder."""
        if not os.path.lexists(self.folder / manifests.NAME):
            for stage in self.old_stages:
                if not (stage / _UNFINISHED_MANIFEST).exists():  # Its swap had begun.
                    with suppress(CifarError):
                        if staged := manifests.read(str(stage)):
                            return staged
        return None

    def _refuse_foreign_files(self, new: Manifest, ours: set[str]) -> None:
        """Refuse to replace what we did not write, or to leave foreign shards among our own."""
        needed = {*new.files(), manifests.NAME}
        # An identical file is no loss, which lets a run restore a deleted manifest.
        taken = {name for name in needed - ours if os.path.lexists(self.folder / name)}
        foreign = {name for name in taken if not self._is_unchanged(name)}
        for name in set(os.listdir(self.folder)) - needed - ours:
            shard = SHARD_NAME.fullmatch(name)
            if shard and shard[1] in (*STANDARD_SPLITS, *new.splits):
                foreign.add(name)
        self._refuse(foreign | {name for name in ours if (self.folder / name).is_dir()})
        self._refuse_linked_folders(needed | ours)

    def _refuse_linked_folders(self, names: set[str]) -> None:
        folders = {(self.folder / name).parent for name in names} - {self.folder}
        self._refuse({folder.name for folder in folders if folder.is_symlink() or folder.is_file()})

    def _refuse(self, foreign: set[str]) -> None:
        if foreign:
            raise CifarError(
                f"has {listed(sorted(foreign))}, which cifar2tfrecord has no record of writing",
                "move that away or choose another folder; only our own files are ever replaced",
                str(self.folder),
            )

    def _is_unchanged(self, name: str) -> bool:
        existing, staged = self.folder / name, self.stage / name
        if not existing.is_file() or existing.is_symlink() or not staged.exists():
            return False
        return Location(str(existing)).has_bytes_of(Location(str(staged)))


@contextmanager
def writing_to(folder: Path) -> Iterator[Output]:
    """Lock the folder and make an empty stage. A new folder that stays empty is removed again."""
    busy = CifarError("another conversion is writing here", "wait for it", str(folder))
    with errors_about(), created(folder), locked(folder / LOCK, busy):
        output = Output(folder)
        try:
            output.stage.mkdir()
            yield output
        except BaseException:
            if not output.keeps_stage:
                shutil.rmtree(output.stage, ignore_errors=True)
            raise
        with postponed_signals():
            output.remove_old_stages()
            shutil.rmtree(output.stage)


def _has_digest(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    chunks = Location(str(path)).chunks()
    if path.name.endswith(".gz"):
        chunks = compression.decompress(chunks, compression.GZIP)
    try:
        return digest_of(chunks) == digest
    except CifarError:
        return False


def _refuse_if_open(path: Path) -> None:
    """Windows cannot replace an open file. Renaming a file to itself is a harmless test of that."""
    try:
        os.rename(path, path)
    except FileNotFoundError:
        pass
    except PermissionError as error:
        message = f"cannot be replaced, probably as another program has it open ({error.strerror})"
        raise CifarError(message, "close it and try again; nothing changed", str(path)) from error


@contextmanager
def postponed_signals() -> Iterator[None]:
    """Handle Ctrl-C and the other signals that stop a program only after the block has ended."""
    arrived: list[int] = []
    # Python lets only the main thread set handlers, and interrupts no other thread.
    names = _STOPPING if threading.current_thread() is threading.main_thread() else ()
    try:
        with ExitStack() as handlers:
            for name in names:
                number = getattr(signal, name, None)
                if number and (handler := signal.getsignal(number)) is not None:
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: arrived.append(number))
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)
