"""Tracing: recording a function on stand-in tensors, to transform it or to learn its shapes.

A trace is not a call: it computes nothing and leaves no mark. It stops just before an effect that
cannot be undone, such as printing, and undoes the others. So where a function cannot be traced,
its caller is free to run it as plain Python instead.
"""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

from cellnet.core import trees
from cellnet.core.checks import Rule
from cellnet.core.spec import Spec
from cellnet.core.state import is_differentiating, state, unrecorded
from cellnet.core.tensor import Tensor
from cellnet.guards.effects import Watcher
from cellnet.guards.names import Code
from cellnet.recording.computing import Computer
from cellnet.recording.fallback import Fallback
from cellnet.recording.program import Program, link
from cellnet.recording.record import Record
from cellnet.recording.steps import Condition, Step, Value, steps_behind, tensors_of
from cellnet.support.tracebacks import is_users, user_line
from cellnet.tracing.counters import is_count, is_exact
from cellnet.tracing.restoring import Restorable


class NeedsValuesError(TypeError):
    """Python asked for a tensor's values where only shapes are known."""


class UntraceableError(TypeError):
    """A function does something in Python that no program can repeat."""


class Purpose(enum.Enum):
    """What a trace is for."""

    PROGRAM = enum.auto()  # to run in the function's place, so effects are refused
    JAX = enum.auto()  # the same, and JAX may differentiate it
    SHAPES = enum.auto()  # only the results' specs matter
    SAMPLE = enum.auto()  # the same, but Python may read values, which are then computed


class Trace(NamedTuple):
    """What a function does with tensors.

    Attributes:
        result: What it returned, with a Spec for each Tensor.
        program: `(*written, *stand-ins, *read) -> (*written, *results, *checked values)`.
        written: The tensors from outside that it changes, such as running statistics.
        read: The other tensors that it uses, such as weights.
        rules: What each checked value must satisfy.
        edited: The numbers of the stand-ins that it changes in place.
        counts: For each tensor of the result, whether it is a number that only counts.
    """

    result: Any
    program: Program
    written: list[Tensor]
    read: list[Tensor]
    rules: tuple[Rule, ...]
    edited: list[int]
    counts: list[bool]


def trace(
    function: Callable[..., Any], args: Sequence[Any] = (), purpose: Purpose = Purpose.PROGRAM
) -> Trace:
    """Trace `function(*args)`, where each Spec in the nested `args` stands for a tensor.

    Raises:
        NeedsValuesError: The function reads a tensor's values.
        UntraceableError: It has an effect in Python.
    """
    return _Tracer(purpose).run(function, args, _linked)  # type: ignore[no-any-return]


def try_trace(function: Callable[..., Any], args: Sequence[Any] = ()) -> Trace | None:
    """Trace, or return `None` if only running the function can tell what it does."""
    try:
        return trace(function, args)
    except Exception:  # an error of the function's own comes again, if it is really called
        return None


def result_specs(
    function: Callable[..., Any], args: Sequence[Any] = (), purpose: Purpose = Purpose.SHAPES
) -> Any:
    """Return what `function(*args)` would, with a Spec for each Tensor. See `trace`."""
    return _Tracer(purpose).run(function, args, lambda _, result: specs_of(result))


def specs_of(tree: Any) -> Any:
    """Replace each Tensor in a tree by its Spec."""
    return trees.map_tensors(lambda tensor: tensor._spec, tree)


def under_gradient() -> bool:
    """Whether the ops that run now may be differentiated in reverse."""
    record = state.record
    if not is_differentiating():
        return False
    return (
        record.reversed if isinstance(record, _Tracer) and state.tape is record.root_tape else True
    )


class _Stop(BaseException):
    """Unwinds the traced function, past its `except Exception`."""


class _Number(Tensor):
    """The stand-in for a Python number, which a dict or set would look up by its value."""

    __slots__ = ()

    def __hash__(self) -> int:
        return hash(self.item())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int if is_users(sys._getframe(1)) else _Number  # for `isinstance(i, int)`


class _Lookout(Watcher):
    """A watcher that also saves the state of code that no snapshot reached, before it runs."""

    def __init__(self, report: Callable[[str], None], roots: list[Any]) -> None:
        super().__init__(report)
        self._roots = roots
        self._saved: list[Restorable] = []
        self._known: set[CodeType] = set()

    def save(self, *roots: Any) -> str | None:
        """Save the state that can be reached. Return why that cannot be done, if it cannot."""
        self._saved.append(Restorable([*self._roots, *roots]))
        self._known |= self._saved[-1].snapshot.codes
        return self._saved[-1].snapshot.obstacle

    def restore(self) -> str | None:
        """Undo every change, and name one if there was any."""
        changes = [saved.restore() for saved in reversed(self._saved)]
        return next(filter(None, changes), None)

    def _hook(self, frame: FrameType, event: str, callee: Any) -> None:
        super()._hook(frame, event, callee)
        code = frame.f_code
        if event == "call" and code in self.executed and code not in self._known:
            self._roots.append(Code(code, frame.f_globals))
            obstacle = self.save(*map(frame.f_locals.get, code.co_freevars))
            if obstacle is not None and self._report is not None:
                self._report(obstacle)


class _Tracer(Record):
    """A recording that never runs.

    Attributes:
        reversed: Whether a gradient was being taken around it.
    """

    def __init__(self, purpose: Purpose) -> None:
        super().__init__(Computer(), differentiable=purpose is Purpose.JAX)
        self._parent = state.record
        self.reversed = under_gradient()
        self.stand_ins: list[tuple[Tensor, Value]] = []
        self._purpose = purpose
        self._exact = purpose in (Purpose.PROGRAM, Purpose.JAX)
        self._refusal: Exception | None = None

    def run(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        finish: Callable[[_Tracer, Any], Any],
    ) -> Any:
        leaves: list[Any] = []
        structure = trees.flatten(tuple(args), leaves)
        roots = [function, *(leaf for leaf in leaves if not isinstance(leaf, Spec))]
        lookout = self.watcher = _Lookout(self.fall_back, roots)
        with unrecorded():
            obstacle = lookout.save()
        if obstacle is not None and self._purpose is Purpose.PROGRAM:
            raise UntraceableError(f"This code {obstacle}.")
        try:
            with self.active():
                given = trees.unflatten(structure, map(self._stand_in, leaves))
                if self._exact and obstacle is None:
                    lookout.start()
                result = function(*given)
                lookout.stop()
                found = finish(self, result)
        except _Stop:
            if self._refusal is None:
                raise  # an outer trace's
        finally:
            self.closed = True
            self.release()
            with unrecorded():
                change = lookout.restore()
        if self._refusal is not None:
            raise self._refusal
        if change is not None and self._exact:
            raise UntraceableError(f"This code changes {change}, which a program cannot do.")
        if isinstance(self._parent, Record):
            self._parent.watcher.executed.update(lookout.executed)
        return found

    def _stand_in(self, leaf: Any) -> Any:
        if not isinstance(leaf, Spec):
            return leaf
        value = Value(self, leaf)
        tensor = self.hold(Tensor.__new__(_Number if leaf.weak else Tensor), value)
        self.stand_ins.append((tensor, value))
        return tensor

    def _stop(self, kind: type[Exception], reason: str, trouble: str) -> NoReturn:
        self.fallback = Fallback(reason, *user_line(), may_pass=False)
        where = f"{self.fallback.file}:{self.fallback.line}"
        self._refusal = self._refusal or kind(f"This code {reason} ({where}), {trouble}")
        raise _Stop

    def fall_back(self, reason: str, *, may_pass: bool = False) -> None:
        if self.closed:
            raise NeedsValuesError(
                "This Tensor has no values: it was kept by a function that was being traced."
                " Return it from that function instead."
            )
        if self._exact:
            self._stop(UntraceableError, reason, "which a program cannot do.")

    def leave(self, reason: str) -> None:
        self._stop(UntraceableError, reason, "which cannot be traced.")

    def check(self, tensor: Tensor, rule: Rule) -> None:
        if not self._exact:
            return
        if not self.may_vary(value := self.value_of(tensor)):
            super().check(tensor, rule)
        elif tensor.size:
            self.conditions.append(Condition(value, rule))

    def read(self, tensor: Tensor, reason: str) -> Tensor:
        self._refuse_values(tensor, reason)
        return super().read(tensor, reason)

    def branch(self, tensor: Tensor) -> bool:
        self._refuse_values(tensor, "branches on a tensor's value")
        return super().branch(tensor)

    def _run_effect(self, step: Step) -> None:
        """Leave the step to the program."""

    def _refuse_values(self, tensor: Tensor, reason: str) -> None:
        if self._purpose is not Purpose.SAMPLE and self.may_vary(self.value_of(tensor)):
            remedy = "Use ops.where or ops.cond to choose by a tensor's value."
            self._stop(NeedsValuesError, reason, f"but only shapes are known here. {remedy}")


def _linked(tracer: _Tracer, result: Any) -> Trace:
    outputs = list(map(tracer.value_of, trees.tensors_in(result)))
    counts = list(map(is_count, outputs))
    outputs += [value for value, _ in tracer.conditions]
    writes = list(tracer.writes.values())
    steps = steps_behind([*outputs, *(write.new for write in writes)])
    stand_ins = [value for _, value in tracer.stand_ins]
    counters = [value for value in stand_ins if value.spec.weak]
    if counters and not is_exact(counters, steps):
        raise UntraceableError("This code needs a counter to be Python's own int.")
    program, inputs = link(steps, outputs, writes, leading=stand_ins)
    return Trace(
        specs_of(result),
        program,
        written=tensors_of(inputs[: len(writes)]),
        read=tensors_of(inputs[len(writes) + len(stand_ins) :]),
        rules=tuple(rule for _, rule in tracer.conditions),
        edited=[n for n, (t, value) in enumerate(tracer.stand_ins) if t._pending is not value],
        counts=counts,
    )
