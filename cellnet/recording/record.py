"""A recording in progress: it computes what Python asks for, and commits when it ends.

A recording only moves down this list, and may start at the second line or skip any.

| It is | which means |
|---|---|
| `for_graph` | It keeps every step, and the conditions that Python relied on. |
| fallen back | It keeps neither, but goes on putting ops off, since they still compile. |
| `has_committed` | Some of its writes may have been made, so the call cannot be undone. |
| `closed` | All have, and its tensors have arrays. |
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from cellnet.core.checks import Rule
from cellnet.core.plan import Plan
from cellnet.core.random import Stream
from cellnet.core.state import is_differentiating, replaced, state
from cellnet.core.tape import pass_gradient
from cellnet.core.tensor import Tensor
from cellnet.core.views import View
from cellnet.guards.effects import Watcher
from cellnet.recording.computing import Computer, forget, run_alone
from cellnet.recording.fallback import Fallback
from cellnet.recording.lease import Lease
from cellnet.recording.ledger import Ledger
from cellnet.recording.root_tape import RootTape
from cellnet.recording.slices import Slices
from cellnet.recording.steps import SIDES, Condition, Step, Value, tensors_of
from cellnet.support.interrupts import interrupts_delayed

MAX_BRANCHES = 64  # on tensors, in one graph


class Record(Ledger):
    """One call's recording. `core.recorder.Recorder` says what its methods are for.

    Args:
        computer: What runs its steps.
        for_graph: Whether it may become a graph.
        commits_once: Whether no write may be made before the end.
        differentiable: Whether JAX may differentiate the steps, though no tape is active.

    Attributes:
        conditions: What Python relied on, in order.
        fallback: The first reason found why a graph cannot stand in for the call.
    """

    def __init__(
        self,
        computer: Computer,
        *,
        for_graph: bool = True,
        commits_once: bool = True,
        differentiable: bool = False,
    ) -> None:
        super().__init__()
        self.for_graph = for_graph
        self.has_committed = False
        self.closed = False
        self.conditions: list[Condition] = []
        self.fallback: Fallback | None = None
        self.differentiable = differentiable or is_differentiating()
        self.root_tape = RootTape() if self.differentiable else None
        self.watcher = Watcher(self.fall_back)
        self.slices = Slices(self)
        self.lease = Lease()
        self._computer = computer
        self._commits_once = commits_once or state.tape is not None
        self._has_read = False
        self._outside = {"record": None, "tape": state.tape, "no_grad": state.no_grad}
        self._lock = threading.RLock()  # another thread may `force` a value

    @contextmanager
    def active(self) -> Iterator[None]:
        """Record the ops of a `with` block."""
        with replaced(record=self, tape=self.root_tape, no_grad=False):
            try:
                yield
            finally:
                self.watcher.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        current = vars(state)
        inside = {name: current[name] for name in self._outside}
        try:
            with self.watcher.paused():
                current.update(self._outside)
                yield
        except GeneratorExit:  # Ctrl-C abandoned the block, and by now the recording is over
            inside.clear()
            raise
        finally:
            current.update(inside)

    # What ops and writes report.

    def add(self, plan: Plan, operands: Sequence[Tensor]) -> list[Tensor]:
        if plan.device is None:
            self.fall_back("moves a tensor to another device, or uses one that JAX is tracing")
        step, results = self._add_step(plan, operands)
        if plan.has_effects:
            self._run_effect(step)
        return results

    def write(self, target: Tensor, source: Tensor) -> None:
        super().write(target, source)
        self.slices.note_write(target)
        if type(target) is Stream and not self.owns(target):
            self.lease.streams[id(target)] = target

    def _run_effect(self, step: Step) -> None:
        """Run a step that prints or does I/O now, in its turn among Python's own effects."""
        self.fall_back("calls an op that prints or does I/O")
        for value in step.inputs:
            self.compute(value)
        with self._lock, self.paused(), self.lease.in_force():
            run_alone(step)
        forget([step])

    # What Python asks of values.

    def read(self, tensor: Tensor, reason: str) -> Tensor:
        value = self.value_of(tensor)
        if not self._has_read and not self.is_constant(value):
            self.fall_back(reason)
            self._has_read = True
        return self.compute(value)

    def force(self, value: Value) -> Tensor:
        self.fall_back("hands a tensor to another thread or transformation")
        return self.compute(value)

    def branch(self, tensor: Tensor) -> bool:
        value = self.value_of(tensor)
        varies = self.may_vary(value)
        source = self.compute(value)
        with self.paused():
            side = bool(source)
        if varies:
            self.conditions.append(Condition(value, SIDES[side]))
            if sum(each.is_branch for each in self.conditions) > MAX_BRANCHES:
                self.fall_back(f"branches on tensors more than {MAX_BRANCHES} times")
        return side

    def check(self, tensor: Tensor, rule: Rule) -> None:
        value = self.value_of(tensor)
        varies = self.may_vary(value)
        source = self.compute(value)
        try:
            with self.paused():
                rule.verify(source._array)
        except rule.error:
            if varies:  # if the call goes on, it is by a path that no condition marks
                self.fall_back("catches the error of a check on a tensor's values")
            raise
        if varies and tensor.size:
            self.conditions.append(Condition(value, rule))

    def may_vary(self, value: Value) -> bool:
        """Whether a graph of this recording could find another value here."""
        return self.for_graph and not self.is_constant(value)

    def compute(self, value: Value) -> Tensor:
        """Run the steps that `value` waits for, and return a Tensor that has it."""
        with self._lock:
            if value.tensor is None:
                with self.paused(), self.lease.in_force():
                    self._computer.compute(value, keep_steps=self.for_graph)
        assert value.tensor is not None
        return value.tensor

    # Giving up on a graph.

    def fall_back(self, reason: str, *, may_pass: bool = False) -> None:
        if self.fallback is None:
            self.fallback = Fallback(reason, *self.watcher.line(), may_pass)
        self.for_graph = False
        self.conditions.clear()
        self.watcher.stop()

    def commit_early(self) -> bool:
        # An optimizer's step then runs directly, which is quicker than recording it each time.
        if self._commits_once or not self._has_read:
            return False
        self._commit()
        return True

    def leave(self, reason: str) -> None:
        self.fall_back(reason)
        self.close()
        state.record = None
        if self.root_tape is not None:
            self.root_tape.join()

    # Ending.

    def close(self) -> None:
        """End the recording, unless that has been done."""
        if not self.closed:
            self._commit()
            self.closed = True

    def close_by(self, launch: Callable[[], list[Tensor] | None], outputs: list[Value]) -> bool:
        """End it by a launch that makes all its writes and computes `outputs`.

        One that returns `None` has changed nothing, and the recording stays open. The caller
        holds Ctrl-C back.
        """
        with self.lease.in_force():
            results = launch()
        if results is not None:
            for value, tensor in zip(outputs, results, strict=True):
                value.tensor = tensor
            self.writes.clear()
            self.close()
        return self.closed

    def _commit(self) -> None:
        """Make the writes, and give each live tensor a real array."""
        self.has_committed = True
        tensors = self.live()
        with replaced(record=self, tape=None, no_grad=False):  # a view may have to catch up
            values = list(map(self.value_of, tensors))
        delay = interrupts_delayed() if self.writes else nullcontext()
        with self._lock, self.paused(), delay, self.lease.in_force():
            self._computer.commit(list(self.writes.values()), values)
            for tensor, source in zip(tensors, tensors_of(values), strict=True):
                tensor._array, tensor._pending = source._array, None
                pass_gradient(tensor, source)
            for tensor in tensors:
                if type(tensor) is View:
                    tensor.mark_current()
        self.release()

    def release(self) -> None:
        super().release()
        self.lease.end()
        self.conditions.clear()
        self.slices.bases.clear()
