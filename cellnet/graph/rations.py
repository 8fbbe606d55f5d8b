"""What is worth compiling. Each limit keeps one kind of program from thrashing.

| Limit | It is for a program |
|---|---|
| `Budget.may_compile` | whose shapes keep changing |
| `History.may_try` | whose Python state keeps changing, so that no graph is used twice |
| `History.steady` | that falls back, and has some ops whose shapes depend on the data |
| `History.wasted` | that falls back, and seldom takes one path twice |

A program that is admitted may still start in NumPy; see `core.churn`.
"""

from cellnet.core.plan import Plan
from cellnet.recording.computing import Computer
from cellnet.recording.program import Program

COMPILE_BURST, CALLS_PER_COMPILE = 16, 64
ATTEMPT_BURST, CALLS_PER_ATTEMPT, REPLAYS_PER_ATTEMPT = 8, 256, 4
MAX_PROGRAMS = 128
TRUSTED_CALLS = 3  # that compile on sight and make no graph
STEADY_CALLS = 32  # in a row that run a plan, and so make up for one that did not
SIGHTINGS = 3  # of a program after those, before it is compiled


class DeniedError(Exception):
    """A graph needs a compile, and its function has none left."""


class _Ration:
    """An allowance that starts with `most`, and never holds more."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._spent: float = -most

    def spend(self, earned: float) -> bool:
        """Take one if there is one, given how much has been earned in all."""
        self._spent = max(self._spent, earned - self._most)
        allowed = earned - self._spent >= 1
        self._spent += allowed
        return allowed


class Budget:
    """One function's allowance of calls that compile, and the programs that it keeps."""

    def __init__(self) -> None:
        self.calls = 0
        self._compiles = _Ration(COMPILE_BURST)
        self._sightings: dict[Program, int] = {}

    def may_compile(self) -> bool:
        """Spend one call's compiles, if any are left. Calls earn them back."""
        return self._compiles.spend(self.calls / CALLS_PER_COMPILE)

    def sight(self, program: Program) -> int:
        """Count a use of `program`, and return how many there have been."""
        known = self._sightings
        count = known[program] = known.pop(program, 0) + 1
        if len(known) > MAX_PROGRAMS:
            unplanned = (each for each in list(known)[:-1] if not each.is_planned)
            known.pop(next(unplanned, next(iter(known))), None)
        return count


class History:
    """How the calls with one set of argument shapes have gone.

    Attributes:
        replays: How many a graph has served.
        steady: The plans that every recent call without a graph has run.
        wasted: How many calls compiled and made no graph.
    """

    def __init__(self) -> None:
        self.replays = 0
        self.steady: set[Plan] | None = None
        self.wasted = 0
        self._attempts, self._asked = _Ration(ATTEMPT_BURST), 0
        self._lately: set[Plan] = set()
        self._calls = 0

    def note_plans(self, plans: set[Plan]) -> None:
        """Learn which plans a call without a graph ran."""
        self._lately = self._lately & plans if self._calls % STEADY_CALLS else plans
        self._calls += 1
        is_due = self._calls % STEADY_CALLS == 0
        self.steady = self._lately if self.steady is None or is_due else self.steady & plans

    def may_try(self) -> bool:
        """Spend one attempt to make a graph, if any is left. Replays earn them back soonest."""
        self._asked += 1
        earned = self._asked / CALLS_PER_ATTEMPT + self.replays / REPLAYS_PER_ATTEMPT
        return self._attempts.spend(earned)


class RationedComputer(Computer):
    """Decides what one recorded call compiles.

    Attributes:
        fullgraph: Whether the call has to be one graph, however many compiles that takes.
        compiled: The plans that it has had made.
        was_denied: Whether its function had no compile left for it.
    """

    def __init__(self, budget: Budget, history: History, *, fullgraph: bool) -> None:
        self.fullgraph = fullgraph
        self.compiled: set[Plan] = set()
        self.was_denied = False
        self._budget, self._history = budget, history
        self._plans: set[Plan] = set()

    def is_steady(self, plan: Plan) -> bool:
        self._plans.add(plan)
        return self._history.steady is None or plan in self._history.steady

    def admit(self, program: Program) -> Plan | None:
        is_rare = self._budget.sight(program) < SIGHTINGS
        if is_rare and not program.is_planned and self._history.wasted >= TRUSTED_CALLS:
            return None
        return self._plan(program)

    def plan_for_graph(self, program: Program) -> Plan:
        """Return the plan of a graph's program, however rare, or raise `DeniedError`."""
        self._budget.sight(program)
        if (plan := self._plan(program)) is None:
            raise DeniedError
        return plan

    def _plan(self, program: Program) -> Plan | None:
        if not program.is_planned:
            is_free = self.fullgraph or self.compiled  # a call pays once
            if self.was_denied or not (is_free or self._budget.may_compile()):
                self.was_denied = True
                return None
            self.compiled.add(program.plan())
        return program.plan()

    def note_no_graph(self) -> None:
        """Learn from a call that has ended without a graph."""
        if self._plans:
            self._history.note_plans(self._plans)
        self._history.wasted += bool(self.compiled)
