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
    with refused("--overwrite"):
        convert(source, out)
    assert contents(out) == before
    convert(source, out, overwrite=True)
    assert contents(out) == expected | MINE


def test_other_data_needs_overwrite(source, converted):
    edit(source / "test_batch.bin", lambda data: samples.flipped(data, -1))
    with refused("--overwrite"):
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
