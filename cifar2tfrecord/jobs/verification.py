"""Check shards: their records, their manifest, what they hold and, on request, their source."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ..checks import faults_in
from ..checks.comparison import Comparison
from ..checks.hashing import HashedDataset
from ..checks.official import Verdict, as_published, has_published_digests, recognise
from ..checks.scanning import Scan, plan_sets
from ..core.arguments import CHECKS, Paths, PixelOrder, check_names
from ..core.dataset import Ignored
from ..core.errors import CifarError
from ..core.messages import counted, listed, option, option_name, reading_option
from ..sources.opening import Input, Source, inputs_of, open_dataset, splits_and_paths
from ..system.scratch import Scratch
from ..system.threads import Progress, ThreadPool

# `heading` needs the whole data set, as a few shards may well lack the last class.
_CHECKS_OF_A_PIECE = ("blank", "scrambled", "copies", "overlap")
# These depend on the source's files, and so can fail where the shards pass.
_CHECKS_OF_A_SOURCE = ("damaged", "copies")

_WITHOUT_MANIFEST = (
    "there is no manifest, so missing, changed or reordered records could not be detected, "
    "nor labels beyond the last class"
)


@dataclass
class VerifiedSplit:
    folder: str
    name: str
    shards: int
    records: int
    ok: bool
    official: str | None
    remark: str


@dataclass
class Verification:
    """What `verify` found. It is true if `ok`.

    `faults` is a list of `CifarError`, and `unchecked` says what could not be checked. Each of
    `splits` has `folder`, `name`, `shards`, `records`, `ok`, `official` and `remark`. `ignored`
    has the files of the source that were not used.
    """

    splits: list[VerifiedSplit] = field(default_factory=list)
    faults: list[CifarError] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        """So that `assert verify(...)` means what it says."""
        return self.ok

    def __repr__(self) -> str:
        records = {split.name: split.records for split in self.splits}
        faults = listed([repr(fault.finding) for fault in self.faults], 2) if self.faults else ""
        return f"Verification(ok={self.ok}, records={records}, faults=[{faults}])"


def verify(
    path: Paths,
    *,
    source: Source | None = None,
    official: bool = False,
    pixels: PixelOrder | None = None,
    allow: str | Iterable[str] = (),
    progress: Progress | None = None,
) -> Verification:
    """Check folders of shards, or shard files. What is wrong with them is returned, not raised.

    Args:
        source: The original, as `convert` takes it, to compare every image and label with.
        official: Also fail unless every split is official CIFAR.
        pixels: "planes" or "interleaved" states the order of the source's pixel bytes.
        allow: Names of checks that the data is meant to fail, beyond those in its manifest.
        progress: Called with the records done and the total, or None if that is unknown.
    """
    if pixels is not None and source is None:
        hint = f"add {option_name('source')}, or leave it out"
        raise CifarError(f"{option('pixels', pixels)} states the order of a source", hint)
    allow, inputs = check_names(allow), None if source is None else inputs_of(source)
    result = Verification()
    with Scratch() as scratch:
        sets = list(plan_sets(splits_and_paths(path), scratch, result.faults.append))
        shards = [i.part for plan, _ in sets for split in plan.chosen.values() for i in split]
        pool = ThreadPool.reading(shards, progress)
        for plan, is_whole_folder in sets:
            scan = Scan(plan, is_whole_folder, pool)
            allowed = scan.dataset.choices.allowing(allow).allow
            faults = [*scan.faults, *_failed_checks(scan, allowed)]
            result.unchecked += _unchecked(scan)
            if inputs is not None:
                # The source would fail the same checks as its shards, so those are not repeated.
                skipped = [*allowed, *(fault.check for fault in faults if fault.check)]
                compared = _compare(scan, inputs, pixels, skipped)
                faults += compared.faults
                result.unchecked += compared.unchecked
                result.ignored = compared.ignored
            splits = list(_reports(scan, faults))
            result.splits += splits
            result.faults += faults
            if official:
                result.faults += _unofficial(scan, splits)
    return result


def _failed_checks(scan: Scan, allowed: Collection[str]) -> Iterator[CifarError]:
    if scan.data.splits:
        checks = CHECKS if scan.is_whole(*scan.every_shard) else _CHECKS_OF_A_PIECE
        yield from faults_in(scan.data, allowed, checks)


def _compare(scan: Scan, source: list[Input], pixels: str | None, allow: list[str]) -> Verification:
    """The manifest may remember a pixel order. That was for the original, which this may not be."""
    remembered = scan.dataset.choices.pixels
    result = _compare_in_order(scan, source, pixels or remembered, allow)
    if not result.ok and remembered and not pixels:
        with suppress(CifarError):
            if (second := _compare_in_order(scan, source, None, allow)).ok:
                return second
    return result


def _compare_in_order(
    scan: Scan, source: list[Input], pixels: str | None, allow: list[str]
) -> Verification:
    names = scan.dataset.class_names
    opening = open_dataset(source, pixels, wanted="original", suggested_names=names)
    with reading_option("source"), opening as original:
        result, comparison = Verification(ignored=original.ignored), Comparison(original)
        result.faults += comparison.faults(scan, result.unchecked.append)
        result.faults += faults_in(comparison.data, allow, _CHECKS_OF_A_SOURCE)
    return result


def _reports(scan: Scan, faults: list[CifarError]) -> Iterator[VerifiedSplit]:
    whole = {split: hashes for split, hashes in scan.data.splits.items() if scan.is_whole(split)}
    verdicts = recognise(HashedDataset.unchanged(whole))
    at_fault = {fault.file for fault in faults}
    for split, parts in scan.dataset.splits.items():
        ok = at_fault.isdisjoint(part.name for part in parts)
        official, remark, _ = verdicts.get(split, Verdict(remark="part of a split"))
        if not ok:
            official, remark = None, "has faults"
        records = len(scan.data.splits.get(split, ()))
        yield VerifiedSplit(scan.folders[split], split, len(parts), records, ok, official, remark)


def _unofficial(scan: Scan, splits: list[VerifiedSplit]) -> Iterator[CifarError]:
    """Report unofficial splits. Those in the official order must have the published SHA-256."""
    official = {split.name: scan.data.splits[split.name] for split in splits if split.official}
    for split in splits:
        if split.ok and not split.official:
            yield CifarError(f"{split.name} is {split.remark}", file=scan.folder)
    verdicts = recognise(HashedDataset.unchanged(official))
    for names, hashes in as_published(official):
        title, _, in_order = verdicts[names[0]]
        blocks = (block for hashed in hashes.parts for block in scan.dataset.read(hashed.part))
        if title and in_order and not has_published_digests(title, blocks):
            message = f"{names[0]} does not have the published SHA-256 of {title}"
            yield CifarError(message, file=scan.folder)


def _unchecked(scan: Scan) -> Iterator[str]:
    if not scan.manifest:
        yield _WITHOUT_MANIFEST
    if unread := sum(map(len, scan.every_shard.values())) - len(scan.dataset.all_parts()):
        yield f"the contents of {counted(unread, 'other shard')} in {scan.folder}"
