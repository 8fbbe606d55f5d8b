"""Remainders, tangents and angles of many float32 elements, against NumPy in float64."""

import jax.numpy as jnp
import numpy as np
import pytest

from cellnet.kernels import elementary
from cellnet.kernels.reduction import FEWEST_FOLDED_ELEMENTS
from tests.kernels.oracle import assert_matches, run

EDGES = np.array([0.0, -0.0, 1, -1, 0.1, -3, 1e-30, 3e38, np.inf, -np.inf, np.nan], np.float32)


def operands(*, edges):
    rng = np.random.default_rng(0)
    x, y = rng.choice([-1, 1], (2, FEWEST_FOLDED_ELEMENTS)).astype(np.float32)
    x, y = (sign * np.exp(rng.uniform(-8, 8, sign.shape), dtype=np.float32) for sign in (x, y))
    x[:4096] = y[:4096] * rng.integers(-99, 99, 4096)  # on and beside the steps
    if edges:
        x[: EDGES.size**2], y[: EDGES.size**2] = np.reshape(np.meshgrid(EDGES, EDGES), (2, -1))
    return x, y


@pytest.mark.parametrize("edges", [False, True])
@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
def test_remainders_are_exact(name, edges):
    x, y = operands(edges=edges)
    if edges:  # the library's own function takes over
        expected = run(getattr(jnp, name), x, y)
    else:
        expected = getattr(np, name)(x.astype(float), y.astype(float)).astype(np.float32)
    np.testing.assert_array_equal(run(getattr(elementary, name), x, y), expected)


@pytest.mark.parametrize("name", ["arctan2", "arctan", "arcsin", "arccos"])
def test_angles_are_within_one_rounding(name):
    arguments = operands(edges=True)[: 1 + (name == "arctan2")]
    with np.errstate(invalid="ignore", under="ignore"):
        expected = getattr(np, name)(*(x.astype(float) for x in arguments)).astype(np.float32)
    found = run(getattr(elementary, name), *arguments)
    np.testing.assert_allclose(found, expected, rtol=1.2e-7, atol=1e-37)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


def test_tangents_and_roots_are_within_three_roundings():
    x, _ = operands(edges=False)
    x = x[x != 0].repeat(2)
    np.testing.assert_allclose(run(elementary.rsqrt, abs(x)), abs(x.astype(float)) ** -0.5, 2e-7)
    np.testing.assert_allclose(run(elementary.tan, x), np.tan(x.astype(float)), rtol=2e-7)


@pytest.mark.parametrize("name", ["remainder", "arctan2"])
def test_gradients(name):
    x, y = operands(edges=False)
    assert_matches(getattr(elementary, name), getattr(jnp, name), x, y[:1], tolerance=1e-4)
