"""Choosing elements by a condition, and turning positions into masks and back."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from cellnet.core import dtypes
from cellnet.core.checks import Rule, require
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops._operands import check_integers, check_shape, float_input, real_input
from cellnet.ops._positions import marked_positions
from cellnet.ops._promotion import fitted, promote

__all__ = [
    "argwhere",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "nonzero",
    "one_hot",
    "select",
    "sequence_mask",
    "where",
]


class NotATensorError(TypeError, AttributeError):
    """An argument is not a tensor. Code from other libraries expects either kind of error."""


def _boolean(name: str, mask: Any, prefix: str = "") -> Any:
    if mask.dtype != dtypes.bool_:
        raise TypeError(f"{prefix}{name} must be boolean, got {mask.dtype}. Compare it with 0.")
    return mask


@op
def where(condition: Operand, input: Operand, other: Operand) -> jax.Array:
    """Take `input` where `condition` holds and `other` elsewhere. All three broadcast."""
    input, other = promote(input, other)
    return jnp.where(_boolean("condition", condition), input, other)


select = where


@op
def masked_fill(input_x: Operand, mask: Operand, value: Operand) -> jax.Array:
    """Put `value`, in the dtype of `input_x`, where `mask` holds. The two broadcast."""
    return jnp.where(_boolean("mask", mask), fitted(value, input_x), input_x)


def masked_select(input: Operand, mask: Operand) -> Tensor:
    """Return a vector of the elements where `mask` holds. The two broadcast.

    The length depends on values, so this reads the mask on the host.
    """
    input = as_tensor(input)
    mask = _boolean("mask", as_tensor(mask, input.device), "ops.masked_select: ")
    try:
        shape = np.broadcast_shapes(input.shape, mask.shape)
    except ValueError:
        raise ValueError(
            f"ops.masked_select: a mask of shape {mask.shape} does not fit {input.shape}."
        ) from None
    places = np.flatnonzero(np.broadcast_to(mask.asnumpy(), shape))
    return _pick_flat(input, Tensor(places, device=mask.device), shape)


@op(name="masked_select")
def _pick_flat(input: Operand, places: Operand, shape: tuple[int, ...]) -> jax.Array:
    return jnp.broadcast_to(input, shape).ravel()[places]


def masked_scatter(input: Operand, mask: Operand, source: Operand) -> Tensor:
    """Put the leading elements of `source`, in order, where `mask` holds."""
    result, needed = _masked_scatter(input, mask, source)
    message = f"ops.masked_scatter: the mask marks {{}} elements, but source has {source.size}."
    require(needed, Rule(_exceeds, (source.size,), ValueError, message))
    return result


def _exceeds(count: Any, limit: int) -> Any:
    return count > limit


@op
def _masked_scatter(input: Operand, mask: Operand, source: Operand) -> tuple[jax.Array, jax.Array]:
    mask = jnp.broadcast_to(_boolean("mask", mask), input.shape)
    places = jnp.cumsum(mask.ravel(), dtype=np.int32).reshape(mask.shape) - 1
    values = fitted(source, input).ravel().take(places, mode="clip") if source.size else input
    return jnp.where(mask, values, input), mask.sum(dtype=np.int32)


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Return the int64 positions of the nonzero elements, as `(count, rank)`.

    The count depends on values, so this reads the tensor on the host.

    Args:
        input: A tensor of any shape and dtype.
        as_tuple: Return one vector of positions for each axis instead.
    """
    if not isinstance(input, Tensor | np.ndarray | jax.Array):
        raise NotATensorError(f"ops.nonzero: needs a Tensor, got {type(input).__name__}.")
    input = as_tensor(input)
    marked = input.asnumpy() != 0
    if as_tuple:
        found = marked_positions(np.atleast_1d(marked))
        return tuple(Tensor(each, dtypes.int64, device=input.device) for each in found)
    return Tensor(marked_positions(marked).T, dtypes.int64, device=input.device)


def argwhere(input: Tensor) -> Tensor:
    """Return the int64 positions of the nonzero elements, as `(count, rank)`."""
    return nonzero(input)  # type: ignore[no-any-return]


def one_hot(
    indices: Operand, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Tensor:
    """Add an axis of size `depth` that has `on_value` at each index and `off_value` elsewhere.

    An index outside `0 .. depth - 1` gives `off_value` throughout. The dtype is the values'.
    """
    return _one_hot(indices, depth, on_value, off_value, axis)


@op
def _one_hot(indices: Operand, depth: int, on: Operand, off: Operand, axis: int) -> jax.Array:
    if not dtypes.is_integer(indices.dtype) or type(depth) is not int:
        raise TypeError(f"needs integer indices and depth, got {indices.dtype} and {depth!r}.")
    if depth < 0:
        raise ValueError(f"depth must not be negative, got {depth}.")
    axis = normalize_axis_index(axis, indices.ndim + 1)
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    indices = indices if indices.dtype.itemsize >= 4 else indices.astype(np.int32)
    hot = jnp.expand_dims(indices, axis) == jax.lax.broadcasted_iota(indices.dtype, shape, axis)
    on, off = promote(on, off)
    return jnp.where(hot, on, off)


def sequence_mask(lengths: Operand, maxlen: int | None = None) -> Tensor:
    """Add a last axis of size `maxlen` that is true at the positions below each length.

    By default `maxlen` is the greatest length, which is read on the host.
    """
    if maxlen is None:
        maxlen = int(as_tensor(lengths).asnumpy().real.max(initial=0))
    return _sequence_mask(lengths, maxlen)


@op
def _sequence_mask(lengths: Operand, maxlen: int) -> jax.Array:
    lengths = real_input(lengths)
    if maxlen < 0:
        raise ValueError(f"maxlen must not be negative, got {maxlen}.")
    return jnp.arange(maxlen, dtype=np.int32) < lengths[..., None]  # type: ignore[no-any-return]


@op
def without_repeats(tokens: Operand, log_probs: Operand, ngram_size: int) -> jax.Array:
    """Give the lowest score to each next token that would repeat a run of `ngram_size` tokens."""
    check_integers("state_seq", tokens)
    check_shape("state_seq", tokens, *log_probs.shape[:-1], "length")
    count = max(tokens.shape[-1] - ngram_size + 1, 0)
    if not count:
        return float_input(log_probs)
    runs = tokens[..., np.arange(count)[:, None] + np.arange(ngram_size)]
    repeats = (runs[..., :-1] == tokens[..., None, count:]).all(-1) & (runs[..., -1] >= 0)
    banned = jnp.where(repeats, runs[..., -1], log_probs.shape[-1])
    lowest = jnp.finfo(float_input(log_probs).dtype).min  # type: ignore[no-untyped-call]
    return jnp.put_along_axis(log_probs, banned, lowest, -1, inplace=False, mode="drop")
