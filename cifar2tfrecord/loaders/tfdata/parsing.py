"""Serialized records to tensors."""

from collections.abc import Callable
from typing import TypeVar, cast

import tensorflow as tf

from ...core.schema import IMAGE, IMAGE_BYTES, IMAGE_SHAPE, LABEL, scaled

Pair = tuple[tf.Tensor, tf.Tensor]
Function = TypeVar("Function", bound=Callable[..., object])


def as_written(function: Function) -> Function:
    """Spare AutoGraph the time to rewrite a function that has no control flow."""
    return cast(Function, tf.autograph.experimental.do_not_convert(function))


@as_written
def read_and_decode(serialized: tf.Tensor, *, label: str = LABEL) -> Pair:
    """Parse a record, or a batch, into float32 (32, 32, 3) in [-0.5, 0.5] and an int32 label."""
    image, labels = parse(tf.convert_to_tensor(serialized, tf.string), label)
    return scaled(tf.cast(image, tf.float32)), tf.cast(labels, tf.int32)


def parse(serialized: tf.Tensor, label: str) -> Pair:
    """The pixels and the label as they are stored."""
    features = {
        IMAGE: tf.io.FixedLenFeature([], tf.string),
        label: tf.io.FixedLenFeature([], tf.int64),
    }
    example = tf.io.parse_example(serialized, features)
    pixels = tf.io.decode_raw(example[IMAGE], tf.uint8)
    pixels = tf.ensure_shape(pixels, serialized.shape.concatenate([IMAGE_BYTES]), name=IMAGE)
    image = tf.reshape(pixels, tf.concat([tf.shape(serialized), IMAGE_SHAPE], axis=0))
    image.set_shape(serialized.shape.concatenate(IMAGE_SHAPE))
    return image, example[label]
