"""Convolutions that the CPU does best as simpler ones. The rest go to `convolution`."""

import operator
from functools import reduce
from itertools import chain

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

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


def convolve_transposed(
    x: Array,
    weight: Array,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int = 1,
    bias: Array | None = None,
) -> Array:
    """See `convolution.convolve_transposed`."""
    if platform() == "cpu" and groups == max(dilation) == 1 and x.size and weight.size:
        return _by_phase(x, weight, stride, padding, bias)
    return convolution.convolve_transposed(x, weight, stride, padding, dilation, groups, bias)


def _by_phase(
    x: Array, weight: Array, stride: Sizes, padding: Padding, bias: Array | None
) -> Array:
    """Give each place within a stride its own channels, so that no tap meets an inserted zero."""
    (inputs, outputs, *window), rank = weight.shape, len(stride)
    taps = [-(-size // step) for size, step in zip(window, stride, strict=True)]
    spare = [-size % step for size, step in zip(window, stride, strict=True)]
    weight = jnp.pad(weight, [(0, 0), (0, 0), *((0, each) for each in spare)])
    weight = weight.reshape(inputs, outputs, *chain(*zip(taps, stride, strict=True)))
    tap_axes, phase_axes = range(2, weight.ndim, 2), range(3, weight.ndim, 2)
    weight = jnp.flip(weight, tap_axes).transpose(*phase_axes, 1, 0, *tap_axes)
    crops = np.add(padding, [(0, each) for each in spare])
    strides, places = np.divmod(crops, np.reshape(stride, (-1, 1)))
    # Padded inside the convolution, its weight's gradient takes XLA a hundred times as long.
    x = _padded(channels_last(x), np.reshape(taps, (-1, 1)) - 1 - strides)
    x = channels_first(materialized(x))
    ones = (1,) * rank
    y = channels_last(convolve(x, weight.reshape(-1, inputs, *taps), ones, ((0, 0),) * rank, ones))
    space = [size * step for size, step in zip(y.shape[1:-1], stride, strict=True)]
    y = y.reshape(*y.shape[:-1], *stride, outputs)
    y = jnp.moveaxis(y, range(rank + 1, y.ndim - 1), tap_axes).reshape(len(x), *space, outputs)
    return channels_first(add_bias(_padded(y, -places), bias))


def _padded(x: Array, amounts: np.ndarray) -> Array:
    """Pad or crop both ends of each spatial axis of ``(batch, *space, channels)``."""
    edges = [(low, high, 0) for low, high in amounts.tolist()]
    return lax.pad(x, np.zeros((), x.dtype), [(0, 0, 0), *edges, (0, 0, 0)])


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
