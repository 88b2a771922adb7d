"""download, against a loopback server that stands in for the official host."""

import pytest
from click.testing import CliRunner

import samples
from cifar2tfrecord import download
from cifar2tfrecord.cli.commands import cli
from samples import contents, refused

ARCHIVE = samples.packed(samples.cifar10_files(), "tar.gz")
NAME = "cifar-10-binary.tar.gz"


@pytest.fixture
def server(serve):
    return serve(ARCHIVE)


def test_the_archive_is_fetched_once(server, out):
    calls = []
    assert not download("cifar10", out, progress=lambda *call: calls.append(call)).skipped
    assert download("cifar10", out).skipped
    assert contents(out) == {NAME: ARCHIVE}
    assert server.requests == [f"/good/{NAME}"]
    assert calls[-1] == (len(ARCHIVE), len(ARCHIVE))


def test_a_mirrors_redirect_is_followed_and_a_bad_copy_replaced(server, out):
    download("cifar10", samples.write(out, {NAME: ARCHIVE[:9]}), url=f"{server.url}/moved/file")
    assert contents(out) == {NAME: ARCHIVE}


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ("cut", "stopped after 100 of"),
        ("html", "a web page in place of the archive"),
        ("busy", "503"),
        ("other", "has SHA-256 [0-9a-f]{64}, expected"),
        ("longer", "more than the archive's"),
    ],
)
def test_a_failure_leaves_nothing(server, out, route, message):
    with refused(message):
        download("cifar10", out, url=f"{server.url}/{route}/")
    assert not out.exists()


def test_bad_arguments_are_refused(server, out):
    with refused("there is cifar10, cifar100"):
        download("mnist", out)
    with refused("not an http"):
        download("cifar10", out, url=out.as_uri())


def test_the_command_prints_the_next_one(server, tmp_path, monkeypatch, expected):
    monkeypatch.chdir(tmp_path)
    printed = CliRunner().invoke(cli, ["download", "cifar10"]).output
    CliRunner().invoke(cli, printed.split("Next: cifar2tfrecord ")[1])
    assert contents(tmp_path / "out") == expected
