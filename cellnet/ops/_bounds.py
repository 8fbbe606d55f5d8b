"""Elementwise bounds and rounding."""

from collections.abc import Sequence
from typing import overload

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.ops._promotion import floats, promote, unwrapped

__all__ = [
    "ceil",
    "clamp",
    "clip",
    "clip_by_value",
    "copysign",
    "fix",
    "floor",
    "fmax",
    "fmin",
    "frac",
    "heaviside",
    "maximum",
    "minimum",
    "nan_to_num",
    "nextafter",
    "round",
    "sgn",
    "sign",
    "trunc",
]


@op
def maximum(input: Operand, other: Operand) -> jax.Array:
    """Return the larger of each pair, or NaN if either is. A tie shares the gradient."""
    return unwrapped(jnp.maximum, input, other)


@op
def minimum(input: Operand, other: Operand) -> jax.Array:
    """Return the smaller of each pair, or NaN if either is. A tie shares the gradient."""
    return unwrapped(jnp.minimum, input, other)


@op
def fmax(input: Operand, other: Operand) -> jax.Array:
    """Return the larger of each pair, passing over NaN."""
    return unwrapped(jnp.fmax, input, other)


@op
def fmin(input: Operand, other: Operand) -> jax.Array:
    """Return the smaller of each pair, passing over NaN."""
    return unwrapped(jnp.fmin, input, other)


@op
def clamp(input: Operand, min: Operand | None = None, max: Operand | None = None) -> jax.Array:
    """Limit `input` to `[min, max]`. An element on a bound keeps its whole gradient."""
    if min is None and max is None:
        raise ValueError("needs min, max or both.")
    for bound, beyond in ((min, jnp.less), (max, jnp.greater)):
        if bound is not None:
            replaced = unwrapped(beyond, input, bound) | jnp.isnan(bound)
            input = jnp.where(replaced, *promote(bound, input))
    return input  # type: ignore[no-any-return]


@overload
def clip_by_value(
    x: Tensor, clip_value_min: Operand | None = None, clip_value_max: Operand | None = None
) -> Tensor: ...
@overload
def clip_by_value(
    x: Sequence[Tensor],
    clip_value_min: Operand | None = None,
    clip_value_max: Operand | None = None,
) -> Sequence[Tensor]: ...
def clip_by_value(
    x: Tensor | Sequence[Tensor],
    clip_value_min: Operand | None = None,
    clip_value_max: Operand | None = None,
) -> Tensor | Sequence[Tensor]:
    """Limit a tensor, or each of several, keeping its dtype. A bound takes half the gradient."""
    if isinstance(x, list | tuple):
        clipped = [_clip_by_value(each, clip_value_min, clip_value_max) for each in x]
        return clipped if isinstance(x, list) else tuple(clipped)
    return _clip_by_value(x, clip_value_min, clip_value_max)


@op
def _clip_by_value(x: Operand, low: Operand | None, high: Operand | None) -> jax.Array:
    if low is None and high is None:
        raise ValueError("needs clip_value_min, clip_value_max or both.")
    y = x if low is None else unwrapped(jnp.maximum, x, low)
    return (y if high is None else unwrapped(jnp.minimum, y, high)).astype(x.dtype)


@op
def nan_to_num(
    input: Operand,
    nan: Operand | None = None,
    posinf: Operand | None = None,
    neginf: Operand | None = None,
) -> jax.Array:
    """Replace NaN and the infinities, by default with 0 and the dtype's finite extremes."""
    return jnp.nan_to_num(input, nan=0.0 if nan is None else nan, posinf=posinf, neginf=neginf)


@op
def floor(input: Operand) -> jax.Array:
    """Round down."""
    return jnp.floor(*promote(input))


@op
def ceil(input: Operand) -> jax.Array:
    """Round up."""
    return jnp.ceil(*promote(input))


@op
def trunc(input: Operand) -> jax.Array:
    """Round toward zero."""
    return jnp.trunc(*promote(input))


@op
def frac(x: Operand) -> jax.Array:
    """Return `x - trunc(x)`."""
    return jnp.subtract(*promote(x, jnp.trunc(x)))


@op
def round(input: Operand, *, decimals: int = 0) -> jax.Array:
    """Round to `decimals` places. Halves go to the even neighbour."""
    (input,) = promote(input)
    if decimals < 0 and dtypes.is_integer(input.dtype):
        return jnp.round(input.astype(dtypes.float64), decimals).astype(input.dtype)
    return jnp.round(input, decimals)


@op
def sign(input: Operand) -> jax.Array:
    """Return -1, 0 or 1, or `input / abs(input)` for a complex number."""
    return input if input.dtype == dtypes.bool_ else jnp.sign(*promote(input))


@op
def copysign(x: Operand, other: Operand) -> jax.Array:
    """Return the magnitude of `x` with the sign of `other`."""
    return jnp.copysign(*floats(x, other))


@op
def nextafter(input: Operand, other: Operand) -> jax.Array:
    """Return the float next to `input` in the direction of `other`."""
    step = jax.custom_jvp(jnp.nextafter)
    step.defjvp(lambda primals, tangents: (step(*primals), tangents[0]))
    return step(*jnp.broadcast_arrays(*floats(input, other)))


@op
def heaviside(input: Operand, values: Operand) -> jax.Array:
    """Return 0 below zero, 1 above it, and `values` at zero."""
    input, values = promote(input, values)
    return jnp.where(input == 0, values, (input > 0).astype(input.dtype))


clip = clamp
fix = trunc
sgn = sign
