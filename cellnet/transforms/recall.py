"""Sparing an eager `vmap` or loop from tracing the same body again.

A trace is kept under a graph's guards, on a Cell or function of the body's, and dies with that.
A closure that is made for each call counts as the same body while it holds the same values.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from cellnet.core.plan import Plan
from cellnet.core.settings import config
from cellnet.core.state import state
from cellnet.graph.arguments import classes_in, take_apart
from cellnet.graph.trace import Trace, try_trace
from cellnet.guards.guards import Guards
from cellnet.guards.names import Code
from cellnet.guards.places import reference, tensor_probe
from cellnet.guards.snapshot import Snapshot
from cellnet.guards.tracked import Opaque, Tracked
from cellnet.support.tracebacks import is_built_in
from cellnet.transforms.staging import Transformed

MAX_TRACES = 8  # for each Cell or function

_ATTRIBUTE = "_cellnet_traces"


class _Traces(Opaque, dict[Any, "_Entry"]):
    """The entries on a function, which its copies and pickles go without."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Traces, ()


class _Entry:
    """One body with one set of arguments.

    Attributes:
        misses: How many calls in a row have traced it.
    """

    def __init__(self, parts: Sequence[Any]) -> None:
        self.misses = 0
        self._parts = list(map(reference, parts))
        self._kept: tuple[Guards, Trace, Plan] | None = None

    def is_alive(self) -> bool:
        """Whether the identities in its key are still those of the same objects."""
        return all(part() is not None for part in self._parts)

    def recall(self) -> Trace | None:
        if self._kept is not None:
            guards, trace, plan = self._kept
            if guards.hold() and trace.program.plan() is plan:  # else it takes other inputs now
                return trace
        self._kept = None
        return None

    def keep(self, before: Snapshot, trace: Trace) -> None:
        is_guarded = before.obstacle is None and trace.codes <= before.codes
        if is_guarded and all(memo.holds() for memo in before.memos):
            found = [tensor_probe(tensor, "a tensor") for tensor in (*trace.written, *trace.read)]
            guards = Guards(before.places.values(), [*before.probes, *found], lambda _: None)
            self._kept = guards, trace, trace.program.plan()


def recall_trace(function: Callable[..., Any], args: Sequence[Any] = ()) -> Trace | None:
    """Return what `try_trace` would, without running a function that cannot have changed."""
    if state.record is not None or config.disable_jit:
        return try_trace(function, args)
    opened: list[FunctionType] = []
    try:
        parts = take_apart((_opened(function, opened), args))
    except (RecursionError, ValueError):  # it holds itself, or a variable that has no value yet
        return try_trace(function, args)
    users = [each for each in opened if not is_built_in(each)]
    traces = _traces_on([*parts.objects, *users])
    if traces is None:
        return try_trace(function, args)
    key = parts.layout, parts.values, tuple(map(id, parts.tensors)), state.frozen, not state.tape
    entry = traces.pop(key, None)
    if entry is None or not entry.is_alive():
        entry = _Entry([*parts.objects, *parts.tensors])
    traces[key] = entry
    for old in list(traces)[:-MAX_TRACES]:
        traces.pop(old, None)
    if (trace := entry.recall()) is not None:
        entry.misses = 0
        return trace
    entry.misses += 1
    if entry.misses == 1 or entry.misses.bit_count() > 1:  # guards cost more than a trace
        return try_trace(function, args)
    codes = [Code(each.__code__, each.__globals__) for each in users]
    given = *parts.objects, *parts.tensors, *parts.values, *classes_in(parts.layout[0])
    before = Snapshot([*codes, *given])
    if (trace := try_trace(function, args)) is not None:
        entry.keep(before, trace)
    return trace


def _opened(value: Any, opened: list[FunctionType]) -> Any:
    """Spell out a function as its code and the values that it holds, and list it in `opened`."""
    if type(value) is functools.partial:
        return [_opened(each, opened) for each in (value.func, *value.args)], value.keywords
    if type(value) is not FunctionType or value in opened or vars(value).keys() - {_ATTRIBUTE}:
        return value
    opened.append(value)
    held = [_opened(cell.cell_contents, opened) for cell in value.__closure__ or ()]
    return value.__code__, id(value.__globals__), held, value.__defaults__, value.__kwdefaults__


def _traces_on(candidates: list[Any]) -> dict[Any, _Entry] | None:
    """Return the entries on the first Cell, or else on the first function that can hold some."""
    for each in candidates:
        if isinstance(each, Tracked):
            return each._traces
    for each in candidates:
        if isinstance(each, Transformed) or (type(each) is FunctionType and not is_built_in(each)):
            return vars(each).setdefault(_ATTRIBUTE, _Traces())  # type: ignore[no-any-return]
    return None
