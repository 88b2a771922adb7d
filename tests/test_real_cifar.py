"""The real data, against published answers. Needs CIFAR_DIR."""

import hashlib
import itertools
import os
import pickle
import random
import signal
import subprocess
import sys
import tarfile
import time
import zipfile

import numpy as np
import pytest

import forms
import judge
import readers
import samples
from cifar2tfrecord import (
    CifarDataSet,
    convert,
    inspect,
    load_arrays,
    load_dataset,
    read_and_decode,
    verify,
)
from samples import findings, manifest, shards

TRAIN_IMAGES = "47af8b02cfcfb6cdf3dbbd1969ad7f1b70f4413f6f80f437b020ee4e5bc8304a"
TRAIN_LABELS = "2b7cd2f24487317614016b72ffd53071c3062f592f0eb300c18a770d41ae1253"
BOTH_OFFICIAL = ["CIFAR-10 train", "CIFAR-10 test"]


@pytest.fixture(scope="module")
def cifar10_out(cifar10, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifar10")
    convert(cifar10, folder, index=True)
    return folder


def first_ten(folder, split, label="label"):
    records = (
        judge.tensorflow()
        .data.TFRecordDataset([str(path) for path in shards(folder, split)])
        .take(10)
    )
    images, labels = judge.epoch(
        records.map(lambda one: read_and_decode(one, label=label)).batch(10)
    )
    return np.rint((images[0, 0, 0] + 0.5) * 255).tolist(), labels.tolist()


def official(result):
    assert result.faults == []
    return [split.official for split in result.splits]


def test_cifar10_has_its_known_first_pixels_and_labels(cifar10_out, cifar10):
    assert first_ten(cifar10_out, "train") == ([59, 62, 63], [6, 9, 9, 4, 1, 1, 2, 7, 8, 3])
    assert first_ten(cifar10_out, "test") == ([158, 112, 49], [3, 8, 8, 0, 6, 6, 1, 6, 3, 1])
    assert official(verify(shards(cifar10_out), source=cifar10)) == BOTH_OFFICIAL


def test_cifar100_has_its_known_first_pixel_and_labels(real, out):
    convert(real / "cifar-100-binary" / "test.bin", out)
    pixel, labels = first_ten(out, "test")
    assert (pixel, labels[:5]) == ([199, 215, 249], [49, 33, 72, 51, 71])
    assert first_ten(out, "test", "coarse_label")[1][:5] == [10, 10, 0, 4, 10]
    assert official(verify(out)) == ["CIFAR-100 test"]


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda folder, split: judge.read(shards(folder, split)), id="TFRecordDataset"),
        pytest.param(
            lambda *where: (
                judge.tensorflow()
                and judge.epoch(load_dataset(*where, batch_size=999, scale=False))
            ),
            id="load_dataset",
        ),
        load_arrays,
        readers.tfds,
        readers.tfrecord_package,
    ],
)
def test_every_reader_returns_the_official_bytes(cifar10_out, read):
    images, labels = read(cifar10_out, "train")
    assert hashlib.sha256(images).hexdigest() == TRAIN_IMAGES
    assert hashlib.sha256(labels.astype(np.uint8)).hexdigest() == TRAIN_LABELS


def test_the_classic_interface_returns_the_official_test_split(cifar10_out):
    images, labels = CifarDataSet(cifar10_out).test_data()
    expected_images, expected_labels = judge.read(shards(cifar10_out, "test"))
    assert np.array_equal(np.rint((images + 0.5) * 255), expected_images)
    assert np.array_equal(labels.argmax(axis=1), expected_labels)


def as_tar_gz(folder, target):
    with tarfile.open(target, "w:gz", compresslevel=0) as archive:
        archive.add(folder, folder.name)


def as_zip(folder, target):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        for path in folder.iterdir():
            archive.write(path, path.name)


def as_pickles(folder, target):
    names = (folder / "batches.meta.txt").read_text().split()
    samples.write(target, {"batches.meta": pickle.dumps({"label_names": names})})
    for name in samples.BATCHES:
        rows = np.fromfile(folder / f"{name}.bin", np.uint8).reshape(-1, 3073)
        samples.write(
            target, {name: pickle.dumps({b"data": rows[:, 1:], b"labels": rows[:, 0].tolist()})}
        )


@pytest.mark.parametrize("repack", [as_tar_gz, as_zip, as_pickles])
def test_every_edition_gives_the_same_official_shards(cifar10, cifar10_out, tmp_path, out, repack):
    repack(cifar10, tmp_path / "source")
    convert(tmp_path / "source", out, index=True)
    assert manifest(out) == manifest(cifar10_out)
    assert official(verify(out)) == BOTH_OFFICIAL


def test_it_is_official_whatever_the_options(cifar10, out):
    convert(cifar10, out, shards=3, validation=10_000, compression="gzip")
    assert official(verify(out)) == ["CIFAR-10 train", *BOTH_OFFICIAL]
    assert official(verify(shards(out, "train"))) == [None]


def test_another_writers_copy_is_recognised(cifar10_out, out):
    images, labels = judge.read(shards(cifar10_out, "test"))

    def verified(images, labels):
        pairs = zip(images, labels, strict=True)
        payloads = (
            judge.example(image_raw=image.tobytes(), label=label, depth=3) for image, label in pairs
        )
        return verify(judge.write(out / "data.tfrecords", payloads))

    assert official(verified(images, labels)) == ["CIFAR-10 test"]
    assert official(verified(images, np.roll(labels, 1))) == [None]
    assert "stored as planes" in findings(verified(images.transpose(0, 3, 1, 2), labels))


@pytest.mark.parametrize("form", [f for f in forms.EVERY if f not in (forms.rows, forms.pickles)])
def test_every_form_gives_the_binary_editions_shards(
    cifar10, cifar10_arrays, cifar10_out, tmp_path, out, form
):
    """The test split alone keeps this quick. `make bench` compares all 60,000 records."""
    names = (cifar10 / "batches.meta.txt").read_text().split()
    source = samples.write(tmp_path / "source", form({"test": cifar10_arrays["test"]}, names))
    result = convert(source, out)
    assert (result.splits["test"].official, result.class_names) == (
        "CIFAR-10 test",
        {"label": names},
    )
    if form is forms.class_folders:
        assert result.splits["test"].remark.endswith("in another order")
    else:
        assert manifest(out)["splits"]["test"] == manifest(cifar10_out)["splits"]["test"]


def test_arrays_and_other_shards_give_the_same_shards(cifar10_arrays, cifar10_out, tmp_path, out):
    names = manifest(cifar10_out)["class_names"]
    convert(cifar10_arrays, tmp_path / "three", class_names=names, shards=3)
    convert(tmp_path / "three", out, index=True)
    assert manifest(out) == manifest(cifar10_out)
    convert(
        cifar10_arrays, out, class_names=names, index=True
    )  # The same data, or it would refuse.


def test_inspect_agrees_with_the_published_statistics(cifar10, cifar10_out):
    for path in cifar10, cifar10_out:
        train = inspect(path).splits["train"]
        assert (train.official, train.class_counts) == ("CIFAR-10 train", {"label": [5000] * 10})
        assert train.mean == pytest.approx([0.49139968, 0.48215841, 0.44653091], abs=1e-8)
        assert train.std == pytest.approx([0.24703223, 0.24348513, 0.26158784], abs=1e-8)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_under_100_mb(cifar10, tmp_path, out):
    as_tar_gz(cifar10, tmp_path / "source")
    code = """
import sys
from cifar2tfrecord import convert, inspect, verify
convert(*sys.argv[1:]), verify(sys.argv[2], source=sys.argv[1]), inspect(sys.argv[2])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(samples.run_python(code, tmp_path / "source", out)) * 1024 < 100e6


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_resharding_in_place_survives_interruptions_at_random_times(cifar10, out):
    """INTERRUPTIONS sets how many. Half of them are timed from the start of the swap."""
    rng = random.Random(0)
    convert(cifar10, out)
    start = time.monotonic()
    assert samples.run("convert", out, out, "--shards", 30, "--overwrite").returncode == 0
    whole_run, left = time.monotonic() - start, int(os.environ.get("INTERRUPTIONS", 6))
    for shards_wanted in itertools.cycle([20, 30]):
        arguments = ["convert", out, out, "--shards", shards_wanted, "--overwrite", "--quiet"]
        old_manifest = (out / "manifest.json").stat().st_ino
        with subprocess.Popen([*samples.COMMAND, *map(str, arguments)]) as run:
            while left % 2 and run.poll() is None:
                if (out / "manifest.json").stat().st_ino != old_manifest:
                    break
            time.sleep(rng.uniform(0, 0.02 if left % 2 else whole_run))
            run.send_signal(rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
        left -= run.returncode != 0
        result = convert(out, out, shards=shards_wanted, overwrite=True)
        assert {split.remark for split in result.splits.values()} == {
            "the official CIFAR-10 train split",
            "the official CIFAR-10 test split",
        }
        if not left:
            break
    assert verify(out, source=cifar10, official=True).faults == []
