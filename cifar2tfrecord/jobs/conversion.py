"""Convert a source into shards."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..checks import refuse_faults
from ..checks.hashing import HashedDataset, Hasher, hash_dataset
from ..checks.official import recognise
from ..core.arguments import AnyPath, GivenNames, PixelOrder, local_path, whole_number
from ..core.block import LABEL, ClassNames
from ..core.dataset import Choices, Dataset, Ignored
from ..core.errors import CifarError
from ..core.holdout import hold_out
from ..core.messages import option, option_name
from ..core.names import MAX_SHARDS, VALIDATION
from ..shards import manifest as manifests
from ..shards.manifest import Manifest
from ..shards.publishing import writing_to
from ..shards.writing import Writer, index_files, tfds_files
from ..sources.classes import given_names
from ..sources.opening import Source, inputs_of, open_dataset
from ..system.disk import syncing_in_background
from ..system.threads import Progress, ThreadPool
from .existing_output import (
    command_of,
    explaining_lost_swap,
    finish_stopped_run,
    marker_name,
    overwrite_needed,
    own_shards,
    refuse_file_name,
    refuse_harm_in_place,
)


@dataclass(frozen=True)
class ConvertedSplit:
    records: int
    size: int
    official: str | None
    remark: str = field(repr=False)
    files: list[str] = field(repr=False)
    sources: list[str] = field(repr=False)
    label_sources: list[str] = field(repr=False)
    class_name_sources: list[str] = field(repr=False)


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote.

    `splits` has, by name: `records`, `size` in bytes, the shard `files`, `official` (a title such
    as "CIFAR-10 train", or None), a `remark` on that, and the `sources`, `label_sources` and
    `class_name_sources` that it was made from. `ignored` has the files that were not used.
    `class_names` is by label key, and `empty_classes` names those with no record in any split.
    `resumed` says that the call only finished an earlier one that was stopped.
    """

    folder: str
    splits: dict[str, ConvertedSplit]
    class_names: ClassNames = field(repr=False)
    empty_classes: list[str] = field(repr=False)
    ignored: list[Ignored] = field(repr=False)
    resumed: bool = field(default=False, repr=False)


class _Options(NamedTuple):
    shards: int
    validation: int
    stratify: bool
    gzip: bool
    with_index: bool


def convert(
    source: Source,
    out: AnyPath,
    *,
    shards: int = 8,
    validation: int = 0,
    stratify: bool = False,
    compression: Literal["none", "gzip"] | None = None,
    index: bool = False,
    overwrite: bool = False,
    class_names: GivenNames | None = None,
    pixels: PixelOrder | None = None,
    allow: str | Iterable[str] = (),
    progress: Progress | None = None,
) -> Conversion:
    """Write a data set as TFRecord shards in the folder `out`, after checking it.

    Args:
        source: A folder, an archive or files, each perhaps as "NAME=PATH"; `(images, labels)`;
            or a mapping of split names to either.
        shards: How many files each split gets.
        validation: How many records move from the end of train into a validation split.
        stratify: Take them from the end of each class, in proportion.
        compression: "gzip" compresses each shard.
        index: Add the index files of DALI and the tfrecord package.
        overwrite: Replace a different conversion in `out`.
        class_names: A list, or a mapping of lists for "label" and "coarse_label".
        pixels: "planes" or "interleaved" states the order of the source's pixel bytes.
        allow: Names of checks that the data is meant to fail.
        progress: Called with the records done and the total.

    Raises:
        CifarError: If the data is bad or probably wrong. Nothing is published then.
    """
    options = _checked_options(shards, validation, stratify, compression, index)
    refuse_file_name(local_path(out))
    folder, inputs = Path(local_path(out)), inputs_of(source)
    command = command_of(folder, inputs, [*options, given_names(class_names), pixels])
    with writing_to(folder) as output:
        if finish_stopped_run(output, command, inputs):
            return _summary_of_folder(folder)
        output.remove_old_stages()

        old, stage = output.manifest, output.stage
        opening = open_dataset(
            inputs, pixels, allow, class_names, wanted="original", scratch_in=str(stage)
        )
        with explaining_lost_swap(old), opening as dataset:
            new, data = _write_and_check(dataset, stage, options, progress)

        own = own_shards(folder, old, dataset.all_parts())
        if old and not old.same_data(new):
            is_in_place = refuse_harm_in_place(folder, old, own, inputs, dataset, data.splits)
            if not overwrite and is_in_place:
                message = "is its own source, and would be written again with all of its records"
                raise CifarError(message, f"add {option('overwrite')} to go ahead", str(folder))
            if not overwrite:
                raise overwrite_needed(folder, old, new, inputs, options.validation)

        # Some commands would change the records again if they were run on their own result.
        only_once = bool(own and (validation or pixels or len(dataset.all_parts()) > len(own)))
        (stage / marker_name(command, new, only_once)).touch()
        output.publish(new, keep_if_stopped=only_once)
        return _summary(folder, new, data, dataset)


def _checked_options(
    shards: int, validation: int, stratify: bool, compression: str | None, index: bool
) -> _Options:
    shards = whole_number("shards", shards, 1, MAX_SHARDS)
    validation = whole_number("validation", validation)
    if compression not in (None, "none", "gzip"):
        raise CifarError(f"compression is {compression!r}, expected 'none' or 'gzip'")
    if index and compression == "gzip":
        message = "an index holds byte offsets, and readers cannot seek to those in a gzip file"
        raise CifarError(message, f"leave out {option('index')} or {option('compression', 'gzip')}")
    if stratify and not validation:
        hint = f"say how many records to hold out with {option_name('validation')}"
        raise CifarError(f"{option('stratify')} has nothing to balance", hint)
    return _Options(shards, validation, stratify, compression == "gzip", index)


def _write_and_check(
    dataset: Dataset, stage: Path, options: _Options, progress: Progress | None
) -> tuple[Manifest, HashedDataset]:
    """Each record is hashed as it is written, so the checks need no second read of the source."""
    ThreadPool().count(dataset.all_parts())
    subsets = hold_out(dataset, options.validation, options.stratify)
    pool = ThreadPool(progress, sum(len(subset.indices) for subset in subsets.values()))
    hasher = Hasher(dataset)
    with syncing_in_background() as write:
        writer = Writer(dataset, stage, options.gzip, write, pool, hasher.add)
        splits = writer.shards(subsets, options.shards)

        data = hasher.finish(dataset.splits)._replace(subsets=subsets)
        refuse_faults(data, dataset.choices.allow)

        names = dataset.all_classes(hashes.labels for hashes in data.splits.values())
        sidecars = {} if options.gzip else tfds_files(names, splits, stage)
        if options.with_index:
            files = (entry.file for entries in splits.values() for entry in entries)
            sidecars |= index_files(stage / file for file in files)
        digests = writer.sidecars(sidecars)
    choices = _choices_to_remember(dataset, options.stratify)
    return Manifest(names, splits, digests, unfinished=[], choices=choices), data


def _choices_to_remember(source: Dataset, stratify: bool) -> Choices:
    """If the source has shards of ours, the new manifest keeps the choices that made them."""
    allowed = [name for part in source.all_parts() for name in part.choices.allow]
    if VALIDATION in source.splits:
        stratify = all(part.choices.stratify for part in source.parts(VALIDATION))
    return source.choices.allowing(allowed)._replace(stratify=bool(stratify))


def _summary_of_folder(folder: Path) -> Conversion:
    manifest = manifests.read(str(folder))
    assert manifest
    with open_dataset(folder) as dataset:
        summary = _summary(folder, manifest, hash_dataset(dataset), dataset)
    return replace(summary, resumed=True)


def _summary(folder: Path, manifest: Manifest, data: HashedDataset, source: Dataset) -> Conversion:
    verdicts = recognise(data)
    splits = {}
    for split, entries in manifest.splits.items():
        files = [os.path.join(folder, entry.file) for entry in entries]
        origin = data.subsets[split].origin
        splits[split] = ConvertedSplit(
            records=sum(entry.records for entry in entries),
            size=sum(map(os.path.getsize, files)),
            official=verdicts[split].official,
            remark=verdicts[split].remark,
            files=files,
            sources=[part.name for part in source.parts(origin)],
            label_sources=source.label_sources[origin],
            class_name_sources=source.class_name_sources(),
        )
    names = manifest.class_names[LABEL]
    is_used = np.zeros(len(names), np.bool_)
    for hashes in data.splits.values():
        is_used[hashes.labels[LABEL]] = True
    empty = [name for name, used in zip(names, is_used, strict=True) if not used]
    return Conversion(str(folder), splits, manifest.class_names, empty, source.ignored)
