"""The top-level `reduce_*` functions, each equal to the `reduce` of a NumPy ufunc.

Each takes `(x, dims=(), keepdims=False)`. `dims=()` names every axis, and without `keepdims` a
reduction of every axis has shape `(1,)`.
"""

import functools
from collections.abc import Callable
from typing import Protocol

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import kept, total
from cellnet.ops._axes import Axes, over
from cellnet.ops._extremes import extreme
from cellnet.ops._promotion import promote

_Kernel = Callable[[jax.Array, tuple[int, ...]], jax.Array]


class _Reduction(Protocol):
    def __call__(self, x: Operand, dims: Axes = (), keepdims: bool = False) -> Tensor: ...


def _reduction(ufunc: str, kernel: _Kernel | None = None) -> _Reduction:
    reduce = kernel or functools.partial(kept, getattr(jnp, ufunc).reduce)

    def function(x: Operand, dims: Axes = (), keepdims: bool = False) -> jax.Array:
        (x,) = promote(x.astype(bool) if ufunc.startswith("logical") else x)
        if ufunc.startswith("bitwise") and x.dtype in dtypes.DIFFERENTIABLE:
            raise TypeError(f"needs integers or booleans, got {x.dtype}.")
        result = over(reduce, widened(x), dims, keepdims).astype(x.dtype)
        return result if keepdims else jnp.atleast_1d(result)

    function.__name__ = function.__qualname__ = f"reduce_{ufunc}"
    function.__doc__ = (
        f"Return `numpy.{ufunc}.reduce` over `dims`; a single result has shape `(1,)`."
    )
    return op(function)


reduce_add = _reduction("add", total)
reduce_multiply = _reduction("multiply")
reduce_maximum = _reduction("maximum", functools.partial(extreme, jnp.max))
reduce_minimum = _reduction("minimum", functools.partial(extreme, jnp.min))
reduce_logical_and = _reduction("logical_and")
reduce_logical_or = _reduction("logical_or")
reduce_logical_xor = _reduction("logical_xor")
reduce_bitwise_and = _reduction("bitwise_and")
reduce_bitwise_or = _reduction("bitwise_or")
reduce_bitwise_xor = _reduction("bitwise_xor")
