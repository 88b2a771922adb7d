"""What convert writes."""

import gzip
import shutil
import zlib

import numpy as np
import pytest
import xxhash

import judge
import samples
from cifar2tfrecord import convert
from samples import RECORD_BYTES, TEST, TRAIN, contents, manifest, refused, shards


@pytest.mark.parametrize(("classes", "coarse"), [(10, None), (256, None), (100, 20), (256, 200)])
def test_bytes_equal_tensorflows(tmp_path, out, classes, coarse):
    batch = samples.saved(tmp_path / "mine.bin", samples.rows(range(600), classes, coarse))
    convert(batch, out, shards=1)
    theirs = judge.write(tmp_path / "theirs", judge.examples(range(600), classes, coarse))
    assert shards(out)[0].read_bytes() == theirs.read_bytes()


def test_a_known_pixel_lands_in_its_place(tmp_path, out):
    row = bytearray(3073)
    row[0], row[1 + 1024 * 2 + 32 * 5 + 9] = 7, 200  # blue, row 5, column 9
    convert(samples.saved(tmp_path / "one.bin", row), out)
    images, labels = judge.read(shards(out))
    assert np.argwhere(images).tolist() == [[0, 5, 9, 2]]
    assert (images.max(), labels.tolist()) == (200, [7])


def test_cifar100s_label_is_the_fine_one(tmp_path, out):
    convert(samples.saved(tmp_path / "train.bin", bytes([4, 87]) + bytes(3072)), out)
    assert judge.read(shards(out))[1].tolist() == [87]
    assert judge.read(shards(out), label="coarse_label")[1].tolist() == [4]


def test_shards_are_contiguous_even_and_never_empty(source, out):
    result = convert(source, out)
    assert [path.name for path in shards(out)] == [
        *(f"test-0000{number}-of-00004.tfrecords" for number in range(4)),
        *(f"train-0000{number}-of-00008.tfrecords" for number in range(8)),
    ]
    assert {path.stat().st_size / RECORD_BYTES for path in shards(out, "train")} == {2, 3}
    for split, numbers in ("train", TRAIN), ("test", TEST):
        images, labels = judge.read(result.splits[split].files)
        assert np.array_equal(images, samples.images(numbers))
        assert np.array_equal(labels, samples.labels(numbers))
        assert result.splits[split].records == len(numbers)


def test_validation_is_the_end_of_train(source, out):
    convert(source, out, validation=6)
    assert np.array_equal(judge.read(shards(out, "train"))[0], samples.images(range(14)))
    assert np.array_equal(judge.read(shards(out, "validation"))[0], samples.images(range(14, 20)))


def test_the_manifest_has_names_counts_and_digests(converted):
    written = manifest(converted)
    assert written["cifar2tfrecord_format"] == 1
    assert written["class_names"] == {"label": samples.names()}
    assert written["splits"]["train"] == [
        {"file": path.name, "records": 10, "xxh3_128": xxhash.xxh3_128_hexdigest(path.read_bytes())}
        for path in shards(converted, "train")
    ]


def test_output_does_not_depend_on_where_it_is_made(source, tmp_path, expected):
    convert(shutil.move(source, tmp_path / "elsewhere"), tmp_path / "a" / "b")
    assert contents(tmp_path / "a" / "b") == expected


def test_gzip_is_one_member_with_no_time_stamp(source, out, expected):
    convert(source, out, compression="gzip")
    for path in shards(out):
        data, inflater = path.read_bytes(), zlib.decompressobj(31)
        assert inflater.decompress(data) == gzip.decompress(data) == expected[path.stem]
        assert data[3:8] == bytes(5)
    assert np.array_equal(judge.read(shards(out, "train"), "GZIP")[0], samples.images(TRAIN))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shards": 0}, "expected 1 to 10,000"),
        ({"shards": 10_001}, "expected 1 to 10,000"),
        ({"validation": 20}, "cannot hold out 20 of 20"),
        ({"validation": -1}, "validation is -1, expected at least 0"),
        ({"compression": "zip"}, "expected 'none' or 'gzip'"),
        ({"compression": "gzip", "index": True}, "cannot seek"),
    ],
)
def test_impossible_options_are_refused(source, out, options, message):
    with refused(message):
        convert(source, out, **options)
    assert not out.exists()


def test_progress_is_reported_and_nothing_is_printed(source, out, capfd):
    calls = []
    convert(source, out, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert calls[-1] == (24, 24)
    assert capfd.readouterr() == ("", "")
