"""The affine map of a dense layer."""

import math

import jax.numpy as jnp
from jax import Array

from cellnet.kernels.reduction import add_bias
from cellnet.kernels.target import is_on_mesh
from cellnet.kernels.updates import input_gradient_first


def linear(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """Return ``x @ weight.T + bias`` for ``(..., in)``, ``(out, in)`` and ``(out,)``."""
    if is_on_mesh(weight):  # a reshape would merge axes that may be split
        return add_bias(jnp.inner(x, weight), bias)
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    y = jnp.inner(*input_gradient_first(rows, weight))
    return add_bias(y, bias).reshape(*x.shape[:-1], len(weight))
