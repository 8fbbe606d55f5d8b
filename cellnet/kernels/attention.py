"""Scaled dot-product attention."""

import math
from itertools import compress

import jax
import jax.numpy as jnp
from jax import Array, lax

from cellnet.kernels.activation import softmax
from cellnet.kernels.layout import widened
from cellnet.kernels.target import is_on_mesh, platform

# Up to this many scores, keeping them for the gradient is faster than making them twice.
MOST_WHOLE_SCORES = 1 << 21
BLOCK_SCORES = 1 << 20


def attention_weights(
    query: Array, key: Array, bias: Array | None = None, scale: float | None = None
) -> Array:
    """Return ``softmax(scale * query @ key.T + bias)``, shaped ``(..., queries, keys)``.

    Args:
        query: ``(..., queries, depth)``.
        key: ``(..., keys, depth)``.
        bias: Broadcasts to the result; ``-inf`` hides a key. A query that sees none gets zeros.
        scale: ``1 / sqrt(depth)`` by default.
    """
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
    if bias is None:
        return softmax(scores)
    wide = widened(scores)
    bias = jnp.atleast_1d(bias).astype(wide.dtype)
    blind = jnp.isneginf(bias).all(-1, keepdims=True)
    return jnp.where(blind, 0, softmax(wide + jnp.where(blind, 0, bias))).astype(scores.dtype)


def attention(
    query: Array, key: Array, value: Array, bias: Array | None = None, scale: float | None = None
) -> Array:
    """Average ``value``, shaped ``(..., keys, features)``, by `attention_weights`.

    On the CPU, scores that outgrow the cache are made a block at a time, and again for the
    gradient, so that memory grows with the length rather than with its square.
    """
    arrays = [query, key, value] if bias is None else [query, key, value, jnp.atleast_2d(bias)]
    if platform() != "cpu" or is_on_mesh(query):
        return _whole(arrays, scale)
    rank = max(x.ndim for x in arrays)
    return _in_blocks([lax.broadcast_to_rank(x, rank) for x in arrays], scale, MOST_WHOLE_SCORES)


def _whole(arrays: list[Array], scale: float | None) -> Array:
    query, key, value, *bias = arrays
    return attention_weights(query, key, bias[0] if bias else None, scale) @ value


def _in_blocks(arrays: list[Array], scale: float | None, limit: int) -> Array:
    """Loop over the first axis that is longer than 1: the batch, the heads, then the queries."""
    query, key, *_ = arrays
    rows = (*jnp.broadcast_shapes(*(x.shape[:-2] for x in arrays)), query.shape[-2])
    scores = math.prod(rows) * key.shape[-2]
    if scores <= limit or math.prod(rows) == 1:
        return _whole(arrays, scale)
    axis = next(axis for axis, size in enumerate(rows) if size > 1)
    size, of_queries = rows[axis], axis == len(rows) - 1
    step = max(1, size * BLOCK_SCORES // scores)
    cut = [x.shape[axis] == size and not (of_queries and n in (1, 2)) for n, x in enumerate(arrays)]

    @jax.checkpoint
    def block(parts: list[Array]) -> Array:
        rest = iter(parts)
        given = [next(rest) if is_cut else x for x, is_cut in zip(arrays, cut, strict=True)]
        return _in_blocks(given, scale, BLOCK_SCORES)

    count = size // step
    heads, tails = zip(
        *(jnp.split(x, [count * step], axis) for x in compress(arrays, cut)), strict=True
    )
    # Every axis before `axis` has size 1, so these reshapes move nothing.
    y = lax.map(
        block, [x.reshape(count, *x.shape[:axis], step, *x.shape[axis + 1 :]) for x in heads]
    )
    y = y.reshape(*rows[:axis], count * step, *y.shape[axis + 2 :])
    return jnp.concatenate([y, block(list(tails))], axis) if size % step else y
