"""Images and labels that are already in memory."""

import tracemalloc

import numpy as np
import pytest

import judge
import samples
from cifar2tfrecord import convert, inspect, verify
from samples import TEST, TRAIN, contents, findings, pair, refused, shards

IMAGES, LABELS = pair(TRAIN)
PLANES = samples.planes(TRAIN)


@pytest.mark.parametrize(
    "train",
    [
        pytest.param((IMAGES, LABELS), id="pixels"),
        pytest.param((PLANES, LABELS.tolist()), id="rows, and a list"),
        pytest.param((PLANES.reshape(-1, 3, 32, 32), LABELS[:, None]), id="planes, and a column"),
        pytest.param((PLANES.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), LABELS), id="Keras"),
        pytest.param((IMAGES.transpose(0, 3, 1, 2), LABELS), id="a view as planes"),
        pytest.param((IMAGES.astype(np.float32), LABELS.astype(float)), id="whole floats"),
        pytest.param((IMAGES / 255, LABELS), id="divided by 255"),
        pytest.param((IMAGES.astype("f4") * np.float32(1 / 255), LABELS), id="times 1/255"),
        pytest.param(((IMAGES / 255).astype("f2"), LABELS), id="half precision"),
        pytest.param([list(IMAGES.astype(">i4")), {"label": tuple(LABELS)}], id="lists"),
    ],
)
def test_any_shape_gives_the_binary_editions_output(source, out, expected, train):
    convert({"test": source / "test_batch.bin", "train": train}, out, class_names=samples.names())
    assert contents(out) == expected


def test_a_pair_is_the_train_split_with_both_labels(out):
    labels = {"coarse_label": samples.labels(TRAIN, 3), "label": LABELS}
    result = convert((IMAGES, labels), out, class_names={"coarse_label": np.array([*"abc"])})
    assert result.class_names == {"label": [*"0123456789"], "coarse_label": [*"abc"]}
    for key, values in labels.items():
        assert np.array_equal(judge.read(shards(out, "train"), label=key)[1], values)


def test_a_memory_map_is_not_copied(tmp_path, out):
    np.save(tmp_path / "x.npy", np.tile(IMAGES, (1000, 1, 1, 1)))
    images = np.load(tmp_path / "x.npy", mmap_mode="r")
    convert(pair([0]), tmp_path / "warm")
    tracemalloc.start()
    convert((images, np.tile(LABELS, 1000)), out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 2


def with_one(array, value, dtype):
    changed = array.astype(dtype)
    changed[7] = value
    return changed


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((IMAGES / 256, LABELS), r"record 0: a pixel is 0.3.*\n.*np.rint\(images \* 255\)"),
        ((IMAGES / 255 - 0.5, LABELS), "record 0: a pixel is -0.5"),
        ((with_one(IMAGES / 255, 0.5, float), LABELS), "record 7: a pixel is 0.5"),
        ((with_one(IMAGES, 256, int), LABELS), "record 7: a pixel is 256"),
        ((with_one(IMAGES, -1, np.int16), LABELS), "record 7: a pixel is -1"),
        ((with_one(IMAGES, np.nan, float), LABELS), "record 7: a pixel is nan"),
        ((IMAGES[..., 0], LABELS), r"uint8 \(20, 32, 32\)"),
        ((IMAGES[:0], []), "no records"),
        ((IMAGES, np.eye(10)[LABELS]), r"labels.argmax\(axis=1\)"),
        ((IMAGES, LABELS[1:]), r"\(19,\), expected 20 whole numbers"),
        ((IMAGES, with_one(LABELS, 256, int)), "record 7: label is 256"),
        ((IMAGES, with_one(LABELS, -1, int)), "record 7: label is -1"),
        ((IMAGES, with_one(LABELS, 1.5, float)), "record 7: label is 1.5"),
        ((IMAGES, ["cat"] * 20), "np.unique"),
        ((IMAGES, {"fine": LABELS}), "give label and"),
        ((pair(TRAIN), pair(TEST)), '"train": '),
        (IMAGES, "needs its labels"),
        ({}, "no splits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_is_rounded_or_wrapped(out, source, message):
    with refused(message):
        convert(source, out)
    assert not out.exists()


@pytest.mark.parametrize("names", ["abc", {"a", "b"}, [1, 2], ["a", "a"], [], {"fine": ["a"]}])
def test_unusable_class_names_are_refused(out, names):
    with refused("class_names"):
        convert((IMAGES, LABELS % 2), out, class_names=names)


def test_verify_and_inspect_take_arrays(converted):
    arrays = {"train": pair(TRAIN), "test": pair(TEST)}
    assert verify(converted, source=arrays).ok
    arrays["train"][1][12] += 1
    assert "record 2, offset 6260: label is 7" in findings(verify(converted, source=arrays))
    assert inspect(arrays).splits["test"].mean == inspect(converted).splits["test"].mean
