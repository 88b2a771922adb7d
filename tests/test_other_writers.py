"""Shards that we did not write, with no manifest."""

import itertools
import struct

import numpy as np
import pytest

import forms
import judge
import samples
from cifar2tfrecord import convert, load_arrays, verify
from samples import TEST, TRAIN, findings

IMAGE = bytes(3072)
UNPACKED_LABEL = b"\n\r\n\x05label\x12\x04\x1a\x02\x08"

STYLES = {
    "deterministic": lambda image, label: judge.example(image_raw=image, label=label),
    "label first": lambda image, label: judge.in_key_order(label=label, image_raw=image),
    "more features": lambda image, label: judge.example(
        image_raw=image, label=label, id=b"x" * label, depth=3
    ),
    "unpacked": lambda image, label: (
        judge.example(image_raw=image) + b"\n\x0f" + UNPACKED_LABEL + bytes([label])
    ),
}


def records(numbers, style, pixels=samples.images):
    pairs = zip(pixels(numbers), samples.labels(numbers).tolist(), strict=True)
    return [STYLES[style](image.tobytes(), label) for image, label in pairs]


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
@pytest.mark.parametrize("style", STYLES)
def test_any_encoding_of_our_schema_passes(out, source, style, compression):
    train = judge.write(out / "train.data", records(TRAIN[:15], style), compression)
    judge.write(out / "val.data", records(TRAIN[15:], style), compression)
    judge.write(out / "eval.data", records(TEST, style), compression)
    result = verify(out, source=source)
    assert result.faults == []
    assert "there is no manifest" in result.unchecked[0]
    for ours, theirs in zip(load_arrays(out), judge.read([train], compression), strict=True):
        assert np.array_equal(ours, theirs)


def test_every_key_order_and_label_width_in_one_file(out):
    payloads = []
    for fine, coarse in itertools.product([5, 200], [6, 128]):
        values = {"image_raw": bytes([fine]) * 3072, "label": fine, "coarse_label": coarse}
        payloads += [
            judge.in_key_order(**dict(order)) for order in itertools.permutations(values.items())
        ]
    path = judge.write(out / "a.tfrecords", payloads)
    for key in "label", "coarse_label":
        for ours, theirs in zip(
            load_arrays(path, label=key), judge.read([path], label=key), strict=True
        ):
            assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (judge.example(image=IMAGE, label=1), "has no image_raw; it has image, label"),
        (judge.example(image_raw=IMAGE, lapel=1), "has no label; it has image_raw, lapel"),
        (judge.example(image_raw=bytes(784), label=1), "image_raw has 784 bytes, expected 3,072"),
        (judge.example(image_raw=IMAGE, label=256), "label is 256, expected 0 to 255"),
        (judge.example(image_raw=IMAGE, label=-1), "label is -1"),
        (
            judge.example(image_raw=IMAGE, label=[1, 1]),
            "label is int64_list[2], expected int64_list[1]",
        ),
        (judge.example(image_raw=IMAGE, label=1.0), "label is float_list[1]"),
        (judge.example(image_raw=IMAGE, label=1)[:-1] + b"\x81", "not a tf.train.Example"),
        (b"", "it has nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_schema_is_described(out, payload, message):
    [fault] = verify(judge.write(out / "a.tfrecords", [*judge.examples([0]), payload])).faults
    assert (fault.record, fault.offset) == (1, samples.RECORD_BYTES)
    assert message in fault.message
    assert "read_and_decode needs" in fault.hint


def test_a_label_past_the_manifests_classes_fails(converted):
    judge.write(samples.shards(converted)[0], judge.examples([0, 1], classes=11))
    assert "record 1, offset 3130: label is 10, expected 0 to 9" in findings(verify(converted))


def test_planes_fail_against_the_source(out, source):
    path = judge.write(out / "train.tfrecords", records(TRAIN, "deterministic", samples.planes))
    assert "stored as planes" in findings(verify(path, source=source))


def test_a_sound_header_with_a_huge_length_is_refused(out):
    path = judge.write(out / "a.tfrecords", [bytes(17 << 20)])
    samples.edit(path, lambda data: data[:100])
    assert "declares 17,825,792 bytes; the limit is" in findings(verify(path))


def test_junk_is_not_trusted_for_a_length(tmp_path):
    junk = samples.saved(tmp_path / "a.tfrecords", struct.pack("<QI", 1 << 60, 0) * 10)
    assert "is not a TFRecord file" in findings(verify(junk))


def test_shards_numbered_from_one_pass(out):
    for number in 1, 2:
        judge.write(out / f"train-{number}-of-2", judge.examples([number]))
    assert verify(out).ok


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("mine.tfrecords", "train"),
        ("test_run-train.tfrecords", "train"),
        ("cifar10_Test.tfrecord-00000-of-00001", "test"),
        ("valid.tfrec", "validation"),
    ],
)
def test_a_files_name_gives_its_split(out, name, split):
    judge.write(out / name, judge.examples([0]))
    assert [found.name for found in verify(out).splits] == [split]


@pytest.mark.parametrize("form", [forms.tfds, forms.slim, forms.estimator, forms.tutorial])
def test_verify_fails_what_the_parser_cannot_read_and_its_hint_mends_it(tmp_path, out, form):
    folder = samples.write(tmp_path / "theirs", form({"test": samples.pair(TEST)}, samples.names()))
    [fault] = verify(folder).faults
    assert "has no image_raw" in fault.message
    convert(samples.hinted_sources(fault), out)
    assert np.array_equal(judge.read(samples.shards(out, "test"))[0], samples.images(TEST))


def test_raw_bytes_that_show_no_order_need_it_stated(tmp_path, out):
    noise = np.random.default_rng(0).integers(0, 256, (9, 32, 32, 3), np.uint8)
    folder = samples.write(
        tmp_path / "a", forms.estimator({"train": (noise, np.arange(9))}, "abcdefghi")
    )
    with samples.refused('pixels="planes" or pixels="interleaved"'):
        convert(folder, out)
    convert(folder, out, pixels="planes")
    assert np.array_equal(load_arrays(out)[0], noise)
    assert verify(out, source=folder).ok


def test_records_of_more_layouts_than_are_learnt_are_read(out):
    images, labels = samples.pair(range(300), 256)
    pairs = enumerate(zip(images, labels.tolist(), strict=True))
    path = judge.write(
        out / "a.tfrecords",
        [
            judge.example(a=b"x" * n, b=n * 999, c=0.5, image_raw=x.tobytes(), label=y)
            for n, (x, y) in pairs
        ],
    )
    assert all(map(np.array_equal, load_arrays(path), (images, labels), strict=True))


@pytest.mark.parametrize(
    ("damaged", "wrong", "reported"),
    [([3], 400, [3, 400]), ([0, 2, 511, 512], 513, [0, 2, 511, 512, 513]), ([400], 3, [3])],
)
def test_damage_does_not_hide_a_wrong_label_near_it(out, damaged, wrong, reported):
    labels = [-1 if record == wrong else 1 for record in range(600)]
    path = judge.write(out / "a", [judge.example(image_raw=IMAGE, label=y) for y in labels])
    for record in damaged:
        at = record * samples.RECORD_BYTES + 99
        samples.edit(path, lambda data, at=at: samples.flipped(data, at))
    assert [fault.record for fault in verify(path).faults] == reported


def test_a_zeroed_block_is_placed_at_its_first_record_without_a_manifest(out):
    path = judge.write(out / "train.tfrecords", judge.examples(range(20)))
    samples.edit(path, lambda data: data[:4096] + bytes(4096) + data[8192:])
    with samples.refused("record 1, offset 3130: the record's data"):
        load_arrays(path)


def test_a_label_past_255_is_not_taken_for_the_wide_one_before_it(out):
    payloads = [judge.example(image_raw=IMAGE, label=label) for label in (200, 200 + 128)]
    assert "record 1, offset 3131: label is 328" in findings(
        verify(judge.write(out / "a", payloads))
    )
