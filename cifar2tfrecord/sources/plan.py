"""Decide which files make which split. Each file is used, or ignored for a reason, or an error.

1. Ignoring a file needs evidence.
2. Files share a split only if they are one numbered series, or the user says so.
3. Labels and classes are matched by name. formats/pairing.py and classes.py see to that.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..core import names
from ..core.dataset import Ignored
from ..core.errors import CifarError, OnFault, fail
from ..core.messages import again_with, listed
from ..core.names import TRAIN, natural_order, whole_series
from ..shards import manifest as manifests
from ..system.storage import LOCAL, Location
from .contents import (
    READ_IT_IN_PYTHON,
    Images,
    Unused,
    Why,
    data_set_of,
    images_in,
    name_of,
    named_splits,
    unused_in,
)
from .formats.pictures import Pictures
from .formats.rows import is_batch, missing_batches
from .listing import Listing, Wanted, named_twice, nothing_in
from .redundancy import prefer_original, prefer_shards


class Used(NamedTuple):
    images: Images
    split: str | None  # None only while it is undecided
    is_stated: bool  # whether the user gave the split
    is_named: bool  # whether the user named the file, and not a folder above it


class Plan(NamedTuple):
    splits: dict[str, list[Images]]
    ignored: list[Ignored]
    is_train_assumed: bool  # Neither the user nor any name says that it is train.


def make_plan(
    listings: Sequence[tuple[str | None, Listing]], wanted: Wanted, on_fault: OnFault = fail
) -> Plan:
    """Each listing comes with the split that the user gave it as, if any."""
    listings = [
        (stated, _one_data_set(some, stated, wanted, on_fault)) for stated, some in listings
    ]
    shared = _shared_steps([i for _, listing in listings for i in images_in(listing.contents)])
    listings = [(stated, _only(stated, listing, shared)) for stated, listing in listings]
    used = _decide_splits(listings, shared)

    ignored = []
    for stated, listing in listings:
        has_evidence = _evidence_for(listing, used, shared, bool(stated))
        for other in unused_in(listing.contents):
            if not has_evidence(other):
                way_out = "If it is no part of the data, move it away or name the other files"
                hint = f"{other.fault.hint}. {way_out}" if other.fault.hint else way_out
                on_fault(replace(other.fault, hint=hint))
            elif other.why != Why.UNRELATED:
                path, is_expected = other.fault.file or other.file.path, other.why == Why.REDUNDANT
                ignored.append(Ignored(path, other.fault.message, is_expected))
    if undecided := [one for one in used if one.split is None]:
        raise _undecided(undecided, used)

    by_split = defaultdict(list)
    for one in used:
        by_split[str(one.split)].append(one)
    for split, members in by_split.items():
        _refuse_merging(split, members, used)
    for stated, listing in listings:
        if listing.searched:
            _refuse_gaps(listing, used, bool(stated))
    if len({split.lower() for split in by_split}) < len(by_split):
        message = f"the splits {listed([*by_split])} include names that differ only in case"
        raise CifarError(message, "Windows and macOS would give them the same files")
    splits = {split: _in_order(by_split[split]) for split in names.in_order(by_split)}
    is_named = any(one.is_stated or named_splits(one.images, shared) for one in by_split[TRAIN])
    return Plan(splits, ignored, is_train_assumed=not is_named)


# Which of the things in a folder are its data set


def _one_data_set(
    listing: Listing, stated: str | None, wanted: Wanted, on_fault: OnFault
) -> Listing:
    top, contents = listing.searched, listing.contents
    if top:
        is_original = wanted == "original"
        contents = (
            prefer_original(contents, stated) if is_original else prefer_shards(top, contents)
        )
    broken = [other for other in unused_in(contents) if _is_broken(other, bool(top))]
    for other in broken:
        on_fault(other.fault)
    contents = [c for c in contents if isinstance(c, Images) or not _is_broken(c, bool(top))]
    homes = {data_set_of(images): images for images in reversed(images_in(contents))}
    if top and len(homes) > 1:
        titles = sorted(f"{i.folder.path} ({i.file.name})" for i in homes.values())
        message = f"holds {len(homes)} data sets: {listed(titles)}"
        raise CifarError(message, "name one of those folders, or its files", top.path)
    if not homes and not broken:
        closest = min(unused_in(contents), key=lambda other: other.why.value, default=None)
        if top and (not closest or closest.why == Why.UNRELATED):
            raise nothing_in(top, wanted)
        if closest and (top or stated):
            raise closest.fault
    return listing._replace(contents=contents)


def _is_broken(other: Unused, was_found: bool) -> bool:
    """A damaged model that lies beside the data is no concern of ours."""
    is_no_concern = was_found and names.names_something_else(other.file.name)
    return other.why == Why.BROKEN and (other.file == other.folder.location or not is_no_concern)


def _only(stated: str | None, listing: Listing, shared: set[str]) -> Listing:
    """Of a folder or a file that holds several splits, `NAME=PATH` takes the one of that name."""
    by_path = defaultdict(list)
    for images in images_in(listing.contents) if stated else ():
        by_path[(listing.searched or images.file).path].append(images)
    left_out = set()
    for path, some in by_path.items():
        said = {i.part: named_splits(i, shared | {i.folder.components[0]}, False) for i in some}
        splits = set().union(*said.values())
        if len(some) > 1 and len(splits) > 1:
            if stated not in splits or not all(said.values()):
                message = f"holds the splits {listed(sorted(splits))}, and was given as {stated}"
                raise CifarError(message, "give it with no name, or name its files", path)
            left_out |= {part for part in said if said[part] != {stated}}
    reason = f"is not the {stated} split, which was asked for"
    contents = [
        Unused(Why.LEFT_OUT, CifarError(reason, file=c.part.name), c.file, c.folder)
        if isinstance(c, Images) and c.part in left_out
        else c
        for c in listing.contents
    ]
    return listing._replace(contents=contents)


# Which split each file is


def _decide_splits(listings: Sequence[tuple[str | None, Listing]], shared: set[str]) -> list[Used]:
    every = [images for _, listing in listings for images in images_in(listing.contents)]
    taken, found = {images.file for images in every if images.is_chosen}, []
    for stated, listing in listings:
        for images in images_in(listing.contents):
            if images.is_chosen:
                found.append((images, stated, not listing.searched))
            elif images.file not in taken:  # It only shows verify what the whole set is.
                found.append((images, None if images.split else stated, True))
                taken.add(images.file)
    said = [{stated} if stated else named_splits(images, shared) for images, stated, _ in found]
    has_train, used = {TRAIN} in said, []
    for (images, stated, is_named), splits in zip(found, said, strict=True):
        split = next(iter(splits)) if len(splits) == 1 else None
        if not splits and not has_train and not names.may_be_held_out(name_of(images)):
            split = TRAIN
        elif not splits and (our_shard := manifests.SHARD_NAME.match(name_of(images))):
            split = our_shard[1]
        used.append(Used(images, split, bool(stated), is_named))
    return used


def _shared_steps(every: Sequence[Images]) -> set[str]:
    paths = {images.folder.components for images in every}
    return set.intersection(*map(set, paths)) if paths else set()


def _in_order(members: list[Used]) -> list[Images]:
    """A series is in natural order, and what the user gave as one split is in the order given."""
    series = [one.images for one in members if not one.is_stated]
    series.sort(key=lambda images: natural_order(images.file.lower_name))
    return [one.images if one.is_stated else series.pop(0) for one in members]


# Rule 1


def _evidence_for(
    listing: Listing, used: list[Used], shared: set[str], is_stated: bool
) -> Callable[[Unused], bool]:
    """A test of whether a file of the listing may be ignored."""
    supplied = {one.split for one in used}
    label_files = {file for one in used for file in one.images.label_files}
    used_files = {one.images.file for one in used}
    used_names = {file.path for file in used_files}
    homes, patterns = set(), set()
    for images in images_in(listing.contents):
        homes.add(home := data_set_of(images))
        if images.folder.has_manifest and images.is_shard:
            continue  # The manifest says what belongs to its set.
        patterns.add((home, _pattern(name_of(images))))
        for path in images.part.name, *(file.path for file in images.label_files):
            patterns.add((home, _pattern(os.path.relpath(path, images.folder.path or "."))))

    def is_named_like_a_used_file(other: Unused) -> bool:
        own = [os.path.relpath(other.fault.file or other.file.path, other.folder.path or ".")]
        if other.file not in used_files:
            own.append(other.file.name)
        if (shorter := os.path.splitext(other.file.path)[0]) not in used_names:
            own += [os.path.basename(shorter)] if "." in os.path.basename(shorter) else []  # .part
        is_file = other.file != other.folder.location
        return is_file and any((data_set_of(other), _pattern(name)) in patterns for name in own)

    def has_evidence(other: Unused) -> bool:
        if other.why in (Why.REDUNDANT, Why.LEFT_OUT) or other.file in label_files:
            return True
        if not supplied or is_named_like_a_used_file(other):
            return False
        if not listing.searched and other.file not in used_files:
            return other.why == Why.OTHER and other.file.suffix == ".npy"  # A pattern caught it.
        if is_stated or data_set_of(other) not in homes or not _may_be_data(other):
            return True
        return (named_splits(other, shared) or {TRAIN}) <= supplied

    return has_evidence


def _may_be_data(other: Unused) -> bool:
    """True of what is called `test.h5`, or `test` if it is no script, whatever it holds."""
    stem, dot, _ = name_of(other).partition(".")
    if other.why == Why.UNUSABLE or other.array:
        return other.why == Why.UNUSABLE
    if dot:
        return other.why != Why.UNRELATED and (
            names.is_only_a_split(stem) or names.is_only_data(stem)
        )
    return names.is_only_a_split(stem) and other.fault.message != "looks like text"


def _pattern(path: str) -> tuple[str, ...]:
    """The same for names that differ only in numbers or in the split's word."""
    return tuple(w for w in names.without_split(names.without_hash(path)) if not w.isdigit())


def _refuse_gaps(listing: Listing, used: list[Used], is_stated: bool) -> None:
    """The names of an edition's batches, and `-of-N` names, say what else must be there."""
    files = [images.file for images in images_in(listing.contents) if not images.is_shard]
    batches = [
        i.file
        for i in images_in(listing.contents)
        if is_batch(i.file) and not isinstance(i.part, Pictures)
    ]
    begun = {split for file in batches for split in names.splits_in_file_name(file.name)}
    supplied = {one.split for one in used}
    missing = [
        name
        for name in missing_batches(batches)
        for split in names.splits_in_file_name(name)
        # A split that is wholly absent is no gap if other files have it, or another is asked for.
        if split in begun or not (is_stated or split in supplied)
    ]
    by_folder: dict[str, dict[str, Location]] = defaultdict(dict)
    for file in files:
        by_folder[file.folder][names.without_hash(file.name)] = file
    for present in by_folder.values():
        belonging, stale = whole_series(present)
        missing += sorted(belonging - present.keys())
        for name in sorted(stale):
            message = "does not belong to the series of files beside it"
            raise CifarError(message, "it is probably stale; move it away", present[name].path)
    if missing and listing.searched:
        hint = f"to use only what is there, {_naming(used, lambda one: one.split)}"
        raise CifarError(f"lacks {listed(missing)}", hint, listing.searched.path)


# Rule 2


def _refuse_merging(split: str, members: list[Used], used: list[Used]) -> None:
    if any(one.is_named for one in members):
        paths = [os.path.realpath(one.images.part.name) for one in members]
        times = Counter(paths)
        for one, path in zip(members, paths, strict=True):
            if one.is_named and times[path] > 1:
                raise named_twice(one.images.part.name)
    series: dict[object, list[Used]] = defaultdict(list)
    times_seen: Counter[object] = Counter()
    for one in members:
        if not one.is_stated:
            key = _series_of(one)
            name = key, names.without_hash(one.images.file.lower_name), one.images.array
            series[key, times_seen[name]].append(one)  # A name that comes again starts another.
            times_seen[name] += 1
    if len(series) < 2:
        return
    firsts = [some[0].images for some in series.values()]
    own = dict(zip(series, _own_splits(firsts), strict=True))
    apart = {one.images.part: own[key] for key, some in series.items() for one in some}
    hint = f"for one split, {_naming(used, lambda one: one.split)}"
    if len({images.file for images in firsts}) < len(firsts):
        hint = f"to say which split each is, {READ_IT_IN_PYTHON} with a mapping of splits"
    elif not any(images.array and _has_several(images, used) for images in firsts):
        each = _naming(used, lambda one: apart.get(one.images.part, one.split))
        hint += f"\nFor a split each, {each}"
    message = f"and {listed([i.part.name for i in firsts[1:]])} would be merged into {split}"
    raise CifarError(f"{message}, and are not one numbered series", hint, firsts[0].part.name)


def _series_of(one: Used) -> object:
    images = one.images
    if isinstance(images.part, Pictures) or (images.is_shard and images.split):
        return images.folder.path
    # Files that the user named may lie anywhere, but not in the folders of different splits.
    folder = _telling_steps(images) if one.is_named else images.folder.path
    return str(folder), names.series_of(images.file.name), names.series_of(images.array)


def _telling_steps(images: Images) -> list[str]:
    components = re.split(r"[/\\]", images.folder.path)
    return [
        component
        for component in components
        if names.splits_in(component) or names.may_be_held_out(component)
    ]


def _has_several(images: Images, used: list[Used]) -> bool:
    return sum(one.images.file == images.file for one in used) > 1


def _undecided(undecided: list[Used], used: list[Used]) -> CifarError:
    series = {_series_of(one): one.images for one in undecided}
    own = dict(zip(series, _own_splits(series.values()), strict=True))
    first, *others = [one.images.part.name for one in undecided]
    rest = f", and nor does that of {listed(others)}" if others else ""
    hint = f"to say it as NAME=PATH, {_naming(used, lambda o: o.split or own[_series_of(o)])}"
    return CifarError(f"its name does not say clearly which split it is{rest}", hint, first)


def _own_splits(firsts: Collection[Images]) -> Iterator[str]:
    """A name for each: that of a folder which sets it apart, or else its own."""
    times: Counter[str] = Counter()
    components = Counter(
        component for images in firsts for component in set(_telling_steps(images))
    )
    for images in firsts:
        apart = [
            component
            for component in _telling_steps(images)
            if components[component] == 1 < len(firsts)
        ]
        name = names.own_split(
            apart[-1] if apart else re.sub(r"-[0-9]+-of-.*", "", name_of(images))
        )
        times[name.lower()] += 1
        yield name if times[name.lower()] == 1 else f"{name}_{times[name.lower()]}"


def _naming(used: list[Used], split_of: Callable[[Used], str | None]) -> str:
    """How to give each file as NAME=PATH, so that none is left out."""
    arguments, in_archive = [], False
    for one in used:
        images = one.images
        labels = [file for file in images.label_files if file.folder != images.file.path]
        for file in [images.file, *labels] if images.is_chosen else ():
            path = file.storage.inner_path(file.path) or "."
            in_archive |= path != file.path and file.storage is not LOCAL
            arguments.append(f"{split_of(one)}={path}")
    return f"{'unpack the archive here and ' if in_archive else ''}{again_with(arguments)}"
