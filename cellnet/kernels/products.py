"""The CPU's forms of a matrix product.

XLA's fast product needs the left operand's rows to be contiguous, repacks the right operand on
every call, and shares only large products among the cores.
"""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.target import is_on_mesh, materialized

# Below this, transposing an operand costs more than the faster product saves.
FEWEST_TRANSPOSED_ROWS = 128
# A right operand of this many elements stays in the core's cache, where repacking costs little.
MOST_REPACKED = 1 << 14
# For this many multiplications, with no side shorter, XLA's other product uses the cores better.
MIDDLING_WORK = range(3 << 19, 1 << 23)
SHORTEST_MIDDLING_SIDE = 16


def product(lhs: Array, rhs: Array, dimension_numbers: Any, **options: Any) -> Array | None:
    """Compute a `dot_general` in a faster form, if there is one."""
    (left, right), (batch, _) = dimension_numbers
    is_plain = lhs.dtype == rhs.dtype == (options["preferred_element_type"] or lhs.dtype)
    if batch or not left or not is_plain or options["precision"] is not None:
        return None
    if any(x.size == 0 or is_on_mesh(x) for x in (lhs, rhs)):
        return None
    (a, a_is_flipped), (b, b_is_straight) = _as_rows(lhs, left), _as_rows(rhs, right)
    if a_is_flipped:
        y = _over_rows(a, b.T) if b_is_straight else None
    else:
        y = _middling(a, b.T) if b_is_straight else _by_rows(a, b)
    sides = zip((lhs, rhs), (left, right), strict=True)
    shape = [n for x, summed in sides for axis, n in enumerate(x.shape) if axis not in summed]
    return None if y is None else y.reshape(shape)


def _as_rows(x: Array, summed: tuple[int, ...]) -> tuple[Array, bool]:
    """Make a matrix whose rows are summed, and say whether that transposes ``x``."""
    last = tuple(range(x.ndim - len(summed), x.ndim))
    depth = math.prod(x.shape[axis] for axis in summed)
    if tuple(summed) == last:
        return x.reshape(-1, depth), False
    return jnp.moveaxis(x, summed, range(len(summed))).reshape(depth, -1).T, True


def _by_rows(x: Array, weight: Array) -> Array | None:
    """Return ``x @ weight.T``, repacking ``x`` rather than a weight that is much larger."""
    rows, depth = x.shape
    if rows < FEWEST_TRANSPOSED_ROWS:
        swaps = 4 * rows <= len(weight) and weight.size > MOST_REPACKED
    else:
        swaps = rows <= len(weight) and 2 * rows <= depth
        if (y := _middling(x, weight.T)) is not None:
            return y
    return materialized(weight @ x.T).T if swaps else None


def _over_rows(a: Array, b: Array) -> Array | None:
    """Return ``a @ b`` for a transposed ``a``, as in a weight's gradient, moving the least data."""
    if len(b) < FEWEST_TRANSPOSED_ROWS:
        return None
    if a.size <= b.size + 2 * len(a) * b.shape[1]:
        return _straight(materialized(a), b)
    return materialized(_straight(materialized(b.T), a.T)).T


def _straight(a: Array, b: Array) -> Array:
    y = _middling(a, b)
    return a @ b if y is None else y


def _middling(a: Array, b: Array) -> Array | None:
    """Ask for a one-tap convolution, which XLA turns into its other product."""
    if a.dtype != jnp.float32 or a.size * b.shape[1] not in MIDDLING_WORK:
        return None
    if min(*a.shape, *b.shape) < SHORTEST_MIDDLING_SIDE:
        return None
    numbers = "NHWC", "HWIO", "NHWC"
    y = lax.conv_general_dilated(a[None, None], b[None, None], (1, 1), "VALID", None, None, numbers)
    return y[0, 0]
