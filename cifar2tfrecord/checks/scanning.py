"""Read sets of shards to the end, going on past faults wherever that is possible."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import PurePath
from typing import cast

from ..core.block import LABEL
from ..core.dataset import Choices, Dataset, Part
from ..core.errors import CifarError, OnFault, errors_about, reporting_to
from ..core.messages import command
from ..core.names import without_splits
from ..records.schemas import our_schema
from ..shards.manifest import digest_of
from ..shards.reading import RECONVERT, Shard
from ..sources.contents import Content, Images, Listing, Unused, Why, images_in
from ..sources.listing import list_paths
from ..sources.plan import Plan, make_plan
from ..system.scratch import Scratch
from ..system.storage import Location
from ..system.threads import ThreadPool
from .hashing import Hasher

MAX_FAULTS_PER_SHARD = 10


def plan_sets(
    paths: Sequence[tuple[str | None, str]], scratch: Scratch, on_fault: OnFault
) -> Iterator[tuple[Plan, bool]]:
    """Yield a plan for each set of shards, and whether it was given as whole folders."""
    by_split = defaultdict(list)
    for split, path in _without_repeats(paths):
        with reporting_to(on_fault):
            Location(path).require()
            by_split[split].append(Location(path))
    sets: dict[object, list[Listing]] = defaultdict(list)
    for split, files in by_split.items():
        with reporting_to(on_fault):
            for listing in list_paths(files, split, scratch, "only shards"):
                for key, contents in _by_set(listing, on_fault).items():
                    sets[key].append(listing._replace(contents=contents))
    for listings in sets.values():
        with reporting_to(on_fault):
            plan = make_plan(listings, "only shards", on_fault)
            if plan.splits:
                yield plan, all(listing.searched for listing in listings)


def _without_repeats(paths: Sequence[tuple[str | None, str]]) -> list[tuple[str | None, str]]:
    """Links to files are not followed, as the shards of two sets may be links to one file."""
    first_with: dict[object, tuple[str | None, str]] = {}
    real_folder = cache(os.path.realpath)
    for split, path in paths:
        folder, name = (path, "") if os.path.isdir(path) else os.path.split(path)
        first_with.setdefault((split, real_folder(folder), name), (split, path))
    return list(first_with.values())


def _by_set(listing: Listing, on_fault: OnFault) -> dict[object, list[Content]]:
    """A folder with a manifest is a set. So are other folders that differ only in their splits."""
    sets: dict[object, list[Content]] = defaultdict(list)
    for content in listing.contents:
        folder = content.folder
        if isinstance(content, Unused) and content.why == Why.LEFT_OUT:
            on_fault(content.fault)  # A loader reads the manifest, but a pattern would take it.
        elif folder.has_manifest:
            sets[folder.path].append(content)
        else:
            sets[without_splits(PurePath(folder.path).parts)].append(content)
    with_shards = {key: contents for key, contents in sets.items() if images_in(contents)}
    return with_shards or {listing.searched: list(chain(*sets.values()))}


class Scan:
    """One set of shards, read to the end.

    `faults` says what is wrong with their bytes, and `data` has the hashes of the intact ones.
    """

    def __init__(self, plan: Plan, is_whole_folder: bool, pool: ThreadPool) -> None:
        first = next(iter(plan.splits.values()))[0]
        self.manifest = cast(Shard, first.part).manifest
        self.folder = first.folder.path or "."
        self.folders = {split: files[0].folder.path or "." for split, files in plan.splits.items()}
        self.knows_all_splits = bool(self.manifest) or is_whole_folder
        self.every_shard = {split: [i.part for i in files] for split, files in plan.splits.items()}
        self.dataset = Dataset(
            {split: [images.part for images in files] for split, files in plan.chosen.items()},
            self.manifest.class_names if self.manifest else {},
            self.manifest.choices if self.manifest else Choices(),
            names_from={key: names.origin for key, names in first.class_names.items()},
        )
        self._pool, self._hasher = pool, Hasher(self.dataset)
        self._is_whole_folder = is_whole_folder

        shards = self.dataset.all_parts()
        faults = dict(zip(shards, pool.map(self._read, shards), strict=True))
        self.faults = [*self._changed_sidecars(first), *chain(*faults.values())]
        self._intact = {
            split: [shard for shard in parts if not faults[shard]]
            for split, parts in self.dataset.splits.items()
        }
        self.data = self._hasher.finish(self._intact)

    def is_whole(self, *splits: str) -> bool:
        """Whether all their shards were read, and were intact."""
        return all(self._intact.get(split) == self.every_shard[split] for split in splits)

    def _read(self, part: Part) -> list[CifarError]:
        shard = cast(Shard, part)
        faults: list[CifarError] = []
        hint = None

        def note(fault: CifarError) -> None:
            if len(faults) + 1 == MAX_FAULTS_PER_SHARD:
                rest = f"; after {MAX_FAULTS_PER_SHARD} faults, the rest was not read"
                raise replace(fault, message=fault.message + rest)
            faults.append(fault)

        try:
            schema = shard.schema
            if not schema.is_ours:
                schema, hint = our_schema([LABEL]), self._how_to_convert()
            blocks = self.dataset.checked(shard, shard.read(0, None, schema, note))
            for block in self._pool.watch(blocks):
                self._hasher.add(shard, block)
        except CifarError as fault:
            faults.append(replace(fault, hint=RECONVERT if shard.entry else hint or fault.hint))
        return faults

    def _how_to_convert(self) -> str:
        files = [shard.name for shard in self.dataset.all_parts()]
        paths = [*dict.fromkeys(self.folders.values())] if self._is_whole_folder else files
        return (
            f"this rewrites them as read_and_decode needs them: {command('convert', paths, 'OUT')}"
        )

    def _changed_sidecars(self, first: Images) -> Iterator[CifarError]:
        """A missing one stops its reader with an error, but a changed one would mislead it."""
        digests = self.manifest.sidecars if self.manifest else {}
        for name, expected in digests.items():
            file = first.folder.file(name)
            with errors_about(file.path):
                if file.is_file and digest_of(file.chunks()) != expected:
                    message = "does not match its digest in the manifest"
                    yield CifarError(message, RECONVERT, file.path)
