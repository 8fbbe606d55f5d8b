"""The transpose of a convolution, which spreads each place over a window."""

from functools import reduce
from itertools import chain

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cellnet.kernels.convolution import convolve
from cellnet.kernels.convolution_forms import MOST_UNROLLED_TAPS
from cellnet.kernels.layout import channels_first, channels_last, widened
from cellnet.kernels.reduction import add_bias
from cellnet.kernels.target import materialized, platform
from cellnet.kernels.windows import Padding, Sizes, Window


def convolve_transposed(
    x: Array,
    weight: Array,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int = 1,
    bias: Array | None = None,
) -> Array:
    """Spread ``(batch, in, *space)`` through ``(in, out / groups, *window)``; add ``(out,)``.

    An axis grows to ``(size - 1) * stride + (window - 1) * dilation + 1 - low - high``, so
    PyTorch's ``output_padding`` is subtracted from ``high``, which may be negative.
    """
    if platform() == "cpu" and groups == max(dilation) == 1 and x.size and weight.size:
        is_deep = x.ndim == 5 and stride[0] < weight.shape[2] <= MOST_UNROLLED_TAPS
        return (_by_plane if is_deep else _by_phase)(x, weight, stride, padding, bias)
    spans = Window(weight.shape[2:], stride, padding, dilation).spans
    axes = zip(x.shape[2:], stride, spans, padding, strict=True)
    space = [(n - 1) * step + span - sum(pads) for n, step, span, pads in axes]
    _, transposed = jax.vjp(
        lambda y: convolve(y, weight, stride, padding, dilation, groups),
        jnp.zeros_like(x, shape=(x.shape[0], weight.shape[1] * groups, *space)),
    )
    return channels_first(add_bias(channels_last(*transposed(x)), bias))


def _by_plane(
    x: Array, weight: Array, stride: Sizes, padding: Padding, bias: Array | None
) -> Array:
    """Make depth part of the batch and its taps more outputs, which are then shifted and added."""
    taps, (low, high) = weight.shape[2], padding[0]
    planes = channels_first(channels_last(widened(x)).reshape(-1, *x.shape[3:], x.shape[1]))
    weight = jnp.moveaxis(widened(weight), 2, 1).reshape(len(weight), -1, *weight.shape[3:])
    y = channels_last(_by_phase(planes, weight, stride[1:], padding[1:], None))
    parts = jnp.split(y.reshape(len(x), x.shape[2], *y.shape[1:]), taps, -1)
    zero, kept = np.zeros((), y.dtype), (0, 0, 0)
    shifted = [
        lax.pad(part, zero, [kept, (tap - low, taps - 1 - tap - high, stride[0] - 1), *[kept] * 3])
        for tap, part in enumerate(parts)
    ]
    return channels_first(add_bias(reduce(jnp.add, shifted), bias).astype(x.dtype))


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
