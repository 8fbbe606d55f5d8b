"""Sine and cosine. XLA's CPU backend calls the C library for each element; this vectorizes."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.reduction import FEWEST_FOLDED_ELEMENTS
from cellnet.kernels.target import platform

# Pi in two parts. The first has 33 bits, so its products up to `_LARGEST` are exact.
_PI_HEAD, _PI_TAIL = 3.1415926534682512, 1.2154201013012384e-10
_LARGEST = 2.0**20
_TAYLOR = [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)]  # within 1e-9 up to pi / 2


def sin(x: Array) -> Array:
    """Return the sine."""
    return _wave(x, False) if _worth_it(x) else jnp.sin(x)


def cos(x: Array) -> Array:
    """Return the cosine."""
    return _wave(x, True) if _worth_it(x) else jnp.cos(x)


def _worth_it(x: Array) -> bool:
    return platform() == "cpu" and x.dtype == jnp.float32 and x.size >= FEWEST_FOLDED_ELEMENTS


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _wave(x: Array, cosine: bool) -> Array:
    def polynomial(x: Array) -> Array:
        wide = x.astype(jnp.float64)
        turns = jnp.floor(wide * (1 / math.pi) + (1 if cosine else 0.5))
        zero = turns - 0.5 if cosine else turns
        near = wide - zero * _PI_HEAD - zero * _PI_TAIL
        series = jnp.full_like(near, _TAYLOR[-1])
        for term in _TAYLOR[-2::-1]:
            series = series * (near * near) + term
        value = (near * series).astype(x.dtype)
        return jnp.where(turns.astype(jnp.int32) & 1, -value, value)

    moderate = (jnp.abs(x) < _LARGEST).all()
    return jnp.asarray(lax.cond(moderate, polynomial, jnp.cos if cosine else jnp.sin, x))


@_wave.defjvp
def _wave_jvp(cosine: bool, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    slope = _wave(*primals, not cosine)
    return _wave(*primals, cosine), (-slope if cosine else slope) * tangents[0]
