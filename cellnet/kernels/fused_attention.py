"""Attention through cuDNN, which never holds the whole matrix of scores."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap

from cellnet.kernels.attention import attention
from cellnet.kernels.target import is_on_mesh, platform

_OLDEST_GPU = 8.0  # compute capability
_DEEPEST_HEAD = 128


def can_fuse(query: Array, key: Array, value: Array) -> bool:
    """Whether cuDNN takes these ``(batch, heads, length, depth)`` arrays."""
    if platform() != "gpu" or query.dtype not in (jnp.float16, jnp.bfloat16) or query.ndim != 4:
        return False
    gpu = jax.local_devices(backend="gpu")[0]
    return (
        "NVIDIA" in gpu.device_kind
        and float(gpu.compute_capability) >= _OLDEST_GPU
        and all(type(size) is int and size > 0 for size in query.shape)
        and query.shape == key.shape == value.shape
        and query.shape[2] % 2 == query.shape[3] % 8 == 0
        and query.shape[3] <= _DEEPEST_HEAD
    )


def fused_attention(
    query: Array, key: Array, value: Array, is_causal: bool, scale: float | None
) -> Array:
    """Return `attention`, where `can_fuse` allows it."""

    @_on_each_device(query)
    def fused(*arrays: Array) -> Array:
        by_position = (array.swapaxes(1, 2) for array in arrays)
        options: Any = {"scale": scale, "is_causal": is_causal, "implementation": "cudnn"}
        return jax.nn.dot_product_attention(*by_position, **options).swapaxes(1, 2)  # type: ignore[no-any-return]

    def plain(query: Array, key: Array, value: Array) -> Array:
        bias = jnp.where(jnp.tri(query.shape[2], dtype=bool), 0, -jnp.inf) if is_causal else None
        return attention(query, key, value, bias, scale)

    # cuDNN has a first derivative only, so further ones come from the plain formula.
    # On JAX 0.10.2 it cannot map some arrays and not others, so the rows of a `vmap` take turns.
    gradient = _with_gradient(
        sequential_vmap(partial(_pull_back, fused)), partial(_pull_back, partial(_pull_back, plain))
    )
    return _with_gradient(sequential_vmap(fused), gradient)(query, key, value)  # type: ignore[no-any-return]


def _on_each_device(like: Array) -> Callable[..., Any]:
    """Have a mesh split only the batch and the heads, alike in all arrays, as cuDNN demands."""
    if not is_on_mesh(like):
        return lambda function: function
    mesh = jax.typeof(like).sharding.mesh
    splits: tuple[list[str], list[str]] = ([], [])
    for name, count in mesh.shape.items():
        axis = int(name != "data")
        if like.shape[axis] % (count * math.prod(mesh.shape[n] for n in splits[axis])) == 0:
            splits[axis].append(name)
    layout = jax.P(*map(tuple, splits))
    return partial(jax.shard_map, mesh=mesh, in_specs=layout, out_specs=layout, check_vma=False)


def _pull_back(function: Callable[..., Any], *arrays_then_gradient: Any) -> Any:
    *arrays, gradient = arrays_then_gradient
    return jax.vjp(function, *arrays)[1](gradient)


def _with_gradient(function: Callable[..., Any], pull_back: Callable[..., Any]) -> Any:
    wrapped = jax.custom_vjp(lambda arrays: function(*arrays))
    wrapped.defvjp(
        lambda arrays: (wrapped(arrays), arrays),
        lambda arrays, gradient: (pull_back(*arrays, gradient),),
    )
    return lambda *arrays: wrapped(arrays)
