"""Output of each released format keeps opening. Never regenerate what is in stored/."""

import numpy as np
import pytest

import samples
from cifar2tfrecord import inspect, load_arrays, verify


@pytest.mark.parametrize("name", ["format-1", "format-1-gzip"])
def test_stored_output_opens_whole(name):
    folder = samples.ROOT / "tests" / "stored" / name
    result = verify(folder)
    assert (result.faults, result.unchecked) == ([], [])
    assert inspect(folder).class_names == {
        "label": samples.names(200),
        "coarse_label": samples.names(20, "group"),
    }
    for split, numbers in ("train", [17, 18]), ("validation", [19]), ("test", [20]):
        images, labels = load_arrays(folder, split)
        assert np.array_equal(images, samples.images(numbers))
        assert np.array_equal(labels, samples.labels(numbers, 200))
        assert np.array_equal(
            load_arrays(folder, split, label="coarse_label")[1], samples.labels(numbers, 20)
        )
