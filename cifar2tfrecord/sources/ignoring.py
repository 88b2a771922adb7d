"""Decide which files may be ignored. That needs evidence, and without it a file is an error."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core import names
from ..core.dataset import Ignored
from ..core.errors import CifarError, OnFault, errors_about
from ..core.messages import listed
from ..core.names import TEST, TRAIN, VALIDATION
from ..records import filetypes
from ..shards import manifest as manifests
from ..system.storage import Location
from .contents import Images, Listing, Unused, Why, data_set_of, name_of, named_splits, unused
from .formats.rows import is_batch
from .splits import Used


def ignored_in(
    listing: Listing, used: list[Used], shared: set[str], on_fault: OnFault
) -> Iterator[Ignored]:
    """Yield the ignored files that are worth a mention, and report those that cannot be ignored."""
    supplied = {one.split for one in used}
    used_files = {one.images.file for one in used}
    used_parts = {one.images.part.name for one in used}  # NAME=PATH may use what another left out.
    label_files = {file for one in used for file in one.images.label_files}
    data_sets, patterns = set(map(data_set_of, listing.images)), _name_patterns(listing)

    def may_be_ignored(other: Unused) -> bool:
        if other.why in (Why.REDUNDANT, Why.LEFT_OUT) or other.file in label_files:
            return True
        if not supplied or _is_named_like_a_used_file(other, patterns, used_files):
            return False
        if not listing.searched and other.file not in used_files:
            # The user named it. But *.npy is a fair way to ask for data, and catches a mean too.
            return other.why == Why.OTHER and other.file.suffix == ".npy"
        if listing.given_split or data_set_of(other) not in data_sets or not _may_be_data(other):
            return True
        return (named_splits(other, shared) or {TRAIN}) <= supplied

    for other in listing.unused:
        fault = other.fault
        if not may_be_ignored(other):
            advice = "If it is no part of the data, move it away or name the other files"
            on_fault(replace(fault, hint=f"{fault.hint}. {advice}" if fault.hint else advice))
        elif other.why != Why.UNRELATED and fault.file not in used_parts:
            yield Ignored(fault.file or other.file.path, fault.message, other.why == Why.REDUNDANT)


def _may_be_data(other: Unused) -> bool:
    """`test.h5` may be data whatever it holds. So may a file called `test`, unless it is text."""
    if other.why == Why.UNUSABLE or other.array:
        return other.why == Why.UNUSABLE
    stem, has_suffix, _ = name_of(other).partition(".")
    if has_suffix:
        is_named_as_data = names.is_only_a_split(stem) or names.is_only_data(stem)
        return other.why != Why.UNRELATED and is_named_as_data
    return names.is_only_a_split(stem) and other.kind != filetypes.TEXT


def _name_patterns(listing: Listing) -> set[object]:
    patterns = set()
    for images in listing.images:
        if images.is_shard and images.folder.has_manifest:
            continue  # The manifest says what belongs to its set.
        paths = [images.part.name, *(file.path for file in images.label_files)]
        for name in name_of(images), *(_inside_folder(images, path) for path in paths):
            patterns.add(_pattern(images, name))
    return patterns


def _is_named_like_a_used_file(other: Unused, patterns: set[object], used: set[Location]) -> bool:
    if other.file == other.folder.location:
        return False
    own_names = [_inside_folder(other, other.fault.file or other.file.path)]
    if other.file not in used:
        own_names.append(other.file.name)
    # An unfinished download such as a.npz.part goes by the name that it was to have.
    unsuffixed = other.file._replace(path=os.path.splitext(other.file.path)[0])
    if unsuffixed not in used and "." in unsuffixed.name:
        own_names.append(unsuffixed.name)
    return any(_pattern(other, name) in patterns for name in own_names)


def _inside_folder(content: Images | Unused, path: str) -> str:
    """This is longer than the file's name for an array, such as `a.npz/x_train.npy`."""
    return os.path.relpath(path, content.folder.path or ".")


def _pattern(content: Images | Unused, name: str) -> object:
    """A key that is equal for names in one data set that differ only in numbers or the split."""
    words = names.without_split(names.without_hash(name))
    return data_set_of(content), tuple(word for word in words if not word.isdigit())


def prefer_shards(listing: Listing, top: Location) -> Listing:
    """Read the shards in the given folder, and ignore its subfolders and the shards' source."""
    shards = [i for i in listing.images if i.is_shard and i.folder.path == top.path]
    if not shards:
        return prefer_original(listing)
    redundant = {images.part for images in listing.images if data_set_of(images)}
    beside = [i for i in listing.images if not i.is_shard and not data_set_of(i)]
    if beside and _are_made_from(shards, beside):
        redundant |= {images.part for images in _in_splits(beside, _likely_splits(shards))}

    reason, contents = "is near shards, which are read in its place", []
    for content in listing.contents:
        if isinstance(content, Images) and content.part in redundant:
            content = unused(Why.REDUNDANT, content.file, content.folder, reason)
        contents.append(content)
    return listing._replace(contents=contents)


def prefer_original(listing: Listing) -> Listing:
    """Ignore each folder of shards whose source is there too."""
    contents, by_folder = listing.contents, defaultdict(list)
    for images in listing.images:
        if images.is_shard:
            by_folder[images.folder.path].append(images)
    not_shards = [i for i in listing.images if not i.is_shard]
    not_ours = [i for i in listing.images if not (i.is_shard and i.folder.has_manifest)]
    for shards in by_folder.values():
        folder = shards[0].folder
        manifest = folder.file(manifests.NAME)
        others = not_ours if folder.has_manifest else not_shards
        if not others:
            continue
        if _is_earlier_output(shards, others, listing) or _are_made_from(shards, others):
            files = {manifest, *(images.file for images in shards)}
            contents = [content for content in contents if content.file not in files]
            reason = "holds shards, and the other files are read in their place"
            contents.append(unused(Why.REDUNDANT, folder.location, folder, reason))
        elif folder.has_manifest:
            raise CifarError(
                f"holds 2 data sets: its shards, and {listed([i.part.name for i in others], 3)}",
                f"for the shards, name {manifest.path}. For the other data, name its files",
                folder.path,
            )
    return listing._replace(contents=contents)


def _is_earlier_output(shards: list[Images], others: list[Images], listing: Listing) -> bool:
    """Our own shards in a folder apart from the source, which may have changed since."""
    path = shards[0].folder.components
    is_apart = all(images.folder.components[: len(path)] != path for images in others)
    only_in_shards = _likely_splits(shards) - _likely_splits(others) - {listing.given_split}
    return shards[0].folder.has_manifest and is_apart and only_in_shards.isdisjoint([TRAIN, TEST])


def _are_made_from(shards: list[Images], originals: list[Images]) -> bool:
    splits = _likely_splits(shards)
    needed = splits - {VALIDATION} if TRAIN in splits else splits  # It may be cut from train.
    if not needed <= _likely_splits(originals):
        return False
    if all(is_batch(images.file) for images in originals):
        return True  # Tutorials write shards beside the batches, in forms that we may not read.
    sources = [images.part for images in _in_splits(originals, splits)]
    with errors_about():
        if sum(images.part.count() for images in shards) != sum(part.count() for part in sources):
            return False
        # The first image must be in the source. Sorting its bytes allows for either pixel order.
        first = np.sort(next(shards[0].part.blocks(0, None)).pixels[0])
        for block in (block for part in sources for block in part.blocks(0, None)):
            candidates = block.pixels[block.pixels.sum(axis=1, dtype=np.uint32) == first.sum()]
            if (np.sort(candidates) == first).all(axis=1).any():
                return True
    return False


def _likely_splits(files: Sequence[Images]) -> set[str]:
    return {split for i in files for split in named_splits(i, {i.folder.components[0]}) or [TRAIN]}


def _in_splits(files: list[Images], splits: set[str]) -> list[Images]:
    return [images for images in files if _likely_splits([images]) <= splits]
