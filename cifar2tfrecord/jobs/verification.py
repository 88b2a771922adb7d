"""Check shards: their records, their manifest, the official digests and, on request, the source."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..checks.recognition import Verdict, planes_fault, recognise
from ..core.dataset import Paths, known_records
from ..core.errors import CifarError, blaming
from ..core.schema import Block
from ..core.text import counted
from ..shards.digest import digest_of
from ..shards.finding import ShardSet, find_shard_sets
from ..shards.reading import RECONVERT, Shard
from ..system.threads import Crew, Progress

if TYPE_CHECKING:
    from ..sources.opening import Source

MAX_FAULTS_PER_SHARD = 10

_WITHOUT_MANIFEST = (
    "with no manifest: whether records or whole shards were lost, changed or reordered, "
    "and labels against the number of classes"
)

Scan = Callable[[Shard], Iterator[Block | CifarError]]


@dataclass
class VerifiedSplit:
    folder: str
    name: str
    shards: int
    records: int = 0
    ok: bool = True
    official: str | None = None
    remark: str = ""


@dataclass
class Verification:
    splits: list[VerifiedSplit] = field(default_factory=list)
    faults: list[CifarError] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        """So that `assert verify(...)` means what it says."""
        return self.ok


def verify(
    path: Paths, *, source: Paths | None = None, progress: Progress | None = None
) -> Verification:
    """Check a folder of shards, or shard files. What is wrong with them is returned, not raised.

    With `source`, every pixel and label is also compared with the original.
    """
    result = Verification()
    found = find_shard_sets(path)
    result.faults += [item for item in found if isinstance(item, CifarError)]
    shard_sets = [item for item in found if isinstance(item, ShardSet)]
    crew = Crew(progress, known_records(*shard_sets))
    with ExitStack() as stack:
        original = None
        if source is not None:
            from ..sources.opening import open_source

            original = stack.enter_context(open_source(source))
        for shards in shard_sets:
            _verify_set(shards, original, crew, result)
    return result


def _verify_set(
    shards: ShardSet, source: "Source | None", crew: Crew, result: Verification
) -> None:
    result.faults += [*shards.faults, *shards.strays, *_changed_sidecars(shards)]
    result.unchecked += _unchecked(shards)
    scan: Scan = Shard.scan
    if source and shards.splits:
        from ..checks.comparison import Comparison

        comparison = Comparison(source, shards)
        result.faults += comparison.faults
        result.unchecked += comparison.unchecked
        scan = comparison.scan

    reports, blocks = {}, {}
    for split, parts in shards.splits.items():
        reports[split] = VerifiedSplit(shards.folder or ".", split, len(parts))
        blocks[split] = crew.watch(_sound_blocks(parts, scan, reports[split], result.faults))
    for split, verdict in recognise(blocks).items():
        report = reports[split]
        if not report.ok:
            verdict = Verdict(remark="has faults")
        elif verdict.scrambled:
            report.ok = False
            result.faults.append(planes_fault(shards.splits[split][0].name))
        elif shards.splits[split] != shards.every_shard[split]:
            verdict = Verdict(remark="part of a split")
        report.official, report.remark = verdict.official, verdict.remark
        result.splits.append(report)


def _sound_blocks(
    shards: list[Shard], scan: Scan, report: VerifiedSplit, faults: list[CifarError]
) -> Iterator[Block]:
    for shard in shards:
        limit = len(faults) + MAX_FAULTS_PER_SHARD
        for item in scan(shard):
            if isinstance(item, Block):
                report.records += item.records
                yield item
                continue
            report.ok = False
            faults.append(item)
            if len(faults) == limit:
                item.message += f"; after {MAX_FAULTS_PER_SHARD} faults, the rest was not read"
                break


def _changed_sidecars(shards: ShardSet) -> Iterator[CifarError]:
    """A missing one stops its reader with an error, but a changed one would mislead it."""
    for name, expected in shards.manifest.sidecars.items() if shards.manifest else ():
        path = shards.path(name)
        with blaming(path):
            if shards.storage.is_file(path) and digest_of(shards.storage.chunks(path)) != expected:
                yield CifarError("does not match its digest in the manifest", RECONVERT, path)


def _unchecked(shards: ShardSet) -> Iterator[str]:
    if shards.splits and not shards.manifest:
        yield _WITHOUT_MANIFEST
    every, read = (sum(map(len, splits.values())) for splits in (shards.every_shard, shards.splits))
    if read < every:
        yield f"the contents of {counted(every - read, 'other shard')} in {shards.folder or '.'}"
