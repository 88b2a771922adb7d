"""Keep two runs from working in one place, also on mounts that have no locks."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from ..core.errors import CifarError
from .disk import UNSUPPORTED

LEASE_SECONDS = 15.0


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


def _lease(path: str) -> "filelock.SoftFileLease":  # In quotes, as it is slow to import.
    """A lock file that its holder keeps renewing. We wait long enough to see a renewal."""
    return filelock.SoftFileLease(path, lease_duration=LEASE_SECONDS, timeout=1.5 * LEASE_SECONDS)
