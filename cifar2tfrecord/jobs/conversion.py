"""Convert a source into shards."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.dataset import AnyPath, Paths, known_records, path_list
from ..core.errors import CifarError
from ..core.text import counted
from ..records import example, gzipped
from ..shards import sidecars
from ..shards.digest import Digest
from ..shards.manifest import MAX_SHARDS, Entry, Manifest, shard_name
from ..shards.publishing import publish
from ..shards.staging import staging
from ..sources.opening import Source, open_source
from ..system.disk import Chunks, Write, syncing_behind
from ..system.threads import Crew, Progress


@dataclass(frozen=True)
class ConvertedSplit:
    records: int
    size: int
    files: list[str]


@dataclass(frozen=True)
class Conversion:
    folder: str
    splits: dict[str, ConvertedSplit]
    class_names: dict[str, list[str]]


class _Cut(NamedTuple):
    """The records that go into one shard."""

    split: str
    file: str
    source_split: str
    start: int
    stop: int


def convert(
    source: Paths,
    out: AnyPath,
    *,
    shards: int = 8,
    validation: int = 0,
    compression: Literal["none", "gzip"] | None = None,
    index: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Conversion:
    """Write a CIFAR folder, archive or list of batch files as TFRecord shards in `out`.

    `shards` is per split. `validation` moves that many records from the end of train into a
    split of their own. `index` adds the index files of DALI and the tfrecord package.
    """
    gzip = compression == "gzip"
    if compression not in (None, "none", "gzip"):
        raise CifarError(f"compression is {compression!r}, expected 'none' or 'gzip'")
    if not 1 <= shards <= MAX_SHARDS:
        raise CifarError(f"shards is {shards}, expected 1 to {MAX_SHARDS:,}")
    if index and gzip:
        message = "an index holds byte offsets, and readers cannot seek to those in a gzip file"
        raise CifarError(message, "leave out --index or --compression gzip")

    folder = Path(*path_list(out))
    with staging(folder) as stage:
        with open_source(source, scratch_in=stage) as opened, syncing_behind() as write:
            cuts = list(_plan(opened, shards, validation, gzip))
            splits = _write_shards(opened, cuts, stage, gzip, write, progress)
            extras = {} if gzip else sidecars.tfds_files(opened.class_names, splits)
            if index:
                extras |= sidecars.index_files(stage / cut.file for cut in cuts)
            digests = _write_sidecars(extras, stage, write)
        manifest = Manifest(opened.class_names, splits, digests, unfinished=[])
        publish(stage, folder, manifest, overwrite)
        return _summary(folder, manifest)


def _summary(folder: Path, manifest: Manifest) -> Conversion:
    splits = {}
    for split, entries in manifest.splits.items():
        files = [os.path.join(folder, entry.file) for entry in entries]
        records = sum(entry.records for entry in entries)
        splits[split] = ConvertedSplit(records, sum(map(os.path.getsize, files)), files)
    return Conversion(str(folder), splits, manifest.class_names)


def _plan(source: Source, shards: int, validation: int, gzip: bool) -> Iterator[_Cut]:
    train = source.records("train")
    if validation and not 0 < validation < train:
        message = f"cannot hold out {validation:,} of {counted(train, 'training record')}"
        raise CifarError(message, "--validation must leave at least one record to train on")
    for split, source_split, start, stop in (
        ("train", "train", 0, train - validation),
        ("validation", "train", train - validation, train),
        ("test", "test", 0, source.records("test")),
    ):
        if count := min(shards, stop - start):
            edges = [start + (stop - start) * number // count for number in range(count + 1)]
            for number, span in enumerate(pairwise(edges)):
                yield _Cut(split, shard_name(split, number, count, gzip), source_split, *span)


def _write_shards(
    source: Source,
    cuts: list[_Cut],
    stage: Path,
    gzip: bool,
    write: Write,
    progress: Progress | None,
) -> dict[str, list[Entry]]:
    crew = Crew(progress, known_records(source))

    def write_shard(cut: _Cut) -> Entry:
        blocks = crew.watch(source.blocks(cut.source_split, cut.start, cut.stop))
        digest = Digest()
        chunks = digest.passing(map(example.encode, blocks))
        write(stage / cut.file, gzipped.compress(chunks) if gzip else chunks)
        return Entry(cut.file, cut.stop - cut.start, digest.hex())

    splits: dict[str, list[Entry]] = {}
    for cut, entry in zip(cuts, crew.map(write_shard, cuts), strict=True):
        splits.setdefault(cut.split, []).append(entry)
    return splits


def _write_sidecars(files: Mapping[str, Chunks], stage: Path, write: Write) -> dict[str, str]:
    digests = {name: Digest() for name in files}
    for name, chunks in files.items():
        (stage / name).parent.mkdir(exist_ok=True)
        write(stage / name, digests[name].passing(chunks))
    return {name: digest.hex() for name, digest in digests.items()}
