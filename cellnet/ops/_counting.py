"""Distinct values and histograms. All but `histc` read their input, to learn the result's size."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.devices import to_host
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DType
from cellnet.core.tensor import Tensor, as_tensor, read
from cellnet.kernels.layout import widened
from cellnet.ops._axes import as_axis
from cellnet.ops._padding import pad
from cellnet.ops._promotion import floating

__all__ = ["bincount", "histc", "unique", "unique_consecutive", "unique_with_pad"]


def unique(input: Operand) -> tuple[Tensor, Tensor]:
    """Return the distinct values in order of appearance, and each element's index in them.

    The indices are int64 for an int64 input, as in MindSpore, and otherwise int32.
    """
    x = as_tensor(input)
    first, groups = _groups(x, None, consecutive=False, by_appearance=True)
    dtype = x.dtype if x.dtype == dtypes.int64 else dtypes.int32
    return _picked(x, first, None), Tensor(groups, dtype, device=x.device)


def unique_with_pad(x: Operand, pad_num: float) -> tuple[Tensor, Tensor]:
    """Do as `unique`, and fill the values up to the length of the vector `x` with `pad_num`."""
    values, groups = unique(x)
    return pad(values, (0, groups.size - values.size), value=pad_num), groups


def unique_consecutive(
    input: Operand,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Keep one element, or slice along `dim`, of each run of equal ones.

    The flags add each element's int64 index in the result, and the length of each run.
    """
    x = as_tensor(input)
    found = _groups(x, dim, consecutive=True, by_appearance=False)
    return _report(x, *found, dim, return_inverse, return_counts)


def distinct(
    input: Operand,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements, or slices along `dim`, sorted or in order of appearance.

    The flags add each element's int64 index in the result, and how often each value occurs.
    """
    x = as_tensor(input)
    found = _groups(x, dim, consecutive=False, by_appearance=not sorted)
    return _report(x, *found, dim, return_inverse, return_counts)


def _groups(
    x: Tensor, dim: int | None, *, consecutive: bool, by_appearance: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each group of equal items first occurs, and each item's group."""
    values = to_host(read(x, "unique"))
    if x.dtype == dtypes.bfloat16:
        values = values.astype(np.float32)
    items = values.ravel() if dim is None else np.moveaxis(values, as_axis(dim, x.ndim), 0)
    if consecutive:
        starts = np.ones(len(items), bool)
        starts[1:] = (items[1:] != items[:-1]).any(tuple(range(1, items.ndim)))
        first, groups = np.flatnonzero(starts), np.cumsum(starts) - 1
    else:
        # NumPy's own return_index needs a stable sort, which is several times slower.
        axis = None if dim is None else 0
        kinds, groups = np.unique(items, return_inverse=True, axis=axis, equal_nan=False)
        first = np.full(len(kinds), len(items))
        np.minimum.at(first, groups.ravel(), np.arange(len(items)))
    if by_appearance:
        order = np.argsort(first)
        first, groups = first[order], np.argsort(order)[groups]
    return first, groups.reshape(x.shape if dim is None else -1)


def _picked(x: Tensor, positions: np.ndarray, dim: int | None) -> Tensor:
    if x.dtype in dtypes.DIFFERENTIABLE:
        return _take(x, positions, dim)
    return Tensor(x.asnumpy().take(positions, dim), device=x.device)  # no compile for each count


@op(name="unique")
def _take(x: Operand, positions: Operand, dim: int | None) -> jax.Array:
    return jnp.take(x, positions, dim)


def _report(
    x: Tensor, first: np.ndarray, groups: np.ndarray, dim: int | None, inverse: bool, counts: bool
) -> Any:
    results = [_picked(x, first, dim)]
    if inverse:
        results.append(Tensor(groups, dtypes.int64, device=x.device))
    if counts:
        results.append(Tensor(np.bincount(groups.ravel()), dtypes.int64, device=x.device))
    return tuple(results) if inverse or counts else results[0]


def bincount(input: Operand, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    """Count each value in a vector of non-negative integers, or sum its weights, in floats."""
    x = as_tensor(input)
    if not dtypes.is_integer(x.dtype) and x.size:
        raise TypeError(f"ops.bincount: needs integers, got {x.dtype}.")
    values = np.asarray(to_host(read(x, "bincount")), np.int64)
    try:
        counts = np.bincount(values, minlength=minlength)
    except ValueError:
        raise ValueError(
            "ops.bincount: needs a vector, and no negative or huge value or minlength; got shape"
            f" {x.shape}, least value {values.min(initial=0)} and minlength {minlength}."
        ) from None
    if weights is None:
        return Tensor(counts, dtypes.float32, device=x.device)
    return _bincount(x, weights, len(counts))


@op
def _bincount(x: Operand, weights: Operand, length: int) -> jax.Array:
    if weights.shape != x.shape:
        raise ValueError(f"weights must have shape {x.shape}, got {weights.shape}.")
    weights = floating(weights)
    sums = jnp.bincount(x.astype(dtypes.int64), widened(weights), length=length)
    return sums.astype(weights.dtype)


def histc(input: Operand, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Count elements in equal bins from `min` to `max`, or if those are equal over all the data."""
    if bins < 1 or min > max:
        raise ValueError(f"ops.histc: needs bins > 0 and min <= max, got {bins}, {min} and {max}.")
    return _histc(input, bins, *((None, None) if min == max else (min, max)))


@op
def _histc(input: Operand, bins: int, low: Operand | None, high: Operand | None) -> jax.Array:
    x = jax.lax.stop_gradient(widened(floating(input))).ravel()
    if low is None or high is None:
        low, high = jnp.nanmin(x, initial=jnp.inf), jnp.nanmax(x, initial=-jnp.inf)
        low, high = low - (low == high), high + (low == high)
    places = jnp.minimum(((x - low) * bins / (high - low)).astype(dtypes.int32), bins - 1)
    inside = ((x >= low) & (x <= high)).astype(dtypes.int32)
    return jax.ops.segment_sum(inside, places, bins).astype(input.dtype)


def not_among(x: Tensor, y: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    """Return the elements of the vector `x` that are not in `y`, and their places."""
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"ListDiff: needs two vectors, got shapes {x.shape} and {y.shape}.")
    places = np.flatnonzero(np.isin(x.asnumpy(), y.asnumpy(), invert=True))
    return x[places], Tensor(places, dtype, device=x.device)
