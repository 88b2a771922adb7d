"""Random sources of every format, with the truth about them, made without the code under test."""

import json
import os
import pickle
import random
import tarfile
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

import judge
import samples
from samples import lines, npy, npz, packed, picture

SPLIT_WORDS = {
    "train": ["train", "training", "Train", "trainset"],
    "validation": ["val", "valid", "validation", "dev"],
    "test": ["test", "testing", "eval", "TEST"],
}
CLASS_NAMES = ["cat", "dog", "Eel", "red fox", "猫", "café", "bus_2", "bus_10", "ant", "zebra"]
TITLES = ["birds", "my data", "set", "données", "cifar", "Pets"]
IMAGE_AND_LABEL_NAMES = [("x", "y"), ("images", "labels"), ("data", "targets"), ("X", "label")]
BYSTANDERS = {
    "README.md": b"# My data\n",
    "train.py": b"import torch\n",
    "test.log": b"",
    "loss.png": picture(np.zeros((48, 64, 3), np.uint8)),
    "plots/accuracy.png": picture(np.zeros((48, 64, 3), np.uint8)),
    "model.pkl": pickle.dumps({"net": random.Random}),
    "weights.npz": npz(np.zeros((10, 3072)), np.full(10, 0.5)),
    "pytorch_model.bin": packed({"archive/data.pkl": b"\x80\x02}."}, "zip"),
    "train_losses.npy": npy(np.linspace(2, 0, 4)),
    "mean.npy": npy(np.zeros((32, 32, 3))),
    "code.zip": packed({"main.py": b"print(1)\n"}, "zip"),
}
LINK = "a dangling link"
HARMS = ["cut", "emptied", "web page", LINK, "reshaped", "copied"]


class Source(NamedTuple):
    files: dict  # by path; the content may be LINK
    reshaped: dict  # the same files, had their images been of another shape
    truth: dict  # for each split, (record number, class name) in order
    is_ordered: bool
    archive: str | None


def rows(stem, images, labels, names, rng):
    pixels = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    return {f"{stem}.bin": np.column_stack([labels, pixels]).astype("u1").tobytes()}


def pickles(stem, images, labels, names, rng):
    x, y = rng.choice(IMAGE_AND_LABEL_NAMES)
    content = {x: rng.choice([images, list(images)]), y: labels.tolist()}
    return {f"{stem}.pkl": pickle.dumps(content, rng.choice([2, 4, 5]))}


def npy_files(stem, images, labels, names, rng):
    x, y = rng.choice(IMAGE_AND_LABEL_NAMES)
    return {f"{stem}_{x}.npy": npy(images), f"{stem}_{y}.npy": npy(labels)}


def npz_files(stem, images, labels, names, rng):
    x, y = rng.choice([*IMAGE_AND_LABEL_NAMES, ("arr_0", "arr_1")])
    return {f"{stem}.npz": npz(**{x: rng.choice([images, images / 255]), y: labels})}


def parquet(stem, images, labels, names, rng):
    return {f"{stem}.parquet": samples.parquet(images, {"label": names}, label=labels)}


def tfrecords(stem, images, labels, names, rng):
    key, encode = rng.choice([("image_raw", np.ndarray.tobytes), ("image", picture)])
    pairs = zip(images, labels.tolist(), strict=True)
    examples = [judge.example(**{key: encode(x), "label": y}) for x, y in pairs]
    suffix = rng.choice([".tfrecords", ".record", ".tfrec"])
    return {stem + suffix: judge.framed(examples, rng.choice(["", "GZIP"]))}


def class_folders(folder, images, labels, names, rng):
    return {
        f"{folder}{names[label]}/{image[0, 0, 0]}.png": picture(image)
        for image, label in zip(images, labels, strict=True)
    }


def formats():
    optional = [parquet] * bool(find_spec("pyarrow")) + [tfrecords] * judge.is_there()
    return [rows, pickles, npy_files, npz_files, class_folders, *optional]


def generate(rng):
    names = rng.sample(CLASS_NAMES, rng.randint(2, 4))
    splits = rng.choice([["train"], ["test"], ["train", "test"], ["train", "test"], [*SPLIT_WORDS]])
    usual, title, in_folders = rng.choice(formats()), rng.choice(TITLES), rng.random() < 0.4
    files, reshaped, truth, first, used = {}, {}, {}, 0, set()
    for split in splits:
        form = usual if rng.random() < 0.8 else rng.choice(formats())
        word = rng.choice(SPLIT_WORDS[split])
        if split == "train" and rng.random() < 0.2 and (form != class_folders or len(splits) == 1):
            word = ""  # What names no split is train.
        stems = _stems(rng, form, word, title, in_folders)
        style, truth[split] = rng.random(), []
        used.add(form)
        for stem in stems:
            numbers = range(first, first := first + len(names) + rng.randint(0, 3))
            images, labels = samples.images(numbers), np.array(numbers) % len(names)
            truth[split] += [(number, names[number % len(names)]) for number in numbers]
            files |= form(stem, images, labels, names, random.Random(style))
            other = rng.choice([images[..., :1].repeat(4, 3), images[:, :28, :28]])
            reshaped |= form(stem, other, labels, names, random.Random(style))
    if used - {parquet, class_folders} or (class_folders in used and rng.random() < 0.5):
        files["batches.meta.txt"] = lines(names)
    files |= {name: BYSTANDERS[name] for name in rng.sample([*BYSTANDERS], rng.randint(0, 4))}
    above = rng.choice(["", "", "download/", "a/b 2/"])
    files, reshaped = ({above + name: some[name] for name in some} for some in (files, reshaped))
    archive = rng.choice([None, None, None, "tar", "tar.gz", "zip"])
    return Source(files, reshaped, truth, class_folders not in used, archive)


def _stems(rng, form, word, title, in_folders):
    if form == class_folders:
        return [f"{word}/" if word else ""]
    parts = rng.choice([1, 1, 2, 3])
    start = (
        f"{word}/{title}" if word and in_folders else rng.choice([f"{title}_{word}", word or title])
    )
    if form == rows and start == word:
        start = f"{title}_{word}"  # train.bin and test.bin are an edition, which must be whole.
    if parts == 1:
        return [start]
    if form == npy_files or rng.random() < 0.6:
        first = rng.choice([0, 1, 9])
        return [f"{start}_{number}" for number in range(first, first + parts)]
    has_hash = form == parquet and rng.random() < 0.5
    hashes = [f"-{rng.getrandbits(64):016x}" * has_hash for _ in range(parts)]
    return [f"{start}-{number:05}-of-{parts:05}{hashes[number]}" for number in range(parts)]


def harmed(source, harm, rng):
    """The source with one file harmed, and that file's name."""
    files = dict(source.files)
    # A names file that is cut is still a list of names, and no reader could tell.
    choices = [name for name in files if harm != "cut" or not name.endswith("meta.txt")]
    name = rng.choice([*source.reshaped] if harm == "reshaped" or rng.random() < 0.7 else choices)
    if harm == "copied":
        stem, suffix = os.path.splitext(name)
        copies = [
            f"{stem} (1){suffix}",
            f"{stem} copy{suffix}",
            f"{name}.bak",
            f"{stem}_old{suffix}",
        ]
        files[rng.choice(copies)] = files[name]
    elif harm == "cut":
        files[name] = files[name][: _not_a_boundary(files[name], rng)]
    elif harm == "reshaped":
        files[name] = source.reshaped[name]
    else:
        files[name] = {"emptied": b"", "web page": b"<!DOCTYPE html>\n<p>404", LINK: LINK}[harm]
    archive = "tar" if harm == LINK and source.archive == "zip" else source.archive
    return source._replace(files=files, archive=archive), name


def _not_a_boundary(content, rng):
    """A file of rows or records that is cut between two of them is sound, only shorter."""
    boundaries, at = {*range(0, len(content), 3073), *range(0, len(content), 3074)}, 0
    while at < len(content):
        boundaries.add(at := at + 16 + int.from_bytes(content[at : at + 8], "little"))
    size = rng.randrange(len(content) or 1)
    return size - 7 if size and size in boundaries else size


def save(source, folder):
    plain = {name: content for name, content in source.files.items() if content is not LINK}
    links = [name for name in source.files if name not in plain]
    if source.archive:
        members = [tarfile.TarInfo(name) for name in links]
        for member in members:
            member.type, member.linkname = tarfile.SYMTYPE, "gone"
        content = packed(plain, source.archive, members)
        return samples.saved(samples.write(folder, {}) / f"mine.{source.archive}", content)
    samples.write(folder, plain)
    for name in links:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to("gone")
    return folder


def written(out):
    """What the shards hold, read as docs/format.md says."""
    manifest, found = json.loads((out / "manifest.json").read_bytes()), {}
    for split, shards in manifest["splits"].items():
        content = b"".join((out / shard["file"]).read_bytes() for shard in shards)
        records = np.frombuffer(content, np.uint8).reshape(-1, samples.RECORD_BYTES)
        numbers = records[:, 38].tolist()
        assert np.array_equal(records[:, 38:3110].reshape(-1, 32, 32, 3), samples.images(numbers))
        names = [manifest["class_names"]["label"][label] for label in records[:, 3125]]
        found[split] = list(zip(numbers, names, strict=True))
    return found
