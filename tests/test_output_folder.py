"""Converting into a folder that is in use."""

import json
import os
import shutil

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, load_arrays, verify
from samples import contents, edit, refused, shards, write

MINE = {"notes.txt": b"mine", "index/mine.txt": b"mine", "mine.tfrecords": b"mine"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX names, links or modes")


def test_the_same_command_repairs_the_output(source, out, expected):
    convert(source, out)
    shards(out)[0].unlink()
    edit(shards(out)[0], lambda data: data[:100])
    convert(source, out)
    assert contents(out) == expected


def test_the_same_command_restores_a_deleted_manifest(source, out, expected):
    convert(source, out)
    (out / "manifest.json").unlink()
    convert(source, out)
    assert contents(out) == expected


@pytest.mark.parametrize(
    "options", [{"shards": 3}, {"validation": 2}, {"compression": "gzip"}, {"index": True}]
)
def test_other_options_need_overwrite_which_removes_only_our_files(source, out, expected, options):
    convert(source, write(out, MINE), **options)
    before = contents(out)
    with refused("overwrite=True"):
        convert(source, out)
    assert contents(out) == before
    convert(source, out, overwrite=True)
    assert contents(out) == expected | MINE


def test_other_data_needs_overwrite(source, converted):
    edit(source / "test_batch.bin", lambda data: samples.flipped(data, -1))
    with refused("overwrite=True"):
        convert(source, converted, shards=2)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "train-00003-of-00008.tfrecords",
        "train-00000-of-00002.tfrecords",
        "manifest.json",
        "features.json",
        "features.json/notes.txt",
        "index",
    ],
)
def test_a_file_that_we_did_not_write_is_never_replaced(source, out, name, overwrite):
    write(out, {name: b'{"mine": 1}'})
    with refused(f"has {name.split('/')[0]}, which"):
        convert(source, out, index=True, overwrite=overwrite)
    assert contents(out) == {name: b'{"mine": 1}'}


def test_a_manifest_cannot_direct_deletion_outside_its_folder(source, converted):
    forged = samples.manifest(converted) | {"unfinished": ["../source/test_batch.bin"]}
    (converted / "manifest.json").write_text(json.dumps(forged))
    with refused("not the name of one of our files"):
        convert(source, converted, overwrite=True)
    assert (source / "test_batch.bin").exists()


def test_a_forgotten_output_argument_harms_no_batch(source):
    with refused("is a file, expected a folder"):
        convert(source / "data_batch_1.bin", source / "data_batch_2.bin")
    assert contents(source) == samples.cifar10_files()


def test_output_can_be_the_current_and_the_source_folder(source, expected, monkeypatch):
    monkeypatch.chdir(source)
    for _ in range(2):
        convert(".", ".")
    assert contents(source) == expected | samples.cifar10_files()
    assert verify(".", source=".").ok


@posix_only
def test_output_can_be_a_symlink_and_follows_the_umask(source, out, tmp_path):
    out.symlink_to(write(tmp_path / "target", {}))
    previous = os.umask(0o027)
    try:
        convert(source, out, index=True)
    finally:
        os.umask(previous)
    assert out.is_symlink()
    assert {path.stat().st_mode & 0o777 for path in out.rglob("*")} == {0o640, 0o750}


@posix_only
def test_odd_paths_work_and_the_folder_can_move(source, tmp_path):
    odd = tmp_path / "run[1] *? данные"
    convert(shutil.move(source, tmp_path / "[a] 源"), odd)
    assert verify(odd).ok
    moved = shutil.move(odd, tmp_path / "moved")
    assert np.array_equal(load_arrays(moved)[0], samples.images(samples.TRAIN))


STRAYS = {
    "arrays": {"samples.npz": samples.npz(*samples.pair([50, 51]))},
    "as many arrays": {"samples.npz": samples.npz(*samples.pair(range(50, 80)))},
    "other labels": {"noisy.npz": samples.npz(samples.images(range(24)), np.zeros(24, int))},
    "pictures": {
        f"examples/{name}/1.png": samples.picture(samples.images([50])[0]) for name in "ab"
    },
}


@pytest.mark.parametrize("stray", STRAYS)
@pytest.mark.parametrize("given", ["out", "."])
def test_a_stray_never_replaces_the_set(source, out, tmp_path, monkeypatch, stray, given):
    convert(source, out)
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path)
    before = contents(write(out, STRAYS[stray]))
    with refused("2 data sets(?s:.*)manifest.json"):
        convert(given, out, shards=2, overwrite=True)
    assert contents(out) == before
    convert(out / "manifest.json", out, shards=2, overwrite=True)
    assert samples.record_numbers(out) == [*samples.TRAIN]
    assert len(shards(out)) == 4


@pytest.mark.parametrize(("first", "label"), [(0, 0), (50, 3)])
def test_nor_does_a_stray_that_starts_with_the_same_image(out, first, label):
    stray = samples.images([0, *range(first + 1, first + 20)]), [label] * 20
    convert(samples.pair(range(20)), out)
    with refused("would lose") as error:
        convert(write(out, {"samples.npz": samples.npz(*stray)}), out, overwrite=True)
    samples.follow(error.value.hint, shards=2)
    assert all(map(np.array_equal, load_arrays(out), samples.pair(range(20)), strict=True))


def test_some_of_the_folders_own_shards_never_replace_all_of_them(converted):
    with refused("would lose 4 records"):
        convert(shards(converted, "train"), converted, overwrite=True)


def test_a_folder_of_batches_and_their_shards_converts_with_other_options(source):
    convert(source, source, shards=2)
    edit(shards(source)[0], lambda data: data[:100])
    convert(source, source, shards=3, validation=5, overwrite=True)
    assert verify(source, source=source).faults == []
    assert len(shards(source)) == 9


def test_a_changed_source_replaces_the_shards_in_a_folder_below_it(source):
    convert(source, source / "out")
    write(source, {"test_batch.bin": samples.rows([40])})
    convert(source, source / "out", overwrite=True)
    assert samples.record_numbers(source / "out", "test") == [40]


@pytest.mark.parametrize("options", [{"index": True}, {"compression": "gzip"}])
def test_the_refusal_names_what_would_go_and_how_to_add_a_split(source, out, tmp_path, options):
    convert(source, out, shards=2, **options)
    before = samples.manifest(out)
    added = samples.saved(tmp_path / "it's $(x).npz", samples.npz(*samples.pair([50])))
    with refused(r"train \(20 records\), test \(4 records\)\n.*deletes train, test") as error:
        convert(f"adv={added}", out)
    samples.follow(error.value.hint)
    assert samples.record_numbers(out, "adv") == [50]
    assert samples.without(samples.manifest(out)["splits"], "adv") == before["splits"]
    assert samples.manifest(out)["sidecars"].keys() >= before["sidecars"].keys()


def test_a_split_from_memory_is_added_by_way_of_another_folder(converted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with refused("another folder, say added") as error:
        convert({"adv": samples.pair([50])}, converted)
    convert({"adv": samples.pair([50])}, "added")
    samples.follow(error.value.hint)
    assert samples.record_numbers(converted, "adv") == [50]
    assert samples.record_numbers(converted) == [*samples.TRAIN]


@pytest.mark.parametrize("name", ["back.npz", "cifar.TFRecords", "data.tar.gz", "test.bin"])
def test_an_output_that_is_named_like_a_data_file_is_refused(source, tmp_path, name):
    with refused("writes a folder of TFRecord shards"):
        convert(source, tmp_path / name)
    assert not (tmp_path / name).exists()
    (tmp_path / name).mkdir()
    assert convert(source, tmp_path / name).splits["test"].records == 4


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("train", "more.bin: its images are all in the folder's train split already"),
        ("adv", "more.bin: the shards in .* already have the 2 records"),
    ],
)
def test_the_same_records_are_not_added_twice(converted, tmp_path, split, message):
    more = samples.saved(tmp_path / "more.bin", samples.rows([50, 51]))
    sources = [converted / "manifest.json", f"{split}={more}"]
    convert(sources, converted, overwrite=True)
    with refused(message):
        convert(sources, converted, overwrite=True)
    convert(sources, converted, overwrite=True, allow="copies")
    assert samples.record_numbers(converted, split)[-4:] == [50, 51, 50, 51]
