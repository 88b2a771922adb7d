"""Every file is used, ignored for a reason, or refused, and classes are matched by name."""

import hashlib
import io
import json
import os
import pickle
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

import forms
import generated
import judge
import samples
from cifar2tfrecord import convert, inspect, load_arrays, verify
from samples import (
    hinted_sources,
    lines,
    npy,
    npz,
    packed,
    pair,
    record_numbers,
    refused,
    rows,
    write,
)

A, B, C = range(3), range(3, 6), range(6, 9)
(X, Y), (X2, Y2) = pair(A), pair(B)
BOTH = {"train": [*A], "test": [*B]}
OFFICIAL = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905
PAGE, POINTER = b"<!DOCTYPE html>", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links")


def as_npz(numbers):
    return npz(x=samples.images(numbers), y=samples.labels(numbers))


def as_pickle(numbers, key="labels"):
    return pickle.dumps({"data": samples.planes(numbers), key: samples.labels(numbers).tolist()})


def as_parquet(numbers, **columns):
    return samples.parquet(samples.images(numbers), label=samples.labels(numbers), **columns)


def as_records(numbers):
    return judge.framed(judge.examples(numbers))


def classes(*folders, first=0):
    images = samples.images(range(first, first + len(folders)))
    return {f"{name}/1.png": samples.picture(x) for name, x in zip(folders, images, strict=True)}


@pytest.fixture
def saved(tmp_path):
    return lambda files: write(tmp_path / "source", files)


@pytest.fixture
def splits_of(out):
    def converted(source, **options):
        result = convert(source, out, overwrite=True, **options)
        return {split: record_numbers(out, split) for split in result.splits}

    return converted


# Dropped files


@pytest.mark.parametrize(("suffix", "make"), [("npz", as_npz), ("bin", rows), ("pkl", as_pickle)])
@pytest.mark.parametrize("harm", ["cut", "empty", "page", pytest.param("link", marks=posix_only)])
def test_a_broken_file_of_a_series_is_refused(saved, suffix, make, harm):
    folder = saved({f"part_{n}.{suffix}": make(some) for n, some in enumerate([A, B, C])})
    victim = folder / f"part_1.{suffix}"
    if harm == "link":
        victim.unlink()
        victim.symlink_to("gone")
    else:
        victim.write_bytes({"cut": make(B)[:-50], "empty": b"", "page": PAGE}[harm])
    with refused(f"part_1.{suffix}"):
        load_arrays(folder)


@pytest.mark.parametrize(
    "names", [("train-00000-of-00001", "test-00000-of-00001"), ("train/0000", "train/0001")]
)
def test_a_git_lfs_pointer_is_refused(saved, names):
    with refused("looks like a Git LFS pointer\nHint: run `git lfs pull`"):
        load_arrays(saved({f"{names[0]}.parquet": as_parquet(A), f"{names[1]}.parquet": POINTER}))


@pytest.mark.parametrize(
    "images", [X2[..., 0], X2[..., [0, 1, 2, 0]], X2.reshape(3, 1024, 3), X2.ravel()]
)
def test_a_split_of_another_shape_is_refused(saved, images):
    files = {"x_train": X, "y_train": Y, "x_test": images, "y_test": Y2}
    with refused("x_test.npy: the images are uint8"):
        load_arrays(saved({f"{name}.npy": npy(array) for name, array in files.items()}))


def test_a_split_with_other_keys_is_read_or_refused(tmp_path, splits_of):
    files = {"train.pkl": as_pickle(A), "test.pkl": as_pickle(B, "label")}
    assert splits_of(write(tmp_path / "a", files)) == BOTH
    files = {"train.parquet": as_parquet(A), "test.parquet": as_parquet(B, column="photo")}
    with refused("test.parquet: has the columns photo"):
        splits_of(write(tmp_path / "b", files))
    files = {"train.record": as_records(A), "test.record": bytes(99) + as_records(B)[99:]}
    with refused("test.record"):
        splits_of(write(tmp_path / "c", files))
    assert "test.record" in samples.findings(verify(tmp_path / "c"))


def test_splits_in_different_forms_are_both_read(tmp_path, splits_of):
    mixed = write(tmp_path / "a", {"train.tfrecords": as_records(A), "test.npz": as_npz(B)})
    assert splits_of(mixed) == BOTH
    assert record_numbers(mixed, "test") == [*B]
    zipped = {"test.zip": packed(classes("cat", "dog", first=2), "zip")}
    files = classes("train/cat", "train/dog") | zipped
    assert splits_of(write(tmp_path / "b", files)) == {"train": [0, 1], "test": [2, 3]}


@pytest.mark.parametrize("name", ["test.h5", "test.7z", "test.pt", "test.zip", "test"])
def test_a_split_that_cannot_be_read_is_refused(saved, name):
    with refused(f"{name}: looks like"):
        load_arrays(saved({"train.npz": as_npz(A), name: bytes(range(256))}))


@pytest.mark.parametrize("name", ["cat/2.avif", "cat/2.tga", "eel/2.pgm", "cat/2.xyz"])
def test_a_picture_of_another_format_is_refused(saved, name):
    with refused(f"{name[4:]}: is not a PNG or JPEG"):
        load_arrays(saved(classes("cat", "dog") | {name: bytes(range(256))}))


def test_a_split_whose_pictures_all_have_another_size_is_refused(saved, out):
    large = {"test/cat/1.png": samples.picture(np.zeros((64, 64, 3), np.uint8))}
    with refused("is 64x64"):
        convert(saved(classes("train/cat", "train/dog") | large), out)


@posix_only
@pytest.mark.parametrize(
    ("link", "target"),
    [("train/eel", "gone"), ("test", "gone"), ("train/eel", "cat"), ("test", "train")],
)
def test_a_dangling_or_repeated_link_to_a_class_or_split_is_refused(saved, link, target):
    folder = saved(classes("train/cat", "train/dog"))
    (folder / link).symlink_to(target)
    with refused(f"{link}: .*a link"):
        load_arrays(folder)


@posix_only
def test_a_link_that_is_no_class_or_split_does_no_harm(saved):
    folder = saved({"v1/train.npz": as_npz(A)})
    (folder / "current").symlink_to("v1")
    (folder / "latest-run").symlink_to("gone")
    assert record_numbers(folder) == [*A]


@pytest.mark.parametrize("name", ["cat/2.png", "eel"])
def test_a_link_in_a_tar_is_refused(tmp_path, name):
    link = tarfile.TarInfo(name)
    link.type, link.linkname = tarfile.SYMTYPE, "dog"
    with refused(f"{name}: is a link"):
        load_arrays(samples.saved(tmp_path / "a.tar", packed(classes("cat", "dog"), "tar", [link])))


@pytest.mark.parametrize("name", ["part3.npz.crdownload", "part3.npz.gz", "test.npz.part"])
def test_a_further_suffix_does_not_hide_a_file(saved, name):
    with refused(name):
        load_arrays(saved({"part1.npz": as_npz(A), name: as_npz(B)[:99]}))


def test_a_file_that_is_given_a_split_is_never_ignored(saved):
    folder = saved({"a.npz": as_npz(A), "grey.npz": npz(x=X[..., 0], y=Y), "adv.npy": npy(X / 255)})
    for split, name in ("test", "grey.npz"), ("train", "grey.npz"), ("adv", "adv.npy"):
        with refused(name):
            load_arrays([f"train={folder / 'a.npz'}", f"{split}={folder / name}"])


def test_shards_are_taken_for_a_copy_only_if_they_hold_the_same_records(tmp_path, out):
    same = write(tmp_path / "same", {"part1.tfrecords": as_records(A), "part2.npz": as_npz(A)})
    other = write(tmp_path / "other", {"part1.tfrecords": as_records(A), "part2.npz": as_npz(B)})
    assert record_numbers(same) == [*A]
    assert convert(same, out).splits["train"].records == 3
    for job in load_arrays, lambda source: convert(source, out):
        with refused("would be merged"):
            job(other)


def test_an_output_folder_with_a_further_split_is_not_ignored(saved):
    convert({"test": pair(B)}, saved({"train.npz": as_npz(A)}) / "more")
    with refused("2 data sets"):
        load_arrays(saved({}))


def test_an_archives_name_is_no_evidence_that_it_was_unpacked(tmp_path):
    whole = classes("train/cat", "train/dog", "train/eel")
    half = samples.without(whole, "train/eel/1.png") | {"train.tar": packed(whole, "tar")}
    with refused("would be merged"):
        load_arrays(write(tmp_path / "a", half))
    corrupted = packed({"fog.npy": npy(X), "labels.npy": npy(Y)}, "tar")
    with refused("2 data sets"):
        load_arrays(write(tmp_path / "b", samples.cifar10_files() | {"CIFAR-10-C.tar": corrupted}))


def test_verify_reads_an_archive_beside_loose_shards(saved):
    cut = packed({"test.tfrecords": as_records(B)[:-9]}, "tar")
    folder = saved({"train.tfrecords": as_records(A), "test.npz": as_npz(C)})
    assert verify(folder).ok
    assert not verify(saved({"test.tar": cut})).ok


# Merged sets


def test_named_files_below_different_split_folders_are_not_merged(saved, splits_of):
    files = {"train/a/p1.npz": as_npz(A), "test/a/p2.npz": as_npz(B)}
    with refused("would be merged") as error:
        splits_of([saved(files) / name for name in files])
    assert splits_of(hinted_sources(error.value, 1)) == BOTH


def test_a_folder_called_dev_does_not_make_a_file_validation(saved):
    with refused("which split"):
        load_arrays(saved({"dev/cifar.npz": as_npz(A)}) / "dev" / "cifar.npz")


def test_folders_give_numbered_files_their_splits(saved, splits_of):
    assert splits_of(saved({"train/0000.npz": as_npz(A), "test/0000.npz": as_npz(B)})) == BOTH


@pytest.mark.parametrize(
    "files",
    [
        {"X_tr.npy": npy(X), "y_tr.npy": npy(Y), "X_te.npy": npy(X2), "y_te.npy": npy(Y2)},
        {"forget.npz": as_npz(A), "retain.npz": as_npz(B)},
        {"test_clean.npz": as_npz(A), "test_poisoned.npz": as_npz(B)},
        {"target_train.npz": as_npz(A), "shadow_train.npz": as_npz(B)},
        {"cifar10_train.npz": as_npz(A), "cifar100_train.npz": as_npz(B)},
        {"test/train-00000-of-00001.npz": as_npz(A), "train/train-00000-of-00001.npz": as_npz(B)},
        {"a.bin": rows(A), "b.bin": rows(B)},
    ],
    ids=lambda files: next(iter(files)),
)
def test_files_of_no_one_series_are_refused_with_both_ways_on(saved, splits_of, files):
    folder = saved(files)
    for source in folder, [folder / name for name in files]:
        with refused("would be merged") as error:
            splits_of(source)
        [together] = splits_of(hinted_sources(error.value, 0)).values()
        assert sorted(together) == [*A, *B]
        assert sorted(splits_of(hinted_sources(error.value, 1)).values()) == [[*A], [*B]]


@pytest.mark.parametrize("names", [("test", "test_adv"), ("target_train", "shadow_train")])
def test_two_arrays_of_one_file_are_not_merged(saved, names):
    arrays = {f"{xy}_{name}": a for name in names for xy, a in zip("xy", pair(A), strict=True)}
    with refused("would be merged(?s:.*)in Python"):
        load_arrays(saved({"all.npz": npz(**arrays)}))


def test_a_split_column_is_followed_or_refused(saved, splits_of):
    assert splits_of(saved({"a.parquet": as_parquet(A, split=["test"] * 3)})) == {"test": [*A]}
    with refused("split column with several values: train, test"):
        splits_of(saved({"a.parquet": as_parquet(A, split=["train", "train", "test"])}))


def test_a_backup_never_doubles_the_records(converted, tmp_path):
    backup = shutil.copytree(converted, tmp_path / "backup")
    with refused("would be merged") as error:
        convert([converted, backup], tmp_path / "new")
    with refused("has the same records as"):
        convert(hinted_sources(error.value), tmp_path / "new")
    stem = "train-00000-of-00001"
    folder = write(
        tmp_path / "hub", {f"{stem}{mark}.parquet": as_parquet(A) for mark in ("", " (1)")}
    )
    assert record_numbers(sorted(folder.iterdir())) == [*A]


def test_a_file_of_a_series_that_was_overwritten_by_another_is_refused(saved):
    with refused("has the same records as"):
        load_arrays(saved({f"train-0000{n}-of-00002.tfrecords": as_records(A) for n in (0, 1)}))


def test_a_marked_copy_of_a_picture_is_refused_unless_it_is_allowed(saved):
    files = classes("cat", "dog")
    folder = saved(files | {"cat/1 - Copy.png": files["cat/1.png"]})
    with refused("1 - Copy.png: has the same records as 1.png"):
        load_arrays(folder)
    assert len(load_arrays(folder, allow="copies")[0]) == 3


def test_folders_that_the_user_did_not_name_have_no_say(tmp_path, splits_of, monkeypatch):
    write(tmp_path / "dev", samples.inside("pets", classes("cat", "dog")) | {"a.npz": as_npz(A)})
    monkeypatch.chdir(tmp_path / "dev")
    assert splits_of("pets") == splits_of(tmp_path / "dev" / "pets") == {"train": [0, 1]}
    assert splits_of("a.npz") == {"train": [*A]}


def test_verify_sees_a_leak_between_split_folders(tmp_path):
    leak = write(tmp_path / "leak", {f"{s}/data.tfrecords": as_records(A) for s in BOTH})
    for path in leak, [leak / "train", leak / "test"]:
        assert [fault.check for fault in verify(path).faults] == ["overlap"]
    for split in BOTH:
        convert({split: pair(A)}, tmp_path / "own" / split)
    assert verify([tmp_path / "own" / split for split in BOTH]).ok


# Wrong labels


@pytest.mark.parametrize(
    "files",
    [
        {"train_x.npy": npy(X), "test_x.npy": npy(X2), "labels.npy": npy(Y)},
        {"a.npz": npz(x_test=X2, y_train=Y)},
        {"a.npz": npz(images=X, ids=np.arange(3))},
        {"images.npy": npy(X), "ids.npy": npy(np.arange(3))},
        {"a.npz": npz(X, Y, X2, Y2)},
    ],
)
def test_labels_are_never_matched_by_length(saved, files):
    folder = saved(files)
    for source in folder, sorted(folder.iterdir()):
        with refused("has no labels"):
            load_arrays(source)


def test_two_arrays_of_images_do_not_share_one_of_labels(saved):
    with refused("would share the labels"):
        load_arrays(saved({"a.npz": npz(images=X, data=X2, labels=Y)}))


def test_labels_that_are_named_with_their_images_are_theirs(saved, splits_of):
    folder = saved({"clean.npy": npy(X), "attacked.npy": npy(X2), "labels.npy": npy(Y)})
    source = {
        name: [folder / f"{name}.npy", folder / "labels.npy"] for name in ("attacked", "clean")
    }
    assert splits_of(source) == {"attacked": [*B], "clean": [*A]}


def test_labels_in_another_splits_folder_are_not_taken(saved, out):
    files = {"train/x.npy": npy(X), "train/y.npy": npy(Y), "test/x.npy": npy(X2)}
    paths = [saved(files) / name for name in files]
    with refused("test.x.npy: has no labels"):
        convert(paths, out)
    saved({"test/y.npy": npy(Y2)})
    assert np.array_equal(load_arrays(paths, "test")[1], Y2)


def test_a_pair_of_files_that_is_given_as_a_split_needs_no_common_name(saved):
    files = {"x_adv.npy": npy(X2), "truth/y_test.npy": npy(Y2)}
    assert np.array_equal(load_arrays({"adv": [saved(files) / n for n in files]}, "adv")[1], Y2)


def test_a_pickles_own_class_names_are_read(saved):
    content = pickle.dumps({"images": X, "labels": Y % 2, "label_names": ["dog", b"cat"]})
    assert inspect(saved({"a.pkl": content})).class_names == {"label": ["dog", "cat"]}


def test_class_names_that_lack_a_folder_are_refused(saved, out):
    with refused("has the class folders car, plane, which class_names lacks"):
        convert(saved(classes("plane", "car", *OFFICIAL[2:])), out, class_names=OFFICIAL)


def test_class_names_cannot_reorder_a_sources_own(converted, tmp_path):
    with refused("has 'class 0' as class 0, and class_names has it as 9"):
        convert(converted, tmp_path / "new", class_names=samples.names()[::-1])


def test_a_numbered_folder_is_the_class_of_its_number(saved, out):
    folder = saved(classes(*(f"train/{number}" for number in (0, 1, 3, 5, 8))))
    convert(folder, out, class_names=OFFICIAL)
    assert load_arrays(out)[1].tolist() == [0, 1, 3, 5, 8]
    assert verify(out, source=folder).ok
    assert load_arrays(saved({"test.npz": as_npz(C)}))[1].tolist() == [0, 1, 3, 5, 8]


def test_a_names_file_beside_class_folders_numbers_them(saved):
    files = classes("train/cat", "train/ship") | {"batches.meta.txt": lines(OFFICIAL)}
    assert load_arrays(saved(files))[1].tolist() == [3, 8]


def test_class_folders_and_numbered_labels_need_names(saved, out):
    folder = saved(classes("train/bird", "train/cat") | {"test_batch.bin": rows(C)})
    with refused("nothing says which folder has which number(?s:.*)class_names="):
        convert(folder, out)
    convert(folder, out, class_names=OFFICIAL)
    assert load_arrays(out)[1].tolist() == [2, 3]


@pytest.mark.parametrize("other", ["sea_cats", "sea cat", "SeaCat"])
def test_a_class_that_is_spelt_in_two_ways_is_refused_unless_both_are_named(saved, out, other):
    folder = saved(classes("train/sea_cat", "train/dog", f"test/{other}", "test/dog"))
    with refused(f"test: has the class {other}, and .*train has sea_cat"):
        convert(folder, out)
    convert(folder, out, class_names=["dog", "sea_cat", other])
    assert load_arrays(out, "test")[1].tolist() == [0, 2]


@pytest.mark.parametrize("others", [["Cat"], ["3"], ["Cat", "dog"]])
def test_splits_whose_classes_disagree_need_names(saved, out, others):
    folder = saved(classes("train/cat", "train/dog", *(f"test/{name}" for name in others)))
    with refused("test: has the class"):
        convert(folder, out)
    convert(folder, out, class_names=OFFICIAL)
    assert load_arrays(out, "test")[1][0] == 3


@pytest.mark.parametrize(
    "files",
    [
        classes("train/cat", "train/dog", "test/images"),
        classes("train/images", "test/images"),
        classes("train_tiny", "test_tiny"),
        classes("cat", "dog", "test"),
        classes("00000", "00001") | {"dataset.json": b'{"labels": []}'},
    ],
)
def test_folders_that_are_no_classes_point_to_the_recipe(saved, files):
    with refused("not in a folder for each class(?s:.*)recipes.md"):
        load_arrays(saved(files))


def test_kaggles_layout_is_refused(third_party):
    folder = third_party / "real" / "d2l-kaggle-tiny"
    for source in folder, folder / "train_tiny.zip":
        with refused("not in a folder for each class(?s:.*)Kaggle"):
            load_arrays(source)


def test_a_zip_without_the_utf8_flag_gives_its_folders_classes(saved, tmp_path):
    files = classes(*"猫船马鹿")
    content = packed(
        {f"{n}{n}{n}/1.png": data for n, data in zip("wxyz", files.values(), strict=True)}, "zip"
    )
    for letter, name in zip("wxyz", "猫船马鹿", strict=True):
        content = content.replace(f"{letter * 3}/".encode(), f"{name}/".encode())
    archive, folder = samples.saved(tmp_path / "a.zip", content), saved(files)
    assert inspect(archive).class_names == inspect(folder).class_names
    assert all(map(np.array_equal, load_arrays(archive), load_arrays(folder), strict=True))


def test_verify_compares_classes_by_name(saved, out):
    folder = saved(classes("cat", "dog"))
    convert(folder, out, class_names=["dog", "eel", "cat"])
    assert verify(out, source=folder).ok
    convert(load_arrays(folder), out, class_names=["dog", "eel"], overwrite=True)
    assert "label is 1 (eel), and the source has 1 (dog)" in samples.findings(
        verify(out, source=folder)
    )


# Ordinary sources


def test_parquet_shards_may_each_have_a_hash(saved):
    names = (
        "train-00000-of-00002-0a1b2c3d4e5f6789.parquet",
        "train-00001-of-00002-ffee99887766aabb.parquet",
    )
    folder = saved({names[0]: as_parquet(A), names[1]: as_parquet(B)})
    assert record_numbers(folder) == [*A, *B]
    (folder / names[1]).unlink()
    with refused("lacks train-00001-of-00002"):
        load_arrays(folder)


@pytest.mark.parametrize(
    "files",
    [
        {"a.npz": npz(x=X / 255, y=Y)},
        {"a.pkl": pickle.dumps({"data": list(samples.planes(A)), "labels": Y})},
        {"a.pkl": pickle.dumps({"x_train": X, "y_train": Y})},
        {"a.npz": npz(images=X, labels=Y, mean=X.mean(0), std=X.std(0, keepdims=True))},
        {"a.npz": npz(X, Y)},
    ],
)
def test_ordinary_arrays_convert(saved, files):
    assert all(map(np.array_equal, load_arrays(saved(files)), (X, Y), strict=True))


def test_hugging_faces_pickles_of_lists_convert(third_party):
    images, labels = load_arrays(third_party / "real" / "hf-dummy-cifar10" / "dummy_data.zip")
    assert labels.tolist() == [6, 9, 1, 6, 8, 5, 0, 6, 1, 8]
    assert hashlib.sha256(images).hexdigest().startswith("6b1451169d6a11a9b2262e7d8650c543")


def test_a_zip_from_powershell_converts(tmp_path):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("data|", b"")
        archive.writestr("data|train.npz", as_npz(A))
    content = stream.getvalue().replace(b"data|", b"data\\")
    assert record_numbers(samples.saved(tmp_path / "a.zip", content)) == [*A]


def test_verify_takes_an_archive_of_shards(converted, source, tmp_path):
    files = samples.inside("out", samples.contents(converted))
    assert verify(samples.saved(tmp_path / "a.tar", packed(files, "tar")), source=source).ok
    del files["out/test-00000-of-00002.tfrecords"]
    result = verify(samples.saved(tmp_path / "b.tar", packed(files, "tar")))
    assert "test-00000-of-00002.tfrecords: the shard is missing" in samples.findings(result)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cifar10-train.arrow", b"\xff\xff\xff\xff\x80\1\0\0\x10\0\0\0", "Arrow(?s:.*)parquet"),
        ("cifar10-train.array_record-00000-of-00001", b"\x83\xaf", "array_record(?s:.*)tfrecord"),
    ],
    ids=["arrow", "array_record"],
)
def test_a_format_that_is_not_read_is_refused_as_what_it_is(saved, name, content, message):
    with refused(message):
        load_arrays(saved({f"cifar10/3.0.2/{name}": content}))


# What lies beside the data


@pytest.mark.parametrize("form", [form for form in forms.EVERY if form is not forms.tutorial])
def test_a_projects_other_files_raise_no_false_alarm(saved, splits_of, form):
    files = form({"train": (X, np.arange(3)), "test": (X2, np.arange(3))}, [*"abc"])
    others = {
        "results.pkl": pickle.dumps({(0.1, 3): 0.9}),
        "mnist.npz": npz(x_train=X[..., 0], y_train=Y, x_test=X[..., 0], y_test=Y),
        "checkpoints/model.bin": bytes(range(256)),
        "logs/train/events.out.tfevents.1": as_records(C),
        "test.csv": b"id,label\n",
        "resnet18.pth.tar": generated.BYSTANDERS["pytorch_model.bin"],
        "results/val/matrix.png": generated.BYSTANDERS["loss.png"],
        "val_tsne.npz": npz(x=np.zeros((3, 2)), y=Y),
        "x_train_mean.npy": npy(X.mean(0, keepdims=True)),
    }
    others |= {} if form is forms.class_folders else classes("samples/epoch_1", "samples/epoch_2")
    assert splits_of(saved(files | generated.BYSTANDERS | others)) == BOTH


@pytest.mark.parametrize(
    "beside",
    [
        {"downloads/cs.toronto.edu_kriz_cifar-10-binaryODHP.tar.gz": b"never opened"},
        {"archive/cifar10.tgz": b"never opened"},
        {"hf/cifar10-train.arrow": b"ARROW1"},
    ],
    ids=["TFDS", "fast.ai", "Hugging Face"],
)
def test_a_cache_with_its_leftovers_converts(saved, splits_of, beside):
    files = {"cifar10/train.npz": as_npz(A), "cifar10/test.npz": as_npz(B)}
    assert splits_of(saved(files | beside)) == BOTH


@pytest.mark.parametrize("files", [{"train.npz": as_npz(A)}, classes("cat", "dog", "eel")])
def test_an_archive_that_was_unpacked_beside_itself_is_ignored(saved, out, files):
    [ignored] = convert(saved(files | {"download.zip": packed(files, "zip")}), out).ignored
    assert (ignored.redundant, record_numbers(out)) == (True, [*A])


@pytest.mark.parametrize("shards", [1, 2])
def test_shards_of_two_sets_are_joined_whatever_else_those_hold(tmp_path, out, shards):
    for name, first in ("a", 0), ("b", 10):
        splits = {"train": samples.pair(range(first, first + 4)), "test": samples.pair([first + 5])}
        convert(splits, tmp_path / name, shards=shards)
    convert({"train": sorted(tmp_path.glob("[ab]/train-00000-*"))}, out)
    assert record_numbers(out) == [*range(4 // shards), *range(10, 10 + 4 // shards)]


@pytest.mark.parametrize("split", ["", "train="])
@pytest.mark.parametrize("again", ["set", "./set/", "set/manifest.json", "."])
def test_a_folder_that_is_given_twice_is_refused(tmp_path, monkeypatch, out, split, again):
    convert({"train": samples.pair(A)}, tmp_path / "data" / "set")
    monkeypatch.chdir(tmp_path / "data")
    source = [f"{split}set", f"{split}{again}"]
    with refused("is named twice"):
        convert(source, out)
    with refused("is named twice"):
        load_arrays(source)


@posix_only
@pytest.mark.parametrize("name", ["a.npz", "set/train-00000-of-00001.tfrecords", "pictures"])
def test_a_link_to_a_file_that_is_given_names_it_twice(tmp_path, out, name):
    samples.saved(tmp_path / "a.npz", as_npz(A))
    write(tmp_path / "pictures", classes("cat", "dog"))
    convert({"train": pair(A)}, tmp_path / "set", shards=1)
    original = tmp_path / name
    link = write(tmp_path / "more", {}) / f"holdout{original.suffix}"
    link.symlink_to(original)
    for source in [original, link], {"train": [original, link]}:
        with refused("is named twice"):
            convert(source, out)


def test_one_file_may_be_both_the_validation_and_the_test_split(saved, out):
    folder = saved({"a.npz": as_npz(A), "b.npz": as_npz(B)})
    held_out = folder / "b.npz"
    convert({"train": folder / "a.npz", "validation": held_out, "test": held_out}, out)
    assert record_numbers(out, "validation") == record_numbers(out, "test") == [*B]


@posix_only
def test_equal_shards_of_one_set_may_be_links_to_one_file(tmp_path, out):
    convert({"train": samples.pair([*A, *A])}, tmp_path / "set", shards=2)
    first, second = sorted(tmp_path.glob("set/train-*"))
    second.unlink()
    second.symlink_to(first)
    convert([first, second], out)
    assert record_numbers(out) == [*A, *A]


def test_a_manifest_beside_some_of_its_shards_is_not_passed_over(tmp_path, out):
    folder = tmp_path / "set"
    convert({"train": pair(A), "test": pair(B)}, folder, index=True)
    with refused("manifest.json: is given together with only some of its shards"):
        convert([folder / "manifest.json", *sorted(folder.glob("test-*"))], out)
    convert(sorted(folder.iterdir()), out)
    assert (record_numbers(out), record_numbers(out, "test")) == ([*A], [*B])


def test_what_another_split_uses_is_not_called_ignored(tmp_path, out):
    folder = tmp_path / "set"
    convert({"train": pair(A), "validation": pair(B), "test": pair(C)}, folder, shards=1)
    ignored = convert({"train": folder, "test": folder}, out).ignored
    assert [file.path for file in ignored] == [str(folder / "validation-00000-of-00001.tfrecords")]


def test_verify_counts_a_set_once_however_its_folder_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    convert({"train": pair(A)}, "set")
    result = verify(["set", "./set/", tmp_path / "set"])
    assert (result.ok, [split.records for split in result.splits]) == (True, [len(A)])


@posix_only
def test_verify_checks_a_set_whose_shards_are_links_to_those_of_another(tmp_path, out):
    convert({"train": pair(A)}, out, shards=2)
    linked = shutil.copytree(out, tmp_path / "linked", copy_function=os.symlink)
    first, second = sorted(linked.glob("train-*"))
    second.unlink()
    shards = sorted(out.glob("train-*"))
    for paths in [first, *shards], [*shards, first]:
        assert [fault.message for fault in verify(paths).faults] == ["the shard is missing"]


def test_the_shards_of_a_set_may_be_named_by_different_paths(tmp_path, monkeypatch, out):
    convert({"train": samples.pair(A)}, tmp_path / "set", shards=2)
    monkeypatch.chdir(tmp_path)
    first, second = sorted(tmp_path.glob("set/train-*"))
    convert([first, second.relative_to(tmp_path)], out)
    assert record_numbers(out) == [*A]
    assert verify(out, source=[first, second.relative_to(tmp_path)]).ok


def test_a_file_that_is_called_test_is_ignored_only_if_it_is_text(saved, out):
    source = saved({"data.npz": as_npz(A), "test": b"my notes\n"})
    convert(source, out)
    assert record_numbers(out) == [*A]
    (source / "test").write_bytes(bytes(range(256)))
    with refused("test: .*(?s:.*)move it away"):
        convert(source, out)


def test_the_results_say_where_everything_came_from(tmp_path):
    arrays = {"x_train.npy": npy(X), "y_train.npy": npy(Y), "train_losses.npy": npy(Y / 2)}
    others = {f"weights_{n}.npz": npz(Y) for n in range(9)} | {"README.md": b"hello\n"}
    write(tmp_path / "d", arrays | others | {"batches.meta.txt": lines(OFFICIAL)})
    for command in ["convert", "d", "out"], ["inspect", "d"]:
        printed = samples.run(*command, cwd=tmp_path).stdout.replace("\\", "/")
        assert "  train  d/x_train.npy\n         labels from d/y_train.npy\n" in printed
        assert "Class names from d/batches.meta.txt\nIgnored\n" in printed
        assert "and 2 more; --json lists all" in printed
        document = json.loads(samples.run(*command, "--json", cwd=tmp_path).stdout)
        assert document["splits"]["train"]["label_sources"] == [os.path.join("d", "y_train.npy")]
        assert len(document["ignored"]) == 10
