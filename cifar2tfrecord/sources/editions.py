"""The official editions, known by the names of their batch files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..system.storage import File

BATCH_NAME = re.compile(r"(data_batch_[0-9]{1,4}|test_batch|train|test)(\.bin)?")


def is_batch(file: File) -> bool:
    return bool(BATCH_NAME.fullmatch(file.role))


def named_like_cifar10(batch: File) -> bool:
    return "batch" in batch.role


def editions_among(files: Iterable[File]) -> list[list[File]]:
    """Of the files of one place, the batches that are named in one way."""
    groups = defaultdict(list)
    has_meta = False
    for file in files:
        if is_batch(file):
            groups[named_like_cifar10(file), file.role.endswith(".bin")].append(file)
        has_meta |= file.role == "meta"
    return [
        batches
        for (cifar10, binary), batches in sorted(groups.items())
        # A lone file called "train" or "test" is more likely a script than CIFAR-100.
        if cifar10 or binary or len(batches) > 1 or has_meta
    ]


def missing_from(batches: Sequence[File]) -> list[str]:
    suffix = ".bin" if batches[0].role.endswith(".bin") else ""
    present = {re.sub(r"_0+(?=[0-9])", "_", file.role.removesuffix(suffix)) for file in batches}
    if named_like_cifar10(batches[0]):
        last = max([5, *(int(stem.rpartition("_")[2]) for stem in present - {"test_batch"})])
        expected = [*(f"data_batch_{number}" for number in range(1, last + 1)), "test_batch"]
    else:
        expected = ["train", "test"]
    return [stem + suffix for stem in expected if stem not in present]
