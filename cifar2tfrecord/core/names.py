"""What the names of files and folders say: about splits, series, copies and order."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from .errors import CifarError

TRAIN, VALIDATION, TEST = STANDARD_SPLITS = ("train", "validation", "test")

SPLIT_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"

_SPLIT_WORDS = {
    TRAIN: re.compile(r"[xy]?train(ing)?(set|data)?"),
    VALIDATION: re.compile(r"[xy]?(val|valid|validation|dev)(set|data)?"),
    TEST: re.compile(r"[xy]?(test|testing|eval|evaluation)(set|data)?"),
}
_DOUBTFUL_WORDS = re.compile(r".*(test|valid|hold ?out|held ?out|unlabell?ed|(val|eval)\b).*")
_FILLER = re.compile(
    r"v|my|cifar|data|set|dataset|split|(image|img|file|shard|(tf)?record)s?|batch(es)?"
)
# These words name what a project keeps beside its data.
_OTHER_WORD = re.compile(
    r"(model|weight|checkpoint|ckpt|optimizer|scaler|param|arg|mean|std|stat|log|result|pred"
    r"|prediction|plot|chart|fig|figure|sample|screenshot|doc|asset|run|output|script)s?"
    r"|loss(es)?|history|code|src"
)
_SHARD_HASH = re.compile(r"(?<=[0-9]-of-[0-9]{5})-[0-9a-f]{8,64}")
# The digits of "cifar100" and "v2" tell data sets apart, and do not count the files of one.
_SERIAL_NUMBER = re.compile(r"(cifar(?:-?10(?:\.[12])?|.?100)(?![0-9])|(?<![a-z])v[0-9]+)|[0-9]+")
_COPY_MARK = re.compile(
    r"^copy of |(\.(bak|backup|old|orig|copy|[0-9])|~)$"
    r"|([ _-]*\([0-9]+\)| [0-9]+|[ _-]+\(?(copy|backup|bak|old|orig)\)?( ?[0-9]+)?)(?=(\.\w+)*$)",
    re.IGNORECASE,
)

MAX_SHARDS = 10_000

_RECORDS_SUFFIX = re.compile(r"\.tfrec(ords?)?(\.gz|\.zlib|\.zz)?$")
_SERIES_SUFFIX = re.compile(r"[0-9]-of-[0-9]+(\.gz)?$")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})-of-([0-9]{1,9})(.*)")


def words(name: str) -> list[str]:
    """Cut a name at digits, punctuation and capitals: `cifarTest_2` has `cifar` and `test`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def splits_in(name: str) -> set[str]:
    """The splits that a name has a word for."""
    return set(filter(None, map(_split_of_word, words(name))))


@lru_cache(1024)
def _split_of_word(word: str) -> str | None:
    return next((split for split, form in _SPLIT_WORDS.items() if form.fullmatch(word)), None)


def splits_in_file_name(name: str) -> set[str]:
    """Like `splits_in`, but it also knows the names under which CIFAR is published."""
    # TFDS puts the data set's name first, and that may have a split's word too.
    if tfds := re.search(r"-(train|validation|test)(\.|-[0-9]+-of-|$)", name):
        return {tfds[1]}
    if found := splits_in(name):
        return found
    if name.lower().startswith("data_batch"):
        return {TRAIN}
    return {TEST} if re.match(r"cifar-?10\.1(?![0-9])", name, re.IGNORECASE) else set()


def is_only_a_split(name: str) -> bool:
    """True of `val` and `test_images`, and not of `test_run_3`."""
    rest = [word for word in words(name) if not _FILLER.fullmatch(word)]
    return len(rest) == 1 and bool(splits_in(rest[0]))


def is_only_data(name: str) -> bool:
    """True of `data`, `cifar10_images` and `val`, whose words say nothing particular."""
    found = words(name)
    return bool(found) and all(_FILLER.fullmatch(word) or _split_of_word(word) for word in found)


def may_be_held_out(name: str) -> bool:
    """True of `holdout` and `mytest`, which name no split and are still unlikely to be train."""
    return bool(_DOUBTFUL_WORDS.fullmatch(" ".join(words(name))))


def names_something_else(name: str) -> bool:
    """True of `model.pkl` and `plots`, and not of `model_train.npz`."""
    return any(map(_OTHER_WORD.fullmatch, words(name))) and not splits_in(name)


def without_split(name: str) -> tuple[str, ...]:
    """The words and numbers of a name that say something other than its split."""
    found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\d_A-Za-z]+", name)
    return tuple(word for word in map(str.lower, found) if not _split_of_word(word))


def without_splits(folders: Iterable[str]) -> tuple[object, ...]:
    """Apply `without_split` to the folders of a path, and leave out those such as `train`."""
    return tuple(without_split(name) for name in folders if not is_only_a_split(name))


def without_hash(name: str) -> str:
    """Hugging Face ends each shard's name with a hash of that one file."""
    return _SHARD_HASH.sub("", name)


def series_of(name: str) -> str:
    """A key that is equal for all the files of one numbered series."""
    return _SERIAL_NUMBER.sub(lambda found: found[1] or "#", without_hash(name).lower())


def original_of(name: str) -> str:
    """`a.npz` for `a (1).npz` or `a.npz.bak`. A name with no such mark is its own original."""
    return _COPY_MARK.sub("", name)


def split_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(SPLIT_NAME, name) or name.lower() == "all":
        hint = "use up to 64 ASCII letters, digits, _ and -; TFDS keeps the name 'all' for itself"
        raise CifarError(f"a split cannot be called {name!r:.80}", hint)
    return name


def split_named_after(name: str) -> str:
    """Make a valid split name from a file's name."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name.partition(".")[0]).strip("_")[:56]
    return stem if stem and stem.lower() != "all" else "other"


def split_and_path(argument: str) -> tuple[str | None, str]:
    """Take `NAME=PATH` apart. A file that is really called so stays a path."""
    name, equals, path = argument.partition("=")
    if not equals or not path or re.search(r"[/\\]", name) or os.path.lexists(argument):
        return None, argument
    return split_name(name), os.path.expanduser(path)


def in_order(splits: Iterable[str]) -> list[str]:
    names = sorted(splits, key=natural_order)
    standard = [split for split in STANDARD_SPLITS if split in names]
    return standard + [name for name in names if name not in standard]


def natural_order(name: str) -> str:
    """A sort key that puts batch_2 before batch_10. As one string, it takes little memory."""
    pieces = re.split(r"([0-9]{1,18})", name.lower())
    pieces[1::2] = ["\1" + number.zfill(18) for number in pieces[1::2]]
    return f"{''.join(pieces)}\0{name}"


def is_shard_like(name: str) -> bool:
    is_checkpoint = ".data-" in name
    in_series = bool(_SERIES_SUFFIX.search(name)) and not is_checkpoint
    return not name.startswith(".") and (in_series or bool(_RECORDS_SUFFIX.search(name)))


def in_a_series(path: str) -> bool:
    return bool(_NUMBERED.fullmatch(os.path.basename(path)))


def whole_series(names: Iterable[str]) -> tuple[set[str], set[str]]:
    """Return the names that should be there, going by `-of-N`, and the names that are stale.

    If `a-0-of-2` and `a-0-of-8` both exist, the series with more files present is the real one.
    """
    belonging, numbered = set(), set()
    prefixes: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in sorted(names):
        match = _NUMBERED.fullmatch(name)
        if match and int(match[3]) <= MAX_SHARDS:
            prefix, number, total, suffix = match.groups()
            prefixes[prefix][total, suffix].append(number)
            numbered.add(name)
        else:
            belonging.add(name)
    for prefix, series in prefixes.items():
        (total, suffix), numbers = max(series.items(), key=lambda item: len(item[1]))
        values, width = set(map(int, numbers)), min(map(len, numbers))
        first = int(0 not in values and int(total) in values)  # Some writers count from 1.
        for value in range(first, first + int(total)):
            belonging.add(f"{prefix}{value:0{width}}-of-{total}{suffix}")
    return belonging, numbered - belonging
