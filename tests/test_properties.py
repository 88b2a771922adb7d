"""Seeded property tests. `pytest --hypothesis-profile fuzz` runs them long and unseeded."""

import gzip
import tempfile
import tracemalloc
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import forms
import judge
import samples
from cifar2tfrecord import CifarError, convert, inspect, load_arrays, verify
from samples import TEST, TRAIN

MEMORY_LIMIT = 60e6
MAY_IMPORT_TENSORFLOW = settings(deadline=None)  # That takes seconds, in the first example.


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def bounded_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MEMORY_LIMIT
    finally:
        tracemalloc.stop()


def refusal_is_fine(was_changed):
    return suppress(CifarError) if was_changed else nullcontext()


@st.composite
def mutated(draw, original):
    """Places lean toward the headers and trailers. The first example is the control: no change."""
    data, last = bytearray(original), len(original) - 1
    places = (
        st.integers(0, last)
        | st.integers(0, min(last, 300))
        | st.integers(max(0, last - 600), last)
    )
    at, length = draw(places), draw(st.integers(1, 12))
    match draw(st.sampled_from(["nothing", "flip", "cut", "delete", "insert", "overwrite"])):
        case "flip":
            data[at] ^= 1 << draw(st.integers(0, 7))
        case "cut":
            del data[at:]
        case "delete":
            del data[at : at + length]
        case "insert":
            data[at:at] = draw(st.binary(min_size=1, max_size=12))
        case "overwrite":
            data[at : at + length] = draw(st.binary(min_size=length, max_size=length))
    return bytes(data)


def assert_is_the_default_data(path):
    for split, numbers in ("train", TRAIN), ("test", TEST):
        images, labels = load_arrays(path, split)
        assert np.array_equal(images, samples.images(numbers))
        assert np.array_equal(labels, samples.labels(numbers))
    assert inspect(path).class_names == {"label": samples.names()}


@MAY_IMPORT_TENSORFLOW
@given(
    train=st.integers(1, 700),
    classes=st.integers(2, 256),
    coarse=st.none() | st.integers(2, 256),
    shards=st.integers(1, 12),
    held_out=st.floats(0, 0.99),
    compression=st.sampled_from(["none", "gzip"]),
    kind=st.sampled_from([None, "tar", "tar.gz", "zip"]),
)
def test_any_data_round_trips(train, classes, coarse, shards, held_out, compression, kind):
    files = {
        "train.bin": samples.rows(range(train), classes, coarse),
        "test.bin": samples.rows([999], classes, coarse),
    }
    validation = int(train * held_out)
    with scratch() as folder:
        source = (
            samples.saved(folder / "a", samples.packed(files, kind))
            if kind
            else samples.write(folder / "a", files)
        )
        result = convert(
            source,
            folder / "out",
            shards=shards,
            validation=validation,
            compression=compression,
            pixels="planes",
        )
        written = [
            name for split, of in result.splits.items() if split != "test" for name in of.files
        ]
        images, labels = judge.read(written, "GZIP" if compression == "gzip" else "")
        assert np.array_equal(images, samples.images(range(train)))
        assert np.array_equal(labels, samples.labels(range(train), classes))
        assert np.array_equal(load_arrays(folder / "out")[0], images[: train - validation])
        assert verify(folder / "out", source=source).ok


@pytest.mark.parametrize("target", ["shard", "gzip shard", "manifest"])
@given(data=st.data())
def test_mutated_output_is_right_or_refused(expected, target, data):
    name = "manifest.json" if target == "manifest" else "train-00001-of-00008.tfrecords"
    original = gzip.compress(expected[name], mtime=0) if target == "gzip shard" else expected[name]
    with scratch() as folder, bounded_memory():
        samples.write(folder, expected | {name: data.draw(mutated(original))})
        if verify(folder).ok:
            assert_is_the_default_data(folder)
        else:
            with pytest.raises(CifarError):
                load_arrays(folder)


ARCHIVES = {kind: samples.packed(samples.cifar10_files(), kind) for kind in ("tar.gz", "zip")}


@pytest.mark.parametrize("kind", ARCHIVES)
@given(data=st.data())
def test_a_mutated_archive_is_right_or_refused(kind, data):
    content = data.draw(mutated(ARCHIVES[kind]))
    with scratch() as folder, bounded_memory(), refusal_is_fine(content != ARCHIVES[kind]):
        assert_is_the_default_data(samples.saved(folder / "archive", content))


UNCHECKSUMMED = {
    "tar": samples.packed(
        {"train.bin": samples.rows(range(4)), "test.bin": samples.rows([4])}, "tar"
    ),
    **{f"pickle {n}": samples.pickled_files(n)["data_batch_1"] for n in (0, 2, 5)},
}


@pytest.mark.parametrize("kind", UNCHECKSUMMED)
@given(data=st.data())
def test_a_mutated_tar_or_pickle_loses_no_record_or_is_refused(kind, data):
    """These formats have no checksum of their data, so a changed pixel cannot be seen."""
    content = data.draw(mutated(UNCHECKSUMMED[kind]))
    with scratch() as folder, bounded_memory(), refusal_is_fine(content != UNCHECKSUMMED[kind]):
        images, _ = load_arrays(samples.saved(folder / "file", content))
        assert len(images) == 4


def test_a_pickles_declared_length_is_not_allocated(tmp_path):
    batch = samples.saved(tmp_path / "batch", b"\x80\x03}B" + (1 << 30).to_bytes(4, "little"))
    with bounded_memory(), samples.refused("damaged"):
        load_arrays(batch)


@pytest.mark.parametrize("extras", [{}, {"height": 32, "id": b"abc", "weight": 0.5}])
@MAY_IMPORT_TENSORFLOW
@given(data=st.data())
def test_a_mutated_example_reads_as_in_tensorflow_or_is_refused(extras, data):
    sound = judge.in_key_order(label=200, image_raw=samples.images([1]).tobytes(), **extras)
    payload = data.draw(mutated(sound))
    with scratch() as folder, refusal_is_fine(payload != sound):
        path = judge.write(folder / "a.tfrecords", [sound, payload])
        for ours, theirs in zip(load_arrays(path), judge.read([path]), strict=True):
            assert np.array_equal(ours, theirs)


@cache
def saved_as(form):
    return form({"train": (samples.images(range(4)), np.arange(4))}, samples.names(4))


@pytest.mark.parametrize(
    ("form", "has_checksums"),
    [
        (forms.npy_files, False),
        (forms.hugging_face, False),
        (forms.one_npz, True),
        (forms.class_folders, True),
        (forms.tfds, True),
        (forms.estimator, True),
        (forms.tutorial, True),
    ],
)
@given(data=st.data())
def test_a_mutated_form_is_right_or_refused(form, has_checksums, data):
    """With no checksum, only the count must be right. A TFRecord cut between records has none."""
    files = saved_as(form)
    name = data.draw(st.sampled_from(sorted(files.keys() - {"batches.meta.txt"})))
    content = data.draw(mutated(files[name]))
    assume(not (files[name].startswith(content) and "tfrecord" in name) or content == files[name])
    with scratch() as folder, bounded_memory(), refusal_is_fine(content != files[name]):
        images, labels = load_arrays(samples.write(folder / "a", files | {name: content}))
        assert len(images) == 4
        if has_checksums:
            assert np.array_equal(images, samples.images(range(4)))
            assert labels.tolist() == [0, 1, 2, 3]
