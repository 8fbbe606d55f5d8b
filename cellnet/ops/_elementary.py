"""Exponentials, logarithms and trigonometry. Integers are computed in float32."""

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.kernels import elementary, trigonometry
from cellnet.ops._promotion import floating, floats

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "exp",
    "exp2",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "rad2deg",
    "sigmoid",
    "sin",
    "sinc",
    "sinh",
    "tan",
    "tanh",
]


@op
def exp(input: Operand) -> jax.Array:
    """Return `e ** input`."""
    return jnp.exp(floating(input))


@op
def exp2(input: Operand) -> jax.Array:
    """Return `2 ** input`."""
    return jnp.power(2, floating(input))  # unlike jnp.exp2, exact at integers


@op
def expm1(input: Operand) -> jax.Array:
    """Return `exp(input) - 1`, accurately near zero."""
    return jnp.expm1(floating(input))


@op
def log(input: Operand) -> jax.Array:
    """Return the natural logarithm."""
    return jnp.log(floating(input))


@op
def log2(input: Operand) -> jax.Array:
    """Return the logarithm to base 2."""
    return jnp.log2(floating(input))


@op
def log10(input: Operand) -> jax.Array:
    """Return the logarithm to base 10."""
    return jnp.log10(floating(input))


@op
def log1p(input: Operand) -> jax.Array:
    """Return `log(1 + input)`, accurately near zero."""
    return jnp.log1p(floating(input))


@op
def logaddexp(input: Operand, other: Operand) -> jax.Array:
    """Return `log(exp(input) + exp(other))`, without overflow."""
    return jnp.logaddexp(*floats(input, other))


@op
def logaddexp2(input: Operand, other: Operand) -> jax.Array:
    """Return `log2(2 ** input + 2 ** other)`, without overflow."""
    return jnp.logaddexp2(*floats(input, other))


@op
def sigmoid(input: Operand) -> jax.Array:
    """Return `1 / (1 + exp(-input))`."""
    return jax.lax.logistic(floating(input))


@op
def sin(input: Operand) -> jax.Array:
    """Return the sine."""
    return trigonometry.sin(floating(input))


@op
def cos(input: Operand) -> jax.Array:
    """Return the cosine."""
    return trigonometry.cos(floating(input))


@op
def tan(input: Operand) -> jax.Array:
    """Return the tangent."""
    return elementary.tan(floating(input))


@op
def asin(input: Operand) -> jax.Array:
    """Return the inverse sine."""
    return elementary.arcsin(floating(input))


@op
def acos(input: Operand) -> jax.Array:
    """Return the inverse cosine."""
    return elementary.arccos(floating(input))


@op
def atan(input: Operand) -> jax.Array:
    """Return the inverse tangent."""
    return elementary.arctan(floating(input))


@op
def atan2(input: Operand, other: Operand) -> jax.Array:
    """Return the angle of the point with `y = input` and `x = other`."""
    return elementary.arctan2(*floats(input, other))


@op
def sinh(input: Operand) -> jax.Array:
    """Return the hyperbolic sine."""
    return jnp.sinh(floating(input))


@op
def cosh(input: Operand) -> jax.Array:
    """Return the hyperbolic cosine."""
    return jnp.cosh(floating(input))


@op
def tanh(input: Operand) -> jax.Array:
    """Return the hyperbolic tangent."""
    return jnp.tanh(floating(input))


@op
def asinh(input: Operand) -> jax.Array:
    """Return the inverse hyperbolic sine."""
    return jnp.arcsinh(floating(input))


@op
def acosh(input: Operand) -> jax.Array:
    """Return the inverse hyperbolic cosine."""
    return jnp.arccosh(floating(input))


@op
def atanh(input: Operand) -> jax.Array:
    """Return the inverse hyperbolic tangent."""
    return jnp.arctanh(floating(input))


@op
def sinc(input: Operand) -> jax.Array:
    """Return `sin(pi * input) / (pi * input)`, which is 1 at zero."""
    return jnp.sinc(floating(input))


@op
def hypot(input: Operand, other: Operand) -> jax.Array:
    """Return `sqrt(input ** 2 + other ** 2)`, without overflow."""
    return jnp.hypot(*floats(input, other))


@op
def deg2rad(x: Operand) -> jax.Array:
    """Convert degrees to radians."""
    return jnp.deg2rad(floating(x))


@op
def rad2deg(x: Operand) -> jax.Array:
    """Convert radians to degrees."""
    return jnp.rad2deg(floating(x))


arccos = acos
arctan = atan
arctan2 = atan2
arcsinh = asinh
arccosh = acosh
arctanh = atanh
