"""The sampler and the store as a tf.data dataset, made of TensorFlow's own operations alone."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ...core.block import IMAGE_BYTES, IMAGE_SHAPE
from ...core.errors import CifarError
from ..feed import Feed, Request
from ..sampler import Sampler
from ..store import crop_windows
from .gfile import GFileStorage
from .passes import as_written, pass_number, pass_tokens

_BATCHES_AHEAD = 2
# A stage that has read to its end is left out of a checkpoint, and the count of passes with it.
# Steps that are never served keep the stages that read ahead from getting there.
_SPARE_STEPS = 2 * _BATCHES_AHEAD + 4

_loads: Counter[object] = Counter()


def build(request: Request) -> tf.data.Dataset:
    with tf.init_scope(), tf.device("CPU"):
        if not tf.executing_eagerly():
            hint = "call it outside tf.Graph(), or use TFRecordDataset with read_and_decode"
            raise CifarError("load_dataset needs eager execution, TensorFlow's default", hint)
        is_shared = request.part is None and _has_several_workers()
        sampling = request.sampling(partial(_draw_seed, request, is_shared))
        feed = Feed(request, with_names=request.one_hot, remote=GFileStorage())
        in_lanes = is_shared and request.batch_size is not None
        sampler = Sampler(feed.store.records, sampling, tf, tf.constant, in_lanes)
        dataset = _batches(feed, sampler)
        if request.batch_size is None:
            dataset = dataset.unbatch().take(sampler.spans[-1, 1])

        options = tf.data.Options()
        options.autotune.enabled = False  # It has nothing to tune here, and delays every pass.
        policies = tf.data.experimental.AutoShardPolicy
        policy = policies.DATA if request.part is None else policies.OFF
        options.experimental_distribute.auto_shard_policy = policy
        return dataset.with_options(options)


def _has_several_workers() -> bool:
    devices = (tf.DeviceSpec.from_string(d.name) for d in tf.config.list_logical_devices())
    return any(device.job not in (None, "localhost") for device in devices)


def _draw_seed(request: Request, is_shared: bool) -> int:
    """Workers must agree whatever their global seeds, so they number their loads instead."""
    if not is_shared:
        with suppress(RuntimeError):  # Op determinism is on, and there is no global seed.
            return int(tf.random.uniform([], maxval=2**31, dtype=tf.int64))
    kind = str(request.split), str(request.batch_size)
    _loads[kind] += 1
    return _loads[kind] - 1


def _batches(feed: Feed, sampler: Sampler) -> tf.data.Dataset:
    """Every step has a static shape until the last moment, so tf.data knows the length."""
    starts, stops = np.vstack([sampler.spans, [[0, 1]] * _SPARE_STEPS]).T
    width = int(np.max(stops - starts)) if len(sampler) else sampler.sampling.batch_size
    places = tf.constant(np.minimum(starts[:, None] + np.arange(width), stops[:, None] - 1))
    sizes, gather = tf.constant(stops - starts), _Gather(feed, sampler)
    is_random = feed.request.is_random
    is_even = feed.request.batch_size is None or sampler.sampling.drop_remainder

    def steps(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        draw = sampler.draw(feed.initial_epoch + (pass_number(tokens) if is_random else tokens))
        return tf.stack([tf.gather(some, places) for some in draw], axis=1), sizes

    def batch(draw: tf.Tensor, size: tf.Tensor) -> Any:
        return gather(*tf.unstack(draw if is_even else draw[:, :size]))

    passes = pass_tokens() if is_random else tf.data.Dataset.range(1)
    every_step = passes.map(as_written(steps)).unbatch()
    batches = every_step.map(as_written(batch), _BATCHES_AHEAD, deterministic=True)
    return batches.prefetch(_BATCHES_AHEAD).take(len(sampler))


class _Gather:
    def __init__(self, feed: Feed, sampler: Sampler) -> None:
        self._feed, self._sampling = feed, sampler.sampling
        rows = tf.experimental.dlpack.from_dlpack(feed.rows.__dlpack__())  # with no copy
        # tf.data copies the tensors of a pipeline that it optimizes, so this one is kept apart.
        as_it_is = tf.data.Options()
        as_it_is.autotune.enabled = False
        as_it_is.experimental_optimization.apply_default_optimizations = False
        self._rows = tf.data.Dataset.from_tensors(rows).with_options(as_it_is)
        self._labels = tf.constant(feed.labels)
        offsets, masks = crop_windows(self._sampling.crop)
        self._offsets, self._masks = tf.constant(offsets, tf.int32), tf.constant(masks)

    def __call__(self, index: tf.Tensor, window: tf.Tensor, mirrored: tf.Tensor) -> Any:
        feed, sampling = self._feed, self._sampling
        size = index.shape[0]
        rows = feed.store.row_of(index, mirrored)
        images = self._cropped(rows, window) if sampling.crop else self._pixels(rows)
        if feed.scaling:
            images = feed.scaling.apply(tf.cast(images, tf.float32))
        labels = tf.gather(self._labels, index)
        if feed.request.one_hot:
            labels = tf.one_hot(labels, len(feed.class_names))
        return feed.element(tf.reshape(images, [size or -1, *IMAGE_SHAPE]), labels, index)

    def _pixels(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.data.experimental.at(self._rows, 0), rows)

    def _cropped(self, rows: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
        """Only strings can be cut at any byte, and a serialized tensor is one that ends with it."""
        count = tf.size(rows)
        text = tf.io.serialize_tensor(self._pixels(tf.pad(rows, [[1, 1]])))
        from_end = tf.range(-count - 1, -1) * IMAGE_BYTES + tf.gather(self._offsets, window)
        pieces = tf.strings.substr(text, from_end, tf.fill([count], IMAGE_BYTES))
        words = tf.io.decode_raw(pieces, tf.int64) & tf.gather(self._masks, window)
        return tf.reshape(tf.bitcast(words, tf.uint8), [-1, IMAGE_BYTES])
