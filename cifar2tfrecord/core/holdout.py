"""Say which of the source's records go into each split, once validation is held out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .block import LABEL, Bytes, Indices
from .dataset import Dataset
from .errors import CifarError
from .messages import counted, option_name
from .names import TRAIN, VALIDATION, in_order


class Subset(NamedTuple):
    """The records of an output split, as indices into one of the source's splits."""

    origin: str
    indices: Indices  # in ascending order

    @classmethod
    def whole(cls, split: str, records: int) -> Subset:
        return cls(split, np.arange(records, dtype=np.int32))


def hold_out(source: Dataset, validation: int = 0, stratify: bool = False) -> dict[str, Subset]:
    """Move `validation` records out of train, and leave the other splits whole."""
    subsets = {split: Subset.whole(split, source.records(split)) for split in source.splits}
    if not validation:
        return subsets
    if VALIDATION in subsets:
        hint = f"leave out {option_name('validation')}"
        raise CifarError("the source has a validation split already", hint)
    train = source.records(TRAIN) if TRAIN in subsets else 0
    if validation >= train:
        message = f"cannot hold out {validation:,} of {counted(train, 'training record')}"
        hint = f"{option_name('validation')} must leave at least one record to train on"
        raise CifarError(message, hint)
    if stratify:
        labels = np.concatenate([part.labels(LABEL) for part in source.parts(TRAIN)])
        held = _last_of_each_class(labels, validation)
    else:
        held = np.arange(train) >= train - validation
    subsets[TRAIN] = Subset(TRAIN, np.flatnonzero(~held))
    subsets[VALIDATION] = Subset(TRAIN, np.flatnonzero(held))
    return {split: subsets[split] for split in in_order(subsets)}


def _last_of_each_class(labels: Bytes, wanted: int) -> NDArray[np.bool_]:
    """Each class gives its share, rounded down. Those with the largest remainders give one more."""
    quotas, remainders = np.divmod(np.bincount(labels) * wanted, len(labels))
    quotas[np.argsort(-remainders, kind="stable")[: wanted - quotas.sum()]] += 1
    held = np.zeros(len(labels), np.bool_)
    for label in np.flatnonzero(quotas):
        held[np.flatnonzero(labels == label)[-quotas[label] :]] = True
    return held
