"""Convolution and its transpose. Weights are `(out, in / groups, *window)`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.kernels import convolution, transposed_convolution
from cellnet.kernels.layout import channels_first, channels_last
from cellnet.ops._operands import require_dtype_of, require_images, require_shapes
from cellnet.ops._sliding import PerAxis, Sliding
from cellnet.support.arguments import name_of, per_axis, positive_int

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv3d_transpose",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
]


def _checked(
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    sliding: Sliding,
    groups: int,
    channels: tuple[int, int],
) -> jax.Array:
    """Check the operands for `(in, out)` channels, and return the weight as kernels take it."""
    if len(weight) % groups:
        raise ValueError(f"groups, {groups}, must divide the weight's first size, {len(weight)}.")
    require_images(x, [sliding.rank], channels[0], channels_last=sliding.channels_last)
    require_dtype_of(weight, input=x, bias=bias)
    require_shapes(channels[1:], bias=bias)
    weight = channels_first(weight) if sliding.channels_last else weight
    # The 1-d layers store their weights with an axis of one, as MindSpore's do.
    return weight.reshape(*weight.shape[:2], *sliding.shape)


def _convolve(
    x: Operand, weight: Operand, bias: Operand | None, sliding: Sliding, groups: int
) -> jax.Array:
    inputs = weight.shape[-1 if sliding.channels_last else 1] * groups
    weight = _checked(x, weight, bias, sliding, groups, (inputs, len(weight)))
    x = channels_first(x) if sliding.channels_last else x
    window = sliding.over(x.shape[2:])
    y = convolution.convolve(
        x, weight, window.stride, window.padding, window.dilation, groups, bias
    )
    return channels_last(y) if sliding.channels_last else y


def _convolve_transposed(
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    sliding: Sliding,
    groups: int,
    extra: Sequence[int],
    extra_is_zero: bool = False,
) -> jax.Array:
    """Grow each axis by `extra` more places, which hold the kernel's reach or else zeros."""
    weight = _checked(x, weight, bias, sliding, groups, (len(weight), weight.shape[1] * groups))
    axes = zip(x.shape[2:], sliding.stride, strict=True)
    window = sliding.padded([size * step for size, step in axes])
    padding = []
    for axis, (low, high) in enumerate(window.padding):
        overlap = window.spans[axis] - sliding.stride[axis]
        if sliding.pad_mode != "pad":
            high += min(overlap, 0)
        high -= 0 if extra_is_zero else extra[axis]
        if x.shape[2 + axis] * sliding.stride[axis] + overlap <= low + high:
            raise ValueError(f"padding {sliding.padding} leaves nothing of an input {x.shape}.")
        padding.append((low, high))
    y = transposed_convolution.convolve_transposed(
        x, weight, window.stride, padding, window.dilation, groups, bias
    )
    return jnp.pad(y, [(0, n) for n in (0, 0, *extra)]) if extra_is_zero and any(extra) else y


convolve = op(per_mode=True)(_convolve)
convolve_transposed = op(_convolve_transposed)


def output_padding_of(owner: object, value: PerAxis, sliding: Sliding) -> tuple[int, ...]:
    """Check a transposed convolution's `output_padding`."""
    extra = per_axis(owner, "output_padding", value, sliding.rank, least=0)
    limits = tuple(map(max, sliding.stride, sliding.dilation))
    if any(extra) and sliding.pad_mode != "pad":
        raise ValueError(f"{name_of(owner)}: output_padding needs pad_mode='pad', got {value}.")
    if any(n >= limit for n, limit in zip(extra, limits, strict=True)):
        raise ValueError(
            f"{name_of(owner)}: output_padding must be below the stride or the dilation,"
            f" {limits}, got {value}."
        )
    return extra


def output_padding_for(
    owner: object, space: tuple[int, ...], wanted: PerAxis, sliding: Sliding
) -> tuple[int, ...]:
    """Return the `output_padding` with which a transposed convolution maps `space` to `wanted`."""
    window = sliding.padded(space)
    axes = zip(space, window.stride, window.spans, window.padding, strict=True)
    least = tuple((size - 1) * step + span - sum(ends) for size, step, span, ends in axes)
    sizes = per_axis(owner, "output_size", wanted, sliding.rank)
    extra = tuple(size - low for size, low in zip(sizes, least, strict=True))
    if not all(0 <= n < step for n, step in zip(extra, window.stride, strict=True)):
        raise ValueError(
            f"{name_of(owner)}: output_size must be {least}, or less than a stride more, got"
            f" {sizes}."
        )
    return extra


def _options(
    name: str,
    weight: jax.Array,
    rank: int,
    stride: PerAxis,
    pad_mode: str,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> tuple[Sliding, int]:
    if weight.ndim != rank + 2:
        raise ValueError(f"the weight must have {rank + 2} axes, got shape {weight.shape}.")
    sliding = Sliding.parse(name, rank, weight.shape[2:], stride, pad_mode, padding, dilation)
    return sliding, positive_int(name, "groups", groups)


def _spread(
    name: str,
    rank: int,
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    options: Sequence[Any],
    output_padding: PerAxis,
) -> jax.Array:
    sliding, groups = _options(name, weight, rank, *options)
    extra = output_padding_of(name, output_padding, sliding)
    return _convolve_transposed(x, weight, bias, sliding, groups, extra)


@op(per_mode=True)
def conv1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: PerAxis = 1,
    pad_mode: str = "valid",
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> jax.Array:
    """Correlate `(batch, in, length)` with `(out, in / groups, width)`; see `conv2d`."""
    options = _options("ops.conv1d", weight, 1, stride, pad_mode, padding, dilation, groups)
    return _convolve(input, weight, bias, *options)


@op(per_mode=True)
def conv2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: PerAxis = 1,
    pad_mode: str = "valid",
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> jax.Array:
    """Correlate `(batch, in, height, width)` with `(out, in / groups, *window)`; add `(out,)`.

    `pad_mode` is `"valid"` (no padding), `"same"` (`ceil(size / stride)` outputs) or `"pad"`
    (`padding` zeros: one number, one for each axis, or both ends of each axis).
    """
    options = _options("ops.conv2d", weight, 2, stride, pad_mode, padding, dilation, groups)
    return _convolve(input, weight, bias, *options)


@op(per_mode=True)
def conv3d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: PerAxis = 1,
    pad_mode: str = "valid",
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> jax.Array:
    """Correlate `(batch, in, *volume)` with `(out, in / groups, *window)`; see `conv2d`."""
    options = _options("ops.conv3d", weight, 3, stride, pad_mode, padding, dilation, groups)
    return _convolve(input, weight, bias, *options)


@op
def conv_transpose1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> jax.Array:
    """Spread `(batch, in, length)` through a kernel; see `conv_transpose2d`."""
    options = stride, "pad", padding, dilation, groups
    return _spread("ops.conv_transpose1d", 1, input, weight, bias, options, output_padding)


@op
def conv_transpose2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> jax.Array:
    """Spread `(batch, in, height, width)` through `(in, out / groups, *window)`; add `(out,)`.

    This is the gradient of `conv2d` by its input. An axis grows to
    `(size - 1) * stride - 2 * padding + (window - 1) * dilation + 1 + output_padding`.
    """
    options = stride, "pad", padding, dilation, groups
    return _spread("ops.conv_transpose2d", 2, input, weight, bias, options, output_padding)


@op
def conv_transpose3d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> jax.Array:
    """Spread `(batch, in, depth, height, width)` through a kernel; see `conv_transpose2d`."""
    options = stride, "pad", padding, dilation, groups
    return _spread("ops.conv_transpose3d", 3, input, weight, bias, options, output_padding)


@op
def conv3d_transpose(
    inputs: Operand,
    weight: Operand,
    pad_mode: str = "valid",
    padding: PerAxis = 0,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    group: int = 1,
    output_padding: PerAxis = 0,
) -> jax.Array:
    """`conv_transpose3d` with a `pad_mode`: `"same"` multiplies each size by the stride."""
    options = stride, pad_mode, padding, dilation, group
    return _spread("ops.conv3d_transpose", 3, inputs, weight, None, options, output_padding)


@op(name="Conv2DTranspose")
def convolve_back_to(
    x: Operand, weight: Operand, sliding: Sliding, groups: int, shape: Sequence[int]
) -> jax.Array:
    """Transpose the convolution that turns an input of `shape` into one like `x`."""
    window = sliding.over(shape[2:])
    counts = window.counts(shape[2:])
    if (shape[0], *counts) != (len(x), *x.shape[2:]) or shape[1] != weight.shape[1] * groups:
        raise ValueError(f"an input of shape {tuple(shape)} does not convolve to {x.shape}.")
    axes = zip(shape[2:], counts, window.stride, window.spans, window.padding, strict=True)
    unread = [size + sum(ends) - (n - 1) * step - span for size, n, step, span, ends in axes]
    padded = replace(sliding, pad_mode="pad", padding=tuple(window.padding))
    return _convolve_transposed(x, weight, None, padded, groups, unread)
