"""One module, and one row of the table, for each form in which people have their images."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...core.dataset import Part
from ...core.errors import blaming
from ...records import filetypes
from ...shards import naming
from ...system.scratch import Scratch
from ...system.storage import File
from . import npy, parquet, pickles, pictures, rows, tfrecords


class Format(NamedTuple):
    read: Callable[[Sequence[File], Scratch], list[Part]]
    holds_images: Callable[[File], bool]  # asked of a file that was found, and not named
    suffixes: tuple[str, ...] = ()  # that make a search look into a folder


ROWS = "rows"
PICTURES = "a folder of pictures"

FORMATS = {
    ROWS: Format(rows.read, rows.holds_images, (".bin",)),
    filetypes.PICKLE: Format(pickles.read, pickles.holds_images, (".pkl", ".pickle")),
    filetypes.NUMPY: Format(npy.read, npy.holds_images, (".npy", ".npz")),
    filetypes.PARQUET: Format(parquet.read, parquet.holds_images, (".parquet",)),
    filetypes.TFRECORD: Format(tfrecords.read, tfrecords.holds_images),
    PICTURES: Format(pictures.read, pictures.holds_images),
}

SUFFIXES = tuple(suffix for form in FORMATS.values() for suffix in form.suffixes)
ARCHIVES = (filetypes.GZIP, filetypes.TAR, filetypes.ZIP)


def kind_of(file: File) -> str:
    """A key of `FORMATS`, or else what the file looks like."""
    if naming.is_shard_like(file.name):
        return filetypes.TFRECORD
    with blaming(file.path):
        kind = filetypes.identify(file.head(filetypes.HEAD_BYTES))
    if kind == filetypes.ZIP and file.role.endswith(".npz"):
        return filetypes.NUMPY
    if kind in filetypes.UNCERTAIN and file.role.endswith(".bin") and rows.has_whole_rows(file):
        return ROWS
    if kind is None:  # A file whose start is damaged is still best explained as what it was.
        by_name = (kind for kind, form in FORMATS.items() if file.role.endswith(form.suffixes))
        return ROWS if rows.has_whole_rows(file) else next(by_name, ROWS)
    return kind
