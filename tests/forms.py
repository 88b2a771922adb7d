"""Save a data set, given as {split: (images, labels)}, in each form that people have."""

import pickle

import numpy as np

import judge
from samples import lines, npy, npz, parquet, picture


def as_planes(images):
    return images.transpose(0, 3, 1, 2).reshape(-1, 3072)


def named(files, names):
    return files | {"batches.meta.txt": lines(names)}


def rows(data, names):
    arrays = {s: np.column_stack([y.astype("u1"), as_planes(x)]) for s, (x, y) in data.items()}
    return named({f"{split}.bin": array.tobytes() for split, array in arrays.items()}, names)


def pickles(data, names):
    batches = {s: {"data": as_planes(x), "labels": y.tolist()} for s, (x, y) in data.items()}
    return named({f"{split}.pkl": pickle.dumps(batch) for split, batch in batches.items()}, names)


def keras_style(data):
    return {f"{xy}_{s}": array for s in data for xy, array in zip("xy", data[s], strict=True)}


def npy_files(data, names):
    return named({f"{key}.npy": npy(array) for key, array in keras_style(data).items()}, names)


def one_npz(data, names):
    return {"mine.npz": npz(**keras_style(data), label_names=np.array(names))}


def hugging_face(data, names):
    return {
        f"plain_text/{split}-00000-of-00001.parquet": parquet(x, {"label": names}, label=y)
        for split, (x, y) in data.items()
    }


def class_folders(data, names):
    return {
        f"{split}/{names[label]}/{number}.png": picture(image, compress_level=1)
        for split in data
        for number, (image, label) in enumerate(zip(*data[split], strict=True))
    }


def records(data, names, name, image_key, label_key, encode, compression=""):
    files = {}
    for split, (images, labels) in data.items():
        pairs = zip(images, labels.tolist(), strict=True)
        examples = (judge.example(**{image_key: encode(x), label_key: y}) for x, y in pairs)
        files[name.format(split)] = judge.framed(examples, compression)
    return named(files, names)


def tfds(data, names):
    name = "cifar10-{}.tfrecord-00000-of-00001"
    return records(data, names, name, "image", "label", lambda x: picture(x, compress_level=1))


def slim(data, names):
    keys = "image/encoded", "image/class/label"
    return records(data, names, "cifar10_{}.tfrecord", *keys, picture, "GZIP")


def estimator(data, names):
    return records(
        data, names, "{}.tfrecords", "image", "label", lambda x: as_planes(x[None]).tobytes()
    )


def tutorial(data, names):
    return records(data, names, "{}.data", "image", "label", np.ndarray.tobytes, "ZLIB")


def our_schema(data, names):
    return records(data, names, "{}.tfrecords", "image_raw", "label", np.ndarray.tobytes)


EVERY = [rows, pickles, npy_files, one_npz, hugging_face, class_folders]
EVERY += [tfds, slim, estimator, tutorial, our_schema]
