"""Optimizer steps for a gradient that is given as some rows and their indices.

The gradients of a repeated index are summed.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cellnet.compat.operators.declaring import NonNegative, Operator
from cellnet.compat.optimizer_operators import (
    ApplyFtrl,
    ApplyProximalAdagrad,
    adam_step,
)
from cellnet.core.tensor import Tensor
from cellnet.ops._creation import zeros_like
from cellnet.ops._gather import gather
from cellnet.ops._scatter import scatter_add, scatter_update

__all__ = [
    "FusedSparseAdam",
    "FusedSparseFtrl",
    "FusedSparseLazyAdam",
    "FusedSparseProximalAdagrad",
    "SparseApplyFtrl",
]

State = tuple[Tensor, ...]


def _dense(var: Tensor, grad: Tensor, indices: Tensor) -> Tensor:
    return scatter_add(zeros_like(var), indices, grad)


def _on_rows(
    step: Callable[[Sequence[Tensor], Tensor], object], state: State, grad: Tensor, indices: Tensor
) -> State:
    """Take a step on the listed rows of a weight and its slots, and leave the others alone."""
    *rows, summed = (gather(x, indices, 0) for x in (*state, _dense(state[0], grad, indices)))
    step(rows, summed)
    for whole, part in zip(state, rows, strict=True):
        scatter_update(whole, indices, part)
    return state


class FusedSparseAdam(Operator):
    """`Adam`, with `indices` as a last argument. The other rows have a gradient of zero."""

    use_locking: bool = False
    use_nesterov: bool = False

    def __call__(self, var: Tensor, m: Tensor, v: Tensor, *others: Any) -> State:
        *settings, grad, indices = others
        return adam_step((var, m, v), _dense(var, grad, indices), settings, self.use_nesterov)


class FusedSparseLazyAdam(FusedSparseAdam):
    """`FusedSparseAdam` that leaves the other rows alone."""

    def __call__(self, var: Tensor, m: Tensor, v: Tensor, *others: Any) -> State:
        *settings, grad, indices = others
        return _on_rows(
            lambda rows, g: adam_step(rows, g, settings, self.use_nesterov),
            (var, m, v),
            grad,
            indices,
        )


class SparseApplyFtrl(Operator):
    """`ApplyFtrl` on the listed rows. Returns `(var, accum, linear)`."""

    lr: NonNegative
    l1: NonNegative
    l2: NonNegative
    lr_power: float
    use_locking: bool = False

    def __call__(
        self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, indices: Tensor
    ) -> State:
        def step(rows: Sequence[Tensor], g: Tensor) -> None:
            ApplyFtrl()(rows[0], rows[1], rows[2], g, self.lr, self.l1, self.l2, self.lr_power)

        return _on_rows(step, (var, accum, linear), grad, indices)


FusedSparseFtrl = SparseApplyFtrl


class FusedSparseProximalAdagrad(Operator):
    """`ApplyProximalAdagrad` on the listed rows."""

    use_locking: bool = False

    def __call__(
        self, var: Tensor, accum: Tensor, lr: Any, l1: Any, l2: Any, grad: Tensor, indices: Tensor
    ) -> State:
        def step(rows: Sequence[Tensor], g: Tensor) -> None:
            ApplyProximalAdagrad()(rows[0], rows[1], lr, l1, l2, g)

        return _on_rows(step, (var, accum), grad, indices)
