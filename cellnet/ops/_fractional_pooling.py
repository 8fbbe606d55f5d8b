"""Pooling with windows at uneven, random steps (Graham, 2014)."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.checks import Rule, require
from cellnet.core.dispatch import Operand, op
from cellnet.core.random import as_jax_key
from cellnet.core.tensor import as_tensor
from cellnet.kernels.layout import widened
from cellnet.ops._extremes import taken
from cellnet.ops._operands import real_input, require_images
from cellnet.ops._promotion import floating
from cellnet.ops._random import rand
from cellnet.ops._sliding import PerAxis
from cellnet.support.arguments import name_of, per_axis, within

__all__ = ["fractional_max_pool2d", "fractional_max_pool3d"]

Ratio = float | Sequence[float]


def _outside_unit(samples: Any) -> Any:
    return ~((samples >= 0) & (samples < 1))


def fractional_max_pool(
    owner: object,
    rank: int,
    input: Operand,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratio | None = None,
    return_indices: bool = False,
    _random_samples: Operand | None = None,
) -> Any:
    """See `fractional_max_pool2d`."""
    x, name = as_tensor(input), name_of(owner)
    if output_size is None:
        if output_ratio is None:
            raise ValueError(f"{name}: needs output_size or output_ratio, got neither.")
        ratios = output_ratio if isinstance(output_ratio, Sequence) else [output_ratio] * rank
        output_size = [
            int(size * within(owner, "output_ratio", ratio, 0, 1, "(]"))
            for size, ratio in zip(x.shape[-rank:], ratios, strict=True)
        ]
    if _random_samples is None:
        samples = rand(*x.shape[:-rank], rank, device=x.device)
    else:
        samples = as_tensor(_random_samples, x.device)
        message = f"{name}: _random_samples must be in [0, 1), got {{}}."
        require(samples, Rule(_outside_unit, (), ValueError, message))
    window = per_axis(owner, "kernel_size", kernel_size, rank)
    found = _fractional_max_pool(
        x, samples, window, per_axis(owner, "output_size", output_size, rank)
    )
    return found if return_indices else found[0]


def _windows(sample: jax.Array, size: int, span: int, count: int) -> jax.Array:
    """Return the places that each plane's windows cover on one axis: `(planes, count, span)`."""
    step, order = (size - span) / max(count - 1, 1), np.arange(count, dtype=np.float32)
    starts = jnp.floor((order + sample[:, None]) * step) - jnp.floor(sample[:, None] * step)
    starts = starts.astype(np.int32).at[:, -1].set(size - span)
    return starts[..., None] + np.arange(span, dtype=np.int32)


@op
def _fractional_max_pool(
    x: Operand, samples: Operand, window: tuple[int, ...], counts: tuple[int, ...]
) -> tuple[jax.Array, jax.Array]:
    rank = len(window)
    require_images(x, [rank], unbatched=True)
    space, planes = x.shape[-rank:], math.prod(x.shape[:-rank])
    if np.any(np.add(window, counts) - 1 > space):
        raise ValueError(f"{counts} different windows of {window} do not fit into {space}.")
    if samples.shape not in ((*x.shape[:-rank], rank), (1, *x.shape[:-rank], rank)):
        raise ValueError(f"needs {rank} samples for each plane of {x.shape}, got {samples.shape}.")
    samples = jax.lax.stop_gradient(samples).astype(np.float32).reshape(planes, rank)
    samples = samples[:, ::-1] if rank == 2 else samples  # the order of MindSpore and PyTorch
    places = jnp.zeros((planes, 1, 1), np.int32)
    for axis, sizes in enumerate(zip(space, window, counts, strict=True)):
        along = _windows(samples[:, axis], *sizes)
        places = places[:, :, None, :, None] * sizes[0] + along[:, None, :, None, :]
        places = jax.lax.collapse(jax.lax.collapse(places, 3, 5), 1, 3)
    flat = x.reshape(planes, math.prod(space))
    winners = jax.lax.argmax(taken(flat[:, None], places, 2), 2, np.int32)
    indices = taken(places, winners[..., None], 2)[..., 0]
    shape = (*x.shape[:-rank], *counts)
    return taken(flat, indices, 1).reshape(shape), indices.astype(np.int64).reshape(shape)


def fractional_max_pool2d(
    input: Operand,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratio | None = None,
    return_indices: bool = False,
    _random_samples: Operand | None = None,
) -> Any:
    """Take the maxima of windows that are spread over the last two axes with random rounding.

    Args:
        input: Of shape `([batch,] channels, height, width)`.
        kernel_size: The windows' size.
        output_size: How many windows there are along each axis.
        output_ratio: Or else their number as a share of the input's size.
        return_indices: Also give each maximum's int64 place in its flattened plane.
        _random_samples: The numbers from `[0, 1)` to use, as `(batch, channels, 2)`.
    """
    options = kernel_size, output_size, output_ratio, return_indices, _random_samples
    return fractional_max_pool("ops.fractional_max_pool2d", 2, input, *options)


def fractional_max_pool3d(
    input: Operand,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratio | None = None,
    return_indices: bool = False,
    _random_samples: Operand | None = None,
) -> Any:
    """`fractional_max_pool2d` over the last three axes."""
    options = kernel_size, output_size, output_ratio, return_indices, _random_samples
    return fractional_max_pool("ops.fractional_max_pool3d", 3, input, *options)


def _edges(key: jax.Array, size: int, count: int, pseudo_random: bool) -> jax.Array:
    """Cut `size` places into `count` runs whose lengths differ by at most one."""
    steps = jnp.arange(count + 1, dtype=np.int64)
    if pseudo_random:  # evenly, after a random shift
        return (steps * size + jax.random.randint(key, (), 0, count, np.int64)) // count
    lengths = jax.random.permutation(key, jnp.diff(steps * size // count))
    return jnp.cumulative_sum(lengths, include_initial=True)


@op(name="FractionalPool")
def pool_in_uneven_cells(
    x: Operand,
    key: Operand,
    ratios: Sequence[float],
    largest: bool,
    pseudo_random: bool,
    overlapping: bool,
) -> tuple[jax.Array, ...]:
    """Shrink `(batch, height, width, channels)` by `ratios`, to each cell's maximum or mean.

    Also return the rows and the columns at which the cells begin and the last ones end.
    """
    require_images(x, [2], channels_last=True)
    y, cuts = real_input(x) if largest else widened(floating(x)), []
    for axis, ratio, own_key in zip((1, 2), ratios, jax.random.split(as_jax_key(key)), strict=True):
        size = x.shape[axis]
        if not 1 <= ratio <= size:
            raise ValueError(f"pooling_ratio must be from 1 to the size, {size}, got {ratio}.")
        count = int(size / ratio)
        cuts.append(edges := _edges(own_key, size, count, pseudo_random))
        lasts = jnp.minimum(edges[1:, None] - (not overlapping), size - 1)
        places = edges[:-1, None] + np.arange(size // count + 1 + overlapping)
        cells = jnp.moveaxis(y, axis, -1)[..., jnp.minimum(places, lasts)]
        pooled = cells.max(-1) if largest else cells.mean(-1, where=places <= lasts)
        y = jnp.moveaxis(pooled, -1, axis)
    return y.astype(x.dtype), *cuts
