"""Convolution whose taps are moved by learned offsets (Dai and others, 2017)."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import widened
from cellnet.ops._operands import check_shape, float_input, require_images, require_shapes
from cellnet.ops._resize import grid_sample
from cellnet.ops._sliding import Sliding
from cellnet.support.arguments import per_axis, positive_int

__all__ = ["deformable_conv2d"]


def deformable_conv2d(
    x: Operand,
    weight: Operand,
    offsets: Operand,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    bias: Operand | None = None,
    dilations: Sequence[int] = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """Do as `conv2d`, but read each tap at a moved place, bilinearly, and scale it by a mask.

    Args:
        x: Of shape `(batch, in, height, width)`.
        weight: Of shape `(out, in / groups, *kernel_size)`.
        offsets: `(batch, 3 * deformable_groups * taps, *output's space)`: all the moves to the
            right, then those down, and then the masks.
        kernel_size: The window's size.
        strides: `(1, 1, height, width)`.
        padding: `(top, bottom, left, right)`.
        bias: Of shape `(out,)`.
        dilations: `(1, 1, height, width)`.
        groups: Convolve this many groups of channels separately.
        deformable_groups: How many groups of channels have offsets of their own.
        modulated: Must be true, as in MindSpore. For no modulation, give masks of one.
    """
    owner = "ops.deformable_conv2d"
    strides = per_axis(owner, "strides", strides, 4)
    dilations = per_axis(owner, "dilations", dilations, 4)
    if {*strides[:2], *dilations[:2]} != {1} or modulated is not True:
        raise ValueError(
            f"{owner}: needs strides and dilations that begin with (1, 1), and modulated=True;"
            f" got {strides}, {dilations} and {modulated}."
        )
    sliding = Sliding.parse(owner, 2, kernel_size, strides[2:], "pad", padding, dilations[2:])
    parts = positive_int(owner, "deformable_groups", deformable_groups)
    images, grid, masks = _moved_taps(x, offsets, sliding, parts)
    groups = positive_int(owner, "groups", groups)
    return _weighted_taps(grid_sample(images, grid), masks, weight, bias, sliding, groups)


@op(name="deformable_conv2d")
def _moved_taps(
    x: Operand, offsets: Operand, sliding: Sliding, parts: int
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return each group of channels as an image, the grid to sample it at, and the masks."""
    require_images(float_input(x), [2])
    batch, channels, *space = x.shape
    if channels % parts:
        raise ValueError(f"deformable_groups, {parts}, must divide the {channels} channels.")
    counts, taps = sliding.over(space).counts(space), np.indices(sliding.shape).reshape(2, -1, 1)
    check_shape("offsets", offsets, batch, 3 * parts * taps.shape[1], *counts)
    right, down, masks = jnp.unstack(offsets.reshape(batch, 3, parts, -1, *counts), axis=1)
    outputs, points = np.indices(counts).reshape(2, 1, -1), []
    for axis, move in (1, right), (0, down):
        plain = outputs[axis] * sliding.stride[axis] + taps[axis] * sliding.dilation[axis]
        place = widened(move).reshape(-1, *plain.shape) + np.float32(plain)
        points.append((2 * (place - sliding.padding[axis][0]) + 1) / space[axis] - 1)
    return x.reshape(batch * parts, -1, *space), jnp.stack(points, -1), masks


@op(name="deformable_conv2d")
def _weighted_taps(
    seen: Operand,
    masks: Operand,
    weight: Operand,
    bias: Operand | None,
    sliding: Sliding,
    groups: int,
) -> jax.Array:
    batch, parts, taps, *counts = masks.shape
    channels = parts * seen.shape[1]
    check_shape("weight", weight, "out", channels // groups, *sliding.shape)
    if channels % groups or len(weight) % groups:
        raise ValueError(f"groups, {groups}, must divide {channels} and {len(weight)} channels.")
    require_shapes(weight.shape[:1], bias=bias)
    seen = seen.reshape(batch, parts, -1, taps, *counts) * masks[:, :, None]
    kernels = weight.reshape(groups, len(weight) // groups, -1)
    y = jnp.einsum("gok,bgkhw->bgohw", kernels, seen.reshape(batch, groups, -1, *counts))
    y = jax.lax.collapse(y, 1, 3)
    return y if bias is None else y + bias[:, None, None]
