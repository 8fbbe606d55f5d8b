"""Finding out whether a call takes a graph's path, before its main program is launched."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cellnet.core.buffers import InPlace
from cellnet.core.plan import Plan
from cellnet.core.tensor import Tensor, polled
from cellnet.graph.inputs import Inputs
from cellnet.recording.program import Program, link
from cellnet.recording.steps import SIDES, Condition, Value, steps_behind

#: Conditions behind at most this share of the steps are computed first. That costs less than
#: running everything on a guess, with every write ready to be undone.
_SHORT_PREFIX = 1 / 3


class Route(NamedTuple):
    """The way that a path goes.

    Attributes:
        outcomes: What each condition came to; a check's outcome is true.
        steps: Which step gave each, to tell whether two paths asked the same questions.
    """

    outcomes: tuple[bool, ...] = ()
    steps: tuple[object, ...] = ()

    @classmethod
    def of(cls, conditions: Sequence[Condition]) -> "Route":
        outcomes = tuple(rule is not SIDES[False] for _, rule in conditions)
        return cls(outcomes, tuple(v.step and (v.step.number, v.step.plan) for v, _ in conditions))

    def left_at(self, number: int) -> "Miss":
        """Describe a call that followed this route until that condition failed."""
        return Miss((*self.outcomes[:number], not self.outcomes[number]), self.steps[: number + 1])


class Miss(Route):
    """A graph did not apply. This is how the call's own route begins, as far as that showed."""

    def rules_out(self, route: Route) -> bool:
        return route.outcomes[: len(self.outcomes)] != self.outcomes

    def settles(self, route: Route) -> int:
        """Count the first conditions of a route, one not ruled out, that need no second test."""
        return len(self.steps) if route.steps[: len(self.steps)] == self.steps else 0


NOTHING_KNOWN = Miss()  # of a call's route, before any graph is tried
DOES_NOT_APPLY = Miss()  # for a reason that shows nothing of the route


def count_early(conditions: Sequence[Condition], ends: Sequence[Value], writes: bool) -> int:
    """Return how many of the first conditions are best tested before computing `ends`."""
    tested = [value for value, _ in conditions]
    prefix = steps_behind(tested)
    is_short = writes and len(prefix) <= _SHORT_PREFIX * len(steps_behind([*ends, *tested]))
    # A prefix runs whole, so it must not hold a loop or callback behind one of its own conditions.
    if is_short and not (len(tested) > 1 and any(step.plan.may_not_return for step in prefix)):
        return len(tested)
    return next((number for number, value in enumerate(tested) if value.step), len(tested))


class EarlyConditions:
    """Conditions that the host tests, on inputs or on the results of a short prefix program."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        positional: Sequence[Tensor],
        plan_of: Callable[[Program], Plan],
    ) -> None:
        given = list(dict.fromkeys(value for value, _ in conditions if value.step is None))
        computed = list(dict.fromkeys(value for value, _ in conditions if value.step is not None))
        self._given = Inputs(given, positional)
        self.has_prefix = bool(computed)
        if computed:
            program, inputs = link(steps_behind(computed), computed)
            self._prefix = plan_of(program).derived(InPlace, 0, 0).run
            self._prefix_inputs = Inputs(inputs, positional)
        values = given + computed
        self._tests = [
            (number, values.index(value), rule.tester(value.spec))
            for number, (value, rule) in enumerate(conditions)
        ]

    def first_failed(self, positional: Sequence[Tensor], start: int) -> int | None:
        """Return the number of the first condition from `start` on that does not hold."""
        tensors = self._given.given(positional)
        for number, at, holds in self._tests[start:]:
            if at >= len(tensors):
                tensors += self._prefix(self._prefix_inputs.given(positional))
                polled(tensors[-1])
            if not holds(tensors[at]._array):
                return number
        return None
