"""What a recording is made of: values, the steps between them, writes and conditions.

Strong references point only backwards, from a value to its step and on to that step's inputs. So
work whose results Python has dropped disappears by itself.
"""

from __future__ import annotations

import weakref
from collections.abc import Container, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from cellnet.core.checks import Rule
from cellnet.core.plan import Plan
from cellnet.core.spec import Spec
from cellnet.core.tensor import Tensor

if TYPE_CHECKING:
    from cellnet.recording.ledger import Ledger


class Value:
    """One immutable value in a recording: an input, or result number `position` of `step`.

    Attributes:
        tensor: A Tensor that has its array: from the start for an input, or else once computed.
        holders: The Tensors that were given it. Some may have been written since.
        readers: The steps and writes that took it before it was computed.
    """

    __slots__ = (
        "__weakref__",
        "holders",
        "ledger",
        "position",
        "readers",
        "spec",
        "step",
        "tensor",
    )

    def __init__(
        self,
        ledger: Ledger,
        spec: Spec,
        tensor: Tensor | None = None,
        step: Step | None = None,
        position: int = 0,
    ) -> None:
        self.ledger = ledger
        self.spec = spec
        self.tensor = tensor
        self.step = step
        self.position = position
        self.holders: list[weakref.ref[Tensor]] = []
        self.readers: list[weakref.ref[Step | Write]] = []

    def is_wanted_beyond(self, program: Container[Step | Write]) -> bool:
        """Whether a program of these steps and writes has to return this value."""
        for holder in self.holders:
            if (tensor := holder()) is not None and tensor._pending is self:
                return True
        for each in self.readers:
            if (reader := each()) is not None and reader not in program:
                return True
        return False

    def force(self, tensor: Tensor) -> jax.Array:
        return self.ledger.force(self)._array


class Step:
    """One recorded run of a plan. It lives only as long as one of its results does."""

    __slots__ = ("__weakref__", "inputs", "number", "outputs", "plan")

    def __init__(self, number: int, plan: Plan, inputs: list[Value]) -> None:
        self.number = number
        self.plan = plan
        self.inputs = inputs
        self.outputs: list[weakref.ref[Value]] = []
        for value in inputs:
            if value.tensor is None:
                value.readers.append(weakref.ref(self))


class Write:
    """The change of a tensor that was there before the recording."""

    __slots__ = ("__weakref__", "new", "old", "target")

    def __init__(self, target: Tensor, old: Value, new: Value) -> None:
        self.target, self.old, self.new = target, old, new
        if new.tensor is None:
            new.readers.append(weakref.ref(self))


class Condition(NamedTuple):
    """Something that held while recording: a run-time check, or the side of a branch."""

    value: Value
    rule: Rule

    @property
    def is_branch(self) -> bool:
        return self.rule.invalid is _differs


def _differs(values: Any, side: bool) -> Any:
    return values.astype(bool) != side


#: The rules that stand for the two sides of a branch.
SIDES = {side: Rule(_differs, (side,), AssertionError, "") for side in (False, True)}


def tensors_of(values: Iterable[Value]) -> list[Tensor]:
    """Return the Tensors that have these inputs or computed values."""
    return list(map(attrgetter("tensor"), values))


def results_of(steps: Iterable[Step]) -> list[Value]:
    """List the results of these steps that still exist."""
    return [value for step in steps for each in step.outputs if (value := each()) is not None]


def steps_behind(values: Iterable[Value], *, only_unrun: bool = False) -> list[Step]:
    """List, in order, the steps that make these values, or only those that they still wait for."""
    found: set[Step] = set()
    stack = list(values)
    while stack:
        value = stack.pop()
        step = value.step
        if step is not None and step not in found and (value.tensor is None or not only_unrun):
            found.add(step)
            stack += step.inputs
    return sorted(found, key=attrgetter("number"))
