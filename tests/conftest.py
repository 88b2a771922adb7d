import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import samples
from cifar2tfrecord import convert
from cifar2tfrecord.core import official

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


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        archive = self.server.archive
        status, body, length = {
            "cut": (200, archive[:100], len(archive)),
            "html": (200, b"<!DOCTYPE html><title>Oops</title>", None),
            "busy": (503, b"", None),
            "moved": (302, b"", None),
            "other": (200, samples.flipped(archive, 100), None),
            "longer": (200, archive * 2, None),
        }.get(self.path.split("/")[1], (200, archive, None))
        self.send_response(status)
        self.send_header("Location", "/good/archive")
        self.send_header("Content-Length", length or len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Makes a loopback server the official host, and the given bytes the official archive."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(official, "HOME", f"{server.url}/good/")

    def start(archive):
        server.archive = archive
        facts = {"size": len(archive), "sha256": hashlib.sha256(archive).hexdigest()}
        monkeypatch.setitem(
            official.ARCHIVES, "cifar10", official.ARCHIVES["cifar10"]._replace(**facts)
        )
        return server

    yield start
    server.shutdown()
    server.server_close()
