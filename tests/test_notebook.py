"""The package, as someone meets it in a notebook."""

import pickle

import numpy as np
import pytest

import cifar2tfrecord
import samples
from cifar2tfrecord import (
    CifarDataSet,
    convert,
    dense_to_one_hot,
    inspect,
    load_arrays,
    load_batches,
    verify,
)
from samples import refused, run_python


def test_tab_and_help_show_the_api_without_importing_tensorflow():
    code = """
import pydoc, sys, cifar2tfrecord
print(dir(cifar2tfrecord), pydoc.render_doc(cifar2tfrecord, renderer=pydoc.plaintext))
assert "tensorflow" not in sys.modules
"""
    printed = run_python(code)
    for name in "convert", "load_dataset", "read_and_decode", "CifarDataSet":
        assert f"'{name}'" in printed
        assert getattr(cifar2tfrecord, name).__doc__.splitlines()[0] in printed


def test_a_tilde_is_the_home_folder(source, tmp_path, monkeypatch):
    monkeypatch.chdir(samples.write(tmp_path / "here", {}))
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    convert("~/source", "~/out")
    inspect("mine=~/source/test_batch.bin", preview="~/sheet.png")
    assert verify("~/out", source="~/source").ok
    assert sorted(path.name for path in tmp_path.rglob("[~h]*")) == ["here"]
    assert (tmp_path / "sheet.png").exists()


def test_numpy_integers_work(source, out):
    two = np.int64(2)
    assert len(convert(source, out, shards=two, validation=np.uint8(4)).splits["train"].files) == 2
    batches = load_batches(out, batch_size=two, seed=two, crop=two, part=np.array([0, 2]))
    assert len(list(batches.epoch(two, step=two))) == 2


BAD_ARGUMENTS = {
    convert: [
        {"validation": 0.1},
        {"shards": "8"},
        {"shards": True},
        {"stratify": True},
        {"allow": "everything"},
        {"allow": 3},
        {"pixels": "chw"},
        {"progress": True},
    ],
    load_batches: [
        {"batch_size": 128.0},
        {"seed": "abc"},
        {"crop": -1},
        {"crop": 32},
        {"crop": True},
        {"part": 2},
        {"part": (2, 2)},
        {"initial_epoch": -1},
        {"normalize": 0.5},
        {"normalize": ((125, 123, 114), (63, 62, 67))},
        {"normalize": (0.5, 0)},
        {"normalize": True, "scale": False},
        {"split": ["train"]},
        {"label": None},
    ],
    verify: [{"pixels": "planes"}, {"source": 3}],
    inspect: [{"preview": True}],
    CifarDataSet: [{"seed": 0.5}],
}


@pytest.mark.parametrize(
    ("function", "options"),
    [(f, options) for f, some in BAD_ARGUMENTS.items() for options in some],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_bad_argument_is_our_error(converted, tmp_path, function, options):
    with refused("."):
        function(converted, *[tmp_path / "new"] * (function is convert), **options)


@pytest.mark.parametrize("path", [None, 3, b"out", [None], "", "a\0b", "nowhere://bucket/out"])
@pytest.mark.parametrize(
    "function", [load_arrays, inspect, lambda path: convert(samples.pair([0]), path)]
)
def test_a_bad_path_is_our_error(function, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with refused("path"):
        function(path)


def test_one_hot_checks_its_arguments():
    for arguments in ([0], 2.5), (["cat"], 2):
        with refused("whole number"):
            dense_to_one_hot(*arguments)


def test_results_print_briefly(tmp_path, out):
    source = samples.write(tmp_path / "source", samples.cifar100_files())
    results = [convert(source, out, shards=20), inspect(out), load_batches(out), CifarDataSet(out)]
    results.append(verify(out))
    for shard in samples.shards(out):
        shard.unlink()
    for result in *results, verify(out):
        assert len(repr(result).replace(repr(str(out))[1:-1], "")) < 300


def test_an_error_survives_a_trip_to_another_process(tmp_path):
    with refused("does not exist") as error:
        load_arrays(tmp_path / "nowhere")
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


def test_a_broken_tensorflow_shows_its_real_cause(tmp_path):
    samples.write(tmp_path, {"tensorflow.py": b"raise AttributeError('numpy has no such thing')"})
    code = """
import sys
sys.path.insert(0, sys.argv[1])
from cifar2tfrecord import load_dataset
try:
    load_dataset("out")
except ImportError as error:
    print(error)
"""
    printed = run_python(code, tmp_path)
    assert "AttributeError: numpy has no such thing" in printed
    assert 'pip install tensorflow "numpy<' in printed
