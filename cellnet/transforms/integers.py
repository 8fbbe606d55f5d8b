"""The gradient of integer arithmetic, which MindSpore programs may ask for.

An op between integers is differentiated as if they were real. No gradient passes between
integers and floats, so labels and ids that feed a network cost nothing here.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.plan import Plan
from cellnet.core.tape import Tape, _Entry, _steady, apply
from cellnet.core.tensor import Tensor


def tapes_for(sources: Sequence[Tensor]) -> list[Tape]:
    """Make the tapes that a gradient needs. Activating the first activates them all."""
    tape = Tape(sources)
    if len(tape._sources) == len(sources):
        return [tape]
    integers = _IntegerTape(filter(_is_whole, sources))
    with integers.active():
        return [Tape(sources), integers]


def _is_whole(tensor: Tensor) -> bool:
    return dtypes.is_integer(tensor.dtype)


class _IntegerTape(Tape):
    """A tape that follows only integers."""

    def __init__(self, sources: Iterable[Tensor]) -> None:
        super().__init__()
        self._sources = list(sources)
        self._tracked = set(map(id, self._sources))

    def append(self, entry: _Entry) -> None:
        if whole := list(filter(_is_whole, entry.outputs)):
            self._tracked.update(map(id, whole))
            self._entries.append(entry)

    def add(self, plan: Plan, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        wanted = self.wanted(operands)
        if not plan.saves_inputs:  # a copy to another device
            super().add(plan, operands, outputs)
        elif True in wanted:
            pull_back = functools.partial(_pull_back, plan, wanted)
            inputs = list(compress(operands, wanted))
            self.append(_Entry(pull_back, _steady(operands), inputs, outputs))


def _pull_back(
    plan: Plan, wanted: Sequence[bool], saved: Sequence[Tensor], gradients: Sequence[Any]
) -> list[Tensor | None]:
    given = tuple([gradient is not None for gradient in gradients])
    places = compress(range(len(wanted)), wanted)
    plans = [plan.derived(_backward, place, given) for place in places]
    return [each and apply(each, [*saved, *compress(gradients, given)])[0] for each in plans]


def _backward(plan: Plan, place: int, given: tuple[bool, ...]) -> Plan | None:
    """Plan one input's gradient, unless the op needs an integer there, as it does an index."""
    count = len(plan.inputs)
    inputs = (*plan.inputs, *compress(plan.outputs, given))

    def backward(*arrays: jax.Array) -> tuple[jax.Array]:
        def weighted(x: jax.Array) -> Any:
            outputs = compress(plan.call(*arrays[:place], x, *arrays[place + 1 : count]), given)
            pairs = zip(outputs, arrays[count:], strict=True)
            return sum(jnp.sum(y.astype(dtypes.float64) * gradient) for y, gradient in pairs)

        gradient = jax.grad(weighted)(arrays[place].astype(dtypes.float64))
        # For a second derivative this is traced again with a real input, and must stay real.
        planned = all(x.dtype == spec.dtype for x, spec in zip(arrays, inputs, strict=True))
        return (gradient.astype(inputs[place].dtype) if planned else gradient,)

    try:
        return Plan(f"gradient of {plan.name}", backward, inputs, like=plan)
    except (TypeError, ValueError):
        return None
