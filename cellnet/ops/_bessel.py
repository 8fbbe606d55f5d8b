"""The Bessel functions of orders 0 and 1 that JAX lacks. Integers are computed in float32.

All come from `K` of a complex argument, as `K0(-ix) = (iJ0 - Y0) pi / 2` and
`K1(-ix) = -(J1 + iY1) pi / 2`: by its power series near zero, and beyond by a polynomial in
`1 / x` that interpolates an integral.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from cellnet.core.dispatch import Operand, op
from cellnet.kernels import trigonometry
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
_STEP, _NODES, _DEGREE = 0.25, 26, 32


def _polynomial(x: jax.Array, terms: Iterable[float]) -> jax.Array:
    return functools.reduce(lambda y, term: y * x + float(term), [*terms][::-1], x * 0)


def _series(square: jax.Array, factors: np.ndarray) -> jax.Array:
    """Sum `factors[k] * (square / 4) ** k / k! ** 2`."""
    return _polynomial(square / 4, (f / math.factorial(k) ** 2 for k, f in enumerate(factors)))


def _k_near(order: int, x: jax.Array, square: jax.Array) -> jax.Array:
    """Return `K(x)`, or `-Y(x) pi / 2` if `square` is `-x * x`."""
    k = np.arange(_TERMS)
    digamma = np.cumsum([-np.euler_gamma, *1 / k[1:]])
    plain, logarithmic = (1 - 2 * k * digamma, -2 * k) if order else (digamma, np.ones(_TERMS))
    return (_series(square, plain) - jnp.log(x / 2) * _series(square, logarithmic)) / x**order


def _k_far_scaled(order: int, x: jax.Array, turn: complex, part: Any = np.real) -> jax.Array:
    """Return a part of `exp(z) * K(z)` at `z = turn * x`."""
    t = np.arange(_NODES) * _STEP
    weights = np.where(t, 2, 1) * _STEP * np.exp(-t * t) * t ** (2 * order)

    def integral(at: np.ndarray) -> Any:  # times the root of x, by the trapezoid rule
        roots = np.sqrt(2 * turn + np.outer((at + 1) / (2 * _NEAR), t * t))
        return part((roots / turn if order else 1 / roots) @ weights)

    terms = chebyshev.chebtrim(
        chebyshev.chebinterpolate(integral, _DEGREE), np.finfo(x.dtype).eps / 8
    )
    return _polynomial(2 * _NEAR / x - 1, chebyshev.cheb2poly(terms)) / jnp.sqrt(x)


def _ranges(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return `x` for each method, with a harmless number where that method does not apply."""
    return jnp.where((x > 0) & (x < _NEAR), x, 1), jnp.where((x < _NEAR) | jnp.isinf(x), _NEAR, x)


def _joined(x: jax.Array, at_zero: float, near: jax.Array, far: jax.Array) -> jax.Array:
    cases = [x < 0, x == 0, x < _NEAR, jnp.isinf(x)]
    return jnp.select(cases, [jnp.nan, at_zero, near, 0], far)


def _k(order: int, scaled: bool, x: jax.Array) -> jax.Array:
    near, far = _ranges(x)
    small, large = _k_near(order, near, near * near), _k_far_scaled(order, far, 1)
    both = (small * jnp.exp(near), large) if scaled else (small, large * jnp.exp(-far))
    return _joined(x, math.inf, *both)


def _j_and_y_far(order: int, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    a, b = (_k_far_scaled(order, x, -1j, part) * (2 / math.pi) for part in (np.real, np.imag))
    sin, cos = trigonometry.sin(x), trigonometry.cos(x)
    real, imaginary = a * cos - b * sin, a * sin + b * cos
    return (-real, -imaginary) if order else (imaginary, -real)


def _y(order: int, x: jax.Array) -> jax.Array:
    near, far = _ranges(x)
    small = _k_near(order, near, -near * near) * (-2 / math.pi)
    return _joined(x, -math.inf, small, _j_and_y_far(order, far)[1])


def _j(order: int, x: jax.Array) -> jax.Array:
    size = jnp.abs(x)
    near = jnp.where(size < _NEAR, x, 0)  # its own series, which is smooth at zero
    small = (near / 2) ** order * _series(-near * near, 1 / np.arange(1, _TERMS + 1) ** order)
    large = jnp.sign(x) ** order * _j_and_y_far(order, _ranges(size)[1])[0]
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
