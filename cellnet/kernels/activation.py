"""Softmax and GELU, computed in at least float32."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import peak, total


def softmax(x: Array, axis: int = -1) -> Array:
    """Return ``exp(x) / sum(exp(x))`` along ``axis``."""
    shifted, axes = _below_peak(x, axis)
    powers = jnp.exp(shifted)
    return (powers * (1 / total(powers, axes))).astype(x.dtype)


def log_softmax(x: Array, axis: int = -1) -> Array:
    """Return ``x - log(sum(exp(x)))`` along ``axis``."""
    shifted, axes = _below_peak(x, axis)
    return (shifted - jnp.log(total(jnp.exp(shifted), axes))).astype(x.dtype)


def _below_peak(x: Array, axis: int) -> tuple[Array, tuple[int, ...]]:
    wide, axes = widened(x), (range(x.ndim)[axis],) if x.ndim else ()
    return wide - peak(wide, axes), axes


def gelu(x: Array, approximate: bool = False) -> Array:
    """Return ``x * P(N(0, 1) < x)``, or its tanh approximation."""
    wide = widened(x)
    if approximate:
        return jax.nn.gelu(wide, approximate=True).astype(x.dtype)
    # JAX's own form goes through erfc, which takes three times as long as erf.
    return (0.5 * wide * (1 + lax.erf(wide * math.sqrt(0.5)))).astype(x.dtype)
