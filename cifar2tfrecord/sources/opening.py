"""Open any source as a data set. Every job and loader starts here."""

import os
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..core import pixels as orders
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
from ..core.messages import listed, option
from ..core.names import TRAIN, is_only_a_split, split_name, stated
from ..system.scratch import Scratch
from ..system.storage import LOCAL, Location, Storage, files_in
from .classes import (
    NAMES_FILES,
    agreed_names,
    common_keys,
    given_names,
    names_among,
    number_folders,
)
from .contents import Folder, Images, Names
from .formats.arrays import in_memory
from .formats.pictures import Pictures
from .listing import Listing, Wanted, list_paths
from .plan import Plan, make_plan

Pair = tuple[Any, Any]
Source = Paths | Pair | Mapping[str, Paths | Pair]
"""Paths, each perhaps as NAME=PATH; (images, labels); or a mapping of split names to either."""

_PARTS_SAMPLED = 8
_IMAGES_SAMPLED = 32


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
    """Each path, with the split that NAME=PATH gives it. A `Path` object is never taken apart."""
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
    """Class folders are numbered by `suggested_names`, if those fit and nothing else names them.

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
            names_files = [file for file in files if file.lower_name in NAMES_FILES]
            splits, names = _with_classes(plan, given, names_files, suggested_names or {})
            parts = [part for some in splits.values() for part in some]
            choices = Choices(tuple(allowed), pixels)
            planar = _planar_parts(parts, pixels)
        lists = {key: some.names for key, some in names.items()}
        names_from = {key: some.origin for key, some in names.items()}
        label_sources = {split: _label_sources(plan.splits[split]) for split in splits}
        yield Dataset(
            splits,
            lists,
            choices,
            planar,
            label_sources,
            names_from,
            plan.ignored,
            plan.is_train_assumed,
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
) -> Iterator[tuple[str | None, Listing]]:
    paths = defaultdict(list)
    for split, content in inputs:
        if not isinstance(content, str):
            part = in_memory(f"the {split or TRAIN} arrays", *content)
            yield split, Listing([Images(part, Location("arrays"), Folder("", LOCAL, ("",)))])
        elif remote and "://" in content:
            paths[split].append(Location(content, remote))
        else:
            paths[split].append(Location(local_path(content)))
    for split, some in paths.items():
        yield from ((split, listing) for listing in list_paths(some, scratch, wanted))


def _with_classes(
    plan: Plan, given: ClassNames, names_files: list[Location], suggested: ClassNames
) -> tuple[dict[str, list[Part]], dict[str, Names]]:
    chosen = {split: [i for i in some if i.is_chosen] for split, some in plan.splits.items()}
    every = [images for some in chosen.values() for images in some]
    parts = [images.part for images in every]
    keys = common_keys(parts)
    if unknown := given.keys() - set(keys):
        raise CifarError(f"class_names has {listed(sorted(unknown))}, and the data does not")

    @cache
    def names_in(path: str, storage: Storage) -> dict[str, Names]:
        above = os.path.dirname(path.rstrip("/"))
        in_a_split = is_only_a_split(os.path.basename(path.rstrip("/")))
        near = files_in(above, storage) if in_a_split and storage.is_folder(above or ".") else []
        return names_among([*near, *files_in(path, storage), *names_files], keys)

    own = {
        i.part: i.class_names or names_in(i.folder.path, i.folder.storage)
        for i in every
        if i.folder.names or i.folder.path  # Arrays in memory lie in no folder.
    }
    names: dict[str, Names] = {}
    numbers = {}
    for key in keys:
        agreed = agreed_names([some[key] for some in own.values() if key in some], given.get(key))
        agreed, numbers[key] = number_folders(parts, key, agreed, suggested)
        names |= {key: agreed} if agreed else {}

    def numbered(part: Part) -> Part:
        return part.renumbered(numbers) if isinstance(part, Pictures) else part

    return {
        split: [numbered(i.part) for i in some] for split, some in chosen.items() if some
    }, names


def _label_sources(some: Sequence[Images]) -> list[str]:
    paths = ([file.path for file in i.label_files] or [i.part.name] for i in some if i.is_chosen)
    return list(dict.fromkeys(path for several in paths for path in several))


def _planar_parts(parts: list[Part], stated: str | None) -> frozenset[Part]:
    """Where neither the user nor the format says, the pictures must show the order clearly."""
    if stated:
        return frozenset(part for part in parts if stated == "planes" and not part.is_decoded)
    planar = [part for part in parts if part.planar]
    if undecided := [part for part in parts if part.planar is None]:
        firsts = [next(part.blocks(0, None)) for part in undecided[:_PARTS_SAMPLED]]
        scores = np.concatenate([orders.roughness(b.pixels[:_IMAGES_SAMPLED]) for b in firsts])
        if orders.looks_better(scores, orders.AS_PLANES, than=orders.AS_READ):
            planar += undecided
        elif not orders.looks_better(scores, orders.AS_READ, than=orders.AS_PLANES):
            raise CifarError(
                "its images are 3,072 raw bytes, and look no better in one order than the other",
                f"say which it is with {option('pixels', 'planes')} or "
                + option("pixels", "interleaved"),
                undecided[0].name,
            )
    return frozenset(planar)
