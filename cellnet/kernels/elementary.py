"""Remainders, angles and other functions that XLA's CPU backend does one element at a time.

For many float32 elements these use formulas that vectorize, most of them in float64.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.reduction import FEWEST_FOLDED_ELEMENTS
from cellnet.kernels.target import materialized, platform
from cellnet.kernels.trigonometry import cos, sin

Formula: TypeAlias = Callable[..., Array]

_TAYLOR = [(-1) ** n / (2 * n + 1) for n in range(10)]  # within 2e-9 up to tan(pi / 8)


def _worth_it(*arrays: Array) -> bool:
    is_single = platform() == "cpu" and all(x.dtype == jnp.float32 for x in arrays)
    return is_single and max(x.size for x in arrays) >= FEWEST_FOLDED_ELEMENTS


def _instead_of(plain: Formula, where: Formula | None = None) -> Callable[[Formula], Formula]:
    """Let a formula stand in for `plain`, if `where` holds for all elements. The slope stays."""

    def decorate(formula: Formula) -> Formula:
        def wide(*arrays: Array) -> Array:
            return formula(*(x.astype(jnp.float64) for x in arrays)).astype(jnp.float32)

        @jax.custom_jvp
        def quick(*arrays: Array) -> Any:
            if where is None:
                return wide(*arrays)
            return lax.cond(where(*arrays).all(), wide, plain, *arrays)

        quick.defjvp(lambda arrays, tangents: (quick(*arrays), jax.jvp(plain, arrays, tangents)[1]))

        @functools.wraps(formula)
        def choose(*arrays: Array) -> Array:
            return quick(*arrays) if _worth_it(*arrays) else plain(*arrays)

        return choose

    return decorate


def _is_exact(x: Array, y: Array) -> Array:
    """Whether `x / y` is so small that float64 holds its whole part times `y` exactly."""
    return (jnp.abs(x) < 2.0**24 * jnp.abs(y)) & jnp.isfinite(y)


@_instead_of(jnp.floor_divide, _is_exact)
def floor_divide(x: Array, y: Array) -> Array:
    """Return `x / y`, rounded down."""
    return jnp.floor(x / y)


@_instead_of(jnp.remainder, _is_exact)
def remainder(x: Array, y: Array) -> Array:
    """Return the remainder that has the sign of `y`."""
    return x - jnp.floor(x / y) * y


@_instead_of(jnp.fmod, _is_exact)
def fmod(x: Array, y: Array) -> Array:
    """Return the remainder that has the sign of `x`."""
    return jnp.copysign(x - jnp.trunc(x / y) * y, x)


def rsqrt(x: Array) -> Array:
    """Return `1 / sqrt(x)`, in two steps that XLA does not merge into its slower one."""
    return 1 / materialized(jnp.sqrt(x)) if _worth_it(x) else lax.rsqrt(x)


def tan(x: Array) -> Array:
    """Return the tangent."""
    return sin(x) / cos(x) if _worth_it(x) else jnp.tan(x)


def _angle(y: Array, x: Array) -> Array:
    # Bounds far beyond float32's range give zeros and infinities their limits.
    low = jnp.minimum(jnp.minimum(jnp.abs(x), jnp.abs(y)), 1e300)
    high = jnp.clip(jnp.maximum(jnp.abs(x), jnp.abs(y)), 1e-300, 1e300)
    is_steep = low > math.tan(math.pi / 8) * high
    near = jnp.where(is_steep, low - high, low) / jnp.where(is_steep, low + high, high)
    series = jnp.full_like(near, _TAYLOR[-1])
    for term in _TAYLOR[-2::-1]:
        series = series * (near * near) + term
    angle = near * series + jnp.where(is_steep, math.pi / 4, 0)
    angle = jnp.where(jnp.abs(y) > jnp.abs(x), math.pi / 2 - angle, angle)
    return jnp.copysign(jnp.where(jnp.signbit(x), math.pi - angle, angle), y)


arctan2 = _instead_of(jnp.arctan2)(_angle)
arctan = _instead_of(jnp.arctan)(lambda x: _angle(x, jnp.ones_like(x)))
arcsin = _instead_of(jnp.arcsin)(lambda x: _angle(x, jnp.sqrt(1 - x * x)))
arccos = _instead_of(jnp.arccos)(lambda x: _angle(jnp.sqrt(1 - x * x), x))
