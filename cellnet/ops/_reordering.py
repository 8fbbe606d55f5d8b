"""Repeating, reversing and rotating elements. Each makes a copy."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, as_option, op
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops._gather import gather
from cellnet.ops._positions import integers
from cellnet.ops._shape import ravel

__all__ = [
    "flip",
    "fliplr",
    "flipud",
    "repeat_elements",
    "repeat_interleave",
    "reverse",
    "reverse_sequence",
    "roll",
    "rot90",
    "tile",
]

Ints = int | Sequence[int]


@op
def tile(input: Operand, dims: Sequence[int]) -> jax.Array:
    """Lay copies side by side, `dims[i]` of them along each of the last axes."""
    if np.min(dims, initial=0) < 0:
        raise ValueError(f"the numbers of copies must not be negative, got {dims}.")
    return jnp.tile(input, dims)


def repeat_interleave(
    input: Operand,
    repeats: Ints | Tensor,
    axis: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `axis`, or each element of the flattened tensor, where it stands.

    Args:
        input: The tensor to repeat.
        repeats: One count, or one for each slice. A Tensor is read on the host.
        axis: The axis that grows.
        output_size: The size that this axis must come to.
    """
    input, axis = (ravel(input), 0) if axis is None else (as_tensor(input), axis)
    size = input.shape[normalize_axis_index(axis, input.ndim, "ops.repeat_interleave")]
    counts = np.array(as_option(repeats))
    if counts.size and (counts.dtype.kind != "i" or counts.ndim > 1):
        raise TypeError(f"ops.repeat_interleave: repeats must be ints, got {repeats!r:.60}.")
    if counts.size not in (1, size) or counts.min(initial=0) < 0:
        raise ValueError(
            f"ops.repeat_interleave: needs 1 or {size} counts, none negative, got {repeats!r:.60}."
        )
    if counts.size == 1:
        result = _repeat(input, counts.item(), axis)
    else:
        result = gather(input, np.repeat(np.arange(size), counts.astype(int)), axis)
    if output_size not in (None, result.shape[axis]):
        raise ValueError(
            f"ops.repeat_interleave: output_size is {output_size}, but the repeats come to"
            f" {result.shape[axis]}."
        )
    return result


@op(name="repeat_interleave")
def _repeat(x: Operand, count: int, axis: int) -> jax.Array:
    return jnp.repeat(x, count, axis)


def repeat_elements(x: Operand, rep: int, axis: int = 0) -> Tensor:
    """Repeat each slice along `axis`, `rep` times."""
    return repeat_interleave(x, rep, axis)


@op
def resize(input: Operand, shape: Sequence[int]) -> jax.Array:
    """Return the leading elements in `shape`, with zeros after them if there are too few."""
    size = math.prod(shape)
    return jnp.pad(input.ravel()[:size], (0, max(size - input.size, 0))).reshape(shape)


@op
def flip(input: Operand, dims: Ints) -> jax.Array:
    """Reverse the order along the axes `dims`."""
    return jnp.flip(input, normalize_axis_tuple(dims, input.ndim))


def reverse(x: Operand, axis: Ints) -> Tensor:
    """Reverse the order along the axes `axis`."""
    return flip(x, axis)


def fliplr(input: Operand) -> Tensor:
    """Reverse the order along axis 1."""
    return flip(input, 1)


def flipud(input: Operand) -> Tensor:
    """Reverse the order along axis 0."""
    return flip(input, 0)


@op
def roll(input: Operand, shifts: Ints, dims: Ints | None = None) -> jax.Array:
    """Shift along the axes `dims`, or along the flattened tensor; what leaves comes back in."""
    return jnp.roll(input, shifts, None if dims == () else dims)


@op
def rot90(input: Operand, k: int = 1, dims: tuple[int, int] = (0, 1)) -> jax.Array:
    """Turn `k` quarter turns, from the first of the axes `dims` towards the second."""
    return jnp.rot90(input, k, dims)


def reverse_sequence(x: Operand, seq_lengths: Operand, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps along `seq_dim`, for each `i` along `batch_dim`."""
    owner, x = "ops.reverse_sequence", as_tensor(x)
    lengths = integers(owner, seq_lengths, x)
    seq_dim, batch_dim = normalize_axis_tuple((seq_dim, batch_dim), x.ndim, owner)
    if lengths.shape != (x.shape[batch_dim],):
        raise ValueError(f"{owner}: needs {x.shape[batch_dim]} lengths, got {lengths.shape}.")
    require_range(lengths, 0, x.shape[seq_dim] + 1, f"{owner}: length", error=ValueError)
    return _reverse_sequence(x, lengths, seq_dim, batch_dim)


@op
def _reverse_sequence(x: Operand, lengths: Operand, seq_dim: int, batch_dim: int) -> jax.Array:
    sequences = jnp.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    entries, steps = jnp.indices(sequences.shape[:2], np.int32, sparse=True)
    last = lengths.astype(np.int32)[:, None] - 1
    sources = jnp.where(steps <= last, last - steps, steps)
    return jnp.moveaxis(sequences[entries, sources], (0, 1), (batch_dim, seq_dim))
