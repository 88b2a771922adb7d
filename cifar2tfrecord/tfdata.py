"""Shards as tf.data datasets. This is the only module that imports TensorFlow."""

from collections.abc import Iterator
from typing import Any

from .arrays import read_arrays
from .dataset import Paths
from .errors import CifarError
from .schema import BLOCK_RECORDS, IMAGE, IMAGE_BYTES, IMAGE_SHAPE, LABEL, scaled
from .shards.finding import open_shards
from .shards.reading import Shard
from .shards.storage import CHUNK_BYTES, Storage
from .streaming import Stream
from .threads import Crew

try:
    import tensorflow as tf
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "read_and_decode and load_dataset need TensorFlow: run `pip install tensorflow`, "
        "or install cifar2tfrecord with its [tensorflow] extra",
        name=error.name,
    ) from error

MAX_RECORDS_IN_MEMORY = 250_000

# AutoGraph would spend time on rewriting functions that have no control flow to rewrite.
_as_written: Any = tf.autograph.experimental.do_not_convert


def read_and_decode(serialized: tf.Tensor, *, label: str = LABEL) -> tuple[tf.Tensor, tf.Tensor]:
    """Parse a record, or a batch, into float32 (32, 32, 3) in [-0.5, 0.5] and an int32 label."""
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
    return scaled(tf.cast(image, tf.float32)), tf.cast(example[label], tf.int32)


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
    """A dataset of `(image, label)` from a converted folder or shard files, checked as it is read.

    A shuffle is new each epoch and follows from `seed` alone, so that workers agree on it.
    `part=(i, n)` keeps every nth record from the ith, for Horovod; tf.distribute needs no help.
    """
    index, count = part or (0, 1)
    if not 0 <= index < count:
        raise CifarError(f"part is {part}, expected (i, n) with i from 0 to n - 1")
    if batch_size is not None and batch_size < 1:
        raise CifarError(f"batch_size is {batch_size}, expected at least 1")
    if seed is None:
        raise CifarError("seed is None, expected a number: workers must agree on the shuffle")

    shard_set = open_shards(path, _GFileStorage())
    shards = shard_set.parts(split)
    counts = Crew().map(Shard.count_records, shards)
    records = len(range(index, sum(counts), count))
    size, whole = batch_size or BLOCK_RECORDS, drop_remainder and batch_size is not None
    seeds = _epoch_seed(seed) if shuffle else None
    classes = len(shard_set.classes(label)) if one_hot else 0

    def finish(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        labels = tf.cast(labels, tf.int32)
        return (
            scaled(tf.cast(images, tf.float32)) if scale else images,
            tf.one_hot(labels, classes) if one_hot else labels,
        )

    if sum(counts) <= MAX_RECORDS_IN_MEMORY:
        images, labels = (tf.constant(array[index::count]) for array in read_arrays(shards, label))
        dataset = _indices(records, size, whole, seeds).map(
            _as_written(lambda chosen: finish(tf.gather(images, chosen), tf.gather(labels, chosen)))
        )
    else:
        stream = _streamed(Stream(shards, counts, label, (index, count)), label, seeds)
        dataset = stream.rebatch(size, drop_remainder=whole).map(_as_written(finish))

    dataset = dataset.prefetch(4)
    if batch_size is None:
        dataset, length = dataset.unbatch(), records
    else:
        length = records // size if whole else -(-records // size)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(length))

    options = tf.data.Options()
    options.autotune.enabled = False
    policies = tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policies.OFF if part else policies.DATA
    return dataset.with_options(options)


def _epoch_seed(seed: int) -> tf.data.Dataset:
    """One number, new each epoch. `Dataset.random` would mix in each worker's global seed."""
    spec = tf.TensorSpec([], tf.int64)
    numbers = tf.raw_ops.RandomDatasetV2(
        seed=seed,
        seed2=1,  # Two zeros would ask for a random seed.
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        rerandomize_each_iteration=True,
        output_types=[spec.dtype],
        output_shapes=[spec.shape],
    )
    return tf.data.experimental.from_variant(numbers, spec).take(1)


def _indices(
    records: int, size: int, whole: bool, seeds: tf.data.Dataset | None
) -> tf.data.Dataset:
    def batches(order: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors(order).rebatch(size, drop_remainder=whole)

    def shuffled(seed: tf.Tensor) -> tf.data.Dataset:
        return batches(
            tf.random.experimental.stateless_shuffle(tf.range(records), [seed, 0], alg="philox")
        )

    return batches(tf.range(records)) if seeds is None else seeds.flat_map(_as_written(shuffled))


def _streamed(stream: Stream, label: str, seeds: tf.data.Dataset | None) -> tf.data.Dataset:
    def generate(*seed: int) -> Iterator[tuple[Any, Any]]:
        for block in stream.shuffled(*seed) if seed else stream.in_order():
            yield block.images, block.labels[label]

    def epoch(*seed: tf.Tensor) -> tf.data.Dataset:
        specs = tf.TensorSpec([None, *IMAGE_SHAPE], tf.uint8), tf.TensorSpec([None], tf.uint8)
        return tf.data.Dataset.from_generator(generate, args=seed, output_signature=specs)

    return (epoch() if seeds is None else seeds.flat_map(_as_written(epoch))).prefetch(4)


class _GFileStorage(Storage):
    """Whatever tf.io.gfile opens."""

    def is_folder(self, path: str) -> bool:
        return bool(tf.io.gfile.isdir(path))

    def is_file(self, path: str) -> bool:
        return tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path)

    def names(self, folder: str) -> list[str]:
        return [name.rstrip("/") for name in tf.io.gfile.listdir(folder or ".")]

    def size(self, path: str) -> int:
        return int(tf.io.gfile.stat(path).length)

    def chunks(self, path: str) -> Iterator[bytes]:
        with tf.io.gfile.GFile(path, "rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def join(self, folder: str, name: str) -> str:
        return str(tf.io.gfile.join(folder, name))
