"""Serve the store as a tf.data dataset. It calls no Python, so it can be sent to other workers."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from ...core.block import IMAGE_BYTES, Bytes
from ...core.errors import CifarError
from ..loading import Arguments, LoadedSplit
from ..sampler import Sampler
from .gfile import GFileStorage
from .passes import (
    OneElement,
    Passes,
    pass_number,
    step_tokens,
    unbatch_keeping_count,
    without_autograph,
)

# A dataset goes to another process as a graph, and TensorFlow aborts on one of over 2 GiB.
MAX_BYTES_IN_A_GRAPH = 2_000_000_000

_BATCHES_AHEAD = 4
_STREAM = (
    'stream the shards, as in the recipe "Streaming to remote workers": shuffle the file names, '
    "interleave TFRecordDataset in parallel, shuffle, batch, and map read_and_decode"
)

_loads: Counter[object] = Counter()


def build(arguments: Arguments) -> tf.data.Dataset:
    is_traced = tf.inside_function()
    with tf.init_scope(), tf.device("CPU"):
        if not tf.executing_eagerly():
            hint = "call it outside tf.Graph(), or use TFRecordDataset with read_and_decode"
            raise CifarError("load_dataset needs eager execution, TensorFlow's default", hint)
        jobs = {tf.DeviceSpec.from_string(d.name).job for d in tf.config.list_logical_devices()}
        if is_traced and "ps" in jobs:
            message = "load_dataset cannot run inside the dataset_fn of ParameterServerStrategy"
            raise CifarError(message, f"call it outside and pass its dataset, or {_STREAM}")
        # Under MultiWorkerMirroredStrategy, each worker builds the whole batch and keeps a slice.
        is_shared = arguments.part is None and "ps" not in jobs and bool(jobs - {None, "localhost"})
        keep_positions = is_shared and arguments.batch_size is not None
        default_seed = None
        if arguments.is_random and arguments.seed is None:
            must_agree = is_shared and not keep_positions
            default_seed = _load_number(arguments) if must_agree else _global_seed()
        sampling = arguments.sampling(lambda: default_seed or 0)
        loaded = LoadedSplit(arguments, with_names=arguments.one_hot, remote=GFileStorage())
        sampler = Sampler(len(loaded.index), sampling, keep_positions)
        if not arguments.is_random:
            passes = Passes.EQUAL
        elif arguments.seed is None and default_seed is None:
            passes = Passes.UNSEEDED
        else:
            passes = Passes.SEEDED
        serve = _single_records if arguments.batch_size is None else _batches
        return serve(loaded, sampler, passes).with_options(_options(arguments, loaded))


def _options(arguments: Arguments, loaded: LoadedSplit) -> tf.data.Options:
    options = tf.data.Options()
    options.autotune.enabled = False  # It has nothing to tune here, and delays every pass.
    policies = tf.data.experimental.AutoShardPolicy
    policy = policies.DATA if arguments.part is None else policies.OFF
    options.experimental_distribute.auto_shard_policy = policy
    if loaded.rows.nbytes > MAX_BYTES_IN_A_GRAPH:
        # So many rows are read through an iterator, which a checkpoint does not need to save.
        options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    return options


def _global_seed() -> int | None:
    """A seed drawn from TensorFlow's global one, or None if that has not been set."""
    with suppress(RuntimeError):  # Op determinism is on, and there is no global seed.
        if tf.compat.v1.random.get_seed(None)[0] is None:
            return None
        return int(tf.random.uniform([], maxval=2**31, dtype=tf.int64))
    return 0


def _load_number(arguments: Arguments) -> int:
    """Workers that batch later must agree on the order, whatever their global seeds."""
    _loads[str(arguments.split)] += 1
    return _loads[str(arguments.split)] - 1


def _single_records(loaded: LoadedSplit, sampler: Sampler, passes: Passes) -> tf.data.Dataset:
    """Make batches and serve their records, in a way that keeps the dataset's length known."""
    records = sampler.spans[-1, 1]
    if passes is not Passes.SEEDED:
        return _batches(loaded, sampler, passes, keep_padding=True).unbatch().take(records)
    batches = _batches(loaded, sampler, passes, source=_for_one_worker)
    return unbatch_keeping_count(batches, sampler.sampling.batch_size, records)


def _for_one_worker(element: NDArray[Any]) -> tf.data.Dataset:
    """As `from_tensors`, but with a clear error if a tf.data service shares it among workers.

    All the workers but one would serve nothing, which `assert_cardinality` reports as lost data.
    """
    message = (
        "with a seed and no batch_size, the workers of a tf.data service cannot share an epoch of "
        f"load_dataset: give it a batch_size, or {_STREAM}"
    )

    def checked_element(number: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies([tf.Assert(number == 0, [message])]):
            return tf.identity(element)

    # Such a service gives each number to one worker. Anywhere else, every pass starts at 0.
    return tf.data.Dataset.range(2**31).take(1).map(without_autograph(checked_element))


def _batches(
    loaded: LoadedSplit,
    sampler: Sampler,
    passes: Passes,
    keep_padding: bool = False,
    source: OneElement = tf.data.Dataset.from_tensors,
) -> tf.data.Dataset:
    """Draw the whole epoch at the first step of a pass, and take one row of it at each step.

    A short batch is padded in that table, so that all the rows have one shape.
    """
    starts, stops = (sampler.spans if len(sampler) else np.array([[0, 1]], np.int64)).T
    steps = len(starts)
    width = int(np.max(stops - starts)) if len(sampler) else sampler.sampling.batch_size
    positions = tf.constant(np.minimum(starts[:, None] + np.arange(width), stops[:, None] - 1))
    sizes, gather = tf.constant(stops - starts), _Gather(loaded, sampler.sampling.crop)
    is_even = keep_padding or sampler.sampling.drop_remainder

    def draw_epoch(tokens: tf.Tensor) -> tf.Tensor:
        number = pass_number(tokens, steps, passes)
        draw = sampler.draw(loaded.initial_epoch + number, tf, _captured)
        chosen, window, mirrored = (tf.gather(values, positions) for values in draw)
        stored, labels, index = (
            tf.gather(_captured(values), chosen)
            for values in (loaded.stored, loaded.labels, loaded.index)
        )
        return tf.stack([loaded.layout.row_of(stored, mirrored), window, labels, index], axis=1)

    def next_step(state: tuple[tf.Tensor, tf.Tensor], tokens: tf.Tensor) -> Any:
        step, previous = state
        epoch = tf.cond(step == 0, without_autograph(lambda: draw_epoch(tokens)), lambda: previous)
        return (step + 1, epoch), (tf.gather(epoch, step), tf.gather(sizes, step))

    def batch(draw: tf.Tensor, size: tf.Tensor) -> Any:
        return gather(*tf.unstack(draw if is_even else draw[:, :size]))

    start = np.int64(0), tf.zeros([steps, 4, width], tf.int64)
    # With this executor `cond` stays one operation, so the other steps skip its branch at no cost.
    with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
        draws = step_tokens(steps, passes, source).scan(start, without_autograph(next_step))
    if not len(sampler):  # The one batch was short, and is dropped.
        draws = draws.take(0)
    return draws.map(without_autograph(batch), _BATCHES_AHEAD, deterministic=True).prefetch(
        _BATCHES_AHEAD
    )


def _captured(array: NDArray[Any]) -> tf.Tensor:
    """A constant that is made outside a function is not copied each time that a pass starts."""
    with tf.init_scope():
        return tf.constant(array.astype(np.int64))


class _Gather:
    """Makes a batch from the draws for its records."""

    def __init__(self, loaded: LoadedSplit, crop: int) -> None:
        self._loaded, self._crop, self._all_rows = loaded, crop, _rows_reader(loaded.rows)
        offsets, masks = loaded.layout.crop_windows(crop)
        self._offsets, self._masks = tf.constant(offsets, tf.int32), tf.constant(masks)
        if crop:
            sample = tf.constant([1, 2, 3], tf.uint8)
            if not tf.io.serialize_tensor(sample).numpy().endswith(b"\1\2\3"):
                message = (
                    f"TensorFlow {tf.__version__} serializes tensors in a way that crop cannot use"
                )
                raise CifarError(message, "upgrade cifar2tfrecord, or use load_batches")

    def __call__(
        self, rows: tf.Tensor, window: tf.Tensor, labels: tf.Tensor, index: tf.Tensor
    ) -> Any:
        loaded, size = self._loaded, rows.shape[0]
        images = self._cropped(rows, window) if self._crop else tf.gather(self._all_rows(), rows)
        if loaded.scaling:
            images = loaded.scaling.apply(tf.cast(images, tf.float32))
        labels = (
            tf.one_hot(labels, len(loaded.class_names))
            if loaded.one_hot
            else tf.cast(labels, tf.int32)
        )
        images = tf.reshape(images, [size or -1, *loaded.layout.image_shape])
        return loaded.element(images, labels, index)

    def _cropped(self, rows: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
        """Serialize the batch, so that `substr` can slice each image at its own offset.

        The pixels come last in a serialized tensor, so the offsets count from its end.
        """
        count = tf.size(rows)
        text = tf.io.serialize_tensor(tf.gather(self._all_rows(), tf.pad(rows, [[1, 1]])))
        from_end = tf.range(-count - 1, -1) * IMAGE_BYTES + tf.gather(self._offsets, window)
        pieces = tf.strings.substr(text, from_end, tf.fill([count], IMAGE_BYTES))
        words = tf.io.decode_raw(pieces, tf.int64) & tf.gather(self._masks, window)
        return tf.reshape(tf.bitcast(words, tf.uint8), [-1, IMAGE_BYTES])


def _rows_reader(rows: Bytes) -> Callable[[], tf.Tensor]:
    """A function that gives the store's rows inside the pipeline, without ever copying them."""
    tensor = tf.experimental.dlpack.from_dlpack(rows.__dlpack__())
    # tf.data copies the tensors of a pipeline that it optimizes, so this one is kept apart.
    unoptimized = tf.data.Options()
    unoptimized.autotune.enabled = False
    unoptimized.experimental_optimization.apply_default_optimizations = False
    holder = tf.data.Dataset.from_tensors(tensor)
    if rows.nbytes <= MAX_BYTES_IN_A_GRAPH:
        holder = holder.with_options(unoptimized)
        return lambda: tf.data.experimental.at(holder, 0)
    # An iterator cannot be sent to another process. The error that results shows the name below.
    iterator = iter(holder.repeat().with_options(unoptimized))

    def read() -> tf.Tensor:
        with tf.name_scope("too_large_to_send__stream_the_shards_with_read_and_decode"):
            return iterator.get_next()

    return read
