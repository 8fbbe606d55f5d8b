import re

import jax
import numpy as np
import pytest

from cellnet.core.jax_internals import lower
from cellnet.kernels.dense import linear
from cellnet.kernels.rewrites import CPU_REWRITES
from cellnet.kernels.target import CPU_COMPILER_OPTIONS
from tests.kernels.oracle import assert_keeps_dtype, assert_matches, assert_transforms_match, normal


def plain(x, weight, bias):
    return x @ weight.T + bias


@pytest.mark.parametrize(
    ("shape", "outputs"), [((3,), 4), ((0, 3), 4), ((16, 32, 3), 64), ((128, 3), 2)]
)
def test_linear(shape, outputs):
    shapes = shape, (outputs, 3), (outputs,)
    assert_matches(linear, plain, *normal(*shapes))
    assert_keeps_dtype(linear, *shapes)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(128, 3, 4), (2, 130, 130)])
def test_transforms(rows, inputs, outputs):
    assert_transforms_match(linear, plain, *normal((rows, inputs), (outputs, inputs), (outputs,)))


def test_a_large_weight_is_updated_without_a_copy():
    def step(weights, x):
        gradients = jax.grad(lambda w: linear(linear(x, w[0]), w[1]).sum() ** 2)(weights)
        return [weight - gradient for weight, gradient in zip(weights, gradients, strict=True)]

    x, *weights = normal((8, 256), (256, 256), (256, 256), dtype=np.float32)
    traced = jax.jit(step, donate_argnums=0).trace(weights, x)
    program = lower(traced, CPU_REWRITES).compile(CPU_COMPILER_OPTIONS)
    assert not re.search(r"f32\[256,256\]\S* copy\(%weights", program.as_text())


@pytest.mark.parametrize("dtype", [np.float16, jax.numpy.bfloat16])
def test_a_narrow_bias_gets_its_whole_gradient_under_plain_jax(dtype):
    x, weight = np.full((8192, 8), 0.37, dtype), np.eye(8, dtype=dtype)
    gradient = jax.grad(lambda bias, x: (linear(x, weight, bias) * x).sum())
    found = jax.jit(gradient)(np.zeros(8, dtype), x)
    np.testing.assert_array_equal(found, x[0] * dtype(8192), strict=True)
