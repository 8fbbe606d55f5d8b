"""Element types. Each is a plain `numpy.dtype`."""

from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = Any

bool_ = np.dtype(np.bool_)
int8 = np.dtype(np.int8)
int16 = np.dtype(np.int16)
int32 = np.dtype(np.int32)
int64 = np.dtype(np.int64)
uint8 = np.dtype(np.uint8)
uint16 = np.dtype(np.uint16)
uint32 = np.dtype(np.uint32)
uint64 = np.dtype(np.uint64)
float16 = np.dtype(np.float16)
bfloat16 = np.dtype(jnp.bfloat16)
float32 = np.dtype(np.float32)
float64 = np.dtype(np.float64)
complex64 = np.dtype(np.complex64)
complex128 = np.dtype(np.complex128)

INTEGERS = frozenset({int8, int16, int32, int64, uint8, uint16, uint32, uint64})
FLOATS = frozenset({float16, bfloat16, float32, float64})
DIFFERENTIABLE = FLOATS | {complex64, complex128}
SUPPORTED = INTEGERS | DIFFERENTIABLE | {bool_}


def as_dtype(dtype: DTypeLike) -> DType:
    """Resolve a dtype, its name or a Python type. Python's `float` means float32."""
    if dtype is float:
        return float32
    try:
        resolved: DType | None = None if dtype is None else np.dtype(dtype)
    except TypeError:
        resolved = None
    if resolved is None or resolved not in SUPPORTED:
        hint = " If that is a size, give the shape as one tuple." if type(dtype) is int else ""
        raise TypeError(
            f"Expected a boolean or numeric dtype such as cellnet.float32, got {dtype!r}.{hint}"
        )
    return resolved


def is_float(dtype: DType) -> bool:
    """Whether `dtype` is a real floating-point type, bfloat16 included."""
    return dtype in FLOATS


def is_integer(dtype: DType) -> bool:
    """Whether `dtype` is a signed or unsigned integer type."""
    return dtype in INTEGERS
