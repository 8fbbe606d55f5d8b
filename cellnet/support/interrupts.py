"""Keeping Ctrl-C from leaving a change half made, or a lock held."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


@contextmanager
def interrupts_delayed() -> Iterator[None]:
    """Hold Ctrl-C back until the end of a block."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[Any] = []
    try:
        signal.signal(signal.SIGINT, lambda *details: caught.append(details))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:  # even if the block raised, as its error may be caught
            handler(*caught[0])


def holding(lock: Any, function: Callable[..., T], *args: Any) -> T:
    """Call a function under an `RLock`. From Python 3.14, Ctrl-C can make `with lock` keep it."""
    try:
        lock.acquire()
        return function(*args)
    finally:
        try:  # noqa: SIM105
            lock.release()
        except RuntimeError:  # the wait for it was interrupted
            pass
