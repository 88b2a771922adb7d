"""The Python edition."""

import os
import pickle

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, load_arrays
from cifar2tfrecord.sources import unpickling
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
        {"data": samples.images(range(3))},
        {"data": BATCH["data"].reshape(3, 3, 32, 32).astype(np.int64)},
        {"data": BATCH["data"].reshape(3, 3, 32, 32).transpose(0, 2, 3, 1)},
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


@pytest.mark.parametrize("protocol", range(6))
def test_pixels_too_long_to_be_held_are_read_where_they_lie(tmp_path, protocol):
    batch = {"data": planes(range(600)), "labels": labels(range(600)), "after": "the pixels"}
    images, found = load_arrays(saved(tmp_path / "mine", pickle.dumps(batch, protocol)))
    assert np.array_equal(images, samples.images(range(600)))
    assert np.array_equal(found, labels(range(600)))


def test_running_out_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(unpickling._Unpickler, "find_class", exhausted)
    with refused("mine: memory ran out"):
        load_arrays(saved(tmp_path / "mine", pickle.dumps(BATCH)))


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
        (
            pickle.dumps(BATCH | {"data": BATCH["data"] / 256}),
            "a pixel is 0.01.*\n.*before scaling",
        ),
        (pickle.dumps(BATCH | {"data": np.zeros((3, 28, 28), "u1")}), r"uint8 \(3, 28, 28\)"),
        (pickle.dumps(BATCH | {"labels": [1, 2]}), "expected 3 whole numbers"),
        (pickle.dumps(BATCH | {"labels": [1, 2, 0.5]}), "record 2: label is 0.5"),
        (pickle.dumps(BATCH | {"labels": [1, -1, 2]}), "record 1: label is -1"),
        (pickle.dumps(BATCH | {"labels": [1, 2, 256]}), "record 2: label is 256"),
        (pickle.dumps({"x": 1}), "holds no images with labels"),
        (pickle.dumps([1]), "not hold a dictionary"),
        (pickle.dumps(BATCH)[:-5], "damaged or cut short"),
        (pickle.dumps(BATCH) * 2, "more data follows"),
        (
            b"\x80\x02}r\xff\xff\xff\xff.",
            "nor any other array",
        ),  # a memo index that C would allocate up to
        (b"\x80\x05}\x96" + (1 << 36).to_bytes(8, "little"), "damaged"),  # a huge bytearray
        (
            b"\x80\x02})" + b"2\x86" * 100 + b"Ns.",
            "tuples as keys",
        ),  # a key that takes forever to hash
        (b"\x80\x02}" + b"]" * 200_000, "far more objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_pickles_are_explained(tmp_path, out, content, message):
    with refused(f"batch(/data)?[:,] .*{message}"):
        convert(saved(tmp_path / "batch", content), out)


def test_a_change_in_pythons_unpickler_is_a_clear_error(tmp_path, monkeypatch):
    path = tmp_path / "train.pkl"
    path.write_bytes(pickle.dumps({"data": samples.pictures(4), "labels": [0] * 4}))
    unpickling._check_unpickler.cache_clear()
    monkeypatch.delattr(pickle, "_Stop")
    with refused("the pickle module of this Python does not work as we expect"):
        load_arrays(path)
