"""Protect the set that the output folder already holds, and finish it if it was stopped."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ..checks.hashing import Fingerprints, HashedSplit, fingerprints_of
from ..core.block import Labels
from ..core.dataset import Dataset, Part
from ..core.errors import CifarError
from ..core.messages import command, counted, listed, option
from ..shards import manifest as manifests
from ..shards.manifest import NAME, SHARD_NAME, SIDECAR_NAME, Manifest, digest_of
from ..shards.publishing import Output
from ..shards.reading import FINISH, shards_of
from ..sources.opening import Input
from ..system.storage import LOCAL

_DATA_SUFFIXES = (
    *(".bin", ".pkl", ".pickle", ".npy", ".npz", ".parquet", ".arrow", ".h5", ".hdf5", ".mat"),
    *(".csv", ".pt", ".tfrecord", ".tfrecords", ".tfrec", ".tar", ".gz", ".tgz", ".zip"),
)


def refuse_file_name(out: str) -> None:
    """Refuse an output such as back.npz, unless it exists or its name ends with a slash."""
    if out.lower().endswith(_DATA_SUFFIXES) and not os.path.exists(out):
        raise CifarError(
            "is named like a data file, and convert writes a folder of TFRecord shards",
            "end the command with a folder, such as out. To get arrays back out of shards, "
            "call load_arrays in Python and save what it returns",
            out,
        )


def own_shards(folder: Path, old: Manifest | None, parts: Iterable[Part]) -> set[str]:
    """The names of the folder's shards that are among the parts."""
    if not old:
        return set()
    read = {os.path.realpath(part.name) for part in parts}
    return {name for name in old.files() if os.path.realpath(folder / name) in read}


def refuse_harm_in_place(
    folder: Path,
    old: Manifest,
    kept: set[str],
    inputs: list[Input],
    source: Dataset,
    splits: Mapping[str, HashedSplit],
) -> bool:
    """Return whether the folder is its own source. If so, it must not lose or repeat records.

    `kept` names the folder's shards that are part of the source.
    """
    if not kept and not _holds_the_source(folder.resolve(), inputs, source):
        return False
    _refuse_lost_records(folder, old, kept, splits.values())
    if "copies" not in source.choices.allow:
        _refuse_repeated_records(kept, splits)
    return True


def _holds_the_source(folder: Path, inputs: list[Input], source: Dataset) -> bool:
    """Whether the user gave this folder or one above it, and some of the data was found in it."""
    if not any(folder.is_relative_to(os.path.realpath(path)) for path in _paths(inputs)):
        return False
    parents = {os.path.dirname(part.name) for part in source.all_parts()}
    return any(Path(parent).resolve().is_relative_to(folder) for parent in parents)


def _paths(inputs: list[Input]) -> list[str]:
    return [content for _, content in inputs if isinstance(content, str)]


def _refuse_lost_records(
    folder: Path, old: Manifest, kept: set[str], new: Iterable[HashedSplit]
) -> None:
    """The `kept` shards are in the source. The records of the others must come from elsewhere."""
    others = [
        shard for _, shard in shards_of(old, str(folder), LOCAL) if shard.file.name not in kept
    ]
    if not others:
        return
    spare: Counter[tuple[int, ...]] = Counter()
    for hashes in new:
        for hashed in hashes.parts:
            if os.path.basename(hashed.part.name) not in kept:
                spare.update(_records(hashed.fingerprints, hashed.labels, old))
    # The count covers the records of damaged shards too, which cannot be compared.
    too_few = sum(shard.count() for shard in others) - spare.total()
    missing: Counter[tuple[int, ...]] = Counter()
    for shard in others:
        with suppress(CifarError):
            for block in shard.blocks(0, None):
                missing.update(_records(fingerprints_of(block.pixels), block.labels, old))
    if (lost := max(too_few, (missing - spare).total())) > 0:
        names = listed([hashed.part.name for hashes in new for hashed in hashes.parts], 3)
        again = command("convert", [str(folder / manifests.NAME)], str(folder), overwrite=True)
        raise CifarError(
            f"is its own source, and would lose {counted(lost, 'record')} that its shards hold "
            f"and {names} does not",
            "to keep both, convert into another folder. To write the shards again from "
            f"themselves, add your options to: {again}",
            str(folder),
        )


def _refuse_repeated_records(kept: set[str], splits: Mapping[str, HashedSplit]) -> None:
    """A command that adds a file to the folder's own shards would add it again on a second run."""
    for split, hashes in splits.items():
        own, added = [], []
        for hashed in hashes.parts:
            if os.path.basename(hashed.part.name) in kept:
                own.append(hashed.fingerprints)
            else:
                added.append(hashed)
        if added and own:
            fingerprints = np.concatenate([hashed.fingerprints for hashed in added])
            if np.isin(fingerprints, np.concatenate(own)).all():
                raise CifarError(
                    f"its images are all in the folder's {split} split already",
                    "if an earlier run added them, there is nothing left to do. To have them "
                    f"twice, add {option('allow', 'copies')}",
                    added[0].part.name,
                    check="copies",
                )


def overwrite_needed(
    folder: Path, old: Manifest, new: Manifest, inputs: list[Input], held_out: int
) -> CifarError:
    """The error says which splits would be deleted, and how to keep them."""
    splits = [
        f"{split} ({counted(sum(entry.records for entry in entries), 'record')})"
        for split, entries in old.splits.items()
    ]
    message = f"already holds a conversion of other data, or with other options: {listed(splits)}"
    hint = (
        f"{option('overwrite')} deletes {listed([*old.splits])} and writes {listed([*new.splits])}"
    )
    if old.splits.keys().isdisjoint(new.splits):
        hint += f". To keep {listed([*old.splits])}, "
        hint += _how_to_add(folder, old, new, inputs, held_out)
    else:
        hint += ". To keep what is there, convert into another folder"
    return CifarError(message, hint, str(folder))


def _how_to_add(
    folder: Path, old: Manifest, new: Manifest, inputs: list[Input], held_out: int
) -> str:
    """Give the commands that add the new splits, and keep the old ones' shards, gzip and index."""
    first, added = "", "added"
    while os.path.lexists(added):
        added += "_new"
    arguments = [
        f"{split}={path}" if split else path for split, path in inputs if isinstance(path, str)
    ]
    if len(arguments) < len(inputs):  # Some are arrays in memory.
        first, arguments = f"convert into another folder, say {added}, and then ", [added]
    elif new.choices.pixels or held_out:  # These must not touch the old splits.
        options = new.choices._asdict() | {"validation": held_out}
        first = f"run: {command('convert', [*arguments], added, **options)}\nThen "
        arguments = [added]
    adding = command(
        "convert",
        [str(folder / manifests.NAME), *arguments],
        str(folder),
        shards=max(map(len, old.splits.values())),
        compression="gzip" if old.files()[0].endswith(".gz") else None,
        index=any(name.endswith(".idx") for name in old.sidecars),
        allow=new.choices.allow,
        overwrite=True,
    )
    return f"{first}run: {adding}"


def _records(
    fingerprints: Fingerprints, labels: Labels, old: Manifest
) -> Iterable[tuple[int, ...]]:
    columns = [labels[key].tolist() for key in old.class_names if key in labels]
    return zip(fingerprints.tolist(), *columns, strict=True)


def command_of(folder: Path, inputs: list[Input], options: list[object]) -> str | None:
    """Text that is equal for equal commands, or None if arrays in memory make that unknown.

    A pattern such as `out/*` matches other files after a swap, so our own files count as one.
    """
    sources: dict[tuple[str | None, str], None] = {}
    for split, content in inputs:
        if not isinstance(content, str):
            return None
        path = Path(content).resolve()
        is_ours = SHARD_NAME.fullmatch(path.name) or SIDECAR_NAME.fullmatch(path.name)
        if path.parent == folder.resolve() and (is_ours or path.name in (NAME, "index")):
            path = path.parent
        sources[split, str(path)] = None
    return ascii([[*sources], options])


def marker_name(command: str | None, result: Manifest, only_once: bool) -> str:
    """An empty file of this name in the stage tells a later run which command was stopped."""
    digest = digest_of([ascii([command, sorted(result.digests().items())]).encode()])
    return f"{digest}.once" if only_once else f"{digest}.receipt"


def finish_stopped_run(output: Output, command: str | None, inputs: list[Input]) -> bool:
    """Finish any swap that was stopped, and return whether this command has nothing more to do.

    That is so if it is the stopped command, and it must not run twice or its source is gone.
    """
    was_stopped = output.finish_stopped_swap()
    result = output.manifest
    if not (command and result and output.old_stages) or result.unfinished:
        return False
    left = {name for stage in output.old_stages for name in os.listdir(stage)}
    if marker_name(command, result, only_once=True) in left:
        return True
    exists = [os.path.exists(path) for path in _paths(inputs)]
    if marker_name(command, result, only_once=False) in left:
        return not all(exists)
    # Release 0.2.0 wrote no marker, so the stopped command is unknown.
    has_no_marker = not any(name.endswith((".once", ".receipt")) for name in left)
    return was_stopped and has_no_marker and not any(exists)


@contextmanager
def explaining_lost_swap(old: Manifest | None) -> Iterator[None]:
    """The usual hint for an unfinished set is to convert again, which has now been tried."""
    try:
        yield
    except CifarError as error:
        if not (old and old.unfinished and error.hint == FINISH):
            raise
        raise CifarError(
            "a conversion into this folder did not finish, and some of the files that it had "
            "written are gone",
            f"convert again from the original source, with {option('overwrite')}. If there is "
            "none, copy the shards that are left into a new folder, and verify them there",
            error.file,
        ) from None
