"""Each command's result, as lines for a person."""

import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import TYPE_CHECKING

from ..core.messages import counted, listed, printable, quoted

if TYPE_CHECKING:
    from .. import Conversion, Download, Inspection, Verification
    from ..checks.repeats import Duplicates
    from ..core.dataset import Ignored

_MAX_NAME_WIDTH = 30
_MAX_LISTED = 8
_AMOUNT = re.compile(r"[0-9,.]+( [A-Za-z]+)?")
_TRAINING_BATCHES = [[f"data_batch_{number}" for number in range(1, 6)], ["train"]]
_STANDARD_BATCHES = {
    "train": _TRAINING_BATCHES,
    "validation": _TRAINING_BATCHES,
    "test": [["test_batch"], ["test"]],
}


def conversion(result: Conversion) -> Iterator[str]:
    records = sum(split.records for split in result.splits.values())
    if result.resumed:
        yield "Finished a conversion that was stopped, without reading the source again"
    yield f"Wrote {counted(records, 'record')} in {_classes(result.class_names)} to {result.folder}"
    yield from _table(
        [
            name,
            counted(split.records, "record"),
            counted(len(split.files), "shard"),
            _size(split.size),
            split.remark,
        ]
        for name, split in result.splits.items()
    )
    sources = {name: split.sources for name, split in result.splits.items()}
    if not result.resumed:
        yield from _origins(result, sources)
    if result.empty_classes:
        yield f"Classes with no records: {listed(result.empty_classes)}"


def verification(result: Verification) -> Iterator[str]:
    records = sum(split.records for split in result.splits)
    shards = sum(split.shards for split in result.splits)
    if result.ok:
        yield f"OK: {counted(records, 'record')} in {counted(shards, 'shard')}"
    else:
        yield f"FAILED: {counted(len(result.faults), 'fault')}"
    several_folders = len({split.folder for split in result.splits}) > 1
    yield from _table(
        [
            f"{split.folder}: {split.name}" if several_folders else split.name,
            counted(split.records, "record") if split.ok else "",
            counted(split.shards, "shard"),
            split.remark,
        ]
        for split in result.splits
    )
    for what in dict.fromkeys(result.unchecked):
        yield f"Not checked: {what}"
    yield from _ignored([file for file in result.ignored if not file.redundant])


def download(result: Download) -> Iterator[str]:
    yield f"{'Already have' if result.skipped else 'Saved'} {result.path}, with the right SHA-256"
    yield f"Next: cifar2tfrecord convert {quoted(result.path)} out"


def inspection(result: Inspection) -> Iterator[str]:
    what, noun = ("TFRecord shards", "shard") if result.kind == "shards" else ("A source", "file")
    yield f"{what} of 32x32 RGB images in {_classes(result.class_names)}"
    yield from _table(
        [
            name,
            counted(split.records, "record"),
            counted(len(split.files), noun) if split.size else "",
            _size(split.size) if split.size else "",
            split.remark,
        ]
        for name, split in result.splits.items()
    )
    files = {name: split.files for name, split in result.splits.items()}
    if result.kind == "source":
        yield from _origins(result, files)
    else:
        yield from _ignored(result.ignored)
    for key, names in result.class_names.items():
        yield from ("", f"Records by {key} ({', '.join(result.splits)})")
        yield from _chart(names, [split.class_counts[key] for split in result.splits.values()])
    yield from ("", "Red, green and blue on [0, 1]; for [-0.5, 0.5], take 0.5 from the mean")
    yield from _table(
        [name, f"{statistic} = [{', '.join(f'{value:.8f}' for value in values)}]"]
        for split_name, split in result.splits.items()
        for name, statistic, values in ((split_name, "mean", split.mean), ("", "std ", split.std))
    )
    yield from ("", "Duplicates: images that came before")
    yield from _table([name, _duplicates(s.duplicates)] for name, s in result.splits.items())
    if result.warnings:
        yield from ("", *(f"Warning: {warning}" for warning in result.warnings))
    if result.preview:
        yield from ("", f"Drew {result.preview}")


def _origins(result: Conversion | Inspection, sources: dict[str, list[str]]) -> Iterator[str]:
    """A standard edition needs no list of its files, or of the archive that it came in."""
    if all(_is_standard(name, paths) for name, paths in sources.items()):
        yield from _ignored([file for file in result.ignored if not file.redundant])
        return
    rows = []
    for name, split in result.splits.items():
        rows.append([name, listed(sources[name], _MAX_LISTED)])
        if split.label_sources != sources[name]:
            rows.append(["", f"labels from {listed(split.label_sources, _MAX_LISTED)}"])
    yield "Made from"
    yield from _table(rows)
    if names_from := split.class_name_sources:  # They are the same for every split.
        yield f"Class names from {listed(names_from)}"
    yield from _ignored(result.ignored)


def _ignored(files: Sequence[Ignored]) -> Iterator[str]:
    if files:
        yield "Ignored"
        yield from (f"  {file.path}: {file.reason}" for file in files[:_MAX_LISTED])
    if len(files) > _MAX_LISTED:
        yield f"  and {len(files) - _MAX_LISTED:,} more; --json lists all"


def _is_standard(split: str, paths: list[str]) -> bool:
    """Whether the files are an edition's own batches for that split."""
    stems = [os.path.basename(path).lower().removesuffix(".bin") for path in paths]
    return stems in _STANDARD_BATCHES.get(split, []) and not os.path.isdir(paths[0])


def _duplicates(found: Duplicates) -> str:
    counts = [f"{found.within:,} in this split"] if found.within else []
    counts += [f"{count:,} in {split}" for split, count in found.across.items()]
    return f"{', '.join(counts)}; {found.conflicting:,} with another label" if counts else "none"


def _chart(names: list[str], counts_by_split: list[list[int]]) -> Iterator[str]:
    """A bar for each class's total. Many classes stand in columns."""
    counts = list(zip(*counts_by_split, strict=True))
    has_few_classes = len(names) <= 20
    longest = 24 if has_few_classes else 8
    most = max(map(sum, counts))
    mark = "▇" if str(sys.stdout.encoding).lower().startswith("utf") else "#"
    rows = []
    for name, row in zip(names, counts, strict=True):
        bar = mark * ceil(sum(row) * longest / most)
        rows.append([_shortened(name), *(f"{count:,}" for count in row), bar])
    lines = list(_table(rows))
    width = max(map(_width, lines))
    columns = 1 if has_few_classes else max(1, shutil.get_terminal_size().columns // width)
    height = ceil(len(lines) / columns)
    for first in range(height):
        yield "".join(_padded(line, width) for line in lines[first::height]).rstrip()


def _table(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Indented columns. Numbers are aligned to the right, except in the first column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = ""
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            is_number = column > 0 and _AMOUNT.fullmatch(cell)
            line += "  " + (cell.rjust(width) if is_number else _padded(cell, width))
        yield line.rstrip()


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME_WIDTH else name[: _MAX_NAME_WIDTH - 3] + "..."


def _classes(class_names: dict[str, list[str]]) -> str:
    classes = counted(len(class_names["label"]), "class")
    coarse = class_names.get("coarse_label")
    return f"{classes} ({len(coarse)} coarse)" if coarse else classes


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.1f} kB"
