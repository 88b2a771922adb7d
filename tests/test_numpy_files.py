""".npy and .npz files."""

import os

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, load_arrays
from samples import npy, npz, pair, record_numbers, refused, write

X, Y = pair([0, 1, 2])
X2, Y2 = pair([3, 4, 5])
BOTH = {"train": [0, 1, 2], "test": [3, 4, 5]}


@pytest.mark.parametrize(
    ("files", "splits"),
    [
        ({"images.npy": npy(X), "labels.npy": npy(Y)}, {"train": [0, 1, 2]}),
        ({"X.npy": npy(np.asfortranarray(X)), "y.npy": npy(Y[:, None])}, {"train": [0, 1, 2]}),
        ({"a.npz": npz(X, Y)}, {"train": [0, 1, 2]}),
        ({"a.npz": npz(data=X, labels=Y, noisy_labels=Y2, ids=Y2)}, {"train": [0, 1, 2]}),
        ({"birds_test.npz": npz(save=np.savez_compressed, x=X, y=Y)}, {"test": [0, 1, 2]}),
        ({"a.npz": npz(trainX=X, trainY=Y, test_images=X2, test_labels=Y2)}, BOTH),
        (
            {"a.npz": npz(x_train=X, y_train=Y, x_new=X2, y_new=Y2)},
            {"train": [0, 1, 2], "new": [3, 4, 5]},
        ),
        (
            {
                "cifar102_train.npz": npz(images=X, labels=Y),
                "cifar102_test.npz": npz(images=X2, labels=Y2),
            },
            BOTH,
        ),
        (
            {
                "train/x.npy": npy(X),
                "train/y.npy": npy(Y),
                "test/x.npy": npy(X2),
                "test/y.npy": npy(Y2),
            },
            BOTH,
        ),
        ({"cifar10.1_v6_data.npy": npy(X), "cifar10.1_v6_labels.npy": npy(Y)}, {"test": [0, 1, 2]}),
    ],
    ids=lambda value: " ".join(value),
)
def test_images_find_their_labels(tmp_path, out, files, splits):
    result = convert(write(tmp_path / "source", files), out)
    assert {split: record_numbers(out, split) for split in result.splits} == splits
    for split, numbers in splits.items():
        assert np.array_equal(load_arrays(out, split)[1], samples.labels(numbers))


def test_cifar_10_c_gives_a_split_for_each_corruption(tmp_path, out):
    files = {"fog.npy": npy(X), "motion_blur.npy": npy(X2), "labels.npy": npy(Y)}
    folder = write(tmp_path / "CIFAR-10-C", files)
    assert list(convert(folder, out).splits) == ["fog", "motion_blur"]
    assert record_numbers(out, "motion_blur") == [3, 4, 5]
    assert np.array_equal(load_arrays(folder / "fog.npy", "fog")[1], Y)


def test_an_npz_may_have_both_labels_and_their_names(tmp_path, out):
    names = {"fine_label_names": samples.names(), "coarse_label_names": [b"a", b"b"]}
    content = npz(images=X, fine_labels=Y, coarse_labels=Y % 2, **names)
    result = convert(samples.saved(tmp_path / "a.npz", content), out)
    assert result.class_names == {"label": samples.names(), "coarse_label": ["a", "b"]}
    assert np.array_equal(load_arrays(out, label="coarse_label")[1], Y % 2)


def test_nothing_is_unpickled(tmp_path, out):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    trap = np.array([Trap()] * 3)
    convert(samples.saved(tmp_path / "a.npz", npz(images=X, labels=Y, label_names=trap)), out)
    for content in npz(images=X, labels=trap), npz(images=trap, labels=Y):
        with refused("object"):
            load_arrays(samples.saved(tmp_path / "b.npz", content))
    assert not (tmp_path / "sprung").exists()


V4, V6 = (
    {f"cifar10.1_{v}_data.npy": npy(X), f"cifar10.1_{v}_labels.npy": npy(Y)} for v in ("v4", "v6")
)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"x.npy": npy(X)}, "has no labels"),
        ({"x_train.npy": npy(X), "y_test.npy": npy(Y)}, "has no labels"),
        ({"a.npz": npz(x=X, y=Y, labels=Y2)}, "could be any of labels.npy, y.npy"),
        ({"x.npy": npy(X)[:-1], "y.npy": npy(Y)}, "has 9,215 bytes of data"),
        ({"x.npy": npy(X), "y.npy": npy(Y[1:])}, "expected 3 whole numbers"),
        ({"x.npy": npy(X / 256), "y.npy": npy(Y)}, "before scaling"),
        ({"a.npz": npz(x_train=X, y_train=Y, x_test=X[:, 1:], y_test=Y)}, r"\(3, 31, 32, 3\)"),
        ({"train.npz": npz(x=X, y=Y), "test.npz": npz(x=X2, y=Y2)[:-99]}, "damaged or cut short"),
        (V4 | V6, "v4_data.npy: would be merged into test with .*v6_data.npy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_paired_is_explained(tmp_path, out, files, message):
    with refused(message):
        convert(write(tmp_path / "source", files), out)
