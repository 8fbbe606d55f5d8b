"""Pooling over sliding windows. The batch axis of `(batch, channels, *space)` is optional."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import is_integer
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.kernels import pooling as kernel
from cellnet.kernels.layout import channels_first, channels_last, widened
from cellnet.ops._operands import float_input, real_input, require_images, require_shapes
from cellnet.ops._sliding import PerAxis, Sliding
from cellnet.support.arguments import finite, integer, name_of, per_axis

__all__ = [
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]


def _batched(x: jax.Array, sliding: Sliding) -> jax.Array:
    """Return `(batch, channels, *space)`."""
    require_images(x, [sliding.rank], channels_last=sliding.channels_last, unbatched=True)
    x = x if x.ndim == sliding.rank + 2 else x[None]
    return channels_first(x) if sliding.channels_last else x


def _laid_out_like(y: jax.Array, x: jax.Array, sliding: Sliding) -> jax.Array:
    y = channels_last(y) if sliding.channels_last else y
    return y if y.ndim == x.ndim else y[0]


def pool_window(owner: object, rank: int, *options: Any, **named: Any) -> Sliding:
    """`Sliding.parse`, which also refuses windows that would see nothing but padding."""
    sliding = Sliding.parse(owner, rank, *options, **named)
    axes = zip(sliding.padding, sliding.shape, sliding.dilation, strict=True)
    if any(max(ends) > (size - 1) * gap for ends, size, gap in axes):
        raise ValueError(
            f"{name_of(owner)}: padding must be smaller than the window, {sliding.shape}, got"
            f" {sliding.padding}."
        )
    return sliding


def _max_pool(input: Operand, sliding: Sliding, return_indices: bool) -> Any:
    x = _batched(real_input(input), sliding)
    window = sliding.over(x.shape[2:])
    maxima = kernel.max_pool(x, window.shape, window.stride, window.padding, window.dilation)
    maxima = _laid_out_like(maxima, input, sliding)
    if not return_indices:
        return maxima
    return maxima, _laid_out_like(kernel.argmax_pool(x, window), input, sliding)


def _avg_pool(
    input: Operand, sliding: Sliding, count_include_pad: bool, divisor: int | None = None
) -> jax.Array:
    integer(f"ops.avg_pool{sliding.rank}d", "divisor_override", divisor or 0, least=0)
    x = _batched(float_input(input), sliding)
    space = x.shape[2:]
    window = sliding.over(space)
    # What `ceil_mode` adds is never counted.
    counted = sliding.padded(space).padding if count_include_pad else [(0, 0)] * sliding.rank
    sizes = []
    for axis, count in enumerate(window.counts(space)):
        starts = np.arange(count) * window.stride[axis] - window.padding[axis][0]
        low, high = -counted[axis][0], space[axis] + counted[axis][1]
        size = np.minimum(starts + window.shape[axis], high) - np.maximum(starts, low)
        sizes.append(size[:1] if np.ptp(size) == 0 else size)
    sums = kernel.sum_pool(widened(x), window.shape, window.stride, window.padding)
    means = sums / jnp.asarray(divisor or math.prod(np.ix_(*sizes)), sums.dtype)
    return _laid_out_like(means.astype(x.dtype), input, sliding)


def _lp_pool(x: Operand, sliding: Sliding, power: float) -> jax.Array:
    sums = _avg_pool(widened(float_input(x)) ** power, sliding, True) * math.prod(sliding.shape)
    # The root has no slope at zero, where the norm's subgradient is zero.
    roots: jax.Array = jnp.where(sums == 0, 0, jnp.where(sums == 0, 1, sums) ** (1 / power))
    return roots.astype(x.dtype)


max_pool = op(_max_pool)
avg_pool = op(_avg_pool)
lp_pool = op(_lp_pool)


def power_of(owner: object, norm_type: float) -> float:
    """Check the exponent of an Lp pool."""
    if finite(owner, "norm_type", norm_type) == 0:
        raise ValueError(f"{name_of(owner)}: norm_type must not be 0.")
    return float(norm_type)


def max_unpool(
    owner: object, x: Tensor, indices: Tensor, sliding: Sliding, output_size: PerAxis | None
) -> Tensor:
    """Put each of `x` at its flat spatial index among zeros."""
    x, indices = as_tensor(x), as_tensor(indices)
    axes = zip(x.shape[::-1], sliding.shape[::-1], sliding.stride[::-1], sliding.padding[::-1])  # noqa: B905
    space = tuple((n - 1) * step + size - sum(ends) for n, size, step, ends in axes)[::-1]
    if output_size:
        count = x.ndim if np.size(output_size) == x.ndim else sliding.rank
        given = per_axis(owner, "output_size", output_size, count)[-sliding.rank :]
        if np.any(np.abs(np.subtract(given, space)) >= sliding.stride):
            raise ValueError(
                f"{name_of(owner)}: output_size must be within a stride of {space}, got {given}."
            )
        space = given
    y = _max_unpool(x, indices, sliding, space)
    require_range(indices, 0, math.prod(space), f"{name_of(owner)}: index")
    return y


@op
def _max_unpool(
    x: Operand, indices: Operand, sliding: Sliding, space: tuple[int, ...]
) -> jax.Array:
    require_images(x, [sliding.rank], unbatched=True)
    require_shapes(x.shape, indices=indices)
    if not is_integer(indices.dtype):
        raise TypeError(f"the indices must be integers, got {indices.dtype}.")
    planes = x.shape[: -sliding.rank]
    flat = (*planes, math.prod(x.shape[-sliding.rank :]))
    zeros = jnp.zeros((*planes, math.prod(space)), x.dtype)
    y = jnp.put_along_axis(zeros, indices.reshape(flat), x.reshape(flat), -1, inplace=False)
    return y.reshape(*planes, *space)


@op
def max_pool1d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` over the last axis."""
    options = kernel_size, stride, "pad", padding, dilation, ceil_mode
    return _max_pool(x, pool_window("ops.max_pool1d", 1, *options), return_indices)


@op
def max_pool2d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    """Take each window's maximum. `stride` defaults to `kernel_size`.

    With `return_indices`, also give each maximum's int64 place in its flattened plane. Padding
    never wins, NaN always does, and a tie goes to the first element.
    """
    options = kernel_size, stride, "pad", padding, dilation, ceil_mode
    return _max_pool(x, pool_window("ops.max_pool2d", 2, *options), return_indices)


@op
def max_pool3d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` over the last three axes."""
    options = kernel_size, stride, "pad", padding, dilation, ceil_mode
    return _max_pool(x, pool_window("ops.max_pool3d", 3, *options), return_indices)


@op
def avg_pool1d(
    input_x: Operand,
    kernel_size: PerAxis = 1,
    stride: PerAxis | None = 1,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> jax.Array:
    """`avg_pool2d` over the last axis."""
    sliding = pool_window("ops.avg_pool1d", 1, kernel_size, stride, "pad", padding, 1, ceil_mode)
    return _avg_pool(input_x, sliding, count_include_pad)


@op
def avg_pool2d(
    input_x: Operand,
    kernel_size: PerAxis = 1,
    stride: PerAxis | None = 1,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> jax.Array:
    """Average each window, or divide its sum by `divisor_override` if that is not 0."""
    sliding = pool_window("ops.avg_pool2d", 2, kernel_size, stride, "pad", padding, 1, ceil_mode)
    return _avg_pool(input_x, sliding, count_include_pad, divisor_override)


@op
def avg_pool3d(
    input_x: Operand,
    kernel_size: PerAxis = 1,
    stride: PerAxis | None = 1,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> jax.Array:
    """`avg_pool2d` over the last three axes."""
    sliding = pool_window("ops.avg_pool3d", 3, kernel_size, stride, "pad", padding, 1, ceil_mode)
    return _avg_pool(input_x, sliding, count_include_pad, divisor_override)


@op
def lp_pool1d(
    x: Operand,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> jax.Array:
    """Return `sum(x ** norm_type) ** (1 / norm_type)` over windows of the last axis."""
    sliding = pool_window("ops.lp_pool1d", 1, kernel_size, stride, ceil_mode=ceil_mode)
    return _lp_pool(x, sliding, power_of("ops.lp_pool1d", norm_type))


@op
def lp_pool2d(
    x: Operand,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> jax.Array:
    """Return `sum(x ** norm_type) ** (1 / norm_type)` over windows of the last two axes."""
    sliding = pool_window("ops.lp_pool2d", 2, kernel_size, stride, ceil_mode=ceil_mode)
    return _lp_pool(x, sliding, power_of("ops.lp_pool2d", norm_type))


def _unpool(rank: int, x: Tensor, indices: Tensor, window: Any, size: PerAxis | None) -> Tensor:
    name = f"ops.max_unpool{rank}d"
    return max_unpool(name, x, indices, Sliding.parse(name, rank, *window), size)


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: PerAxis | None = None,
) -> Tensor:
    """Put the maxima from `max_pool1d` back at their indices, among zeros."""
    return _unpool(1, x, indices, (kernel_size, stride or None, "pad", padding), output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: PerAxis | None = None,
) -> Tensor:
    """Put the maxima from `max_pool2d` back at their indices, among zeros."""
    return _unpool(2, x, indices, (kernel_size, stride or None, "pad", padding), output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: PerAxis | None = None,
) -> Tensor:
    """Put the maxima from `max_pool3d` back at their indices, among zeros."""
    return _unpool(3, x, indices, (kernel_size, stride or None, "pad", padding), output_size)


@op(name="MaxPoolWithArgmax")
def max_pool_in_example(x: Operand, sliding: Sliding) -> tuple[jax.Array, jax.Array]:
    """Return the maxima, and their int32 indices in each flattened example."""
    maxima, in_channel = _max_pool(x, sliding, True)
    if sliding.channels_last:
        indices = in_channel * x.shape[-1] + jnp.arange(x.shape[-1])
    else:
        indices = in_channel + math.prod(x.shape[-2:]) * jnp.arange(x.shape[-3])[:, None, None]
    return maxima, indices.astype(dtypes.int32)
