"""Pooling `n` places to `m`: bin `i` runs from `floor(i * n / m)` to `ceil((i + 1) * n / m)`."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import average
from cellnet.ops._operands import float_input, require_images, require_input
from cellnet.support.arguments import per_axis

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
]

#: One size for all axes, or one for each, where `None` keeps the input's.
OutputSize: TypeAlias = int | Sequence[int | None]


def output_sizes(owner: object, size: OutputSize, kept: Sequence[int]) -> tuple[int, ...]:
    """Check an `output_size`, and put the sizes of `kept` in place of its `None`s."""
    if isinstance(size, tuple | list) and len(size) == len(kept):
        size = [own if each is None else each for each, own in zip(size, kept, strict=True)]
    return per_axis(owner, "output_size", size, len(kept))


def _sizes(name: str, x: jax.Array, rank: int, output_size: OutputSize) -> tuple[int, ...]:
    require_images(x, [rank], unbatched=True)
    require_input(x, 0 not in x.shape[-rank:], "(...) with no empty spatial axis")
    return output_sizes(f"ops.{name}", output_size, x.shape[-rank:])


def _bins(size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's places, with its last repeated to one length, and which are not repeats."""
    edges = np.arange(count + 1)[:, None] * size
    starts, ends = edges[:-1] // count, -(-edges[1:] // count)
    places = starts + np.arange((ends - starts).max())
    return np.minimum(places, ends - 1).astype(np.int32), places < ends


def averaged_to(input: jax.Array, sizes: Sequence[int]) -> jax.Array:
    """Average the last axes down, or up, to `sizes`."""
    x, first = widened(float_input(input)), input.ndim - len(sizes)
    if math.prod(sizes) == 1:
        flat = x.reshape(*x.shape[:first], math.prod(x.shape[first:]))
        return average(flat, (first,)).reshape(*x.shape[:first], *sizes).astype(input.dtype)
    for axis, count in enumerate(sizes, first):
        before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if size % count == 0:
            x = x.reshape(*before, count, size // count, *after).mean(axis + 1)
        else:
            places, inside = _bins(size, count)
            inside = inside.reshape(*inside.shape, *[1] * len(after))
            x = jnp.take(x, places, axis, mode="clip").mean(axis + 1, where=inside)
    return x.astype(input.dtype)


def _maxima(x: jax.Array, sizes: Sequence[int], return_indices: bool) -> Any:
    x, rank = float_input(x), len(sizes)
    planes, space = x.shape[:-rank], x.shape[-rank:]
    places = np.arange(math.prod(space), dtype=np.int32).reshape(space)
    for axis in reversed(range(rank)):
        places = places.take(_bins(space[axis], sizes[axis])[0], axis)
    places = places.transpose(*range(0, 2 * rank, 2), *range(1, 2 * rank, 2))
    places = places.reshape(math.prod(sizes), -1)
    flat = x.reshape(*planes, math.prod(space))
    winners = jax.lax.argmax(jnp.take(flat, places, -1, mode="clip"), len(planes) + 1, np.int32)
    indices = jnp.asarray(places)[np.arange(len(places), dtype=np.int32), winners]
    maxima = jnp.take_along_axis(flat, indices, -1).reshape(*planes, *sizes)
    indices = indices.astype(jnp.int32 if rank == 3 else jnp.int64)  # as in MindSpore
    return (maxima, indices.reshape(maxima.shape)) if return_indices else maxima


@op
def adaptive_avg_pool1d(input: Operand, output_size: OutputSize) -> jax.Array:
    """Average the last axis to `output_size`."""
    return averaged_to(input, _sizes("adaptive_avg_pool1d", input, 1, output_size))


@op
def adaptive_avg_pool2d(input: Operand, output_size: OutputSize) -> jax.Array:
    """Average the last two axes to `output_size`."""
    return averaged_to(input, _sizes("adaptive_avg_pool2d", input, 2, output_size))


@op
def adaptive_avg_pool3d(input: Operand, output_size: OutputSize) -> jax.Array:
    """Average the last three axes to `output_size`."""
    return averaged_to(input, _sizes("adaptive_avg_pool3d", input, 3, output_size))


@op
def adaptive_max_pool1d(
    input: Operand, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take maxima of the last axis, and with `return_indices` their flat places."""
    return _maxima(input, _sizes("adaptive_max_pool1d", input, 1, output_size), return_indices)


@op
def adaptive_max_pool2d(
    input: Operand, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take maxima of the last two axes, and with `return_indices` their flat places."""
    return _maxima(input, _sizes("adaptive_max_pool2d", input, 2, output_size), return_indices)


@op
def adaptive_max_pool3d(
    input: Operand, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take maxima of the last three axes, and with `return_indices` their flat places."""
    return _maxima(input, _sizes("adaptive_max_pool3d", input, 3, output_size), return_indices)
