"""Check the arguments of public functions, so that a bad one raises `CifarError`."""

import operator
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

from .errors import CifarError
from .messages import listed

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]
GivenNames = Sequence[str] | Mapping[str, Sequence[str]]
PixelOrder = Literal["planes", "interleaved"]

CHECKS = ("blank", "damaged", "scrambled", "copies", "overlap", "heading", "unbalanced")
PIXEL_ORDERS = get_args(PixelOrder)


def whole_number(name: str, value: Any, least: int | None = 0, most: int | None = None) -> int:
    """Accept a Python or NumPy integer. Unless `least` is None, it must also fit an int64."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise CifarError(f"{name} is {value!r:.40}, expected a whole number")
    if most is not None and not (least or 0) <= number <= most:
        raise CifarError(f"{name} is {number}, expected {least} to {most:,}")
    if least is not None and number < least:
        raise CifarError(f"{name} is {number}, expected at least {least}")
    if least is not None and number >= 2**63:
        raise CifarError(f"{name} is too large, expected less than 2**63")
    return number


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        message = f"there is no {name} called {value!r:.40}; choose from {listed([*choices], 24)}"
        raise CifarError(message)
    return value


def check_names(allow: object) -> list[str]:
    return sorted({one_of("check", name, CHECKS) for name in as_list(allow) if name is not None})


def one_path(path: object) -> str:
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or "\0" in name:
        raise CifarError(f"expected a path, and got {type(path).__name__} {path!r:.40}")
    if not name:
        raise CifarError("no path was given")
    return os.path.expanduser(name)


def local_path(path: object) -> str:
    if "://" in (name := one_path(path)):
        hint = "only load_dataset reads from addresses; copy the data to or from a disk"
        raise CifarError("is an address, expected a path", hint, name)
    return name


def one_or_more(paths: object) -> list[object]:
    several = as_list(paths)
    if not several:
        raise CifarError("no path was given", "a pattern that matches nothing gives an empty list")
    return several


def as_list(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [value]
