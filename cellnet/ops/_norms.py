"""Norms and distances. The gradient of a norm at zero is zero."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DTypeLike
from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import FEWEST_FOLDED_ELEMENTS, total
from cellnet.ops._arithmetic import magnitude
from cellnet.ops._axes import Axes, as_axes, as_axis, over
from cellnet.ops._extremes import extreme
from cellnet.ops._promotion import converted, floating, floats
from cellnet.ops._reduction import root, squared

__all__ = [
    "cdist",
    "cosine_similarity",
    "dist",
    "matrix_norm",
    "norm",
    "pdist",
    "renorm",
    "vector_norm",
]


@op
def norm(
    A: Operand,
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike = None,
) -> jax.Array:
    """Return `matrix_norm` over two axes, and `vector_norm` over any other number of them.

    By default `dim` is every axis and `ord` gives the root of the sum of squares. So, as in
    NumPy, `norm(matrix, 2)` is the largest singular value.
    """
    x = floating(converted(A, dtype))
    if ord is not None and len(as_axes(dim, x.ndim)) == 2:
        return _matrix_norm(x, ord, dim, keepdim)
    return _vector_norm(x, 2 if ord in (None, "fro") else ord, dim, keepdim)


@op
def vector_norm(
    x: Operand,
    ord: float = 2,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike = None,
) -> jax.Array:
    """Return `sum(abs(x) ** ord) ** (1 / ord)`. `ord` may be infinite, or 0 to count nonzeros."""
    return _vector_norm(floating(converted(x, dtype)), ord, axis, keepdims)


@op
def matrix_norm(
    A: Operand,
    ord: float | str = "fro",
    axis: Sequence[int] = (-2, -1),
    keepdims: bool = False,
    *,
    dtype: DTypeLike = None,
) -> jax.Array:
    """Return the norm of matrices: "fro", "nuc", or the one induced by ±1, ±2 or ±inf."""
    return _matrix_norm(floating(converted(A, dtype)), ord, axis, keepdims)


def _vector_norm(x: jax.Array, p: float | str | None, axis: Axes, keepdims: bool) -> jax.Array:
    if not isinstance(p, int | float):
        raise ValueError(f"the order of a vector norm must be a number, got {p!r}.")
    return over(functools.partial(_length, p), widened(x), axis, keepdims).astype(x.real.dtype)


def _length(p: float, x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    if p == 2:
        return root(total(squared(x), axes))
    sizes = magnitude(x)
    if math.isinf(p):
        return extreme(jnp.max if p > 0 else jnp.min, sizes, axes)
    if p in (0, 1):
        return total(sizes if p else jnp.sign(sizes), axes)
    return root(total(sizes**p, axes), p)


def _matrix_norm(x: jax.Array, order: float | str, axis: Axes, keepdims: bool) -> jax.Array:
    axes = as_axes(axis, x.ndim)
    if len(axes) != 2:
        raise ValueError(f"a matrix norm needs two axes, got {axis} of shape {x.shape}.")
    if order == "fro":
        return _vector_norm(x, 2, axes, keepdims)
    if order not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"a matrix norm's ord is 'fro', 'nuc', ±1, ±2 or ±inf, got {order!r}.")
    matrices = jnp.moveaxis(widened(x), axes, (-2, -1))
    if order in ("nuc", 2, -2):
        sizes = jnp.linalg.svdvals(matrices)
    else:
        sizes = magnitude(matrices).sum(-2 if order in (1, -1) else -1)
    result = (
        sizes.sum(-1) if isinstance(order, str) else sizes.max(-1) if order > 0 else sizes.min(-1)
    )
    return (jnp.expand_dims(result, axes) if keepdims else result).astype(x.real.dtype)


@op(name="cond")
def condition_number(A: Operand, p: float | str | None = None) -> jax.Array:
    """Return `matrix_norm(A, p) * matrix_norm(inverse(A), p)`, by default with `p=2`."""
    x = floating(A)
    return jnp.asarray(jnp.linalg.cond(widened(x), p), x.real.dtype)


@op
def renorm(input: Operand, p: float, axis: int, maxnorm: Operand) -> jax.Array:
    """Scale down each slice along `axis` whose `p`-norm exceeds `maxnorm`."""
    x = floating(input)
    others = tuple(each for each in range(x.ndim) if each != as_axis(axis, x.ndim))
    lengths = _length(p, widened(x), others)
    return (x * jnp.where(lengths > maxnorm, maxnorm / (lengths + 1e-7), 1)).astype(x.dtype)


@op
def dist(input: Operand, other: Operand, p: float = 2) -> jax.Array:
    """Return the `p`-norm of `input - other`, flattened."""
    return _vector_norm(jnp.subtract(*floats(input, other)), p, None, False)


@op
def cdist(x1: Operand, x2: Operand, p: float = 2.0) -> jax.Array:
    """Map `(..., n, d)` and `(..., m, d)` to the `(..., n, m)` distances between their rows."""
    x1, x2 = floats(x1, x2)
    if x1.ndim < 2 or x2.ndim < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"needs (..., n, d) and (..., m, d), got {x1.shape} and {x2.shape}.")
    if p == 2 and x1.dtype.itemsize <= 4 and x1.size * x2.shape[-2] >= FEWEST_FOLDED_ELEMENTS:
        return root(_squared_distances(widened(x1), widened(x2))).astype(x1.dtype)
    return _vector_norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1, False)


def _expanded(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the squared distances by a matrix product, and the size of the terms that cancel."""
    lengths = squared(a).sum(-1)[..., :, None] + squared(b).sum(-1)[..., None, :]
    return lengths - 2 * (a @ b.mT), lengths


@jax.custom_jvp
def _squared_distances(a: jax.Array, b: jax.Array) -> jax.Array:
    # Float64 keeps near points apart. What is within its rounding error is zero.
    squares, lengths = _expanded(a.astype(jnp.float64), b.astype(jnp.float64))
    return jnp.where(squares < 1e-15 * math.sqrt(a.shape[-1]) * lengths, 0, squares).astype(a.dtype)


@_squared_distances.defjvp
def _squared_distances_jvp(
    primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]
) -> tuple[jax.Array, jax.Array]:
    return _squared_distances(*primals), jax.jvp(_expanded, primals, tangents)[1][0]


@op
def pdist(input: Operand, p: float = 2.0) -> jax.Array:
    """Map `(..., n, d)` to the `n * (n - 1) / 2` distances between its rows."""
    x = floating(input)
    if x.ndim < 2:
        raise ValueError(f"needs shape (..., n, d), got {x.shape}.")
    first, second = np.triu_indices(x.shape[-2], 1)
    return _vector_norm(x[..., first, :] - x[..., second, :], p, -1, False)


@op
def cosine_similarity(x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-08) -> jax.Array:
    """Return `sum(x1 * x2) / max(norm(x1) * norm(x2), eps)` along `dim`."""
    x1, x2 = jnp.broadcast_arrays(*floats(x1, x2))
    a, b = widened(x1), widened(x2)
    lengths = _vector_norm(a, 2, dim, False) * _vector_norm(b, 2, dim, False)
    return (over(total, a * b, dim, False) / jnp.maximum(lengths, eps)).astype(x1.dtype)


@op(name="LpNorm")
def floored_norm(x: Operand, p: int, axis: Axes, keep_dims: bool, least: Operand) -> jax.Array:
    """Return the `p`-norm over `axis`, or `least` where that is larger."""
    norm: jax.Array = _vector_norm(x, p, as_axes(axis, x.ndim), keep_dims)
    return jnp.maximum(norm, least)
