import numpy as np
import pytest

import samples
from cifar2tfrecord import CifarDataSet, dense_to_one_hot, load_arrays
from samples import TEST, TRAIN, refused, shards


def numbers(images):
    return np.rint((images[:, 0, 0, 0] + 0.5) * 255).astype(int).tolist()


def test_load_arrays_takes_shards_and_sources(converted, source, tmp_path):
    archive = samples.saved(tmp_path / "a.zip", samples.packed(samples.pickled_files(), "zip"))
    for path in converted, str(converted), shards(converted), source, archive:
        images, labels = load_arrays(path, "test")
        assert (images.dtype, labels.dtype) == (np.uint8, np.int64)
        assert np.array_equal(images, samples.images(TEST))
        assert np.array_equal(labels, samples.labels(TEST))


def test_with_no_manifest_a_lost_shard_stops_only_its_own_split(converted):
    (converted / "manifest.json").unlink()
    shards(converted, "test")[0].unlink()
    assert samples.record_numbers(converted) == list(TRAIN)
    with refused("the shard is missing"):
        load_arrays(converted, "test")


def test_load_arrays_raises_on_a_short_or_missing_shard(converted):
    shard = shards(converted)[-1]
    samples.edit(shard, lambda data: data[: -samples.RECORD_BYTES])
    with refused(f"{shard.name}, record 9"):
        load_arrays(converted)
    shard.unlink()
    with refused(f"{shard.name}: the shard is missing"):
        load_arrays(shards(converted))
    assert len(load_arrays(converted, "test")[0]) == 4


@pytest.mark.parametrize("size", [1, 7, 20, 45])
def test_every_record_is_served_once_an_epoch_whatever_the_batch_size(converted, size):
    data, served = CifarDataSet(converted), []
    while len(served) < 60:
        images, labels = data.next_train_batch(size)
        assert np.array_equal(labels, np.eye(10)[samples.labels(numbers(images))])
        assert len(images) == size
        served += numbers(images)
        assert data.epochs_completed == len(served) // 20
    epochs = [served[start : start + 20] for start in (0, 20, 40)]
    assert [sorted(epoch) for epoch in epochs] == [list(TRAIN)] * 3
    assert epochs[0] != epochs[1] != epochs[2]


def test_the_seed_sets_the_order(source):
    orders = [
        numbers(CifarDataSet(source, seed=seed).next_train_batch(20)[0]) for seed in (1, 1, 2)
    ]
    assert orders[0] == orders[1] != orders[2]


def test_test_data_is_scaled_and_in_order(source):
    data = CifarDataSet(source)
    images, labels = data.test_data()
    assert (images.dtype, labels.dtype, data.class_names) == (
        np.float32,
        np.float32,
        samples.names(),
    )
    assert np.abs(images - (samples.images(TEST) / 255 - 0.5)).max() < 1e-7
    assert labels.argmax(axis=1).tolist() == samples.labels(TEST).tolist()
    with refused("no test split"):
        CifarDataSet(source / "data_batch_1.bin").test_data()


def test_dense_to_one_hot():
    assert dense_to_one_hot([2, 0], 3).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert dense_to_one_hot(np.array([[255]], np.uint8), 300).argmax() == 255
    for stray in -1, 3, 0.5:
        with refused(f"a label is {stray}"):
            dense_to_one_hot([0, stray], 3)
