"""What a user may pass as a source, brought to one form."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import Paths, one_or_more, one_path
from ..core.errors import CifarError
from ..core.splits import split_name, stated

Pair = tuple[Any, Any]
Source = Paths | Pair | Mapping[str, Paths | Pair]
"""Paths, each perhaps as NAME=PATH; (images, labels); or a mapping of split names to either."""


class Input(NamedTuple):
    split: str | None  # None leaves it to the files' names
    content: str | Pair


def inputs_of(source: object) -> list[Input]:
    """A generator can be read only once, so the result may be passed on as a source itself."""
    if isinstance(source, list) and source and isinstance(source[0], Input):
        return source
    if not isinstance(source, Mapping):
        return list(_inputs(source, None))
    if not source:
        raise CifarError("the mapping has no splits")
    return [one for name, value in source.items() for one in _inputs(value, split_name(name))]


def stated_paths(paths: object) -> list[tuple[str | None, str]]:
    """Only a `str` is taken apart as NAME=PATH."""
    return [
        stated(one_path(path)) if isinstance(path, str) else (None, one_path(path))
        for path in one_or_more(paths)
    ]


def _inputs(value: object, split: str | None) -> Iterator[Input]:
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OU":
        raise CifarError("an array of images needs its labels", "give (images, labels)")
    match value:
        case [images, labels] if not isinstance(images, str | os.PathLike):
            yield Input(split, (images, labels))
        case _ if split:
            yield from (Input(split, one_path(path)) for path in one_or_more(value))
        case _:
            yield from (Input(*pair) for pair in stated_paths(value))
