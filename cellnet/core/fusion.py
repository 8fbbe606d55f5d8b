"""One program for an op and the views that it reads, so that they are never copied."""

import functools
from collections.abc import Sequence
from typing import Any, Literal

import jax

from cellnet.core.parts import can_wait
from cellnet.core.plan import Plan, equations_of
from cellnet.core.scalars import scalar
from cellnet.core.spec import Spec
from cellnet.core.state import state
from cellnet.core.strides import Shape, gathered
from cellnet.core.tensor import Tensor
from cellnet.kernels.reordering import REDUCTIONS, reducing_in

_MOST_FUSED = 8  # operands, since each view adds to the time to compile
_CHEAP = frozenset(  # primitives that take no longer than a copy
    {"neg", "abs", "max", "min", "and", "or", "not", "eq", "ne", "lt", "le", "gt", "ge", "select_n"}
    | {"convert_element_type", "broadcast_in_dim", "reshape", "squeeze", "stack", "concatenate"}
    | {"dynamic_update_slice", "jit", "custom_jvp_call"}
)


def with_bases(plan: Plan, operands: Sequence[Any]) -> tuple[Plan, Sequence[Tensor]]:
    """Swap views among the operands for their bases and offsets, where that is quicker."""
    if len(operands) > _MOST_FUSED or state.tape is not None or plan.device is None:
        return plan, operands
    kind, parts, swapped = plan.derived(_kind_of), [], list(operands)
    for at, each in enumerate(operands):
        if each._base is not None and _suits(each, kind, operands):
            parts.append((at, each._base._spec, each._layout.strides))
            swapped[at] = each._base
            swapped.append(scalar(each._layout.offset, plan.device))
    if kind == "cheap":
        for at, _, _ in parts:
            operands[at]._seen = _fused_once
    return _reading_bases(plan, *parts) if parts else plan, swapped


def _suits(view: Any, kind: str, operands: Sequence[Tensor]) -> bool:
    """Whether an op should read the base. A sum always does or never, so it rounds alike."""
    base, layout = view._base, view._layout
    is_operand = id(base) in map(id, operands)  # then the op may overwrite it in place
    if kind == "other" or is_operand or not (can_wait(base) and layout.is_block(base.size)):
        return False
    if kind == "cheap":
        return layout.is_in_order and not (view._seen is _fused_once or view.is_current())
    return kind == "reduction" or (len(layout.shape) == 2 and not layout.is_in_order)


def _fused_once() -> None:
    """Be what a view has seen once an op has read its base, so that the next op makes the copy."""


def _kind_of(plan: Plan) -> Literal["cheap", "product", "reduction", "other"]:
    """Say what a plan does. Two steps of arithmetic might round otherwise once fused."""
    steps = [step for step in equations_of(plan.jaxpr) if step.primitive.name not in _CHEAP]
    names = {step.primitive.name for step in steps} - {"div"}  # as in a mean
    if names and names <= REDUCTIONS and len(plan.inputs) == 1:
        return "reduction"
    on_arrays = [step.primitive.name for step in steps if any(x.aval.shape for x in step.invars)]
    if on_arrays in ([], ["add"], ["sub"], ["mul"]):
        return "cheap"
    return "product" if on_arrays == ["dot_general"] else "other"


@functools.lru_cache(maxsize=512)
def _reading_bases(plan: Plan, *parts: tuple[int, Spec, Shape]) -> Plan:
    """Plan `(*operands, *offsets)`, with the base for each view `(place, base, strides)`."""
    assert plan.device is not None
    inputs = [*plan.inputs, *[scalar(0, plan.device)._spec] * len(parts)]
    for at, base, _ in parts:
        inputs[at] = base

    def function(*arrays: jax.Array) -> Any:
        operands, offsets = list(arrays[: -len(parts)]), arrays[-len(parts) :]
        for (at, _, strides), offset in zip(parts, offsets, strict=True):
            operands[at] = gathered(operands[at], offset, plan.inputs[at].shape, strides, True)
        if plan.derived(_kind_of) != "reduction":
            return plan.call(*operands)
        order = sorted(range(len(strides)), key=lambda at: -strides[at])
        return reducing_in(order, plan.jaxpr, *operands)

    return Plan(plan.name, function, inputs, like=plan)
