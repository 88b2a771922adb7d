"""What file names say about shards, whoever wrote them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ..core.dataset import natural_order
from ..core.schema import SPLITS
from .manifest import MAX_SHARDS

_SHARD_LIKE = re.compile(r"[^.].*(\.tfrec(ords?)?(\.gz)?|[0-9]-of-[0-9]+(\..*)?)(?<!idx)(?<!index)")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})-of-([0-9]{1,9})(.*)")
_SPLIT_WORDS = {
    "train": re.compile("train.*"),
    "validation": re.compile("val(id|idation)?(set)?"),
    "test": re.compile("(test|eval).*"),
}


def is_shard_like(name: str) -> bool:
    return bool(_SHARD_LIKE.fullmatch(name))


def by_split(names: Iterable[str]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {split: [] for split in SPLITS}
    for name in sorted(names, key=natural_order):
        words = re.findall("[a-z]+", name.lower())
        said = [split for word in words for split in SPLITS if _SPLIT_WORDS[split].fullmatch(word)]
        splits[said[-1] if said else "train"].append(name)
    return {split: names for split, names in splits.items() if names}


def whole_series(names: Iterable[str]) -> tuple[set[str], set[str]]:
    """The names that belong, with all that their `-of-N` promises, and those that are stale.

    Where one prefix has several series, the fullest is taken for the real one.
    """
    belonging, stale = set(), set()
    prefixes: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in sorted(names):
        match = _NUMBERED.fullmatch(name)
        if match and int(match[3]) <= MAX_SHARDS:
            prefixes[match[1]][match[3], match[4]].append(match[2])
            stale.add(name)
        else:
            belonging.add(name)
    for prefix, series in prefixes.items():
        (total, suffix), numbers = max(series.items(), key=lambda item: len(item[1]))
        values, width = set(map(int, numbers)), min(map(len, numbers))
        first = int(0 not in values and int(total) in values)  # Some writers count from 1.
        for value in range(first, first + int(total)):
            belonging.add(f"{prefix}{value:0{width}}-of-{total}{suffix}")
    return belonging, stale - belonging
