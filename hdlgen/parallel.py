"""Run independent work on all cores. No result may depend on how many there are."""

import ctypes
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from hdlgen.interrupts import stop_if_interrupted

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Current(threading.local):
    """This thread's pool, the jobs given to that pool, and the one that this thread runs."""

    pool: ThreadPoolExecutor | None = None
    jobs: "set[Job[Any]]"
    job: "Job[Any] | None" = None


_current = _Current()


def thread_count() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS, which joblib sets in its workers."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(cpu_count(), int(limit)) if limit.isdecimal() else cpu_count())


@contextmanager
def worker_threads() -> Iterator[None]:
    """Within this block, jobs run on a pool of threads. Any left at its end are cancelled."""
    from threadpoolctl import ThreadpoolController

    libraries, jobs = ThreadpoolController(), set[Job[Any]]()

    def join_pool() -> None:
        _current.pool, _current.jobs = pool, jobs
        libraries.limit(limits=1)  # OpenMP keeps a limit for each thread

    pool = (
        ThreadPoolExecutor(count, initializer=join_pool) if (count := thread_count()) > 1 else None
    )
    # BLAS rounds differently on more threads. Warning filters are process-wide, and scikit-learn
    # swaps them as it works, so warnings are also recorded, in case a thread misses the filter.
    with libraries.limit(limits=1), warnings.catch_warnings(record=True):
        warnings.filterwarnings("ignore", module="sklearn|scipy")  # training stops early by design
        warnings.filterwarnings("error", "Training interrupted")  # a network swallowed Ctrl-C
        _current.pool, _current.jobs = pool, jobs
        try:
            yield
        except KeyboardInterrupt:
            # Only the main thread gets Ctrl-C, and a library's loops have no `stop_if_cancelled`.
            for thread in filter(None, [job.thread for job in list(jobs)]):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread), ctypes.py_object(SystemExit)
                )
            raise
        finally:
            _current.pool = None
            if pool:
                pool.shutdown(wait=False, cancel_futures=True)
                for job in list(jobs):
                    job.cancel()
                pool.shutdown()


class Job(Generic[Result]):
    """A call that starts when a thread is free. With no pool, it is made only by `result`."""

    def __init__(self, call: Callable[[], Result]) -> None:
        self.call, self.is_cancelled = call, False
        self.thread: int | None = None
        self.future = _current.pool.submit(self._run) if _current.pool else Future()

    def result(self) -> Result:
        # A pool's thread makes the call itself: waiting for a free thread could be a deadlock.
        runs_here = (_current.job or not _current.pool) and self.future.cancel()
        return self.call() if runs_here else self.future.result()

    def cancel(self) -> None:
        """Drop the call, or if it has started, end it at its next `stop_if_cancelled`."""
        self.is_cancelled = not self.future.cancel()

    def _run(self) -> Result:
        _current.job, self.thread = self, threading.get_ident()
        _current.jobs.add(self)
        try:
            return self.call()
        finally:
            _current.jobs.discard(self)


def stop_if_cancelled() -> None:
    stop_if_interrupted()
    if _current.job and _current.job.is_cancelled:
        raise CancelledError


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. The calling thread takes every item that no other has started."""
    jobs = [Job(partial(function, item)) for item in items]
    own = {job: job.call() for job in jobs if job.future.cancel()}
    return [own[job] if job in own else job.future.result() for job in jobs]


class locked_property(cached_property[Result]):
    """A `cached_property` with a lock for each object. Python's has one for the class, or none."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        cache, lock = vars(instance), f"{self.attrname} lock"
        with cache.setdefault(lock, threading.Lock()):
            if self.attrname not in cache:
                cache[self.attrname] = self.func(instance)
            cache.pop(lock, None)  # a lock can't be pickled
        return cache[self.attrname]
