"""After any fault the folder holds the old set, the new set, or something that readers refuse."""

import errno
import gzip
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
from cifar2tfrecord.sources.archives import Members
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

    def __init__(self, sources, out, original, **options):
        self.sources, self.out, self.options = sources, out, NEW | options
        convert(original, samples.write(out, MINE), shards=1)
        self.old = contents(out)
        convert(sources, out, **self.options)
        self.new = self.visible()
        self.reset()

    def reset(self):
        shutil.rmtree(self.out)
        samples.write(self.out, self.old)

    def visible(self):
        """Once in a few thousand times, ISA-L compresses the same bytes in another way."""
        files = {name: data for name, data in contents(self.out).items() if name[0] != "."}
        return {
            n: gzip.decompress(data) if n.endswith(".gz") else data for n, data in files.items()
        }

    def state(self):
        visible = self.visible()
        return "old" if visible == self.old else "new" if visible == self.new else "refused"

    def outcome(self):
        """Check the rule, and that the same command again ends with every record in place."""
        state = self.state()
        assert verify(self.out).ok == (state != "refused")
        if state == "refused":
            with refused("did not finish\nHint: run the same convert command again"):
                load_arrays(self.out)
        # A run that has removed its stage was over, and to repeat it is a new request.
        if state != "new" or any(self.out.glob(".*staging*/*.*")):
            convert(self.sources, self.out, **self.options)
        assert self.state() == "new"
        assert state == "new" or contents(self.out).keys() == self.new.keys()
        return state

    def flags(self):
        pairs = ((f"--{name}", value) for name, value in self.options.items() if value)
        return [word for pair in pairs for word in (pair[:1] if pair[1] is True else pair)]

    def signalled(self, number, nth, events):
        arguments = [int(number), nth, events, "convert", *self.sources, self.out, *self.flags()]
        command = [sys.executable, "-c", SIGNALLED, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.fixture
def overwrite(source, out):
    return Overwrite([source], out, samples.pair(range(30, 33)))


@pytest.fixture(params=["from elsewhere", "resharding", "holding out", "appending"])
def any_overwrite(request, source, out, tmp_path):
    """All but the first have the output as their own source."""
    more = samples.saved(tmp_path / "more.bin", samples.rows([30, 31]))
    sources, options = {
        "from elsewhere": ([source], {"validation": 3}),
        "resharding": ([out], {"shards": 2, "index": False, "compression": "gzip"}),
        "holding out": ([out], {"validation": 3, "index": False}),
        "appending": ([out, f"train={more}"], {"index": False}),
    }[request.param]
    return Overwrite(sources, out, source, **options)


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


def test_the_nth_file_operation_fails_for_every_n(any_overwrite):
    overwrite, outcomes = any_overwrite, []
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
                convert(overwrite.sources, overwrite.out, **overwrite.options)
        except CifarError as error:
            assert "Injected" in str(error)  # noqa: PT017
            outcomes.append(overwrite.outcome())
        else:
            assert not failed
            break
    assert [state for state, _ in itertools.groupby(outcomes)] == ["old", "refused", "new"]


@posix_only
def test_a_kill_at_every_rename_and_unlink(any_overwrite):
    overwrite, outcomes = any_overwrite, set()
    for nth in itertools.count(1):
        overwrite.reset()
        result = overwrite.signalled(signal.SIGKILL, nth, "os.rename os.remove os.rmdir")
        if result.returncode == 0:
            break
        assert result.returncode == -signal.SIGKILL
        outcomes.add(overwrite.outcome())
    assert outcomes == {"old", "refused", "new"}


@posix_only
@pytest.mark.parametrize("number", [2, 15])
def test_a_signal_at_every_rename_and_unlink_waits_for_the_swap(any_overwrite, number):
    """In this process, which is quicker. The command line turns SIGTERM into an exception too."""
    overwrite, outcomes = any_overwrite, set()
    previous = signal.signal(number, signal.default_int_handler)
    try:
        for nth in itertools.count(1):
            overwrite.reset()
            steps = itertools.count(1)

            def interrupt(name, *_, nth=nth, steps=steps):
                if name in ("replace", "unlink", "listdir") and next(steps) == nth:
                    signal.raise_signal(number)

            try:
                with watching_file_operations(interrupt):
                    convert(overwrite.sources, overwrite.out, **overwrite.options)
                break
            except KeyboardInterrupt:
                outcomes.add(overwrite.outcome())
    finally:
        signal.signal(number, previous)
    assert outcomes == {"old", "new"}


@posix_only
@pytest.mark.parametrize(("number", "code"), [(2, 130), (15, 143), (1, 129)])
def test_the_command_ends_its_swap_and_then_obeys_the_signal(source, out, number, code):
    overwrite = Overwrite([out], out, source, shards=2)
    result = overwrite.signalled(number, 3, "os.rename")
    assert (result.returncode, result.stderr) == (code, "")
    assert contents(out) == overwrite.new


def stopped_at_a_rename(nth, *arguments, **options):
    renames = itertools.count(1)

    def fail(name, *_):
        if name == "replace" and next(renames) == nth:
            raise OSError(errno.EIO, "Injected")

    with watching_file_operations(fail), refused("Injected"):
        convert(*arguments, **options)


def test_the_same_command_finishes_without_its_source(source, out, expected):
    stopped_at_a_rename(5, source, out)
    shutil.rmtree(source)
    result = convert(source, out)
    assert {name: split.records for name, split in result.splits.items()} == {
        "train": 20,
        "test": 4,
    }
    assert contents(out) == expected


def test_another_command_finishes_the_swap_and_is_then_judged_as_usual(source, out, expected):
    stopped_at_a_rename(5, source, out)
    with refused("does not exist"):
        convert(source / "misspelt", out)
    assert contents(out) == expected
    stopped_at_a_rename(3, out, out, shards=2, overwrite=True)
    assert len(convert(out, out, shards=3, overwrite=True).splits["train"].files) == 3


@pytest.mark.parametrize("validation", [0, 3])
def test_a_pattern_that_matches_other_files_by_now_is_the_same_command(source, out, validation):
    options = {"shards": 2, "validation": validation, "overwrite": True}
    convert(source, out)
    stopped_at_a_rename(3, sorted(out.glob("[!.]*")), out, **options)
    assert convert(sorted(out.glob("[!.]*")), out, **options).resumed
    assert verify(out, source=source).faults == []


def test_a_source_that_changed_after_the_stop_is_converted_again(source, out):
    stopped_at_a_rename(5, source, out, overwrite=True)
    samples.write(source, {"test_batch.bin": samples.rows([40])})
    convert(source, out, overwrite=True)
    assert samples.record_numbers(out, "test") == [40]


def test_deleting_the_unfinished_manifest_loses_nothing(source, out):
    convert(source, out, shards=2)
    stopped_at_a_rename(3, out, out, shards=2, validation=3, overwrite=True)
    (out / "manifest.json").unlink()
    convert(out, out, shards=2, validation=3, overwrite=True)
    assert verify(out, source=source).faults == []


def left_by_release_0_2(source, out, tmp_path):
    """Killed after its deletions and one rename. Its stage has the other files, and no more."""
    convert(source, tmp_path / "new", shards=2)
    files = contents(tmp_path / "new")
    del files["manifest.json"]
    first = "train-00000-of-00002.tfrecords"
    staged = samples.inside(".cifar2tfrecord-staging-0a1b2c3d", samples.without(files, first))
    samples.write(out, staged | {first: files[first]})
    unfinished = [*files, "train-00000-of-00001.tfrecords"]
    samples.write_manifest(out, samples.manifest(tmp_path / "new") | {"unfinished": unfinished})
    return contents(tmp_path / "new")


@pytest.mark.parametrize("given", ["out", "gone"])
def test_a_folder_that_release_0_2_left_unfinished_is_recovered(source, out, tmp_path, given):
    whole = left_by_release_0_2(source, out, tmp_path)
    convert(tmp_path / given, out, shards=2, overwrite=True)
    assert contents(out) == whole


def test_a_swap_that_cannot_be_finished_keeps_what_is_left(source, out, tmp_path):
    whole = left_by_release_0_2(source, out, tmp_path)
    samples.edit(next(out.glob(".*/test-*")), lambda data: data[:99])
    before = contents(out)
    with refused("are gone\nHint: convert again from the original source"):
        convert(out, out, shards=2, overwrite=True)
    with refused("overwrite=True"):
        convert(samples.pair([1]), out)
    assert contents(out) == before
    convert(source, out, shards=2)
    assert contents(out) == whole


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
            renamed.append((rest[0].name, os.stat(target).st_ino in synced))
            assert {Path(target).parent.stat().st_ino, out.stat().st_ino} <= synced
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
        "convert", *overwrite.sources, overwrite.out, *NEW_FLAGS, preexec_fn=limit_file_size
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
