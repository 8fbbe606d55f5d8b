"""MindSpore's dtype rules, for use inside ops' functions."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from cellnet.core import dtypes


def promote(*arrays: jax.Array) -> Sequence[jax.Array]:
    """Bring arrays to their common dtype. An integer tensor with a Python float is float32."""
    dtype = jnp.result_type(*arrays)
    named = any(array.dtype == dtype and not array.weak_type for array in arrays)
    if dtype == dtypes.float64 and not named:
        dtype = dtypes.float32
    return [array.astype(dtype) for array in arrays]


def floating(array: jax.Array) -> jax.Array:
    """Make booleans, integers and Python numbers float32, as `sin` and division need."""
    (array,) = promote(array)
    return array if array.dtype in dtypes.DIFFERENTIABLE else array.astype(dtypes.float32)


def floats(*arrays: jax.Array) -> Sequence[jax.Array]:
    """Bring arrays to a common floating-point dtype."""
    promoted = promote(*arrays)
    if promoted[0].dtype in dtypes.DIFFERENTIABLE:
        return promoted
    return list(map(floating, arrays))  # the 256 of `pixels / 256` must not become a uint8 first


def unwrapped(function: Callable[[jax.Array, jax.Array], jax.Array], *pair: jax.Array) -> jax.Array:
    """Apply `function` to a promoted pair, in which a Python int keeps its value at any size."""
    x, y = promote(*pair)
    if not (dtypes.is_integer(x.dtype) and x.itemsize < 8 and any(a.weak_type for a in pair)):
        return function(x, y)
    result = function(*(array.astype(dtypes.int64) for array in pair))
    return result if result.dtype == dtypes.bool_ else result.astype(x.dtype)


def converted(array: jax.Array, dtype: dtypes.DTypeLike) -> jax.Array:
    """Honour a `dtype` argument that may be `None`."""
    return promote(array)[0] if dtype is None else array.astype(dtypes.as_dtype(dtype))


def accumulable(array: jax.Array, dtype: dtypes.DTypeLike) -> jax.Array:
    """Convert to `dtype`; without one, make booleans and integers int64, as `sum` does."""
    narrow = array.dtype not in dtypes.DIFFERENTIABLE and array.dtype != dtypes.uint64
    return converted(array, dtypes.int64 if dtype is None and narrow else dtype)


def fitted(value: jax.Array, x: jax.Array) -> jax.Array:
    """Convert a value that is put among the elements of `x`."""
    if jnp.iscomplexobj(value) and not jnp.iscomplexobj(x):
        raise TypeError(f"a complex value does not fit in {x.dtype}; take its real() first.")
    return value.astype(x.dtype)
