"""Reductions that keep their axes, which are never negative here."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.layout import widened

Axes = tuple[int, ...]

VECTOR_LANES = 8
FEWEST_FOLDED_ELEMENTS = 1 << 15


def kept(reduce: Callable[..., Array], x: Array, axes: Axes) -> Array:
    """Apply a reduction such as ``jnp.max``."""
    return reduce(x, axes, keepdims=True)


def total(x: Array, axes: Axes) -> Array:
    """Sum over ``axes``."""
    return x.sum(axes, keepdims=True)


def average(x: Array, axes: Axes) -> Array:
    """Average over ``axes``."""
    return total(x, axes) / math.prod(x.shape[axis] for axis in axes)


def peak(x: Array, axes: Axes) -> Array:
    """Take the maximum over ``axes``, as a constant with no gradient."""
    return jnp.max(lax.stop_gradient(x), axes, keepdims=True, initial=-math.inf)


def add_bias(x: Array, bias: Array | None) -> Array:
    """Add ``(channels,)``, if given, to ``(..., channels)``."""
    if bias is None:
        return x
    # The sum is the same, but its gradient, a long sum, is not taken in 16 bits.
    return (widened(x) + widened(bias)).astype(jnp.result_type(x, bias))
