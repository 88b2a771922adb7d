"""Under which keys, and in what form, each writer keeps the image and the labels."""

from collections.abc import Iterable
from typing import NamedTuple

from ..core.block import COARSE_LABEL, IMAGE, IMAGE_BYTES, LABEL
from . import filetypes, layouts
from .layouts import BYTES, INTEGERS

_IMAGE_KEYS = (IMAGE, "image", "image/encoded")
_LABEL_KEYS = {LABEL: (LABEL, "image/class/label", "fine_label"), COARSE_LABEL: (COARSE_LABEL,)}


class Schema(NamedTuple):
    image: str
    labels: dict[str, str]  # the writer's key for each of ours
    encoded: bool = False  # as a PNG or a JPEG

    @property
    def is_ours(self) -> bool:
        """Whether read_and_decode parses it."""
        return self == our_schema(self.labels)


def our_schema(keys: Iterable[str]) -> Schema:
    return Schema(IMAGE, {key: key for key in keys})


def schema_of(payload: bytes) -> Schema:
    """That of one record. If it is none that we know it is ours, whose errors say what it lacks."""
    found = {key: (kind, payload[span]) for key, (kind, span) in layouts.values(payload).items()}
    if not found:
        from . import protobuf

        found = protobuf.single_values(payload)

    def first_of(keys: Iterable[str], kind: int) -> str | None:
        return next((key for key in keys if key in found and found[key][0] == kind), None)

    image = first_of(_IMAGE_KEYS, BYTES)
    labels = {key: own for key, keys in _LABEL_KEYS.items() if (own := first_of(keys, INTEGERS))}
    if not image or LABEL not in labels:
        return our_schema([LABEL])
    content = found[image][1]
    kind = filetypes.identify(content)
    encoded = kind == filetypes.PNG or (kind == filetypes.JPEG and len(content) != IMAGE_BYTES)
    return Schema(image, labels, encoded)
