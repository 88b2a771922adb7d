"""Shuffles that are new each epoch and follow from one seed alone.

tf.data's own methods mix in the global seed. Workers often set that differently, and would then
take overlapping shares of an epoch without a word. The raw operations do not look at it.
"""

from typing import Any

import tensorflow as tf

from .parsing import as_written


def shuffled(dataset: tf.data.Dataset, window: int, seed: int) -> tf.data.Dataset:
    return _seeded(
        tf.raw_ops.ShuffleDatasetV3,
        dataset.element_spec,
        seed,
        input_dataset=tf.data.experimental.to_variant(dataset),
        buffer_size=window,
        reshuffle_each_iteration=True,
    )


def permutation(length: int, seed: int) -> tf.data.Dataset:
    """One element: the numbers below `length` in a random order, made in one step."""
    spec = tf.TensorSpec([], tf.int64)
    seeds = _seeded(tf.raw_ops.RandomDatasetV2, spec, seed, rerandomize_each_iteration=True)

    def permute(epoch_seed: tf.Tensor) -> tf.Tensor:
        return tf.random.experimental.stateless_shuffle(tf.range(length), [epoch_seed, 0], "philox")

    return seeds.take(1).map(as_written(permute))


def _seeded(operation: Any, spec: tf.TensorSpec, seed: int, **arguments: object) -> tf.data.Dataset:
    variant = operation(
        seed=seed,
        seed2=1,  # Two zeros would ask for a random seed.
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        output_types=[spec.dtype],
        output_shapes=[spec.shape],
        **arguments,
    )
    return tf.data.experimental.from_variant(variant, spec)
