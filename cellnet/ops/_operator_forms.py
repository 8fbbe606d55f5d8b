"""Forms of the ops that only MindSpore's class-style operators have, each as one op."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import Rule, require
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DType
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import widened
from cellnet.ops._axes import Axes, as_axes, as_axis
from cellnet.ops._convolution import _convolve_transposed
from cellnet.ops._extremes import _indices, _selection
from cellnet.ops._linalg import _product
from cellnet.ops._norms import _vector_norm
from cellnet.ops._operands import check_integers, check_shape
from cellnet.ops._pooling import _max_pool
from cellnet.ops._promotion import floating, promote
from cellnet.ops._scans import _SUMS, _along
from cellnet.ops._scatter import _segments
from cellnet.ops._selection import masked_fill
from cellnet.ops._sliding import Sliding
from cellnet.support.arguments import per_axis

# What each scan does, and its result over no elements.
_SCANS: dict[str, Any] = {
    "sum": (_SUMS, 0),
    "product": (jax.lax.cumprod, 1),
    "logsumexp": (jax.lax.cumlogsumexp, -math.inf),
}


@op(name="MatMul")
def transposed_matmul(
    a: Operand, b: Operand, transpose_a: bool, transpose_b: bool, batched: bool
) -> jax.Array:
    """Multiply matrices, or if `batched` stacks of them, of which either may be transposed."""
    if min(a.ndim, b.ndim) < 2 or (not batched and max(a.ndim, b.ndim) > 2):
        needed = "at least 2" if batched else "2"
        raise ValueError(f"needs {needed} axes in each input, got shapes {a.shape} and {b.shape}.")
    return _product(a.mT if transpose_a else a, b.mT if transpose_b else b)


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


@op(name="RealDiv")
def divide_in_kind(x: Operand, y: Operand) -> jax.Array:
    """Return `x / y`, rounded toward zero if both are integers."""
    x, y = jnp.broadcast_arrays(*promote(x, y))
    return jax.lax.div(x, y) if dtypes.is_integer(x.dtype) else jnp.divide(floating(x), floating(y))


@op(name="MulNoNan")
def multiply_no_nan(x: Operand, y: Operand) -> jax.Array:
    """Return `x * y`, or zero where `y` is zero, whatever `x` is."""
    x, y = promote(x, y)
    return jnp.multiply(jnp.where((y == 0) & ~jnp.isfinite(x), jnp.zeros_like(x), x), y)


@op(name="LpNorm")
def floored_norm(x: Operand, p: int, axis: Axes, keep_dims: bool, least: Operand) -> jax.Array:
    """Return the `p`-norm over `axis`, or `least` where that is larger."""
    norm: jax.Array = _vector_norm(x, p, as_axes(axis, x.ndim), keep_dims)
    return jnp.maximum(norm, least)


@op(name="LayerNorm")
def moments_from(x: Operand, first_axis: int) -> tuple[jax.Array, jax.Array]:
    """Return the mean and variance over the axes from `first_axis` on, without a gradient."""
    x, axes = jax.lax.stop_gradient(widened(x)), tuple(range(as_axis(first_axis, x.ndim), x.ndim))
    return x.mean(axes, keepdims=True), x.var(axes, keepdims=True)


@op(name="Conv2DTranspose")
def convolve_back_to(
    x: Operand, weight: Operand, sliding: Sliding, groups: int, shape: Sequence[int]
) -> jax.Array:
    """Transpose the convolution that turns an input of `shape` into one like `x`."""
    window = sliding.over(shape[2:])
    counts = window.counts(shape[2:])
    if (shape[0], *counts) != (len(x), *x.shape[2:]) or shape[1] != weight.shape[1] * groups:
        raise ValueError(f"an input of shape {tuple(shape)} does not convolve to {x.shape}.")
    axes = zip(shape[2:], counts, window.stride, window.spans, window.padding, strict=True)
    unread = [size + sum(ends) - (n - 1) * step - span for size, n, step, span, ends in axes]
    padded = replace(sliding, pad_mode="pad", padding=tuple(window.padding))
    return _convolve_transposed(x, weight, None, padded, groups, unread)


@op(name="MaxPoolWithArgmax")
def max_pool_in_example(x: Operand, sliding: Sliding) -> tuple[jax.Array, jax.Array]:
    """Return the maxima, and their int32 indices in each flattened example."""
    maxima, in_channel = _max_pool(x, sliding, True)
    if sliding.channels_last:
        indices = in_channel * x.shape[-1] + jnp.arange(x.shape[-1])
    else:
        indices = in_channel + math.prod(x.shape[-2:]) * jnp.arange(x.shape[-3])[:, None, None]
    return maxima, indices.astype(dtypes.int32)


@op(name="EqualCount")
def equal_count(x: Operand, y: Operand) -> jax.Array:
    """Count the equal elements, as one element of the dtype of `x`."""
    check_shape("y", y, *x.shape)
    return jnp.sum(jnp.equal(*promote(x, y))).astype(x.dtype).reshape(1)


@op(name="SquareSumAll")
def square_sums(x: Operand, y: Operand) -> tuple[jax.Array, ...]:
    """Return the sum of each input's squares."""
    return tuple(jnp.sum(widened(each) ** 2).astype(each.dtype) for each in (x, y))


@op(name="EmbeddingLookup")
def rows_from(table: Operand, ids: Operand, offset: Operand) -> jax.Array:
    """Return the rows `ids - offset` of a slice of a table, and zeros for those that it lacks."""
    check_integers("input_indices", ids)
    rows = jnp.asarray(table).at[ids - offset]
    return rows.get(mode="fill", fill_value=0, wrap_negative_indices=False)


@op(name="ResizeArea")
def resize_by_area(images: Operand, size: Sequence[int], align_corners: bool) -> jax.Array:
    """Average `(batch, height, width, channels)` by how much of each pixel a new one covers."""
    check_shape("images", images, "batch", "height", "width", "channels")
    weights = []
    for old, new in zip(
        images.shape[1:3], per_axis("ops.ResizeArea", "size", size, 2), strict=True
    ):
        step = (old - 1) / (new - 1) if align_corners and min(old, new) > 1 else old / new
        edges = np.array([*range(old), math.inf])  # the last pixel reaches beyond the image
        starts = np.arange(new)[:, None] * step
        weights.append(np.float32(np.diff(np.clip(edges, starts, starts + step)) / step))
    return jnp.einsum("ih,jw,nhwc->nijc", *weights, images.astype(dtypes.float32))


def sorted_segments(how: str, x: Tensor, ids: Tensor) -> Tensor:
    """Reduce the rows that share an id, of which the last is the largest and is read on the host.

    A segment with no rows is 0, or 1 in a product.
    """
    numbers = ids.asnumpy()
    if numbers.shape != x.shape[:1] or (np.diff(numbers, prepend=0) < 0).any():
        raise ValueError(f"Segment ids must rise from 0 up, one for each row of {x.shape}: {ids}.")
    sizes = np.bincount(numbers).reshape(-1, *[1] * (x.ndim - 1))
    reduced = _segments("ops.Segment", x, ids, len(sizes), "add" if how == "mean" else how)
    if how == "mean":
        return divide_in_kind(reduced, Tensor(np.maximum(sizes, 1), x.dtype, device=x.device))
    return reduced if how == "mul" else masked_fill(reduced, sizes == 0, 0)


def weights_below(size: Any, values: Tensor, weights: Tensor) -> Tensor:
    """Sum the weights of each value from 0 up to, but without, `size`."""
    return _segments("ops.Bincount", weights, masked_fill(values, values >= size, -1), size, "add")


def not_among(x: Tensor, y: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    """Return the elements of the vector `x` that are not in `y`, and their places."""
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"ListDiff: needs two vectors, got shapes {x.shape} and {y.shape}.")
    places = np.flatnonzero(np.isin(x.asnumpy(), y.asnumpy(), invert=True))
    return x[places], Tensor(places, dtype, device=x.device)


def require_finite(x: Tensor) -> None:
    """Raise if an element is infinite or NaN."""
    require(x, Rule(_is_not_finite, (), RuntimeError, "CheckNumerics: the input holds {}."))


def _is_not_finite(x: Any) -> Any:
    return ~(abs(x) < math.inf)
