"""The largest and smallest elements over axes, and where they are. NaN beats every number."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DType
from cellnet.kernels.reduction import kept, total
from cellnet.ops._axes import Axes, as_axis, count, over
from cellnet.ops._promotion import fitted, promote

__all__ = ["amax", "amin", "aminmax", "argmax", "argmin", "max", "min"]

Pick: TypeAlias = Callable[..., jax.Array]  # jnp.max or jnp.min


class Selection(NamedTuple):
    """Some elements of a tensor, and their positions along one axis."""

    values: Any
    indices: Any


@op
def amax(
    input: Operand,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> jax.Array:
    """Return the largest elements over `axis`. Ties share the gradient.

    Args:
        input: Any tensor.
        axis: By default, all axes.
        keepdims: Keep the reduced axes, with size 1.
        initial: The least that a result can be.
        where: Which elements count. It needs `initial`.
    """
    return _values(jnp.max, _candidates(jnp.maximum, input, initial, where), axis, keepdims)


@op
def amin(
    input: Operand,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> jax.Array:
    """Return the smallest elements over `axis`. See `amax`."""
    return _values(jnp.min, _candidates(jnp.minimum, input, initial, where), axis, keepdims)


@op
def aminmax(
    input: Operand, *, axis: Axes = 0, keepdims: bool = False
) -> tuple[jax.Array, jax.Array]:
    """Return `amin` and `amax`."""
    return _values(jnp.min, input, axis, keepdims), _values(jnp.max, input, axis, keepdims)


@op
def max(
    input: Operand,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Selection:
    """Return the largest elements along `axis` and their int64 indices; the first of a tie wins.

    Without `axis`, the result is `amax` of everything and the index 0, as in MindSpore.
    """
    return _selection(jnp.max, _candidates(jnp.maximum, input, initial, where), axis, keepdims)


@op
def min(
    input: Operand,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Operand | None = None,
) -> Selection:
    """Return the smallest elements along `axis` and their int64 indices. See `max`."""
    return _selection(jnp.min, _candidates(jnp.minimum, input, initial, where), axis, keepdims)


@op
def argmax(input: Operand, dim: int | None = None, keepdim: bool = False) -> jax.Array:
    """Return the int64 index of the first largest element along `dim`, or in the flat tensor."""
    return _indices(jnp.max, input, dim, keepdim).astype(dtypes.int64)


@op
def argmin(input: Operand, axis: int | None = None, keepdims: bool = False) -> jax.Array:
    """Return the int32 index of the first smallest element along `axis`, or in the flat tensor."""
    return _indices(jnp.min, input, axis, keepdims)


def _candidates(
    bound: Pick, x: jax.Array, initial: jax.Array | None, where: jax.Array | None
) -> jax.Array:
    (x,) = promote(x)
    if initial is None:
        if where is not None:
            raise ValueError("where needs initial, the result when no element counts.")
        return x
    initial = fitted(initial, x)
    return bound(x if where is None else jnp.where(where, x, initial), initial)


def _values(pick: Pick, x: jax.Array, axis: Axes, keepdims: bool) -> jax.Array:
    return over(functools.partial(extreme, pick), x, axis, keepdims)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 2))
def extreme(pick: Pick, x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    """Reduce with `jnp.max` or `jnp.min`, keeping the axes."""
    if not count(x, axes):
        raise ValueError(f"cannot choose among no elements: axes {axes} of shape {x.shape}.")
    return kept(pick, x, axes)


@extreme.defjvp
def _extreme_jvp(
    pick: Pick, axes: tuple[int, ...], primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (x,), (tangent,) = primals, tangents
    best = extreme(pick, x, axes)
    chosen = _matches(x, best)
    ties = total(chosen.astype(dtypes.float32), axes)
    return best, (total(jnp.where(chosen, tangent, 0), axes) / ties).astype(x.dtype)


def _matches(x: jax.Array, best: jax.Array) -> jax.Array:
    return (x == best) | (x != x)


def _indices(pick: Pick, x: jax.Array, axis: int | None, keepdims: bool) -> jax.Array:
    # Two plain reductions are several times faster on XLA's CPU than one over pairs.
    def first(x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
        positions = jax.lax.broadcasted_iota(dtypes.int32, x.shape, axes[0])
        chosen = _matches(x, extreme(pick, x, axes))
        return kept(jnp.min, jnp.where(chosen, positions, x.shape[axes[0]]), axes)

    x = jax.lax.stop_gradient(x)
    if axis is None or not x.ndim:
        return over(first, x.ravel(), 0 if axis is None else axis, False)
    return over(first, x, as_axis(axis, x.ndim), keepdims)


def _selection(pick: Pick, x: jax.Array, axis: int | None, keepdims: bool) -> Selection:
    if axis is None or not x.ndim:
        return Selection(_values(pick, x, axis, False), jnp.zeros((), dtypes.int64))
    indices = _indices(pick, x, axis, True)
    values = taken(x, indices, axis)
    if not keepdims:
        values, indices = values.squeeze(axis), indices.squeeze(axis)
    return Selection(values, indices.astype(dtypes.int64))


def taken(x: jax.Array, indices: jax.Array, axis: int) -> jax.Array:
    """Gather along `axis` at indices that are known to be in range."""
    return jnp.take_along_axis(x, indices, axis, mode="promise_in_bounds")


@op(name="Argmax")
def extreme_index(largest: bool, x: Operand, axis: int, dtype: DType) -> jax.Array:
    """Return the index of the first largest or smallest element along `axis`."""
    if not dtypes.is_integer(dtype):
        raise TypeError(f"output_type must be an integer dtype, got {dtype}.")
    return _indices(jnp.max if largest else jnp.min, x, axis, False).astype(dtype)


@op(name="ArgMaxWithValue")
def index_and_extreme(
    largest: bool, x: Operand, axis: int, keep_dims: bool
) -> tuple[jax.Array, jax.Array]:
    """Return the results of `max` or `min` in the other order."""
    values, indices = _selection(jnp.max if largest else jnp.min, x, axis, keep_dims)
    return indices, values
