"""Dropout. Masks come from the device's random stream, and so are the same in both modes."""

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.core.random import next_key
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.kernels.layout import widened
from cellnet.kernels.noise import keep_mask
from cellnet.ops._operands import float_input, real_input, require_images
from cellnet.ops._promotion import floating
from cellnet.support.arguments import flag, fraction

__all__ = ["dropout", "dropout1d", "dropout2d", "dropout3d"]


def dropped(x: jax.Array, key: jax.Array, p: jax.Array | float, rank: int = 0) -> jax.Array:
    """Dropout inside an op's function, with one draw for all of the last `rank` axes."""
    return _masked(float_input(x), key, p, rank)[0]


def _masked(x: Operand, key: Operand, p: Operand, rank: int) -> tuple[jax.Array, jax.Array]:
    x, p = real_input(x), jnp.asarray(p)
    if rank:
        require_images(x, [rank], unbatched=True)
    keep = keep_mask(key, x.shape[: x.ndim - rank] + (1,) * rank, p)
    scale = (1 / jnp.where(p < 1, 1 - p, 1)).astype(widened(floating(x)).dtype)
    return jnp.where(keep, x * scale, 0).astype(x.dtype), jnp.broadcast_to(keep, x.shape)


@op(name="dropout")
def _drop(x: Operand, key: Operand, p: Operand, rank: int) -> jax.Array:
    return dropped(x, key, p, rank)


_drop_with_mask = op(name="dropout")(_masked)


def drop(x: Operand, p: float, rank: int = 0, seed: int | None = None) -> Tensor:
    """Dropout at a rate that is already checked."""
    x = as_tensor(x)
    return _drop(x, next_key(x.device, seed), p, rank)


def dropout_with_mask(
    input: Operand, p: float, rank: int = 0, seed: int | None = None
) -> tuple[Tensor, ...]:
    """Return the result of dropout, and the boolean mask of the elements that it kept."""
    x = as_tensor(input)
    return _drop_with_mask(x, next_key(x.device, seed), fraction("ops.dropout", "p", p), rank)


def _dropout(
    name: str, input: Operand, p: float, training: bool, rank: int, seed: int | None = None
) -> Tensor:
    p = fraction(name, "p", p)
    return (
        drop(input, p, rank, seed) if flag(name, "training", training) and p else as_tensor(input)
    )


def dropout(
    input: Operand, p: float = 0.5, training: bool = True, seed: int | None = None
) -> Tensor:
    """Zero each element with probability `p`, and divide the rest by `1 - p`."""
    return _dropout("ops.dropout", input, p, training, 0, seed)


def dropout1d(input: Operand, p: float = 0.5, training: bool = True) -> Tensor:
    """`dropout` of whole channels of `([batch,] channels, length)`."""
    return _dropout("ops.dropout1d", input, p, training, 1)


def dropout2d(input: Operand, p: float = 0.5, training: bool = True) -> Tensor:
    """`dropout` of whole channels of `([batch,] channels, height, width)`."""
    return _dropout("ops.dropout2d", input, p, training, 2)


def dropout3d(input: Operand, p: float = 0.5, training: bool = True) -> Tensor:
    """`dropout` of whole channels of `([batch,] channels, depth, height, width)`."""
    return _dropout("ops.dropout3d", input, p, training, 3)
