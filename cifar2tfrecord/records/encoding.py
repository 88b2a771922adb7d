"""Blocks to framed tf.train.Example records."""

import numpy as np

from ..core.block import IMAGE_BYTES, Block, Bytes
from . import framing, layouts
from .layouts import WIDE


def encode(block: Block) -> tuple[bytes | memoryview, Block]:
    """The bytes that TensorFlow's writer gives, and the block with its pixels as they are there."""
    if all(labels.max() < WIDE for labels in block.labels.values()):
        records, written = _encode_alike(block)
        return records.reshape(-1).data, written

    # Records with wide labels are longer: encode each kind apart, then restore the order.
    block = block.interleaved()
    is_wide = [labels >= WIDE for labels in block.labels.values()]
    kinds = np.packbits(is_wide, axis=0)[0]
    by_index: dict[int, memoryview] = {}
    for kind in set(kinds.tolist()):
        members = np.flatnonzero(kinds == kind)
        records, _ = _encode_alike(block.take(members))
        by_index.update(zip(members.tolist(), records, strict=True))
    return b"".join([by_index[index] for index in range(block.records)]), block


def _encode_alike(block: Block) -> tuple[Bytes, Block]:
    wide_keys = frozenset(key for key, labels in block.labels.items() if labels[0] >= WIDE)
    layout = layouts.ours(tuple(block.labels), wide_keys)
    records, payloads = framing.blank_records(block.records, len(layout.model))
    start, end = layout.image_at, layout.image_at + IMAGE_BYTES
    payloads[:, :start] = layout.model[:start]
    written = block.moved_to(payloads[:, start:end])
    payloads[:, end:] = layout.model[end:]
    for key, place in layout.labels_at.items():
        payloads[:, place] = block.labels[key]
    framing.seal(records)
    return records, written
