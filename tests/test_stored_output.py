"""Output of each released format keeps opening. Never regenerate what is in stored/."""

import shutil

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, inspect, load_arrays, verify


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


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("format-1", {"shards": 1, "index": True}),
        ("format-1-gzip", {"shards": 2, "compression": "gzip"}),
    ],
)
def test_the_same_command_over_stored_output_needs_no_overwrite(tmp_path, out, name, options):
    stored = samples.ROOT / "tests" / "stored" / name
    files = samples.cifar100_files(200, 20, train=[17, 18, 19], test=[20])
    convert(
        samples.write(tmp_path / "source", files),
        shutil.copytree(stored, out),
        validation=1,
        **options,
    )
    assert samples.manifest(out)["cifar2tfrecord_format"] == 1
    assert samples.manifest(out)["splits"] == samples.manifest(stored)["splits"]
    assert verify(out).ok


def test_format_2_opens_whole_and_remembers_its_choices():
    folder = samples.ROOT / "tests" / "stored" / "format-2"
    labels = [0, 0, 1, 1]
    source = {
        "train": (samples.planes(range(4)).reshape(4, 32, 32, 3), labels),
        "test": (samples.planes([0]), [0]),
        "motion_blur": (samples.planes([9]), [1]),
    }
    result = verify(folder, source=source)
    assert (result.faults, result.unchecked) == ([], [])
    for split, numbers in ("train", [0, 2]), ("validation", [1, 3]), ("motion_blur", [9]):
        assert np.array_equal(load_arrays(folder, split)[0], samples.images(numbers))
