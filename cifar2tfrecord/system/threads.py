"""Work on several files at once, with progress, and stop them all when one fails."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

from ..core.schema import Block

Progress = Callable[[int, int | None], object]
"""Called with the amount done and the total, if that is known."""

Job = TypeVar("Job")
Result = TypeVar("Result")

THREADS = min(8, os.cpu_count() or 1)


class Crew:
    def __init__(self, progress: Progress | None = None, total: int | None = None) -> None:
        self._progress = progress
        self._total = total
        self._done = 0
        self._lock = Lock()
        self._stopped = False

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Pass blocks on, reporting progress, until the crew is stopped."""
        for block in blocks:
            if self._stopped:
                raise CancelledError
            yield block
            if self._progress:
                with self._lock:
                    self._done += block.records
                    self._progress(self._done, self._total)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Results in the order of the jobs. No thread outlives the call."""
        with ThreadPoolExecutor(THREADS) as pool:
            try:
                return list(pool.map(work, jobs))
            except BaseException:
                self._stopped = True
                raise
