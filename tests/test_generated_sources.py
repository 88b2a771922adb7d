"""A sound source converts exactly. With one file harmed, it gives the same or is refused."""

import os
import random
import shutil

import pytest

import generated
from cifar2tfrecord import CifarError, convert

SOURCES = int(os.environ.get("GENERATED_SOURCES", 300))
HARMS = [harm for harm in generated.HARMS if harm != generated.LINK or os.name == "posix"]


def assert_converts_exactly(source, folder):
    convert(generated.save(source, folder / "source"), folder / "out", shards=2)
    order = list if source.is_ordered else sorted
    found = {split: order(records) for split, records in generated.written(folder / "out").items()}
    assert found == source.truth


@pytest.mark.parametrize("first", range(0, SOURCES, 10))
def test_every_record_arrives_once_in_its_split_and_class(tmp_path, first):
    for seed in range(first, first + 10):
        rng = random.Random(seed)
        source = generated.generate(rng)
        print(f"seed {seed}: {[*source.files]}")
        assert_converts_exactly(source, tmp_path / "sound")

        harm = rng.choice(HARMS)
        harmed, name = generated.harmed(source, harm, rng)
        print(f"  {harm}: {name}")
        try:
            assert_converts_exactly(harmed, tmp_path / "harmed")
        except CifarError:
            assert not (tmp_path / "harmed" / "out").exists()
        for folder in tmp_path.iterdir():
            shutil.rmtree(folder)
