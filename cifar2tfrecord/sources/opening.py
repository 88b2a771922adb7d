"""Open any source as a data set. Every job and loader starts here."""

import os
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import (
    PIXEL_ORDERS,
    Paths,
    check_names,
    local_path,
    one_of,
    one_or_more,
    one_path,
)
from ..core.block import ClassNames
from ..core.dataset import Choices, Dataset, Part
from ..core.errors import CifarError, errors_about
from ..core.messages import option
from ..core.names import TRAIN, split_and_path, split_name
from ..core.pixels import AS_PLANES, AS_READ, looks_better, roughness
from ..system.scratch import Scratch
from ..system.storage import LOCAL, Location, Storage
from .classes import given_names, with_classes
from .contents import Folder, Images, Listing
from .formats.arrays import in_memory
from .listing import Wanted, list_paths
from .plan import make_plan

Pair = tuple[Any, Any]
Source = Paths | Pair | Mapping[str, Paths | Pair]
"""Paths, each perhaps as NAME=PATH; (images, labels); or a mapping of split names to either."""

_PARTS_SAMPLED = 8
_IMAGES_SAMPLED = 32


class Input(NamedTuple):
    split: str | None  # None leaves it to the files' names
    content: str | Pair


def inputs_of(source: object) -> list[Input]:
    """Take a source apart. The result is a source too, which unlike a generator can be reused."""
    if isinstance(source, list) and source and isinstance(source[0], Input):
        return source
    if not isinstance(source, Mapping):
        return list(_inputs(source, None))
    if not source:
        raise CifarError("the mapping has no splits")
    return [one for name, value in source.items() for one in _inputs(value, split_name(name))]


def splits_and_paths(paths: object) -> list[tuple[str | None, str]]:
    """Pair each path with the split that NAME=PATH gives it. A `Path` is never taken apart."""
    return [
        split_and_path(one_path(path)) if isinstance(path, str) else (None, one_path(path))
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
            yield from (Input(*pair) for pair in splits_and_paths(value))


@contextmanager
def open_dataset(
    source: object,
    pixels: str | None = None,
    allow: object = (),
    class_names: object = None,
    *,
    wanted: Wanted = "shards",
    suggested_names: ClassNames | None = None,
    scratch_in: str | None = None,
    remote: Storage | None = None,
) -> Iterator[Dataset]:
    """Find the source's files, and keep them open while the data set is in use.

    Class folders are numbered by `suggested_names`, if those fit and nothing else names them.
    What must be unpacked takes room in `scratch_in`, or else in the temporary folder. Addresses
    such as `ram://out` are read through `remote`.
    """
    allowed, given = check_names(allow), given_names(class_names)
    if pixels is not None:
        one_of("pixel order", pixels, PIXEL_ORDERS)
    with _closing_files_on_error(), Scratch(scratch_in) as scratch:
        with errors_about():
            inputs = inputs_of(source)
            plan = make_plan(list(_listings(inputs, scratch, wanted, remote)), wanted)
            files = [Location(content) for _, content in inputs if isinstance(content, str)]
            splits, names = with_classes(plan.chosen, given, files, suggested_names or {})
            planar = _planar_parts([part for parts in splits.values() for part in parts], pixels)
        yield Dataset(
            splits,
            class_names={key: found.names for key, found in names.items()},
            choices=Choices(tuple(allowed), pixels),
            planar=planar,
            label_sources={split: _label_sources(files) for split, files in plan.chosen.items()},
            names_from={key: found.origin for key, found in names.items()},
            ignored=plan.ignored,
            is_train_assumed=plan.is_train_assumed,
        )


@contextmanager
def _closing_files_on_error() -> Iterator[None]:
    """An error's traceback keeps unfinished readers alive, and Windows then locks their files."""
    try:
        yield
    except CifarError as error:
        cause: BaseException | None = error
        while cause:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        raise


def _listings(
    inputs: list[Input], scratch: Scratch, wanted: Wanted, remote: Storage | None
) -> Iterator[Listing]:
    by_split = defaultdict(list)
    for split, content in inputs:
        if not isinstance(content, str):
            part = in_memory(f"the {split or TRAIN} arrays", *content)
            yield Listing([Images(part, Location("arrays"), Folder("", LOCAL, ("",)))], split)
        elif remote and "://" in content:
            by_split[split].append(Location(content, remote))
        else:
            by_split[split].append(Location(local_path(content)))
    for split, paths in by_split.items():
        yield from list_paths(paths, split, scratch, wanted)


def _label_sources(files: Sequence[Images]) -> list[str]:
    paths = []
    for images in files:
        paths += [file.path for file in images.label_files] or [images.part.name]
    return list(dict.fromkeys(paths))


def _planar_parts(parts: list[Part], order: str | None) -> frozenset[Part]:
    """Where neither the user nor the format gives the order, the pictures must show it clearly."""
    if order:
        return frozenset(part for part in parts if order == "planes" and not part.is_decoded)
    planar = [part for part in parts if part.planar]
    if unknown := [part for part in parts if part.planar is None]:
        blocks = [next(part.blocks(0, None)) for part in unknown[:_PARTS_SAMPLED]]
        scores = np.concatenate([roughness(block.pixels[:_IMAGES_SAMPLED]) for block in blocks])
        if looks_better(scores, AS_PLANES, than=AS_READ):
            planar += unknown
        elif not looks_better(scores, AS_READ, than=AS_PLANES):
            choices = " or ".join(option("pixels", name) for name in PIXEL_ORDERS)
            message = (
                "its images are 3,072 raw bytes, and look no better in one order than the other"
            )
            raise CifarError(message, f"say which it is with {choices}", unknown[0].name)
    return frozenset(planar)
