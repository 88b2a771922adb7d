"""Which file makes which split, for sources and for shards with no manifest alike."""

import gzip
import json

import pytest

import judge
import readers
import samples
from cifar2tfrecord import convert, inspect, load_arrays, verify
from samples import hinted_sources, record_numbers, refused, rows, run, write


@pytest.fixture(params=["bin", "tfrecords"])
def files(request, tmp_path, expected):
    """Makes files that hold one record each, numbered in the order given."""
    shards = b"".join(data for name, data in sorted(expected.items()) if name.startswith("train-"))

    def make(*stems):
        content = {}
        for number, stem in enumerate(stems):
            record = shards[number * samples.RECORD_BYTES :][: samples.RECORD_BYTES]
            content[f"{stem}.{request.param}"] = (
                rows([number]) if request.param == "bin" else record
            )
        return [write(tmp_path / "mine", content) / name for name in content]

    return make


def splits_of(source, out):
    return {split: record_numbers(out, split) for split in convert(source, out).splits}


@pytest.mark.parametrize(
    ("stems", "splits"),
    [
        (["train", "val", "test"], {"train": [0], "validation": [1], "test": [2]}),
        (["train", "valid", "eval"], {"train": [0], "validation": [1], "test": [2]}),
        (["train", "dev", "cifarTest"], {"train": [0], "validation": [1], "test": [2]}),
        (["contest_train_1", "contest_train_2"], {"train": [0, 1]}),
        (["train/data", "test/data"], {"train": [0], "test": [1]}),
        (["train/a", "val/a", "test/a"], {"train": [0], "validation": [1], "test": [2]}),
        (["part9", "part10", "My_TEST"], {"train": [0, 1], "test": [2]}),
        (["train_batch_1", "test_batch"], {"train": [0], "test": [1]}),
    ],
)
@pytest.mark.parametrize("as_folder", [False, True])
def test_whole_words_decide(files, tmp_path, out, stems, splits, as_folder):
    paths = files(*stems)
    assert splits_of(tmp_path / "mine" if as_folder else paths, out) == splits


def test_a_files_own_name_comes_before_its_folders(files, out):
    assert splits_of(files("test/train", "train/val"), out) == {"train": [0], "validation": [1]}


@pytest.mark.parametrize(
    "stems",
    [
        ["latest"],
        ["a", "mytest"],
        ["a", "holdout"],
        ["train", "unlabeled"],
        ["train", "holdout"],
        ["train", "extra"],
        ["data_batch_1", "extra"],
        ["a", "train_test"],
    ],
)
def test_a_guess_is_refused_with_a_command_that_loses_nothing(files, out, stems):
    paths = files(*stems)
    with refused(f"{stems[-1]}.*does not say clearly which split") as error:
        convert(paths, out)
    with refused("which split"):
        load_arrays(paths)
    found = splits_of(hinted_sources(error.value), out)
    assert found.pop(stems[-1]) == [len(stems) - 1]
    assert found == ({"train": [0]} if len(stems) > 1 else {})


def test_a_further_file_in_an_editions_folder_is_not_dropped(source, out):
    write(source, {"more.bin": rows([30]), "other.bin": rows([31])})
    with refused("more.bin: its name does not say clearly") as error:
        convert(source, out)
    found = splits_of(hinted_sources(error.value), out)
    assert found == {
        "train": [*samples.TRAIN],
        "test": [*samples.TEST],
        "more": [30],
        "other": [31],
    }


@pytest.mark.parametrize("name", ["val.bin", "val/data.bin"])
def test_a_validation_file_in_an_editions_folder_is_used(source, out, name):
    assert splits_of(write(source, {name: rows([30])}), out)["validation"] == [30]
    with refused("a validation split already"):
        convert(source, out, validation=2)


@pytest.mark.parametrize("content", [rows([30, 31])[:-9], b"<html>"], ids=["cut", "web page"])
def test_a_broken_validation_file_is_not_dropped(source, out, content):
    with refused("val.bin"):
        convert(write(source, {"val.bin": content}), out)


def test_a_split_may_come_in_another_format_than_the_rest(tmp_path, out):
    files = {"train.bin": rows([0]), "test.npz": samples.npz(*samples.pair([1]))}
    assert splits_of(write(tmp_path / "mine", files), out) == {"train": [0], "test": [1]}


def test_a_copy_is_ignored(source, out, expected):
    write(source, {"data_batch_1 (1).bin": (source / "data_batch_1.bin").read_bytes()})
    for paths in source, sorted(source.glob("*.bin")):
        [ignored] = convert(paths, out).ignored
        assert ignored.reason == "is a copy of data_batch_1.bin"
        assert samples.contents(out) == expected


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("train.tfrecords.bak", bytes),
        ("train.tfrecords.gz", gzip.compress),
        ("train copy.tfrecords", bytes),
    ],
)
def test_a_copy_of_a_shard_is_never_loaded_twice(expected, out, name, pack):
    shard = expected["train-00000-of-00008.tfrecords"]
    write(out, {"train.tfrecords": shard, name: pack(shard)})
    if pack is bytes:
        assert record_numbers(out) == [0, 1]
    else:
        with refused("would be merged"):
            load_arrays(out)
    assert not verify(out).ok


def test_name_equals_path_says_it_outright(tmp_path, out):
    write(tmp_path, {"b.bin": rows([0]), "a.bin": rows([1]), "test.bin": rows([2])})
    stated = ["train=b.bin", "train=a.bin", "fog=test.bin"]
    printed = run("convert", *stated, "out", cwd=tmp_path).stdout
    assert "Made from\n  train  b.bin, a.bin\n  fog    test.bin\n" in printed
    assert (record_numbers(out), record_numbers(out, "fog")) == ([0, 1], [2])
    sources = [word for path in stated for word in ("--source", path)]
    assert run("verify", "out", *sources, cwd=tmp_path).returncode == 0
    assert [*json.loads(run("inspect", *stated, "--json", cwd=tmp_path).stdout)["splits"]] == [
        "train",
        "fog",
    ]


def test_a_standard_edition_needs_no_list_of_files(source, out):
    assert "Made from" not in run("convert", source, out, "--validation", 2).stdout


def test_a_file_that_is_really_called_so_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"lr=3.bin": rows([5])}))
    assert record_numbers("lr=3.bin") == [5]


def test_a_folder_of_several_splits_gives_the_one_that_is_stated(source, converted, tmp_path):
    for folder in source, converted:
        convert({"train": samples.pair([50]), "test": folder}, tmp_path / "new")
        assert record_numbers(tmp_path / "new", "test") == [*samples.TEST]
        with refused("holds the splits test, train, and was given as fog"):
            convert({"fog": folder}, tmp_path / "other")


def test_a_split_of_any_name_works_like_the_others(out):
    source = {"motion_blur": samples.pair([3, 4]), "Set-2": samples.pair([5])}
    convert(source, out, index=True)
    assert samples.manifest(out)["cifar2tfrecord_format"] == 2
    assert verify(out, source=source).ok
    assert inspect(out).splits["motion_blur"].records == 2
    assert judge.read(samples.shards(out, "motion_blur"))[0][:, 0, 0, 0].tolist() == [3, 4]
    assert readers.tfds(out, "Set-2")[0][:, 0, 0, 0].tolist() == [5]
    convert(samples.pair([1]), out, overwrite=True)
    assert [path.name[:5] for path in samples.shards(out)] == ["train"]


@pytest.mark.parametrize("name", ["", "all", "a/b", "../up", "a.b", "a b", "é", "x" * 65, 3])
def test_an_unsafe_split_name_is_refused(out, name):
    with refused("a split cannot be called"):
        convert({name: samples.pair([0])}, out)


def test_names_that_differ_only_in_case_are_refused(out):
    with refused("differ only in case"):
        convert({"fog": samples.pair([0]), "Fog": samples.pair([1])}, out)
