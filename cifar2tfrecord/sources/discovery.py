"""Which files make which split."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from .. import filetypes
from ..dataset import natural_order
from ..errors import CifarError
from ..text import listed, quoted
from .files import BATCH_NAME, NAMES_FILES, File, has_role, is_litter

MAX_FOLDER_ENTRIES = 200_000

_ARCHIVE_NAME = re.compile(r"cifar-?(100|10)(?![0-9])")


class Selection(NamedTuple):
    splits: dict[str, list[File]]
    names_files: list[dict[str, File]]  # by role, for each folder that has batches


def select_named(files: Sequence[File]) -> Selection:
    """Batches that the user named. A shell's `*` brings the class names and the readme too."""
    batches = [file for file in files if file.role not in {*NAMES_FILES, "readme.html"}]
    if not batches:
        raise CifarError("holds no images", "name the batch files, or their folder", files[0].name)
    seen = set()
    for file in batches:
        if file.path.resolve() in seen:
            raise CifarError("is named twice, which would repeat its records", file=file.name)
        seen.add(file.path.resolve())
    named = _names_files(files)
    folders = {file.path.parent for file in batches}
    beside = ([File.at(path) for path in folder.iterdir() if path.is_file()] for folder in folders)
    return Selection(_splits(batches), [_names_files(files) | named for files in beside])


def select_whole(place: str, files: Iterable[File], others: Sequence[str]) -> Selection:
    """The one complete data set among the files of a folder or an archive."""
    files = list(files)
    editions = _editions(files)
    if not editions:
        raise _nothing_found(place, others)
    if len(editions) > 1:
        raise _several_found(place, editions)
    [batches] = editions
    folder = batches[0].folder
    _refuse_duplicates(batches)
    if missing := _missing(batches):
        raise _incomplete(batches, missing)
    return Selection(_splits(batches), [_names_files(f for f in files if f.folder == folder)])


def search_folder(root: Path) -> Selection | File:
    """The data set in or below a folder or, if it has not been unpacked, its archive."""
    files, archives, others = [], [], []
    visited = set()
    os.listdir(root)  # os.walk would pass over an unreadable root in silence.
    for folder, subfolders, names in os.walk(root, followlinks=True):
        others += sorted(names) + sorted(subfolders)
        if len(others) > MAX_FOLDER_ENTRIES:
            message = f"has more than {MAX_FOLDER_ENTRIES:,} entries to search"
            raise CifarError(message, "name the folder that holds the batches", str(root))
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        here = [File.at(Path(folder, name)) for name in names if has_role(name)]
        files += here
        archives += [
            File.at(Path(folder, name)) for name in names if _ARCHIVE_NAME.match(name.lower())
        ]
        subfolders[:] = [] if _editions(here) else sorted(s for s in subfolders if not is_litter(s))

    # Keras and torchvision leave the archive beside what they unpacked from it.
    editions = _editions(files)
    unpacked = {_is_cifar10(batches[0]) for batches in editions}
    archives = [
        file
        for file in archives
        if ("100" not in file.role[:9]) not in unpacked and file.kind() in filetypes.ARCHIVES
    ]
    if archives and len(editions) + len(archives) > 1:
        raise _several_found(str(root), editions, archives)
    return archives[0] if archives else select_whole(str(root), files, others)


def _editions(files: Iterable[File]) -> list[list[File]]:
    """Batches that belong together: in one folder, and named in one way."""
    groups = defaultdict(list)
    folders_with_meta = set()
    for file in files:
        if BATCH_NAME.fullmatch(file.role):
            groups[file.folder, _is_cifar10(file), file.role.endswith(".bin")].append(file)
        elif file.role == "meta":
            folders_with_meta.add(file.folder)
    return [
        batches
        for (folder, cifar10, binary), batches in sorted(groups.items())
        # A lone file called "train" or "test" is more likely a script than CIFAR-100.
        if cifar10 or binary or len(batches) > 1 or folder in folders_with_meta
    ]


def _is_cifar10(batch: File) -> bool:
    return "batch" in batch.role


def _missing(batches: Sequence[File]) -> list[str]:
    suffix = ".bin" if batches[0].role.endswith(".bin") else ""
    present = {re.sub(r"_0+(?=[0-9])", "_", file.role.removesuffix(suffix)) for file in batches}
    if _is_cifar10(batches[0]):
        last = max([5, *(int(stem.rpartition("_")[2]) for stem in present - {"test_batch"})])
        expected = [*(f"data_batch_{number}" for number in range(1, last + 1)), "test_batch"]
    else:
        expected = ["train", "test"]
    return [stem + suffix for stem in expected if stem not in present]


def _sorted(batches: Iterable[File]) -> list[File]:
    return sorted(
        batches, key=lambda file: (natural_order(file.role), natural_order(file.name), file.name)
    )


def _splits(batches: Sequence[File]) -> dict[str, list[File]]:
    splits = {
        "train": _sorted(file for file in batches if "test" not in file.role),
        "test": _sorted(file for file in batches if "test" in file.role),
    }
    return {split: files for split, files in splits.items() if files}


def _names_files(files: Iterable[File]) -> dict[str, File]:
    found = [file for file in files if file.role in NAMES_FILES]
    _refuse_duplicates(found)
    return {file.role: file for file in found}


def _refuse_duplicates(files: Iterable[File]) -> None:
    seen = set()
    for file in files:
        if file.role in seen:
            raise CifarError("appears twice", "keep only the right copy", file.name)
        seen.add(file.role)


def _incomplete(batches: Sequence[File], missing: list[str]) -> CifarError:
    packed = batches[0] != File.at(batches[0].path)
    names = [file.name.rpartition("/")[2] if packed else file.name for file in _sorted(batches)]
    command = f"cifar2tfrecord convert {' '.join(map(quoted, names))} OUT"
    hint = f"to use only what is there, {'unpack it and ' * packed}name the files: {command}"
    return CifarError(f"lacks {listed(missing)}", hint, batches[0].folder)


def _several_found(
    place: str, editions: list[list[File]], archives: Sequence[File] = ()
) -> CifarError:
    found = [f"{files[0].folder} ({_sorted(files)[0].role})" for files in editions]
    found += sorted(file.name for file in archives)
    hint = "name one of them, or its batch files"
    return CifarError(f"holds {len(found)} data sets: {listed(found)}", hint, place)


def _nothing_found(place: str, names: Sequence[str]) -> CifarError:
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
