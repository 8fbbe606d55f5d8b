"""Attention: the scaled dot product, and its multi-head form with projections."""

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DTypeLike
from cellnet.core.random import next_key
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.kernels.attention import attention, attention_weights
from cellnet.kernels.dense import linear
from cellnet.kernels.fused_attention import can_fuse, fused_attention
from cellnet.ops._dropout import dropped
from cellnet.ops._operands import check_broadcasts, check_shape, check_suits_weights
from cellnet.support.arguments import fraction

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `softmax(scale * query @ key.T + mask) @ value`. A query that sees no key gets zeros.

    Args:
        query: `(..., heads, queries, depth)`.
        key: `(..., heads, keys, depth)`.
        value: `(..., heads, keys, features)`.
        attn_mask: Broadcasts to `(..., heads, queries, keys)`. True **shows** a key, as in
            PyTorch; a floating-point mask is added to the scores.
        dropout_p: The share of weights to drop, whatever the mode of the Cell that calls this.
        is_causal: Also hide from query `i` the keys after `i`.
        scale: `1 / sqrt(depth)` by default.
        enable_gqa: Let each head of `key` and `value` serve a group of the query's heads.
    """
    noise = _noise("ops.scaled_dot_product_attention", query, dropout_p)
    return _scaled_dot_product_attention(
        query, key, value, attn_mask, noise, is_causal, scale, enable_gqa
    )


def multi_head_attention_forward(
    query: Operand,
    key: Operand,
    value: Operand,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Operand | None,
    in_proj_bias: Operand | None,
    bias_k: Operand | None,
    bias_v: Operand | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Operand,
    out_proj_bias: Operand | None,
    training: bool = True,
    key_padding_mask: Operand | None = None,
    attn_mask: Operand | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Operand | None = None,
    k_proj_weight: Operand | None = None,
    v_proj_weight: Operand | None = None,
    static_k: Operand | None = None,
    static_v: Operand | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: DTypeLike = None,
    *,
    batch_first: bool = False,
    need_weights: bool = True,
) -> tuple[Tensor, ...]:
    """Project, attend with each head and project again; return the output and the weights.

    `nn.MultiheadAttention` describes the inputs, the masks and the parameters. Beyond those,
    `static_k` and `static_v`, shaped `(batch * heads, keys, head_dim)`, replace the projected keys
    and values, and `is_causal` hides from query `i` the keys after `i`. `k_is_v`, `q_is_k` and
    `dtype` are hints, without effect.
    """
    separate = (q_proj_weight, k_proj_weight, v_proj_weight)
    return _multi_head_attention_forward(
        (query,) if query is key is value else (query, key, value),
        separate if use_separate_proj_weight else (in_proj_weight,),
        in_proj_bias,
        () if bias_k is None and bias_v is None else (bias_k, bias_v),
        static_k,
        static_v,
        out_proj_weight,
        out_proj_bias,
        key_padding_mask,
        attn_mask,
        _noise("ops.multi_head_attention_forward", query, dropout_p) if training else (),
        embed_dim_to_check,
        num_heads,
        add_zero_attn,
        is_causal,
        batch_first,
        None if not need_weights else "mean" if average_attn_weights else "heads",
    )


def _noise(owner: str, query: Operand, rate: float) -> tuple[Operand, ...]:
    """Return the key and the rate for dropout, if there is any."""
    return (next_key(as_tensor(query).device), rate) if fraction(owner, "dropout_p", rate) else ()


@op
def _scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None,
    noise: tuple[Operand, ...],
    is_causal: bool,
    scale: float | None,
    grouped: bool,
) -> jax.Array:
    kinds = [str(each.dtype) for each in (query, key, value)]
    if len(set(kinds)) > 1 or not dtypes.is_float(query.dtype):
        raise TypeError(f"query, key and value must have one floating-point dtype, got {kinds}.")
    shapes = f"got {query.shape}, {key.shape} and {value.shape}"
    if (
        min(query.ndim, key.ndim, value.ndim) < 2 + grouped
        or query.shape[-1] != key.shape[-1]
        or key.shape[-2] != value.shape[-2]
    ):
        raise ValueError(
            "query, key and value must have shapes (..., queries, depth), (..., keys, depth) and"
            f" (..., keys, features), {shapes}."
        )
    if grouped:
        heads = query.shape[-3]
        if heads % key.shape[-3] or heads % value.shape[-3]:
            raise ValueError(f"the heads of key and value must divide the query's, {shapes}.")
        key, value = (jnp.repeat(x, heads // x.shape[-3], -3) for x in (key, value))
    if mask is None and not noise and can_fuse(query, key, value):
        return fused_attention(query, key, value, is_causal, scale)
    batch = jnp.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    biases = [_causal(query.shape[-2], key.shape[-2])] if is_causal else []
    if mask is not None:
        check_broadcasts("attn_mask", mask, (*batch, query.shape[-2], key.shape[-2]))
        biases.append(_bias("attn_mask", mask, hides=False))
    return _attended(query, key, value, biases, noise, scale)[0]


@op
def _multi_head_attention_forward(
    inputs: tuple[Operand, ...],
    in_weights: tuple[Operand, ...],
    in_bias: Operand | None,
    learned: tuple[Operand, ...],
    static_k: Operand | None,
    static_v: Operand | None,
    out_weight: Operand,
    out_bias: Operand | None,
    padding_mask: Operand | None,
    mask: Operand | None,
    noise: tuple[Operand, ...],
    width: int,
    heads: int,
    add_zero: bool,
    is_causal: bool,
    batch_first: bool,
    weights_as: str | None,
) -> tuple[jax.Array, ...]:
    if width % heads:
        raise ValueError(f"num_heads must divide embed_dim, got {heads} and {width}.")
    batched = inputs[0].ndim != 2
    axes = ("batch", "length") if batch_first else ("length", "batch")
    projected = _projected(inputs, in_weights, in_bias, width, axes if batched else ("length",))
    if not batched:
        projected = [x[None] for x in projected]
    elif not batch_first:
        projected = [x.swapaxes(0, 1) for x in projected]
    query, key, value = (_split_heads(x, heads) for x in projected)
    key, value = _static("static_k", static_k, key), _static("static_v", static_v, value)
    if key.shape != value.shape or query.shape[0] != key.shape[0]:
        raise ValueError(
            "query, key and value must have one batch size, and key and value one length, got"
            f" shapes {[x.shape for x in inputs]}."
        )
    batch, _, queries, _ = query.shape
    biases = _mask_biases(padding_mask, mask, (batch, heads, queries, key.shape[2]), batched)
    biases += [_causal(queries, key.shape[2])] if is_causal else []

    zeros = (jnp.zeros((1, 1, width), key.dtype),) * 2 if add_zero else ()
    for extra in filter(None, (learned, zeros)):
        key, value = (_append(x, row, heads) for x, row in zip((key, value), extra, strict=True))
        biases = [jnp.pad(bias, [(0, 0)] * (bias.ndim - 1) + [(0, 1)]) for bias in biases]

    is_plain = len(biases) == is_causal and not (noise or learned or add_zero or weights_as)
    if is_plain and can_fuse(query, key, value):
        mixed, weights = fused_attention(query, key, value, is_causal, None), None
    else:
        mixed, weights = _attended(query, key, value, biases, noise, None, bool(weights_as))
    order = (0, 2, 1, 3) if batch_first or not batched else (2, 0, 1, 3)
    joined = mixed.transpose(order).reshape(*inputs[0].shape[:-1], width)
    check_shape("out_proj_weight", out_weight, "outputs", width)
    output = _linear(joined, out_weight, out_bias)
    if weights is None:
        return (output,)
    weights = weights.mean(1) if weights_as == "mean" else weights
    return output, weights if batched else weights[0]


def _projected(
    inputs: tuple[jax.Array, ...],
    weights: tuple[jax.Array, ...],
    bias: jax.Array | None,
    width: int,
    axes: tuple[str, ...],
) -> list[jax.Array]:
    """Project the query, key and value. One input or one weight stands for all three."""
    if len(weights) == 1:
        check_shape("in_proj_weight", weights[0], 3 * width, width)
    if bias is not None:
        check_shape("in_proj_bias", bias, 3 * width)
    each_input = list(inputs) * (3 // len(inputs))
    each_weight = jnp.split(weights[0], 3) if len(weights) == 1 else weights
    for name, x, weight in zip(("query", "key", "value"), each_input, each_weight, strict=True):
        check_shape(f"the {name}'s weight", weight, width, "features")
        check_shape(f"the {name}", x, *axes, weight.shape[1])
        check_suits_weights(f"the {name}", x, weight)
        if x.dtype != inputs[0].dtype:
            raise TypeError(f"the {name} must be {inputs[0].dtype}, like the query, got {x.dtype}.")
    if len(inputs) == len(weights) == 1:
        return jnp.split(_linear(inputs[0], weights[0], bias), 3, -1)
    each_bias = [None] * 3 if bias is None else jnp.split(bias, 3)
    return list(map(_linear, each_input, each_weight, each_bias))


def _linear(x: jax.Array, weight: jax.Array, bias: jax.Array | None) -> jax.Array:
    return linear(x, weight.astype(x.dtype), None if bias is None else bias.astype(x.dtype))


def _split_heads(x: jax.Array, heads: int) -> jax.Array:
    """Map `(batch, length, width)` to `(batch, heads, length, width / heads)`."""
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def _static(name: str, given: jax.Array | None, projected: jax.Array) -> jax.Array:
    if given is None:
        return projected
    batch, heads, _, depth = projected.shape
    check_shape(name, given, batch * heads, "length", depth)
    return given.reshape(batch, heads, *given.shape[1:]).astype(projected.dtype)


def _append(x: jax.Array, row: jax.Array, heads: int) -> jax.Array:
    """Add one key or value to each sequence."""
    check_shape("bias_k and bias_v", row, 1, 1, heads * x.shape[3])
    rows = jnp.repeat(_split_heads(row.astype(x.dtype), heads), x.shape[0], 0)
    return jnp.concatenate([x, rows], 2)


def _mask_biases(
    padding: jax.Array | None, mask: jax.Array | None, shape: tuple[int, ...], batched: bool
) -> list[jax.Array]:
    batch, heads, queries, keys = shape
    biases = []
    if padding is not None:
        check_shape("key_padding_mask", padding, *[batch] * batched, keys)
        biases.append(_bias("key_padding_mask", padding.reshape(batch, 1, 1, keys), hides=True))
    if mask is not None:
        per_head = mask.ndim > 2
        check_shape("attn_mask", mask, *[batch * heads] * per_head, queries, keys)
        biases.append(_bias("attn_mask", mask.reshape(shape) if per_head else mask, hides=True))
    return biases


def _bias(name: str, mask: jax.Array, hides: bool) -> jax.Array:
    """Return what a mask adds to the scores. `hides` is the truth value that hides a key."""
    if dtypes.is_float(mask.dtype):
        return mask
    if mask.dtype not in (dtypes.bool_, dtypes.uint8):
        raise TypeError(f"{name} must be boolean or floating-point, got {mask.dtype}.")
    return jnp.where(mask.astype(bool) == hides, jnp.float32(-jnp.inf), 0)


def _causal(queries: int, keys: int) -> jax.Array:
    return _bias("is_causal", jnp.tri(queries, keys, dtype=bool), hides=False)


def _attended(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    biases: list[jax.Array],
    noise: tuple[jax.Array, ...],
    scale: float | None,
    with_weights: bool = False,
) -> tuple[jax.Array, jax.Array | None]:
    bias = sum(biases[1:], biases[0]) if biases else None
    if not (noise or with_weights):
        return attention(query, key, value, bias, scale), None
    weights = attention_weights(query, key, bias, scale)
    weights = dropped(weights, noise[0], noise[1]) if noise else weights
    return weights @ value, weights if with_weights else None
