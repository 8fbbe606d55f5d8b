"""Compares a kernel with its plain formula: values, gradients, tangents and second order."""

import jax
import numpy as np

from cellnet.core.jax_internals import lower
from cellnet.kernels.rewrites import CPU_REWRITES
from cellnet.kernels.target import CPU_COMPILER_OPTIONS, TARGET


def normal(*shapes, dtype=np.float64):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


def run(function, *arguments, target="cpu", rewrites=CPU_REWRITES):
    token = TARGET.set(target)
    try:
        with jax.enable_x64(True):
            lowered = lower(jax.jit(lambda *a: function(*a)).trace(*arguments), rewrites)
            return jax.device_get(lowered.compile(CPU_COMPILER_OPTIONS)(*arguments))
    finally:
        TARGET.reset(token)


def like(tree):
    rng = np.random.default_rng(1)
    return jax.tree.map(lambda x: rng.standard_normal(x.shape).astype(x.dtype), tree)


def with_gradients(function):
    def both(*arguments):
        result, pull = jax.vjp(function, *arguments)
        return result, pull(like(result))

    return both


def assert_close(actual, expected, tolerance=1e-9):
    def check(a, b):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a.astype(float), b.astype(float), tolerance, tolerance)

    jax.tree.map(check, actual, expected)


def assert_matches(kernel, formula, *arguments, target="cpu", tolerance=1e-9):
    actual = run(with_gradients(kernel), *arguments, target=target)
    assert_close(actual, run(with_gradients(formula), *arguments, rewrites={}), tolerance)


def assert_transforms_match(kernel, formula, *arguments):
    """Check second-order gradients, forward mode and vmap over every argument."""

    def transformed(function):
        return lambda *a: (
            with_gradients(with_gradients(function))(*a),
            jax.jvp(function, a, like(a)),
            jax.vmap(function)(*(jax.numpy.stack([x, x / 2]) for x in a)),
        )

    expected = run(transformed(formula), *arguments, rewrites={})
    assert_close(run(transformed(kernel), *arguments), expected)


def assert_keeps_dtype(kernel, *shapes):
    for dtype in (np.float16, jax.numpy.bfloat16, np.float32):
        with jax.enable_x64(True):
            arguments = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
            traced = jax.jit(with_gradients(kernel)).trace(*arguments)
        assert {leaf.dtype for leaf in jax.tree.leaves(traced.out_info)} == {np.dtype(dtype)}
        assert "f64[" not in str(traced.jaxpr).replace("f64[]", "")
