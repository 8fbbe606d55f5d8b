"""One program for a cheap op and the views that it reads, so that they are never copied."""

import functools

import jax

from cellnet.core.dispatch import scalar
from cellnet.core.plan import Arrays, Plan, steps_of
from cellnet.core.spec import Spec
from cellnet.core.strides import Shape, gathered

_CHEAP = frozenset(  # primitives that take no longer than a copy
    {"neg", "abs", "max", "min", "and", "or", "not", "eq", "ne", "lt", "le", "gt", "ge", "select_n"}
    | {"convert_element_type", "broadcast_in_dim", "reshape", "squeeze", "stack", "concatenate"}
    | {"dynamic_update_slice", "jit", "custom_jvp_call"}
)


def is_cheap(plan: Plan) -> bool:
    """Whether a copy would matter. Two steps of arithmetic might round otherwise once fused."""
    on_arrays = (step for step in steps_of(plan.jaxpr) if any(x.aval.shape for x in step.invars))
    others = [step.primitive.name for step in on_arrays if step.primitive.name not in _CHEAP]
    return plan.device is not None and others in ([], ["add"], ["sub"], ["mul"])


@functools.lru_cache(maxsize=512)
def reading_bases(plan: Plan, *parts: tuple[int, Spec, Shape]) -> Plan:
    """Plan `(*operands, *offsets)`, with the base for each view `(place, base, strides)`."""
    assert plan.device is not None
    inputs = [*plan.inputs, *[scalar(0, plan.device)._spec] * len(parts)]
    for at, base, _ in parts:
        inputs[at] = base

    def function(*arrays: jax.Array) -> Arrays:
        operands, offsets = list(arrays[: -len(parts)]), arrays[-len(parts) :]
        for (at, _, strides), offset in zip(parts, offsets, strict=True):
            operands[at] = gathered(operands[at], offset, plan.inputs[at].shape, strides, True)
        return plan.call(*operands)  # type: ignore[no-any-return]

    return Plan(plan.name, function, inputs, like=plan)
