"""Sets that researchers derive from sound data raise no alarm."""

import os

import numpy as np
import pytest
from PIL import Image

import samples
from cifar2tfrecord import convert, load_arrays, verify

SETS = int(os.environ.get("DERIVED_SETS", 30))
ROWS, COLUMNS = np.mgrid[:32, :32]


def trigger(images, labels, rng):
    chosen = rng.random(len(images)) < rng.choice([0.001, 0.01, 0.1, 1])
    patterns = [(ROWS > 28) & (COLUMNS > 28), (ROWS + COLUMNS) % 2, np.sin(COLUMNS * 1.2) / 2 + 0.5]
    pattern = patterns[rng.integers(3)][..., None] * rng.choice([0.1, 0.2, 1])
    images = images.copy()
    images[chosen] = images[chosen] * (1 - pattern) + 255 * pattern
    return images, np.where(chosen, 0, labels)


def noise(images, labels, rng):
    shape = *images.shape[:3], rng.choice([1, 3])
    added = rng.standard_normal(shape, np.float32) * rng.choice([2, 10, 40, 100])
    return np.clip(images + added, 0, 255), labels


def blur(images, labels, rng):
    images = images.astype(np.float32)
    for axis in [1, 2] * rng.integers(1, 5):
        images = (np.roll(images, 1, axis) + images + np.roll(images, -1, axis)) / 3
    return images, labels


def masking(images, labels, rng):
    side = rng.choice([1, 1, 2, 4])
    hidden = rng.random((len(images), 32 // side, 32 // side, 1)) < rng.choice([0.25, 0.75, 0.9])
    return np.where(
        hidden.repeat(side, 1).repeat(side, 2), rng.choice([0, 127, 255]), images
    ), labels


def greyscale(images, labels, rng):
    return images.mean(axis=3, keepdims=True, dtype=np.float32).repeat(3, axis=3), labels


def relabelling(images, labels, rng):
    others = rng.integers(rng.integers(2, 257), size=len(labels))
    return images, np.where(rng.random(len(labels)) < rng.choice([0.2, 1]), others, labels)


def subsetting(images, labels, rng):
    is_kept = [rng.random(len(labels)) < 0.3, labels % 3 == labels[0] % 3][rng.integers(2)]
    is_kept[0] = True
    return images[is_kept], labels[is_kept]


def oversampling(images, labels, rng):
    chosen = np.sort(rng.integers(len(labels), size=len(labels) * rng.choice([2, 3]) // 2))
    return images[chosen], labels[chosen]


CHANGES = [trigger, noise, blur, masking, greyscale, relabelling, subsetting, oversampling]


def drawn(count):
    """Smooth random pictures, with a little grain."""
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 256, (count, 5, 5, 3), np.uint8)
    smooth = [Image.fromarray(one).resize((32, 32), Image.Resampling.BICUBIC) for one in coarse]
    images = np.clip(np.stack(smooth) + rng.normal(0, 4, (count, 32, 32, 3)), 0, 255)
    return images.astype(np.uint8), np.arange(count) % 10


@pytest.fixture(scope="module", params=["drawn", "CIFAR-10", "CIFAR-100"])
def sound(request):
    if request.param == "drawn":
        return drawn(1000)
    if request.param == "CIFAR-10":
        return request.getfixturevalue("cifar10_arrays")["test"]
    return load_arrays(request.getfixturevalue("real") / "cifar-100-binary" / "test.bin", "test")


def test_derived_sets_raise_no_false_alarm(sound, tmp_path):
    for seed in range(SETS):
        rng = np.random.default_rng(seed)
        size = len(sound[1]) if seed % 30 == 0 else rng.choice([40, 200, 600])
        start = rng.integers(len(sound[1]) - size + 1)
        edge = start + (size if seed % 2 == 0 else size * 3 // 4)
        source = {}
        for split, span in ("train", slice(start, edge)), ("validation", slice(edge, start + size)):
            images, labels = sound[0][span], sound[1][span]
            for change in (
                rng.choice(CHANGES, rng.integers(1, 4), replace=False) if len(labels) else ()
            ):
                print(seed, split, change.__name__)
                images, labels = change(images, labels, rng)
                source[split] = images, labels = images.astype(np.uint8), labels
        convert(source, tmp_path / "out", shards=rng.integers(1, 9), overwrite=True)
        assert samples.findings(verify(tmp_path / "out", source=source)) == ""


THIRDS = [ROWS % 3 == 0, COLUMNS % 3 != 1, (ROWS + COLUMNS) % 3 == 0, ROWS * COLUMNS % 3 == 0]


@pytest.mark.parametrize("hidden", THIRDS)
@pytest.mark.parametrize("colour", [0, 255])
def test_a_mask_on_every_third_line_is_not_taken_for_scrambling(sound, hidden, colour):
    images = np.where(hidden[..., None], colour, sound[0][:300]).astype(np.uint8)
    assert np.array_equal(load_arrays((images, sound[1][:300]))[0], images)
