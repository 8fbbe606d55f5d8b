"""Convolution in one to three spatial dimensions."""

import math
import operator
from functools import reduce

import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.convolution_forms import MOST_UNROLLED_TAPS, lowered
from cellnet.kernels.layout import channels_first, channels_last, widened
from cellnet.kernels.reduction import VECTOR_LANES, add_bias
from cellnet.kernels.target import is_alone, materialized, platform
from cellnet.kernels.windows import Padding, Sizes, Window

SMALLEST_PLANE = 128


def convolve(
    x: Array,
    weight: Array,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int = 1,
    bias: Array | None = None,
) -> Array:
    """Correlate ``(batch, in, *space)`` with ``(out, in / groups, *window)``; add ``(out,)``."""
    window = Window(weight.shape[2:], stride, padding, dilation)
    if platform() != "cpu" or 0 in (x.size, weight.size, *window.counts(x.shape[2:])):
        y = lax.conv_general_dilated(x, weight, stride, padding, None, dilation, None, groups)
        return y if bias is None else y + bias.reshape(-1, *[1] * len(stride))
    if x.ndim == 5 and groups == 1 and window.shape[0] <= MOST_UNROLLED_TAPS:
        return _by_depth(x, weight, window, bias)
    if is_alone() and _suits_rows(x, weight, window, groups):
        return _by_channel(x, weight, window, bias)
    if is_alone() and _suits_planes(x, weight, window, groups):
        return _by_planes(x, weight, window, bias)
    y = lowered(widened(channels_last(x)), widened(weight), window, groups)
    return channels_first(add_bias(y, bias).astype(x.dtype))


def _by_depth(x: Array, weight: Array, window: Window, bias: Array | None) -> Array:
    """Make depth part of the batch and its taps more channels: XLA's 3-d loop is 6 times slower."""
    planes = jnp.concatenate(window.along({0}).taps(channels_last(x)), -1)
    y = convolve(
        channels_first(planes.reshape(-1, *planes.shape[2:])),
        jnp.moveaxis(weight, 2, 1).reshape(len(weight), -1, *window.shape[1:]),
        window.stride[1:],
        window.padding[1:],
        window.dilation[1:],
        bias=bias,
    )
    return channels_first(channels_last(y).reshape(len(x), -1, *y.shape[2:], len(weight)))


def _suits_planes(x: Array, weight: Array, window: Window, groups: int) -> bool:
    """Whether it has one tap, and planes large enough to repay a copy of the weight for each."""
    positions = math.prod(window.counts(x.shape[2:]))
    return window.size == groups == 1 and positions >= max(SMALLEST_PLANE, min(weight.shape[:2]))


def _by_planes(x: Array, weight: Array, window: Window, bias: Array | None) -> Array:
    """Multiply the weight by each image's matrix of planes, with no transpose."""
    (planes,) = window.taps(widened(x).reshape(-1, *x.shape[2:], 1))
    rows = jnp.broadcast_to(widened(weight).reshape(weight.shape[:2]), (len(x), *weight.shape[:2]))
    y = materialized(rows) @ planes.reshape(*x.shape[:2], -1)
    y = y if bias is None else y + bias[:, None]
    return y.reshape(*y.shape[:2], *planes.shape[1:-1]).astype(x.dtype)


def _suits_rows(x: Array, weight: Array, window: Window, groups: int) -> bool:
    """Whether it is depthwise, over rows that are longer than the channels are many."""
    return (
        len(weight) == x.shape[1] == groups > 1
        and window.size <= MOST_UNROLLED_TAPS
        and window.stride[-1] == 1
        and window.counts(x.shape[2:])[-1] >= max(groups, 2 * VECTOR_LANES)
    )


def _by_channel(x: Array, weight: Array, window: Window, bias: Array | None) -> Array:
    """Do a depthwise one along rows, with no transpose."""
    shape = (*x.shape[:2], *window.counts(x.shape[2:]))

    def per_channel(values: Array) -> Array:
        return values.reshape(-1, *[1] * len(window.shape))

    taps = window.taps(widened(x).reshape(-1, *x.shape[2:], 1))
    factors = jnp.unstack(materialized(widened(weight).reshape(len(weight), -1).T))
    terms = [tap.reshape(shape) * per_channel(w) for tap, w in zip(taps, factors, strict=True)]
    terms += [] if bias is None else [per_channel(widened(bias))]
    return materialized(reduce(operator.add, terms)).astype(x.dtype)
