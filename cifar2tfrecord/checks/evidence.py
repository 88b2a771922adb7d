"""What the checks are given."""

from collections.abc import Mapping
from typing import NamedTuple

from ..core.block import ClassNames
from ..core.dataset import Dataset
from ..core.holdout import Share
from .survey import Seen


class Evidence(NamedTuple):
    splits: dict[str, Seen]  # as they were read
    shares: dict[str, Share]  # what becomes of them
    class_names: ClassNames
    names_from: Mapping[str, str] = {}

    @classmethod
    def of(cls, splits: dict[str, Seen], dataset: Dataset | None = None) -> "Evidence":
        """Of splits that stay as they are."""
        shares = {split: Share.whole(split, len(seen)) for split, seen in splits.items()}
        if dataset is None:
            return cls(splits, shares, {})
        return cls(splits, shares, dataset.class_names, dataset.names_from)
