"""Linking recorded steps into one plan.

Programs are shared by structure, so recording the same ops again never compiles again.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from cellnet.core.checks import Rule
from cellnet.core.plan import Arrays, Plan
from cellnet.core.scalars import Scalar
from cellnet.core.spec import Spec
from cellnet.core.verdicts import verdict_on
from cellnet.recording.steps import Condition, Step, Value, Write


class _Structure(NamedTuple):
    """Steps with their values numbered: results from 0 up, and inputs from -1 down."""

    inputs: tuple[Spec, ...]
    steps: tuple[tuple[Any, ...], ...]  # the plan, then its inputs' numbers
    outputs: tuple[int, ...]
    written: int
    conditions: tuple[tuple[int, Rule], ...]


class Program:
    """The plan for one structure. Python numbers are built in until they are seen to change."""

    def __init__(self, structure: _Structure, inputs: Sequence[Value]) -> None:
        self._structure = structure
        self._numbers = {
            place: value.tensor
            for place, value in enumerate(inputs)
            if type(value.tensor) is Scalar
        }
        self._changes = 0
        self._plan: Plan | None = None

    def fit(self, inputs: Sequence[Any]) -> None:
        """Turn the built-in numbers that differ from these inputs' into inputs."""
        kept = {
            place: number
            for place, number in self._numbers.items()
            if number is inputs[place].tensor or _text(number) == _text(inputs[place].tensor)
        }
        if len(kept) < len(self._numbers):
            self._changes += 1
            self._numbers, self._plan = (kept if self._changes < 2 else {}), None

    def operands(self, inputs: Sequence[Value]) -> list[Value]:
        """Pick the inputs that the plan takes."""
        return [value for place, value in enumerate(inputs) if place not in self._numbers]

    @property
    def is_planned(self) -> bool:
        return self._plan is not None

    def plan(self) -> Plan:
        """Plan `inputs -> (*new values of the written, *outputs, verdict if conditions)`.

        If a condition fails, the written keep their old values.
        """
        if self._plan is None:
            structure = self._structure
            numbers = {place: scalar.number for place, scalar in self._numbers.items()}
            specs = [spec for place, spec in enumerate(structure.inputs) if place not in numbers]
            like = structure.steps[0][0] if structure.steps else None
            self._plan = Plan(
                "graph",
                lambda *arrays: _evaluate(structure, numbers, arrays),
                specs,
                costly=True,
                like=like,
            )
        return self._plan


def _text(scalar: Any) -> str | None:
    return repr(scalar.number) if type(scalar) is Scalar else None


_programs: weakref.WeakValueDictionary[_Structure, Program] = weakref.WeakValueDictionary()
_recent: deque[Program] = deque(maxlen=16)  # serves functions that are made anew for each call


def link(
    steps: Sequence[Step],
    outputs: Sequence[Value],
    writes: Sequence[Write] = (),
    conditions: Sequence[Condition] = (),
    leading: Sequence[Value] = (),
) -> tuple[Program, list[Value]]:
    """Return the program that runs `steps`, and the values that its plan takes.

    Those begin with the old values of `writes`, then `leading`.
    """
    inputs = {value: ~place for place, value in enumerate([*(w.old for w in writes), *leading])}
    offsets: dict[Step | None, int] = {}

    def number(value: Value) -> int:
        offset = offsets.get(value.step)
        return inputs.setdefault(value, ~len(inputs)) if offset is None else offset + value.position

    code, count = [], 0
    for step in steps:
        code.append((step.plan, *[number(value) for value in step.inputs]))
        offsets[step] = count
        count += len(step.outputs)
    results = tuple(map(number, [*(write.new for write in writes), *outputs]))
    checks = tuple([(number(value), rule) for value, rule in conditions])
    specs = tuple([value.spec for value in inputs])
    structure = _Structure(specs, tuple(code), results, len(writes), checks)
    values = list(inputs)
    program = _programs.get(structure)
    if program is None:
        program = _programs[structure] = Program(structure, values)
        _recent.append(program)
    program.fit(values)
    return program, program.operands(values)


def _evaluate(structure: _Structure, numbers: dict[int, complex], arrays: Arrays) -> Arrays:
    rest = iter(arrays)
    inputs = [numbers[i] if i in numbers else next(rest) for i in range(len(structure.inputs))]
    results: list[Any] = []

    def value(number: int) -> Any:
        return inputs[~number] if number < 0 else results[number]

    def testable() -> list[tuple[jax.Array, Rule]]:
        """The first conditions, as far as their values have been computed."""
        ready = takewhile(lambda each: each[0] < len(results), structure.conditions)
        return [(value(number), rule) for number, rule in ready]

    for plan, *numbered in structure.steps:
        operands = list(map(value, numbered))
        if structure.conditions and plan.may_not_return and (earlier := testable()):
            results += _only_if(verdict_on(earlier)[0] < 0, plan, operands)
        else:
            results += plan.call(*operands)
    outputs = list(map(value, structure.outputs))
    if structure.conditions:
        verdict = verdict_on(testable())
        for place in range(structure.written):
            outputs[place] = jnp.where(verdict[0] < 0, outputs[place], inputs[place])
        outputs.append(verdict)
    return outputs


def _only_if(holds: jax.Array, plan: Plan, operands: list[Any]) -> Any:
    """Run a plan, or else give zeros, which nobody will see."""
    return jax.lax.cond(
        holds,
        lambda: plan.call(*operands),
        lambda: tuple(jnp.zeros(spec.shape, spec.dtype) for spec in plan.outputs),
    )
