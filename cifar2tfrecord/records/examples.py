"""Encode blocks as framed tf.train.Example records, and decode any writer's records into blocks."""

from collections import defaultdict

import numpy as np

from ..core.block import IMAGE_BYTES, Block, Bytes
from ..core.errors import CifarError
from . import framing, layouts, pictures
from .framing import Records
from .layouts import WIDE, Layout
from .schemas import Schema, parse

_MAX_LAYOUTS = 64


def encode(block: Block) -> tuple[bytes | memoryview, Block]:
    """Return the bytes that TensorFlow's writer would give, and the block interleaved."""
    if all(labels.max() < WIDE for labels in block.labels.values()):
        records, written = _encode_alike(block)
        return records.reshape(-1).data, written

    # A label of 128 or more takes two bytes. Encode each layout apart, then restore the order.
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


class Decoder:
    """Decodes the records of one file. It learns their layouts, as protobuf is much slower."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._layouts: dict[int, list[Layout]] = defaultdict(list)  # by size
        if schema.is_ours:
            usual = layouts.ours(tuple(schema.labels), frozenset())
            self._layouts[len(usual.model)].append(usual)
        self._layouts_left = 0 if schema.encoded else _MAX_LAYOUTS

    def decode(self, records: Records) -> Block:
        return self._as_view(records) or self._by_layouts(records) or self._by_protobuf(records)

    def _as_view(self, records: Records) -> Block | None:
        """Records that all have one layout need no copy."""
        rows = records.rows()
        layout = None if rows is None else self._layout_of(records, 0)
        if rows is None or layout is None:
            return None
        if (rows[:, layout.fixed_offsets] & layout.fixed_bits != layout.expected).any():
            return None
        labels = {key: rows[:, place] for key, place in layout.labels_at.items()}
        pixels = rows[:, layout.image_at : layout.image_at + IMAGE_BYTES]
        return Block.at(records.first, pixels, labels)

    def _by_layouts(self, records: Records) -> Block | None:
        """Find the layout of the first undecoded record, and decode all that share it. Repeat."""
        buffer, count = records.buffer, len(records.starts)
        image_starts = np.zeros(count, np.intp)
        labels = {key: np.empty(count, np.uint8) for key in self._schema.labels}
        while not image_starts[first := int(image_starts.argmin())]:
            layout = self._layout_of(records, first)
            if layout is None:
                return None
            members = np.flatnonzero(records.sizes == len(layout.model))
            found = buffer.take(records.starts[members, None] + layout.fixed_offsets)
            members = members[(found & layout.fixed_bits == layout.expected).all(axis=1)]
            starts = records.starts[members]
            image_starts[members] = starts + layout.image_at
            for key, place in layout.labels_at.items():
                labels[key][members] = buffer[starts + place]
        return Block.at(records.first, framing.windows(buffer, IMAGE_BYTES)[image_starts], labels)

    def _layout_of(self, records: Records, index: int) -> Layout | None:
        if not self._layouts_left:
            return None
        payload = records.buffer[records.starts[index] :][: records.sizes[index]]
        known = self._layouts[len(payload)]
        for old in known:
            if (payload[old.fixed_offsets] & old.fixed_bits).tobytes() == old.expected.tobytes():
                return old
        self._layouts_left -= 1
        if new := layouts.learn(payload.tobytes(), self._schema.image, self._schema.labels):
            known.append(new)
        return new

    def _by_protobuf(self, records: Records) -> Block:
        images: list[bytes] = []
        rows = []
        for index in range(len(records.starts)):
            try:
                image, values = parse(records.payload(index), self._schema)
            except CifarError as fault:
                raise records.fault(index, fault.message, fault.hint) from None
            images.append(image)
            rows.append(values)
        if self._schema.encoded:
            pixels = pictures.decode(images, records.fault)
        else:
            pixels = np.frombuffer(b"".join(images), np.uint8).reshape(-1, IMAGE_BYTES)
        labels = dict(zip(self._schema.labels, np.array(rows, np.uint8).T, strict=True))
        return Block.at(records.first, pixels, labels)
