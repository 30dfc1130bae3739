"""Make Ctrl-C stop a command, even if a library catches the `KeyboardInterrupt`.

Python also drops one that arrives in a destructor or a callback. So the signal is remembered, and
raised again wherever hdlgen reports progress, waits for a tool, or is about to write.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_received = threading.Event()
# Set once files have been replaced, which an interrupt then doesn't undo.
has_written = threading.Event()


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def stop_if_interrupted() -> None:
    if _received.is_set() and _in_main_thread():
        raise KeyboardInterrupt


@contextmanager
def interruptible(*others: signal.Signals) -> Iterator[None]:
    """A block that Ctrl-C, or one of the other signals, always ends in `KeyboardInterrupt`."""
    if not _in_main_thread():
        yield
        return

    def handle(*_: object) -> None:
        _received.set()
        raise KeyboardInterrupt

    # A program that ignores Ctrl-C, or handles it itself, keeps its choice.
    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    before = {
        number: signal.signal(number, handle) for number in (signal.SIGINT,) * is_default + others
    }
    try:
        yield
        stop_if_interrupted()
    except Exception:
        stop_if_interrupted()  # an import or a compiler may turn it into an error of its own
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if before:
            _received.clear()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and a polite kill until the block has finished."""
    stop_if_interrupted()
    if not _in_main_thread():
        yield
        return
    has_written.set()
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(number, lambda n, _: received.append(n)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        for pending in received:
            signal.raise_signal(pending)
