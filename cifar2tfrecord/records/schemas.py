"""Where each writer keeps the image and labels in a tf.train.Example, and how to parse any."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from ..core.block import COARSE_LABEL, IMAGE, IMAGE_BYTES, LABEL, MAX_CLASSES
from ..core.errors import CifarError
from ..core.messages import listed
from . import filetypes, layouts
from .layouts import BYTES, INTEGERS

_IMAGE_KEYS = (IMAGE, "image", "image/encoded")
_LABEL_KEYS = {LABEL: (LABEL, "image/class/label", "fine_label"), COARSE_LABEL: (COARSE_LABEL,)}

_MESSAGES = """
name: "example.proto" syntax: "proto3"
message_type {
  name: "Bytes"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES }
}
message_type {
  name: "Floats"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT }
}
message_type {
  name: "Ints"
  field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 }
}
message_type {
  name: "Feature"
  oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: "Ints" oneof_index: 0 }
}
message_type {
  name: "Features"
  nested_type {
    name: "FeatureEntry"
    options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: "Feature" }
  }
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "FeatureEntry" }
}
message_type {
  name: "Example"
  field { name: "features" number: 1 type_name: "Features" }
}
"""

_HINT = f"read_and_decode needs {IMAGE} ({IMAGE_BYTES:,} uint8 bytes) and label (one int64)"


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
    """The schema of a record. If it is unknown, parsing it as ours will say what it lacks."""
    found = {key: (kind, payload[span]) for key, (kind, span) in layouts.values(payload).items()}
    if not found:
        found = _single_values(payload)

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


@cache
def _example_class() -> Any:
    """Our own pool cannot clash with TensorFlow's or another package's copy of these messages."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_MESSAGES, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def parse(payload: memoryview, schema: Schema) -> tuple[bytes, list[int]]:
    """The image, and the value of each label."""
    features = _features(payload)
    image = _single(features, schema.image, "bytes_list")
    if len(image) != IMAGE_BYTES and not schema.encoded:
        message = f"{schema.image} has {len(image):,} bytes, expected {IMAGE_BYTES:,}"
        raise CifarError(message, _HINT)
    labels = []
    for key in schema.labels.values():
        label = _single(features, key, "int64_list")
        if not 0 <= label < MAX_CLASSES:
            raise CifarError(f"{key} is {label}, expected 0 to {MAX_CLASSES - 1}", _HINT)
        labels.append(label)
    return image, labels


def _single_values(payload: bytes) -> dict[str, tuple[int, bytes]]:
    """The kind of each feature that could be an image or a label, and an image's bytes."""
    found = {}
    with suppress(CifarError):
        for key, feature in _features(memoryview(payload)).items():
            if len(feature.bytes_list.value) == 1:
                found[key] = BYTES, feature.bytes_list.value[0]
            elif len(feature.int64_list.value) == 1:
                found[key] = INTEGERS, b""
    return found


def _features(payload: memoryview) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return _example_class().FromString(payload).features.feature
    except DecodeError:
        raise CifarError("the record is not a tf.train.Example", _HINT) from None


def _single(features: Any, key: str, kind: str) -> Any:
    if key not in features:
        found = listed([name[:40] for name in sorted(features)])
        raise CifarError(f"the record has no {key}; it has {found}", _HINT)
    values = getattr(features[key], kind).value
    if len(values) != 1:
        actual = features[key].WhichOneof("kind") or kind
        count = len(getattr(features[key], actual).value)
        raise CifarError(f"{key} is {actual}[{count}], expected {kind}[1]", _HINT)
    return values[0]
