"""The CPU's form of a long reduction.

XLA writes out the whole operand of a long reduction, then reduces it in scalar code. A short one
is fused with its producer and vectorized. So a large operand is first folded: one axis is cut into
a few slabs, which are combined elementwise.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import FEWEST_FOLDED_ELEMENTS, VECTOR_LANES, Axes
from cellnet.kernels.target import materialized

MOST_SLABS = 16
LONGEST_FUSED_REDUCTION = 32
SHORTEST_RAGGED_FOLD = 1024


def folded(reduce: Callable[..., Array], operand: Array, axes: Axes, **_: Any) -> Array | None:
    """Apply a reduction such as ``lax.reduce_max``, if the operand is narrow or worth folding."""
    x = widened(operand)  # XLA would round after every step
    if x is operand and not _is_worth_folding(x.shape, axes):
        return None
    while _is_worth_folding(x.shape, axes):
        slabs, axis = max((_slabs(x.shape, axis), axis) for axis in axes)
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        if slabs == 1 and (after or x.shape[axis] < SHORTEST_RAGGED_FOLD):
            break
        if slabs == 1:  # a long last axis, such as a vocabulary, is folded up to its odd end
            cut = x.shape[axis] - x.shape[axis] % (MOST_SLABS * VECTOR_LANES)
            head = materialized(reduce(x[..., :cut].reshape(*before, MOST_SLABS, -1), (axis,)))
            x = jnp.concatenate([head, x[..., cut:]], axis)
        elif after:
            x = reduce(x.reshape(*before, -1, slabs, *after), (axis + 1,))
        else:
            x = reduce(x.reshape(*before, slabs, -1), (axis,))
        x = materialized(x)
    return reduce(x, axes).astype(operand.dtype)


def _is_worth_folding(shape: tuple[int, ...], axes: Axes) -> bool:
    return (
        math.prod(shape) >= FEWEST_FOLDED_ELEMENTS
        and math.prod(shape[axis] for axis in axes) > LONGEST_FUSED_REDUCTION
    )


def _slabs(shape: tuple[int, ...], axis: int) -> int:
    """Count the equal slabs to cut an axis into. Those of the last axis hold whole vectors."""
    unit = VECTOR_LANES if axis == len(shape) - 1 else 1
    return max((n for n in range(1, MOST_SLABS + 1) if shape[axis] % (n * unit) == 0), default=1)
