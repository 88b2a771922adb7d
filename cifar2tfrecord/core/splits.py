"""The one rule for which file makes which split."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .dataset import Part
from .errors import CifarError
from .text import convert_command, listed, natural_order

TRAIN, VALIDATION, TEST = STANDARD_SPLITS = ("train", "validation", "test")

SPLIT_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"

_SPLIT_WORDS = {
    TRAIN: re.compile(r"[xy]?train(ing)?(set|data)?"),
    VALIDATION: re.compile(r"[xy]?(val|valid|validation|dev)(set|data)?"),
    TEST: re.compile(r"[xy]?(test|testing|eval|evaluation)(set|data)?"),
}
_DOUBTFUL_WORD = re.compile(r".*(test|valid|hold ?out|held ?out|unlabell?ed|(val|eval)\b).*")
_FILLER = re.compile(
    r"v|my|cifar|data|set|dataset|split|(image|img|file|shard|(tf)?record)s?|batch(es)?"
)

P = TypeVar("P", bound=Part)


def words(name: str) -> list[str]:
    """Digits, punctuation and capitals part words: `cifarTest_2` has `cifar` and `test`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def splits_in(name: str) -> set[str]:
    """The splits that a name speaks of."""
    found = words(name)
    return {split for split, word in _SPLIT_WORDS.items() if any(map(word.fullmatch, found))}


def is_only_a_split(name: str) -> bool:
    """True of `val` and `test_images`, and not of `test_run_3`."""
    rest = [word for word in words(name) if not _FILLER.fullmatch(word)]
    return len(rest) == 1 and bool(splits_in(rest[0]))


def split_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(SPLIT_NAME, name) or name.lower() == "all":
        hint = "use up to 64 ASCII letters, digits, _ and -; TFDS keeps the name 'all' for itself"
        raise CifarError(f"a split cannot be called {name!r:.80}", hint)
    return name


def stated(argument: str) -> tuple[str | None, str]:
    """Take `NAME=PATH` apart. A file that is really called so stays a path."""
    name, equals, path = argument.partition("=")
    if not equals or not path or re.search(r"[/\\]", name) or os.path.lexists(argument):
        return None, argument
    return split_name(name), os.path.expanduser(path)


def by_split(parts: Sequence[P]) -> dict[str, list[P]]:
    """Sort parts into splits, keeping their order, or refuse where that would be a guess."""
    apart = len({os.path.dirname(part.name) for part in parts}) > 1
    said = [{part.split} if part.split else said_by(part.name, apart) for part in parts]
    has_train = {TRAIN} in said
    found = [
        _decide(part.name, splits, has_train) for part, splits in zip(parts, said, strict=True)
    ]
    if None in found:
        raise _undecided([part.name for part in parts], found)
    splits = defaultdict(list)
    for part, split in zip(parts, filter(None, found), strict=True):
        splits[split].append(part)
    if len({split.lower() for split in splits}) < len(splits):
        message = f"the splits {listed([*splits])} include names that differ only in case"
        raise CifarError(message, "Windows and macOS would give them the same files")
    return {split: splits[split] for split in in_order(splits)}


def in_order(splits: Iterable[str]) -> list[str]:
    names = sorted(splits, key=natural_order)
    standard = [split for split in STANDARD_SPLITS if split in names]
    return standard + [name for name in names if name not in standard]


def said_by(path: str, apart: bool = False) -> set[str]:
    """The splits in a file's name or else its folder's, if that is what sets it `apart`."""
    folder, name = os.path.split(os.path.abspath(path))
    folder = os.path.basename(folder)
    # TFDS puts the data set's own name, whatever that says, before a dash.
    if tfds := re.search(r"-(train|validation|test)(\.|-[0-9]+-of-|$)", name):
        return {tfds[1]}
    if found := splits_in(name):
        return found
    if name.lower().startswith("data_batch"):
        return {TRAIN}
    if re.match(r"cifar-?10\.1(?![0-9])", name, re.IGNORECASE):
        return {TEST}
    if apart or is_only_a_split(folder) or folder.lower().endswith(".npz"):
        return splits_in(folder)
    return set()


def _decide(path: str, said: set[str], has_train: bool) -> str | None:
    if said:
        return next(iter(said)) if len(said) == 1 else None
    if not has_train and not _DOUBTFUL_WORD.fullmatch(" ".join(words(_title(path)))):
        return TRAIN
    our_shard = re.fullmatch(rf"({SPLIT_NAME})-[0-9]{{5}}-of-[0-9]{{5}}\.tfrecords.*", _title(path))
    return our_shard[1] if our_shard else None


def _title(path: str) -> str:
    return os.path.basename(file_of(path))


def file_of(path: str) -> str:
    """The path itself or, for an array in an .npz, the .npz."""
    folder = os.path.dirname(path)
    return folder if folder.lower().endswith(".npz") else path


def _undecided(paths: list[str], found: list[str | None]) -> CifarError:
    unclear = [path for path, split in zip(paths, found, strict=True) if split is None]
    pairs = (
        f"{split or own_split(_title(path))}={file_of(path)}"
        for path, split in zip(paths, found, strict=True)
    )
    others = f", and nor does that of {listed(unclear[1:])}" if unclear[1:] else ""
    hint = f"say it as NAME=PATH, for example: {convert_command(dict.fromkeys(pairs))}"
    return CifarError(f"its name does not say clearly which split it is{others}", hint, unclear[0])


def own_split(name: str) -> str:
    """A split named after a file."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name.partition(".")[0]).strip("_")[:64]
    return stem if stem and stem.lower() != "all" else "other"
