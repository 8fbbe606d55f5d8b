"""Checking index tensors before an op, and using them inside it."""

import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from cellnet.core import dtypes
from cellnet.core.checks import Rule, require, require_range
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.kernels.target import platform


class OutOfRangeError(IndexError, RuntimeError):
    """An index tensor holds a position that does not exist. MindSpore raises `RuntimeError`."""


def integers(owner: str, index: Operand, like: Tensor) -> Tensor:
    """Return `index` as an integer Tensor. Python data goes to the device of `like`."""
    if not isinstance(index, Tensor):
        index = Tensor(index, None if np.size(index) else dtypes.int64, device=like.device)
    if index.dtype not in dtypes.INTEGERS:
        raise TypeError(f"{owner}: indices must be integers, got {index.dtype}.")
    return index  # type: ignore[no-any-return]


def checked_index(owner: str, index: Operand, input: Tensor, axis: int) -> Tensor:
    """Return `index`, whose elements must be positions on an axis. Negative ones count back."""
    index = integers(owner, index, input)
    size = input.shape[normalize_axis_index(operator.index(axis), input.ndim, owner)]
    require_range(index, -size, size, f"{owner}: index", error=OutOfRangeError)
    return index  # type: ignore[no-any-return]


def checked_points(owner: str, points: Operand, input: Tensor) -> Tensor:
    """Return `points`, whose last axis must hold coordinates on the first axes of `input`."""
    points = integers(owner, points, input)
    if not points.ndim or points.shape[-1] > input.ndim:
        raise ValueError(
            f"{owner}: the last axis of indices must hold at most {input.ndim} coordinates,"
            f" got shape {points.shape}."
        )
    message = f"{owner}: index {{}} is out of range for shape {input.shape}."
    require(points, Rule(_outside, input.shape[: points.shape[-1]], OutOfRangeError, message))
    return points  # type: ignore[no-any-return]


def _outside(points: Any, *sizes: int) -> Any:
    rows = points.astype(np.int64).reshape(points.size // max(len(sizes), 1), len(sizes))
    return ((rows < 0) | (rows >= np.array(sizes, np.int64))).reshape(points.shape)


def marked_positions(mask: np.ndarray) -> np.ndarray:
    """Return `np.nonzero(mask)` as one array. By flat positions it is several times as fast."""
    flat = np.flatnonzero(mask)
    found = np.empty((mask.ndim, len(flat)), np.int64)
    for axis in range(mask.ndim - 1, 0, -1):
        outer = flat // max(mask.shape[axis], 1)
        flat, found[axis] = outer, flat - outer * mask.shape[axis]
    found[:1] = flat
    return found


def narrowed(index: jax.Array, x: jax.Array) -> jax.Array:
    """Convert checked positions in `x` to a signed type that can count its elements."""
    is_small = type(x.size) is int and x.size < 2**31  # `export` may leave a size free
    return index.astype(np.int32 if is_small else np.int64)


def coordinates(points: jax.Array, x: jax.Array) -> tuple[jax.Array, ...]:
    """Turn points of shape `(..., k)` into an index of `k` arrays."""
    return tuple(narrowed(points[..., axis], x) for axis in range(points.shape[-1]))


def by_element(index: Any, x: jax.Array) -> Any:
    """Spell `[:, ..., :, array]` with coordinates, since XLA's CPU scatters columns slowly."""
    if platform() != "cpu" or not isinstance(index, tuple) or not 1 < len(index) == x.ndim:
        return index
    *others, last = index
    if not isinstance(last, jax.Array) or any(
        not isinstance(item, slice) or item.step not in (None, 1) for item in others
    ):
        return index
    own = jnp.indices(x.shape[:-1], last.dtype, sparse=True)
    return *(at.reshape(at.shape + (1,) * last.ndim) for at in own), last


def along_axis(index: jax.Array, x: jax.Array, axis: int) -> jax.Array:
    """Return flat positions in `x`: at `index` on one axis, and each element's own on the others.

    XLA gathers and scatters faster by one flat position than by a coordinate for each axis.
    """
    axis = normalize_axis_index(axis, x.ndim)
    if index.ndim != x.ndim or any(
        index.shape[other] > size for other, size in enumerate(x.shape) if other != axis
    ):
        raise ValueError(
            f"the index must have as many axes as shape {x.shape} and, apart from axis {axis},"
            f" be no larger; got shape {index.shape}."
        )
    index = narrowed(index, x)
    own = list(jnp.indices(index.shape, index.dtype, sparse=True))
    own[axis] = jnp.where(index < 0, index + x.shape[axis], index)
    return jnp.asarray(sum(at * math.prod(x.shape[number + 1 :]) for number, at in enumerate(own)))
