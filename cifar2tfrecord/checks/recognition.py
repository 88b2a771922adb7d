"""Tell from its blocks whether a split is an official one, bit for bit."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from hashlib import sha256
from typing import NamedTuple

from ..core import official
from ..core.errors import CifarError
from ..core.schema import COARSE_LABEL, LABEL, Block

_LARGEST_SPLIT = max(split.records for split in official.SPLITS)
_BLOCKS_IN_FLIGHT = 8


class Verdict(NamedTuple):
    official: str | None = None
    remark: str = "not an official split"
    scrambled: bool = False


def recognise(splits: Mapping[str, Iterable[Block]]) -> dict[str, Verdict]:
    """Read every block and judge each split. A validation split counts as the end of train."""
    verdicts: dict[str, Verdict] = {}
    with ThreadPoolExecutor(1) as hasher:
        held_over = None
        for split, blocks in splits.items():
            continued = held_over if split == "validation" else None
            fingerprint = continued or _Fingerprint(hasher)
            for block in blocks:
                fingerprint.add(block)
            verdict = verdicts[split] = fingerprint.verdict()
            if continued and verdict != Verdict():
                verdicts["train"] = verdict._replace(remark=f"with validation, {verdict.remark}")
                verdicts[split] = verdict._replace(remark=f"with train, {verdict.remark}")
            short_train = split == "train" and fingerprint.records < _LARGEST_SPLIT
            held_over = fingerprint if short_train else None
    return verdicts


def planes_fault(file: str | None = None) -> CifarError:
    return CifarError(
        "pixels are stored as planes (3, 32, 32), which read_and_decode would scramble; "
        "it needs (32, 32, 3)",
        "write the shards again with cifar2tfrecord convert",
        file,
    )


class _Fingerprint:
    """SHA-256 costs more than all the reading, so it runs on a thread of its own."""

    def __init__(self, hasher: ThreadPoolExecutor) -> None:
        self.records = 0
        self._hasher = hasher
        self._pending: deque[Future[None]] = deque()
        self._images = sha256()
        self._planar = False
        self._labels = defaultdict[str, bytearray](bytearray)

    def add(self, block: Block) -> None:
        self.records += block.records
        if self.records > _LARGEST_SPLIT:
            return
        for key, labels in block.labels.items():
            self._labels[key] += labels.tobytes()
        self._planar = block.planar
        as_stored = block.images.ravel("K")  # Both orders have a digest, so neither is transposed.
        self._pending.append(self._hasher.submit(self._images.update, as_stored.data))
        if len(self._pending) > _BLOCKS_IN_FLIGHT:
            self._pending.popleft().result()

    def verdict(self) -> Verdict:
        while self._pending:
            self._pending.popleft().result()
        images = self._images.hexdigest()
        labels = {key: sha256(values).hexdigest() for key, values in self._labels.items()}
        for split in official.SPLITS:
            if self.records != split.records or images not in (split.images, split.planes):
                continue
            if (images == split.planes) != self._planar:
                order = "pixels, not planes" if self._planar else "planes"
                return Verdict(None, f"the {split.title} images, stored as {order}", scrambled=True)
            if labels.items() <= split.labels.items():
                return Verdict(split.title, f"the official {split.title} split")
            coarse = labels[LABEL] == split.labels.get(COARSE_LABEL)
            difference = "the coarse labels as label" if coarse else "other labels"
            return Verdict(None, f"the {split.title} images with {difference}")
        return Verdict()
