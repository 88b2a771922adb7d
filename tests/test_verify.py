"""verify on our own shards."""

import gzip
import json
import shutil

import pytest

import samples
from cifar2tfrecord import convert, verify
from samples import RECORD_BYTES as SIZE
from samples import edit, findings, flipped, shards


def places(result):
    return [(fault.file, fault.record, fault.offset) for fault in result.faults]


def test_sound_output_passes_however_it_is_named(converted, source):
    for path in converted, str(converted), shards(converted), [*converted.iterdir()]:
        result = verify(path, source=source)
        assert (result.faults, result.unchecked) == ([], [])
        assert [(s.name, s.records, s.official) for s in result.splits] == [
            ("train", 20, None),
            ("test", 4, None),
        ]


def test_a_failed_result_is_false(converted):
    assert verify(converted)
    assert not verify(converted / "nowhere")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: data[:-SIZE], "record 9, offset 28170: ends after 9 of the manifest's 10"),
        (
            lambda data: data[: SIZE + 5],
            "record 1, offset 3130: the file ends 5 bytes into a header",
        ),
        (lambda data: data[:-1], "3,129 bytes into a 3,130-byte record"),
        (lambda data: data + b"\0", "record 10, offset 31300: the file ends 1 byte into"),
        (lambda data: data + data[:SIZE], "record 10, offset 31300: goes on past the 10 records"),
        (lambda data: data[SIZE:] + data[:SIZE], "changed or reordered"),
        (lambda data: gzip.compress(data)[:-3], "gzip data is cut short"),
        (lambda data: flipped(gzip.compress(data), -6), "gzip data is damaged"),
        (lambda data: gzip.compress(data) + b"\0", "follows the first gzip member"),
        (lambda data: gzip.compress(data[:SIZE]) + gzip.compress(data[SIZE:]), "first gzip member"),
        (lambda data: b"\xff" * 100, "is not a TFRecord file"),
        (lambda data: b"<html>", "it looks like a web page"),
    ],
)
def test_damage_fails_and_names_the_file(converted, damage, message):
    shard = shards(converted, "train")[0]
    edit(shard, damage)
    result = verify(converted)
    assert message in findings(result)
    assert [fault.file for fault in result.faults] == [str(shard)]
    assert [split.ok for split in result.splits] == [False, True]


@pytest.mark.parametrize("field", [0, 7, 9, 12, 500, SIZE - 5, SIZE - 1])
def test_a_flipped_bit_in_any_field_is_placed_in_every_shard(converted, field):
    for shard in shards(converted):
        edit(shard, lambda data: flipped(data, SIZE + field))
    assert sorted(places(verify(converted))) == [
        (str(shard), 1, SIZE) for shard in shards(converted)
    ]


def test_faults_deep_in_a_long_shard_are_placed_up_to_a_limit(tmp_path, out):
    convert(samples.saved(tmp_path / "a.bin", samples.rows(range(2000))), out, shards=1)
    [shard] = shards(out)
    damaged = range(330, 2000, 150)
    for record in damaged:
        edit(shard, lambda data, record=record: flipped(data, record * SIZE + 99))
    result = verify(out)
    assert places(result) == [(str(shard), record, record * SIZE) for record in damaged[:10]]
    assert "the rest was not read" in result.faults[-1].message


def test_swapped_shards_fail(converted):
    first, second = shards(converted, "train")
    samples.write(converted, {first.name: second.read_bytes(), second.name: first.read_bytes()})
    assert findings(verify(converted)).count("shards were swapped") == 2


@pytest.mark.parametrize("keep_manifest", [True, False])
@pytest.mark.parametrize("victim", [0, -1])
def test_a_deleted_shard_fails_though_no_pattern_names_it(converted, keep_manifest, victim):
    gone = shards(converted)[victim]
    gone.unlink()
    if not keep_manifest:
        (converted / "manifest.json").unlink()
    assert findings(verify(shards(converted))) == f"{gone}: the shard is missing"


@pytest.mark.parametrize("keep_manifest", [True, False])
@pytest.mark.parametrize(
    "name", ["train-00000-of-00001.tfrecords", "train-00002-of-00002.tfrecords"]
)
def test_a_stale_shard_fails(converted, keep_manifest, name):
    shutil.copy(shards(converted)[0], converted / name)
    if not keep_manifest:
        (converted / "manifest.json").unlink()
    for path in converted, shards(converted):
        assert [fault.file for fault in verify(path).faults] == [str(converted / name)]


def test_one_shard_alone_passes_and_the_rest_are_called_unchecked(converted, source):
    result = verify(shards(converted, "train")[1], source=source)
    assert result.ok
    assert result.unchecked == [f"the contents of 3 other shards in {converted}"]


def test_a_changed_index_fails(source, out):
    convert(source, out, index=True)
    edit(next((out / "index").iterdir()), lambda text: text.replace(b"0 ", b"1 "))
    assert ".idx: does not match its digest" in findings(verify(out))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "is not a valid manifest"),
        (lambda text: b"", "is not a valid manifest"),
        (lambda text: b"[" * 100_000, "is not a valid manifest"),
        (lambda text: text + b" " * (16 << 20), "the limit of 16 MiB"),
        (lambda text: text.replace(b'format": 1', b'format": 3'), "has format 3"),
        (lambda text: text.replace(b'"train-', b'"../train-'), "not the name of one of our files"),
        (lambda text: text.replace(b"class 3", b"class x"), "has changed since it was written"),
    ],
)
def test_a_bad_manifest_fails(converted, change, message):
    edit(converted / "manifest.json", change)
    [fault] = verify(converted).faults
    assert fault.file == str(converted / "manifest.json")
    assert message in fault.message


def test_another_programs_manifest_is_ignored(converted):
    (converted / "manifest.json").write_text(json.dumps({"name": "an app"}))
    result = verify(converted)
    assert result.ok
    assert "there is no manifest" in result.unchecked[0]


def test_several_folders_are_each_checked(converted, source, tmp_path):
    convert(source, tmp_path / "second", compression="gzip")
    shards(tmp_path / "second")[0].unlink()
    result = verify([converted, tmp_path / "second"])
    assert [split.ok for split in result.splits] == [True, True, True, False]


def test_a_folder_without_shards_fails(source):
    assert "holds no shards; it has batches.meta.txt" in findings(verify(source))


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (0, "label is 4 (class 4), and the source has 5 (class 5)"),
        (1 + 2048 + 32 * 3 + 4, "the pixel in row 3, column 4 is"),
    ],
)
def test_source_finds_one_changed_byte(source, out, at, message):
    convert(source, out, shards=1, validation=10)
    edit(source / "data_batch_4.bin", lambda data: flipped(data, 3073 + at))
    result = verify(out, source=source)
    assert places(result) == [(str(shards(out, "validation")[0]), 3, 3 * SIZE)]
    assert message in findings(result)


def test_source_finds_lost_and_added_records(source, out, tmp_path):
    batches = sorted(source.glob("data_*"))
    convert(batches[:4], out)
    assert "has 16 train records, and the source has 20" in findings(verify(out, source=source))
    assert "has 0 test records, and the source has 4" in findings(verify(out, source=source))
    assert "has 16 train records, and the source has 12" in findings(
        verify(out, source=batches[:3])
    )
