"""Count the passes over a dataset, in a way that an iterator's checkpoint restores.

tf.data has no such counter. But a shuffle gives a new order on each pass, and a checkpoint saves
the state behind that. So each pass starts with a few shuffled numbers, its tokens. Their order is
looked up in a table of the orders that an identical shuffle gives on its first passes.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any, cast

import numpy as np
import tensorflow as tf

from ...core.errors import CifarError

# Later passes still get repeatable epochs of their own, numbered by the order itself.
COUNTED_PASSES = 2_000

_TOKENS = 12

OneElement = Callable[[np.ndarray], tf.data.Dataset]
"""Makes a dataset of one element, as `Dataset.from_tensors` does."""


class Passes(Enum):
    """How the passes over a dataset differ."""

    EQUAL = auto()  # Nothing is shuffled or augmented.
    UNSEEDED = auto()  # Each copy of the dataset in another process draws orders of its own.
    SEEDED = auto()  # The nth pass is the nth epoch, so they are counted.


def without_autograph[Function: Callable[..., object]](function: Function) -> Function:
    """Spare AutoGraph the time to rewrite a function that has no Python control flow."""
    return cast(Function, tf.autograph.experimental.do_not_convert(function))


def step_tokens(steps: int, passes: Passes, source: OneElement) -> tf.data.Dataset:
    """One element for each step. `pass_number` reads the first."""
    # As one element at its source, a pass goes whole to one worker of a tf.data service.
    numbers = source(np.arange(steps * _TOKENS, dtype=np.int64)).unbatch()
    if passes is not Passes.EQUAL:
        numbers = _shuffled(numbers, int(passes is Passes.SEEDED))
    # Once they reach their end, `take`, `unbatch` and a plain `batch` drop the stages before them
    # from a checkpoint. A parallel `batch` keeps them, as do `scan`, `map` and `prefetch`.
    return numbers.batch(_TOKENS, True, num_parallel_calls=1)


def pass_number(tokens: tf.Tensor, steps: int, passes: Passes) -> tf.Tensor:
    code = _code(tokens)
    if passes is not Passes.SEEDED:
        return code
    is_known = tf.equal(_known_codes(1 if steps < 2 else 2), code)
    return tf.where(tf.reduce_any(is_known), tf.argmax(is_known), code)


def unbatch_keeping_count(batches: tf.data.Dataset, size: int, records: int) -> tf.data.Dataset:
    """As `unbatch`, for batches of up to `size`, but a checkpoint keeps the count of passes.

    The `interleave` is parallel, since with a plain one every worker of a tf.data service would
    serve the whole epoch. It must open no batch in advance, or it hangs when a symbolic checkpoint
    is restored. Only the raw operation has that setting.
    """

    def records_of(*tensors: tf.Tensor) -> tf.Tensor:
        return tf.data.experimental.to_variant(tf.data.Dataset.from_tensor_slices(tensors))

    spec = batches.element_spec
    dataset = _apply_raw(
        tf.raw_ops.ParallelInterleaveDatasetV4,
        batches,
        tf.nest.map_structure(lambda part: tf.TensorSpec(part.shape[1:], part.dtype), spec),
        f=tf.function(records_of, autograph=False).get_concrete_function(*tf.nest.flatten(spec)),
        other_arguments=[],
        cycle_length=1,
        block_length=size,
        buffer_output_elements=2 * size,
        prefetch_input_elements=0,
        num_parallel_calls=1,
        deterministic="true",
    )
    return dataset.apply(tf.data.experimental.assert_cardinality(records))


@cache
def _known_codes(steps: int) -> np.ndarray:
    """The shuffle's buffer holds one step's tokens, so a third step cannot change the first."""
    with tf.init_scope():
        first = _shuffled(tf.data.Dataset.range(steps * _TOKENS), 1).take(_TOKENS)
        tokens = first.repeat(COUNTED_PASSES).batch(COUNTED_PASSES * _TOKENS).get_single_element()
        codes = np.asarray(_code(tf.reshape(tokens, [COUNTED_PASSES, _TOKENS])))
        if len(set(codes.tolist())) < COUNTED_PASSES:
            message = f"TensorFlow {tf.__version__} does not shuffle as load_dataset expects"
            raise CifarError(message, "upgrade cifar2tfrecord, or use load_batches")
        return codes


def _code(tokens: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tokens * (2 * _TOKENS) ** np.arange(_TOKENS, dtype=np.int64), axis=-1)


def _shuffled(numbers: tf.data.Dataset, seed: int) -> tf.data.Dataset:
    """`Dataset.shuffle` would mix in the global seed. To the raw operation, 0 means no seed."""
    return _apply_raw(
        tf.raw_ops.ShuffleDatasetV3,
        numbers,
        numbers.element_spec,
        buffer_size=_TOKENS,
        seed=seed,
        seed2=seed,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        reshuffle_each_iteration=True,
    )


def _apply_raw(
    operation: Callable[..., tf.Tensor], dataset: tf.data.Dataset, spec: Any, **arguments: Any
) -> tf.data.Dataset:
    """Apply one of `tf.raw_ops` to a dataset. `spec` describes the elements that it gives."""
    variant = operation(
        input_dataset=tf.data.experimental.to_variant(dataset),
        output_types=[part.dtype for part in tf.nest.flatten(spec)],
        output_shapes=[part.shape for part in tf.nest.flatten(spec)],
        **arguments,
    )
    result = tf.data.experimental.from_variant(variant, spec)
    result.made_from = dataset  # In tf.data's debug mode, its Python functions must stay alive.
    return result
