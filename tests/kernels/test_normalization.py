import numpy as np
import pytest

from cellnet.kernels.normalization import batch_norm_inference, batch_norm_training, layer_norm
from cellnet.kernels.target import ALONE, traced_as
from tests.kernels.oracle import (
    assert_close,
    assert_keeps_dtype,
    assert_matches,
    assert_transforms_match,
    normal,
    run,
)


def plain_inference(x, scale, shift, mean, variance):
    scale, shift, mean, variance = (
        v.reshape(-1, *[1] * (x.ndim - 2)) for v in (scale, shift, mean, variance)
    )
    return (x - mean) / (variance + 1e-5) ** 0.5 * scale + shift


def plain_training(x, scale, shift):
    axes = (0, *range(2, x.ndim))
    return plain_inference(x, scale, shift, x.mean(axes), x.var(axes)), x.mean(axes), x.var(axes)


def training(x, scale, shift):
    return batch_norm_training(x, scale, shift, 1e-5)


@pytest.mark.parametrize("shape", [(5, 3), (3, 2, 4, 5), (6, 16, 20, 19)])
def test_batch_norm_training(shape):
    assert_matches(training, plain_training, *normal(shape, shape[1:2], shape[1:2]))


@pytest.mark.parametrize("shape", [(3, 2, 4, 5), (6, 16, 20, 19)])
def test_batch_norm_alone(shape):
    arguments = normal(shape, shape[1:2], shape[1:2])
    with traced_as(ALONE, True):
        assert_matches(training, plain_training, *arguments)


def test_batch_norm_transforms():
    assert_transforms_match(training, plain_training, *normal((1024, 32), (32,), (32,)))


@pytest.mark.parametrize("batch", [0, 3])
def test_batch_norm_inference(batch):
    *arguments, deviation = normal((batch, 2, 4), *[(2,)] * 4)
    assert_matches(
        lambda *a: batch_norm_inference(*a, 1e-5), plain_inference, *arguments, deviation**2
    )


@pytest.mark.parametrize(
    ("shape", "begin"), [((3, 5), -1), ((2, 3, 4), 1), ((8, 64, 64), -1), ((0, 4), -1)]
)
def test_layer_norm(shape, begin):
    axes = tuple(range(len(shape))[begin:])

    def formula(x, scale, shift):
        return (x - x.mean(axes, keepdims=True)) / (
            x.var(axes, keepdims=True) + 1e-5
        ) ** 0.5 * scale + shift

    assert_matches(
        lambda *a: layer_norm(*a, 1e-5, begin),
        formula,
        *normal(shape, shape[begin:], shape[begin:]),
    )


def test_a_large_mean_leaves_the_variance_accurate():
    x, scale, shift = normal((64, 4, 16, 16), (4,), (4,), dtype=np.float32)
    x += 1e4
    _, _, variance = run(training, x, scale, shift)
    np.testing.assert_allclose(variance, x.astype(float).var((0, 2, 3)), 1e-4)


def test_half_precision_statistics_do_not_overflow():
    x = np.float16([[300], [-300]] * 500)
    y, mean, variance = run(training, x, np.ones(1, np.float16), np.zeros(1, np.float16))
    assert_close((y, mean, variance), (np.sign(x), np.float32([0]), np.float32([9e4])), 1e-3)


def test_dtype_is_kept():
    assert_keeps_dtype(lambda *a: training(*a)[0], (64, 8, 64), (8,), (8,))
    assert_keeps_dtype(lambda *a: batch_norm_inference(*a, 1e-5), (64, 8, 64), *[(8,)] * 4)
    assert_keeps_dtype(lambda *a: layer_norm(*a, 1e-5), (64, 8, 64), (64,), (64,))
