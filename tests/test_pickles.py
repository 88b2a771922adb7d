"""The Python edition."""

import os
import pickle

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, load_arrays
from samples import (
    TEST,
    TRAIN,
    contents,
    inside,
    labels,
    packed,
    pickled_files,
    planes,
    refused,
    saved,
    write,
)

BATCH = {"data": planes(range(3)), "labels": [3, 0, 7]}


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_gives_the_binary_editions_output(tmp_path, out, expected, protocol):
    convert(write(tmp_path / "source", pickled_files(protocol)), out)
    assert contents(out) == expected


@pytest.mark.parametrize(
    ("folder", "archive"),
    [
        pytest.param("cifar-10-batches-py", "cifar-10-python.tar.gz", id="torchvision"),
        pytest.param(
            ".keras/datasets/cifar-10-batches-py-target/cifar-10-batches-py",
            ".keras/datasets/cifar-10-batches-py-target_archive",
            id="keras",
        ),
    ],
)
def test_a_frameworks_cache_converts(tmp_path, out, expected, folder, archive):
    files = inside(folder, pickled_files()) | {archive: packed(pickled_files(), "tar.gz")}
    convert(write(tmp_path / "home", files), out)
    assert contents(out) == expected


def test_cifar100_gives_the_binary_editions_output(tmp_path, out):
    files = {
        name: {
            "data": planes(span),
            "fine_labels": labels(span, 100),
            "coarse_labels": labels(span, 20),
        }
        for name, span in (("train", TRAIN), ("test", TEST))
    }
    files["meta"] = {
        "fine_label_names": samples.names(100),
        "coarse_label_names": samples.names(20, "group"),
    }
    convert(
        write(tmp_path / "python", {name: pickle.dumps(data) for name, data in files.items()}), out
    )
    convert(write(tmp_path / "binary", samples.cifar100_files()), tmp_path / "other")
    assert contents(out) == contents(tmp_path / "other")


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize(
    "change",
    [
        {"data": np.asfortranarray(BATCH["data"])},
        {"labels": list(np.array([3, 0, 7]))},
        {"labels": np.array([[3], [0], [7]], ">i2")},
        {"labels": (3, 0, 7), "filenames": np.array(["a", "b", None])},
    ],
)
def test_users_own_pickles_are_read(tmp_path, change, protocol):
    images, found = load_arrays(
        saved(tmp_path / "mine.pkl", pickle.dumps(BATCH | change, protocol))
    )
    assert np.array_equal(images, samples.images(range(3)))
    assert found.tolist() == [3, 0, 7]


def test_no_code_runs(tmp_path, out):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with refused(r"names \w+\.mkdir"):
        convert(saved(tmp_path / "batch", pickle.dumps(BATCH | {"extra": Trap()})), out)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(BATCH | {"extra": np.load}), r"names numpy.*\.load"),
        (pickle.dumps(BATCH | {"data": BATCH["data"] / 255}), "float64 .* expected uint8"),
        (pickle.dumps(BATCH | {"data": samples.images(range(3))}), r"\(3, 32, 32, 3\), expected"),
        (pickle.dumps(BATCH | {"labels": [1, 2]}), "expected 3 whole numbers"),
        (pickle.dumps(BATCH | {"labels": [1, 2, 0.5]}), "expected 3 whole numbers"),
        (pickle.dumps(BATCH | {"labels": [1, -1, 2]}), "record 1: labels has -1"),
        (pickle.dumps(BATCH | {"labels": [1, 2, 256]}), "record 2: labels has 256"),
        (pickle.dumps({"x": 1}), "has x; expected data"),
        (pickle.dumps([1]), "no dictionary"),
        (pickle.dumps(BATCH)[:-5], "damaged or cut short"),
        (pickle.dumps(BATCH) * 2, "more data follows"),
        (b"\x80\x02}r\xff\xff\xff\xff.", "has nothing"),  # a memo index that C would allocate up to
        (b"\x80\x05}\x96" + (1 << 36).to_bytes(8, "little"), "damaged"),  # a huge bytearray
        (b"\x80\x02})" + b"2\x86" * 100 + b"Ns.", "damaged"),  # a key that takes forever to hash
        (b"\x80\x02}" + b"]" * 200_000, "far more objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_pickles_are_explained(tmp_path, out, content, message):
    with refused(f"batch[:,] .*{message}"):
        convert(saved(tmp_path / "batch", content), out)
