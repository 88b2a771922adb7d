"""What a conversion does about an earlier run into the same folder that was stopped."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import CifarError
from ..shards.digest import digest_of
from ..shards.listing import FINISH
from ..shards.manifest import Manifest
from ..shards.publishing import Output


def receipt(command: str | None, result: Manifest, only_once: bool) -> str:
    """The name of an empty file in the stage, which says what command made what result."""
    digest = digest_of([ascii([command, sorted(result.digests().items())]).encode()])
    return f"{digest}.once" if only_once else f"{digest}.receipt"


def finish_stopped_run(output: Output, command: str | None, paths: list[str]) -> bool:
    """Finish any swap that was stopped. Returns whether that is all that this command asks for."""
    was_stopped = output.finish_stopped_swap()
    result = output.manifest
    if not (command and result and output.old_stages) or result.unfinished:
        return False
    left = {name for stage in output.old_stages for name in os.listdir(stage)}
    if receipt(command, result, only_once=True) in left:
        return True
    is_from_older_release = was_stopped and not any(n.endswith((".once", ".receipt")) for n in left)
    is_same_command = is_from_older_release or receipt(command, result, only_once=False) in left
    return is_same_command and not all(map(os.path.exists, paths))


@contextmanager
def explaining_lost_swap(old: Manifest | None) -> Iterator[None]:
    """Readers say to run the command again, which is no help once that has been tried."""
    try:
        yield
    except CifarError as error:
        if not (old and old.unfinished and error.hint == FINISH):
            raise
        raise CifarError(
            "a conversion into this folder did not finish, and some of the files that it had "
            "written are gone",
            "convert again from the original source. If there is none, copy the shards that are "
            "left into another folder, without the manifest, and verify them there",
            error.file,
        ) from None
