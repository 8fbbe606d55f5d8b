"""Moving elements between the channel axis and the spatial axes."""

import math

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import channels_first, channels_last
from cellnet.ops._operands import float_input, require_images, require_input
from cellnet.ops._sliding import PerAxis, Sliding
from cellnet.support.arguments import per_axis, positive_int

__all__ = [
    "channel_shuffle",
    "col2im",
    "depth_to_space",
    "fold",
    "pixel_shuffle",
    "pixel_unshuffle",
    "space_to_depth",
    "unfold",
]


def _to_space(x: jax.Array, factor: int, channel_major: bool) -> jax.Array:
    holds = x.ndim >= 3 and x.shape[-3] % factor**2 == 0
    require_input(x, holds, f"(..., a multiple of {factor**2}, height, width)")
    *batch, depth, height, width = x.shape
    channels = depth // factor**2
    split = (channels, factor, factor) if channel_major else (factor, factor, channels)
    order = "cij" if channel_major else "ijc"
    y = jnp.einsum(f"...{order}hw->...chiwj", x.reshape(*batch, *split, height, width))
    return y.reshape(*batch, channels, height * factor, width * factor)


def _to_depth(x: jax.Array, factor: int, channel_major: bool) -> jax.Array:
    holds = x.ndim >= 3 and x.shape[-2] % factor == x.shape[-1] % factor == 0
    require_input(x, holds, f"(..., channels, height, width) that {factor} divides")
    *batch, channels, height, width = x.shape
    tiles = x.reshape(*batch, channels, height // factor, factor, width // factor, factor)
    y = jnp.einsum(f"...chiwj->...{'cij' if channel_major else 'ijc'}hw", tiles)
    return y.reshape(*batch, channels * factor**2, *y.shape[-2:])


@op
def pixel_shuffle(input: Operand, upscale_factor: int) -> jax.Array:
    """Map `(..., channels * r * r, height, width)` to `(..., channels, height * r, width * r)`."""
    factor = positive_int("ops.pixel_shuffle", "upscale_factor", upscale_factor)
    return _to_space(input, factor, True)


@op
def pixel_unshuffle(input: Operand, downscale_factor: int) -> jax.Array:
    """Undo `pixel_shuffle`."""
    factor = positive_int("ops.pixel_unshuffle", "downscale_factor", downscale_factor)
    return _to_depth(input, factor, True)


@op
def depth_to_space(x: Operand, block_size: int) -> jax.Array:
    """`pixel_shuffle` for channels in the order `(r, r, channels)`."""
    return _to_space(x, positive_int("ops.depth_to_space", "block_size", block_size), False)


@op
def space_to_depth(x: Operand, block_size: int) -> jax.Array:
    """Undo `depth_to_space`."""
    return _to_depth(x, positive_int("ops.space_to_depth", "block_size", block_size), False)


@op
def channel_shuffle(x: Operand, groups: int) -> jax.Array:
    """Interleave the `groups` groups of channels of `(batch, channels, *space)`."""
    groups = positive_int("ops.channel_shuffle", "groups", groups)
    require_input(
        x, x.ndim > 2 and x.shape[1] % groups == 0, f"(batch, a multiple of {groups}, ...)"
    )
    grouped = jnp.reshape(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    return grouped.swapaxes(1, 2).reshape(x.shape)


def _taps(x: jax.Array, sliding: Sliding) -> jax.Array:
    """Return what each window sees, as `(batch, channels, taps, *counts)`."""
    return jnp.stack(list(map(channels_first, sliding.over(x.shape[2:]).taps(channels_last(x)))), 2)


def window_columns(x: jax.Array, sliding: Sliding) -> jax.Array:
    """Return what each window sees, as `(batch, channels * taps, windows)`."""
    taps = _taps(x, sliding)
    return taps.reshape(x.shape[0], math.prod(taps.shape[1:3]), math.prod(taps.shape[3:]))


@op
def unfold(
    input: Operand,
    kernel_size: PerAxis,
    dilation: PerAxis = 1,
    padding: PerAxis = 0,
    stride: PerAxis = 1,
) -> jax.Array:
    """Copy each window of a batch of images to a column of `(batch, channels * taps, windows)`."""
    require_images(input, [2])
    return window_columns(
        input, Sliding.parse("ops.unfold", 2, kernel_size, stride, "pad", padding, dilation)
    )


@op
def fold(
    input: Operand,
    output_size: PerAxis,
    kernel_size: PerAxis,
    dilation: PerAxis = 1,
    padding: PerAxis = 0,
    stride: PerAxis = 1,
) -> jax.Array:
    """Add the columns from `unfold` back into images of `output_size`. Overlaps are summed."""
    sliding = Sliding.parse("ops.fold", 2, kernel_size, stride, "pad", padding, dilation)
    space = per_axis("ops.fold", "output_size", output_size, 2)
    taps, windows = math.prod(sliding.shape), math.prod(sliding.over(space).counts(space))
    holds = input.ndim in (2, 3) and input.shape[-2] % taps == 0 and input.shape[-1] == windows
    require_input(input, holds, f"([batch,] a multiple of {taps}, {windows})")
    columns = float_input(input if input.ndim == 3 else input[None])
    images = jnp.zeros((len(columns), columns.shape[1] // taps, *space), columns.dtype)
    y: jax.Array = jax.vjp(lambda x: window_columns(x, sliding), images)[1](columns)[0]
    return y if input.ndim == 3 else y[0]


@op
def image_patches(x: Operand, sliding: Sliding) -> jax.Array:
    """Copy each window to the channels of `(batch, taps * channels, *counts)`."""
    require_images(x, [sliding.rank])
    taps = _taps(x, sliding).swapaxes(1, 2)
    return taps.reshape(x.shape[0], math.prod(taps.shape[1:3]), *taps.shape[3:])


def col2im(
    input_x: Tensor,
    output_size: PerAxis,
    kernel_size: PerAxis,
    dilation: PerAxis,
    padding_value: PerAxis,
    stride: PerAxis,
) -> Tensor:
    """`fold` for columns of shape `(batch, channels, taps, windows)`."""
    if input_x.ndim != 4:
        raise ValueError(f"ops.col2im: needs an input with 4 axes, got shape {input_x.shape}.")
    return fold(input_x.flatten(1, 2), output_size, kernel_size, dilation, padding_value, stride)
