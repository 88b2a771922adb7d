"""What file names say about shards, whoever wrote them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from .manifest import MAX_SHARDS

_RECORDS_SUFFIX = re.compile(r"\.tfrec(ords?)?(\.gz|\.zlib|\.zz)?$")
_SERIES_SUFFIX = re.compile(r"[0-9]-of-[0-9]+(\.gz)?$")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})-of-([0-9]{1,9})(.*)")


def is_shard_like(name: str) -> bool:
    is_checkpoint = ".data-" in name
    in_series = bool(_SERIES_SUFFIX.search(name)) and not is_checkpoint
    return not name.startswith(".") and (in_series or bool(_RECORDS_SUFFIX.search(name)))


def in_a_series(path: str) -> bool:
    return bool(_NUMBERED.fullmatch(os.path.basename(path)))


def whole_series(names: Iterable[str]) -> tuple[set[str], set[str]]:
    """The names that belong, with all that their `-of-N` promises, and those that are stale.

    Where one prefix has several series, the fullest is taken for the real one.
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
