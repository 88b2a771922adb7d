"""Data that is probably wrong, and unusual data that is not. test_real_checks.py has the rest."""

import hashlib
import json
from functools import partial

import numpy as np
import pytest

import forms
import samples
from cifar2tfrecord import convert, inspect, load_arrays, load_batches, verify
from samples import TEST, TRAIN, lines, pair, record_numbers, refused, rows, run, write

IMAGES, LABELS = pair(TRAIN)
SORTED = samples.pictures(200), np.arange(200) // 20


def with_zero_tail():
    return {"a.bin": rows(range(30)) + bytes(30 * 3073)}


def with_heading(heading):
    return samples.cifar10_files() | {"batches.meta.txt": lines([heading, *"abcdefghij"])}


WRONG = {
    "zero tail": ("blank", with_zero_tail(), "a.bin, record 30: 30 images in a row .* 30 to 59"),
    "test is a batch": (
        "overlap",
        samples.cifar10_files() | {"test_batch.bin": rows(range(16, 20))},
        "test_batch.bin, record 0: 4 of the 4 test images .*data_batch_5.bin, record 0",
    ),
    "a fifth leaks": (
        "overlap",
        forms.rows(
            {"train": pair(range(9)), "val": pair(range(4, 29)), "test": pair([40])},
            samples.names(),
        ),
        "val.bin, record 0: 5 of the 25 validation images",
    ),
    "interleaved rows": (
        "scrambled",
        {"a.bin": np.column_stack([LABELS, IMAGES.reshape(-1, 3072)]).astype("u1").tobytes()},
        "a.bin: the images are scrambled(?s:.*)pixels=.interleaved",
    ),
    "reshaped planes": (
        "scrambled",
        {"a.npz": samples.npz(x=samples.planes(TRAIN).reshape(-1, 32, 32, 3), y=LABELS)},
        "scrambled(?s:.*)pixels=.planes",
    ),
    "floats cast to bytes": (
        "blank",
        {"a.npz": samples.npz(x=(IMAGES / 255).astype(np.uint8), y=LABELS)},
        "x.npy: no pixel is above 1(?s:.*)cast to bytes",
    ),
    "name": ("heading", with_heading("name"), "batches.meta.txt: .*'name', looks like a heading"),
    "comment": ("heading", with_heading("# CIFAR-10 classes"), "no record has the last, 'j'"),
}


@pytest.mark.parametrize(("check", "files", "message"), WRONG.values(), ids=WRONG)
def test_wrong_data_is_refused_described_and_can_be_allowed(tmp_path, out, check, files, message):
    source = write(tmp_path / "source", files)
    with refused(message) as error:
        convert(source, out)
    assert (error.value.check, out.exists()) == (check, False)
    assert error.value.hint.endswith(f'allow="{check}"')
    assert inspect(source).warnings == [error.value.finding]

    assert run("convert", source, out, "--shards", 1, "--allow", check).returncode == 0
    assert verify(out, source=source).faults == []
    convert(out, tmp_path / "resharded", shards=3)

    samples.forget_choices(out)
    assert [fault.check for fault in verify(out).faults] == [check]
    assert verify(out, allow=[check]).ok
    assert len(load_arrays(out)[0]) > 0


@pytest.mark.parametrize("case", ["zero tail", "interleaved rows"])
@pytest.mark.parametrize("load", [load_arrays, load_batches])
def test_loaders_refuse_a_damaged_or_scrambled_source(tmp_path, case, load):
    check, files, message = WRONG[case]
    with refused(message):
        load(write(tmp_path / "source", files))
    load(tmp_path / "source", allow=check)


@pytest.mark.parametrize("form", [forms.rows, forms.pickles, forms.npy_files, forms.our_schema])
def test_a_stated_order_is_read_rightly(tmp_path, out, form):
    """Each form is given images that leave the other order's bytes in it."""
    is_planar = form in (forms.rows, forms.pickles)
    wrong = (
        IMAGES.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        if is_planar
        else forms.as_planes(IMAGES).reshape(IMAGES.shape)
    )
    source = write(
        tmp_path / "source",
        form({"train": (wrong, LABELS), "test": (wrong[:1], LABELS[:1])}, samples.names()),
    )
    order = "interleaved" if is_planar else "planes"
    with refused(f'pixels="{order}"'):
        convert(source, out, allow="overlap")
    convert(source, out, pixels=order, allow="overlap")
    assert record_numbers(out) == list(TRAIN)
    assert verify(out, source=source).ok


def test_one_scrambled_file_among_sound_ones_is_named(tmp_path, out):
    files = {"a1.bin": WRONG["interleaved rows"][1]["a.bin"], "a2.bin": rows(range(30, 70))}
    with refused("a1.bin: the images are scrambled"):
        convert(write(tmp_path / "source", files), out)


def joined(scrambled):
    """1,600 pictures, of which a range was reshaped from planes."""
    images = samples.pictures(1600)
    images[scrambled] = forms.as_planes(images[scrambled]).reshape(-1, 32, 32, 3)
    return images, np.arange(1600) % 10


@pytest.mark.parametrize(
    "scrambled",
    [slice(20, None), slice(600, 1150), slice(1580, None), slice(100), slice(1560)],
)
@pytest.mark.parametrize("pixels", [None, "planes"])
def test_a_partly_scrambled_file_is_refused_in_either_order(out, scrambled, pixels):
    for job in load_arrays, partial(convert, out=out, shards=3):
        with refused("scrambled, while others are not") as error:
            job(joined(scrambled), pixels=pixels)
        assert (error.value.record in range(1600)[scrambled]) == (pixels is None)
        assert "pixels=" not in error.value.hint


@pytest.mark.parametrize("scrambled", [slice(1560, None), slice(200, 1200)])
def test_short_shards_in_two_orders_are_refused_and_a_scrambled_one_is_named(out, scrambled):
    convert(joined(scrambled), out, shards=40, allow="scrambled")
    (out / "manifest.json").unlink()
    first = verify(out).faults[0]
    assert first.file.endswith(f"train-{scrambled.start // 40:05}-of-00040.tfrecords")
    assert (first.check, "convert it alone" in first.hint) == ("scrambled", True)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_verify_finds_scrambled_images_far_into_a_shard_of_unknown_length(out, compression):
    convert(joined(slice(900, None)), out, shards=1, compression=compression, allow="scrambled")
    assert verify(out).ok
    (out / "manifest.json").unlink()
    [fault] = verify(out).faults
    assert (fault.check, fault.record >= 900) == ("scrambled", True)


def test_a_long_scrambled_file_that_starts_with_noise_gets_the_hint_that_repairs_it():
    images, labels = joined(slice(None))
    images[:300] = np.random.default_rng(0).integers(256, size=images[:300].shape)
    with refused('scrambled(?s:.*)pixels="planes"'):
        load_arrays((images, labels))
    repaired, _ = load_arrays((images, labels), pixels="planes")
    assert np.array_equal(repaired[300:], samples.pictures(1600)[300:])


def test_a_run_of_fine_patterns_that_is_smoother_in_another_order_passes():
    assert inspect(pair(range(174))).warnings == []


@pytest.mark.parametrize("axis", [1, 2])
def test_a_class_of_stripes_that_repeat_every_three_pixels_passes(out, axis):
    random = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * np.arange(32)[:, None] / 3 + random.uniform(0, 7, (99, 1, 1, 1)))
    stripes = 128 + wave * random.integers(-120, 120, (99, 1, 1, 3)) * np.ones((32, 1, 1))
    images = np.concatenate([samples.pictures(701), stripes.swapaxes(axis, 2).astype(np.uint8)])
    convert((images, np.arange(800) // 701), out, shards=2)
    assert verify(out).faults == []


def test_single_odd_images_in_a_long_file_pass():
    assert inspect(joined(slice(3, None, 4))).warnings == []


def test_a_tail_of_sorted_data_is_refused_and_stratify_balances_it(out):
    with refused("validation has 20 records of class 9 and train has 0(?s:.*)stratify=True"):
        convert(SORTED, out, validation=20)
    with refused("chance would put about"):
        convert((SORTED[0], SORTED[1] // 5), out, validation=50)
    convert(SORTED, out, validation=25, stratify=True, shards=3)
    held = [n for n in range(200) if n % 20 >= (17 if n < 100 else 18)]
    assert np.array_equal(load_arrays(out, "validation")[0], SORTED[0][held])
    assert np.array_equal(load_arrays(out)[0], np.delete(SORTED[0], held, axis=0))
    assert verify(out, source=SORTED).faults == []
    assert not verify(out, source=(SORTED[0][::-1], SORTED[1])).ok


def test_a_validation_split_of_ones_own_may_have_a_class_that_train_lacks(out):
    source = {
        "train": (SORTED[0][:180], SORTED[1][:180]),
        "validation": (SORTED[0][180:], SORTED[1][180:]),
    }
    convert(source, out)
    assert verify(out, source=source).faults == []


def test_the_records_that_rounding_leaves_go_to_the_classes_that_lost_most(out):
    convert((SORTED[0][:100], [0] * 11 + [1] * 38 + [2] * 51), out, validation=10, stratify=True)
    assert np.bincount(load_arrays(out, "validation")[1]).tolist() == [1, 4, 5]


def test_a_tail_that_oversampling_leaks_into_is_refused(out):
    with refused("10 of the 10 validation images are also in train"):
        convert(pair([*TRAIN, *TRAIN]), out, validation=10)


def test_labels_from_1_are_remarked_on(tmp_path, out):
    source = write(tmp_path / "a", {"a.npz": samples.npz(x=IMAGES, y=LABELS + 1)})
    assert "Classes with no records: 0\n" in run("convert", source, out).stdout
    with refused("label is 10, expected 0 to 9(?s:.*)count from 1"):
        convert(source, out, class_names=samples.names())


NOISE = np.random.default_rng(0).integers(0, 256, (300, 32, 32, 3), np.uint8)
PICTURES, CLASSES = samples.pictures(300), np.arange(300) % 10
FEW_BLACK = np.where(np.arange(300)[:, None, None, None] % 150 < 12, 0, PICTURES)
OFFICIAL_NAMES = "airplane automobile bird cat deer dog frog horse ship truck"


def divided(images, labels=CLASSES):
    return {"train": (images[:150], labels[:150]), "test": (images[150:], labels[150:])}


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(divided(NOISE), id="noise"),
        pytest.param(divided(PICTURES[..., :1].repeat(3, axis=3)), id="grey"),
        pytest.param(divided(NOISE[:, :1, :1].repeat(32, 1).repeat(32, 2)), id="flat colours"),
        pytest.param(divided(FEW_BLACK), id="a few black"),
        pytest.param(divided(PICTURES[[*range(297), 0, 1, 200]]), id="a few repeated"),
        pytest.param(pair([*TRAIN] * 8), id="oversampled"),
        pytest.param(divided(PICTURES, CLASSES % 9), id="the last class left out"),
        pytest.param(
            {"train": pair(TEST), "validation": (PICTURES, CLASSES // 9)}, id="own validation"
        ),
    ],
)
def test_unusual_data_needs_no_flag(out, source):
    convert(source, out, class_names=OFFICIAL_NAMES.split())
    assert verify(out, source=source).faults == []
    assert samples.manifest(out)["cifar2tfrecord_format"] == 1


def test_inspect_counts_duplicates_and_conflicts(tmp_path):
    arrays = {
        "x_train": samples.images([0, 1, 1, 2, 2]),
        "y_train": [0, 1, 1, 2, 3],
        "x_test": samples.images([0, 1, 5]),
        "y_test": [0, 4, 5],
    }
    path = samples.saved(tmp_path / "a.npz", samples.npz(**arrays))
    splits = json.loads(run("inspect", path, "--json").stdout)["splits"]
    assert splits["train"]["duplicates"] == {"within": 2, "across": {}, "conflicting": 1}
    assert splits["test"]["duplicates"] == {"within": 0, "across": {"train": 2}, "conflicting": 1}


def test_other_data_is_not_official(converted):
    result = run("verify", converted, "--official")
    assert (result.returncode, run("verify", converted).returncode) == (1, 0)
    assert "train is not an official split" in result.stderr


def test_grey_textures_convert_as_they_are(third_party, out):
    convert(third_party / "real" / "crawl-grey-tiles", out)
    with refused("does not fit this file"):
        load_arrays(out, pixels="planes")
    assert hashlib.sha256(load_arrays(out)[0]).hexdigest().startswith("be1dc29d73a9d9fb622c0037e6")


@pytest.mark.parametrize("form", [forms.class_folders, forms.hugging_face, forms.tfds])
def test_a_stated_order_never_reorders_decoded_pictures(tmp_path, out, form):
    source = write(tmp_path / "a", form({"train": (IMAGES, np.arange(20) // 10)}, ["a", "b"]))
    convert(source, out, pixels="planes")
    assert record_numbers(out) == list(TRAIN)
    assert verify(out, source=source).ok


def test_a_stated_order_that_would_scramble_a_file_is_refused(source, out):
    for job in load_arrays, partial(convert, out=out):
        with refused('pixels="interleaved" does not fit this file'):
            job(source, pixels="interleaved")


SCRAMBLED = forms.as_planes(PICTURES[:40]).reshape(-1, 32, 32, 3), CLASSES[:40]
MORE_SCRAMBLED = forms.as_planes(PICTURES[40:80]).reshape(-1, 32, 32, 3), CLASSES[40:80]
BLACK = np.zeros((30, 32, 32, 3), np.uint8), CLASSES[:30]


@pytest.mark.parametrize(
    ("first", "options", "added", "check"),
    [
        (SCRAMBLED, {"pixels": "planes"}, MORE_SCRAMBLED, "scrambled"),
        (SCRAMBLED, {"allow": "scrambled"}, MORE_SCRAMBLED, "scrambled"),
        (BLACK, {"allow": "blank"}, BLACK, "blank"),
        (
            {"train": pair(TRAIN), "test": pair(range(10))},
            {"allow": "overlap"},
            pair(range(10, 20)),
            "overlap",
        ),
    ],
)
def test_a_remembered_choice_covers_only_its_own_records(
    tmp_path, out, first, options, added, check
):
    convert(first, out, **options)
    new = samples.saved(tmp_path / "new.npz", samples.npz(*added))
    with refused("new.npz") as error:
        convert([out, f"validation={new}"], tmp_path / "both")
    assert error.value.check == check
    samples.saved(new, samples.npz(PICTURES[200:], CLASSES[200:]))
    convert([out, f"validation={new}"], tmp_path / "both")
    assert verify(tmp_path / "both").ok


def test_an_allowed_overlap_does_not_cover_a_split_that_is_held_out_later(tmp_path, out):
    convert({"train": pair([*TRAIN, *TRAIN]), "test": pair(TRAIN)}, out, allow="overlap")
    with refused("10 of the 10 validation images are also in train"):
        convert(out, tmp_path / "again", validation=10)


@pytest.mark.parametrize("shards", [2, 3, 8])
def test_shards_that_are_joined_with_their_own_source_are_copies(tmp_path, out, shards):
    parts = {f"part_{n}.npz": samples.npz(PICTURES[n:50:2], CLASSES[n:50:2]) for n in (0, 1)}
    source, made = write(tmp_path / "source", parts), tmp_path / "made"
    convert(source, made, shards=shards)
    for both in [source, made], [made, source]:
        with refused("they would be there twice"):
            convert({"train": both}, out)
        with refused("they would be there twice"):
            load_arrays({"train": both})


def test_shards_that_repeat_part_of_a_file_are_oversampling(tmp_path, out):
    source = samples.saved(tmp_path / "all.npz", samples.npz(PICTURES[:50], CLASSES[:50]))
    convert((PICTURES[:20], CLASSES[:20]), tmp_path / "some")
    convert({"train": [source, tmp_path / "some"]}, out)
    assert len(load_arrays(out)[0]) == 70


def test_each_set_keeps_its_allowed_overlap_however_its_folder_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (PICTURES[:40], CLASSES[:40]), (PICTURES[40:80], CLASSES[40:80])
    convert({"train": first, "test": first}, "a", allow="overlap")
    convert({"train": second, "test": second}, "b", allow="overlap")
    convert({"train": first}, "c")
    assert inspect(["train=a", "train=b", "test=./a", f"test={tmp_path / 'b'}"]).warnings == []
    with refused("40 of the 80 test images are also in train; this one is c"):
        convert(["train=a", "train=b", "train=c", "test=a", "test=b"], "both", allow="copies")


def test_stratify_is_not_passed_on_to_a_new_validation_split(tmp_path, out):
    convert((PICTURES, CLASSES[::-1] % 7), out, validation=50, stratify=True)
    train = samples.shards(out, "train")
    convert(train, tmp_path / "plain", validation=30)
    assert verify(tmp_path / "plain", source=train).faults == []
    convert(out, tmp_path / "resharded", shards=2)
    assert verify(tmp_path / "resharded", source=(PICTURES, CLASSES[::-1] % 7)).faults == []


def test_a_remembered_order_is_not_forced_on_another_source(out):
    convert(SCRAMBLED, out, pixels="planes")
    assert verify(out, source=SCRAMBLED).ok
    assert verify(out, source=(PICTURES[:40], CLASSES[:40])).ok
    assert not verify(out, source=(PICTURES[1:41], CLASSES[:40])).ok


@pytest.mark.parametrize(("leaked", "is_refused"), [(9, False), (10, True)])
def test_overlap_is_refused_from_one_in_twenty(leaked, is_refused):
    source = {
        "train": (PICTURES[:100], CLASSES[:100]),
        "test": (PICTURES[100 - leaked :][:200], CLASSES[:200]),
    }
    assert bool(inspect(source).warnings) == is_refused


@pytest.mark.parametrize("names", [["class_0", "class_1", "unused"], ["no label", "cat", "unused"]])
def test_an_unused_last_class_does_not_make_a_name_a_heading(out, names):
    assert convert((IMAGES, LABELS % 2), out, class_names=names).empty_classes == ["unused"]


def test_a_stated_order_that_would_scramble_a_noisy_file_is_refused(out):
    noisy = np.clip(PICTURES[:40] + np.random.default_rng(0).normal(0, 45, (40, 32, 32, 3)), 0, 255)
    with refused("the test arrays: .*does not fit this file"):
        convert(
            {"train": MORE_SCRAMBLED, "test": (noisy.astype("u1"), CLASSES[:40])},
            out,
            pixels="planes",
        )


def test_verify_passes_a_held_out_tail_of_odd_images_that_convert_passed(out):
    images = np.concatenate([PICTURES[40:], SCRAMBLED[0][:8]])
    convert((images, CLASSES[:268]), out, validation=8, shards=1)
    assert verify(out).faults == []
