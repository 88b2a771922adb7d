import numpy as np

import readers
import samples
from cifar2tfrecord import convert


def test_tfds_opens_the_output_with_slices_and_class_names(tmp_path, out):
    convert(samples.write(tmp_path / "source", samples.cifar100_files()), out, validation=10)
    images, labels = readers.tfds(out, "validation[:30%]")
    assert np.array_equal(images, samples.images([10, 11, 12]))
    assert np.array_equal(labels, samples.labels([10, 11, 12], 100))
    features = readers.offline_tfds().builder_from_directory(str(out)).info.features
    assert features["label"].names == samples.names(100)
    assert features["coarse_label"].names == samples.names(20, "group")


def test_the_tfrecord_package_reads_through_our_indexes(tmp_path, out):
    source = samples.write(tmp_path / "source", samples.cifar10_files(per_batch=150, classes=200))
    convert(source, out, shards=2, index=True)
    images, labels = readers.tfrecord_package(out, "train")
    assert np.array_equal(images, samples.images(range(750)))
    assert np.array_equal(labels, samples.labels(range(750), 200))
