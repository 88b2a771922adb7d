"""A locked, hidden folder inside the output, where files are written before anyone sees them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from ..core.errors import CifarError, blaming
from ..system.disk import created

STAGE = ".cifar2tfrecord-staging"
LOCK = ".cifar2tfrecord-lock"


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield an empty stage. Afterwards it is gone, as is `out` if it is new and still empty."""
    stage = out / STAGE
    with blaming(), created(out), _locked(out):
        if stage.exists():  # left by a run that was killed
            shutil.rmtree(stage)
        try:
            stage.mkdir()
            yield stage
        except BaseException:
            shutil.rmtree(stage, ignore_errors=True)
            raise
        shutil.rmtree(stage)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    try:
        with filelock.FileLock(out / LOCK, timeout=0):
            try:
                yield
            finally:
                with suppress(OSError):
                    (out / LOCK).unlink()
    except filelock.Timeout:
        raise CifarError("another conversion is writing here", "wait for it", str(out)) from None
