"""Batch, layer and group normalization: ``(x - mean) / sqrt(variance + epsilon) * scale + shift``.

Variances are taken about the mean, so a large mean costs no accuracy, and 16-bit inputs are
normalized in float32. Batch norm works channel-last, as convolution does on the CPU, so that the
transposes between the two cancel in a graph.
"""

import math

from jax import Array, lax

from cellnet.kernels.layout import channels_first, channels_last, widened
from cellnet.kernels.reduction import Axes, average
from cellnet.kernels.target import is_alone, materialized


def batch_norm_training(
    x: Array, scale: Array, shift: Array, epsilon: Array | float
) -> tuple[Array, Array, Array]:
    """Normalize each channel of ``(batch, channels, *space)`` by its own statistics.

    Returns:
        The output, and the mean and biased variance, which are at least float32.
    """
    axes: Axes
    alone = is_alone() and x.ndim > 2
    if alone:
        wide, axes = widened(x.reshape(*x.shape[:2], -1)), (0, 2)
    else:
        wide, axes = widened(channels_last(x)), tuple(range(x.ndim - 1))
    mean = average(wide, axes)
    # The mean's gradient flows through `drift`, which is zero and one number per channel. That
    # leaves two sums over the batch in the backward pass, where the plain formula has four.
    centre = lax.stop_gradient(mean)
    centred, drift = wide - centre, mean - centre
    variance = average(centred * centred, axes) - drift * drift
    scale, shift = scale.reshape(mean.shape), shift.reshape(mean.shape)
    y = _rescale(centred, scale, shift, drift, variance, epsilon).astype(x.dtype)
    return y.reshape(x.shape) if alone else channels_first(y), mean.ravel(), variance.ravel()


def batch_norm_inference(
    x: Array, scale: Array, shift: Array, mean: Array, variance: Array, epsilon: Array | float
) -> Array:
    """Normalize each channel of ``(batch, channels, *space)`` by the given statistics."""
    wide = widened(channels_last(x))
    centred = wide - mean
    y = _rescale(centred, scale, shift, 0, widened(variance), epsilon)
    return channels_first(y).astype(x.dtype)


def _rescale(
    x: Array,
    scale: Array,
    shift: Array,
    mean: Array | float,
    variance: Array,
    epsilon: Array | float,
) -> Array:
    gain = scale * lax.rsqrt(variance + epsilon)
    return x * gain + (shift - mean * gain)


def layer_norm(
    x: Array, scale: Array, shift: Array, epsilon: Array | float, begin_axis: int = -1
) -> Array:
    """Normalize the axes from ``begin_axis`` on; ``scale`` and ``shift`` broadcast to ``x``."""
    normal, _, _ = _standardized(x, tuple(range(begin_axis % x.ndim, x.ndim)), epsilon)
    return (normal * scale + shift).astype(x.dtype)


def group_norm(
    x: Array, scale: Array, shift: Array, epsilon: Array | float, groups: int
) -> tuple[Array, Array, Array]:
    """Normalize each group of channels of each example of ``(batch, channels, *space)``.

    Returns:
        The output, and the mean and biased variance, of shape ``(batch, groups)``.
    """
    planes = (*x.shape[:2], math.prod(x.shape[2:]))
    grouped = x.reshape(x.shape[0], groups, math.prod(planes[1:]) // groups)
    normal, mean, variance = _standardized(grouped, (2,), epsilon)
    y = normal.reshape(planes) * scale[:, None] + shift[:, None]
    return y.reshape(x.shape).astype(x.dtype), mean[..., 0], variance[..., 0]


def _standardized(x: Array, axes: Axes, epsilon: Array | float) -> tuple[Array, Array, Array]:
    wide = materialized(widened(x))
    mean = average(wide, axes)
    centred = wide - mean
    variance = average(centred * centred, axes)
    return centred * lax.rsqrt(variance + epsilon), mean, variance
