"""Files that other projects wrote. Needs CIFAR_FIXTURES."""

import pickle
import shutil

import numpy as np
import pytest

import judge
import samples
from cifar2tfrecord import convert, verify
from samples import findings, refused, shards


def binary_batch(path):
    rows = np.fromfile(path, np.uint8).reshape(-1, 3073 if "batch" in path.name else 3074)
    return rows[:, -3072:], rows[:, -3073]


def pickled_batch(path):
    batch = pickle.loads(path.read_bytes(), encoding="latin1")
    return batch["data"], batch.get("fine_labels", batch.get("labels"))


@pytest.mark.parametrize(
    ("folder", "read", "first_name"),
    [
        ("tfds-binary/cifar-10-batches-bin", binary_batch, "airplane"),
        ("tfds-binary/cifar-100-binary", binary_batch, "apple"),
        ("tfds-python/cifar-10-batches-py", pickled_batch, "airplane"),
        ("tfds-python/cifar-100-python", pickled_batch, "apple"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(numpy.core|align)")
def test_tfds_test_data_converts(third_party, out, folder, read, first_name):
    assert convert(third_party / folder, out).class_names["label"][0] == first_name
    for split, pattern in ("train", "[dt][ar]*"), ("test", "test*"):
        planes, labels = map(
            np.concatenate,
            zip(*map(read, sorted((third_party / folder).glob(pattern))), strict=True),
        )
        images, found = judge.read(shards(out, split))
        assert np.array_equal(images.transpose(0, 3, 1, 2).reshape(-1, 3072), planes)
        assert np.array_equal(found, labels)


@pytest.mark.parametrize(
    ("meta", "coarse", "last_names"),
    [("batches.meta", None, ["truck"]), ("meta", 20, ["worm", "vehicles_2"])],
)
def test_the_official_pickled_names_are_read(third_party, tmp_path, out, meta, coarse, last_names):
    shutil.copy(third_party / "official-meta" / meta, tmp_path)
    result = convert(samples.saved(tmp_path / "a.bin", samples.rows([0], 10, coarse)), out)
    assert [names[-1] for names in result.class_names.values()] == last_names


def test_the_matlab_file_is_explained(third_party, out):
    with refused("the MATLAB edition"):
        convert(third_party / "official-meta" / "batches.meta.mat", out)


@pytest.mark.parametrize("name", ["cifar10_test.tfrecord", "data_tfrecord-00000-of-00012.gz"])
def test_tfrecords_of_other_schemas_are_explained(third_party, out, name):
    assert "record 0, offset 0: the record has no image_raw; it has" in findings(
        verify(third_party / "tfrecords" / name)
    )
    with refused("a TFRecord file"):
        convert(third_party / "tfrecords" / name, out)
