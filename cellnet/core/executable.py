"""What a plan is compiled to, whether XLA runs it or Python does."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax


class Executable(NamedTuple):
    """A function of flat arrays, in two steps: its results are `collect(start(arrays))`.

    Attributes:
        runs_python: Whether Python runs between the two, so that Ctrl-C can come there.
        calls_back: Whether the program itself calls Python, perhaps on another thread.
        in_turn: If another is to take its place, this gives the one for each call.
    """

    start: Callable[[Sequence[jax.Array]], Any]
    collect: Callable[[Any], Sequence[jax.Array]]
    runs_python: bool
    calls_back: bool = False
    in_turn: Callable[[], Executable] | None = None

    def run(self, arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
        now = self if self.in_turn is None else self.in_turn()
        return now.collect(now.start(arrays))

    def until(self, count: float, make: Callable[[], Executable]) -> Executable:
        """Serve `count` calls, and leave the rest to what `make` returns."""
        calls, second = itertools.count(), cache(make)

        def in_turn() -> Executable:
            now = self if next(calls) < count else second()
            return now if now.in_turn is None else now.in_turn()

        return self._replace(in_turn=in_turn)

    @staticmethod
    def calling(
        function: Callable[..., Sequence[jax.Array]], calls_back: bool = False
    ) -> Executable:
        """Wrap a Python function."""
        return Executable(lambda arrays: function(*arrays), list, True, calls_back)
