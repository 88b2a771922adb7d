"""Files that other projects wrote. Needs CIFAR_FIXTURES."""

import io
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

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


def test_tfrecords_of_another_kind_are_explained(third_party, tmp_path, out):
    path = tmp_path / "taxi.gz"
    shutil.copy(third_party / "tfrecords" / "data_tfrecord-00000-of-00012.gz", path)
    message = "record 0, offset 0: the record has no image_raw; it has"
    assert message in findings(verify(path))
    with refused(message):
        convert(path, out)


def decoded(pictures):
    return np.stack([np.asarray(Image.open(io.BytesIO(p)).convert("RGB")) for p in pictures])


def tfds_records(path, *keys):
    tf = judge.tensorflow()
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    found = [tf.train.Example.FromString(record).features.feature for record in records]
    images = decoded(features["image"].bytes_list.value[0] for features in found)
    return images, *([f[key].int64_list.value[0] for f in found] for key in keys)


@pytest.mark.parametrize(
    ("name", "keys", "last_names"),
    [
        ("cifar10", ["label"], ["truck"]),
        ("cifar100", ["label", "coarse_label"], ["worm", "vehicles_2"]),
    ],
)
def test_tfds_own_folders_convert(third_party, out, name, keys, last_names):
    result = convert(third_party / "tfds-prepared" / name, out)
    assert [names[-1] for names in result.class_names.values()] == last_names
    for split in "train", "test":
        [path] = (third_party / "tfds-prepared" / name).rglob(f"*-{split}.*")
        images, *labels = tfds_records(path, *keys)
        assert np.array_equal(judge.read(shards(out, split))[0], images)
        assert [judge.read(shards(out, split), label=key)[1].tolist() for key in keys] == labels
    assert verify(out, source=third_party / "tfds-prepared" / name).ok


def test_tfxs_pictures_fail_verify_and_convert(third_party, out):
    path = third_party / "tfrecords" / "cifar10_test.tfrecord"
    assert "the record has no image_raw; it has id, image, label" in findings(verify(path))
    convert(path, out)
    for ours, theirs in zip(
        judge.read(shards(out, "test")), tfds_records(path, "label"), strict=True
    ):
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("folder", "split", "images", "labels"),
    [
        ("CIFAR-10-C", "elastic_transform", "elastic_transform.npy", "labels.npy"),
        ("CIFAR-10.1", "test", "cifar10.1_v4_data.npy", "cifar10.1_v4_labels.npy"),
    ],
)
def test_the_numpy_relatives_convert_and_are_not_train(
    third_party, out, folder, split, images, labels
):
    folder = third_party / "arrays" / folder
    assert list(convert(folder, out).splits) == [split]
    for ours, name in zip(judge.read(shards(out)), (images, labels), strict=True):
        assert np.array_equal(ours, np.load(folder / name))


def test_hugging_faces_parquet_converts(third_party, out):
    table = pytest.importorskip("pyarrow.parquet").read_table(next(third_party.glob("parquet/*")))
    result = convert(third_party / "parquet", out)
    images, _ = judge.read(shards(out, "test"))
    assert np.array_equal(images, decoded(cell["bytes"] for cell in table["img"].to_pylist()))
    for key, names in result.class_names.items():
        column = "fine_label" if key == "label" and "fine_label" in table.schema.names else key
        assert judge.read(shards(out), label=key)[1].tolist() == table[column].to_pylist()
        assert not names[0].isdigit()
