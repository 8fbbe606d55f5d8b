"""Moving the places within spatial blocks to the batch axis, as a dilated convolution may."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.ops._operands import require_input
from cellnet.ops._sliding import PerAxis
from cellnet.support.arguments import per_axis

__all__ = ["batch_to_space_nd", "space_to_batch_nd"]

Ends = Sequence[Sequence[int]]


def _checked(name: str, x: jax.Array, block: PerAxis, ends: Ends) -> tuple[tuple[int, ...], int]:
    """Return the block's shape, and the first of the last axes that it spans."""
    if np.shape(ends)[1:] != (2,) or np.min(ends) < 0:
        raise ValueError(f"needs a pair of sizes from 0 for each axis of a block, got {ends}.")
    require_input(x, x.ndim > len(ends), f"(batch, ...) that ends in {len(ends)} spatial axes")
    return per_axis(name, "the block's shape", block, len(ends)), x.ndim - len(ends)


def _block_axes(first: int, rank: int) -> tuple[range, range]:
    """Return where a block's axes are among the spatial ones, and where before the batch."""
    return range(first + 1, first + 2 * rank, 2), range(rank)


@op
def space_to_batch_nd(input_x: Operand, block_size: PerAxis, paddings: Ends) -> jax.Array:
    """Pad the last axes and cut them into blocks. Each place in a block makes a batch."""
    block, first = _checked("ops.space_to_batch_nd", input_x, block_size, paddings)
    x = jnp.pad(input_x, [*[(0, 0)] * first, *paddings])
    counts, left = np.divmod(x.shape[first:], block)
    require_input(x, not left.any(), f"that blocks of {block} divide, once padded")
    x = x.reshape(*x.shape[:first], *np.transpose([counts, block]).ravel())
    x = jnp.moveaxis(x, *_block_axes(first, len(block)))
    return jax.lax.collapse(x, 0, len(block) + 1)


@op
def batch_to_space_nd(input_x: Operand, block_shape: PerAxis, crops: Ends) -> jax.Array:
    """Undo `space_to_batch_nd`, and take `crops` off both ends of the spatial axes."""
    block, first = _checked("ops.batch_to_space_nd", input_x, block_shape, crops)
    batch, left = divmod(len(input_x), math.prod(block))
    require_input(input_x, not left, f"(a multiple of {math.prod(block)}, ...)")
    sizes = np.multiply(input_x.shape[first:], block)
    if (np.sum(crops, 1) > sizes).any():
        raise ValueError(f"crops {crops} take off more than the sizes {sizes.tolist()}.")
    x = input_x.reshape(*block, batch, *input_x.shape[1:])
    x = jnp.moveaxis(x, *_block_axes(first, len(block))[::-1])
    kept = (slice(low, size - high) for size, (low, high) in zip(sizes, crops, strict=True))
    return x.reshape(*x.shape[:first], *sizes)[..., *kept]
