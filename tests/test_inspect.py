import numpy as np
import pytest
from PIL import Image

import samples
from cifar2tfrecord import convert, inspect
from samples import refused


@pytest.mark.parametrize("kind", ["source", "shards"])
def test_counts_and_statistics_are_exact(tmp_path, out, kind):
    source = samples.write(
        tmp_path / "source", samples.cifar100_files(train=range(700), test=[800])
    )
    convert(source, out, shards=1)
    result = inspect(source if kind == "source" else out)
    train, pixels = result.splits["train"], samples.images(range(700)) / 255
    assert (result.kind, train.records, train.official) == (kind, 700, None)
    assert train.class_counts == {"label": [7] * 100, "coarse_label": [35] * 20}
    assert train.mean == pytest.approx(pixels.mean(axis=(0, 1, 2)), abs=1e-9)
    assert train.std == pytest.approx(pixels.std(axis=(0, 1, 2)), abs=1e-9)


def test_the_brightest_data_overflows_nothing(tmp_path, out):
    convert(samples.saved(tmp_path / "white.bin", b"\xff" * 3073 * 700), out, shards=1)
    train = inspect(out).splits["train"]
    assert (train.mean, train.std) == ([1, 1, 1], [0, 0, 0])


def test_shards_with_no_manifest_get_numbered_classes(converted):
    (converted / "manifest.json").unlink()
    (converted / "label.labels.txt").unlink()
    assert inspect(samples.shards(converted)).class_names == {"label": list("0123456789")}


def test_damage_raises(converted):
    samples.shards(converted)[0].unlink()
    with refused("is missing"):
        inspect(converted)


def test_the_sheet_shows_each_class_in_order_and_without_blur(tmp_path):
    checks = np.indices((32, 32)).sum(axis=0).ravel() % 2
    rows = [[label, *(checks * 100 + label), *[201] * 1024, *[3] * 1024] for label in (2, 0, 1)]
    batch = samples.saved(tmp_path / "a.bin", np.array(rows, np.uint8).tobytes())
    samples.write(
        tmp_path, {"batches.meta.txt": samples.lines(["café", "x" * 500, "\x1b[2J", "empty"])}
    )
    inspect(batch, preview=tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as picture:
        sheet = np.asarray(picture)
    reds = sheet[(sheet[..., 1] == 201) & (sheet[..., 2] == 3)][:, 0]
    values, firsts, counts = np.unique(reds, return_index=True, return_counts=True)
    assert values.tolist() == [0, 1, 2, 100, 101, 102]
    assert set(counts) == {96 * 96 // 2}
    assert firsts[0] < firsts[1] < firsts[2]


def test_the_preview_cannot_replace_data(source):
    with refused(r"end its name with \.png"):
        inspect(source, preview=source / "test_batch.bin")
