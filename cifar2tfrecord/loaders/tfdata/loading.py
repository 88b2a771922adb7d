"""From shards to a dataset that is ready for training."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import tensorflow as tf

from ...core.dataset import Paths, labelled_blocks, path_list
from ...core.errors import CifarError
from ...core.schema import BLOCK_RECORDS, LABEL, scaled
from ...shards.finding import open_shards
from ...shards.reading import Shard
from ...system.storage import LOCAL
from ...system.threads import THREADS, Crew
from ..arrays import read_arrays, record_counts
from .gfile import GFileStorage
from .parsing import Pair, as_written, parse
from .shuffling import permutation, shuffled

MAX_RECORDS_IN_MEMORY = 250_000
OPEN_SHARDS = 16
SHUFFLE_WINDOW = 50_000


class _Plan(NamedTuple):
    shards: list[Shard]
    counts: list[int]
    label: str
    share: range  # the records of the split that this worker takes
    seed: int | None  # None for source order
    batch_size: int
    drop_remainder: bool
    finish: Callable[[tf.Tensor, tf.Tensor], Pair]


def load_dataset(
    path: Paths,
    split: str = "train",
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    label: str = LABEL,
    one_hot: bool = False,
    scale: bool = True,
    drop_remainder: bool = False,
    part: tuple[int, int] | None = None,
) -> tf.data.Dataset:
    """A dataset of `(image, label)` from a converted folder or shard files, all checked first.

    A shuffle is new each epoch and follows from `seed` alone, so that workers agree on it.
    `part=(i, n)` keeps every nth record from the ith, for Horovod; tf.distribute needs no help.
    """
    if batch_size is not None and batch_size < 1:
        raise CifarError(f"batch_size is {batch_size}, expected at least 1")
    if shuffle and seed is None:
        raise CifarError("seed is None, expected a number: workers must agree on the shuffle")
    names = path_list(path)
    shard_set = open_shards(names, GFileStorage() if "://" in names[0] else LOCAL)
    shards = shard_set.parts(split)
    counts = record_counts(shards)
    index, count = part or (0, 1)
    if not 0 <= index < count <= sum(counts):
        raise CifarError(f"part is {part}, expected (i, n) with 0 <= i < n <= {sum(counts)}")
    share = range(index, sum(counts), count)
    classes = len(shard_set.classes(label)) if one_hot else 0

    def finish(images: tf.Tensor, labels: tf.Tensor) -> Pair:
        return (
            scaled(tf.cast(images, tf.float32)) if scale else images,
            tf.one_hot(labels, classes) if one_hot else tf.cast(labels, tf.int32),
        )

    size, whole = (batch_size, drop_remainder) if batch_size else (BLOCK_RECORDS, False)
    plan = _Plan(shards, counts, label, share, seed if shuffle else None, size, whole, finish)
    with tf.device("CPU"):
        dataset = _from_memory(plan) if sum(counts) <= MAX_RECORDS_IN_MEMORY else _streamed(plan)

    records = len(share)
    if batch_size is None:
        dataset, length = dataset.unbatch(), records
    else:
        length = records // size if whole else -(-records // size)
    options = tf.data.Options()
    policies = tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policies.OFF if part else policies.DATA
    return dataset.apply(tf.data.experimental.assert_cardinality(length)).with_options(options)


def _from_memory(plan: _Plan) -> tf.data.Dataset:
    """Gather each batch from one uint8 tensor."""
    pixels, labels = read_arrays(plan.shards, plan.label, plan.counts)
    images = tf.experimental.dlpack.from_dlpack(pixels.__dlpack__())  # with no copy
    if plan.seed is None:
        order = tf.data.Dataset.from_tensors(tf.range(len(plan.share)))
    else:
        order = permutation(len(plan.share), plan.seed)
    labels = tf.constant(labels)

    def gather(positions: tf.Tensor) -> Pair:
        chosen = plan.share.start + positions * plan.share.step
        return plan.finish(tf.gather(images, chosen), tf.gather(labels, chosen))

    return order.rebatch(plan.batch_size, plan.drop_remainder).map(as_written(gather)).prefetch(4)


def _streamed(plan: _Plan) -> tf.data.Dataset:
    """Let TensorFlow read the files, after one pass of ours for the faults that it would miss."""
    crew = Crew()

    def check(shard: Shard) -> None:
        for _ in crew.watch(labelled_blocks(shard, plan.label)):
            pass

    crew.map(check, plan.shards)
    index, count = plan.share.start, plan.share.step
    names = tf.constant([shard.name for shard in plan.shards])
    compressions = tf.constant(["GZIP" if shard.is_gzipped() else "" for shard in plan.shards])
    firsts = tf.constant([(index - at) % count for at in accumulate([0, *plan.counts])], tf.int64)

    def read(number: tf.Tensor) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(names[number], compressions[number])
        return records.shard(count, firsts[number]) if count > 1 else records

    numbers = tf.data.Dataset.range(len(plan.shards))
    if plan.seed is None:
        records = numbers.flat_map(as_written(read))
    else:
        numbers = shuffled(numbers, len(plan.shards), plan.seed)
        records = numbers.interleave(as_written(read), OPEN_SHARDS, block_length=16)
        records = shuffled(records, SHUFFLE_WINDOW, plan.seed)
    records = records.apply(tf.data.experimental.assert_cardinality(len(plan.share)))
    decode = as_written(lambda batch: plan.finish(*parse(batch, plan.label)))
    batches = records.batch(plan.batch_size, plan.drop_remainder).map(decode, THREADS)
    options = tf.data.Options()
    options.autotune.enabled = False  # It would time every record at every stage.
    return batches.prefetch(4).with_options(options)
