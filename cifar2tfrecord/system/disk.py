"""Write to a disk safely: sync what is written, and lock out a second run."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from ..core.errors import CifarError, errors_about

Chunks = Iterable[bytes | memoryview]
Write = Callable[[Path, Chunks], None]

_SYNC_THREADS = 4

# Mounts give these errors for an operation that they lack. 524 is the kernel's own ENOTSUPP.
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, 524)

LEASE_SECONDS = 15.0


def write_synced(path: Path, chunks: Chunks) -> None:
    _write(path, chunks)
    sync_file(path)


@contextmanager
def syncing_in_background() -> Iterator[Write]:
    """Yield a function that writes a file and leaves the wait for the disk to another thread."""
    syncs: list[Future[None]] = []
    pool = ThreadPoolExecutor(_SYNC_THREADS)

    def write(path: Path, chunks: Chunks) -> None:
        _write(path, chunks)
        syncs.append(pool.submit(sync_file, path))

    try:
        yield write
        for sync in syncs:
            sync.result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def created(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and afterwards remove the new ones that are still empty."""
    if folder.exists() and not folder.is_dir():
        raise CifarError(
            "is a file, expected a folder", "the output folder comes last", str(folder)
        )
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path in new:
            with suppress(OSError):
                path.rmdir()


def sync_file(path: Path) -> None:
    with errors_about(path):
        _sync(path, os.O_WRONLY)


def sync_folder(folder: Path) -> None:
    """Make renames durable. Windows cannot open a folder."""
    with errors_about(folder), suppress(PermissionError):
        _sync(folder, os.O_RDONLY)


def _write(path: Path, chunks: Chunks) -> None:
    with errors_about(path), path.open("wb") as stream:
        stream.writelines(chunks)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, busy: CifarError) -> Iterator[None]:
    """Hold the lock file `path`, or raise `busy`."""
    with ExitStack() as held:
        try:
            try:
                held.enter_context(_system_lock(path))
            except OSError as error:
                if error.errno not in (errno.ENOLCK, *UNSUPPORTED):
                    raise
                path.unlink(missing_ok=True)
                held.enter_context(_lease(f"{path}-lease"))
        except filelock.Timeout:
            raise busy from None
        yield


@contextmanager
def _system_lock(path: Path) -> Iterator[None]:
    """The operating system releases this lock if we are killed."""
    with filelock.FileLock(path, timeout=0, fallback_to_soft=False):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there filelock removes it afterwards.
                path.unlink()


def _lease(path: str) -> filelock.SoftFileLease:
    """A lock file that its holder keeps renewing. We wait long enough to see a renewal."""
    return filelock.SoftFileLease(path, lease_duration=LEASE_SECONDS, timeout=1.5 * LEASE_SECONDS)
