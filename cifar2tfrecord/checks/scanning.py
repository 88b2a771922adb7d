"""Read one folder's shards to the end, going on past faults wherever that is possible."""

import os
from collections.abc import Iterator
from dataclasses import replace

from ..core.block import LABEL
from ..core.dataset import Choices, Dataset
from ..core.errors import CifarError, blaming
from ..core.splits import by_split
from ..core.text import convert_command
from ..records.schemas import our_schema
from ..shards.digest import digest_of
from ..shards.listing import Listing
from ..shards.reading import RECONVERT, Shard
from ..system.storage import File
from ..system.threads import Crew
from .evidence import Evidence
from .survey import Survey

MAX_FAULTS_PER_SHARD = 10


class Scan:
    """`faults` has what is wrong with the bytes, and `evidence` what the sound shards hold."""

    def __init__(self, listing: Listing, crew: Crew) -> None:
        manifest, named = listing.manifest, set(listing.shards)
        self.folder = listing.folder or "."
        self.has_manifest = bool(manifest)
        self.knows_all_splits = self.has_manifest or listing.whole_folder
        self.faults = list(_changed_sidecars(listing))
        try:
            self.every_shard = by_split(listing.every_shard)
        except CifarError as fault:
            self.faults.append(fault)
            self.every_shard = {}
        splits = {
            split: [s for s in some if s in named] for split, some in self.every_shard.items()
        }
        self.dataset = Dataset(
            {split: [*shards] for split, shards in splits.items() if shards},
            manifest.class_names if manifest else {},
            manifest.choices if manifest else Choices(),
        )
        self._listing, self._crew, self._survey = listing, crew, Survey(self.dataset)

        shards = [shard for some in splits.values() for shard in some]
        found = dict(zip(shards, crew.map(self._read, shards), strict=True))
        self.faults += [fault for faults in found.values() for fault in faults]
        self._sound = {split: [s for s in some if not found[s]] for split, some in splits.items()}
        self.evidence = Evidence.of(self._survey.of(self._sound), self.dataset.class_names)

    def is_whole(self, *splits: str) -> bool:
        """Whether all their shards were read, and were sound."""
        return all(self._sound[split] == self.every_shard[split] for split in splits)

    def _read(self, shard: Shard) -> list[CifarError]:
        faults: list[CifarError] = []
        mend = None

        def note(fault: CifarError) -> None:
            if len(faults) + 1 == MAX_FAULTS_PER_SHARD:
                rest = f"; after {MAX_FAULTS_PER_SHARD} faults, the rest was not read"
                raise replace(fault, message=fault.message + rest)
            faults.append(fault)

        shard.on_fault = note
        try:
            if not shard.schema.is_ours:
                shard.schema, mend = our_schema([LABEL]), self._mending()
            for block in self._crew.watch(self.dataset.read(shard)):
                self._survey.add(shard, block)
        except CifarError as fault:
            faults.append(replace(fault, hint=RECONVERT if shard.entry else mend or fault.hint))
        return faults

    def _mending(self) -> str:
        whole = self._listing.whole_folder
        paths = [self.folder] if whole else [shard.name for shard in self._listing.shards]
        return f"this rewrites them as read_and_decode needs them: {convert_command(paths)}"


def _changed_sidecars(listing: Listing) -> Iterator[CifarError]:
    """A missing one stops its reader with an error, but a changed one would mislead it."""
    for name, expected in listing.manifest.sidecars.items() if listing.manifest else ():
        file = File(os.path.join(listing.folder, name))
        with blaming(file.path):
            if os.path.isfile(file.path) and digest_of(file.chunks()) != expected:
                yield CifarError("does not match its digest in the manifest", RECONVERT, file.path)
