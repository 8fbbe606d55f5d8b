import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cellnet as cn
from cellnet.core.jax_internals import lower
from cellnet.kernels.rewrites import CPU_REWRITES
from tests.kernels.oracle import assert_matches, normal, run


def is_rewritten(function, *arguments):
    with jax.enable_x64(True):
        traced = jax.jit(function).trace(*arguments)
        text = lower(traced, CPU_REWRITES).as_text()
    return "optimization_barrier" in text or "convolution" in text


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((4096, 256), (0,)),
        ((512, 64), (1,)),
        ((197, 199), (1,)),
        ((31, 1061), (1,)),
        ((6, 40, 19, 8), (0, 1, 2)),
        ((64, 32, 16), (0, 2)),
        ((3, 0), (0,)),
    ],
)
def test_sums_and_the_gradients_of_broadcasts(shape, axes):
    def function(x, v):
        return jnp.sum(x * v, axes)

    kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    assert_matches(function, function, *normal(shape, kept))


def test_every_reduction_and_dtype():
    (x,) = normal((64, 1024))
    holed = np.where(x > 3.3, np.nan, x)
    cases = [
        ("max", holed),
        ("min", holed.astype(np.float16)),
        ("prod", 1 + x / 100),
        ("all", x < 3.3),
        ("any", x > 3.3),
        ("sum", (x * 2**40).astype(np.int64)),
        ("max", (x * 30).astype(np.int8)),
    ]

    def function(*arrays):
        return [getattr(jnp, name)(a, 1) for (name, _), a in zip(cases, arrays, strict=True)]

    arrays = [array for _, array in cases]
    assert is_rewritten(function, *arrays)
    for (name, array), actual in zip(cases, run(function, *arrays), strict=True):
        np.testing.assert_allclose(actual, getattr(np, name)(array, 1), 1e-12, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_the_gradient_of_a_narrow_broadcast_is_rounded_once(dtype):
    x = np.full((2048, 8), 0.37, dtype)
    found = run(jax.grad(lambda v, x: (x * v).sum()), np.ones(8, dtype), x)
    np.testing.assert_array_equal(found, x[0] * dtype(2048), strict=True)


@pytest.mark.parametrize(
    ("formula", "left", "right"),
    [
        ("mk,kn->mn", (32, 128), (128, 512)),
        ("mk,nk->mn", (160, 128), (96, 128)),
        ("mk,nk->mn", (128, 256), (260, 256)),
        ("mk,nk->mn", (3, 130), (130, 130)),
        ("km,kn->mn", (256, 24), (256, 300)),
        ("km,kn->mn", (1024, 300), (1024, 16)),
        ("abm,abn->mn", (8, 20, 5), (8, 20, 7)),
        ("amb,nba->mn", (16, 5, 20), (7, 20, 16)),
        ("abk,kcd->abcd", (4, 8, 128), (128, 8, 64)),
    ],
)
def test_products(formula, left, right):
    def function(a, b):
        return jnp.einsum(formula, a, b)

    arguments = normal(left, right, dtype=np.float32)
    assert is_rewritten(function, *arguments) or formula == "amb,nba->mn"
    np.testing.assert_allclose(run(function, *arguments), np.einsum(formula, *arguments), 0, 5e-4)
    assert_matches(function, function, *arguments, tolerance=5e-4)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.permutations("abm"), st.permutations("abn"), st.sampled_from([np.int32, np.float64]))
def test_products_over_axes_in_any_order(left, right, dtype):
    sizes = {"a": 12, "b": 11, "m": 3, "n": 150}
    shapes = ([sizes[axis] for axis in side] for side in (left, right))
    a, b = ((x * 9).astype(dtype) for x in normal(*shapes))
    summed = [left.index(axis) for axis in "ab"], [right.index(axis) for axis in "ab"]
    actual = run(lambda a, b: jnp.tensordot(a, b, summed), a, b)
    np.testing.assert_allclose(actual, np.tensordot(a, b, summed), 1e-9, strict=True)


def test_a_users_own_op_is_rewritten(monkeypatch):
    monkeypatch.setitem(CPU_REWRITES, jax.lax.reduce_sum_p, lambda x, **_: x.max())
    assert cn.ops.op(lambda x: x.sum())(cn.Tensor([1.0, 2.0, 4.0])).item() == 4
