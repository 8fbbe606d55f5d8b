"""Max pooling with windows at uneven, random steps (Graham, 2014)."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.checks import Rule, require
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import as_tensor
from cellnet.ops._extremes import taken
from cellnet.ops._operands import require_images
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
