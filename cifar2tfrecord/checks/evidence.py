"""What the checks are given."""

from typing import NamedTuple

from ..core.block import ClassNames
from ..core.holdout import Share
from .survey import Seen


class Evidence(NamedTuple):
    splits: dict[str, Seen]  # as they were read
    shares: dict[str, Share]  # what becomes of them
    class_names: ClassNames

    @classmethod
    def of(cls, splits: dict[str, Seen], class_names: ClassNames) -> "Evidence":
        """Of splits that stay as they are."""
        shares = {split: Share.whole(split, len(seen)) for split, seen in splits.items()}
        return cls(splits, shares, class_names)
