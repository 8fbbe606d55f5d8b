"""Slices whose bounds are tensors, as in `x[i : i + 4]`. A graph can hold those that it reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cellnet.core.scalars import Scalar
from cellnet.core.state import state
from cellnet.core.tensor import Tensor
from cellnet.recording.steps import SIDES, Condition, Value

if TYPE_CHECKING:
    from cellnet.recording.record import Record


class Slices:
    """One recording's `SliceRecorder`.

    Attributes:
        uses_offsets: Whether it matters if an argument that is a view begins its base.
        bases: The tensors, by `id`, that have had a view whose place depends on a tensor, each
            with the conditions that say which of those places were 0.
    """

    def __init__(self, record: Record) -> None:
        self.uses_offsets = False
        self.bases: dict[int, list[Condition]] = {}
        self._record, self._outer = record, state.record

    def gap(self, start: Tensor, stop: Tensor) -> int | None:
        first = self._record.value_of(start)
        return None if self._record.is_constant(first) else _gap(first, self._record.value_of(stop))

    def view_from(self, base: Tensor, start: Tensor) -> int:
        record = self._record
        source = record.compute(value := record.value_of(start))
        with record.paused():
            place = int(source)
        self.bases.setdefault(id(base), []).append(Condition(value, SIDES[place != 0]))
        return place

    def note_offsets(self, base: Tensor) -> None:
        while self._record.for_graph and self.bases.get(id(base)):
            self._record.conditions.append(self.bases[id(base)].pop())
        if not self._record.owns(base):
            self.uses_offsets = True
            if self._outer is not None:
                self._outer.slices.note_offsets(base)

    def note_write(self, target: Tensor) -> None:
        """Hear of a write, which a view at a place that may vary could not follow in a graph."""
        if id(target) in self.bases and any(each._base is target for each in self._record.live()):
            self._record.fall_back("writes to a tensor while it has a view that starts at a tensor")


def _gap(start: Value, stop: Value) -> int | None:
    """Return `stop - start` if, overflow aside, the steps make it the same for any inputs."""
    (a, a_scale, a_shift), (b, b_scale, b_shift) = _as_linear(start), _as_linear(stop)
    return b_shift - a_shift if a_scale == b_scale and _recipe(a) == _recipe(b) else None


def _as_linear(value: Value) -> tuple[Value, int, int]:
    """Return `(root, scale, shift)`, such that the value is `root * scale + shift`."""
    scale, shift = 1, 0
    while (step := value.step) is not None and len(step.inputs) == 2:
        name, (root, other) = step.plan.name, step.inputs
        if type(root.tensor) is Scalar and name != "ops.sub":
            root, other = other, root
        number = other.tensor.number if type(other.tensor) is Scalar else None
        if type(number) is not int or name not in ("ops.add", "ops.sub", "ops.mul"):
            break
        if name == "ops.mul":
            scale *= number
        else:
            shift += scale * (number if name == "ops.add" else -number)
        value = root
    return value, scale, shift


def _recipe(value: Value) -> object:
    """Return what is equal for values that one op made of the same inputs, as two `x[0]` are."""
    if value.step is None:
        return value
    inputs = [id(x.tensor) if type(x.tensor) is Scalar else x for x in value.step.inputs]
    return value.step.plan, value.position, inputs
