"""A Graph stands in for a call, and leaves the same results and state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from cellnet.core.buffers import InPlace
from cellnet.core.checks import check_later
from cellnet.core.devices import get_device
from cellnet.core.plan import Plan
from cellnet.core.random import drawing
from cellnet.core.tensor import Tensor, polled
from cellnet.core.views import View
from cellnet.graph.arguments import PLAIN, Arguments, take_apart
from cellnet.graph.program import (
    Condition,
    Launcher,
    Program,
    Step,
    Value,
    donated_first,
    launcher,
    link,
    sources,
    steps_behind,
)
from cellnet.graph.record import SIDES, NotRepeatableError, Record
from cellnet.graph.result import Result
from cellnet.guards.guards import Guards
from cellnet.guards.places import Place, reference, tensor_probe
from cellnet.guards.snapshot import Snapshot
from cellnet.guards.tracked import Opaque
from cellnet.support.interrupts import holding, interrupts_delayed

#: Conditions behind at most this share of the steps are computed first. That costs less than
#: running everything on a guess, with every write ready to be undone.
_SHORT_PREFIX = 1 / 3


class Carried(NamedTuple):
    """A place, such as `self.total`, whose tensors change from call to call.

    Attributes:
        before: What it held when the call began.
        written: Whether the call assigns it.
    """

    place: Place
    before: Arguments
    written: bool


class Miss(NamedTuple):
    """A graph did not apply. `outcomes` is how the right path is known to begin."""

    outcomes: tuple[bool, ...]


_STALE = Miss(())


class _Inputs:
    """Tensors for a program: some found by use, such as weights, and some that come by position."""

    def __init__(self, values: Sequence[Value], positions: dict[int, int]) -> None:
        tensors = sources(values)
        self.found: list[Any] = [None if id(each) in positions else each for each in tensors]
        self.slots = [(at, positions[id(t)]) for at, t in enumerate(tensors) if id(t) in positions]

    def given(self, positional: Sequence[Tensor]) -> list[Tensor]:
        tensors = self.found.copy()
        for at, position in self.slots:
            tensors[at] = positional[position]
        return tensors


class _EarlyConditions:
    """Conditions that the host tests before the launch, on inputs or a short prefix's results."""

    def __init__(self, conditions: Sequence[Condition], positions: dict[int, int]) -> None:
        computed = list(dict.fromkeys(v for v, _ in conditions if v.step is not None))
        given = list(dict.fromkeys(v for v, _ in conditions if v.step is None))
        self.program: Program | None = None
        self.launch: Launcher | None = None
        if computed:
            self.program, inputs = link(steps_behind(computed, computed_too=True), computed)
            self._prefix_inputs = _Inputs(inputs, positions)
        self._given = _Inputs(given, positions)
        values = given + computed
        self._tests = [
            (number, values.index(value), rule.tester(value.spec))
            for number, (value, rule) in enumerate(conditions)
        ]

    def first_failed(self, positional: Sequence[Tensor]) -> int | None:
        tensors = self._given.given(positional)
        if self.launch is not None:
            tensors += self.launch(self._prefix_inputs.given(positional))
            polled(tensors[-1])
        for number, at, holds in self._tests:
            if not holds(tensors[at]._array):
                return number
        return None


class Graph(Opaque):
    """One recorded path through a call, with the guards that say when it applies.

    The tensors that come by position are the arguments', and then the carried ones.

    Attributes:
        outcomes: What each condition came to; a check's outcome is true.
        successor: The graph that served the call after this one's last.
    """

    def __init__(
        self,
        record: Record,
        arguments: Arguments,
        carried: Sequence[Carried],
        result: Any,
        snapshot: Snapshot,
        on_death: Callable[[Any], None],
    ) -> None:
        positional = arguments.tensors + [t for each in carried for t in each.before.tensors]
        positions = {id(tensor): at for at, tensor in reversed(list(enumerate(positional)))}
        self.values = arguments.values
        self.outcomes = tuple(rule is not SIDES[False] for _, rule in record.conditions)
        self.successor: Callable[[], Graph | None] = lambda: None
        unseen = [
            t for t in record.found() if id(t) not in snapshot.objects and id(t) not in positions
        ]
        probes = [*snapshot.probes, *(tensor_probe(tensor, "a tensor") for tensor in unseen)]
        self.guards = Guards(snapshot.places.values(), probes, on_death)
        self.owners = [reference(each, on_death) for each in arguments.objects]
        self._carried = [(c.place, c.before.layout, c.before.values) for c in carried]
        self._assigned = [each.place for each in carried if each.written]
        tree = (result, *(place.read() for place in self._assigned)) if self._assigned else result
        self._result = Result(record, tree, positional, positions, snapshot)
        outputs = [record.value_of(each) for each in self._result.take_made()]
        self._first: tuple[list[Tensor], list[Value]] | None = positional, outputs
        self._link(record, outputs, positions)

        # The recording cannot tell by which of its names a tensor was reached.
        self._aliases = _aliases(positional)
        self._uses_offsets = record.uses_offsets
        self._strides = self._strides_of(positional)
        known = snapshot.objects.keys() | snapshot.integers
        self._pins = {at: t for at, t in enumerate(positional) if id(t) in known}
        specs = [tensor._spec for tensor in positional]
        self._anchors = {
            key for key, x in snapshot.objects.items() if type(x) in PLAIN and x._spec in specs
        }
        self._targets = frozenset(map(id, self._inputs.found[: self._written]))
        self._written_positions = [p for at, p in self._inputs.slots if at < self._written]
        if self._overlaps(positional):
            raise NotRepeatableError("writes to a tensor that an argument is a view of")
        # Plain tensors of different specs are unrelated, which spares most calls the comparing.
        specs += {w.old.spec for w in record.writes.values() if type(w.old.source) in PLAIN}
        self._is_intricate = bool(carried or self._pins or self._strides)
        self._is_intricate |= len(set(specs)) < len(specs)

    def _link(self, record: Record, outputs: list[Value], positions: dict[int, int]) -> None:
        writes, self._donated = donated_first(record.writes.values())
        self._written = len(writes)
        ends = [*outputs, *(write.new for write in writes)]
        conditions = record.conditions
        if len({value.spec.device for value in (*ends, *(c.value for c in conditions))}) > 1:
            raise NotRepeatableError("uses several devices")
        # An accelerator is not waited for on account of checks alone.
        self._waits = any(
            rule in SIDES.values() or get_device(value.spec.device).is_cpu
            for value, rule in conditions
        )
        steps = steps_behind([*ends, *(c.value for c in conditions)], computed_too=True)
        count = _early_count(conditions, steps, bool(writes)) if self._waits else 0
        self._early = _EarlyConditions(conditions[:count], positions) if count else None
        self._tests_draws = bool(self._early and self._early.program and record.lease.streams)
        self._early_count, late = count, conditions[count:]
        self._rules = [rule for _, rule in late]
        steps = steps_behind([*ends, *(c.value for c in late)], computed_too=True)
        program, inputs = link(steps, outputs, writes, late)
        self._program = program if ends or late else None
        self._inputs = _Inputs(inputs, positions)
        self._launch: Launcher = lambda inputs: []

    def run_first(self, admit: Callable[[Program], Plan | None]) -> bool:
        """Finish the recorded call by running the graph, so that nothing else is compiled.

        Return false, having changed nothing, if a program may not be compiled or a condition
        comes out otherwise, as rounding can make it.
        """
        assert self._first is not None
        (positional, outputs), self._first = self._first, None
        if self._early is not None and self._early.program is not None:
            if (plan := admit(self._early.program)) is None:
                return False
            self._early.launch = plan.derived(InPlace, 0, 0).run
        if self._program is not None:
            if (plan := admit(self._program)) is None:
                return False
            self._launch = launcher(plan, self._written, self._donated)
        tensors = self._execute(positional)
        if isinstance(tensors, Miss):
            return False
        for value, tensor in zip(outputs, tensors, strict=True):
            value.source = tensor
        return True

    def replay(self, tensors: Sequence[Tensor]) -> Any:
        """Stand in for a call. If the graph does not apply, change nothing and return a `Miss`."""
        if not self.guards.hold():
            return _STALE
        if (
            self._is_intricate
            or View in map(type, tensors)
            or (self._anchors and not self._anchors.isdisjoint(map(id, tensors)))
        ):
            found = self._by_position(tensors)
            if found is None:
                return _STALE
            tensors = found
        if self._assigned:
            return self._replay_and_assign(tensors)
        outputs = self._execute(tensors)
        return outputs if isinstance(outputs, Miss) else self._result.build(outputs, tensors)

    def describe_change(self) -> str | None:
        """Name some state that differs from what the graph needs."""
        for place, layout, values in self._carried:
            if take_apart(place.read())[::2] != (layout, values):
                return f"{place} changed"
        return self.guards.describe_change()

    def _replay_and_assign(self, tensors: Sequence[Tensor]) -> Any:
        stores = len(self._assigned) + bool(self._written)
        with interrupts_delayed() if stores > 1 else nullcontext():
            outputs = self._execute(tensors)
            if isinstance(outputs, Miss):
                return outputs
            result, *values = self._result.build(outputs, tensors)
            for place, value in zip(self._assigned, values, strict=True):
                place.write(value)
        return result

    def _execute(self, positional: Sequence[Tensor], locked: bool = False) -> list[Tensor] | Miss:
        if self._tests_draws and not locked:  # the prefix and the rest must see the same keys
            return holding(drawing, self._execute, positional, True)
        if self._early is not None and (failed := self._early.first_failed(positional)) is not None:
            return self._miss(failed)
        outputs = self._launch(self._inputs.given(positional))
        if self._rules:
            verdict, outputs = outputs[-1], outputs[:-1]
            if not self._waits:
                check_later(verdict._array, self._rules)
            elif (failed := int(np.asarray(polled(verdict))[0])) >= 0:
                return self._miss(self._early_count + failed)
        return outputs

    def _miss(self, number: int) -> Miss:
        return Miss((*self.outcomes[:number], not self.outcomes[number]))

    def _by_position(self, tensors: Sequence[Tensor]) -> Sequence[Tensor] | None:
        """Add the carried tensors to the arguments, if all are related as when recorded."""
        for place, layout, values in self._carried:
            now = take_apart(place.read())
            if now.layout != layout or now.values != values:
                return None
            tensors = [*tensors, *now.tensors]
        for at, tensor in enumerate(tensors):
            if (at in self._pins or id(tensor) in self._anchors) and self._pins.get(
                at
            ) is not tensor:
                return None
        if _aliases(tensors) != self._aliases or self._strides_of(tensors) != self._strides:
            return None
        return None if self._overlaps(tensors) else tensors

    def _strides_of(self, tensors: Sequence[Tensor]) -> dict[int, Any]:
        """Describe the views whose reshaping or `contiguous` may copy where a tensor's does not."""
        found = {}
        for at, tensor in enumerate(tensors):
            if type(tensor) is View:
                skips = self._uses_offsets and tensor._layout.offset != 0
                if skips or not tensor._layout.is_dense:
                    found[at] = tensor._layout.strides, skips
        return found

    def _overlaps(self, positional: Sequence[Tensor]) -> bool:
        """Whether a write would be seen through an argument that the graph takes as separate."""
        if any(id(t if t._base is None else t._base) in self._targets for t in positional):
            return True
        if not self._written_positions:
            return False
        found = [tensor for tensor in self._inputs.found if tensor is not None]
        others = {*map(id, found), *(id(tensor._base) for tensor in (*positional, *found))}
        written = [positional[position] for position in self._written_positions]
        return any(tensor._base is not None or id(tensor) in others for tensor in written)


def _early_count(conditions: Sequence[Condition], steps: Sequence[Step], writes: bool) -> int:
    """Return how many of the first conditions are best tested before the launch."""
    prefix = steps_behind([value for value, _ in conditions], computed_too=True)
    if writes and len(prefix) <= _SHORT_PREFIX * len(steps):
        return len(conditions)
    return next((n for n, (value, _) in enumerate(conditions) if value.step), len(conditions))


def _aliases(tensors: Sequence[Tensor]) -> list[int] | None:
    if len(set(map(id, tensors))) == len(tensors):
        return None
    first: dict[int, int] = {}
    return [first.setdefault(id(tensor), at) for at, tensor in enumerate(tensors)]
