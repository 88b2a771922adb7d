import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import samples
from cifar2tfrecord import convert
from host import Host

os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "2", "NO_GCE_CHECK": "true", "no_proxy": "*"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=2000,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=10_000
)
settings.load_profile("seeded")


def folder_from(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def real():
    """The folder above cifar-10-batches-bin and cifar-100-binary."""
    return folder_from("CIFAR_DIR")


@pytest.fixture(scope="session")
def third_party():
    """Small files that other projects wrote."""
    return folder_from("CIFAR_FIXTURES")


@pytest.fixture(scope="session")
def cifar10(real):
    return real / "cifar-10-batches-bin"


@pytest.fixture(scope="session")
def cifar10_arrays(cifar10):
    """{split: (images, labels)}, read without the code under test."""
    arrays = {}
    for split, names in ("train", samples.BATCHES[:5]), ("test", samples.BATCHES[5:]):
        content = np.concatenate([np.fromfile(cifar10 / f"{n}.bin", np.uint8) for n in names])
        rows = content.reshape(-1, 3073)
        arrays[split] = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, 0]
    return arrays


@pytest.fixture
def source(tmp_path):
    return samples.write(tmp_path / "source", samples.cifar10_files())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def converted(source, out):
    """20 training and 4 test records, in two shards each."""
    convert(source, out, shards=2)
    return out


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    """The files that the default source gives with default options."""
    folder = tmp_path_factory.mktemp("expected")
    convert(samples.write(folder / "source", samples.cifar10_files()), folder / "out")
    return samples.contents(folder / "out")


@pytest.fixture
def serve(monkeypatch):
    """Makes a loopback server both hosts, and the given bytes the official archives."""
    from cifar2tfrecord.jobs import downloading

    server = Host()
    monkeypatch.setattr(downloading, "BACK_OFF_SECONDS", 0)
    for edition in downloading.HOSTS:
        monkeypatch.setitem(downloading.HOSTS, edition, f"{server.url}/{edition}/")

    def start(archive):
        server.archive = archive
        digest = hashlib.sha256(archive).hexdigest()
        for edition, facts in downloading.ARCHIVES["cifar10"].items():
            changed = facts._replace(sha256=digest)
            monkeypatch.setitem(downloading.ARCHIVES["cifar10"], edition, changed)
        return server

    yield start
    server.stop()
