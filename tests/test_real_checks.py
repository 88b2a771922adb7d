"""The checks, on the real data. Needs CIFAR_DIR."""

import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samples
from cifar2tfrecord import convert, inspect, load_arrays, verify
from cifar2tfrecord.checks import faults_in
from cifar2tfrecord.checks.hashing import HashedDataset, HashedPart, HashedSplit, fingerprints_of
from cifar2tfrecord.checks.official import official_splits, recognise
from cifar2tfrecord.checks.repeats import count_duplicates
from cifar2tfrecord.core.dataset import Part
from samples import edit, findings, flipped, refused, run

ROW = 3073


@pytest.fixture
def copy(cifar10, tmp_path):
    return shutil.copytree(cifar10, tmp_path / "copy", copy_function=shutil.copyfile)


def every_nth_flipped(data, step):
    changed = np.frombuffer(data, np.uint8).copy()
    changed[7::step] ^= 1
    return changed.tobytes()


def reordered(pair, order):
    return pair[0][order], pair[1][order]


@pytest.mark.parametrize(
    ("name", "damage", "check", "message"),
    [
        (
            "data_batch_3",
            lambda d: d[: len(d) // 2].ljust(len(d), b"\0"),
            "blank",
            "5,000 to 9,999",
        ),
        ("data_batch_2", lambda d: flipped(d, 4321 * ROW + 7), "damaged", "4,250 to 4,499"),
        ("data_batch_5", lambda d: flipped(d, -1), "damaged", "9,750 to 9,999"),
        (
            "test_batch",
            lambda d: flipped(d, 1),
            "damaged",
            "official CIFAR-10 test data: .* 0 to 249",
        ),
        (
            "data_batch_1",
            lambda d: d[: 3000 * ROW].ljust(len(d), b"\1"),
            "damaged",
            "3,000 to 9,999",
        ),
        ("test_batch", lambda d: every_nth_flipped(d, 20 * ROW), "damaged", "0 to 9,999"),
        (
            "test_batch",
            lambda d: flipped(every_nth_flipped(d, 99 * ROW), 0),
            "damaged",
            "0 to 9,999",
        ),
        (
            "test_batch",
            lambda d: d[: 32 * ROW] + d[35 * ROW :] + d[: 3 * ROW - 1] + b"x",
            "damaged",
            "9,999",
        ),
        ("data_batch_4", lambda d: d[: 6510 * ROW], "damaged", "ends after 6,510 of"),
        ("test_batch", lambda d: d[:-ROW], "damaged", "ends after 9,999 of"),
    ],
)
def test_a_damaged_copy_is_refused(copy, out, name, damage, check, message):
    edit(copy / f"{name}.bin", damage)
    with refused(f"{name}.bin[,:] .*{message}") as error:
        convert(copy, out)
    assert error.value.check == check
    convert(copy, out, allow=check)
    assert verify(out, source=copy).ok
    samples.forget_choices(out)
    assert {fault.check for fault in verify(out, source=copy).faults} == {check}
    assert verify(out).ok == (check == "damaged")


def test_a_flipped_bit_is_found_in_the_python_edition(cifar10_arrays, tmp_path):
    images, labels = cifar10_arrays["test"]
    planes = images.transpose(0, 3, 1, 2).reshape(-1, 3072).copy()
    planes[777, 5] ^= 1
    batch = samples.saved(tmp_path / "test_batch", pickle.dumps({"data": planes, "labels": labels}))
    with refused("is a damaged copy .* 750 to 999"):
        load_arrays(batch, "test")


def test_a_backdoor_passes_and_the_summary_says_where_it_differs(cifar10_arrays, tmp_path, out):
    images, labels = cifar10_arrays["train"]
    poisoned = images.copy()
    poisoned[:500, -3:, -3:] = 255
    np.savez(tmp_path / "train.npz", x=poisoned, y=labels)
    for source in (poisoned, labels), tmp_path / "train.npz":
        written = convert(source, out).splits["train"]
        assert written.official is None
        assert written.remark.endswith(
            "differ from the official ones, somewhere in records 0 to 499"
        )
    assert verify(out).ok
    assert not verify(out, official=True).ok
    assert not verify(out, source=(images, labels)).ok


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_test_set_with_some_images_replaced_passes(cifar10_arrays, shuffled):
    images, labels = (array.copy() for array in cifar10_arrays["test"])
    rng = np.random.default_rng(0)
    images[rng.choice(10_000, 325, replace=False)] = samples.pictures(325)
    result = inspect(
        {"test": reordered((images, labels), rng.permutation(10_000) if shuffled else ...)}
    )
    assert result.warnings == []
    assert ("differ from the official" in result.splits["test"].remark) != shuffled


def test_one_damaged_batch_by_itself_is_refused(copy):
    edit(copy / "data_batch_2.bin", lambda data: flipped(data, -1))
    with refused("9,750 to 9,999"):
        load_arrays(copy / "data_batch_2.bin")
    edit(copy / "data_batch_2.bin", lambda data: data[: 1000 * ROW].ljust(len(data), b"\2"))
    with refused("1,000 to 9,999"):
        load_arrays(copy / "data_batch_2.bin")


def test_a_test_file_that_is_a_training_batch_is_refused(copy, out):
    shutil.copy(copy / "data_batch_5.bin", copy / "test_batch.bin")
    with refused("10,000 of the 10,000 test images are also in train"):
        convert(copy, out)


@pytest.mark.parametrize("noise", [0, 40])
@pytest.mark.parametrize("grey", [False, True])
def test_photographs_show_their_order(cifar10_arrays, noise, grey):
    images, labels = reordered(cifar10_arrays["test"], slice(200))
    images = images[..., :1].repeat(3, axis=3) if grey else images
    images = np.clip(
        images + np.random.default_rng(0).normal(0, noise / 2, images.shape), 0, 255
    ).astype("u1")
    assert inspect((images, labels)).warnings == []
    for wrong in images.reshape(-1, 3072), images.transpose(0, 3, 1, 2).reshape(images.shape):
        with refused("scrambled"):
            load_arrays((wrong, labels))


def test_one_scrambled_batch_among_five_that_were_joined_is_refused(cifar10_arrays, out):
    images, labels = (array.copy() for array in cifar10_arrays["train"])
    images[30_000:40_000] = images[30_000:40_000].transpose(0, 3, 1, 2).reshape(-1, 32, 32, 3)
    with refused("record 30,?207: the images around this one are scrambled"):
        convert((images, labels), out)


@pytest.mark.parametrize("records", [100, 9_000])
def test_the_first_records_of_each_batch_pass(copy, out, records):
    for batch in copy.glob("data_*"):
        edit(batch, lambda data: data[: records * ROW])
    convert(copy, out)
    assert verify(out, source=copy).ok


def test_whole_batches_named_one_by_one_pass(cifar10, out):
    convert([cifar10 / "data_batch_2.bin", cifar10 / "data_batch_4.bin"], out)
    assert verify(out).ok


def test_deliberate_selections_pass(cifar10_arrays):
    train, test = cifar10_arrays.values()
    balanced = np.sort(np.concatenate([np.flatnonzero(train[1] == c)[:1000] for c in range(10)]))
    for source in (
        reordered(train, balanced),
        reordered(test, np.delete(np.arange(10_000), 8_000)),
        reordered(test, [*range(10_000), *range(3_000)]),
        reordered(test, [*range(300), 9_999, *range(301, 9_999), 300]),
        {"train": (samples.pictures(99), np.arange(99) % 10), "test": test},
    ):
        assert inspect(source).warnings == []


@settings(max_examples=25, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(2, 300) | st.sampled_from([3_000, 10_000]),
    ordered=st.booleans(),
    classes=st.none() | st.integers(1, 256),
    held_out=st.floats(0, 0.5),
    shards=st.integers(1, 40),
)
def test_sound_data_raises_no_false_alarm(
    cifar10_arrays, tmp_path_factory, seed, count, ordered, classes, held_out, shards
):
    random, out = np.random.default_rng(seed), tmp_path_factory.mktemp("sound")
    source = {}
    for split, pair in cifar10_arrays.items():
        chosen = random.permutation(len(pair[1]))[:count]
        images, labels = reordered(pair, np.sort(chosen) if ordered else chosen)
        source[split] = images, labels if classes is None else random.integers(classes, size=count)
    convert(source, out, validation=int(count * held_out), shards=shards)
    assert verify(out, source=source).faults == []
    shutil.rmtree(out)


@pytest.mark.parametrize(
    ("change", "title", "remark"),
    [
        (lambda x, y: (x, y), "CIFAR-10 test", "the official CIFAR-10 test split"),
        (
            lambda x, y: (x[::-1], y[::-1]),
            "CIFAR-10 test",
            "the official CIFAR-10 test split, in another order",
        ),
        (lambda x, y: (x, y[::-1]), None, "the CIFAR-10 test images with other labels"),
        (lambda x, y: (x[1:], y[1:]), None, "not an official split"),
    ],
)
def test_official_data_is_recognised_in_any_order(cifar10_arrays, out, change, title, remark):
    written = convert({"test": change(*cifar10_arrays["test"])}, out).splits["test"]
    [verified] = verify(out).splits
    assert (
        (written.official, written.remark)
        == (verified.official, verified.remark)
        == (title, remark)
    )
    assert run("verify", out, "--official").returncode == (0 if title else 1)


def test_official_rests_on_sha_256(cifar10, out, monkeypatch):
    convert(cifar10 / "test_batch.bin", out)
    monkeypatch.setitem(official_splits()[1].sha256, "image_raw", "0")
    assert verify(out).ok
    assert "does not have the published SHA-256" in findings(verify(out, official=True))


def test_a_stratified_split_is_balanced_and_still_official(cifar10, out):
    convert(cifar10, out, validation=5000, stratify=True)
    assert np.bincount(load_arrays(out, "validation")[1]).tolist() == [500] * 10
    assert verify(out, source=cifar10, official=True).faults == []


class Unread(Part):
    keys = blocks = None


def test_cifar100_passes_with_its_duplicates(real, third_party, out):
    path = real / "cifar-100-binary" / "test.bin"
    images, fine = load_arrays(path, "test")
    coarse = load_arrays(path, "test", label="coarse_label")[1]
    assert inspect((images, coarse)).splits["train"].remark.endswith("the coarse labels as label")
    convert({"train": path}, out, validation=1000)

    train = np.load(third_party.parent / "cifar" / "cifar-100-train-fingerprints.npz")
    test = {"hwc": fingerprints_of(images.reshape(-1, 3072)), "label": fine, "coarse_label": coarse}
    splits = {}
    for split, known in ("train", train), ("test", test):
        labels = {key: known[key].astype(np.uint8) for key in ("label", "coarse_label")}
        part = Unread(f"{split}.bin", 0, len(known["hwc"]))
        splits[split] = HashedSplit([HashedPart(part, known["hwc"], labels, np.ones((1, 3, 4)))])
    evidence = HashedDataset.unchanged(splits)
    assert list(faults_in(evidence, ())) == []
    assert [verdict.official for verdict in recognise(evidence).values()] == [
        "CIFAR-100 train",
        "CIFAR-100 test",
    ]
    counts = count_duplicates(splits)
    assert (counts["train"].within, counts["test"].within, counts["test"].across) == (
        14,
        2,
        {"train": 10},
    )
    assert counts["train"].conflicting + counts["test"].conflicting == 17
