"""A locked, hidden folder inside the output, where files are written before anyone sees them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import CifarError, blaming
from ..system.disk import created
from ..system.locking import locked

STAGE = ".cifar2tfrecord-staging"
LOCK = ".cifar2tfrecord-lock"


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield an empty stage. Afterwards it is gone, as is `out` if it is new and still empty."""
    busy = CifarError("another conversion is writing here", "wait for it", str(out))
    # A run that slept through its lease finds its own stage gone, and so can publish nothing.
    stage = out / f"{STAGE}-{os.urandom(4).hex()}"
    with blaming(), created(out), locked(out / LOCK, busy):
        for name in os.listdir(out):
            if name.startswith(STAGE):  # left by a run that was killed
                shutil.rmtree(out / name)
        try:
            stage.mkdir()
            yield stage
        except BaseException:
            shutil.rmtree(stage, ignore_errors=True)
            raise
        shutil.rmtree(stage)
