"""The few byte layouts that a tf.train.Example of one image and its labels can have.

They differ only in the order of the keys and in whether a label takes one byte or two. Knowing
them, whole blocks are written and read as arrays, with no protobuf call for each record.
"""

from collections import defaultdict
from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.schema import IMAGE, IMAGE_BYTES, Bytes

WIDE = 128  # From here a varint takes two bytes. The first still equals the label; the second is 1.


class Layout(NamedTuple):
    blank: Bytes  # a payload with black pixels and the smallest labels that fit
    image_at: int
    labels_at: dict[str, int]
    skeleton: NDArray[np.intp]  # the places of all but the pixels
    fixed_bits: Bytes  # at those places, the bits that every such payload shares with the blank

    def fits(self, buffer: Bytes, starts: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of the payloads at `starts`, all of this size, have this layout."""
        found = buffer.take(starts[:, None] + self.skeleton) & self.fixed_bits
        same = found == self.blank[self.skeleton]
        return np.ones(len(starts), np.bool_) if same.all() else np.asarray(same.all(axis=1))


@cache
def layout(keys: tuple[str, ...], wide_keys: frozenset[str]) -> Layout:
    entries, ends = b"", {}
    for key in keys:
        if key == IMAGE:
            value, kind = bytes(IMAGE_BYTES), 1  # Feature.bytes_list
        else:
            value, kind = _varint(WIDE if key in wide_keys else 0), 3  # Feature.int64_list
        entries += _field(1, _field(1, key.encode()) + _field(2, _field(kind, _field(1, value))))
        ends[key] = len(entries) - len(value)
    blank = np.frombuffer(_field(1, entries), np.uint8)
    places = {key: len(blank) - len(entries) + end for key, end in ends.items()}
    image_at = places.pop(IMAGE)

    fixed_bits = np.full(len(blank), 0xFF, np.uint8)
    fixed_bits[image_at : image_at + IMAGE_BYTES] = 0
    fixed_bits[[*places.values()]] = WIDE
    skeleton = np.flatnonzero(fixed_bits)
    return Layout(blank, image_at, places, skeleton, fixed_bits[skeleton])


@cache
def layouts_by_size(label_keys: tuple[str, ...]) -> dict[int, list[Layout]]:
    """Every layout of these labels, in any writer's key order. Ours comes first."""
    found = defaultdict(list)
    for keys in permutations(sorted([IMAGE, *label_keys])):
        for wide_count in range(len(label_keys) + 1):
            for wide_keys in combinations(label_keys, wide_count):
                candidate = layout(keys, frozenset(wide_keys))
                found[len(candidate.blank)].append(candidate)
    return dict(found)


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
