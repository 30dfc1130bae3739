"""Where a sweep's tasks run: on this computer's cores, or on a Dask cluster.

A pool calls `function(study, *arguments)` for each named task, and yields each name with its
result as it finishes. A task that fails, or whose worker keeps dying, gives a `Failure`.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from joblib import Parallel, cpu_count, delayed

from hdlgen.errors import HdlgenError, ToolError, naming_flags
from hdlgen.progress import log
from hdlgen.tools.finding import import_extra

CONNECT_SECONDS = 10

Tasks = Mapping[str, tuple[Any, ...]]
Results = Iterator[tuple[str, Any]]
Pool = Callable[[Callable[..., Any], Tasks], Results]

# Amaranth, PyTorch's seed and the log are shared by a whole process, and Dask uses threads.
_ONE_AT_A_TIME = threading.Lock()


class Failure(NamedTuple):
    message: str
    exit_code: int = ToolError.exit_code


def _attempt(name: str, function: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    try:
        with _ONE_AT_A_TIME, naming_flags():
            return name, function(*arguments)
    except HdlgenError as error:
        return name, Failure(str(error), error.exit_code)
    except Exception as error:  # whatever it is, the other points must go on
        return name, Failure(f"{type(error).__name__}: {error}")


@contextmanager
def local_pool(study: Any, jobs: int | None) -> Iterator[Pool]:
    def spread(function: Callable[..., Any], tasks: Tasks, workers: int) -> Results:
        parallel = Parallel(
            workers,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            initializer=_follow,
            initargs=(os.getpid(),),
        )
        yield from parallel(delayed(_attempt)(n, function, study, *tasks[n]) for n in tasks)

    def run(function: Callable[..., Any], tasks: Tasks) -> Results:
        left, workers = dict(tasks), jobs or cpu_count()
        while left:
            with suppress(BrokenProcessPool):
                for name, result in spread(function, dict(left), workers):
                    del left[name]
                    yield name, result
            # A dead worker takes the pool with it. Whatever may have been running now goes alone.
            for name in list(left)[:workers]:
                try:
                    yield from spread(function, {name: left.pop(name)}, workers)
                except BrokenProcessPool:
                    yield name, Failure("its worker died, perhaps for lack of memory")

    yield run


def _follow(parent: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end when the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_pool(study: Any, address: str) -> Iterator[Pool]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToolError(
            f"no Dask scheduler answers at {address!r} ({error}); "
            "give the address that `dask scheduler` printed"
        ) from None

    def run(function: Callable[..., Any], tasks: Tasks) -> Results:
        waiting = {
            client.submit(_attempt, name, function, rows, *arguments, pure=False): name
            for name, arguments in tasks.items()
        }
        for future in distributed.as_completed(waiting, loop=client.loop):
            name = waiting.pop(future)
            try:
                yield future.result()
            except Exception as error:  # Dask has already tried it on other workers
                yield name, Failure(f"Dask could not run it: {error!r}")
            future.release()

    with client:
        if not client.nthreads():
            log.warning("the cluster has no workers yet, so the sweep waits for one")
        # The scheduler keeps a task's arguments, whereas scattered data dies with its worker.
        rows = client.submit(_itself, study, pure=False)
        yield run


def _itself(value: Any) -> Any:
    return value
