import numpy as np
import pytest
import tensorflow as tf

import judge
import samples
from cifar2tfrecord import read_and_decode

EVERY_VALUE = np.arange(3072).astype(np.uint8)
RECORD = judge.example(image_raw=EVERY_VALUE.tobytes(), label=87, coarse_label=4)


def test_every_pixel_value_is_scaled_and_stays_in_range():
    mapped = tf.data.Dataset.from_tensors(RECORD).map(read_and_decode).get_single_element()
    for image, label in read_and_decode(RECORD), mapped:
        values = image.numpy().ravel()
        assert np.abs(values - (EVERY_VALUE / 255 - 0.5)).max() < 1e-7
        assert (values.min(), values.max(), int(label)) == (-0.5, 0.5, 87)


def test_the_coarse_label_can_be_chosen():
    assert int(read_and_decode(RECORD, label="coarse_label")[1]) == 4


@pytest.mark.parametrize(
    ("pipeline", "leading"),
    [
        (lambda records: records.map(read_and_decode).batch(5), [None]),
        (lambda records: records.batch(5).map(read_and_decode), [None]),
        (lambda records: records.batch(5, drop_remainder=True).map(read_and_decode), [5]),
    ],
)
def test_it_works_before_and_after_batching_with_static_shapes(converted, pipeline, leading):
    dataset = pipeline(
        tf.data.TFRecordDataset([str(path) for path in samples.shards(converted, "train")])
    )
    assert dataset.element_spec == (
        tf.TensorSpec([*leading, 32, 32, 3], tf.float32),
        tf.TensorSpec(leading, tf.int32),
    )
    images, labels = judge.epoch(dataset)
    assert np.allclose(images, samples.images(samples.TRAIN) / 255 - 0.5, rtol=0, atol=1e-7)
    assert np.array_equal(labels, samples.labels(samples.TRAIN))


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("size", [0, 1536, 3071, 6144])
def test_an_image_of_the_wrong_size_raises(size, batched):
    records = tf.data.Dataset.from_tensors(judge.example(image_raw=bytes(size), label=1)).repeat(2)
    with pytest.raises(tf.errors.InvalidArgumentError):
        list((records.batch(2) if batched else records).map(read_and_decode))
