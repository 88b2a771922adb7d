"""Read several parts at once, with progress, and stop them all when one fails."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from threading import Lock

import numpy as np

from ..core.block import Block
from ..core.dataset import Dataset, Part
from ..core.errors import CifarError, errors_about

Progress = Callable[[int, int | None], object]
"""Called with the amount done and the total, if that is known."""

THREADS = min(8, os.process_cpu_count() or 1)

_JOBS_AHEAD = 2
_RECORDS_PER_THREAD = 2_000
_MIN_RECORDS_PER_PART = 100  # On smaller parts, one thread is faster than several.


class ThreadPool:
    def __init__(self, progress: Progress | None = None, total: int | None = None) -> None:
        self._progress = checked_progress(progress)
        self._total = total
        self._done = 0
        self._lock = Lock()
        self._stopped = False
        self._threads = THREADS
        _keep_freed_memory()

    @classmethod
    def reading(cls, parts: Collection[Part], progress: Progress | None = None) -> ThreadPool:
        """A pool whose progress counts up to the number of records in these parts."""
        counts = [part.records for part in parts]
        total = None if None in counts else sum(filter(None, counts))
        pool = cls(progress, total)
        if total is not None and total < _MIN_RECORDS_PER_PART * len(parts):
            pool._threads = 1
        return pool

    def until_stopped[Job](self, items: Iterable[Job]) -> Iterator[Job]:
        for item in items:
            if self._stopped:
                raise CancelledError
            yield item

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Pass blocks on, reporting progress, until the pool is stopped."""
        for block in self.until_stopped(blocks):
            yield block
            if self._progress:
                with self._lock:
                    self._done += block.records
                    self._progress(self._done, self._total)

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Return the results in the order of the jobs. No thread outlives the call."""
        if self._threads == 1:
            return [work(job) for job in jobs]
        executor = ThreadPoolExecutor(self._threads)
        try:
            with errors_about():
                futures = [executor.submit(copy_context().run, work, job) for job in jobs]
            pending = set(futures)
            while pending:  # On Windows, Ctrl-C cannot break into a wait that has no end.
                done, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                errors = [error for future in done if (error := future.exception())]
                if interruptions := [error for error in errors if not isinstance(error, Exception)]:
                    raise interruptions[0]
                if errors:
                    break
            return [future.result() for future in futures]  # This raises the earliest job's error.
        except BaseException:
            self._stopped = True
            raise
        finally:
            executor.shutdown(cancel_futures=True)

    def count(self, parts: Iterable[Part]) -> None:
        """Make every part's `records` known. With no manifest, that is a pass over a shard."""
        self.map(lambda part: part.count(), [part for part in parts if part.records is None])

    def visit(
        self, dataset: Dataset, parts: Iterable[Part], take: Callable[[Part, Block], None]
    ) -> None:
        """Hand every block of the parts to `take`, in any order."""

        def read(job: tuple[Part, int, int | None]) -> None:
            for block in self.watch(dataset.read(*job)):
                take(job[0], block)

        self.map(read, [job for part in parts for job in _jobs(part)])


def prefetched[Job, Result](make: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Yield the results in order, while another thread works on the next ones.

    After a fork that thread is gone, and at exit none can start. Then the caller's thread works.
    """
    executor, process = ThreadPoolExecutor(1), os.getpid()
    started: dict[int, Future[Result]] = {}
    try:
        for number, job in enumerate(jobs):
            if os.getpid() != process:
                yield make(job)
                continue
            with suppress(RuntimeError):
                for later in range(number + 1, min(number + 1 + _JOBS_AHEAD, len(jobs))):
                    started[later] = started.get(later) or executor.submit(make, jobs[later])
            yield started.pop(number).result() if number in started else make(job)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def checked_progress(progress: Progress | None) -> Progress | None:
    if progress is not None and not callable(progress):
        raise CifarError(f"progress is {progress!r:.40}, expected a function of done and total")
    return progress


def even_edges(total: int, pieces: int) -> list[int]:
    return [total * number // pieces for number in range(pieces + 1)]


def _jobs(part: Part) -> list[tuple[Part, int, int | None]]:
    if not part.seekable:
        return [(part, 0, None)]
    pieces = min(THREADS, 1 + part.count() // _RECORDS_PER_THREAD)
    return [(part, *span) for span in pairwise(even_edges(part.count(), pieces))]


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from handing each freed block back to the kernel, only to ask for it again.

    It stops once it has seen a larger allocation freed. This one is never touched, so it costs
    nothing, and it saves a third of the time to read gzip shards or records of several sizes.
    """
    np.empty(30 << 20, np.uint8)
