"""The sampler, through load_batches. test_load_dataset.py holds TensorFlow to the same batches."""

import hashlib
import pickle
import sys
from collections import Counter

import numpy as np
import pytest

import samples
from cifar2tfrecord import CifarDataSet, convert, load_arrays, load_batches
from cifar2tfrecord.loaders import store
from cifar2tfrecord.loaders.sampler import Sampler, Sampling
from samples import TEST, TRAIN, refused

NOISE = np.random.default_rng(0).integers(1, 256, (50, 32, 32, 3), np.uint8)


def indexes(batches):
    return [batch["index"].tolist() for batch in batches]


def order(batches):
    return [index for batch in indexes(batches) for index in batch]


def plain_variants(image, crop):
    """Every way to pad, slice and mirror an image, done slowly."""
    padded = np.pad(image, ((crop, crop), (crop, crop), (0, 0)))
    variants = {}
    for top in range(2 * crop + 1):
        for left in range(2 * crop + 1):
            window = padded[top : top + 32, left : left + 32]
            variants[window.tobytes()] = top, left, False
            variants[window[:, ::-1].tobytes()] = top, left, True
    return variants


@pytest.mark.parametrize("on_disk", [False, True])
def test_every_image_is_a_plain_pad_slice_and_mirror_and_all_are_evenly_drawn(monkeypatch, on_disk):
    monkeypatch.setattr(store, "MAX_RECORDS_IN_MEMORY", 0 if on_disk else 50)
    options = {"shuffle": True, "crop": 4, "flip": True, "scale": False, "with_index": True}
    batches = load_batches((NOISE, np.arange(50)), batch_size=16, seed=0, **options)
    variants = [plain_variants(image, 4) for image in NOISE]
    drawn = [[] for _ in NOISE]
    for _ in range(324):
        for batch in batches:
            assert np.array_equal(batch["label"], batch["index"])
            for image, index in zip(batch["image"], batch["index"], strict=True):
                drawn[index].append(variants[index][image.tobytes()])
    counts = Counter(variant for some in drawn for variant in some)
    assert len(counts) == 81 * 2
    assert sum((count - 100) ** 2 / 100 for count in counts.values()) < 240  # chi-squared, 161 df
    assert min(len(set(some)) for some in drawn) > 110  # anew in each epoch
    assert min(len(set(some)) for some in zip(*drawn, strict=True)) > 30  # and for each image


@pytest.mark.parametrize(("crop", "flip"), [(0, True), (1, False), (16, True)])
def test_crop_and_flip_work_apart_and_at_the_limit(crop, flip):
    batches = load_batches((NOISE[:1], [0]), crop=crop, flip=flip, scale=False, seed=0)
    variants = plain_variants(NOISE[0], crop)
    sides = {variants[image.tobytes()][2] for _ in range(99) for image, _ in batches}
    assert sides == {False, flip}


def test_every_record_is_as_likely_at_every_place_and_beside_every_other():
    batches = load_batches(
        samples.pair(range(6)), batch_size=6, shuffle=True, with_index=True, seed=3, scale=False
    )
    counts = Counter(tuple(order(batches)) for _ in range(7200))
    assert len(counts) > 715
    assert sum((count - 10) ** 2 / 10 for count in counts.values()) < 880  # chi-squared, 719 df


def test_each_pass_is_the_next_epoch_and_any_can_be_had_from_any_step(converted):
    options = {"batch_size": 6, "shuffle": True, "with_index": True, "seed": 5}
    batches = load_batches(converted, **options)
    assert (len(batches), batches.seed, batches.class_names) == (4, 5, samples.names())
    first, second, third = (indexes(batches) for _ in range(3))
    assert first != second != third
    assert sorted(index for batch in second for index in batch) == list(TRAIN)
    assert indexes(batches.epoch(1, step=2)) == second[2:]
    assert indexes(load_batches(converted, **options, initial_epoch=2)) == third
    served = CifarDataSet(converted, seed=5).next_train_batch(40)[0][:, 0, 0, 0]
    assert np.rint((served + 0.5) * 255).tolist() == order(batches.epoch(0)) + order(
        batches.epoch(1)
    )


@pytest.mark.parametrize("load", [lambda path: load_batches(path, shuffle=True), CifarDataSet])
def test_with_no_seed_numpys_global_generator_governs(converted, load):
    def two_seeds(global_seed):
        np.random.seed(global_seed)
        return load(converted).seed, load(converted).seed

    assert two_seeds(1) == two_seeds(1)
    assert len({*two_seeds(1), *two_seeds(2)}) == 4


def test_the_callers_numpy_buffer_size_is_left_alone():
    before = np.getbufsize()
    batches = load_batches((NOISE, [0] * 50), batch_size=20, normalize=(0.5, 0.25))
    assert [np.getbufsize() for _ in batches] == [before] * 3


def test_normalize_uses_the_train_splits_statistics_and_pads_with_black(converted):
    train = samples.images(TRAIN) / 255
    mean, std = train.mean(axis=(0, 1, 2)), train.std(axis=(0, 1, 2))
    for split, numbers in ("train", TRAIN), ("test", TEST):
        for normalize in True, (mean, std):
            [(images, _)] = load_batches(converted, split, batch_size=20, normalize=normalize)
            assert np.allclose(images, (samples.images(numbers) / 255 - mean) / std, atol=1e-5)
    [(images, _)] = load_batches((NOISE, [0] * 50), batch_size=50, crop=4, normalize=(0.5, 0.25))
    assert images.min() == pytest.approx(-2)
    with refused("there is none here"):
        load_batches({"test": samples.pair(TEST)}, "test", normalize=True)


def test_a_batch_is_the_callers_to_keep_and_to_change(converted):
    for scale in True, False:
        batches = load_batches(converted, batch_size=6, scale=scale, with_index=True)
        kept = list(batches)
        copies = [{key: array.copy() for key, array in batch.items()} for batch in kept]
        for array in kept[0].values():
            assert array.flags.c_contiguous
            array[:] = 0
        for batch, copy in [
            *zip(kept[1:], copies[1:], strict=True),
            *zip(batches, copies, strict=True),
        ]:
            assert all(np.array_equal(batch[key], copy[key]) for key in copy)


@pytest.mark.parametrize("drop_remainder", [False, True])
@pytest.mark.parametrize(
    ("records", "parts", "size"), [(9, 2, 4), (7, 2, 4), (13, 3, 2), (3, 2, 1), (8, 2, 3)]
)
def test_every_part_has_the_same_number_of_batches(records, parts, size, drop_remainder):
    options = {"batch_size": size, "drop_remainder": drop_remainder, "with_index": True}
    loads = [
        load_batches(samples.pair(range(records)), part=(i, parts), shuffle=True, **options)
        for i in range(parts)
    ]
    epochs = [indexes(batches) for batches in loads]
    assert len({*map(len, loads), *map(len, epochs)}) == 1
    for part, epoch in enumerate(epochs):
        served = [index for batch in epoch for index in batch]
        assert all(
            len(batch) == size if drop_remainder else 0 < len(batch) <= size for batch in epoch
        )
        assert len(set(served)) == len(served) or size == 1
        assert set(served) <= set(range(part, records, parts))
        assert drop_remainder or len(set(served)) == len(range(part, records, parts))


def test_single_records_come_in_source_order(converted):
    records = load_batches(converted, one_hot=True)
    assert len(records) == 20
    assert [label.argmax() for _, label in records] == samples.labels(TRAIN).tolist()
    assert [image.shape for image, _ in records.epoch(0, step=18)] == [(32, 32, 3)] * 2


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_open_split_keeps_its_data_through_an_overwrite(converted, monkeypatch, on_disk):
    monkeypatch.setattr(store, "MAX_RECORDS_IN_MEMORY", 0 if on_disk else 20)
    batches = load_batches(converted, batch_size=20, scale=False)
    convert(samples.pair(range(30, 50)), converted, shards=2, overwrite=True)
    assert np.array_equal(next(iter(batches))[0], samples.images(TRAIN))


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize(
    "indices", [[599, 3, 3, 300, 256], np.arange(600) % 7 == 0, range(256, 512)]
)
def test_indices_choose_the_records_and_keep_the_facts_of_the_whole(monkeypatch, indices, on_disk):
    monkeypatch.setattr(store, "MAX_RECORDS_IN_MEMORY", 0 if on_disk else 600)
    source, chosen = {"train": samples.pair(range(600), 90)}, np.arange(600)[indices]
    options = {"batch_size": 600, "normalize": True, "one_hot": True, "with_index": True}
    [whole], subset = (
        load_batches(source, **options),
        load_batches(source, indices=indices, **options),
    )
    assert (subset.records, len(subset.class_names)) == (len(chosen), 90)
    [batch] = subset
    assert all(np.array_equal(batch[key], whole[key][chosen]) for key in whole)


def test_repeats_are_shuffled_and_cropped_independently_and_part_divides_the_selection():
    options = {"indices": [7] * 30 + [9] * 30, "batch_size": 60, "with_index": True, "seed": 0}
    [batch] = load_batches((NOISE, [0] * 50), shuffle=True, crop=4, flip=True, **options)
    assert np.count_nonzero(np.diff(batch["index"])) > 15
    assert len({image.tobytes() for image in batch["image"]}) > 45
    part = load_batches((NOISE, [0] * 50), **options | {"indices": [5, 1, 8, 2, 4]}, part=(0, 2))
    assert (order(part), part.records) == ([5, 8, 4], 3)


def test_memory_follows_the_selection():
    source = np.broadcast_to(np.uint8(7), (20_000, 3072)), np.zeros(20_000, int)
    batches = load_batches(source, indices=np.arange(200).repeat(5), flip=True)
    assert len(pickle.dumps(batches)) < 2.1 * 200 * 3072


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([0, 20], "has 20, expected 0 to 19"),
        ([-1], "has -1"),
        ([], "selects no record"),
        ([False] * 20, "selects no record"),
        ([True] * 19, r"bool \(19,\), and the split has 20"),
        ([0.5], "float64"),
        (np.where([1, 1]), r"\(1, 2\)"),
        ({1, 2}, "is a set"),
        ([0, 1] * 10, r"astype\(bool\)"),
    ],
)
def test_unusable_indices_are_refused(converted, indices, message):
    with refused(message):
        load_batches(converted, indices=indices)


@pytest.mark.parametrize(
    "options", [{"scale": False}, {"normalize": True, "crop": 4, "flip": True}]
)
def test_channels_first_is_the_same_batch_transposed_and_contiguous(converted, options):
    [(usual, labels)] = load_batches(converted, batch_size=20, seed=1, **options)
    [(first, _)] = load_batches(converted, batch_size=20, seed=1, channels_first=True, **options)
    assert np.array_equal(first, usual.transpose(0, 3, 1, 2))
    assert (first.flags.c_contiguous, labels.dtype) == (True, np.int64)


def test_class_names_set_the_one_hot_width_and_the_labels_of_folders(tmp_path):
    [(_, rows)] = load_batches(
        (NOISE[:2], [0, 3]), batch_size=2, one_hot=True, class_names=samples.names()
    )
    assert rows.shape == (2, 10)
    folder = samples.write(
        tmp_path / "pictures", {f"{name}/1.png": samples.picture(NOISE[0]) for name in "ab"}
    )
    assert load_arrays(folder, class_names=["b", "c", "a"])[1].tolist() == [2, 0]


def test_normalize_needs_a_split_that_is_called_train(tmp_path):
    subset = samples.pair(TEST)
    files = samples.write(tmp_path, dict.fromkeys(["a.npz", "train.npz"], samples.npz(*subset)))
    for source in subset, files / "a.npz":
        with refused('nothing says that this is the train split(?s:.*)"train": source.*mean, std'):
            load_batches(source, normalize=True)
        assert len(load_batches({"train": source}, normalize=True)) == 4
        assert len(load_batches(source, normalize=(0.5, 0.25))) == 4
    assert len(load_batches(files / "train.npz", normalize=True)) == 4


def test_a_crop_that_was_meant_as_a_size_is_refused(converted):
    with refused("crop is 17, expected 0 to 16\nHint: crop is the padding"):
        load_batches(converted, crop=17)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_pickled_loader_goes_on_with_the_same_batches(converted, monkeypatch, on_disk):
    monkeypatch.setattr(store, "MAX_RECORDS_IN_MEMORY", 0 if on_disk else 20)
    batches = load_batches(converted.glob("*"), batch_size=20, shuffle=True, crop=4, flip=True)
    classic = CifarDataSet(converted)
    list(batches), classic.next_train_batch(7)
    other_batches, other_classic = pickle.loads(pickle.dumps((batches, classic)))
    assert np.array_equal(next(iter(batches))[0], next(iter(other_batches))[0])
    assert np.array_equal(classic.next_train_batch(30)[0], other_classic.next_train_batch(30)[0])


def test_a_seed_gives_the_batches_that_it_gave_in_release_0_2():
    options = {"batch_size": 64, "shuffle": True, "crop": 4, "flip": True, "normalize": True}
    batches, digest = (
        load_batches({"train": samples.pair(range(1500))}, seed=3, **options),
        hashlib.sha256(),
    )
    for images, labels in [*batches, *batches]:
        digest.update(images.tobytes() + labels.astype(np.uint8).tobytes())
    assert digest.hexdigest()[:16] == "0fd4d15b5421db53"


@pytest.mark.parametrize("drop_remainder", [False, True])
def test_with_keep_positions_each_position_in_the_batch_keeps_its_records(drop_remainder):
    def by_place(seed):
        sampler = Sampler(
            23, Sampling(seed, True, batch_size=5, drop_remainder=drop_remainder), True
        )
        index = sampler.draw(0).index[: sampler.spans[-1, 1]]
        return [set(index[place:20:5].tolist()) for place in range(5)], index[20:].tolist()

    (lanes, rest), others = by_place(0), [by_place(seed) for seed in range(1, 20)]
    for other_lanes, other_rest in others:
        assert rest == other_rest
        assert all(
            lanes[a].isdisjoint(other_lanes[b]) for a in range(5) for b in range(5) if a != b
        )
    assert all(max(set().union(*some)) < 23 and len(set().union(*some)) == 20 for some, _ in others)


WITHOUT_THE_THREAD = """
import atexit, os
import numpy as np
from cifar2tfrecord import load_batches
batches = load_batches((np.full((3000, 3072), 7, np.uint8), [0] * 3000), batch_size=100, crop=4)
atexit.register(lambda: print(len(list(batches))))
next(iterator := iter(batches))
if not os.fork():
    print(len(list(iterator)), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_batches_go_on_after_a_fork_and_at_exit():
    assert samples.run_python(WITHOUT_THE_THREAD).split() == ["29", "30"]


LARGE = """
import numpy as np
from cifar2tfrecord import load_batches
images = np.broadcast_to(np.uint8(7), (250_001, 3072))
labels = np.arange(250_001) // 2501
batches = load_batches((images, labels), batch_size=128, shuffle=True, scale=False)
classes = [len(set(labels.tolist())) for _, labels in batches]
print(min(classes[:-1]), open("/proc/self/status").read().split("RssAnon:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_sorted_split_is_shuffled_in_full_in_flat_memory():
    fewest_classes, kilobytes = map(int, samples.run_python(LARGE).split())
    assert fewest_classes > 55
    assert kilobytes < 120_000
