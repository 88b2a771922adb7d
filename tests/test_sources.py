"""Folders and named files, as users have them."""

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, load_arrays
from cifar2tfrecord.sources import listing
from samples import (
    cifar10_files,
    cifar100_files,
    contents,
    inside,
    packed,
    refused,
    rows,
    saved,
    without,
    write,
)

FILES = cifar10_files()
LITTER = {
    ".DS_Store": b"x",
    "Thumbs.db": b"x",
    "._data_batch_1.bin": b"x",
    "data_batch_1 (1).bin": FILES["data_batch_1.bin"],
    "readme.html": b"<html>",
    "test": b"#!/bin/sh",
}


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(inside("data/cifar-10-batches-bin", FILES), id="a folder above"),
        pytest.param({name.upper(): content for name, content in FILES.items()}, id="upper case"),
        pytest.param(FILES | LITTER, id="litter"),
        pytest.param(
            inside("a", FILES) | inside("__MACOSX/a", FILES) | inside(".Trash-0", FILES),
            id="copies",
        ),
        pytest.param({"cifar-10-binary.tar.gz": packed(FILES, "tar.gz")}, id="only the archive"),
        pytest.param(
            inside("a", FILES) | {"cifar-10-binary.tar.gz": packed({}, "tar.gz")}, id="archive too"
        ),
    ],
)
def test_untidy_folders_give_the_same_output(tmp_path, out, expected, files):
    source = write(tmp_path / "source", files)
    convert(source, out)
    assert contents(out) == expected
    assert contents(source) == files


def test_every_file_of_the_folder_can_be_named(tmp_path, out, expected):
    source = write(tmp_path / "source", FILES | {"readme.html": b"<html>"})
    convert(sorted(source.iterdir(), reverse=True), out)
    assert contents(out) == expected


def test_named_files_split_by_name_in_natural_order(tmp_path):
    files = {"part10.bin": rows([2]), "My_TEST.bin": rows([3]), "part9.bin": rows([0, 1])}
    paths = [write(tmp_path / "test-run-3", files) / name for name in files]
    assert np.array_equal(load_arrays(paths, "train")[0], samples.images([0, 1, 2]))
    assert np.array_equal(load_arrays(paths, "test")[0], samples.images([3]))


@pytest.mark.parametrize("name", samples.BATCHES)
def test_a_missing_batch_is_refused_with_a_command_that_works(source, out, name):
    (source / f"{name}.bin").unlink()
    with refused(f"lacks {name}.bin") as error:
        convert(source, out)
    named = samples.hinted_sources(error.value)
    assert sum(split.records for split in convert(named, out).splits.values()) == 20


def test_batches_past_the_fifth_are_not_dropped(source, out):
    write(source, {"data_batch_7.bin": rows([31])})
    with refused(r"lacks data_batch_6\.bin"):
        convert(source, out)
    write(source, {"data_batch_6.bin": rows([30])})
    assert np.array_equal(load_arrays(source)[0], samples.images([*range(20), 30, 31]))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is empty"),
        ({"notes.txt": b"x"}, "no images that can be read, only notes.txt"),
        ({"data_batch_1.mat": b"MATLAB 5.0"}, "the MATLAB edition"),
        ({"a.tfrecords": b"x"}, "a.tfrecords, record 0"),
        (inside("a", FILES) | inside("b", cifar100_files()), r"2 data sets: .*\Wa .*\Wb "),
        (
            inside("a", FILES) | {"cifar-100-binary.tar.gz": packed(cifar100_files(), "tar.gz")},
            "2 data sets",
        ),
        (without(cifar100_files(), "train.bin"), "lacks train.bin"),
        (FILES | {"data_batch_2.bin": b""}, "data_batch_2.bin: looks like an empty file"),
        (FILES | {"test_batch.bin": b"<!DOCTYPE html>".ljust(3073)}, "looks like a web page"),
        (FILES | {"data_batch_3.bin": rows(range(3))[:7270]}, r"3.bin, record 2: .*1,124 of 3,073"),
        (FILES | {"data_batch_3.bin": rows(range(3))[:3074]}, r"3.bin, record 1: .*1 of 3,073"),
        (cifar100_files() | {"test.bin": bytes(5000)}, "record 1: .*of 3,074"),
        (
            FILES | {"test_batch.bin": rows(range(300)) + rows([1], 11)},
            "record 300: label is 10, expected 0 to 9",
        ),
        (
            cifar100_files() | {"test.bin": rows([1], 100, 21) + rows([14], 100, 81)},
            "record 1: coarse_label is 20",
        ),
    ],
)
def test_a_bad_folder_is_explained_and_leaves_nothing(tmp_path, out, files, message):
    with refused(message):
        convert(write(tmp_path / "source", files), out / "deeper")
    assert not out.exists()


def test_bad_paths_are_explained(source, tmp_path):
    batch = source / "data_batch_1.bin"
    renamed = cifar10_files() | {"batches.meta.txt": samples.lines(samples.names()[::-1])}
    other = write(tmp_path / "other", renamed) / "data_batch_2.bin"
    for paths, message in (
        (tmp_path / "nowhere", "does not exist"),
        ([], "no path was given"),
        ([source, batch], "named twice"),
        ([batch, batch], "named twice"),
        ([batch, other], "has other class names than"),
        (source / "batches.meta.txt", "holds no images"),
        (saved(tmp_path / "a.mat", b"MATLAB 5.0 MAT-file"), "the MATLAB edition"),
        (saved(tmp_path / "cifar-10-binary.tar.gz", b"\n<html>"), "looks like a web page"),
    ):
        with refused(message):
            convert(paths, tmp_path / "new")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("labels.csv", b"id,label\n1,frog\n", "text"),
        ("data.h5", b"\x89HDF\r\n\x1a\n".ljust(5000), "an HDF5 file"),
        ("cat.jpg", b"\xff\xd8\xff\xe0".ljust(900), "a JPEG picture"),
        ("mine.dat", bytes(range(256)) * 20, "no other known format"),
    ],
    ids=["csv", "hdf5", "jpeg", "unknown"],
)
def test_a_download_is_blamed_only_with_evidence(tmp_path, out, name, content, kind):
    with refused(kind) as error:
        convert(saved(tmp_path / name, content), out)
    assert "download" not in error.value.hint


def test_a_text_file_called_batches_meta_is_read(source, out, expected):
    (source / "batches.meta.txt").rename(source / "batches.meta")
    convert(source, out)
    assert contents(out) == expected


@pytest.mark.parametrize("classes", [2, 129, 256])
def test_the_names_file_decides_the_class_count(tmp_path, out, classes):
    source = write(tmp_path / "source", cifar10_files(per_batch=7, classes=classes))
    assert convert(source, out).class_names == {"label": samples.names(classes)}
    assert np.array_equal(load_arrays(out)[1], samples.labels(range(35), classes))


def test_row_size_decides_the_layout(tmp_path, out):
    source = write(
        tmp_path / "source", cifar100_files() | {"train.bin": rows(range(5)), "test.bin": rows([5])}
    )
    assert list(convert(source, out).class_names) == ["label"]
    assert np.array_equal(load_arrays(out)[0], samples.images(range(5)))


def test_a_size_that_fits_both_layouts_needs_a_names_file(tmp_path):
    batch = saved(tmp_path / "mine.bin", bytes(3073 * 3074).replace(bytes(2), b"\0\1"))
    with refused("fits both"):
        load_arrays(batch)
    write(tmp_path, {"fine_label_names.txt": b"a\nb"})
    assert len(load_arrays(batch, allow=["blank", "scrambled"])[1]) == 3074
    write(tmp_path, {"coarse_label_names.txt": b"a\nb"})
    assert len(load_arrays(batch, allow=["blank", "scrambled"])[1]) == 3073


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08", b"\x80\x02}"])
def test_rows_that_start_like_another_format_are_still_rows(tmp_path, start):
    assert load_arrays(saved(tmp_path / "mine.bin", start.ljust(3073)))[1].tolist() == [start[0]]


def test_a_search_stops_at_its_limit(tmp_path, out, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FOLDER_ENTRIES", 3)
    with refused("more than 3 entries"):
        convert(write(tmp_path / "source", dict.fromkeys("abcd", b"")), out)
