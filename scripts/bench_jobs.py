"""The contenders of bench.py, one a process: bench_jobs.py JOB ARGUMENT...

Imports are inside the jobs so that each pays only for its own. A job that returns a number has
timed itself, from after its imports.
"""

import sys
from glob import glob
from os import makedirs, path
from time import perf_counter

BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}


def read_source(source):
    """{split: (planes, labels)}, read as a careful user would."""
    import numpy as np

    def batch(name, data):
        if name.endswith(".bin"):
            rows = np.frombuffer(data, np.uint8).reshape(-1, 3073)
            return rows[:, 1:], rows[:, 0]
        import pickle

        content = pickle.loads(data, encoding="bytes")
        return content[b"data"], np.array(content[b"labels"])

    if source.endswith(".zip"):
        import zipfile

        with zipfile.ZipFile(source) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
    elif ".tar" in source:
        import tarfile

        with tarfile.open(source) as archive:
            files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    else:
        files = {name: np.fromfile(name, np.uint8).data for name in glob(f"{source}/*_batch*")}
    found = {
        path.basename(n).removesuffix(".bin"): batch(n, d)
        for n, d in files.items()
        if "_batch" in n
    }
    return {
        split: tuple(map(np.concatenate, zip(*(found[name] for name in names), strict=True)))
        for split, names in BATCHES.items()
    }


def as_images(planes):
    return planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def planned_shards(source, out, shards):
    import numpy as np

    makedirs(out)
    for split, (planes, labels) in read_source(source).items():
        pieces = zip(np.array_split(planes, shards), np.array_split(labels, shards), strict=True)
        for number, (some_planes, some_labels) in enumerate(pieces):
            name = f"{out}/{split}-{number:05}-of-{shards:05}.tfrecords"
            yield name, zip(as_images(some_planes).copy(), some_labels.tolist(), strict=True)


def convert_with_tfrecord(source, out, shards="8", extra=""):
    from tfrecord import TFRecordWriter

    for name, records in planned_shards(source, out, int(shards)):
        writer = TFRecordWriter(name)
        for number, (image, label) in enumerate(records):
            features = {"image_raw": (image.tobytes(), "byte"), "label": (label, "int")}
            if extra:
                features["id"] = (b"x" * (number % 23), "byte")
            writer.write(features)
        writer.close()


def convert_with_tensorflow(source, out, compression=""):
    import tensorflow as tf

    for name, records in planned_shards(source, out, 8):
        with tf.io.TFRecordWriter(name, compression) as writer:
            for image, label in records:
                example = tf.train.Example()
                example.features.feature["image_raw"].bytes_list.value.append(image.tobytes())
                example.features.feature["label"].int64_list.value.append(label)
                writer.write(example.SerializeToString())


def shard_files(folder, split="train"):
    return sorted(glob(f"{folder}/{split}-*"))


def parsed(serialized, parse):
    import tensorflow as tf

    features = {
        "image_raw": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    example = parse(serialized, features)
    shape = [-1] * serialized.shape.rank + [32, 32, 3]
    image = tf.reshape(tf.io.decode_raw(example["image_raw"], tf.uint8), shape)
    return tf.cast(image, tf.float32) / 255 - 0.5, tf.cast(example["label"], tf.int32)


def verify_with_tensorflow(folder):
    import tensorflow as tf

    records = tf.data.TFRecordDataset(shard_files(folder, "*")).batch(512)
    for _ in records.map(lambda batch: parsed(batch, tf.io.parse_example)).prefetch(
        tf.data.AUTOTUNE
    ):
        pass


def tfrecord_examples(folder, split):
    from tfrecord import tfrecord_loader

    for name in shard_files(folder, split):
        compression = "gzip" if name.endswith(".gz") else None
        features = {"image_raw": "byte", "label": "int"}
        yield from tfrecord_loader(name, None, features, compression_type=compression)


def verify_with_tfrecord(folder, source=None):
    """This checks no CRC: the package cannot."""
    originals = read_source(source) if source else dict.fromkeys(BATCHES)
    for split, original in originals.items():
        images = as_images(original[0]).copy() if source else None
        for number, example in enumerate(tfrecord_examples(folder, split)):
            assert len(example["image_raw"]) == 3072
            if source:
                assert example["image_raw"] == images[number].tobytes()
                assert example["label"][0] == original[1][number]


def inspect_with_numpy(source):
    import numpy as np

    for planes, labels in read_source(source).values():
        channels = planes.reshape(-1, 3, 1024)
        print(np.bincount(labels), channels.mean((0, 2)) / 255, channels.std((0, 2)) / 255)


def arrays_with_tfrecord(folder):
    import numpy as np
    import tfrecord  # noqa: F401

    start = perf_counter()
    images, labels = bytearray(), []
    for example in tfrecord_examples(folder, "train"):
        images += example["image_raw"]
        labels.append(example["label"])
    np.frombuffer(images, np.uint8).reshape(-1, 32, 32, 3), np.concatenate(labels)
    return perf_counter() - start


def arrays_with_numpy(source):
    import numpy as np

    start = perf_counter()
    names = [f"{source}/{name}.bin" for name in BATCHES["train"]]
    rows = np.concatenate([np.fromfile(name, np.uint8) for name in names]).reshape(-1, 3073)
    as_images(rows[:, 1:]).copy(), rows[:, 0].astype(np.int64)
    return perf_counter() - start


def arrays_with_pickle(source):
    import pickle

    import numpy as np

    start, batches = perf_counter(), []
    for name in BATCHES["train"]:
        with open(f"{source}/{name}", "rb") as stream:
            batches.append(pickle.load(stream))
    as_images(np.concatenate([batch[b"data"] for batch in batches])).copy()
    np.concatenate([batch[b"labels"] for batch in batches])
    return perf_counter() - start


def arrays_with_ours(folder):
    from cifar2tfrecord import load_arrays

    start = perf_counter()
    load_arrays(folder)
    return perf_counter() - start


def epochs_with_tutorial_class(source):
    import numpy as np

    splits = {
        split: (as_images(planes) / 255 - 0.5, np.eye(10)[labels])
        for split, (planes, labels) in read_source(source).items()
    }
    images, labels = splits.pop("train")
    for _ in range(3):
        order = np.random.permutation(len(images))
        images, labels = images[order], labels[order]
        for start in range(0, len(images), 128):
            images[start : start + 128], labels[start : start + 128]


def epochs_with_ours(source):
    from cifar2tfrecord import CifarDataSet

    data = CifarDataSet(source)
    while data.epochs_completed < 3:
        data.next_train_batch(128)


def pipeline(style, folder, batch_size, epochs):
    import tensorflow as tf

    from cifar2tfrecord import load_dataset

    tf.constant(0)  # TensorFlow's own start-up is nobody's set-up.
    start, size = perf_counter(), int(batch_size)
    if style == "ours":
        dataset = load_dataset(folder, batch_size=size, shuffle=True)
    elif style == "tutorial":
        records = tf.data.TFRecordDataset(shard_files(folder))
        dataset = (
            records.map(lambda one: parsed(one, tf.io.parse_single_example))
            .shuffle(10_000)
            .batch(size)
        )
    else:
        records = tf.data.TFRecordDataset(shard_files(folder))
        batches = (records.cache() if style == "cached" else records).shuffle(50_000).batch(size)
        dataset = batches.map(lambda batch: parsed(batch, tf.io.parse_example), tf.data.AUTOTUNE)
        dataset = dataset.prefetch(tf.data.AUTOTUNE)
    for _ in range(int(epochs)):
        for _ in dataset:
            pass
    return perf_counter() - start


def whole_process(job, *arguments):
    globals()[job](*arguments)


def make_variants(source, folder):
    """The real data as pickles, as 100 and 600,000 records, and with 200 classes."""
    import pickle

    import numpy as np

    for variant in ("pickles", "100", "600k", "200-classes"):
        makedirs(f"{folder}/{variant}")
    for name in BATCHES["train"] + BATCHES["test"]:
        rows = np.fromfile(f"{source}/{name}.bin", np.uint8).reshape(-1, 3073)
        rows[: 16 if "data" in name else 20].tofile(f"{folder}/100/{name}.bin")
        np.tile(rows, (10, 1)).tofile(f"{folder}/600k/{name}.bin")
        with open(f"{folder}/pickles/{name}", "wb") as stream:
            pickle.dump({b"data": rows[:, 1:].copy(), b"labels": rows[:, 0].tolist()}, stream, 4)
        rows[:, 0] = np.random.default_rng(0).integers(200, size=len(rows))
        rows.tofile(f"{folder}/200-classes/{name}.bin")
    for variant, classes in (("pickles", 10), ("100", 10), ("600k", 10), ("200-classes", 200)):
        with open(f"{folder}/{variant}/batches.meta.txt", "w") as stream:
            stream.writelines(f"class {number}\n" for number in range(classes))


def put_label_first(folder, target):
    """Copy our shards with their two keys swapped, as half of all other writers leave them."""
    import numpy as np
    from tfrecord import TFRecordWriter

    makedirs(target)
    for name in shard_files(folder, "*"):
        with open(f"{target}/{path.basename(name)}", "wb") as stream:
            for row in np.fromfile(name, np.uint8).reshape(-1, 3130):
                record = row.tobytes()
                payload = record[12:15] + record[3110:3126] + record[15:3110]
                stream.write(record[:12] + payload + TFRecordWriter.masked_crc(payload))


if __name__ == "__main__":
    if seconds := globals()[sys.argv[1]](*sys.argv[2:]):
        print(f"seconds {seconds}")
