"""What every command does alike, seen from outside its process."""

import json
import os
import subprocess
from contextlib import suppress

import pytest

import cifar2tfrecord
import samples
from cifar2tfrecord.cli.commands import cli
from samples import COMMAND, run, run_python


@pytest.fixture(params=["convert", "verify", "inspect"])
def arguments(request, source, converted):
    if request.param == "convert":
        return ["convert", source, converted, "--shards", "2"]
    return [request.param, converted]


def test_results_go_to_stdout_with_no_bar_in_a_pipe(arguments):
    result = run(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    assert "train  20 records  2 shards" in result.stdout


def test_quiet_prints_nothing(arguments):
    result = run(*arguments, "--quiet")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_json_is_one_document_on_success_and_failure(arguments):
    assert json.loads(run(*arguments, "--json").stdout)["ok"] is True
    arguments[1] = "nowhere"
    result = run(*arguments, "--json")
    document = json.loads(result.stdout)
    assert (result.returncode, document["ok"], document["faults"][0]["file"]) == (
        1,
        False,
        "nowhere",
    )


def test_a_closed_pipe_gives_no_traceback(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE, timeout=60
    )
    os.close(writer)
    assert result.stderr == b""


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(arguments):
    import fcntl
    import pty
    import struct
    import termios

    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=terminal, timeout=60)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        shown = os.read(screen, 10_000)
    os.close(screen)
    assert b"records/s" in shown


def test_no_command_imports_tensorflow(arguments):
    imported = run(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "numpy" in imported
    assert "tensorflow" not in imported


def test_help_does_not_even_import_numpy():
    result = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.returncode, result.stdout[:21]) == (0, "Usage: cifar2tfrecord")
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


def test_without_tensorflow_the_error_says_what_to_install(converted):
    code = """
import sys
sys.modules["tensorflow"] = None
import cifar2tfrecord
cifar2tfrecord.CifarDataSet(sys.argv[1])
try:
    cifar2tfrecord.read_and_decode(b"")
except ImportError as error:
    print(error)
"""
    assert "pip install tensorflow" in run_python(code, converted)


def test_a_fault_is_an_error_and_a_hint_on_stderr(converted):
    shard = samples.shards(converted)[0]
    shard.unlink()
    result = run("verify", converted)
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, "FAILED: 1 fault")
    assert result.stderr.splitlines() == [
        f"Error: {shard}: the shard is missing",
        "Hint: to repair it, convert the original source into this folder again",
    ]


def test_wrong_usage_exits_2(source):
    assert run("convert", source).returncode == 2
    assert run("convert", source, source, "--shards", "0").returncode == 2


@pytest.mark.parametrize(
    "wrong", [["convert", "a"], ["convert", "a", "b", "--shards", "x"], ["verify"], ["frobnicate"]]
)
def test_json_is_one_document_on_wrong_usage_too(wrong):
    result = run(*wrong, "--json")
    assert (result.returncode, json.loads(result.stdout)["ok"]) == (2, False)


@pytest.mark.skipif(os.name != "posix", reason="needs sh")
@pytest.mark.parametrize("closing", [">&-", "2>&-", ">&- 2>&-"])
def test_the_job_is_done_with_stdout_or_stderr_closed(source, out, expected, closing):
    script = f'"$@" convert "{source}" "{out}" {closing} && "$@" inspect "{out}" {closing}'
    result = subprocess.run(["sh", "-c", script, "sh", *COMMAND], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
    assert samples.contents(out) == expected


def test_version():
    assert run("--version").stdout == f"cifar2tfrecord {cifar2tfrecord.__version__}\n"


@pytest.mark.parametrize("command", cli.commands)
def test_help_ends_with_an_example(command):
    assert (
        run(command, "--help")
        .stdout.splitlines()[-1]
        .strip()
        .startswith(f"cifar2tfrecord {command} ")
    )


def test_users_text_is_shown_as_text_in_any_encoding(source):
    samples.write(
        source, {"batches.meta.txt": samples.lines(["\x1b]0;title\x07", "猫", *"abcdefgh"])}
    )
    result = run("inspect", source, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert r"\x1b]0;title\x07" in result.stdout
    assert r"\u732b" in result.stdout
    assert r"no\x1bwhere" in run("inspect", "no\x1bwhere").stderr


def test_the_chart_of_100_classes_fits_a_terminal(tmp_path):
    source = samples.write(tmp_path / "source", samples.cifar100_files())
    chart = run("inspect", source, env=os.environ | {"COLUMNS": "80"}).stdout.split("\n\n")[1]
    assert all(f"{name} " in chart for name in samples.names(100))
    assert len(chart.splitlines()) <= 51
    assert max(map(len, chart.splitlines())) <= 80
