"""The Bessel functions of orders 0 and 1 that JAX lacks. Integers are computed in float32.

All come from `K` of a complex argument, as `K0(-ix) = (iJ0 - Y0) pi / 2` and
`K1(-ix) = -(J1 + iY1) pi / 2`: by its power series near zero, and by an integral beyond.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.ops._special import computed_wide

__all__ = [
    "bessel_j0",
    "bessel_j1",
    "bessel_k0",
    "bessel_k0e",
    "bessel_k1",
    "bessel_k1e",
    "bessel_y0",
    "bessel_y1",
]

# With these, both methods are as exact as float64 where they meet.
_NEAR = 2
_TERMS = 14
_STEP, _NODES = 0.25, 26


def _series(square: jax.Array, factors: np.ndarray) -> jax.Array:
    """Sum `factors[k] * (square / 4) ** k / k! ** 2`."""
    terms = [float(factor) / math.factorial(k) ** 2 for k, factor in enumerate(factors)]
    return functools.reduce(lambda y, term: y * square / 4 + term, terms[::-1], square * 0)


def _k_near(order: int, z: jax.Array) -> jax.Array:
    k = np.arange(_TERMS)
    digamma = np.cumsum([-np.euler_gamma, *1 / k[1:]])
    plain, logarithmic = (1 - 2 * k * digamma, -2 * k) if order else (digamma, np.ones(_TERMS))
    return (_series(z * z, plain) - jnp.log(z / 2) * _series(z * z, logarithmic)) / z**order


def _k_far_scaled(order: int, z: jax.Array) -> jax.Array:
    """Return `exp(z) * K(z)`, by the trapezoid rule over a Gaussian."""
    t = np.arange(_NODES) * _STEP
    weights = np.where(t, 2, 1) * _STEP * np.exp(-t * t) * t ** (2 * order)
    roots = jnp.sqrt(2 * z[..., None] + jnp.asarray(t * t, z.dtype))
    return (jnp.asarray(weights, z.dtype) * (roots / z[..., None] if order else 1 / roots)).sum(-1)


def _ranges(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return `x` for each method, with a harmless number where that method does not apply."""
    return jnp.where((x > 0) & (x < _NEAR), x, 1), jnp.where((x < _NEAR) | jnp.isinf(x), _NEAR, x)


def _joined(x: jax.Array, at_zero: float, near: jax.Array, far: jax.Array) -> jax.Array:
    cases = [x < 0, x == 0, x < _NEAR, jnp.isinf(x)]
    return jnp.select(cases, [jnp.nan, at_zero, near, 0], far)


def _k(order: int, scaled: bool, x: jax.Array) -> jax.Array:
    near, far = _ranges(x)
    small, large = _k_near(order, near), _k_far_scaled(order, far)
    both = (small * jnp.exp(near), large) if scaled else (small, large * jnp.exp(-far))
    return _joined(x, math.inf, *both)


def _as_hankel(order: int, k: jax.Array) -> jax.Array:
    """Turn `K(-ix)` into `J(x) + iY(x)`."""
    return k * (2 / math.pi * (-1 if order else -1j))


def _hankel_far(order: int, x: jax.Array) -> jax.Array:
    return _as_hankel(order, jnp.exp(1j * x) * _k_far_scaled(order, -1j * x))


def _y(order: int, x: jax.Array) -> jax.Array:
    near, far = _ranges(x)
    small = _as_hankel(order, _k_near(order, -1j * near))
    return _joined(x, -math.inf, small.imag, _hankel_far(order, far).imag)


def _j(order: int, x: jax.Array) -> jax.Array:
    size = jnp.abs(x)
    near = jnp.where(size < _NEAR, x, 0)  # its own series, which is smooth at zero
    small = (near / 2) ** order * _series(-near * near, 1 / np.arange(1, _TERMS + 1) ** order)
    large = jnp.sign(x) ** order * _hankel_far(order, _ranges(size)[1]).real
    return jnp.select([size < _NEAR, jnp.isinf(x)], [small, 0], large)


@op
def bessel_j0(x: Operand) -> jax.Array:
    """Return the Bessel function of the first kind, of order 0."""
    return computed_wide(functools.partial(_j, 0), x)


@op
def bessel_j1(x: Operand) -> jax.Array:
    """Return the Bessel function of the first kind, of order 1."""
    return computed_wide(functools.partial(_j, 1), x)


@op
def bessel_y0(x: Operand) -> jax.Array:
    """Return the Bessel function of the second kind, of order 0."""
    return computed_wide(functools.partial(_y, 0), x)


@op
def bessel_y1(x: Operand) -> jax.Array:
    """Return the Bessel function of the second kind, of order 1."""
    return computed_wide(functools.partial(_y, 1), x)


@op
def bessel_k0(x: Operand) -> jax.Array:
    """Return the modified Bessel function of the second kind, of order 0."""
    return computed_wide(functools.partial(_k, 0, False), x)


@op
def bessel_k0e(x: Operand) -> jax.Array:
    """Return `exp(x) * bessel_k0(x)`."""
    return computed_wide(functools.partial(_k, 0, True), x)


@op
def bessel_k1(x: Operand) -> jax.Array:
    """Return the modified Bessel function of the second kind, of order 1."""
    return computed_wide(functools.partial(_k, 1, False), x)


@op
def bessel_k1e(x: Operand) -> jax.Array:
    """Return `exp(x) * bessel_k1(x)`."""
    return computed_wide(functools.partial(_k, 1, True), x)
