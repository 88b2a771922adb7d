"""Decide which files make which split. Each file is used, or ignored for a reason, or an error.

There are three rules, and a module for each:

1. Ignoring a file needs evidence (ignoring.py).
2. Files share a split only if they are one numbered series, or the user says so (splits.py).
3. Labels and classes are matched by name (formats/pairing.py and classes.py).
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..core import names
from ..core.dataset import Ignored
from ..core.errors import CifarError, OnFault, fail
from ..core.messages import listed
from ..system.storage import Location
from . import ignoring, splits
from .contents import READABLE, STALE, Images, Listing, Unused, Why, data_set_of, named_splits
from .formats.pictures import Pictures
from .formats.rows import is_batch, missing_batches
from .listing import Wanted
from .splits import Used


class Plan(NamedTuple):
    splits: dict[str, list[Images]]
    ignored: list[Ignored]
    is_train_assumed: bool  # Neither the user nor any name says that it is train.

    @property
    def chosen(self) -> dict[str, list[Images]]:
        """The splits without the shards that the user did not name."""
        chosen = {split: [i for i in every if i.is_chosen] for split, every in self.splits.items()}
        return {split: members for split, members in chosen.items() if members}


def make_plan(listings: Sequence[Listing], wanted: Wanted, on_fault: OnFault = fail) -> Plan:
    listings = [_one_data_set(listing, wanted, on_fault) for listing in listings]
    shared = _shared_folders(listings)
    listings = [splits.keep_given_split(listing, shared) for listing in listings]
    used = splits.assign(listings, shared)
    ignored: list[Ignored] = []
    for listing in listings:
        ignored += ignoring.ignored_in(listing, used, shared, on_fault)
    by_split = splits.group(used)
    for listing in listings:
        if listing.searched:
            _refuse_gaps(listing, listing.searched, used)
    train = [one for one in used if one.split == names.TRAIN]
    is_named = any(one.is_split_given or named_splits(one.images, shared) for one in train)
    return Plan(by_split, list(dict.fromkeys(ignored)), is_train_assumed=not is_named)


def _one_data_set(listing: Listing, wanted: Wanted, on_fault: OnFault) -> Listing:
    """Report the broken files and drop them. What is left must be exactly one data set."""
    top = listing.searched
    if top and wanted == "original":
        listing = ignoring.prefer_original(listing)
    elif top:
        listing = ignoring.prefer_shards(listing, top)

    kept = []
    for content in listing.contents:
        if isinstance(content, Unused) and _is_broken_data(content, listing):
            on_fault(content.fault)
        else:
            kept.append(content)
    had_faults, listing = len(kept) < len(listing.contents), listing._replace(contents=kept)

    data_sets = {data_set_of(images): images for images in reversed(listing.images)}
    if top and len(data_sets) > 1:
        examples = sorted(f"{i.folder.path} ({i.file.name})" for i in data_sets.values())
        message = f"holds {len(data_sets)} data sets: {listed(examples)}"
        raise CifarError(message, "name one of those folders, or its files", top.path)
    if not data_sets and not had_faults:
        likeliest = min(listing.unused, key=lambda other: other.why, default=None)
        if top and (not likeliest or likeliest.why == Why.UNRELATED):
            raise _nothing_in(top, wanted)
        if likeliest and (top or listing.given_split):
            raise likeliest.fault
    return listing


def _is_broken_data(other: Unused, listing: Listing) -> bool:
    """A damaged model that was only found beside the data is not our concern."""
    is_file = other.file != other.folder.location
    is_something_else = listing.searched and is_file and names.names_something_else(other.file.name)
    return other.why == Why.BROKEN and not is_something_else


def _nothing_in(top: Location, wanted: Wanted) -> CifarError:
    found = sorted(top.entries())
    if wanted == "only shards":
        hint = "give the folder that convert wrote"
        return CifarError(f"holds no shards; it has {listed(found)}", hint, top.path)
    message = f"holds no images that can be read, only {listed(found)}" if found else "is empty"
    return CifarError(message, READABLE, top.path)


def _shared_folders(listings: Sequence[Listing]) -> set[str]:
    """The names of the folders that are in the path of every file."""
    paths = {images.folder.components for listing in listings for images in listing.images}
    return set.intersection(*map(set, paths)) if paths else set()


def _refuse_gaps(listing: Listing, top: Location, used: list[Used]) -> None:
    """The names of an edition's batches, and `-of-N` names, say what else must be there."""
    files = [i.file for i in listing.images if not i.is_shard and not isinstance(i.part, Pictures)]
    batches = [file for file in files if is_batch(file)]
    begun = {split for file in batches for split in names.splits_in_file_name(file.name)}
    supplied = {one.split for one in used}
    missing = []
    for name in missing_batches(batches):
        [split] = names.splits_in_file_name(name)
        # A split that is wholly absent is no gap if other files have it, or another is asked for.
        if split in begun or not (listing.given_split or split in supplied):
            missing.append(name)

    by_folder: dict[str, dict[str, Location]] = defaultdict(dict)
    for file in files:
        by_folder[file.folder][names.without_hash(file.name)] = file
    for present in by_folder.values():
        expected, stale = names.whole_series(present)
        missing += sorted(expected - present.keys())
        if stale:
            message = "does not belong to the series of files beside it"
            raise CifarError(message, STALE, present[min(stale)].path)
    if missing:
        hint = f"to use only what is there, {splits.how_to_name(used)}"
        raise CifarError(f"lacks {listed(missing)}", hint, top.path)
