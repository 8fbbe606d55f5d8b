"""What recorded steps tell of the integers that count, such as a loop's index.

A weakly typed int64 may stand for a Python int, but that never overflows and makes 64-bit floats.
"""

from collections.abc import Sequence

from cellnet.core import dtypes
from cellnet.recording.steps import Step, Value, results_of

_UNBOUNDED = ("pow", "shift")  # in the names of ops whose integer results Python would not wrap


def is_exact(counters: Sequence[Value], steps: Sequence[Step]) -> bool:
    """Whether what the steps work out from counters and numbers alone is what Python would."""
    numbers, rounded, wide = set(counters), False, False
    for step in steps:
        outputs = step.plan.outputs
        wide |= any(spec.dtype in (dtypes.float64, dtypes.complex128) for spec in outputs)
        if numbers.isdisjoint(step.inputs):
            continue
        if all(value in numbers or value.spec.weak for value in step.inputs):
            numbers.update(results_of([step]))
            is_float = any(spec.dtype in dtypes.DIFFERENTIABLE for spec in outputs)
            if not is_float and any(word in step.plan.name for word in _UNBOUNDED):
                return False
            rounded |= is_float
    return not (rounded and wide)


def is_count(value: Value) -> bool:
    """Whether a value is a counter plus or minus fixed numbers, which no real loop overflows."""
    while value.step is not None and value.step.plan.name in ("ops.add", "ops.sub"):
        varying = [x for x in value.step.inputs if x.tensor is None or not x.spec.weak]
        if len(varying) != 1:
            return False
        value = varying[0]
    return value.spec.weak
