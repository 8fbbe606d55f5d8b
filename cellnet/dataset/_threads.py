"""Working ahead of the consumer, and sharing slow rows among threads."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cellnet.dataset import config
from cellnet.support.arguments import positive_int

T = TypeVar("T")
R = TypeVar("R")

# Quicker rows spend their time holding the GIL, and threads only slow them down.
_WORTH_A_THREAD_SECONDS = 300e-6
_GRACE_SECONDS = 2.0


def worker_count(owner: str, requested: int | None, default: int | None = None) -> int:
    """Return the threads that a stage may use: as requested, or ``default``, or as configured."""
    if requested is None:
        return default or config.get_num_parallel_workers()
    return positive_int(owner, "num_parallel_workers", requested)


def spread(function: Callable[[T], R], items: Sequence[T], workers: int) -> list[R]:
    """Apply ``function`` to each item, on several threads if the first one proves slow."""
    began = time.perf_counter()
    results = [function(item) for item in items[:1]]
    if workers == 1 or len(items) < 3 or time.perf_counter() - began < _WORTH_A_THREAD_SECONDS:
        return results + [function(item) for item in items[1:]]
    with ThreadPoolExecutor(workers, "cellnet-dataset") as pool:
        return results + list(pool.map(function, items[1:]))


def prefetch(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """Yield ``items``, computed up to ``depth`` ahead on a thread that ends with the generator."""
    ready: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    room: queue.SimpleQueue[None] = queue.SimpleQueue()
    closed = threading.Event()

    def produce() -> None:
        try:
            for count, item in enumerate(items, 1):
                ready.put((item,))
                if count >= depth:
                    room.get()
                if closed.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=produce, name="cellnet-dataset", daemon=True)
    try:
        thread.start()
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            room.put(None)
            yield message[0]
    finally:
        closed.set()
        room.put(None)
        # Let the row in hand finish before another pass begins, but never hang on a stuck source.
        if thread.is_alive() and thread is not threading.current_thread():
            thread.join(_GRACE_SECONDS)
