"""The entry point: set up the process, then run the command line."""

import gc
import io
import os
import signal
import sys


def main() -> None:
    # We do no linear algebra, and NumPy's idle BLAS threads would spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage: collecting less often starts us sooner.
    gc.set_threshold(200_000)
    # Left alone, SIGTERM would skip every `finally`.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    from .cli.commands import cli

    try:
        cli(prog_name="cifar2tfrecord")
    except SystemExit as done:
        # Every file is closed and click flushes what it prints, so skip the interpreter's teardown.
        os._exit(int(done.code or 0))
    except OSError as error:  # The library explains its own; this is stdout on a full disk.
        sys.exit(f"Error: could not print the result: {error.strerror}")


if __name__ == "__main__":
    main()
