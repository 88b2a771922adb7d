"""Which files make which split."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..core.errors import CifarError
from . import refusals
from .files import BATCH_NAME, NAMES_FILES, File, in_order, named_like_cifar10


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
    folders = dict.fromkeys(file.path.parent for file in batches)
    beside = (map(File.at, folder.iterdir()) for folder in folders)
    return Selection(_splits(batches), [_names_files(files) | named for files in beside])


def select_whole(place: str, files: Sequence[File], others: Sequence[str]) -> Selection:
    """The one complete data set among the files of a folder or an archive."""
    editions = editions_among(files)
    if not editions:
        raise refusals.nothing_found(place, others)
    if len(editions) > 1:
        raise refusals.several_found(place, editions)
    [batches] = editions
    folder = batches[0].folder
    _refuse_duplicates(batches)
    if missing := _missing(batches):
        raise refusals.incomplete(batches, missing)
    return Selection(_splits(batches), [_names_files(f for f in files if f.folder == folder)])


def editions_among(files: Iterable[File]) -> list[list[File]]:
    """Batches that belong together: in one folder, and named in one way."""
    groups = defaultdict(list)
    folders_with_meta = set()
    for file in files:
        if BATCH_NAME.fullmatch(file.role):
            groups[file.folder, named_like_cifar10(file), file.role.endswith(".bin")].append(file)
        elif file.role == "meta":
            folders_with_meta.add(file.folder)
    return [
        batches
        for (folder, cifar10, binary), batches in sorted(groups.items())
        # A lone file called "train" or "test" is more likely a script than CIFAR-100.
        if cifar10 or binary or len(batches) > 1 or folder in folders_with_meta
    ]


def _missing(batches: Sequence[File]) -> list[str]:
    suffix = ".bin" if batches[0].role.endswith(".bin") else ""
    present = {re.sub(r"_0+(?=[0-9])", "_", file.role.removesuffix(suffix)) for file in batches}
    if named_like_cifar10(batches[0]):
        last = max([5, *(int(stem.rpartition("_")[2]) for stem in present - {"test_batch"})])
        expected = [*(f"data_batch_{number}" for number in range(1, last + 1)), "test_batch"]
    else:
        expected = ["train", "test"]
    return [stem + suffix for stem in expected if stem not in present]


def _splits(batches: Sequence[File]) -> dict[str, list[File]]:
    splits = {
        "train": in_order(file for file in batches if "test" not in file.role),
        "test": in_order(file for file in batches if "test" in file.role),
    }
    return {split: files for split, files in splits.items() if files}


def _names_files(files: Iterable[File]) -> dict[str, File]:
    found = [file for file in files if file.role in NAMES_FILES and not file.path.is_dir()]
    _refuse_duplicates(found)
    return {file.role: file for file in found}


def _refuse_duplicates(files: Iterable[File]) -> None:
    seen = set()
    for file in files:
        if file.role in seen:
            raise CifarError("appears twice", "keep only the right copy", file.name)
        seen.add(file.role)
