"""Checks for data that is well formed and still probably wrong. This module runs them by name."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice

from ..core.arguments import CHECKS
from ..core.errors import CifarError
from ..core.messages import in_python, option
from . import classes, damage, repeats, scrambling
from .hashing import HashedDataset

_CHECKS: dict[str, Callable[[HashedDataset], Iterator[CifarError]]] = {
    "blank": damage.blank,
    "damaged": damage.damaged,
    "scrambled": scrambling.scrambled,
    "copies": repeats.copies,
    "overlap": repeats.overlap,
    "heading": classes.heading,
    "unbalanced": classes.unbalanced,
}

MAX_FAULTS_PER_CHECK = 20


def faults_in(
    data: HashedDataset, allow: Collection[str], names: Collection[str] = CHECKS
) -> Iterator[CifarError]:
    for name in names:
        if name not in allow:
            for fault in islice(_CHECKS[name](data), MAX_FAULTS_PER_CHECK):
                # A flag is added to the others, and a keyword replaces them.
                value = [*allow, name] if allow and in_python() else name
                hint = f"{fault.hint}. If it is meant to be so, add {option('allow', value)}"
                yield replace(fault, hint=hint, check=name)


def refuse_faults(
    data: HashedDataset, allow: Collection[str], names: Collection[str] = CHECKS
) -> None:
    for fault in faults_in(data, allow, names):
        raise fault
