"""Changing a tensor's value, so that tapes, recordings and views all hear of it."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax

from cellnet.core.buffers import InPlace
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.plan import Plan
from cellnet.core.settings import config
from cellnet.core.state import edits, replaced, state, unrecorded
from cellnet.core.tape import apply, fused, note_overwrite
from cellnet.core.tensor import Tensor, share


class Link(weakref.ref[Tensor]):
    """A view's weak reference to its base, by which the base can find that view."""

    __slots__ = ("view",)
    view: Callable[[], Any]


def assign(target: Tensor, source: Tensor) -> None:
    """Give `target` the value of `source`, which has the same shape, dtype and device."""
    if config.autocast and target.dtype in DIFFERENTIABLE and source.dtype in DIFFERENTIABLE:
        source = source.astype(target.dtype)  # mixed precision chose the source's dtype
    old, new = target._spec, source._spec
    traced = old.device is None or new.device is None
    if (old.shape, old.dtype) != (new.shape, new.dtype) or not (traced or old.device is new.device):
        raise ValueError(f"Cannot write a value of {new} into a tensor of {old}.")
    if target._base is not None:
        target._write_through(source)
    elif old.device is new.device:
        store(target, source if old.mesh is None else old.mesh.for_writing(target, source))
    elif target._is_variable and new.device is None:
        raise ValueError(
            "A value that a JAX transformation is tracing cannot be written into a Parameter."
            " Use cellnet.as_function, which returns the new state."
        )
    else:
        rebind(target, source)


def store(target: Tensor, source: Tensor) -> None:
    """Replace the value that `target` itself holds."""
    record = state.record
    same_variable = target._is_variable or state.no_grad
    if source._base is not None:
        source._sync()
    if state.journal is not None:
        state.journal.note((target,))
    if state.tape is not None:
        note_overwrite(target, None if same_variable else source)
    if record is None:
        target._array = source._array
        target._pending = None
        return
    if same_variable and record.differentiable and target.dtype in DIFFERENTIABLE:
        with replaced(tape=None, no_grad=False):
            source = _same_variable(target, source)
    record.write(target, source)


def rebind(target: Tensor, source: Tensor, *, reorders: bool = False) -> None:
    """Give `target` the value of `source`, with its shape, dtype and device.

    With `reorders`, its elements change places, so that no view can go on following them.
    """
    if state.record is not None:
        state.record.leave("changes the shape, dtype or device of a tensor in place")
    old, new = target._spec, source._spec
    is_alike = (old.shape, old.dtype) == (new.shape, new.dtype) and not reorders
    for link in weakref.getweakrefs(target):
        view = link.view() if type(link) is Link else None
        if view is not None and not (is_alike and new.device in (view._spec.device, None)):
            view._leave()  # with the values that it has now
    store(target, source)
    target._spec = source._spec
    edits.note()
    if target._spec.mesh:
        target._spec.mesh.settle(target)


def update(operation: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    """Call an op, and write its results into as many of its first operands, in place."""
    (plan, _), operands = operation.definition.bind(args, kwargs)  # type: ignore[attr-defined]
    _overwrite(plan, operands)


def update_if_alike(operation: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
    """Do so only if the op's one result has its first operand's shape and dtype."""
    (plan, _), operands = operation.definition.bind(args, kwargs)  # type: ignore[attr-defined]
    is_alike: bool = plan.outputs == plan.inputs[:1]
    if is_alike:
        _overwrite(plan, operands)
    return is_alike


def _overwrite(plan: Plan, operands: Sequence[Tensor]) -> None:
    count = len(plan.outputs)
    targets = operands[:count]
    fits = plan.device is not None and plan.outputs == plan.inputs[:count]
    in_place = fits and state.tape is None and all([each._base is None for each in targets])  # noqa: C419
    if in_place and state.record is not None:  # only an optimizer's step is worth a commit
        in_place = count > 1 and not state.journal and state.record.commit_early()
    if in_place:
        with unrecorded():
            if plan.mesh is not None:
                plan = plan.mesh.plan_for_writing(plan, targets)
            plan, operands = fused(plan, operands)
            plan.derived(InPlace, count, count).run(operands)
    else:
        for target, value in zip(targets, apply(plan, operands), strict=True):
            assign(target, value)


def detach(tensor: Tensor) -> Tensor:
    """Return a new Tensor with the same value, through which no gradient flows."""
    record = state.record
    if tensor._spec.device is None or (record is not None and record.differentiable):
        tensor = _stop_gradient(tensor)
    copy = Tensor.__new__(Tensor)
    share(copy, tensor)
    return copy


@op
def _stop_gradient(x: Operand) -> jax.Array:
    return jax.lax.stop_gradient(x)  # type: ignore[no-any-return]


@op
def _same_variable(old: Operand, new: Operand) -> jax.Array:
    """`new`, with its gradient going to `old`: what a tape does for a write to a Parameter."""
    replace = jax.custom_jvp(lambda old, new: new)
    replace.defjvp(lambda values, tangents: (replace(*values), tangents[0]))
    return replace(old, new)  # type: ignore[no-any-return]
