"""Describe any data set: its splits, classes, pixel statistics and duplicates."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..checks import faults_in
from ..checks.hashing import HashedPart, hash_dataset
from ..checks.official import recognise
from ..checks.repeats import Duplicates, count_duplicates
from ..core.arguments import AnyPath, PixelOrder, local_path
from ..core.block import IMAGE_SHAPE, LABEL, Bytes, ClassNames
from ..core.dataset import Dataset, Ignored
from ..core.errors import CifarError
from ..core.pixels import Moments
from ..shards.reading import Shard
from ..sources.opening import Source, open_dataset
from ..system.threads import Progress

EXAMPLES_PER_CLASS = 6


@dataclass(frozen=True)
class InspectedSplit:
    records: int
    size: int = field(repr=False)
    files: list[str] = field(repr=False)
    label_sources: list[str] = field(repr=False)
    class_name_sources: list[str] = field(repr=False)
    official: str | None
    remark: str = field(repr=False)
    class_counts: dict[str, list[int]] = field(repr=False)
    mean: list[float] = field(repr=False)
    std: list[float] = field(repr=False)
    duplicates: Duplicates = field(repr=False)


@dataclass(frozen=True)
class Inspection:
    """What `inspect` saw.

    `kind` is "shards" or "source", and `warnings` has what `convert` would refuse. `splits` has, by
    name: `records`, `size`, `files`, `official`, `remark`, `class_counts` by label key, `mean` and
    `std` of red, green and blue on [0, 1], and `duplicates` (`within`, `across`, `conflicting`).
    Its `label_sources` and `class_name_sources`, and `ignored`, are as in `Conversion`.
    """

    kind: str
    class_names: ClassNames = field(repr=False)
    splits: dict[str, InspectedSplit]
    preview: str | None
    warnings: list[str]
    ignored: list[Ignored] = field(repr=False)


def inspect(
    path: Source,
    *,
    preview: AnyPath | None = None,
    pixels: PixelOrder | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """Describe shards, or anything that `convert` takes. Suspect data is described, not refused.

    Args:
        preview: A PNG to draw, with the first examples of each class.
        pixels: "planes" or "interleaved" states the order of the pixel bytes.
        progress: Called with the records done and the total, or None if that is unknown.
    """
    sheet = None if preview is None else local_path(preview)
    if sheet and not sheet.lower().endswith(".png"):
        raise CifarError("the preview is a PNG picture", "end its name with .png", sheet)
    with open_dataset(path, pixels) as dataset:
        moments = {split: Moments() for split in dataset.splits}
        of_part = {part: moments[split] for split in moments for part in dataset.splits[split]}
        data = hash_dataset(dataset, progress, lambda part, block: of_part[part].add(block.pixels))
        warnings = [fault.finding for fault in faults_in(data, dataset.choices.allow)]
        class_names = dataset.all_classes(hashes.labels for hashes in data.splits.values())
        if sheet:
            from .preview import draw_contact_sheet

            examples = _examples(dataset, data.parts)
            draw_contact_sheet(class_names[LABEL], examples, Path(sheet))

    verdicts, duplicates = recognise(data), count_duplicates(data.splits)
    splits = {}
    for split, hashes in data.splits.items():
        mean, std = moments[split].mean_and_std()
        splits[split] = InspectedSplit(
            records=len(hashes),
            size=sum(part.size for part in dataset.parts(split)),
            files=[part.name for part in dataset.parts(split)],
            label_sources=dataset.label_sources[split],
            class_name_sources=dataset.class_name_sources(),
            official=verdicts[split].official,
            remark=verdicts[split].remark,
            class_counts={
                key: np.bincount(hashes.labels[key], minlength=len(names)).tolist()
                for key, names in class_names.items()
            },
            mean=mean,
            std=std,
            duplicates=duplicates[split],
        )
    are_shards = all(isinstance(part, Shard) for part in dataset.all_parts())
    return Inspection(
        "shards" if are_shards else "source", class_names, splits, sheet, warnings, dataset.ignored
    )


def _examples(dataset: Dataset, parts: Iterable[HashedPart]) -> dict[int, list[Bytes]]:
    """The labels are known by now, so each part is read only as far as it has an example."""
    examples: dict[int, list[Bytes]] = defaultdict(list)
    for hashed in parts:
        labels = hashed.labels[LABEL]
        wanted: list[int] = []
        for label in np.flatnonzero(np.bincount(labels)).tolist():
            room = EXAMPLES_PER_CLASS - len(examples[label])
            wanted += np.flatnonzero(labels == label)[:room].tolist()
        if not wanted:
            continue
        for block in dataset.read(hashed.part, min(wanted), max(wanted) + 1):
            kept = block.take(np.flatnonzero(np.isin(block.indices, wanted))).interleaved()
            for pixels, label in zip(kept.pixels, kept.labels[LABEL].tolist(), strict=True):
                examples[label].append(pixels.reshape(IMAGE_SHAPE))
    return examples
