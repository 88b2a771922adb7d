"""Find classes that have the wrong names, or are not fairly divided between splits."""

import re
from collections.abc import Iterator
from math import lgamma, log

import numpy as np

from ..core.block import LABEL
from ..core.errors import CifarError
from ..core.messages import option
from ..core.names import TRAIN, VALIDATION, words
from ..shards.reading import Shard
from .hashing import HashedDataset

# With 256 classes, shuffled data is refused about once in a hundred thousand times.
LEAST_CHANCE = 1e-9

_HEADING_WORD = re.compile(r"(class|label|category)?names?|class(es)?|labels?|categor(y|ies)|cifar")
_FIRST_OFFICIAL_NAMES = (["airplane", "automobile"], ["apple", "aquarium_fish"])


def heading(data: HashedDataset) -> Iterator[CifarError]:
    """A line above the class names shifts every name, and leaves the last without records."""
    for part in (hashed.part for hashed in data.parts if "heading" in hashed.part.choices.allow):
        if (
            isinstance(part, Shard)
            and part.manifest
            and part.manifest.class_names == data.class_names
        ):
            return
    for key, names in data.class_names.items():
        used = max(int(hashes.labels[key].max()) for hashes in data.splits.values())
        if used == len(names) - 1:
            continue
        above_official = any(names[at : at + 2] in _FIRST_OFFICIAL_NAMES for at in (1, 2, 3))
        if above_official or (_is_heading(names[0]) and not _is_heading(names[1])):
            yield CifarError(
                f"the first class name, {names[0]!r}, looks like a heading, which would shift "
                f"every name: no record has the last, {names[-1]!r}",
                "take the heading out of the class names",
                data.names_from.get(key),
            )


def unbalanced(data: HashedDataset) -> Iterator[CifarError]:
    """What we hold out must be a fair sample. A split of the user's own may be as they like."""
    if VALIDATION not in data.subsets or data.subsets[VALIDATION].origin != TRAIN:
        return
    labels, indices = data.splits[TRAIN].labels[LABEL], data.subsets[VALIDATION].indices
    members = np.bincount(labels).tolist()
    held = np.bincount(labels[indices], minlength=len(members)).tolist()

    def chance(label: int) -> float:
        return _log_chance(held[label], members[label], len(indices), len(labels))

    label = min(range(len(members)), key=chance)
    if chance(label) < log(LEAST_CHANCE):
        names = data.class_names.get(LABEL)
        fair = members[label] * len(indices) / len(labels)
        hint = f"add {option('stratify')}, which holds out the same share of every class"
        yield CifarError(
            f"validation has {held[label]:,} records of class {names[label] if names else label!r} "
            f"and train has {members[label] - held[label]:,}, where chance would put about "
            f"{fair:,.0f} in validation; the data is probably sorted by class",
            hint,
            data.splits[TRAIN].locate(indices[-1])[0].name,
        )


def _is_heading(name: str) -> bool:
    is_marked = (name.startswith("#") or name.endswith(":")) and len(name) > 1
    is_a_class = not {"no", "other", "unknown"}.isdisjoint(words(name))  # as in "no label"
    return is_marked or (any(map(_HEADING_WORD.fullmatch, words(name))) and not is_a_class)


def _log_chance(held: int, members: int, drawn: int, total: int) -> float:
    """The chance that a random draw has exactly `held` of a class's members, as a logarithm."""
    others = _log_ways(total - members, drawn - held)
    return _log_ways(members, held) + others - _log_ways(total, drawn)


def _log_ways(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
