"""The affine map of a dense layer."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from cellnet.kernels.reduction import add_bias
from cellnet.kernels.target import is_on_mesh, materialized, platform
from cellnet.kernels.updates import input_gradient_first

# Below this, transposing an operand costs more than the faster product saves.
FEWEST_TRANSPOSED_ROWS = 128
# A weight of this many elements stays in the core's cache, where repacking it costs little.
MOST_REPACKED = 1 << 14


def linear(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """Return ``x @ weight.T + bias`` for ``(..., in)``, ``(out, in)`` and ``(out,)``."""
    if platform() == "cpu" and is_on_mesh(weight):
        # A mesh's exchanges undo the forms below, and this one gathers a split weight only once.
        return add_bias(jnp.inner(x, weight), bias)
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    rows, weight = input_gradient_first(rows, weight)
    if platform() == "cpu" and len(rows) >= FEWEST_TRANSPOSED_ROWS:
        product = _tall_product(rows, weight)
    elif platform() == "cpu" and 4 * len(rows) <= len(weight) and weight.size > MOST_REPACKED:
        # XLA repacks a product's right operand on every call, so that should be the small one.
        product = materialized(weight @ rows.T).T
    else:
        product = rows @ weight.T
    return add_bias(product, bias).reshape(*x.shape[:-1], len(weight))


@jax.custom_jvp
def _tall_product(x: Array, weight: Array) -> Array:
    return x @ weight.T


@_tall_product.defjvp
def _tall_product_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Have the weight's gradient transpose an operand first: whichever moves less data in all.

    XLA's fast CPU product cannot contract the left operand's rows, as ``gradient.T @ x`` does.
    """
    (x, weight), (d_x, d_weight) = primals, tangents
    if len(x) * len(weight) <= x.size + 2 * weight.size:
        from_weight = materialized(d_weight @ x.T).T
    else:
        from_weight = materialized(x.T).T @ materialized(d_weight.T)
    return _tall_product(x, weight), d_x @ weight.T + from_weight
