"""Serialized records to tensors."""

import tensorflow as tf

from ...core.block import IMAGE, IMAGE_BYTES, IMAGE_SHAPE
from ..feed import Scaling


def parse(serialized: tf.Tensor, label: str) -> tuple[tf.Tensor, tf.Tensor]:
    serialized = tf.convert_to_tensor(serialized, tf.string)
    features = {
        IMAGE: tf.io.FixedLenFeature([], tf.string),
        label: tf.io.FixedLenFeature([], tf.int64),
    }
    example = tf.io.parse_example(serialized, features)
    pixels = tf.io.decode_raw(example[IMAGE], tf.uint8)
    pixels = tf.ensure_shape(pixels, serialized.shape.concatenate([IMAGE_BYTES]), name=IMAGE)
    image = tf.reshape(pixels, tf.concat([tf.shape(serialized), IMAGE_SHAPE], axis=0))
    image.set_shape(serialized.shape.concatenate(IMAGE_SHAPE))
    return Scaling().apply(tf.cast(image, tf.float32)), tf.cast(example[label], tf.int32)
