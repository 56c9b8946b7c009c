"""The worker processes that cases run in."""

import atexit
import collections
import contextlib
import queue
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from clref.layouts.errors import Error, InputError
from clref.layouts.system.limits import core_count
from clref.layouts.system.worker import InlineWorker, Worker

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_JOBS = 256
_warm: collections.defaultdict[Hashable, list[InlineWorker]] = collections.defaultdict(list)


def default_jobs() -> int:
    return min(core_count(), 8)


class Pool:
    """`jobs` workers, or with 0 this process, which survives no crash.

    Workers with a `key` outlive the pool and serve the next with that key, since PoCL is slow to warm up.
    """

    def __init__(self, jobs: int, key: Hashable = None) -> None:
        if jobs > _MOST_JOBS:
            raise InputError(f"jobs is {jobs}; each is a process, so give {_MOST_JOBS} at most")
        self.size, self._key = max(jobs, 1), key if jobs else None
        warm = _warm[self._key]
        self._workers = [warm.pop() if warm else Worker() for _ in range(jobs)] or [InlineWorker()]
        # Last in, first out, so that a worker which has built something is asked again.
        self._idle: queue.LifoQueue[InlineWorker] = queue.LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)

    @contextlib.contextmanager
    def borrow(self) -> Iterator[InlineWorker]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)

    def map(self, work: Callable[[InlineWorker, _Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """`work(worker, item)` for each item, on as many threads as there are workers."""

        def run(item: _Item) -> _Result:
            with self.borrow() as worker:
                return work(worker, item)

        if self.size == 1:
            return list(map(run, items))
        threads = ThreadPoolExecutor(self.size)
        try:
            return list(threads.map(run, items))
        except BaseException:
            # The other threads may be in the middle of a call, which only the end of its worker stops.
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._workers:
                worker.retire()
            raise
        finally:
            threads.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        # After an interrupt a worker may still be in the middle of a call.
        are_idle = kind is None or issubclass(kind, Error)
        for worker in self._workers:
            if are_idle and self._key is not None and not worker.is_spoiled:
                _warm[self._key].append(worker)
            else:
                worker.close()


@atexit.register
def _close_warm_workers() -> None:
    for workers in _warm.values():
        for worker in workers:
            worker.close()
