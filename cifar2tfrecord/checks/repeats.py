"""Find images that are there twice: in two files, or both in train and in a held-out split."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np
from numpy.typing import NDArray

from ..core.block import LABEL, Indices
from ..core.dataset import Part
from ..core.errors import REFETCH, CifarError
from ..core.messages import counted
from ..core.names import TEST, TRAIN, VALIDATION, splits_in
from .damage import BLACK
from .hashing import Fingerprints, HashedDataset, HashedSplit

# Official CIFAR-100 has a thousandth of its test split in train.
MAX_OVERLAP = 0.05
MIN_OVERLAP_IMAGES = 5


@dataclass(frozen=True)
class Duplicates:
    """Records whose image came before: in their own split, or in the splits named."""

    within: int
    across: dict[str, int]
    conflicting: int  # of all those, the ones with another label than the image had first


def copies(data: HashedDataset) -> Iterator[CifarError]:
    """Find files of one split that have the same records."""
    for split in data.splits.values():
        yield from list(_copied_files(split)) or islice(_copied_sets(split), 1)


def _copied_files(split: HashedSplit) -> Iterator[CifarError]:
    first_with: dict[bytes, Part] = {}
    for hashed in split.parts:
        part = hashed.part
        content = hashed.fingerprints.tobytes() + hashed.labels[LABEL].tobytes()
        first = first_with.setdefault(content, part)
        # Oversampled data may well fill two shards of one manifest alike.
        if first is not part and not part.shares_a_manifest_with(first):
            yield _copy(part.name, first.name)
        yield from starmap(_copy, part.copied_files())


def _copied_sets(split: HashedSplit) -> Iterator[CifarError]:
    """No shard equals a file of its source, so a manifest's shards are also compared together."""
    edges, columns = set(split.edges), (split.fingerprints, split.labels[LABEL])
    for folder in dict.fromkeys(filter(None, (h.part.manifest_folder for h in split.parts))):
        own = np.flatnonzero(split.is_listed_in(folder))
        for start in (edge for edge in split.edges if edge + len(own) in edges):
            if split.fingerprints[start] != split.fingerprints[own[0]] or start in own:
                continue
            if all(np.array_equal(column[own], column[start:][: len(own)]) for column in columns):
                yield CifarError(
                    f"the shards in {folder} already have the {counted(len(own), 'record')} "
                    "from this file on, so they would be there twice",
                    "keep the shards, and do not add those records again",
                    split.locate(start)[0].name,
                )


def _copy(name: str, original: str) -> CifarError:
    message = f"has the same records as {original}, so they would be there twice"
    is_batch = re.fullmatch(r".*data_batch_[0-9]+(\.bin)?", name)
    return CifarError(message, REFETCH if is_batch else "leave one of them out", name)


def overlap(data: HashedDataset) -> Iterator[CifarError]:
    """Find validation and test splits that share many images with train."""
    if TRAIN not in data.subsets:
        return
    for name, (origin, indices) in data.subsets.items():
        if not splits_in(name) & {VALIDATION, TEST} or TRAIN in splits_in(name):
            continue
        hashes, train = data.splits[origin], data.splits[TRAIN]
        train_indices = data.subsets[TRAIN].indices
        held = hashes.fingerprints[indices]
        leaked = np.flatnonzero(_is_leaked(hashes, train, train_indices)[indices] & (held != BLACK))
        if len(leaked) >= max(MAX_OVERLAP * len(held), min(MIN_OVERLAP_IMAGES, len(held))):
            part, record = hashes.locate(indices[leaked[0]])
            compared = _train_to_compare(part, hashes, train, train_indices)
            twin = np.argmax(train.fingerprints[compared] == held[leaked[0]])
            twin_part, twin_record = train.locate(compared[twin])
            example = twin_part.fault(twin_record, "").finding.removesuffix(": ")
            count = f"{len(leaked):,} of the {len(held):,} {name} images are also in train"
            hint = "scores on that split would be too high; take those images out of one of the two"
            if origin == TRAIN:
                hint = "train repeats its images; cut the validation split before you oversample"
            yield part.fault(record, f"{count}; this one is {example}", hint)


def _is_leaked(
    hashes: HashedSplit, train: HashedSplit, train_indices: Indices
) -> NDArray[np.bool_]:
    """Whether each record is also in train, apart from overlaps that its manifest allows."""
    is_leaked = _is_in(hashes.fingerprints, np.sort(train.fingerprints[train_indices]))
    allowed = [hashed.part for hashed in hashes.parts if "overlap" in hashed.part.choices.allow]
    for folder, part in {part.manifest_folder: part for part in allowed}.items():
        own = hashes.is_listed_in(folder)
        compared = _train_to_compare(part, hashes, train, train_indices)
        is_leaked[own] &= np.isin(hashes.fingerprints[own], train.fingerprints[compared])
    return is_leaked


def _train_to_compare(
    part: Part, hashes: HashedSplit, train: HashedSplit, train_indices: Indices
) -> Indices:
    """An allowed overlap covers only the train shards of the same manifest, and no later cut."""
    if hashes is train or "overlap" not in part.choices.allow:
        return train_indices
    return train_indices[~train.is_listed_in(part.manifest_folder)[train_indices]]


def count_duplicates(splits: Mapping[str, HashedSplit]) -> dict[str, Duplicates]:
    counts = {}
    earlier: dict[str, tuple[Fingerprints, NDArray[np.uint8]]] = {}
    for name, hashes in splits.items():
        distinct, firsts, which = np.unique(hashes.fingerprints, True, True)
        labels = hashes.labels[LABEL]
        conflicting = labels != labels[firsts][which]
        across = {}
        for other, (known, known_labels) in earlier.items():
            shared = _is_in(distinct, known)[which]
            if shared.any():
                across[other] = int(shared.sum())
                indices = np.searchsorted(known, hashes.fingerprints[shared])
                conflicting[shared] |= labels[shared] != known_labels[indices]
        counts[name] = Duplicates(len(hashes) - len(distinct), across, int(conflicting.sum()))
        earlier[name] = distinct, labels[firsts]
    return counts


def _is_in(values: Fingerprints, in_order: Fingerprints) -> NDArray[np.bool_]:
    return np.equal(in_order.take(np.searchsorted(in_order, values), mode="clip"), values)
