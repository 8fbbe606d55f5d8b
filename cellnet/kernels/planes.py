"""Convolutions that the CPU does best one plane at a time. The rest go to `convolution`."""

import operator
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from cellnet.kernels import convolution
from cellnet.kernels.layout import channels_first, channels_last, widened
from cellnet.kernels.reduction import VECTOR_LANES, add_bias, spread
from cellnet.kernels.target import materialized, platform
from cellnet.kernels.windows import Padding, Sizes, Window


def convolve(
    x: Array,
    weight: Array,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int = 1,
    bias: Array | None = None,
) -> Array:
    """See `convolution.convolve`."""
    window = Window(weight.shape[2:], stride, padding, dilation)
    if platform() == "cpu" and 0 not in (x.size, weight.size, *window.counts(x.shape[2:])):
        if x.ndim == 5 and groups == 1 and window.shape[0] <= convolution.MOST_UNROLLED_TAPS:
            return _by_depth(x, weight, window, bias)
        if (
            len(weight) == x.shape[1] == groups > 1
            and window.size <= convolution.MOST_UNROLLED_TAPS
            and stride[-1] == 1
            and window.counts(x.shape[2:])[-1] >= max(groups, 2 * VECTOR_LANES)
        ):
            return _by_channel(x, weight, window, bias)
    return convolution.convolve(x, weight, stride, padding, dilation, groups, bias)


def convolve_transposed(x: Array, weight: Array, *options: Any, bias: Array | None = None) -> Array:
    """See `convolution.convolve_transposed`."""
    if platform() != "cpu" or x.ndim != 5:
        return convolution.convolve_transposed(x, weight, *options, bias=bias)
    shape = jax.eval_shape(lambda: convolution.convolve_transposed(x, weight, *options)).shape
    _, spread_out = jax.vjp(lambda y: convolve(y, weight, *options), jnp.zeros_like(x, shape=shape))
    return channels_first(add_bias(channels_last(*spread_out(x)), bias))


def _by_depth(x: Array, weight: Array, window: Window, bias: Array | None) -> Array:
    """Make depth part of the batch and its taps more channels: XLA's 3-d loop is 6 times slower."""
    planes = jnp.concatenate(window.along({0}).taps(channels_last(x)), -1)
    y = convolution.convolve(
        channels_first(planes.reshape(-1, *planes.shape[2:])),
        jnp.moveaxis(weight, 2, 1).reshape(len(weight), -1, *window.shape[1:]),
        window.stride[1:],
        window.padding[1:],
        window.dilation[1:],
        bias=bias,
    )
    return channels_first(channels_last(y).reshape(len(x), -1, *y.shape[2:], len(weight)))


def _by_channel(x: Array, weight: Array, window: Window, bias: Array | None) -> Array:
    """Do a depthwise one on rows that are longer than the channels are many, with no transpose."""
    shape = (*x.shape[:2], *window.counts(x.shape[2:]))

    def per_channel(values: Array) -> Array:
        return spread(values.reshape(-1, *[1] * len(window.shape)), shape)

    taps = window.taps(widened(x).reshape(-1, *x.shape[2:], 1))
    factors = jnp.unstack(materialized(widened(weight).reshape(len(weight), -1).T))
    terms = [tap.reshape(shape) * per_channel(w) for tap, w in zip(taps, factors, strict=True)]
    terms += [] if bias is None else [per_channel(widened(bias))]
    return materialized(reduce(operator.add, terms)).astype(x.dtype)
