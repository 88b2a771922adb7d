"""Blocks to and from framed tf.train.Example records."""

import numpy as np

from ..core.errors import CifarError
from ..core.schema import COARSE_LABEL, IMAGE, IMAGE_BYTES, IMAGE_SHAPE, LABEL, Block, Bytes
from . import framing
from .layouts import WIDE, layout, layouts_by_size


def encode(block: Block) -> bytes | memoryview:
    """The bytes that TensorFlow's writer gives for the deterministic serialization."""
    if all(labels.max() < WIDE for labels in block.labels.values()):
        return _encode_alike(block).reshape(-1).data

    # Records with wide labels are longer: encode each kind apart, then restore the order.
    kinds = np.packbits([labels >= WIDE for labels in block.labels.values()], axis=0)[0]
    block = block.contiguous()
    records: dict[int, memoryview] = {}
    for kind in set(kinds.tolist()):
        members = np.flatnonzero(kinds == kind)
        records.update(zip(members.tolist(), _encode_alike(block.take(members)), strict=True))
    return b"".join([records[index] for index in range(block.records)])


def _encode_alike(block: Block) -> Bytes:
    wide_keys = frozenset(key for key, labels in block.labels.items() if labels[0] >= WIDE)
    shape = layout(tuple(sorted([IMAGE, *block.labels])), wide_keys)
    records, payloads = framing.blank_records(block.records, len(shape.blank))
    start, end = shape.image_at, shape.image_at + IMAGE_BYTES
    payloads[:, :start] = shape.blank[:start]
    payloads[:, end:] = shape.blank[end:]
    block.copy_images(payloads[:, start:end].reshape(-1, *IMAGE_SHAPE))
    for key, place in shape.labels_at.items():
        payloads[:, place] = block.labels[key]
    framing.seal(records)
    return records


def label_keys(records: framing.Records) -> tuple[str, ...]:
    """The labels that the first record has, for files that come with no manifest."""
    for keys in (LABEL,), (LABEL, COARSE_LABEL):
        shapes = layouts_by_size(keys).get(int(records.sizes[0]), [])
        if any(shape.fits(records.buffer, records.starts[:1]).all() for shape in shapes):
            return keys
    from . import protobuf

    payload = records.buffer.data[records.starts[0] :][: records.sizes[0]]
    return (LABEL, COARSE_LABEL) if protobuf.has_label(payload, COARSE_LABEL) else (LABEL,)


def decode(records: framing.Records, keys: tuple[str, ...]) -> Block:
    """Read the images and the labels `keys` from any writer's records."""
    buffer, count = records.buffer, len(records.starts)
    image_starts = np.zeros(count, np.intp)
    labels = {key: np.empty(count, np.uint8) for key in keys}
    for size in set(records.sizes.tolist()):
        for shape in layouts_by_size(keys).get(size, []):
            candidates = np.flatnonzero((records.sizes == size) & (image_starts == 0))
            if not len(candidates):
                break
            members = candidates[shape.fits(buffer, records.starts[candidates])]
            starts = records.starts[members]
            image_starts[members] = starts + shape.image_at
            for key, place in shape.labels_at.items():
                labels[key][members] = buffer[starts + place]

    if not image_starts.all():
        return _decode_any(records, keys)
    images = framing.windows(buffer, IMAGE_BYTES)[image_starts]
    return Block(images.reshape(-1, *IMAGE_SHAPE), labels)


def _decode_any(records: framing.Records, keys: tuple[str, ...]) -> Block:
    from . import protobuf

    images: list[bytes] = []
    labels = []
    view = records.buffer.data
    for start, size in zip(records.starts.tolist(), records.sizes.tolist(), strict=True):
        try:
            image, values = protobuf.parse(view[start : start + size], keys)
        except CifarError as fault:
            raise records.place(fault, len(images)) from None
        images.append(image)
        labels.append(values)
    pixels = np.frombuffer(b"".join(images), np.uint8).reshape(-1, *IMAGE_SHAPE)
    return Block(pixels, dict(zip(keys, np.array(labels, np.uint8).T, strict=True)))
