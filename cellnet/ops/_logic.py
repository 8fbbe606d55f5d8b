"""Elementwise comparisons and logic."""

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.kernels.layout import widened
from cellnet.ops._operands import check_shape, require_input
from cellnet.ops._promotion import floats, promote, unwrapped

__all__ = [
    "allclose",
    "approximate_equal",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "eq",
    "equal",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "le",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "ne",
    "not_equal",
    "population_count",
    "signbit",
]


@op
def equal(input: Operand, other: Operand) -> jax.Array:
    """Return `input == other`."""
    return unwrapped(jnp.equal, input, other)


@op
def not_equal(input: Operand, other: Operand) -> jax.Array:
    """Return `input != other`."""
    return unwrapped(jnp.not_equal, input, other)


@op
def less(input: Operand, other: Operand) -> jax.Array:
    """Return `input < other`."""
    return unwrapped(jnp.less, input, other)


@op
def less_equal(input: Operand, other: Operand) -> jax.Array:
    """Return `input <= other`."""
    return unwrapped(jnp.less_equal, input, other)


@op
def greater(input: Operand, other: Operand) -> jax.Array:
    """Return `input > other`."""
    return unwrapped(jnp.greater, input, other)


@op
def greater_equal(input: Operand, other: Operand) -> jax.Array:
    """Return `input >= other`."""
    return unwrapped(jnp.greater_equal, input, other)


@op
def bitwise_and(input: Operand, other: Operand) -> jax.Array:
    """Return `input & other`."""
    return jnp.bitwise_and(*promote(input, other))


@op
def bitwise_or(input: Operand, other: Operand) -> jax.Array:
    """Return `input | other`."""
    return jnp.bitwise_or(*promote(input, other))


@op
def bitwise_xor(input: Operand, other: Operand) -> jax.Array:
    """Return `input ^ other`."""
    return jnp.bitwise_xor(*promote(input, other))


@op
def invert(x: Operand) -> jax.Array:
    """Return `~x`."""
    return jnp.invert(x)


@op
def bitwise_left_shift(input: Operand, other: Operand) -> jax.Array:
    """Return `input << other`."""
    return jnp.left_shift(*promote(input, other))


@op
def bitwise_right_shift(input: Operand, other: Operand) -> jax.Array:
    """Return `input >> other`."""
    return jnp.right_shift(*promote(input, other))


@op
def logical_and(input: Operand, other: Operand) -> jax.Array:
    """Return whether both are nonzero."""
    return jnp.logical_and(input, other)


@op
def logical_or(input: Operand, other: Operand) -> jax.Array:
    """Return whether either is nonzero."""
    return jnp.logical_or(input, other)


@op
def logical_xor(input: Operand, other: Operand) -> jax.Array:
    """Return whether exactly one is nonzero."""
    return jnp.logical_xor(input, other)


@op
def logical_not(input: Operand) -> jax.Array:
    """Return whether `input` is zero."""
    return jnp.logical_not(input)


@op
def isnan(input: Operand) -> jax.Array:
    """Mark each NaN."""
    return jnp.isnan(input)


@op
def isinf(input: Operand) -> jax.Array:
    """Mark each infinity."""
    return jnp.isinf(input)


@op
def isposinf(input: Operand) -> jax.Array:
    """Mark each positive infinity."""
    return jnp.isposinf(input)


@op
def isneginf(input: Operand) -> jax.Array:
    """Mark each negative infinity."""
    return jnp.isneginf(input)


@op
def isfinite(input: Operand) -> jax.Array:
    """Mark what is neither NaN nor infinite."""
    return jnp.isfinite(input)


@op
def isreal(input: Operand) -> jax.Array:
    """Mark what has no imaginary part."""
    return jnp.isreal(input)


@op
def signbit(input: Operand) -> jax.Array:
    """Mark what has a minus sign, -0.0 included."""
    return jnp.signbit(input)


@op
def isclose(
    input: Operand,
    other: Operand,
    rtol: Operand = 1e-05,
    atol: Operand = 1e-08,
    equal_nan: bool = False,
) -> jax.Array:
    """Mark where `abs(input - other) <= atol + rtol * abs(other)`."""
    x, y = map(widened, promote(input, other))
    return jnp.isclose(x, y, rtol, atol, equal_nan)


def allclose(
    input: Operand,
    other: Operand,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Return whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@op
def approximate_equal(x: Operand, y: Operand, tolerance: Operand = 1e-05) -> jax.Array:
    """Mark where `abs(x - y) < tolerance`."""
    return jnp.less(jnp.abs(jnp.subtract(*floats(x, y))), tolerance)


@op
def pack_greater(x: Operand, threshold: Operand) -> jax.Array:
    """Pack `x > threshold` along the last axis, eight to a uint8 with the first as its top bit."""
    require_input(x, x.ndim > 0 and x.shape[-1] % 8 == 0, "(..., a multiple of 8)")
    return jnp.packbits(unwrapped(jnp.greater, x, threshold.reshape(())), -1)


bitwise_not = invert
eq = equal
ge = greater_equal
gt = greater
le = less_equal
lt = less
ne = not_equal


@op
def population_count(input_x: Operand) -> jax.Array:
    """Count the bits that are set in each integer, as uint8."""
    return jax.lax.population_count(input_x).astype(jnp.uint8)


@op(name="EqualCount")
def equal_count(x: Operand, y: Operand) -> jax.Array:
    """Count the equal elements, as one element of the dtype of `x`."""
    check_shape("y", y, *x.shape)
    return jnp.sum(jnp.equal(*promote(x, y))).astype(x.dtype).reshape(1)
