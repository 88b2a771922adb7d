"""The one way in: any source, opened as a data set."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..core import pixels as orders
from ..core.arguments import PIXEL_ORDERS, check_names, local_path, one_of
from ..core.block import ClassNames
from ..core.dataset import Choices, Dataset, Part
from ..core.errors import CifarError, blaming
from ..core.splits import by_split
from ..core.text import listed
from ..system.scratch import Scratch
from ..system.storage import File, Storage
from .classnames import given_names
from .formats.arrays import in_memory
from .formats.pictures import Pictures, number_classes
from .gathering import gather
from .inputs import inputs_of
from .refusals import named_twice

_PARTS_SAMPLED = 8
_IMAGES_SAMPLED = 32


@contextmanager
def open_dataset(
    source: object,
    pixels: str | None = None,
    allow: object = (),
    class_names: object = None,
    *,
    as_original: bool = False,
    scratch_in: str | None = None,
    remote: Storage | None = None,
) -> Iterator[Dataset]:
    """A folder with both a source and shards made from it gives the shards, unless `as_original`.

    What must be unpacked takes room in `scratch_in`, or else in the temporary folder. Addresses
    such as `ram://out` are read through `remote`.
    """
    allowed, given = check_names(allow), given_names(class_names)
    if pixels is not None:
        one_of("pixel order", pixels, PIXEL_ORDERS)
        allowed.append("scrambled")
    with Scratch(scratch_in) as scratch:
        with blaming():
            parts = _parts(source, scratch, not as_original, remote)
            number_classes([part for part in parts if isinstance(part, Pictures)], given)
            splits = by_split(parts)
            _settle_pixel_order(parts, pixels)
            inherited = [name for part in parts for name in part.choices.allow]
            choices = Choices(pixels=pixels, stratify=any(p.choices.stratify for p in parts))
            dataset = Dataset(splits, _agreed(parts, given), choices.allowing(allowed + inherited))
        yield dataset


def _parts(
    source: object, scratch: Scratch, prefer_shards: bool, remote: Storage | None
) -> list[Part]:
    parts: list[Part] = []
    files = defaultdict(list)
    for split, content in inputs_of(source):
        if not isinstance(content, str):
            parts.append(in_memory(f"the {split} arrays", *content))
            parts[-1].split = split
        elif remote and "://" in content:
            files[split].append(File(content, remote))
        else:
            files[split].append(File(local_path(content)))
    seen = set()
    for split, some in files.items():
        for part in gather(some, split, scratch, prefer_shards):
            if (identity := os.path.realpath(part.name)) in seen:
                raise named_twice(part.name)
            seen.add(identity)
            parts.append(part)
    return parts


def _agreed(parts: list[Part], given: ClassNames) -> ClassNames:
    """The class names, on which all the parts that have any must agree."""
    first = parts[0]
    for part in parts:
        if part.keys != first.keys:
            raise CifarError(f"has other kinds of label than {first.name}", file=part.name)
    if unused := given.keys() - set(first.keys):
        raise CifarError(f"class_names has {listed(sorted(unused))}, and the data does not")
    class_names = {}
    for key in first.keys:
        named = [part for part in parts if key in part.class_names]
        for part in named:
            if key not in given and part.class_names[key] != named[0].class_names[key]:
                message = f"and {named[0].name} have different class names"
                raise CifarError(message, "convert them apart", part.name)
        if key in given or named:
            class_names[key] = given.get(key) or named[0].class_names[key]
    return class_names


def _settle_pixel_order(parts: list[Part], stated: str | None) -> None:
    """Where neither the user nor the format says, the pictures must show it clearly."""
    undecided = parts if stated else [part for part in parts if part.planar is None]
    if not undecided:
        return
    planar = stated == "planes"
    if not stated:
        firsts = [next(part.blocks(0, None)) for part in undecided[:_PARTS_SAMPLED]]
        scores = np.concatenate([orders.roughness(b.pixels[:_IMAGES_SAMPLED]) for b in firsts])
        planar = orders.is_smoother(scores, orders.AS_PLANES, than=orders.AS_READ)
        if not planar and not orders.is_smoother(scores, orders.AS_READ, than=orders.AS_PLANES):
            raise CifarError(
                "its images are 3,072 raw bytes, and look no better in one order than the other",
                "say which it is with --pixels planes or --pixels interleaved",
                undecided[0].name,
            )
    for part in undecided:
        part.planar = planar
