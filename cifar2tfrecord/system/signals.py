"""Let a short step run to its end before Ctrl-C or another signal stops the program."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # No system has all four.


@contextmanager
def postponed_signals() -> Iterator[None]:
    arrived: list[int] = []
    try:
        with ExitStack() as handlers:
            # Python lets only the main thread set handlers, and interrupts no other thread.
            for name in _STOPPING if threading.current_thread() is threading.main_thread() else ():
                number = getattr(signal, name, None)
                if number and (handler := signal.getsignal(number)) is not None:
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: arrived.append(number))
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)
