"""Blocks to framed tf.train.Example records."""

import numpy as np

from ..core.block import IMAGE_BYTES, Block, Bytes
from . import framing, layouts
from .layouts import WIDE


def encode(block: Block) -> bytes | memoryview:
    """The bytes that TensorFlow's writer gives for the deterministic serialization."""
    if all(labels.max() < WIDE for labels in block.labels.values()):
        return _encode_alike(block).reshape(-1).data

    # Records with wide labels are longer: encode each kind apart, then restore the order.
    is_wide = [labels >= WIDE for labels in block.labels.values()]
    kinds = np.packbits(is_wide, axis=0)[0]
    records: dict[int, memoryview] = {}
    for kind in set(kinds.tolist()):
        members = np.flatnonzero(kinds == kind)
        encoded = _encode_alike(block.take(members))
        records.update(zip(members.tolist(), encoded, strict=True))
    return b"".join([records[index] for index in range(block.records)])


def _encode_alike(block: Block) -> Bytes:
    wide_keys = frozenset(key for key, labels in block.labels.items() if labels[0] >= WIDE)
    layout = layouts.ours(tuple(block.labels), wide_keys)
    records, payloads = framing.blank_records(block.records, len(layout.model))
    start, end = layout.image_at, layout.image_at + IMAGE_BYTES
    payloads[:, :start] = layout.model[:start]
    payloads[:, start:end] = block.pixels
    payloads[:, end:] = layout.model[end:]
    for key, place in layout.labels_at.items():
        payloads[:, place] = block.labels[key]
    framing.seal(records)
    return records
