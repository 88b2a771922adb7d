"""Our errors reach the user as ours: from other processes, and at the machine's limits."""

import io
import multiprocessing
import os
import pickle
import sys
import threading
from pathlib import Path

import pytest

import judge
import samples
from cifar2tfrecord import (
    CifarDataSet,
    CifarError,
    convert,
    dense_to_one_hot,
    inspect,
    load_arrays,
    load_batches,
    load_dataset,
    verify,
)
from cifar2tfrecord.system import threads
from samples import refused


def test_an_error_keeps_every_field_when_it_is_pickled():
    error = CifarError(message="a", hint="b", file="c", record=1, offset=2, check="blank")
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)


def test_a_corrupt_shard_is_reported_from_a_pool(converted):
    samples.edit(samples.shards(converted, "train")[0], lambda data: samples.flipped(data, 99))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        with refused("train-00000-of-00002.tfrecords, record 0"):
            pool.apply_async(load_arrays, [converted]).get(60)
        assert pool.apply_async(verify, [converted]).get(60).faults[0].record == 0


def test_a_thread_that_cannot_start_is_our_error(tmp_path, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    files = samples.cifar10_files(per_batch=200)
    folder = samples.write(tmp_path / "source", files)
    archive = samples.saved(tmp_path / "a.tgz", samples.packed(files, "tar.gz"))
    convert(folder, tmp_path / "out", shards=1)
    monkeypatch.setattr(threads, "THREADS", 2)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    for job in inspect, load_arrays, load_batches, lambda path: convert(path, tmp_path / "new"):
        for source in folder, archive:
            with refused("would not start another thread"):
                job(source)
    with refused("would not start another thread"):
        verify(tmp_path / "out")


def test_deeply_nested_parquet_metadata_is_our_error(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    table = parquet.read_table(io.BytesIO(samples.parquet(samples.images([0]), label=[0])))
    nested = table.replace_schema_metadata({"huggingface": "[" * 1_000_000})
    parquet.write_table(nested, tmp_path / "a.parquet")
    with refused("a.parquet: the parquet file is damaged"):
        load_arrays(tmp_path / "a.parquet")


def test_a_huge_number_is_our_error(converted):
    for name in "batch_size", "initial_epoch":
        with refused(f"{name} is too large"):
            load_batches(converted, **{name: 2**63})
    with refused("the batch size is"):
        CifarDataSet(converted).next_train_batch(2**40)
    with refused("num_classes is"):
        dense_to_one_hot([0], 2**62)


@pytest.mark.parametrize("load", [load_batches, load_dataset])
@pytest.mark.parametrize(("drop", "sizes"), [(False, [20]), (True, [])])
def test_a_batch_may_be_larger_than_the_split(converted, load, drop, sizes):
    if load is load_dataset:
        judge.tensorflow()
    batches = load(converted, batch_size=2**63 - 1, drop_remainder=drop, shuffle=True)
    assert [len(labels) for _, labels in batches] == sizes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("job", [load_arrays, lambda path: convert(path, path / "out")])
def test_an_error_that_is_kept_holds_no_file_open(source, job):
    samples.write(source, {"data_batch_2.bin": samples.rows(range(600), classes=11)})
    with refused("label is 10") as kept:
        job(source)
    open_files = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert [path for path in open_files if path == kept.value.file] == []
