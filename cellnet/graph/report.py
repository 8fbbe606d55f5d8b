"""What graph mode tells users: why it compiled, and why it fell back."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cellnet.graph.rations import RationedComputer
from cellnet.graph.shelf import Shelf
from cellnet.recording.fallback import Fallback
from cellnet.support.tracebacks import user_line

MAX_WARNINGS = 8  # for each function

_shown: dict[Any, Any] = {}  # so that a function made anew for each call does not warn anew


class FallbackWarning(UserWarning):
    """A compiled function's Python has to run on every call. Its results are unaffected."""


class FallbackError(RuntimeError):
    """A function under `jit(fullgraph=True)` cannot be one graph."""


@dataclass(frozen=True)
class Event:
    """One call for which a compiled function's Python ran.

    Attributes:
        kind: `"graph"` if that made a graph, `"fallback"` if it could not, or else `"recording"`.
        cause: Why no graph applied, or why none could be made.
        file: With `line`, the user code concerned.
        compiles: How many programs it made. One that starts in NumPy is compiled later, if at all.
        seconds: How long compiling took.
    """

    function: str
    kind: str
    cause: str
    file: str
    line: int
    compiles: int
    seconds: float

    def __str__(self) -> str:
        work = f"compiled in {self.seconds:.2f} s" if self.compiles else "nothing compiled"
        return f"{self.function}: {self.kind}, {work}: {self.cause} ({self.file}:{self.line})"


@dataclass(frozen=True)
class Explanation:
    """What `explain` found.

    Attributes:
        graphs: How many graphs are cached.
        compiles: How many programs were compiled in all.
        recordings: How many calls ran their Python.
        events: The latest new graphs and fallbacks, oldest first.
    """

    graphs: int
    compiles: int
    recordings: int
    events: Sequence[Event]

    @property
    def fallbacks(self) -> list[Event]:
        """The events that are fallbacks."""
        return [event for event in self.events if event.kind == "fallback"]

    def __str__(self) -> str:
        head = f"graphs: {self.graphs}, compiles: {self.compiles}, recordings: {self.recordings}"
        return "\n".join([head, *(f"  {event}" for event in self.events)])

    __repr__ = __str__


class Log:
    """What one function's recorded calls came to, for warnings and `explain`."""

    def __init__(self, name: str) -> None:
        self.events: deque[Event] = deque(maxlen=64)
        self.compiles = 0
        self.recordings = 0
        self._name = name
        self._warned: set[tuple[str, int]] = set()

    def note(
        self,
        shelf: Shelf,
        computer: RationedComputer,
        cause: str,
        fallback: Fallback | None,
        *,
        tried: bool,
        made: bool,
    ) -> None:
        """Hear of a call that was recorded for `cause`, and whether it tried and made a graph."""
        if fallback is None and computer.was_denied:
            reason = f"needs too many compiles ({cause or 'its shapes keep changing'})"
            fallback = Fallback(reason, *user_line(), may_pass=False)
        may_pass = fallback is not None and fallback.may_pass
        is_excused = may_pass and not shelf.was_excused
        if tried or may_pass:
            shelf.was_excused = may_pass
        news = fallback if fallback and not is_excused and self._is_news(fallback) else None
        compiles = len(computer.compiled)
        self.compiles += compiles
        if tried or compiles or news:
            cause = cause or "it ran other ops, or a Python number changed"
            kind = "fallback" if fallback else "graph" if made else "recording"
            cause, where = (fallback.reason, fallback.where) if fallback else (cause, user_line())
            seconds = sum(plan.compile_seconds for plan in computer.compiled)
            self.events.append(Event(self._name, kind, cause, *where, compiles, seconds))
        if news:
            self.warn(news)

    def warn(self, fallback: Fallback) -> None:
        """Warn of a fallback, once for each line."""
        if self._is_news(fallback):
            self._warned.add(fallback.where)
            message = (
                f"{self._name} runs its Python on every call, because {fallback}."
                " The results are the same, and its tensor work is still compiled."
            )
            warnings.warn_explicit(message, FallbackWarning, *fallback.where, registry=_shown)

    def _is_news(self, fallback: Fallback) -> bool:
        return len(self._warned) < MAX_WARNINGS and fallback.where not in self._warned
