"""What to tell a user whose source is not one whole data set."""

from collections.abc import Sequence

from ..core.errors import CifarError
from ..core.text import listed, quoted
from ..records import filetypes
from .files import File, in_order

_HINTS = {
    filetypes.MATLAB: "use the binary or the Python edition; see cifar2tfrecord download --help",
    filetypes.TFRECORD: "it is converted already; cifar2tfrecord verify checks it",
    filetypes.HTML: "the server sent an error page in place of the data; fetch it again",
    filetypes.EMPTY: "the download or copy probably failed; fetch it again",
    **dict.fromkeys(filetypes.ARCHIVES, "give one archive by itself, or unpack it first"),
}


def unusable(name: str, kind: str) -> CifarError:
    hint = _HINTS.get(kind, "give a CIFAR folder, a .tar.gz, .tar or .zip of one, or batch files")
    return CifarError(f"looks like {kind}, not a CIFAR batch", hint, name)


def nothing_found(place: str, names: Sequence[str]) -> CifarError:
    hint = "give the folder with data_batch_1.bin or train.bin, or name your own batch files"
    if not names:
        return CifarError("is empty", hint, place)
    if any(name.lower().endswith(".mat") for name in names):
        return unusable(place, filetypes.MATLAB)
    if any(".tfrecord" in name for name in names):
        return CifarError(
            "holds TFRecord files, not CIFAR batches", _HINTS[filetypes.TFRECORD], place
        )
    return CifarError(f"holds no CIFAR batches, only {listed(names)}", hint, place)


def several_found(
    place: str, editions: list[list[File]], archives: Sequence[File] = ()
) -> CifarError:
    found = [f"{files[0].folder} ({in_order(files)[0].role})" for files in editions]
    found += sorted(file.name for file in archives)
    hint = "name one of them, or its batch files"
    return CifarError(f"holds {len(found)} data sets: {listed(found)}", hint, place)


def incomplete(batches: Sequence[File], missing: list[str]) -> CifarError:
    packed = batches[0] != File.at(batches[0].path)
    names = [file.name.rpartition("/")[2] if packed else file.name for file in in_order(batches)]
    command = f"cifar2tfrecord convert {' '.join(map(quoted, names))} OUT"
    hint = f"to use only what is there, {'unpack it and ' * packed}name the files: {command}"
    return CifarError(f"lacks {listed(missing)}", hint, batches[0].folder)
