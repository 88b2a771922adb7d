"""What a conversion does about an earlier run into the same folder that was stopped."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import CifarError
from ..core.hints import option
from ..shards.manifest import NAME, SHARD_NAME, SIDECAR_NAME, Manifest, digest_of
from ..shards.publishing import Output
from ..shards.reading import FINISH
from ..sources.inputs import Input


def command_of(folder: Path, inputs: list[Input], options: list[object]) -> str | None:
    """Text that is equal for equal commands, or None if arrays in memory make that unknown.

    A pattern such as `out/*` matches other files after a swap, so our own files count as one.
    """
    sources: dict[tuple[str | None, str], None] = {}
    for split, content in inputs:
        if not isinstance(content, str):
            return None
        path = Path(content).resolve()
        is_ours = SHARD_NAME.fullmatch(path.name) or SIDECAR_NAME.fullmatch(path.name)
        if path.parent == folder.resolve() and (is_ours or path.name in (NAME, "index")):
            path = path.parent
        sources[split, str(path)] = None
    return ascii([[*sources], options])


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
    exists = [os.path.exists(path) for path in paths]
    if receipt(command, result, only_once=False) in left:
        return not all(exists)
    has_no_receipt = not any(name.endswith((".once", ".receipt")) for name in left)  # as in 0.2.0
    return was_stopped and has_no_receipt and not any(exists)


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
            f"convert again from the original source, with {option('overwrite')}. If there is "
            "none, copy the shards that are left into a new folder, and verify them there",
            error.file,
        ) from None
