"""What to tell a user whose source is not one whole data set."""

from collections.abc import Sequence

from ..core.errors import CifarError
from ..core.text import convert_command, listed, natural_order
from ..records import filetypes
from ..system.storage import File
from .archives.members import Members

_READABLE = "give CIFAR batches, NumPy, parquet or TFRecord files, or class folders of pictures"
_IN_PYTHON = "read it in Python and call convert((images, labels), out), as in docs/recipes.md"
_ONE_PICTURE = "give the folder that has a subfolder of pictures for each class"
_HINTS = {
    filetypes.HTML: "the server sent an error page in place of the data; fetch it again",
    filetypes.EMPTY: "the download or copy probably failed; fetch it again",
    **dict.fromkeys([filetypes.MATLAB, filetypes.TEXT, filetypes.HDF5], _IN_PYTHON),
    **dict.fromkeys([filetypes.PNG, filetypes.JPEG], _ONE_PICTURE),
}


def unusable(name: str, kind: str) -> CifarError:
    return CifarError(f"looks like {kind}, not a CIFAR batch", _HINTS.get(kind, _READABLE), name)


def named_twice(path: str) -> CifarError:
    return CifarError("is named twice, which would repeat its records", file=path)


def nothing_found(place: str, names: Sequence[str]) -> CifarError:
    if not names:
        return CifarError("is empty", _READABLE, place)
    if any(name.lower().endswith(".mat") for name in names):
        return unusable(place, filetypes.MATLAB)
    return CifarError(f"holds no images that can be read, only {listed(names)}", _READABLE, place)


def several_found(place: str, found: Sequence[str]) -> CifarError:
    message = f"holds {len(found)} data sets: {listed(found)}"
    return CifarError(message, "name one of them, or its files", place)


def incomplete(
    place: str, missing: Sequence[str], known: Sequence[File], strangers: dict[File, str]
) -> CifarError:
    hint = f"to use only what is there, {_by_naming(known, strangers)}"
    return CifarError(f"lacks {listed(missing)}", hint, place)


def unexpected(known: Sequence[File], strangers: dict[File, str]) -> CifarError:
    message = "holds records, and is not one of the edition's batches"
    hint = f"move it away or, to give it a split of its own, {_by_naming(known, strangers)}"
    return CifarError(message, hint, next(iter(strangers)).path)


def _by_naming(files: Sequence[File], strangers: dict[File, str]) -> str:
    """Each of the `strangers` is given as the split that it maps to."""
    storage = files[0].storage

    def shown(file: File) -> str:
        return storage.inner_path(file.path) if isinstance(storage, Members) else file.path

    names = sorted(map(shown, files), key=natural_order)
    names += [f"{split}={shown(file)}" for file, split in strangers.items()]
    first = "unpack it and " if isinstance(storage, Members) else ""
    return f"{first}name the files: {convert_command(names)}"
