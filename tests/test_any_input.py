"""Each job works on any input."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

import forms
import judge
import samples
from cifar2tfrecord import (
    CifarDataSet,
    convert,
    inspect,
    load_arrays,
    load_batches,
    load_dataset,
    verify,
)
from samples import contents, shards

# Sorted by class, which is the order that folders of pictures give.
DATA = {
    "train": (samples.images(range(20)), np.arange(20) // 5),
    "test": (samples.images(range(20, 24)), np.arange(4)),
}
NAMES = samples.names(4)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    convert(DATA, folder, class_names=NAMES)
    return contents(folder)


def our_shards(data, names):
    with tempfile.TemporaryDirectory() as folder:
        convert(data, folder, class_names=names, shards=3, compression="gzip")
        return contents(Path(folder))


@pytest.mark.parametrize("given_as", ["folder", "files", "tar", "tar.gz", "zip"])
@pytest.mark.parametrize("form", [*forms.EVERY, our_shards])
def test_every_job_takes_every_form(tmp_path, out, reference, form, given_as):
    files = samples.inside("mine", form(DATA, NAMES))
    if given_as == "folder":
        source = samples.write(tmp_path / "source", files)
    elif given_as == "files":
        source = sorted((samples.write(tmp_path, files) / "mine").iterdir())
    else:
        source = samples.saved(tmp_path / "download", samples.packed(files, given_as))

    convert(source, out)
    assert contents(out) == reference
    assert verify(out, source=source).faults == []
    assert inspect(source).splits["train"].class_counts == {"label": [5] * 4}
    assert CifarDataSet(source).class_names == NAMES
    options = {"batch_size": 20, "scale": False}
    for found in load_arrays(source), next(iter(load_batches(source, **options))):
        assert all(map(np.array_equal, found, DATA["train"], strict=True))
    if given_as == "folder" and judge.is_there():
        assert all(
            map(
                np.array_equal,
                judge.epoch(load_dataset(source, **options)),
                DATA["train"],
                strict=True,
            )
        )


@pytest.mark.parametrize(("before", "after"), [(1, 7), (7, 1), (3, 2)])
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_shards_are_resharded_in_place(tmp_path, out, before, after, compression):
    data = samples.pair(range(900), 200)
    convert(data, out, shards=before, compression=compression)
    convert(out, out, shards=after, validation=300, overwrite=True)
    convert(data, tmp_path / "direct", shards=after, validation=300)
    assert contents(out) == contents(tmp_path / "direct")


@pytest.mark.parametrize("count", [1, 2, 5])
def test_resharding_does_not_launder_damage(tmp_path, out, count):
    convert(samples.pair(range(900)), out, shards=1)
    size = samples.RECORD_BYTES
    samples.edit(shards(out)[0], lambda d: d[size : 2 * size] + d[:size] + d[2 * size :])
    with samples.refused("changed or reordered"):
        convert(out, tmp_path / "again", shards=count)


def test_a_converted_folder_beside_its_source_is_no_second_data_set(source, expected):
    for _ in range(2):
        convert(source.parent, source.parent / "out")
    assert contents(source.parent / "out") == expected


def test_two_data_sets_of_different_forms_are_listed(source, out):
    samples.write(source.parent / "other", forms.one_npz(DATA, NAMES))
    with samples.refused("2 data sets: .*mine.npz.*data_batch_1.bin"):
        convert(source.parent, out)
