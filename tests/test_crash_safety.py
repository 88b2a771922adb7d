"""After any fault the folder holds the old set, the new set, or something that readers refuse."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

import samples
from cifar2tfrecord import CifarError, convert, load_arrays, verify
from cifar2tfrecord.cli.commands import cli
from cifar2tfrecord.sources.archives.members import Members
from samples import COMMAND, contents, refused

MINE = {"notes.txt": b"mine"}
NEW = {"shards": 1, "index": True, "overwrite": True}
NEW_FLAGS = ["--shards", "1", "--index", "--overwrite"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or limits")

# Runs the command line, and signals itself just before the Nth of the given audit events.
SIGNALLED = """
import itertools, os, signal, sys
from cifar2tfrecord.__main__ import main
number, nth, events = int(sys.argv.pop(1)), int(sys.argv.pop(1)), sys.argv.pop(1).split()
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits neither.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
steps = itertools.count(1)
def hook(event, arguments):
    if event in events and "cifar2tfrecord-" in str(arguments) or event == "os.remove" in events:
        if next(steps) == nth:
            os.kill(os.getpid(), number)
sys.addaudithook(hook)
main()
"""


class Overwrite:
    """A folder with one conversion in it, about to be replaced by another."""

    def __init__(self, source, out):
        self.source, self.out = source, out
        convert(source, samples.write(out, MINE), **NEW)
        self.new = contents(out)
        convert(source, out, shards=1, validation=3, overwrite=True)
        self.old = contents(out)

    def reset(self):
        shutil.rmtree(self.out)
        samples.write(self.out, self.old)

    def outcome(self):
        """Check the rule, and that a re-run repairs the folder."""
        visible = {name: data for name, data in contents(self.out).items() if name[0] != "."}
        state = "old" if visible == self.old else "new" if visible == self.new else "refused"
        assert verify(self.out).ok == (state != "refused")
        if state == "refused":
            with refused("did not finish"):
                load_arrays(self.out)
        convert(self.source, self.out, **NEW | {"overwrite": state == "old"})
        assert contents(self.out) == self.new
        return state

    def signalled(self, number, nth, events):
        arguments = [int(number), nth, events, "convert", self.source, self.out, *NEW_FLAGS]
        command = [sys.executable, "-c", SIGNALLED, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.fixture
def overwrite(source, out):
    return Overwrite(source, out)


@contextmanager
def watching_file_operations(before):
    """Call `before(name, *arguments)` ahead of each operation that convert makes."""

    def watched(name, operation):
        def call(*arguments, **options):
            before(name, *arguments)
            return operation(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("open", "fsync", "replace", "listdir"):
            patch.setattr(os, name, watched(name, getattr(os, name)))
        for name in ("open", "mkdir", "unlink"):
            patch.setattr(Path, name, watched(name, getattr(Path, name)))
        yield


def test_the_nth_file_operation_fails_for_every_n(overwrite):
    outcomes = []
    for nth in itertools.count(1):
        overwrite.reset()
        steps, failed = itertools.count(1), []

        def fail(name, target=None, *_, nth=nth, steps=steps, failed=failed):
            # The lock's own housekeeping, and making a folder that exists, may fail without harm.
            locking = "-lock" in str(target) or (name == "open" and isinstance(target, str))
            harmless = locking or (name == "mkdir" and target.exists())
            if not harmless and next(steps) == nth:
                failed.append((name, target))
                raise OSError(errno.EIO, "Injected")

        try:
            with watching_file_operations(fail):
                convert(overwrite.source, overwrite.out, **NEW)
        except CifarError as error:
            assert "Injected" in str(error)  # noqa: PT017
            outcomes.append(overwrite.outcome())
        else:
            assert not failed
            break
    assert [state for state, _ in itertools.groupby(outcomes)] == ["old", "refused", "new"]


@posix_only
def test_a_kill_at_every_rename_and_unlink(overwrite):
    outcomes = set()
    for nth in itertools.count(1):
        overwrite.reset()
        result = overwrite.signalled(signal.SIGKILL, nth, "os.rename os.remove os.rmdir")
        if result.returncode == 0:
            break
        assert result.returncode == -signal.SIGKILL
        outcomes.add(overwrite.outcome())
    assert outcomes == {"old", "refused", "new"}


@posix_only
@pytest.mark.parametrize(("number", "code"), [(2, 130), (15, 143), (1, 129)])
def test_an_interruption_cleans_up(overwrite, number, code):
    result = overwrite.signalled(number, 2, "os.mkdir")
    assert (result.returncode, result.stderr) == (code, "")
    assert contents(overwrite.out) == overwrite.old


def test_an_interruption_while_reading_an_archive_leaves_nothing(tmp_path, out, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    archive = samples.saved(tmp_path / "a", samples.packed(samples.cifar10_files(), "tar.gz"))
    monkeypatch.setattr(Members, "listing", interrupt)
    result = CliRunner().invoke(cli, ["convert", str(archive), str(out)])
    assert (result.exit_code, out.exists()) == (130, False)
    archive.unlink()  # Windows would refuse, if it were still open.


def test_an_interruption_stops_every_thread_at_once(tmp_path, out):
    batch = samples.saved(tmp_path / "long.bin", b"\1" * 3073 * 30_000)
    calls = []

    def interrupt(done, total):
        calls.append(done)
        if len(calls) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(batch, out, shards=2, progress=interrupt)
    assert max(calls) < 15_000
    assert not out.exists()


@posix_only
def test_files_are_synced_before_they_are_renamed_and_the_manifest_goes_last(source, out):
    synced, renamed = set(), []
    unsynced_folders = set()

    def note(name, target=None, *rest):
        if name == "fsync":
            synced.add(os.fstat(target).st_ino)
            unsynced_folders.discard(os.fstat(target).st_ino)
        elif name == "replace":
            renamed.append((Path(target).name, os.stat(target).st_ino in synced))
            assert not (unsynced_folders and rest[0].name == "manifest.json")
            unsynced_folders.add(rest[0].parent.stat().st_ino)

    with watching_file_operations(note):
        convert(source, out, index=True)
    assert {name for name, was_synced in renamed if was_synced} == {
        Path(n).name for n in contents(out)
    }
    assert renamed[0] == renamed[-1] == ("manifest.json", True)
    assert not unsynced_folders


@posix_only
@pytest.mark.parametrize("limit", [100, 20 * samples.RECORD_BYTES - 1])
def test_a_short_write_is_an_error(overwrite, limit):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    result = samples.run(
        "convert", overwrite.source, overwrite.out, *NEW_FLAGS, preexec_fn=limit_file_size
    )
    assert result.returncode == 1
    assert "train-00000-of-00001.tfrecords: File too large" in result.stderr
    assert contents(overwrite.out) == overwrite.old


def test_a_full_disk_at_a_mount_point_keeps_the_old_set(source, out, tmp_path, expected):
    out.mkdir()
    mount = f"mount -t tmpfs -o size=160k none '{out}'"
    unshared = ["unshare", "-rm", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*unshared, mount]).returncode:
        pytest.skip("cannot mount a small disk")
    script = (
        f"""{mount} && "$@" && ! "$@" --shards 1 --overwrite && cp -a '{out}' '{tmp_path}/left'"""
    )
    command = [*unshared, script, "sh", *COMMAND, "convert", source, out]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "No space left on device" in result.stderr
    assert contents(tmp_path / "left") == expected


def test_of_two_runs_at_once_the_second_disturbs_nothing(source, out, expected):
    once, results = threading.Lock(), []

    def start_another(done, total):
        if once.acquire(blocking=False):
            results.append(samples.run("convert", source, out, *NEW_FLAGS))
            with refused("another conversion"):
                convert(source, out, **NEW)

    convert(source, out, progress=start_another)
    assert results[0].returncode == 1
    assert "another conversion is writing here" in results[0].stderr
    assert contents(out) == expected
