"""Running sums, products and extremes along an axis.

XLA's CPU backend computes these in scalar code. A large operand is instead cut into blocks of one
vector's width. Each block is scanned by masked elementwise steps, and the blocks' totals likewise.
"""

from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.reduction import FEWEST_FOLDED_ELEMENTS, VECTOR_LANES
from cellnet.kernels.target import materialized, platform

Combine = Callable[[Array, Array], Array]

_NATIVE: dict[Combine, Callable[..., Array]] = {
    lax.add: lax.cumsum,
    lax.mul: lax.cumprod,
    lax.max: lax.cummax,
    lax.min: lax.cummin,
}


def running(combine: Combine, x: Array, axis: int) -> Array:
    """Scan with ``lax.add``, ``mul``, ``max`` or ``min`` along ``axis``, which is not negative."""
    if platform() != "cpu" or x.size < FEWEST_FOLDED_ELEMENTS or x.shape[axis] < VECTOR_LANES:
        return _NATIVE[combine](x, axis)
    return _blocked(combine, x, axis)


@partial(jax.custom_jvp, nondiff_argnums=(0, 2))
def _blocked(combine: Combine, x: Array, axis: int) -> Array:
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    padding = [(0, -size % VECTOR_LANES if each == axis else 0) for each in range(x.ndim)]
    blocks = materialized(jnp.pad(x, padding).reshape(*before, -1, VECTOR_LANES, *after))
    lanes = jnp.split(blocks, VECTOR_LANES, axis + 1)
    totals = materialized(running(combine, materialized(reduce(combine, lanes)), axis))
    earlier = jnp.roll(totals, 1, axis)
    block, lane = (lax.broadcasted_iota(jnp.int32, blocks.shape, a) for a in (axis, axis + 1))
    y = jnp.where(block > 0, combine(materialized(earlier), lanes[0]), lanes[0])
    for number in range(1, VECTOR_LANES):
        y = jnp.where(lane >= number, combine(y, lanes[number]), y)
    return lax.slice_in_dim(materialized(y).reshape(*before, -1, *after), 0, size, axis=axis)


@_blocked.defjvp
def _blocked_jvp(
    combine: Combine, axis: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    _, tangent = jax.jvp(partial(_NATIVE[combine], axis=axis), primals, tangents)
    return _blocked(combine, *primals, axis), tangent
