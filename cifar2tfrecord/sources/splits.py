"""Decide which split each file belongs to, and say how to name them where that is unclear.

Files share a split only if they are one numbered series, or if the user says so with NAME=PATH.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from ..core import names
from ..core.dataset import Part
from ..core.errors import CifarError
from ..core.messages import again_with, listed
from ..shards.manifest import SHARD_NAME
from ..system.storage import LOCAL
from .contents import READ_IT_IN_PYTHON, Images, Listing, Unused, Why, name_of, named_splits
from .formats.pictures import Pictures
from .listing import named_twice

UNCLEAR = ""  # stands for the split of a file whose name does not say


class Used(NamedTuple):
    images: Images
    split: str
    is_split_given: bool  # whether the user said which split it is
    is_file_given: bool  # whether the user named the file, and not a folder above it
    listing: int  # the number of the listing that has it


Series = dict[Hashable, list[Used]]


def keep_given_split(listing: Listing, shared: set[str]) -> Listing:
    """If a folder or a file holds several splits, `NAME=PATH` takes the one of that name."""
    given = listing.given_split
    if not given:
        return listing
    by_path: dict[str, dict[Part, set[str]]] = defaultdict(dict)
    for images in listing.images:
        named = named_splits(images, shared | {images.folder.components[0]}, top_counts=False)
        by_path[(listing.searched or images.file).path][images.part] = named
    left_out = set()
    for path, by_part in by_path.items():
        splits = set().union(*by_part.values())
        if len(by_part) > 1 and len(splits) > 1:
            if given not in splits or not all(by_part.values()):
                message = f"holds the splits {listed(sorted(splits))}, and was given as {given}"
                raise CifarError(message, "give it with no name, or name its files", path)
            left_out |= {part for part in by_part if by_part[part] != {given}}

    reason, contents = "is in a split that was not asked for", []
    for content in listing.contents:
        if isinstance(content, Images) and content.part in left_out:
            fault = CifarError(reason, file=content.part.name)
            content = Unused(Why.LEFT_OUT, fault, content.file, content.folder)
        contents.append(content)
    return listing._replace(contents=contents)


def assign(listings: Sequence[Listing], shared: set[str]) -> list[Used]:
    seen = {i.file for listing in listings for i in listing.images if i.is_chosen}
    found = []
    for number, listing in enumerate(listings):
        for images in listing.images:
            if images.is_chosen:
                found.append((images, listing.given_split, not listing.searched, number))
            elif images.file not in seen:  # It only shows verify what the whole set is.
                found.append((images, None if images.split else listing.given_split, True, number))
                seen.add(images.file)
    named = [{given} if given else named_splits(images, shared) for images, given, *_ in found]
    has_train = {names.TRAIN} in named
    return [
        Used(images, _split_of(images, splits, has_train), bool(given), is_file_given, number)
        for (images, given, is_file_given, number), splits in zip(found, named, strict=True)
    ]


def _split_of(images: Images, named: set[str], has_train: bool) -> str:
    if named:
        return min(named) if len(named) == 1 else UNCLEAR
    if not has_train and not names.may_be_held_out(name_of(images)):
        return names.TRAIN
    our_shard = SHARD_NAME.match(name_of(images))
    return our_shard[1] if our_shard else UNCLEAR


def group(used: list[Used]) -> dict[str, list[Images]]:
    """Put the files of each split in order, and refuse any that do not clearly belong together."""
    by_split = defaultdict(list)
    for one in used:
        by_split[one.split].append(one)
    if UNCLEAR in by_split:
        _refuse_named_twice(used)  # The hint must not make a split out of a repeated file.
        raise _unclear(by_split[UNCLEAR], used)
    for members in by_split.values():
        _refuse_named_twice(members)
        _refuse_merging(members, used)
    if len({split.lower() for split in by_split}) < len(by_split):
        message = f"the splits {listed([*by_split])} include names that differ only in case"
        raise CifarError(message, "rename one, as Windows and macOS would give them the same files")
    return {split: _in_order(by_split[split]) for split in names.in_order(by_split)}


def _in_order(members: list[Used]) -> list[Images]:
    """A series is in natural order, and what the user gave as one split is in the order given."""
    series = [one.images for one in members if not one.is_split_given]
    in_order = iter(sorted(series, key=lambda images: names.natural_order(images.file.lower_name)))
    return [one.images if one.is_split_given else next(in_order) for one in members]


def _refuse_named_twice(files: list[Used]) -> None:
    if len({one.listing for one in files}) == 1 and not files[0].is_file_given:
        return  # One folder names each file once. Links in it are left to the check for copies.
    by_file = defaultdict(list)
    for images in (one.images for one in files if one.images.is_chosen):
        by_file[os.path.realpath(images.part.name)].append(images)
    for uses in by_file.values():
        # Equal shards of one manifest are links to one file in Hugging Face's cache.
        shards = {images.file.name for images in uses if images.part.manifest_folder}
        if len(uses) > max(1, len(shards)):
            raise named_twice(uses[-1].part.name)


def _refuse_merging(members: list[Used], used: list[Used]) -> None:
    series = _by_series([one for one in members if one.images.is_chosen and not one.is_split_given])
    if len(series) < 2:
        return
    firsts = [files[0].images for files in series.values()]
    times_used = Counter(one.images.file for one in used)
    hint = f"to make them one split, {how_to_name(used)}"
    if len({images.file for images in firsts}) < len(firsts):
        hint = f"to say which split each is, {READ_IT_IN_PYTHON} with a mapping of splits"
    elif not any(images.array and times_used[images.file] > 1 for images in firsts):
        hint += f"\nTo make a split of each, {how_to_name(used, _a_split_for_each(series))}"
    others = listed([images.part.name for images in firsts[1:]])
    message = (
        f"would be merged into {members[0].split} with {others}, but they are not one numbered "
        "series"
    )
    raise CifarError(message, hint, firsts[0].part.name)


def _unclear(unclear: list[Used], used: list[Used]) -> CifarError:
    first, *others = [one.images.part.name for one in unclear]
    rest = f", and nor does that of {listed(others)}" if others else ""
    as_train = {one.images.part: names.TRAIN for one in unclear}
    hint = (
        f"to make a split of its own, {how_to_name(used, _a_split_for_each(_by_series(unclear)))}\n"
        f"If it is training data, {how_to_name(used, as_train)}"
    )
    return CifarError(f"its name does not say clearly which split it is{rest}", hint, first)


def _by_series(files: list[Used]) -> Series:
    """Group files whose names differ only in numbers. A name that comes again starts a series."""
    series: Series = defaultdict(list)
    times_seen: Counter[Hashable] = Counter()
    for one in files:
        images = one.images
        if isinstance(images.part, Pictures) or (images.is_shard and images.split):
            key: Hashable = images.part.manifest_folder or images.folder.path
        else:
            # Files that the user named may lie anywhere, except in the folders of different splits.
            folder = _split_folders(images) if one.is_file_given else images.folder.path
            key = folder, names.series_of(images.file.name), names.series_of(images.array)
        name = key, names.without_hash(images.file.lower_name), images.array
        series[key, times_seen[name]].append(one)
        times_seen[name] += 1
    return series


def _split_folders(images: Images) -> tuple[str, ...]:
    """The folders in the file's path whose names may stand for a split."""
    folders = re.split(r"[/\\]", images.folder.path)
    return tuple(name for name in folders if names.splits_in(name) or names.may_be_held_out(name))


def _a_split_for_each(series: Series) -> dict[Part, str]:
    """Suggest a name for each series: that of a folder which only it has, or else its own."""
    firsts = [files[0].images for files in series.values()]
    folders = Counter(name for images in firsts for name in set(_split_folders(images)))
    times_taken: Counter[str] = Counter()
    suggested: dict[Part, str] = {}
    for first, files in zip(firsts, series.values(), strict=True):
        own = [name for name in _split_folders(first) if folders[name] == 1 and len(firsts) > 1]
        split = names.split_named_after(
            own[-1] if own else re.sub(r"-[0-9]+-of-.*", "", name_of(first))
        )
        times_taken[split.lower()] += 1
        if times_taken[split.lower()] > 1:
            split += f"_{times_taken[split.lower()]}"
        suggested |= {one.images.part: split for one in files}
    return suggested


def how_to_name(used: list[Used], new_splits: Mapping[Part, str] = {}) -> str:
    """A hint that gives every used file as NAME=PATH, so that none is left out."""
    arguments, is_in_archive = [], False
    for one in used:
        images = one.images
        if not images.is_chosen:
            continue
        label_files = [file for file in images.label_files if file.folder != images.file.path]
        for file in images.file, *label_files:
            path = file.storage.inner_path(file.path) or "."
            is_in_archive |= path != file.path and file.storage is not LOCAL
            arguments.append(f"{new_splits.get(images.part, one.split)}={path}")
    return f"{'unpack the archive here and ' if is_in_archive else ''}{again_with(arguments)}"
