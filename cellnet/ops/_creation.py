"""Making tensors. Each function takes `device=`, and otherwise uses the current device."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import Rule, require
from cellnet.core.devices import Device, DeviceLike, get_device
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DType, DTypeLike, as_dtype
from cellnet.core.state import state
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops._conversion import to
from cellnet.support.arguments import as_shape

__all__ = [
    "empty",
    "empty_like",
    "eps",
    "eye",
    "fill",
    "fills",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "scalar_to_tensor",
    "tuple_to_array",
    "zeros",
    "zeros_like",
]

Shape: TypeAlias = int | Sequence[int] | Tensor

_SMALL = 1024  # elements that are cheaper to copy from the host than to compile a fill for


def full(
    size: Shape, fill_value: Any, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """Return a tensor whose elements are all `fill_value`, by default of that value's dtype."""
    shape = as_shape(size)
    if isinstance(fill_value, Tensor):
        return _spread(to(fill_value, device=device, dtype=dtype), shape)
    device = get_device(device)
    if dtype is None:
        dtype = dtypes.float32 if isinstance(fill_value, float) else np.asarray(fill_value).dtype
    if _from_host(shape, device):
        value = np.full((), fill_value, as_dtype(dtype))
        return Tensor.deferred(
            lambda array: array.fill(value), shape, value.dtype, device
        ).init_data()
    return _spread(Tensor(fill_value, dtype, device=device), shape)


def zeros(size: Shape, dtype: DTypeLike = None, *, device: DeviceLike = None) -> Tensor:
    """Return zeros, by default float32."""
    return full(size, 0, dtype=dtypes.float32 if dtype is None else dtype, device=device)


def ones(shape: Shape, dtype: DTypeLike = None, *, device: DeviceLike = None) -> Tensor:
    """Return ones, by default float32."""
    return full(shape, 1, dtype=dtypes.float32 if dtype is None else dtype, device=device)


def full_like(
    input: Operand, fill_value: Any, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """Return `fill_value` in the shape of `input`, by default with its dtype and on its device."""
    input = as_tensor(input)
    dtype = input.dtype if dtype is None else dtype
    return full(
        input.shape, fill_value, dtype=dtype, device=input.device if device is None else device
    )


def zeros_like(input: Operand, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """Return zeros like `input`."""
    return full_like(input, 0, dtype=dtype, device=device)


def ones_like(input: Operand, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """Return ones like `input`."""
    return full_like(input, 1, dtype=dtype, device=device)


def empty(
    *size: Shape, dtype: DTypeLike = None, device: DeviceLike = None, pin_memory: bool = False
) -> Tensor:
    """Return a tensor to be filled later. It holds zeros. `pin_memory` is a hint."""
    return zeros(size[0] if len(size) == 1 else as_shape(size), dtype, device=device)


empty_like = zeros_like


def fill(type: DTypeLike, shape: Shape, value: Any, *, device: DeviceLike = None) -> Tensor:
    """Return a tensor of dtype `type` whose elements are all `value`."""
    return full(shape, value, dtype=type, device=device)


def fills(x: Tensor, value: float | Tensor) -> Tensor:
    """Return a new tensor like `x`, filled with a number or a tensor of shape `()`.

    Raises:
        RuntimeError: If the dtype of `x` cannot hold `value`.
    """
    scalar = value.ndim == 0 if isinstance(value, Tensor) else isinstance(value, numbers.Real)
    if not isinstance(x, Tensor) or not scalar:
        raise TypeError(
            "ops.fills: needs a Tensor, and a number or a Tensor of shape () to fill it with;"
            f" got {type(x).__name__} and {value!r:.60}."
        )
    message = f"Fills-op: the value {{}} does not fit into {x.dtype}."
    if isinstance(value, Tensor):
        require(value, Rule(_does_not_fit, (x.dtype,), RuntimeError, message))
    elif _does_not_fit(np.asarray(value), x.dtype):
        raise RuntimeError(message.format(value))
    return full_like(x, value)


def _does_not_fit(value: Any, dtype: DType) -> Any:
    if dtype in dtypes.DIFFERENTIABLE:
        size = abs(value.astype(np.float64))
        return (size > float(jnp.finfo(dtype).max)) & (size < np.inf)  # type: ignore[no-untyped-call]
    low, high = (0, 1) if dtype == dtypes.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if value.dtype in dtypes.INTEGERS:  # compared in its own type, since floats would round it
        own = np.iinfo(value.dtype)
        return (value < max(low, own.min)) | (value > min(high, own.max))
    value = value.astype(np.float64)
    return ~((value >= float(low)) & (value < float(high + 1)))


def eye(
    n: int, m: int | None = None, dtype: DTypeLike = None, *, k: int = 0, device: DeviceLike = None
) -> Tensor:
    """Return an `(n, m)` matrix, by default square and float32, with ones on diagonal `k`."""
    n, m = as_shape((n, n if m is None else m))
    dtype = dtypes.float32 if dtype is None else as_dtype(dtype)
    if _from_host((n, m), get_device(device)):
        return Tensor(np.eye(n, m, k, dtype), device=device)
    return _eye(Tensor(1, dtype, device=device), n, m, k)


@op
def _eye(one: Operand, n: int, m: int, k: int) -> jax.Array:
    return jnp.eye(n, m, k, one.dtype)


def scalar_to_tensor(
    input_x: complex, dtype: DTypeLike = dtypes.float32, *, device: DeviceLike = None
) -> Tensor:
    """Return a number as a tensor of shape `()`."""
    return full((), input_x, dtype=dtype, device=device)


def tuple_to_array(input_x: Sequence[float], *, device: DeviceLike = None) -> Tensor:
    """Return numbers as a vector: int32 if all are ints, or else float32."""
    whole = all(isinstance(each, numbers.Integral) for each in input_x)
    return Tensor(input_x, dtypes.int32 if whole else dtypes.float32, device=device)


def _from_host(shape: tuple[int, ...], device: Device) -> bool:
    """Whether NumPy should make the values, which saves a compile for each new shape."""
    count = math.prod(shape)
    return type(count) is int and (count <= _SMALL or (device.is_cpu and state.record is None))


@op(name="full")
def _spread(value: Operand, shape: tuple[int, ...]) -> jax.Array:
    return jnp.broadcast_to(value, shape)


def eps(x: Tensor) -> Tensor:
    """Return a tensor like `x`, filled with the gap between 1 and the next value of its dtype."""
    if not dtypes.is_float(x.dtype):
        raise TypeError(f"ops.eps: needs a floating-point input, got {x.dtype}.")
    return full_like(x, float(jnp.finfo(x.dtype).eps))  # type: ignore[no-untyped-call]
