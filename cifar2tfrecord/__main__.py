"""The entry point: set up the process, then run the command line."""

import errno
import io
import os
import signal
import sys

from .cli.commands import cli


def main() -> None:
    # We do no linear algebra, and NumPy's idle BLAS threads would spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _clean_up_on("SIGTERM")
    _clean_up_on("SIGHUP")
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:  # It was closed before we started.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="cifar2tfrecord")
    except SystemExit as done:
        # Every file is closed and click flushes what it prints, so skip the interpreter's teardown.
        os._exit(int(done.code or 0))
    except OSError as error:  # The library explains its own; this is stdout on a full disk.
        if error.errno == errno.EINVAL:  # On Windows, it is a pipe whose reader has had enough.
            os._exit(1)
        sys.exit(f"Error: could not print the result: {error.strerror}")


def _clean_up_on(name: str) -> None:
    """Left alone, the signal would skip every `finally`. Under nohup it stays ignored."""
    number = getattr(signal, name, None)
    if number and signal.getsignal(number) != signal.SIG_IGN:
        signal.signal(number, lambda *_: sys.exit(128 + number))


if __name__ == "__main__":
    main()
