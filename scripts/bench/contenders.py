"""The contenders of run.py, one a process: contenders.py [warm] JOB ARGUMENT...

Each does its own imports and returns the work, which is then timed. With `warm`, the work is done
once before that.
"""

import os
import sys
from glob import glob
from itertools import count, cycle
from time import perf_counter

import numpy as np
import plain

SPLITS = "train", "test"
_runs = count()


def fresh_output():
    """`out` for the first run in a process."""
    return os.path.join("out", "again" * next(_runs))


def arrays_of(source):
    return {split: next(plain.npy(source, split)) for split in SPLITS}


def source_of(source):
    """`memory:` loads the arrays beforehand."""
    if not source.startswith("memory:"):
        return source, plain.reader(source)
    arrays = arrays_of(source.removeprefix("memory:"))
    return arrays, lambda split: [arrays[split]]


def ours(name, source):
    import cifar2tfrecord

    function = getattr(cifar2tfrecord, name)
    source = source_of(source)[0] if source.startswith("memory:") else source
    return lambda: function(source, *([fresh_output()] if name == "convert" else []))


def writing(source, shards, open_writer, write):
    read = source_of(source)[1]

    def work():
        os.makedirs(out := fresh_output(), exist_ok=True)
        for split in SPLITS:
            writers = [open_writer(f"{out}/{split}-{n}.tfrecords") for n in range(int(shards))]
            turns = cycle(writers)
            for images, labels in read(split):
                for image, label in zip(np.ascontiguousarray(images), labels.tolist(), strict=True):
                    write(next(turns), image.tobytes(), label)
            for writer in writers:
                writer.close()

    return work


def convert_with_tfrecord(source, shards="8"):
    from tfrecord import TFRecordWriter

    def write(writer, image, label):
        writer.write({"image_raw": (image, "byte"), "label": (label, "int")})

    return writing(source, shards, TFRecordWriter, write)


def convert_with_tensorflow(source, compression=""):
    import tensorflow as tf

    def write(writer, image, label):
        example = tf.train.Example()
        example.features.feature["image_raw"].bytes_list.value.append(image)
        example.features.feature["label"].int64_list.value.append(label)
        writer.write(example.SerializeToString())

    return writing(source, 8, lambda name: tf.io.TFRecordWriter(name, compression), write)


def verify_with_tfrecord(folder, source=None):
    import tfrecord  # noqa: F401

    def work():
        for split in SPLITS:
            found = plain.examples(folder, split)
            for images, labels in plain.reader(source)(split) if source else ():
                for image, label, e in zip(
                    np.ascontiguousarray(images), labels, found, strict=False
                ):
                    assert (e["image_raw"], e["label"][0]) == (image.tobytes(), label)
            assert all(len(e["image_raw"]) == 3072 for e in found)

    return work


def verify_with_tensorflow(folder):
    import tensorflow as tf

    records = tf.data.TFRecordDataset(sorted(glob(f"{folder}/*.tfrecords"))).batch(512)
    batches = records.map(parsed, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    return lambda: drain(batches, 1)


def inspect_with_numpy(source):
    read = plain.reader(source)

    def work():
        for split in SPLITS:
            counts, sums = np.zeros(256, int), np.zeros((2, 32, 32, 3), np.int64)
            for images, labels in read(split):
                counts += np.bincount(labels, minlength=256)
                for start in range(0, len(images), 1000):
                    values = images[start : start + 1000].astype(np.int32)
                    sums += values.sum(axis=0), np.square(values).sum(axis=0)

    return work


def arrays_with_numpy(source):
    read = plain.reader(source)

    def work():
        images, labels = zip(*read("train"), strict=True)
        joined = images[0] if len(images) == 1 else np.concatenate(images)
        return np.ascontiguousarray(joined), np.concatenate(labels)

    return work


def classic(style, source):
    if style == "ours":
        from cifar2tfrecord import CifarDataSet

    def with_ours():
        data = CifarDataSet(source)
        while data.epochs_completed < 3:
            data.next_train_batch(128)

    def by_hand():
        images, labels = arrays_with_numpy(source)()
        for _ in range(3):
            for chosen in np.array_split(
                np.random.permutation(len(images)), len(images) // 128 + 1
            ):
                images[chosen] / np.float32(255) - 0.5, np.eye(10, dtype="f4")[labels[chosen]]

    return with_ours if style == "ours" else by_hand


def one_hot(style):
    from cifar2tfrecord import dense_to_one_hot

    labels = np.random.default_rng(0).integers(100, size=60_000)
    if style == "ours":
        return lambda: dense_to_one_hot(labels, 100)
    return lambda: np.eye(100, dtype="f4")[labels]


def drain(batches, epochs):
    for _ in range(int(epochs)):
        for _ in batches:
            pass


def parsed(serialized, scale=True):
    import tensorflow as tf

    features = {
        "image_raw": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    example = tf.io.parse_example(serialized, features)
    images = tf.reshape(tf.io.decode_raw(example["image_raw"], tf.uint8), [-1, 32, 32, 3])
    return scaled(images) if scale else images, tf.cast(example["label"], tf.int32)


def scaled(images):
    import tensorflow as tf

    return tf.cast(images, tf.float32) / 255 - 0.5


TENTH = np.arange(0, 50_000, 10)


def feed_with_ours(name, folder, size, epochs, augment, dtype, variant=""):
    import cifar2tfrecord

    if name == "load_dataset":
        __import__("tensorflow").constant(0)  # TensorFlow's own start-up is nobody's set-up.
    load = getattr(cifar2tfrecord, name)
    options = {"crop": 4, "flip": True} if augment == "augment" else {}
    options |= {"batch_size": int(size), "shuffle": True, "scale": dtype == "float32"}
    options |= {
        "channels_first": variant == "first",
        "indices": TENTH if variant == "tenth" else None,
    }
    return lambda: drain(load(folder, **options), epochs)


def feed_with_tensorflow(style, folder, size, epochs, augment, dtype):
    """`style` is how it crops and flips, if it does, or which parser it uses."""
    import keras
    import tensorflow as tf

    from cifar2tfrecord import read_and_decode

    tf.constant(0)

    def by_gather(images):
        padded = tf.pad(images, [[0, 0], [4, 4], [4, 4], [0, 0]])
        shape, steps = [tf.shape(images)[0], 1], tf.range(32)
        down = tf.random.uniform(shape, 0, 9, tf.int32) + steps
        across = tf.random.uniform(shape, 0, 9, tf.int32)
        across += tf.where(tf.random.uniform(shape) < 0.5, steps, 31 - steps)
        return tf.gather(
            tf.gather(padded, down, axis=1, batch_dims=1), across, axis=2, batch_dims=1
        )

    def work():
        change = by_gather if augment == "augment" else tf.identity
        if style == "layers":
            layers = keras.layers.ZeroPadding2D(4), keras.layers.RandomCrop(32, 32)
            model = keras.Sequential([*layers, keras.layers.RandomFlip("horizontal")])
            change = lambda images: model(images, training=True)  # noqa: E731

        def prepare(serialized):
            images, labels = parsed(serialized, scale=False)
            return scaled(change(images)) if dtype == "float32" else change(images), labels

        records = tf.data.TFRecordDataset(sorted(glob(f"{folder}/train-*")))
        batches = records.cache().shuffle(50_000).batch(int(size))
        parse = read_and_decode if style == "read_and_decode" else prepare
        drain(batches.map(parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE), epochs)

    return work


def read_for_mlx(folder):
    """mlx-data is charged for our load_arrays, so that only the feeding is compared."""
    from cifar2tfrecord import load_arrays

    return lambda: load_arrays(folder)


def main(arguments):
    is_warm = arguments[0] == "warm"
    name, *rest = arguments[is_warm:]
    work = globals()[name](*rest)
    if is_warm:
        work()
        os.sync()
    start = perf_counter()
    work()
    print(f"seconds {perf_counter() - start}")


if __name__ == "__main__":
    main(sys.argv[1:])
