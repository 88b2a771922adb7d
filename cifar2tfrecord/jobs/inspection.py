"""Describe a source or shards: splits, classes and pixel statistics."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from pathlib import Path

import numpy as np

from ..checks.recognition import Verdict, recognise
from ..core.dataset import AnyPath, Part, Paths, known_records, numbered
from ..core.errors import CifarError
from ..core.schema import IMAGE_BYTES, IMAGE_SHAPE, LABEL, MAX_CLASSES, Block, Bytes
from ..shards.finding import ShardSet
from ..sources.anydata import open_any
from ..system.threads import Crew, Progress

EXAMPLES_PER_CLASS = 6

# Narrow integers add fastest, and the sum of this many bytes still fits in 16 bits.
_EXACT_ROWS = 256


@dataclass(frozen=True)
class InspectedSplit:
    records: int
    size: int
    files: list[str]
    official: str | None
    remark: str
    class_counts: dict[str, list[int]]
    mean: list[float]  # of red, green and blue, with pixels scaled to [0, 1]
    std: list[float]


@dataclass(frozen=True)
class Inspection:
    kind: str
    class_names: dict[str, list[str]]
    splits: dict[str, InspectedSplit]
    preview: str | None


def inspect(
    path: Paths, *, preview: AnyPath | None = None, progress: Progress | None = None
) -> Inspection:
    """Describe any source, converted folder or shard files. `preview` names a PNG to draw."""
    if preview is not None and Path(preview).suffix.lower() != ".png":
        raise CifarError("the preview is a PNG picture", "end its name with .png", str(preview))
    examples: dict[int, list[Bytes]] = defaultdict(list)
    with open_any(path) as dataset:
        crew = Crew(progress, known_records(dataset))
        tallies = {split: _Tally(parts, examples) for split, parts in dataset.splits.items()}
        verdicts = recognise(
            {split: crew.watch(tally.blocks()) for split, tally in tallies.items()}
        )
    class_names = dataset.class_names or _numbered_classes([*tallies.values()])
    splits = {
        split: tally.summary(verdicts[split], class_names) for split, tally in tallies.items()
    }
    if preview is not None:
        from .preview import draw_contact_sheet

        draw_contact_sheet(class_names[LABEL], examples, Path(preview))
    kind = "shards" if isinstance(dataset, ShardSet) else "source"
    return Inspection(kind, class_names, splits, None if preview is None else str(preview))


class _Tally:
    """Exact sums over one split."""

    def __init__(self, parts: list[Part], examples: dict[int, list[Bytes]]) -> None:
        self._parts, self._examples = parts, examples
        self._size = sum(part.size for part in parts)
        self._sums = np.zeros((2, *IMAGE_SHAPE), np.int64)
        self.counts = defaultdict[str, np.ndarray](lambda: np.zeros(MAX_CLASSES, np.int64))

    def blocks(self) -> Iterator[Block]:
        """Count the split's blocks while passing them on."""
        for part in self._parts:
            for block in part.blocks():
                yield block
                self._keep_examples(block)
                self._add(block)

    def _add(self, block: Block) -> None:
        for key, labels in block.labels.items():
            self.counts[key] += np.bincount(labels, minlength=MAX_CLASSES)
        for start in range(0, block.records, _EXACT_ROWS):
            pixels = block.images[start : start + _EXACT_ROWS].astype(np.uint16)
            self._sums[0] += pixels.sum(axis=0, dtype=np.uint16)
            self._sums[1] += np.square(pixels, out=pixels).sum(axis=0, dtype=np.uint32)

    def _keep_examples(self, block: Block) -> None:
        labels = block.labels[LABEL]
        for index in np.flatnonzero(self.counts[LABEL][labels] < EXAMPLES_PER_CLASS):
            if len(kept := self._examples[int(labels[index])]) < EXAMPLES_PER_CLASS:
                kept.append(block.images[index].copy())

    def summary(self, verdict: Verdict, class_names: dict[str, list[str]]) -> InspectedSplit:
        records = int(self.counts[LABEL].sum())
        pixels = records * IMAGE_BYTES // 3
        sums, squares = self._sums.reshape(2, -1, 3).sum(axis=1).tolist()
        return InspectedSplit(
            records=records,
            size=self._size,
            files=[part.name for part in self._parts],
            official=verdict.official,
            remark=verdict.remark,
            class_counts={
                key: self.counts[key][: len(names)].tolist() for key, names in class_names.items()
            },
            mean=[total / (255 * pixels) for total in sums],
            std=[
                sqrt(pixels * square - total**2) / (255 * pixels)
                for total, square in zip(sums, squares, strict=True)
            ],
        )


def _numbered_classes(tallies: list[_Tally]) -> dict[str, list[str]]:
    keys = dict.fromkeys(key for tally in tallies for key in tally.counts)
    totals = {key: sum(tally.counts[key] for tally in tallies) for key in keys}
    return {key: numbered(1 + int(np.flatnonzero(total)[-1])) for key, total in totals.items()}
