"""Which of the files in one place make its data set. None with records in it is passed over."""

from collections.abc import Iterable, Sequence

from ..core.errors import CifarError
from ..core.splits import is_only_a_split, own_split, said_by
from ..records import filetypes
from ..shards import naming
from ..system.storage import File
from . import refusals
from .classnames import NAMES_FILES
from .editions import missing_from
from .formats import FORMATS, ROWS, SUFFIXES, kind_of

Kinds = dict[File, str]


def with_images(files: Iterable[File]) -> Kinds:
    """What cannot be read is an error if it is named like data, and otherwise passed over."""
    found = {}
    for file in files:
        named_so = file.role.endswith(SUFFIXES)
        if file.role in NAMES_FILES or not (named_so or file.storage.is_file(file.path)):
            continue
        try:
            kind = kind_of(file)
        except CifarError:
            if named_so:
                raise
            continue
        if kind in FORMATS and FORMATS[kind].holds_images(file):
            found[file] = kind
        elif kind not in FORMATS and named_so and is_only_a_split(file.name.partition(".")[0]):
            found[file] = kind  # such as a web page saved as val.bin, to be refused
    return found


def whole_edition(place: str, batches: Sequence[File], others: Kinds, stated: bool) -> Kinds:
    """The batches, and the files beside them that add a split. Refuses a gap or a stranger."""
    _refuse_duplicates(batches)
    supplied = {split for batch in batches for split in said_by(batch.path)}
    extras = {f: kind for f, kind in others.items() if _is_extra(f, kind, batches, supplied)}
    added = {split for file in extras for split in said_by(file.path, apart=True)} - supplied
    missing = [
        name
        for name in missing_from(batches)
        # A split that is wholly absent is no gap if other files have it, or only one is asked for.
        if said_by(name) <= supplied or not (stated or said_by(name) <= added)
    ]
    known = [file for file in extras if added & said_by(file.path, apart=True)]
    strangers = {file: own_split(file.name) for file in extras if file not in known}
    if missing:
        raise refusals.incomplete(place, missing, [*batches, *known], strangers)
    if strangers:
        raise refusals.unexpected([*batches, *known], strangers)
    return {**{batch: kind_of(batch) for batch in batches}, **extras}


def whole_series(place: str, found: Kinds) -> Kinds:
    """Refuse a gap in `-of-N` names, and skip copies under other names."""
    names = {file.name for file in found}
    belonging, stale = naming.whole_series(names)
    if missing := sorted(belonging - names):
        raise refusals.incomplete(place, missing, [*found], {})
    for file in found:
        if file.name in stale:
            message = "does not belong to the series of files beside it"
            raise CifarError(message, "it is probably stale", file.path)
    in_use = [file for file in found if said_by(file.path, apart=True)]
    return {
        file: kind
        for file, kind in found.items()
        if file in in_use or not any(map(file.has_bytes_of, in_use))
    }


def _is_extra(file: File, kind: str, batches: Sequence[File], supplied: set[str]) -> bool:
    """Unless it adds a split, a file in another format was probably made from the edition."""
    if kind == filetypes.TFRECORD:
        return False
    if said_by(file.path) - supplied:
        return True
    return kind in (ROWS, filetypes.PICKLE) and not any(map(file.has_bytes_of, batches))


def _refuse_duplicates(batches: Iterable[File]) -> None:
    seen = set()
    for file in batches:
        if (file.folder, file.role) in seen:
            raise CifarError("appears twice", "keep only the right copy", file.path)
        seen.add((file.folder, file.role))
