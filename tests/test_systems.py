"""Mounts that lack locks or syncs, and Windows's rules on open files."""

import errno
import os
import signal
import subprocess
import sys
import threading

import pytest

from cifar2tfrecord import convert, verify
from cifar2tfrecord.system import disk
from samples import contents, refused, shards

LEASE = ".cifar2tfrecord-lock-lease"
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows's rules")


def failing_with(number):
    def fail(*_):
        raise OSError(number, "Injected")

    return fail


@pytest.fixture(params=[errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, 524])
def no_flock(request, monkeypatch):
    monkeypatch.setattr(disk, "LEASE_SECONDS", 0.6)
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", failing_with(request.param))


def test_without_flock_two_runs_still_exclude_each_other(no_flock, source, out, expected):
    once = threading.Lock()

    def start_another(done, total):
        if once.acquire(blocking=False):
            with refused("another conversion"):
                convert(source, out, shards=1, overwrite=True)

    convert(source, out, progress=start_another)
    assert contents(out) == expected


STOPPED = """
import fcntl, os, signal, sys
from cifar2tfrecord import convert
from cifar2tfrecord.system import disk

def refuse(*_):
    raise OSError(524, "no locks")

def stop(done, total):
    if done == total:
        os.kill(os.getpid(), int(sys.argv[3]))

fcntl.flock, disk.LEASE_SECONDS = refuse, 0.6
convert(sys.argv[1], sys.argv[2], shards=1, overwrite=True, progress=stop)
"""


@pytest.mark.parametrize("no_flock", [524], indirect=True)
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP"])
def test_the_lease_of_a_dead_or_frozen_run_lapses(no_flock, source, out, expected, name):
    command = [sys.executable, "-c", STOPPED, source, out, str(int(getattr(signal, name)))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            assert (out / LEASE).exists()
            convert(source, out)
        finally:
            first.send_signal(signal.SIGCONT)
    assert first.returncode != 0
    assert contents(out) == expected


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP])
def test_a_mount_that_cannot_sync_converts(source, out, expected, monkeypatch, number):
    monkeypatch.setattr(os, "fsync", failing_with(number))
    convert(source, out)
    assert contents(out) == expected


@pytest.mark.parametrize("number", [errno.EIO, errno.ENOSPC])
def test_a_sync_that_fails_is_an_error(source, out, monkeypatch, number):
    monkeypatch.setattr(os, "fsync", failing_with(number))
    with refused("Injected"):
        convert(source, out)
    assert not out.exists()


def test_the_same_command_leaves_unchanged_files_alone(source, converted):
    first, *others = shards(converted)
    first.write_bytes(b"damaged")
    before = [path.stat().st_mtime_ns for path in others]
    with others[0].open("rb"):
        convert(source, converted, shards=2)
    assert [path.stat().st_mtime_ns for path in others] == before
    assert verify(converted).ok


@windows_only
@pytest.mark.parametrize("name", ["train-00001-of-00002.tfrecords", "manifest.json"])
def test_an_open_file_stops_a_replacement_before_it_starts(source, converted, name):
    before = contents(converted)
    with (converted / name).open("rb"), refused(f"out.{name}: .*another program has it open"):
        convert(source, converted, shards=3, overwrite=True)
    assert contents(converted) == before
