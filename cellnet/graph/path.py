"""The tensor work of a graph: one path through a call, with the conditions for taking it.

| A condition that is | is tested | and if it fails |
|---|---|---|
| early | by the host, before the launch | nothing is launched |
| late | by the program, whose verdict the host waits for | the program keeps the old values |
| late, where only checks run on an accelerator | likewise, but nobody waits | a later read raises |
"""

from collections.abc import Callable, Sequence

from cellnet.core.devices import get_device
from cellnet.core.plan import Plan
from cellnet.core.random import drawing
from cellnet.core.state import state
from cellnet.core.tensor import Tensor, polled
from cellnet.core.verdicts import check_later, first_broken, raise_unread_checks
from cellnet.graph.arguments import NotRepeatableError
from cellnet.graph.conditions import EarlyConditions, Miss, Route, count_early
from cellnet.graph.inputs import Inputs
from cellnet.recording.launching import Launcher, donated_first, launcher
from cellnet.recording.program import Program, link
from cellnet.recording.record import Record
from cellnet.recording.steps import Value, steps_behind
from cellnet.support.interrupts import holding


class Path:
    """The compiled programs that compute a recording's `outputs` and make its writes.

    Args:
        record: The recording.
        outputs: The values to return.
        positional: The recorded call's positional tensors.
        plan_of: Gives the plan of a program, or raises.
        assigns: Whether Python stores outputs in the state, and so has to know the verdict.
    """

    def __init__(
        self,
        record: Record,
        outputs: list[Value],
        positional: Sequence[Tensor],
        plan_of: Callable[[Program], Plan],
        *,
        assigns: bool,
    ) -> None:
        conditions = record.conditions
        writes, donated = donated_first(record.writes.values())
        ends = [*outputs, *(write.new for write in writes)]
        if len({value.spec.device for value in (*ends, *(c.value for c in conditions))}) > 1:
            raise NotRepeatableError("uses several devices")
        self.route = Route.of(conditions)
        self.has_writes = bool(writes)
        self._waits = assigns or any(
            each.is_branch or get_device(each.value.spec.device).is_cpu for each in conditions
        )
        count = count_early(conditions, ends, self.has_writes) if self._waits else 0
        early, late = conditions[:count], conditions[count:]
        self._early = EarlyConditions(early, positional, plan_of) if early else None
        self._draws_twice = bool(self._early and self._early.has_prefix and record.lease.streams)
        self._first_late, self._late_rules = count, [rule for _, rule in late]
        steps = steps_behind([*ends, *(value for value, _ in late)])
        program, inputs = link(steps, outputs, writes, late)
        self.inputs = Inputs(inputs, positional)
        self._launch: Launcher = lambda inputs: []
        if ends or late:
            may_miss = self._waits and bool(late)
            self._launch = launcher(plan_of(program), len(writes), donated, may_miss=may_miss)

    def run(self, positional: Sequence[Tensor], known: Miss) -> list[Tensor] | Miss:
        """Return the outputs, or else change nothing. `known` must not rule this path out."""
        if self._draws_twice:  # the prefix and the rest must see the same random keys
            return holding(drawing, self._run, positional, 0)
        return self._run(positional, known.settles(self.route) if known.steps else 0)

    def _run(self, positional: Sequence[Tensor], settled: int) -> list[Tensor] | Miss:
        if state.unread_checks:
            raise_unread_checks(wait=False)
        if self._early and (failed := self._early.first_failed(positional, settled)) is not None:
            return self.route.left_at(failed)
        outputs = self._launch(self.inputs.given(positional))
        if self._late_rules:
            verdict, outputs = outputs[-1], outputs[:-1]
            if not self._waits:
                check_later(verdict._array, self._late_rules)
            elif (failed := first_broken(polled(verdict))) is not None:
                return self.route.left_at(self._first_late + failed)
        return outputs
