"""Read one split whole, as every loader does before it serves any of it."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from ..checks.judging import refuse_faults
from ..checks.survey import Evidence, Survey
from ..core.arguments import one_of
from ..core.block import Block, Bytes
from ..core.dataset import Dataset, Part
from ..shards.reading import Shard
from ..system.threads import Crew

Put = Callable[[int, Block], Block]
"""Takes a block and the place of its first record in the split, and returns it interleaved."""

_CHECKS_OF_A_SOURCE = ("blank", "damaged", "scrambled", "copies")


def count_records(dataset: Dataset, split: str) -> int:
    Crew().count(dataset.parts(split))
    return dataset.records(split)


def read_split(dataset: Dataset, split: str, label: str, put: Put) -> Bytes:
    """Hands out the blocks from several threads, and returns the labels."""
    parts = dataset.parts(split)
    one_of("label", label, parts[0].keys)
    labels = np.empty(count_records(dataset, split), np.uint8)
    starts = dict(zip(parts, accumulate([0] + [part.count() for part in parts]), strict=False))
    checks, survey = _checks_for(parts, dataset), Survey(dataset)

    def take(part: Part, block: Block) -> None:
        at = starts[part] + block.first
        block = put(at, block)
        labels[at : at + block.records] = block.labels[label]
        if checks:
            survey.add(part, block)

    Crew.reading(parts).visit(dataset, parts, take)
    if checks:
        evidence = Evidence.of(survey.of({split: parts}), dataset)
        refuse_faults(evidence, dataset.choices.allow, checks)
    return labels


def _checks_for(parts: list[Part], dataset: Dataset) -> tuple[str, ...]:
    """Shards that are already written always load, though not twice."""
    is_reordered = not dataset.planar.isdisjoint(parts)
    if is_reordered or not all(isinstance(part, Shard) and part.schema.is_ours for part in parts):
        return _CHECKS_OF_A_SOURCE
    manifests = [part.manifest for part in parts if isinstance(part, Shard)]
    is_one_set = all(manifest and manifest is manifests[0] for manifest in manifests)
    return () if is_one_set or len(parts) == 1 else ("copies",)
