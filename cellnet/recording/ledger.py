"""The bookkeeping of a recording: which Value each Tensor stands for. Nothing is computed here.

| A tensor that is | has its present value in |
|---|---|
| made by the recording, which *owns* it | its own `_pending` |
| older, and has been written | `writes`; it keeps its old array until the recording commits |
| older, and a view of one that has been written | `_followed` |
| older, and only read | `_captured`; that value is an input |
"""

from __future__ import annotations

import itertools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence

from cellnet.core.plan import Plan
from cellnet.core.scalars import Scalar
from cellnet.core.state import state
from cellnet.core.tape import note_overwrite
from cellnet.core.tensor import Tensor, wrap
from cellnet.core.views import View
from cellnet.recording.steps import Step, Value, Write, steps_behind, tensors_of


class Ledger(ABC):
    """The steps and writes of one recording. Older tensors are known by their `id`."""

    def __init__(self) -> None:
        self.writes: dict[int, Write] = {}
        self._captured: dict[int, Value] = {}
        self._followed: dict[int, tuple[Value, Value]] = {}  # a view's base's value, and its own
        self._constants: weakref.WeakSet[Value] = weakref.WeakSet()
        self._made: list[weakref.ref[Tensor]] = []
        self._compact_at = 4096
        self._numbers = itertools.count()

    @abstractmethod
    def force(self, value: Value) -> Tensor:
        """Compute a value for code that went straight to a tensor's array."""

    def _add_step(self, plan: Plan, operands: Sequence[Tensor]) -> tuple[Step, list[Tensor]]:
        inputs = list(map(self.value_of, operands))  # first, as a view may add steps of its own
        step = Step(next(self._numbers), plan, inputs)
        tensors = []
        for position, spec in enumerate(plan.outputs):
            value = Value(self, spec, None, step, position)
            step.outputs.append(weakref.ref(value))
            tensors.append(self.hold(Tensor.__new__(Tensor), value))
        return step, tensors

    def hold(self, blank: Tensor, value: Value) -> Tensor:
        """Make a Tensor under construction stand for `value`."""
        holder = weakref.ref(blank)
        value.holders.append(holder)
        blank._spec, blank._pending = value.spec, value
        self._made.append(holder)  # last, so that Ctrl-C leaves no blank among them
        if len(self._made) > self._compact_at:
            self._made = [each for each in self._made if each() is not None]
            self._compact_at += 2 * len(self._made)
        return blank

    def adopt(self, tensor: Tensor) -> None:
        value = Value(self, tensor._spec, wrap(tensor._array, tensor._spec))
        self._constants.add(value)
        del tensor._array
        self.hold(tensor, value)

    def share(self, target: Tensor, source: Tensor) -> None:
        self.hold(target, self.value_of(source))

    def write(self, target: Tensor, source: Tensor) -> None:
        value = self.value_of(source)
        if self.owns(target):
            value.holders.append(weakref.ref(target))
            target._pending = value
        else:
            self.writes[id(target)] = Write(target, self._capture(target), value)

    def owns(self, tensor: Tensor) -> bool:
        return type(tensor._pending) is Value and tensor._pending.ledger is self

    def value_of(self, tensor: Tensor) -> Value:
        value = tensor._pending
        if type(value) is Value and value.ledger is self:
            if tensor._base is None:
                return value
            tensor._sync()
            return tensor._pending  # type: ignore[return-value]
        if type(tensor) is Scalar:  # each use is an input of its own, which `Program` may build in
            return Value(self, tensor._spec, tensor)
        if self.writes:
            if id(tensor) in self.writes:
                return self.writes[id(tensor)].new
            if type(tensor) is View and id(tensor._base) in self.writes:
                return self._follow(tensor)
        return self._capture(tensor)

    def _capture(self, tensor: Tensor) -> Value:
        """Return the value that an older tensor had when the recording began."""
        value = self._captured.get(id(tensor))
        if value is None:
            value = self._captured[id(tensor)] = Value(self, tensor._spec, tensor)
        return value

    def _follow(self, view: View) -> Value:
        """Return the value of an older view, read anew after each write to its base."""
        base = self.writes[id(view._base)].new
        seen, value = self._followed.get(id(view)) or (None, self._capture(view))
        if seen is not base:
            self._followed[id(view)] = base, value  # a tape asks for the value that is replaced
            with view.following() as fresh:
                if state.tape is not None:
                    note_overwrite(view, fresh)
            value = self.value_of(fresh)
            self._followed[id(view)] = base, value
        return value

    def is_constant(self, value: Value) -> bool:
        """Whether a value comes from Python's data alone, and not from any older tensor."""
        steps = steps_behind([value])
        leaves = [each for step in steps for each in step.inputs if each.step is None]
        return all(
            each in self._constants or type(each.tensor) is Scalar
            for each in (leaves if steps else [value])
        )

    def found(self) -> list[Tensor]:
        """List the older tensors that have been read or written."""
        return tensors_of(self._captured.values())

    def live(self) -> list[Tensor]:
        """List the tensors that the recording made, and that something still refers to."""
        return [tensor for holder in self._made if (tensor := holder()) is not None]

    def release(self) -> None:
        """Let go of everything, without computing it."""
        self.writes.clear()
        self._captured.clear()
        self._followed.clear()
        self._made.clear()
