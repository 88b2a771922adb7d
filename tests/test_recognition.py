"""Recognising official data, with the sample standing in for it."""

from hashlib import sha256

import numpy as np
import pytest

import judge
import samples
from cifar2tfrecord import convert, inspect, verify
from cifar2tfrecord.core import official
from samples import TRAIN

IMAGES, PLANES = samples.images(TRAIN), samples.planes(TRAIN)
FINE, COARSE = samples.labels(TRAIN), samples.labels(TRAIN, 3)


@pytest.fixture(autouse=True)
def sample_is_official(monkeypatch):
    images, planes, fine, coarse = (
        sha256(array.astype(np.uint8)).hexdigest() for array in (IMAGES, PLANES, FINE, COARSE)
    )
    split = official.Split("sample", 20, images, planes, {"label": fine, "coarse_label": coarse})
    monkeypatch.setattr(official, "SPLITS", [split])


def test_a_source_and_its_shards_are_recognised_across_a_validation_split(source, out):
    convert(source, out, validation=7)
    assert [split.official for split in verify(out).splits] == ["sample", "sample", None]
    assert inspect(source).splits["train"].official == "sample"


@pytest.mark.parametrize(
    ("pixels", "labels", "remark", "ok"),
    [
        (IMAGES, FINE, "the official sample split", True),
        (IMAGES, FINE[::-1], "the sample images with other labels", True),
        (IMAGES, COARSE, "the sample images with the coarse labels as label", True),
        (IMAGES[::-1], FINE[::-1], "not an official split", True),
        (PLANES, FINE, "the sample images, stored as planes", False),
    ],
)
def test_another_writers_copy_is_described(out, pixels, labels, remark, ok):
    pairs = zip(pixels, labels, strict=True)
    payloads = [judge.example(image_raw=image.tobytes(), label=label) for image, label in pairs]
    result = verify(judge.write(out / "data.tfrecords", payloads))
    assert (result.splits[0].remark, result.ok) == (remark, ok)
