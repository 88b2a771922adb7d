"""download, against a loopback server that stands in for the hosts."""

import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import samples
from cifar2tfrecord import download
from cifar2tfrecord.cli.commands import cli
from cifar2tfrecord.jobs import downloading
from samples import contents, refused

ARCHIVE = samples.packed(samples.cifar10_files(), "tar.gz")
NAME = "cifar-10-binary.tar.gz"
PARTIAL = f".{NAME}.part"


@pytest.fixture
def host(serve):
    return serve(ARCHIVE)


def test_the_archive_is_fetched_once(host, out):
    calls = []
    assert not download("cifar10", out, progress=lambda *call: calls.append(call)).skipped
    assert download("cifar10", out).skipped
    assert contents(out) == {NAME: ARCHIVE}
    assert host.requests == [f"/binary/{NAME}"]
    assert calls[-1] == (len(ARCHIVE), len(ARCHIVE))


def test_a_busy_mirror_is_retried_its_redirect_followed_and_a_bad_copy_replaced(host, out):
    host.script = ["busy", "busy", "moved"]
    download("cifar10", samples.write(out, {NAME: ARCHIVE[:9]}), url=f"{host.url}/file")
    assert contents(out) == {NAME: ARCHIVE}
    assert host.requests == ["/file"] * 3 + ["/elsewhere"]


def test_each_drop_goes_on_from_the_last_byte(host, out):
    host.script = [100] * 9
    download("cifar10", out)
    assert contents(out) == {NAME: ARCHIVE}
    assert host.starts == list(range(0, 1000, 100))


@pytest.mark.parametrize("kind", ["range", "no length"])
def test_an_answer_that_ends_early_without_an_error_goes_on_from_the_last_byte(host, out, kind):
    host.script = [(kind, 100)] * 9
    download("cifar10", out)
    assert contents(out) == {NAME: ARCHIVE}
    assert host.starts == list(range(0, 1000, 100))


def test_a_whole_answer_with_no_length_is_fetched_once(host, out):
    host.honours_range, host.script = False, [("no length", len(ARCHIVE))]
    download("cifar10", out)
    assert (contents(out), len(host.requests)) == ({NAME: ARCHIVE}, 1)


def test_starting_again_discards_no_byte(host, out):
    host.honours_range, host.script = False, [500] + [100] * 9
    with refused("stopped after 500 bytes"):
        download("cifar10", out)
    assert contents(out) == {PARTIAL: ARCHIVE[:500]}


def test_a_small_file_in_place_of_the_archive_discards_no_byte(host, out):
    host.archive, host.honours_range = samples.packed({}, "tar.gz"), False
    with refused("500 have arrived already"):
        download("cifar10", samples.write(out, {PARTIAL: ARCHIVE[:500]}))
    assert contents(out) == {PARTIAL: ARCHIVE[:500]}


def test_a_mirror_with_a_short_copy_discards_no_byte(host, out):
    host.archive = ARCHIVE[:300]
    with refused("has SHA-256"):
        download("cifar10", samples.write(out, {PARTIAL: ARCHIVE[:500]}))
    assert contents(out) == {PARTIAL: ARCHIVE[:500]}


@pytest.mark.parametrize(("header", "waits"), [("20", [20]), ("soon", [])])
def test_a_busy_server_is_given_the_time_that_it_asks_for(host, out, monkeypatch, header, waits):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    host.script = [("wait", header)]
    download("cifar10", out)
    assert (slept, contents(out)) == (waits, {NAME: ARCHIVE})


KILLED = """
import sys
from cifar2tfrecord import download
from cifar2tfrecord.jobs import downloading
downloading.BACK_OFF_SECONDS = 0
download("cifar10", sys.argv[1], url=sys.argv[2])
"""


def test_three_drops_and_a_kill_cost_no_byte_twice(host, out):
    host.script = [100, 200, 300, ("hang", 400)]
    with subprocess.Popen([sys.executable, "-c", KILLED, out, f"{host.url}/"]) as process:
        deadline = time.monotonic() + 60
        while not (out / PARTIAL).exists() or (out / PARTIAL).stat().st_size < 1000:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        try:
            with refused("another download is fetching it"):
                download("cifar10", out)
        finally:
            process.kill()
    download("cifar10", out)
    assert contents(out) == {NAME: ARCHIVE}
    assert host.starts == [0, 100, 300, 600, 1000]


def test_a_server_that_ignores_range_starts_again(host, out):
    host.honours_range, host.script = False, [500, 100]
    download("cifar10", out)
    assert contents(out) == {NAME: ARCHIVE}


@pytest.mark.parametrize(
    "left", [b"stale", b"stale" * len(ARCHIVE), ARCHIVE], ids=["short", "long", "whole"]
)
def test_any_partial_file_ends_in_the_right_archive(host, out, left):
    download("cifar10", samples.write(out, {PARTIAL: left}))
    assert contents(out) == {NAME: ARCHIVE}
    assert (0 in host.starts) == (left != ARCHIVE)


@pytest.mark.parametrize(
    ("script", "message", "kept"),
    [
        ([100] + [0] * 9, "stopped after 100 bytes", 100),
        ([100, "html"], "a web page or some other file in place of the archive", 100),
        ([100, "text"], "a web page or some other file in place of the archive", 100),
        ([("no length", 100)] + [("no length", 0)] * 9, "stopped after 100 bytes", 100),
        ([100, ("wait", "86400")], "asks for a wait of over 600 seconds", 100),
        (["busy"] * 9, "503", 0),
        (["gone"], "404", 0),
        (["other"], "has SHA-256 [0-9a-f]{64}, expected", 0),
    ],
)
def test_a_failure_keeps_only_what_is_of_use_and_offers_the_other_edition(
    host, out, script, message, kept
):
    host.script = script
    with refused(f'{message}(?s:.*)download."cifar10", ".*out", edition="python"') as error:
        download("cifar10", out)
    assert ("go on from there" in error.value.hint) == bool(kept)
    assert contents(out) == {PARTIAL: ARCHIVE[:kept]} if kept else not out.exists()


def test_a_server_that_never_gets_further_is_given_up(host, out):
    host.honours_range, host.script = False, [100] * 99
    with refused("stopped after 100 bytes"):
        download("cifar10", out)
    assert len(host.requests) < 9


def test_an_endless_answer_is_cut_off(host, out, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_BYTES", 100)
    with refused("more than 100 bytes"):
        download("cifar10", out)
    assert not out.exists()


def test_a_proxy_is_used(host, out, monkeypatch):
    monkeypatch.setenv("http_proxy", host.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    download("cifar10", out, url=f"{host.url}/a")
    assert host.requests == [f"{host.url}/a"]


def test_bad_arguments_are_refused(host, out):
    with refused("choose from cifar10, cifar100"):
        download("mnist", out)
    with refused("choose from binary, python"):
        download("cifar10", out, edition="matlab")
    with refused("not an http"):
        download("cifar10", out, url=out.as_uri())


@pytest.mark.parametrize("edition", ["binary", "python"])
def test_the_command_prints_the_next_one(host, tmp_path, monkeypatch, expected, edition):
    monkeypatch.chdir(tmp_path)
    printed = CliRunner().invoke(cli, ["download", "cifar10", "--edition", edition]).output
    CliRunner().invoke(cli, printed.split("Next: cifar2tfrecord ")[1])
    assert contents(tmp_path / "out") == expected
    assert host.requests == [f"/{edition}/cifar-10-{edition}.tar.gz"]
