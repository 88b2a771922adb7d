"""Datasets that are copied to other processes, which run on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert
from manual import blocks, sections

[RECIPE] = blocks(sections("recipes.md", 3)["Streaming to remote workers"], "python")
RECORDS = 1000

START = """
import json, os, sys
import numpy as np
import tensorflow as tf
addresses = json.loads(sys.argv[1])
"""
FINISH = "print(json.dumps(found), flush=True)\nos._exit(0)\n"
HELPERS = """
from cifar2tfrecord import CifarError, load_dataset
def numbers(images):
    pixels = np.rint((np.asarray(images)[:, 0, 0] + 0.5) * 255).astype(int)
    return (pixels[:, 0] + 256 * pixels[:, 1]).tolist()
found = {}
"""


@pytest.fixture(autouse=True)
def numbered_shards(tmp_path, monkeypatch):
    """The first pixel of each image holds its record's number."""
    monkeypatch.chdir(tmp_path)
    images = samples.pictures(RECORDS)
    images[:, 0, 0, 1], images[:, 0, 0, 0] = np.divmod(np.arange(RECORDS), 256)
    convert((images, np.arange(RECORDS) % 10), "out")


@contextmanager
def servers(code, count):
    """Start that many processes, and yield their addresses as JSON."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        addresses = json.dumps([f"127.0.0.1:{port.getsockname()[1]}" for port in ports])
    with ExitStack() as stack:
        for number in range(count):
            command = [sys.executable, "-c", START + code, addresses, str(number)]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        yield addresses


def client(code, addresses):
    printed = samples.run_python(START + HELPERS + RECIPE + code + FINISH, addresses)
    return json.loads(printed.splitlines()[-1])


SERVICE = """
service, own = tf.data.experimental.service, addresses[int(sys.argv[2])]
port = int(own.partition(":")[2])
if own == addresses[0]:
    service.DispatchServer(service.DispatcherConfig(port)).join()
service.WorkerServer(service.WorkerConfig(addresses[0], own, port)).join()
"""
SERVICE_CLIENT = """
from cifar2tfrecord.loaders.tfdata import pipeline
address = "grpc://" + addresses[0]
distribute = tf.data.experimental.service.distribute("distributed_epoch", address)
def three_passes(dataset):
    return [[n for images, _ in dataset for n in numbers(images)] for _ in range(3)]
found["streamed"] = three_passes(from_service(address))
found["loaded"] = three_passes(load_dataset("out", batch_size=100, shuffle=True).apply(distribute))
records = load_dataset("out", shuffle=True)
found["single"] = three_passes(records.batch(100).apply(distribute))
seeded = load_dataset("out", shuffle=True, seed=1).batch(100)
copies = seeded.apply(tf.data.experimental.service.distribute("parallel_epochs", address))
found["copies"] = three_passes(copies)
try:
    three_passes(seeded.apply(distribute))
except tf.errors.OpError as error:
    found["seeded"] = error.message
pipeline.MAX_BYTES_IN_A_GRAPH = 0
try:
    three_passes(load_dataset("out", batch_size=100).apply(distribute))
except tf.errors.OpError as error:
    found["large"] = error.message
"""


def test_the_tf_data_service():
    with servers(SERVICE, 3) as addresses:
        found = client(SERVICE_CLIENT, addresses)
    for passes in found["streamed"], found["loaded"], found["single"]:
        assert [sorted(some) for some in passes] == [list(range(RECORDS))] * 3
        assert len(set(map(tuple, passes))) == 3
    assert [sorted(some) for some in found["copies"]] == [sorted([*range(RECORDS)] * 2)] * 3
    assert "give it a batch_size, or stream the shards" in found["seeded"]
    assert "too_large_to_send__stream_the_shards_with_read_and_decode" in found["large"]


CLUSTER = 'cluster = tf.train.ClusterSpec({"ps": addresses[:1], "worker": addresses[1:]})\n'
SERVER = f"""{CLUSTER}
job, index = [("ps", 0), ("worker", 0), ("worker", 1)][int(sys.argv[2])]
tf.distribute.Server(cluster, job, index, "grpc").join()
"""
COORDINATOR = f"""{CLUSTER}
resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
def sixty_steps(per_worker):
    step, iterator = tf.function(lambda iterator: next(iterator)[0]), iter(per_worker)
    results = [coordinator.schedule(step, (iterator,)) for _ in range(60)]
    return [numbers(images) for images in coordinator.fetch(results)]
def loaded():
    return load_dataset("out", batch_size=100, shuffle=True).repeat()
found["streamed"] = sixty_steps(for_each_worker(strategy, coordinator))
found["loaded"] = sixty_steps(coordinator.create_per_worker_dataset(loaded()))
seeded = load_dataset("out", shuffle=True, seed=1).batch(100).repeat()
found["seeded"] = sixty_steps(coordinator.create_per_worker_dataset(seeded))
try:
    sixty_steps(coordinator.create_per_worker_dataset(loaded))
except Exception as error:
    found["inside"] = isinstance(error, CifarError), str(error)
"""


def test_parameter_servers():
    with servers(SERVER, 3) as addresses:
        found = client(COORDINATOR, addresses)
    for batches in found["streamed"], found["loaded"]:
        assert len(set(map(tuple, batches))) == 60
        assert set().union(*batches) == set(range(RECORDS))
    assert set().union(*found["seeded"]) == set(range(RECORDS))
    is_ours, message = found["inside"]
    assert is_ours
    assert "stream the shards" in message
