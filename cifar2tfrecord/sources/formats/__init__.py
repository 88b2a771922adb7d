"""One module, and one row of the table, for each form in which people have their images."""

import os
from collections.abc import Callable, Iterator, Sequence

from ...core.errors import errors_about
from ...core.names import is_shard_like
from ...records import filetypes
from ...system.scratch import Scratch
from ...system.storage import Location
from ..contents import READ_IT_IN_PYTHON, READABLE, Content, Folder, Unused, Why, unused
from . import npy, parquet, pickles, rows, tfrecords

Finder = Callable[[Sequence[Location], Folder, Scratch, Sequence[Location]], Iterator[Content]]
"""Says what some files of one folder hold. The last argument has the files that the user
named, and is empty if the folder was searched.
"""

ROWS, DEAD_LINK, UNKNOWN = "rows", "a link that leads to no file", "a file of an unknown format"

FINDERS: dict[str, Finder] = {
    ROWS: rows.find,
    filetypes.PICKLE: pickles.find,
    filetypes.NUMPY: npy.find,
    filetypes.PARQUET: parquet.find,
    filetypes.TFRECORD: tfrecords.find,
}
ARCHIVES = (filetypes.GZIP, filetypes.TAR, filetypes.ZIP)

_KINDS_BY_SUFFIX = {
    ".bin": ROWS,
    **dict.fromkeys([".pkl", ".pickle"], filetypes.PICKLE),
    **dict.fromkeys([".npy", ".npz"], filetypes.NUMPY),
    ".parquet": filetypes.PARQUET,
    **dict.fromkeys([".record", ".records"], filetypes.TFRECORD),
}
# People keep images in these too, and we do not read them.
_UNREAD_SUFFIXES = (".arrow", ".mat", ".h5", ".hdf5", ".pt", ".pth", ".7z", ".rar", ".xz", ".bz2")
SUFFIXES = (*_KINDS_BY_SUFFIX, *_UNREAD_SUFFIXES, ".dat", ".data", ".gz", ".tgz", ".tar", ".zip")

_FAILED_COPIES = {
    filetypes.EMPTY: "the download or copy probably failed; fetch it again",
    filetypes.HTML: "the server sent an error page in place of the data; fetch it again",
    filetypes.LFS_POINTER: "run `git lfs pull` in the clone to fetch the file itself",
    DEAD_LINK: "put the file itself in its place. Links inside an archive are never followed",
}
_UNREAD_FORMATS = {
    filetypes.ARROW: "give the data set's parquet files, or write some with Dataset.to_parquet",
    filetypes.ARRAY_RECORD: 'prepare it again with tfds.builder(name, file_format="tfrecord")',
    filetypes.MATLAB: f"with scipy.io.loadmat, {READ_IT_IN_PYTHON}",
}
_ONE_PICTURE = "give the folder that has a subfolder of pictures for each class"
_OTHER_HINTS = {
    **dict.fromkeys([filetypes.TEXT, filetypes.HDF5, filetypes.PYTORCH], READ_IT_IN_PYTHON),
    **dict.fromkeys([filetypes.PNG, filetypes.JPEG], _ONE_PICTURE),
    **dict.fromkeys([*filetypes.OTHER_ARCHIVES, *ARCHIVES], "unpack it, and give what it holds"),
}


def has_data_name(name: str) -> bool:
    name = name.lower()
    is_batch = bool(rows.BATCH_NAME.fullmatch(name))
    return name.endswith(SUFFIXES) or is_batch or is_shard_like(name)


def kind_of(file: Location, is_named: bool = False) -> str:
    """Return a key of `FINDERS` for a file in one of our formats, or else what it looks like."""
    if ".array_record" in file.lower_name:
        return filetypes.ARRAY_RECORD
    if "tfevents" in file.name:
        return "a TensorBoard log"  # These are TFRecords too.
    if is_shard_like(file.name):
        return filetypes.TFRECORD
    if not file.is_file:
        return DEAD_LINK
    with errors_about(file.path):
        kind = filetypes.identify(file.head(filetypes.HEAD_BYTES))
    expected = _KINDS_BY_SUFFIX.get(file.suffix)
    if kind == filetypes.ZIP and file.suffix == ".npz":
        return filetypes.NUMPY
    may_be_rows = kind is None or (kind in filetypes.UNCERTAIN and expected == ROWS)
    if may_be_rows and expected in (None, ROWS) and rows.has_whole_rows(file):
        return ROWS
    # A file whose start is damaged is still best explained as what it was meant to be.
    is_meant_as_rows = is_named or ("batch" in file.lower_name and rows.is_batch(file))
    return kind or expected or (ROWS if is_meant_as_rows else UNKNOWN)


def explain(file: Location, folder: Folder, kind: str) -> Unused:
    """Say why a file that is in none of our formats is not used."""
    is_named_as_ours = file.suffix in _KINDS_BY_SUFFIX or file.lower_name.startswith("data_batch")
    unsuffixed = os.path.splitext(file.lower_name)[0]  # a.npz for an unfinished a.npz.part
    if is_named_as_ours and (kind in _FAILED_COPIES or kind == filetypes.TEXT):
        why = Why.BROKEN
    elif kind in _UNREAD_FORMATS and (kind != filetypes.MATLAB or "batch" in file.lower_name):
        why = Why.UNUSABLE
    elif file.suffix in SUFFIXES or unsuffixed.endswith(SUFFIXES):
        why = Why.OTHER
    else:
        why = Why.UNRELATED
    hint = (_FAILED_COPIES | _UNREAD_FORMATS | _OTHER_HINTS).get(kind, READABLE)
    return unused(why, file, folder, f"looks like {kind}", hint)._replace(kind=kind)
