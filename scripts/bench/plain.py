"""How a careful user reads each form: a file or a thousand records at a time.

Each reader yields (images, labels) for one split, and imports only what it needs.
"""

import os
from glob import glob
from io import BytesIO
from itertools import islice

import numpy as np

BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}


def as_images(planes):
    return planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def from_rows(content):
    rows = np.frombuffer(content, np.uint8).reshape(-1, 3073)
    return as_images(rows[:, 1:]), rows[:, 0]


def in_chunks(pairs):
    while chunk := list(islice(pairs, 1000)):
        images, labels = zip(*chunk, strict=True)
        yield np.frombuffer(b"".join(images), np.uint8).reshape(-1, 32, 32, 3), np.array(labels)


def rows(source, split):
    for name in BATCHES[split]:
        yield from_rows(np.fromfile(f"{source}/{name}.bin", np.uint8))


def pickles(source, split):
    import pickle

    for name in BATCHES[split]:
        with open(f"{source}/{name}", "rb") as stream:
            batch = pickle.load(stream, encoding="bytes")
        yield as_images(batch[b"data"]), np.array(batch[b"labels"])


def zip_(source, split):
    import zipfile

    with zipfile.ZipFile(source) as archive:
        for name in BATCHES[split]:
            yield from_rows(archive.read(f"rows/{name}.bin"))


def tar(source, split):
    """The test batch comes first in these archives, so each split costs only its own bytes."""
    import tarfile

    with tarfile.open(source) as archive:
        wanted = (m for m in archive if os.path.basename(m.name)[:-4] in BATCHES[split])
        for member in islice(wanted, len(BATCHES[split])):
            yield from_rows(archive.extractfile(member).read())


def npy(source, split):
    yield np.load(f"{source}/x_{split}.npy"), np.load(f"{source}/y_{split}.npy")


def parquet(source, split):
    from PIL import Image
    from pyarrow.parquet import ParquetFile

    for batch in ParquetFile(f"{source}/{split}-00000-of-00001.parquet").iter_batches(1000):
        pictures = batch["img"].field("bytes").to_pylist()
        images = (Image.open(BytesIO(picture)).tobytes() for picture in pictures)
        yield from in_chunks(zip(images, batch["label"].to_pylist(), strict=True))


def png(source, split):
    from PIL import Image

    yield from in_chunks(
        (Image.open(path).tobytes(), label)
        for label, name in enumerate(sorted(os.listdir(f"{source}/{split}")))
        for path in sorted(glob(f"{source}/{split}/{name}/*.png"))
    )


def examples(source, split, key="image_raw"):
    """The tfrecord package checks no CRC."""
    from tfrecord import tfrecord_loader

    for name in sorted(glob(f"{source}/{split}*")):
        compression = "gzip" if name.endswith(".gz") else None
        features = {key: "byte", "label": "int"}
        yield from tfrecord_loader(name, None, features, compression_type=compression)


def shards(source, split, key="image_raw"):
    yield from in_chunks((e[key], e["label"][0]) for e in examples(source, split, key))


def estimator(source, split):
    for planes, labels in shards(source, split, "image"):
        yield as_images(planes), labels


READERS = {
    "rows": (rows, []),
    "pickles": (pickles, ["pickle"]),
    "zip": (zip_, ["zipfile"]),
    "tar": (tar, ["tarfile"]),
    "tgz": (tar, ["tarfile"]),
    "npy": (npy, []),
    "parquet": (parquet, ["PIL.PngImagePlugin", "pyarrow.parquet"]),
    "png": (png, ["PIL.PngImagePlugin"]),
    "estimator": (estimator, ["tfrecord"]),
    "shards": (shards, ["tfrecord"]),
}


def reader(source):
    """The function for an input such as `60000/shards-gzip`, with its imports done."""
    function, modules = READERS[os.path.basename(source).partition("-")[0]]
    for module in modules:
        __import__(module)
    return lambda split: function(source, split)
