"""Sorting, and what depends on order. NaN is the largest value; ties keep their order."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import total
from cellnet.kernels.target import platform
from cellnet.ops._axes import as_axis
from cellnet.ops._extremes import Selection, taken
from cellnet.ops._promotion import floating, promote
from cellnet.ops._validity import refuse

__all__ = [
    "argsort",
    "bucketize",
    "intopk",
    "isin",
    "kthvalue",
    "median",
    "mode",
    "msort",
    "nanmedian",
    "nanquantile",
    "quantile",
    "searchsorted",
    "sort",
    "top_k",
    "topk",
]

_SHORTEST_BISECTED = 256


def ordering(x: jax.Array, axis: int, descending: bool = False) -> jax.Array:
    """Return the int32 indices that sort `x` stably."""
    x = jax.lax.stop_gradient(x)
    if not _packs(x):
        return jnp.argsort(x, axis, descending=descending).astype(dtypes.int32)
    # XLA's CPU sorts one array of integers several times faster than it sorts pairs.
    packed, width = _packed(x, axis, descending)
    return (jax.lax.sort(packed, axis, is_stable=False) & (1 << width) - 1).astype(dtypes.int32)


def _position(x: jax.Array, rank: jax.Array, axis: int) -> jax.Array:
    """Return `ordering` at `rank` alone. For a long axis, bisecting beats the CPU's sort."""
    if not _packs(x) or x.shape[axis] < _SHORTEST_BISECTED:
        return taken(ordering(x, axis), rank, axis)
    packed, width = _packed(jax.lax.stop_gradient(x), axis, False)

    def try_bit(found: jax.Array, bit: jax.Array) -> tuple[jax.Array, None]:
        below = total((packed < found + bit).astype(dtypes.int32), (axis,))
        return jnp.where(below <= rank, found + bit, found), None

    lowest = jnp.full_like(packed.min(axis, keepdims=True), -(2 ** (31 + width)))
    found, _ = jax.lax.scan(try_bit, lowest, jnp.asarray(1 << np.arange(32 + width)[::-1]))
    return (found & (1 << width) - 1).astype(dtypes.int32)


def _packs(x: jax.Array) -> bool:
    return platform() == "cpu" and x.dtype.itemsize <= 4


def _packed(x: jax.Array, axis: int, descending: bool) -> tuple[jax.Array, int]:
    """Return distinct int64 keys in the wanted order, and how many low bits hold the position."""
    ranks = ~_ranks(x) if descending else _ranks(x)
    width = x.shape[axis].bit_length()
    positions = jax.lax.broadcasted_iota(dtypes.int64, x.shape, axis)
    return (ranks.astype(dtypes.int64) << width) | positions, width


def _ranks(x: jax.Array) -> jax.Array:
    """Map values of at most 32 bits to int32 that compare as they do."""
    if x.dtype == dtypes.uint32:
        return jnp.bitwise_xor(x, np.uint32(1 << 31)).view(dtypes.int32)
    if not dtypes.is_float(x.dtype):
        return x.astype(dtypes.int32)
    largest = np.iinfo(dtypes.int32).max
    bits = widened(x).view(dtypes.int32)
    return jnp.where(jnp.isnan(x), largest, jnp.where(bits < 0, -(bits & largest), bits))


def _sorted(x: jax.Array, axis: int, descending: bool) -> Selection:
    axis = as_axis(axis, x.ndim)
    if not x.ndim:
        return Selection(x, jnp.zeros((), dtypes.int32))
    indices = ordering(x, axis, descending)
    return Selection(taken(x, indices, axis), indices)


@op
def sort(input_x: Operand, axis: int = -1, descending: bool = False) -> Selection:
    """Return the sorted values along `axis`, and their int32 indices."""
    return _sorted(input_x, axis, descending)


@op
def argsort(input: Operand, axis: int = -1, descending: bool = False) -> jax.Array:
    """Return the int32 indices that sort along `axis`."""
    return jnp.asarray(_sorted(input, axis, descending).indices)


@op
def msort(input: Operand) -> jax.Array:
    """Sort along the first axis."""
    return jnp.asarray(_sorted(input, 0, False).values)


@op
def topk(
    input: Operand, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> Selection:
    """Return the `k` largest or smallest elements along `dim`, and their int32 indices.

    `dim` is the last axis by default. The results are in order even without `sorted`.
    """
    axis = as_axis(-1 if dim is None else dim, input.ndim)
    size = input.shape[axis] if input.ndim else 1
    if not 0 <= k <= size:
        raise ValueError(f"k must be from 0 to {size}, got {k}.")
    if not input.ndim:
        return _sorted(input, 0, largest)
    if input.dtype in (dtypes.float32, dtypes.float16, dtypes.bfloat16):
        # top_k goes by bit patterns, which tell the signs of NaN and of zero apart.
        keys = widened(jax.lax.stop_gradient(input))
        keys = jnp.where(jnp.isnan(keys), jnp.nan, jnp.where(keys == 0, 0, keys))
        keys = jnp.moveaxis(keys if largest else -keys, axis, -1)
        indices = jnp.moveaxis(jax.lax.top_k(keys, k)[1], -1, axis)
    else:
        indices = jax.lax.slice_in_dim(ordering(input, axis, largest), 0, k, axis=axis)
    return Selection(taken(input, indices, axis), indices)


def top_k(input_x: Operand, k: int, sorted: bool = True) -> Selection:
    """Return `topk` along the last axis."""
    return topk(input_x, k, sorted=sorted)  # type: ignore[no-any-return]


def intopk(x1: Operand, x2: Operand, k: int) -> Tensor:
    """Mark each row of `(batch, classes)` scores whose label in `x2` is among its best `k`."""
    x1 = as_tensor(x1)
    x2 = as_tensor(x2, x1.device)
    if x1.ndim != 2 or x2.shape != x1.shape[:1]:
        raise ValueError(
            f"ops.intopk: needs (batch, classes) and (batch,), got {x1.shape} and {x2.shape}."
        )
    require_range(x2, 0, x1.shape[1], "ops.intopk: label")
    return _intopk(x1, x2, k)


@op
def _intopk(scores: Operand, labels: Operand, k: int) -> jax.Array:
    own = taken(scores, labels[:, None], 1)
    return jnp.isfinite(own[:, 0]) & (jnp.sum(scores > own, 1) < k)


@op
def kthvalue(input: Operand, k: int, dim: int = -1, keepdim: bool = False) -> Selection:
    """Return the `k`-th smallest elements along `dim`, counting from 1, and their int64 indices."""
    size = jnp.atleast_1d(input).shape[as_axis(dim, input.ndim)]
    if not 1 <= k <= size:
        raise ValueError(f"k must be from 1 to {size}, got {k}.")
    return _at_rank(input, k - 1, dim, keepdim)


@op
def median(input: Operand, axis: int = -1, keepdims: bool = False) -> Selection:
    """Return the lower medians along `axis` and their int64 indices. NaN is passed on."""
    size, numbers = _counts(input, axis)
    return _at_rank(input, jnp.where(numbers < size, numbers, (size - 1) // 2), axis, keepdims)


@op
def nanmedian(input: Operand, axis: int = -1, keepdims: bool = False) -> Selection:
    """Return `median`, leaving NaN out."""
    _, numbers = _counts(input, axis)
    return _at_rank(input, jnp.maximum(numbers - 1, 0) // 2, axis, keepdims)


@op
def mode(input: Operand, dim: int = -1, keepdim: bool = False) -> Selection:
    """Return the most frequent elements along `dim`, the least of a tie, and their last indices."""
    x, axis = jnp.atleast_1d(input), as_axis(dim, input.ndim)
    _counts(x, axis)
    values = _sorted(x, axis, False).values
    ranks = jax.lax.broadcasted_iota(dtypes.int32, x.shape, axis)
    starts = jax.lax.cummax(jnp.where(values != jnp.roll(values, 1, axis), ranks, 0), axis)
    return _at_rank(input, jnp.argmax(ranks - starts, axis, keepdims=True), axis, keepdim)


@op
def isin(elements: Operand, test_elements: Operand, *, invert: bool = False) -> jax.Array:
    """Mark the `elements` that are among `test_elements`, or with `invert` those that are not."""
    elements, test_elements = promote(elements, test_elements)
    return jnp.isin(elements, test_elements, invert=invert)


def _counts(x: jax.Array, axis: int) -> tuple[int, jax.Array]:
    """Count an axis's elements, and those that are not NaN."""
    x = jnp.atleast_1d(x)
    axis = as_axis(axis, x.ndim)
    if not x.shape[axis]:
        raise ValueError(f"axis {axis} of shape {x.shape} is empty.")
    return x.shape[axis], jnp.sum(x == x, axis, dtypes.int32, keepdims=True)


def _at_rank(x: jax.Array, rank: jax.Array | int, axis: int, keepdims: bool) -> Selection:
    keepdims = keepdims and x.ndim > 0
    x = jnp.atleast_1d(x)
    axis = as_axis(axis, x.ndim)
    indices = _position(x, jnp.array(rank, dtypes.int32, ndmin=x.ndim), axis)
    found = taken(x, indices, axis), indices.astype(dtypes.int64)
    return Selection(*(each if keepdims else each.squeeze(axis) for each in found))


def quantile(input: Operand, q: Operand, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the quantiles `q`, interpolated linearly. A vector of them adds a first axis."""
    result, invalid = _quantile(input, q, axis, keepdims, False)
    refuse(invalid, "ops.quantile: q must be from 0 to 1.")
    return result


def nanquantile(
    input: Operand, q: Operand, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    """Return `quantile`, leaving NaN out."""
    result, invalid = _quantile(input, q, axis, keepdims, True)
    refuse(invalid, "ops.nanquantile: q must be from 0 to 1.")
    return result


@op
def _quantile(
    x: Operand, q: Operand, axis: int | None, keepdims: bool, skip_nan: bool
) -> tuple[jax.Array, jax.Array]:
    x = floating(x)
    axis = None if axis is None else as_axis(axis, x.ndim)
    function = jnp.nanquantile if skip_nan else jnp.quantile
    result = function(widened(x), floating(q), axis, keepdims=keepdims)
    return result.astype(x.dtype), ~((q >= 0) & (q <= 1))


def searchsorted(
    sorted_sequence: Operand,
    values: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Operand | None = None,
) -> Tensor:
    """Return where each value would go in the last axis of `sorted_sequence`.

    Args:
        sorted_sequence: One increasing vector, or one for each row of `values`.
        values: What to look for.
        out_int32: Return int32 rather than int64.
        right: Go after equal elements rather than before.
        side: "left" or "right", instead of `right`.
        sorter: Indices that put `sorted_sequence` in order.
    """
    if side not in (None, "right") and (side != "left" or right):
        raise ValueError(
            f"ops.searchsorted: side must be 'left' or 'right' and agree with right={right},"
            f" got {side!r}."
        )
    if sorter is not None:
        sequence = as_tensor(sorted_sequence)
        sorter = as_tensor(sorter, sequence.device)
        require_range(sorter, 0, sequence.shape[-1], "ops.searchsorted: sorter index")
    return _searchsorted(
        sorted_sequence, values, sorter, side or ("right" if right else "left"), out_int32
    )


@op
def _searchsorted(
    sequence: Operand, values: Operand, sorter: Operand | None, side: str, narrow: bool
) -> jax.Array:
    if not sequence.ndim or (sequence.ndim > 1 and sequence.shape[:-1] != values.shape[:-1]):
        raise ValueError(
            f"needs shapes (n,) and any, or (..., n) and (..., m);"
            f" got {sequence.shape} and {values.shape}."
        )
    if sorter is not None:
        sequence = taken(sequence, sorter, -1)

    def search(row: jax.Array, wanted: jax.Array) -> jax.Array:
        if row.ndim > 1:
            return jax.vmap(search)(row, wanted)
        return jnp.searchsorted(row, wanted, side)

    return search(*promote(sequence, values)).astype(dtypes.int32 if narrow else dtypes.int64)


def bucketize(
    input: Operand, boundaries: Sequence[float] | Tensor, *, right: bool = False
) -> Tensor:
    """Return the int32 number of `boundaries` below each element, or with `right` not above it."""
    return searchsorted(boundaries, input, out_int32=True, right=right)
