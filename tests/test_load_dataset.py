import json
import os
import pickle
import random
import socket
import subprocess
import sys
import time
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import judge
import samples
from cifar2tfrecord import convert, load_batches, load_dataset, read_and_decode
from cifar2tfrecord.loaders import store
from cifar2tfrecord.loaders.tfdata import passes, pipeline
from samples import TEST, TRAIN, refused, shards


@pytest.fixture(params=["in memory", "on disk"])
def both_ways(request, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(store, "MAX_RECORDS_IN_MEMORY", 0)


def numbers(dataset):
    """Which records an epoch of uint8 batches holds. Labels must stay with their images."""
    images, labels = judge.epoch(dataset)
    found = images[:, 0, 0, 0].tolist()
    assert np.array_equal(images, samples.images(found))
    assert np.array_equal(labels, samples.labels(found))
    return found


def raw(path, *split, **options):
    return load_dataset(path, *split, scale=False, **{"batch_size": 6} | options)


@pytest.mark.usefixtures("both_ways")
class TestInMemoryAndOnDisk:
    def test_values_equal_the_parsers_in_source_order(self, converted):
        dataset = load_dataset(converted)
        parsed = tf.data.TFRecordDataset([str(p) for p in shards(converted, "train")]).map(
            read_and_decode
        )
        assert dataset.element_spec == parsed.element_spec
        for ours, theirs in zip(
            judge.epoch(dataset.batch(7)), judge.epoch(parsed.batch(7)), strict=True
        ):
            assert np.array_equal(ours, theirs)

    @pytest.mark.parametrize("shuffle", [False, True])
    @pytest.mark.parametrize(
        ("options", "length", "leading"),
        [
            ({"drop_remainder": True}, 20, []),
            ({"batch_size": 6}, 4, [None]),
            ({"batch_size": 6, "drop_remainder": True}, 3, [6]),
            ({"batch_size": 10**9}, 1, [None]),
            ({"batch_size": 50, "drop_remainder": True}, 0, [50]),
        ],
    )
    def test_length_and_shape_are_known(self, converted, options, length, leading, shuffle):
        dataset = load_dataset(converted, shuffle=shuffle, **options)
        assert len(dataset) == len(list(dataset)) == length
        assert dataset.element_spec[0].shape.as_list() == [*leading, 32, 32, 3]

    def test_a_shuffle_is_whole_new_each_epoch_and_set_by_its_seed_alone(self, converted):
        def two_epochs(seed, global_seed):
            tf.random.set_seed(global_seed)
            dataset = raw(converted, shuffle=True, seed=seed)
            return numbers(dataset), numbers(dataset)

        first, second = two_epochs(0, global_seed=1)
        assert sorted(first) == sorted(second) == list(TRAIN)
        assert list(TRAIN) != first != second
        assert two_epochs(0, global_seed=2) == (first, second) != two_epochs(1, global_seed=1)

    def test_repeat_reshuffles(self, converted):
        found = numbers(raw(converted, shuffle=True).repeat(2))
        assert found[:20] != found[20:]

    def test_parts_are_disjoint_and_complete_whatever_their_seeds(self, converted):
        for index in range(3):
            dataset = raw(converted, shuffle=True, seed=index, part=(index, 3))
            assert sorted(numbers(dataset)) == list(TRAIN[index::3])

    def test_coarse_labels_as_one_hot(self, tmp_path, out):
        convert(
            samples.write(tmp_path / "source", samples.cifar100_files()), out, compression="gzip"
        )
        _, labels = judge.epoch(
            load_dataset(out, "test", batch_size=3, label="coarse_label", one_hot=True)
        )
        assert np.array_equal(labels, np.eye(20)[samples.labels(TEST, 20)])

    def test_validation_never_mixes_with_training(self, source, out):
        convert(source, out, validation=5)
        train = raw(out, shuffle=True)
        assert set(numbers(train)) == set(numbers(train)) == set(TRAIN[:15])
        assert numbers(raw(out, "validation")) == list(TRAIN[15:])

    def test_it_opens_what_gfile_opens(self, converted, tmp_path):
        folder = f"ram://{tmp_path.name}/out"
        tf.io.gfile.makedirs(folder)
        for path in converted.iterdir():
            with tf.io.gfile.GFile(f"{folder}/{path.name}", "wb") as copy:
                copy.write(path.read_bytes())
        assert numbers(raw(folder)) == list(TRAIN)
        tf.io.gfile.remove(f"{folder}/{shards(converted)[-1].name}")
        with refused("the shard is missing"):
            load_dataset(folder)

    def test_a_folder_name_is_not_a_pattern(self, source, tmp_path):
        convert(source, tmp_path / "run[1]")
        convert(source / "data_batch_2.bin", tmp_path / "run1")
        assert numbers(raw(tmp_path / "run[1]")) == list(TRAIN)

    @pytest.mark.parametrize(
        "damage",
        [
            lambda data: data[: -samples.RECORD_BYTES],
            lambda data: samples.flipped(data, 99),
            lambda data: b"",
        ],
    )
    def test_damage_raises_and_names_the_file(self, converted, damage):
        samples.edit(shards(converted)[-1], damage)
        with refused(shards(converted)[-1].name):
            load_dataset(converted)

    def test_shards_with_no_manifest_load(self, out):
        path = judge.write(out / "mine.tfrecords", judge.examples(TRAIN), "GZIP")
        assert numbers(raw(path)) == list(TRAIN)
        assert load_dataset(path, one_hot=True).element_spec[1].shape == [10]


AUGMENTED = {"shuffle": True, "crop": 4, "flip": True, "batch_size": 6, "seed": 7}


def assert_same(tensors, arrays):
    """Only the labels' type differs: int32 in TensorFlow, and int64 in NumPy."""
    pairs = zip(tf.nest.flatten(list(tensors)), tf.nest.flatten(list(arrays)), strict=True)
    for tensor, array in pairs:
        found, array = (
            a.astype(np.int64) if a.dtype == np.int32 else a for a in (np.asarray(tensor), array)
        )
        assert (found.dtype, found.shape) == (array.dtype, array.shape)
        assert found.tobytes() == array.tobytes()


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize": True, "one_hot": True, "initial_epoch": 3000, "seed": -(2**70)},
        {"scale": False, "with_index": True, "drop_remainder": True, "crop": 16},
        {"shuffle": False, "crop": 0, "normalize": (0.4, [0.2, 0.3, 0.25])},
        {"batch_size": None, "flip": False},
        {"batch_size": 3, "part": (2, 3)},
    ],
    ids=str,
)
def test_one_seed_gives_load_batches_batches_bit_for_bit(converted, options):
    dataset = load_dataset(converted, **AUGMENTED | options)
    batches = load_batches(converted, **AUGMENTED | options)
    assert len(dataset) == len(batches)
    assert_same([*dataset, *dataset.repeat(2)], [*batches, *batches, *batches])


@pytest.mark.parametrize("seed", range(25))
def test_the_two_loaders_are_equal_on_random_arguments(converted, seed):
    rng = random.Random(seed)
    choices = {
        "indices": [
            None,
            [rng.randrange(20) for _ in range(rng.randint(3, 40))],
            np.arange(20) % 3 > 0,
        ],
        "batch_size": [None, 1, 4, 7, 64],
        "crop": [0, 1, 4, 16],
        "normalize": [False, True, (0.4, [0.2, 0.3, 0.25])],
        "class_names": [None, samples.names(13)],
        "part": [None, (1, 2), (2, 3)],
        "initial_epoch": [0, 9],
    }
    flags = "shuffle flip channels_first one_hot with_index drop_remainder scale"
    options = {name: rng.choice(values) for name, values in choices.items()}
    options |= {name: rng.random() < 0.5 for name in flags.split()} | {"seed": seed}
    options["scale"] |= bool(options["normalize"])
    dataset, batches = load_dataset(converted, **options), load_batches(converted, **options)
    assert len(dataset) == len(batches)
    assert_same([*dataset, *dataset], [*batches, *batches])


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_passes_are_counted_as_far_as_promised_and_differ_after_that(steps):
    tokens = passes.step_tokens(steps, passes.Passes.SEEDED, tf.data.Dataset.from_tensors)
    tokens = tokens.take(1).repeat(passes.COUNTED_PASSES + 99)
    numbers = tokens.map(lambda some: passes.pass_number(some, steps, passes.Passes.SEEDED))
    found = [int(number) for number in numbers.as_numpy_iterator()]
    assert found[:-99] == list(range(passes.COUNTED_PASSES))
    assert len(set(found)) == len(found)


def test_a_dataset_zipped_with_itself_gives_two_epochs(converted):
    dataset = raw(converted, shuffle=True, seed=1, batch_size=20)
    [((first, _), (second, _))] = tf.data.Dataset.zip(dataset, dataset)
    assert not np.array_equal(first, second)


def assert_checkpoints_are_exact(load, steps, folder):
    iterator, seen = iter(load().repeat()), []
    for step in range(max(steps) + 30):
        if step in steps:
            time.sleep(0.1)  # The hard case is a pipeline that has read as far ahead as it can.
            tf.train.Checkpoint(iterator=iterator).write(f"{folder}/{step}")
        seen.append([some.numpy() for some in next(iterator)])
    for step in steps:
        iterator = iter(load().repeat())
        tf.train.Checkpoint(iterator=iterator).read(f"{folder}/{step}")
        assert_same([next(iterator) for _ in range(30)], seen[step:][:30])


@pytest.mark.parametrize("ahead", [tf.data.AUTOTUNE, 9])
@pytest.mark.parametrize("limit", [0, pipeline.MAX_BYTES_IN_A_GRAPH])
@pytest.mark.parametrize(("batch_size", "steps"), [(6, [7, 8]), (None, [39, 40])])
def test_a_checkpoint_is_exact_with_prefetch_before_repeat(
    converted, tmp_path, monkeypatch, ahead, limit, batch_size, steps
):
    def load():
        return load_dataset(converted, **AUGMENTED | {"batch_size": batch_size}).prefetch(ahead)

    monkeypatch.setattr(pipeline, "MAX_BYTES_IN_A_GRAPH", limit)
    assert_checkpoints_are_exact(load, steps, tmp_path)


@pytest.mark.parametrize("seed", [7, None])
def test_a_checkpoint_is_exact_after_the_users_own_parallel_batch(converted, tmp_path, seed):
    def load():
        tf.random.set_seed(1)
        records = load_dataset(converted, shuffle=True, seed=seed)
        return records.batch(6, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)

    assert_checkpoints_are_exact(load, [7, 8], tmp_path)


SYMBOLIC = """
import faulthandler, sys, time
import tensorflow as tf
from cifar2tfrecord import load_dataset
options = tf.data.Options()
options.experimental_symbolic_checkpoint = True
records = load_dataset(sys.argv[1], indices=list(range(20)) * 30, shuffle=True, seed=1)
labels = records.map(lambda _, label: label).repeat().with_options(options)
faulthandler.dump_traceback_later(60, exit=True)  # The fault to catch is a hang.
for step in 1, 255, 257, 600:
    first, second = iter(labels.skip(step - 1)), iter(labels.skip(step - 1))
    next(first)
    time.sleep(0.1)
    saved = tf.train.Checkpoint(iterator=first).write(sys.argv[2])
    expected = [int(next(first)) for _ in range(700)]
    tf.train.Checkpoint(iterator=second).read(saved)
    print(expected == [int(next(second)) for _ in range(700)])
"""


def test_a_symbolic_checkpoint_of_single_records_is_exact(converted, tmp_path):
    assert samples.run_python(SYMBOLIC, converted, tmp_path / "saved").split() == ["True"] * 4


def test_with_no_seed_the_global_one_governs_and_two_loads_differ(converted):
    def two_orders(global_seed):
        keras.utils.set_random_seed(global_seed)
        return [tuple(numbers(raw(converted, shuffle=True))) for _ in range(2)]

    assert two_orders(1) == two_orders(1)
    assert len({*two_orders(1), *two_orders(2), *two_orders(3)}) == 6


RESUMED = """
import pickle, sys
import tensorflow as tf
from cifar2tfrecord import load_dataset
tf.config.experimental.enable_op_determinism()
assert len(list(load_dataset(sys.argv[1], shuffle=True))) == 20
for step in 6, 8:
    iterator = iter(load_dataset(sys.argv[1], **eval(sys.argv[2])).repeat())
    tf.train.Checkpoint(iterator=iterator).read(f"{sys.argv[3]}/{step}")
    with open(f"{sys.argv[3]}/{step}.pickle", "wb") as stream:
        pickle.dump([[some.numpy() for some in next(iterator)] for _ in range(14)], stream)
"""


def test_a_checkpoint_restored_in_a_new_process_goes_on_with_the_same_batches(converted, tmp_path):
    iterator, seen = iter(load_dataset(converted, **AUGMENTED).repeat()), []
    for step in range(22):
        if step in (6, 8):  # in an epoch, and at its end
            time.sleep(0.2)  # The hard case is a pipeline that has read as far ahead as it can.
            tf.train.Checkpoint(iterator=iterator).write(f"{tmp_path}/{step}")
        seen.append(next(iterator))
    samples.run_python(RESUMED, converted, AUGMENTED, tmp_path)
    for step in 6, 8:
        assert_same(seen[step:][:14], pickle.loads((tmp_path / f"{step}.pickle").read_bytes()))


def test_a_checkpoint_does_not_hold_the_data(tmp_path):
    iterator = iter(load_dataset((samples.pictures(5000), [0] * 5000), **AUGMENTED).repeat())
    next(iterator)
    tf.train.Checkpoint(iterator=iterator).write(f"{tmp_path}/saved")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1e6


@pytest.mark.usefixtures("both_ways")
def test_tf_datas_own_tools_work(converted, tmp_path):
    def fresh():
        return load_dataset(converted, **AUGMENTED)

    first = list(load_batches(converted, **AUGMENTED))
    fresh().save(f"{tmp_path}/saved")
    assert_same(tf.data.Dataset.load(f"{tmp_path}/saved"), first)
    assert_same(fresh().snapshot(f"{tmp_path}/snapshot", shard_func=lambda *_: np.int64(0)), first)
    assert_same(fresh().take(2), first[:2])
    assert_same(tf.distribute.MirroredStrategy().experimental_distribute_dataset(fresh()), first)
    assert_same(tf.function(lambda: next(iter(fresh())))(), first[0])

    next_labels, dataset = tf.function(lambda some: next(iter(some))[1]), fresh()
    batches = load_batches(converted, **AUGMENTED)
    assert_same([next_labels(dataset) for _ in "ab"], [next(iter(batches))[1] for _ in "ab"])


def test_a_tf_data_service_serves_each_record_once(converted):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = f"127.0.0.1:{dispatcher.target.rpartition(':')[2]}"
    config = service.WorkerConfig(address, worker_address="127.0.0.1:%port%")
    workers = [service.WorkerServer(config) for _ in range(2)]
    for shuffle in False, True:
        shared = service.distribute("distributed_epoch", f"grpc://{address}")
        assert sorted(numbers(raw(converted, shuffle=shuffle).apply(shared))) == list(TRAIN)
    singles = load_dataset(converted, scale=False)
    for dataset in raw(converted), singles.batch(6):
        interleaved = dataset.interleave(lambda *batch: tf.data.Dataset.from_tensors(batch), 1)
        assert sorted(numbers(interleaved.apply(shared))) == list(TRAIN)
    del workers


MEMORY = """
import numpy as np
from cifar2tfrecord import load_dataset
def used():
    return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) * 1024
def first_batch(records):
    source = np.broadcast_to(np.uint8(7), (records, 3072)), np.zeros(records, int)
    dataset = load_dataset(source, batch_size=128, shuffle=True, crop=4, flip=True)
    return dataset, next(iter(dataset))
first_batch(500)
before = used()
kept = first_batch(50_000)
print((used() - before) / (50_000 * 3072))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_split_takes_at_most_two_and_a_half_times_its_size():
    assert 1.9 < float(samples.run_python(MEMORY)) < 2.5


def test_a_graph_is_refused(converted):
    with tf.Graph().as_default(), refused("needs eager execution"):
        load_dataset(converted)


def test_str_path_and_files_are_accepted(converted):
    for path in str(converted), converted, shards(converted)[::-1]:
        assert numbers(raw(path, "test")) == list(TEST)


def test_mistakes_raise_at_once_and_list_what_exists(converted):
    for path, options, message in (
        (converted, {"split": "trian"}, "choose from train, test"),
        (converted, {"label": "fine"}, "choose from label"),
        (converted, {"part": (2, 2)}, "expected"),
        (converted, {"batch_size": 0}, "at least 1"),
        (converted, {"batch_size": 128.0}, "a whole number"),
        ("nowhere://bucket/out", {}, "not implemented"),
        (converted.with_name("uot"), {}, "has out, source"),
    ):
        with refused(message):
            load_dataset(path, **options)


def test_keras_runs_equal_epochs_without_a_warning(converted):
    model = keras.Sequential(
        [keras.Input((32, 32, 3)), keras.layers.Flatten(), keras.layers.Dense(10)]
    )
    model.compile("sgd", "sparse_categorical_crossentropy")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*ran out of data")
        model.fit(
            load_dataset(converted, batch_size=6, shuffle=True), epochs=3, shuffle=False, verbose=0
        )
    assert int(model.optimizer.iterations.numpy()) == 3 * 4


WORKER = """
import json, sys
import tensorflow as tf
from cifar2tfrecord import load_dataset

strategy = tf.distribute.MultiWorkerMirroredStrategy()
tf.random.set_seed(strategy.cluster_resolver.task_id)
def epoch(shared):
    batches = (strategy.experimental_local_results(images)[0] for images, _ in shared)
    return [round((float(x) + 0.5) * 255) for images in batches for x in images[:, 0, 0, 0]]

seen = []
for options in {"batch_size": 6}, {"batch_size": 5, "seed": 1}, {}:
    for split in ("train", "test"):
        dataset = load_dataset(sys.argv[1], split, shuffle=True, **options)
        if options and strategy.cluster_resolver.task_id:
            next(iter(dataset))
        shared = strategy.experimental_distribute_dataset(dataset if options else dataset.batch(6))
        seen.append([epoch(shared), epoch(shared)])
own_part = load_dataset(sys.argv[1], batch_size=4, part=(strategy.cluster_resolver.task_id, 2))
by_seed = []
for seed in 1, 1, 2:
    tf.random.set_seed(seed)
    dataset = load_dataset(sys.argv[1], shuffle=True, batch_size=4)
    by_seed.append(epoch(strategy.experimental_distribute_dataset(dataset)))
assert by_seed[0] == by_seed[1] != by_seed[2]
print(json.dumps([epoch(strategy.experimental_distribute_dataset(own_part)), *seen]))
"""


def test_two_workers_see_each_record_once_an_epoch_though_one_has_peeked(source, out):
    convert(source, out, shards=1)
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in (one, two)]}
    workers = []
    for index in range(2):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        command, environment = (
            [sys.executable, "-c", WORKER, out],
            os.environ | {"TF_CONFIG": config},
        )
        workers.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
    try:
        first, second = (json.loads(worker.communicate(timeout=180)[0]) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert (first.pop(0), second.pop(0)) == (list(TRAIN[::2]), list(TRAIN[1::2]))
    for mine, yours, split in zip(first, second, [TRAIN, TEST] * 3, strict=True):
        assert [sorted(a + b) for a, b in zip(mine, yours, strict=True)] == [list(split)] * 2
        assert all(mine + yours)
        assert mine[0] != mine[1] or split is TEST


IN_DEBUG_MODE = """
import gc, sys
import tensorflow as tf
from cifar2tfrecord import load_dataset
tf.data.experimental.enable_debug_mode()
dataset = load_dataset(sys.argv[1], shuffle=True, crop=4, seed=1, with_index=True).batch(7)
gc.collect()
print([index for batch in dataset for index in batch["index"].numpy().tolist()])
"""


def test_debug_mode_gives_the_same_order(converted):
    [batch] = load_batches(converted, batch_size=1000, shuffle=True, seed=1, with_index=True)
    assert samples.run_python(IN_DEBUG_MODE, converted) == f"{batch['index'].tolist()}\n"
