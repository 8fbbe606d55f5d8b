"""Running totals and differences along one axis."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DTypeLike
from cellnet.kernels.layout import widened
from cellnet.kernels.scan import running
from cellnet.ops._axes import as_axis
from cellnet.ops._extremes import Selection, taken
from cellnet.ops._promotion import accumulable, converted, floating, floats, promote

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "diff", "logcumsumexp", "trapz"]

_SUMS = partial(running, jax.lax.add)
_PRODUCTS = partial(running, jax.lax.mul)
_MAXIMA = partial(running, jax.lax.max)
_MINIMA = partial(running, jax.lax.min)

# What each kind of `cumulative` does, and its result over no elements.
_SCANS: dict[str, Any] = {
    "sum": (_SUMS, 0),
    "product": (_PRODUCTS, 1),
    "logsumexp": (jax.lax.cumlogsumexp, -math.inf),
}


@op
def cumsum(x: Operand, axis: int | None, dtype: DTypeLike = None) -> jax.Array:
    """Return running sums along `axis`, or of the flat tensor. Small integers become int32."""
    narrow = x.dtype not in dtypes.DIFFERENTIABLE and x.dtype.itemsize < 4
    return _along(_SUMS, converted(x, dtypes.int32 if narrow and dtype is None else dtype), axis)


@op
def cumprod(input: Operand, dim: int | None, dtype: DTypeLike = None) -> jax.Array:
    """Return running products along `dim`, or of the flat tensor. Integers become int64."""
    return _along(_PRODUCTS, accumulable(input, dtype), dim)


@op
def logcumsumexp(input: Operand, axis: int) -> jax.Array:
    """Return `log(cumsum(exp(input)))`, without overflow."""
    return _along(jax.lax.cumlogsumexp, floating(input), axis)


def _along(
    scan: Callable[[jax.Array, int], jax.Array], x: jax.Array, axis: int | None
) -> jax.Array:
    if axis is None:
        x, axis = x.ravel(), 0
    axis = as_axis(axis, x.ndim)
    return scan(widened(x), axis).astype(x.dtype) if x.ndim else x


@op
def cummax(input: Operand, axis: int) -> Selection:
    """Return running maxima and their int64 indices. The last of a tie wins."""
    values, indices = _records(_MAXIMA, input, axis)
    return Selection(values, indices.astype(dtypes.int64))


@op
def cummin(input: Operand, axis: int) -> Selection:
    """Return running minima and their int32 indices. The last of a tie wins."""
    return _records(_MINIMA, input, axis)


def _records(scan: Callable[[jax.Array, int], jax.Array], x: jax.Array, axis: int) -> Selection:
    axis = as_axis(axis, x.ndim)
    if not x.ndim:
        return Selection(x, jnp.zeros((), dtypes.int32))
    is_record = (x == _along(scan, jax.lax.stop_gradient(x), axis)) | (x != x)
    positions = jax.lax.broadcasted_iota(dtypes.int32, x.shape, axis)
    indices = _along(_MAXIMA, jnp.where(is_record, positions, 0), axis)
    return Selection(taken(x, indices, axis), indices)


@op
def diff(
    x: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> jax.Array:
    """Subtract each element from the next, `n` times, after adding `prepend` and `append`."""
    dtype = promote(*(each for each in (x, prepend, append) if each is not None))[0].dtype
    return jnp.diff(x, n, as_axis(axis, x.ndim), prepend, append).astype(dtype)


@op
def trapz(y: Operand, x: Operand | None = None, *, dx: Operand = 1.0, dim: int = -1) -> jax.Array:
    """Integrate along `dim` by the trapezoidal rule, over the points `x` or with spacing `dx`."""
    dim = as_axis(dim, y.ndim)
    if x is None:
        y, dx = floats(y, jnp.asarray(dx))
    else:
        y, x = floats(y, x)
    return jnp.trapezoid(y, x, dx, dim)


@op(name="cumulative")
def cumulative(kind: str, x: Operand, axis: int, exclusive: bool, reverse: bool) -> jax.Array:
    """Scan `axis` in the dtype of `x`. If `exclusive`, each result leaves its own element out."""
    scan, empty = _SCANS[kind]
    axis = as_axis(axis, x.ndim)
    y = jnp.atleast_1d(x)
    y = jnp.flip(y, axis) if reverse else y
    if exclusive:
        shift = [(1, -1, 0) if at == axis else (0, 0, 0) for at in range(y.ndim)]
        y = jax.lax.pad(y, jnp.asarray(empty, y.dtype), shift)
    y = _along(scan, y, axis)
    return (jnp.flip(y, axis) if reverse else y).reshape(x.shape)
