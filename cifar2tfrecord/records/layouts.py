"""The byte layout of a tf.train.Example, learnt from one record.

A writer gives all its records the same few layouts. Knowing them, whole blocks are written and
read as arrays, with no protobuf call for each record. Anything unusual is left to protobuf.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.block import IMAGE, IMAGE_BYTES, Bytes, Indices

# From 128 to 255 a varint takes two bytes. The first still equals the label, and the second is 1.
WIDE = 128

BYTES, FLOATS, INTEGERS = 1, 2, 3  # the field numbers of a feature's kinds


class Value(NamedTuple):
    kind: int
    span: slice


class Layout(NamedTuple):
    model: Bytes  # the payload that it was learnt from
    image_at: int
    labels_at: dict[str, int]
    fixed_offsets: Indices  # the bytes that are structure, and not a feature's value
    fixed_bits: Bytes  # at those offsets, the bits that every such payload shares with the model
    expected: Bytes  # what those bits are


def learn(payload: bytes, image_key: str, label_keys: Mapping[str, str]) -> Layout | None:
    """`label_keys` gives the record's own key for each of our labels."""
    found = values(payload)
    image = found.get(image_key)
    if not image or image.kind != BYTES or len(payload[image.span]) != IMAGE_BYTES:
        return None
    fixed_bits = np.full(len(payload), 0xFF, np.uint8)
    for kind, span in found.values():
        fixed_bits[span] = WIDE if kind == INTEGERS else 0
    labels_at = {}
    for key, own_key in label_keys.items():
        label = found.get(own_key)
        if not label or label.kind != INTEGERS or payload[label.span] not in _labels():
            return None
        labels_at[key] = label.span.start
        fixed_bits[label.span][1:] = 0xFF
    model, fixed_offsets = np.frombuffer(payload, np.uint8), np.flatnonzero(fixed_bits)
    fixed_bits = fixed_bits[fixed_offsets]
    expected = model[fixed_offsets] & fixed_bits
    return Layout(model, image.span.start, labels_at, fixed_offsets, fixed_bits, expected)


@cache
def ours(label_keys: tuple[str, ...], wide_keys: frozenset[str]) -> Layout:
    """The layout that we write. As in TensorFlow, keys are sorted and integers are packed."""
    entries = b""
    for key in sorted([IMAGE, *label_keys]):
        if key == IMAGE:
            feature = _field(BYTES, _field(1, bytes(IMAGE_BYTES)))
        else:
            feature = _field(INTEGERS, _field(1, _varint(WIDE if key in wide_keys else 0)))
        entries += _field(1, _field(1, key.encode()) + _field(2, feature))
    layout = learn(_field(1, entries), IMAGE, {key: key for key in label_keys})
    assert layout
    return layout


def values(payload: bytes) -> dict[str, Value]:
    """Find each feature's value. The result is empty if the record is encoded in an unusual way."""
    found = {}
    try:
        [(number, features)] = _fields(payload, slice(0, len(payload)))
        for entry_number, entry in _fields(payload, features):
            [(key_number, key), (feature_number, feature)] = _fields(payload, entry)
            [(kind, holder)] = _fields(payload, feature)
            [(value_number, span)] = _fields(payload, holder)
            name = payload[key].decode()
            numbers = number, entry_number, key_number, feature_number, value_number
            if numbers != (1, 1, 1, 2, 1) or name in found or not _is_whole(kind, payload[span]):
                return {}
            found[name] = Value(kind, span)
    except ValueError, IndexError:
        return {}
    return found


def _is_whole(kind: int, value: bytes) -> bool:
    if kind == INTEGERS:
        return 0 < len(value) < 10 and value[-1] < WIDE
    return kind == BYTES or (kind == FLOATS and len(value) % 4 == 0)


def _fields(payload: bytes, span: slice) -> list[tuple[int, slice]]:
    """The number and the content of each field, all of which must have a length."""
    fields, at = [], span.start
    while at < span.stop:
        tag, length, at = payload[at], payload[at + 1], at + 2
        if length >= WIDE:
            length, at = length - WIDE + (payload[at] << 7), at + 1
        if tag & 0x87 != 2 or length >= WIDE * WIDE or at + length > span.stop:
            raise ValueError
        fields.append((tag >> 3, slice(at, at + length)))
        at += length
    return fields


@cache
def _labels() -> set[bytes]:
    return {_varint(label) for label in range(2 * WIDE)}


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
