"""Count the passes over a dataset, in a way that an iterator's checkpoint restores.

tf.data has no such counter. But a shuffle is new on each pass, and the state behind that is saved.
So a few numbers are shuffled, and their order is looked up among those of an identical shuffle.
"""

from collections.abc import Callable
from functools import cache
from typing import TypeVar, cast

import numpy as np
import tensorflow as tf

# Later passes still get repeatable epochs of their own, numbered by the order itself.
COUNTED_PASSES = 2_000

_TOKENS = 12

Function = TypeVar("Function", bound=Callable[..., object])


def as_written(function: Function) -> Function:
    """Spare AutoGraph the time to rewrite a function that has no control flow."""
    return cast(Function, tf.autograph.experimental.do_not_convert(function))


def pass_tokens() -> tf.data.Dataset:
    """One element, which `pass_number` reads."""
    # As one element at its source, it goes whole to one worker of a tf.data service.
    return _shuffled(tf.data.Dataset.from_tensors(np.arange(_TOKENS, dtype=np.int64)).unbatch())


def pass_number(tokens: tf.Tensor) -> tf.Tensor:
    code = _code(tokens)
    is_known = tf.equal(_known_codes(), code)
    return tf.where(tf.reduce_any(is_known), tf.argmax(is_known), code)


@cache
def _known_codes() -> np.ndarray:
    with tf.init_scope():
        passes = _shuffled(tf.data.Dataset.range(_TOKENS)).repeat().batch(COUNTED_PASSES)
        return np.asarray(_code(next(iter(passes))))


def _code(tokens: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tokens * _TOKENS ** np.arange(_TOKENS, dtype=np.int64), axis=-1)


def _shuffled(tokens: tf.data.Dataset) -> tf.data.Dataset:
    """`Dataset.shuffle` would mix in the global seed. The raw operation does not look at it."""
    spec = tokens.element_spec
    variant = tf.raw_ops.ShuffleDatasetV3(
        input_dataset=tf.data.experimental.to_variant(tokens),
        buffer_size=_TOKENS,
        seed=1,
        seed2=1,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        reshuffle_each_iteration=True,
        output_types=[spec.dtype],
        output_shapes=[spec.shape],
    )
    return tf.data.experimental.from_variant(variant, spec).batch(_TOKENS, drop_remainder=True)
