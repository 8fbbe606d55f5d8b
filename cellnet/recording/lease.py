"""Random keys while a recording is open, which another thread must not draw too."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import jax
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.core.random import Stream, drawing
from cellnet.core.tensor import wrap
from cellnet.support.interrupts import interrupts_delayed


class Lease:
    """Keeps the keys that a recording has begun to use from other threads, until it commits.

    Meanwhile each stream stands far ahead. If nobody else draws, that leaves no trace.
    """

    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}  # those that the recording advances, by `id`
        self._taken: dict[int, tuple[jax.Array, jax.Array]] = {}  # its own key, and the far one

    def in_force(self) -> AbstractContextManager[None]:
        """Give the streams the recording's own keys, for a block that runs its steps."""
        return self._in_force() if self.streams else nullcontext()

    @contextmanager
    def _in_force(self) -> Iterator[None]:
        with ExitStack() as held:
            with interrupts_delayed():  # see `holding`
                held.enter_context(drawing)
            before = {key: stream._array for key, stream in self.streams.items()}
            try:
                for key, (own, _) in self._taken.items():
                    self.streams[key]._array = own
                yield
            finally:
                for key, shared in before.items():
                    self._put_aside(key, shared)

    def _put_aside(self, key: int, shared: jax.Array) -> None:
        stream = self.streams[key]
        own, far = self._taken.get(key, (shared, shared))
        if stream._array is not own:  # the recording has committed its draws
            del self.streams[key]
            self._taken.pop(key, None)
            if shared is not far:
                stream._array = shared
        elif key in self._taken:
            stream._array = shared
        else:
            far = _leap(wrap(own, stream._spec))._array
            self._taken[key], stream._array = (own, far), far

    def end(self) -> None:
        """Give back the keys whose use was never committed."""
        for key, (own, far) in self._taken.items():
            with interrupts_delayed(), drawing:
                if self.streams[key]._array is far:
                    self.streams[key]._array = own
        self._taken.clear()
        self.streams.clear()


@op
def _leap(key: Operand) -> jax.Array:
    """Skip 2**32 keys."""
    return key + np.array([1, 0], np.uint32)  # type: ignore[no-any-return]
