"""Running recorded steps: as one program where they are likely to recur, or else singly."""

import itertools
from collections.abc import Collection, Sequence

from cellnet.core.plan import Plan
from cellnet.core.tape import alias, apply
from cellnet.core.tensor import Tensor
from cellnet.core.views import View
from cellnet.core.writes import assign
from cellnet.recording.launching import donated_first, launcher
from cellnet.recording.program import Program, link
from cellnet.recording.steps import Step, Value, Write, results_of, steps_behind, tensors_of


class Computer:
    """Runs steps. This one, for traces, links none; `graph.rations` has the one that compiles."""

    def is_steady(self, plan: Plan) -> bool:
        """Whether `plan` is likely to recur, and so is worth linking with its neighbours."""
        return False

    def admit(self, program: Program) -> Plan | None:
        """Return the program's plan, or `None` to have its steps run singly."""
        return None

    def compute(self, value: Value, *, keep_steps: bool) -> None:
        """Give `value` its tensor. A graph needs the steps kept."""
        steps = steps_behind([value], only_unrun=True)
        for segment in self._segments(steps):
            self._run(segment, {value})
        if not keep_steps:
            forget(steps)

    def commit(self, writes: Sequence[Write], held: Collection[Value]) -> None:
        """Compute `held` and make the writes: in place, for those that the last program gives."""
        ends = {*held, *(write.new for write in writes)}
        *first, last = self._segments(steps_behind(ends, only_unrun=True)) or [[]]
        for segment in first:
            self._run(segment, ends)
        spared = _copies_of_overwritten(ends, writes)
        in_place = self._run(last, set(held), [each for each in writes if each.new.tensor is None])
        for value, copy in spared.items():  # only now, as the program wrote through the originals
            value.tensor = copy
        rest = [write for write in writes if write not in in_place]
        for write, new in zip(rest, tensors_of(write.new for write in rest), strict=True):
            assign(write.target, new)

    def _segments(self, steps: list[Step]) -> list[list[Step]]:
        """Group neighbouring steps that are steady and on one device. The others stand alone."""
        segments = []
        for device, group in itertools.groupby(
            steps, lambda step: self.is_steady(step.plan) and step.plan.device
        ):
            members = list(group)
            segments += [members] if device else [[step] for step in members]
        return segments

    def _run(
        self, steps: list[Step], asked: set[Value], writes: Sequence[Write] = ()
    ) -> set[Write]:
        """Run one segment, and return the writes made: all if it is one program, or else none."""
        if len(steps) > 1 or (writes and steps[0].plan.device):
            inside: set[Step | Write] = {*steps, *writes}
            wanted = [x for x in results_of(steps) if x in asked or x.is_wanted_beyond(inside)]
            writes, donated = donated_first(writes)
            program, inputs = link(steps, wanted, writes)
            if (plan := self.admit(program)) is not None:
                tensors = launcher(plan, len(writes), donated)(tensors_of(inputs))
                for value, tensor in zip(wanted, tensors, strict=True):
                    value.tensor = tensor
                return set(writes)
        for step in steps:
            run_alone(step)
        return set()


def _copies_of_overwritten(wanted: set[Value], writes: Sequence[Write]) -> dict[Value, Tensor]:
    """Copy the wanted inputs that a write could change, as when two tensors swap values."""
    overwritten = {write.old for write in writes}
    return {
        value: alias(value.tensor)
        for value in wanted
        if value.tensor is not None and (value in overwritten or type(value.tensor) is View)
    }


def run_alone(step: Step) -> None:
    """Run a step whose inputs have been computed, as eager mode would."""
    for output, tensor in zip(step.outputs, apply(step.plan, tensors_of(step.inputs)), strict=True):
        if (value := output()) is not None:
            value.tensor = tensor


def forget(steps: Sequence[Step]) -> None:
    """Cut the computed results off from these steps, which frees what only those needed."""
    for value in results_of(steps):
        if value.tensor is not None:
            value.step = None
