"""TensorFlow's own writer and reader, which judge our bytes."""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pytest

import samples


def is_there():
    return bool(importlib.util.find_spec("tensorflow"))


def tensorflow():
    """Under Wine there is none, and there the tests that need it are skipped."""
    return pytest.importorskip("tensorflow")


def example(**values):
    message = tensorflow().train.Example()
    for key, value in values.items():
        feature = message.features.feature[key]
        if isinstance(value, bytes):
            feature.bytes_list.value.append(value)
        elif isinstance(value, float):
            feature.float_list.value.append(value)
        else:
            feature.int64_list.value.extend(np.atleast_1d(value).tolist())
    return message.SerializeToString(deterministic=True)


def examples(numbers, classes=10, coarse=None):
    columns = {"label": samples.labels(numbers, classes)}
    if coarse:
        columns["coarse_label"] = samples.labels(numbers, coarse)
    return [
        example(image_raw=image.tobytes(), **{key: values[at] for key, values in columns.items()})
        for at, image in enumerate(samples.images(numbers))
    ]


def in_key_order(**values):
    """One Example with its keys in the order given, as a writer's hash seed may leave them."""
    tf, entries = tensorflow(), b""
    for key, value in values.items():
        entries += tf.train.Example.FromString(example(**{key: value})).features.SerializeToString()
    return b"\n" + bytes([len(entries) & 127 | 128, len(entries) >> 7]) + entries


def write(path, payloads, compression=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tensorflow().io.TFRecordWriter(str(path), compression) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def framed(payloads, compression=""):
    with tempfile.TemporaryDirectory() as folder:
        return write(Path(folder, "records"), payloads, compression).read_bytes()


def read(paths, compression="", label="label"):
    tf = tensorflow()
    features = {
        "image_raw": tf.io.FixedLenFeature([], tf.string),
        label: tf.io.FixedLenFeature([], tf.int64),
    }
    records = tf.data.TFRecordDataset([str(path) for path in paths], compression)
    parsed = tf.io.parse_example(next(iter(records.batch(100_000))), features)
    pixels = tf.io.decode_raw(parsed["image_raw"], tf.uint8).numpy()
    return pixels.reshape(-1, 32, 32, 3), parsed[label].numpy()


def epoch(dataset):
    """All the images and labels of a batched dataset."""
    return tuple(map(np.concatenate, zip(*dataset.as_numpy_iterator(), strict=True)))
