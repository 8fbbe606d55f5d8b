"""Length buckets: padding that the user asks for, so that a few graphs serve every length."""

from collections.abc import Collection
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from cellnet.core import dtypes
from cellnet.core.conversion import as_host_array
from cellnet.core.tensor import Tensor
from cellnet.dataset._rows import Array, pad_end
from cellnet.support.arguments import integer, number, positive_int
from cellnet.tracing.trace import under_gradient

_OWNER = "pad_to_bucket"
_SMALLEST = 32  # a shorter bucket would rarely save the time that it takes to compile


@overload
def pad_to_bucket(
    x: Tensor, sizes: Collection[int] | None = None, *, axis: int = 1, value: float = 0
) -> tuple[Tensor, Tensor]: ...
@overload
def pad_to_bucket(
    x: ArrayLike, sizes: Collection[int] | None = None, *, axis: int = 1, value: float = 0
) -> tuple[Array, Array]: ...
def pad_to_bucket(
    x: Any, sizes: Collection[int] | None = None, *, axis: int = 1, value: float = 0
) -> tuple[Any, Any]:
    """Pad the end of an axis up to the next of a few sizes, and say which places are real.

    It works on the host, so a new length compiles nothing. Call it before the compiled step.
    The padding changes a model's results unless the model uses the mask.

    Args:
        x: A batch, as an array or a Tensor.
        sizes: The lengths to choose from; by default 32, 64, 128 and so on. Nothing is cut: a
            longer `x` is an error.
        axis: The axis whose length varies.
        value: What to pad with, such as a padding token, or a loss's `ignore_index`.

    Returns:
        The padded batch, and a mask that is true at the real places. The mask has the batch's
        axes up to `axis`, so `(batch, length)` by default. Both are Tensors on the device of `x`
        if that is a Tensor, and NumPy arrays otherwise.

    Example:
        >>> padded, real = pad_to_bucket([[7, 8, 9]], [2, 4, 8])
        >>> padded.tolist(), real.tolist()
        ([[7, 8, 9, 0]], [[True, True, True, False]])
    """
    if isinstance(x, Tensor):
        if under_gradient() and not _is_exact(x.dtype):
            raise ValueError(
                f"{_OWNER}: passes no gradient back, and got {x.dtype} under one."
                " Pad the data before the gradient function, or use ops.pad."
            )
        padded, real = pad_to_bucket(x.asnumpy(), sizes, axis=axis, value=value)
        return Tensor(padded, device=x.device), Tensor(real, device=x.device)

    array = as_host_array(x, None)
    if not -array.ndim <= integer(_OWNER, "axis", axis) < array.ndim:
        raise ValueError(f"{_OWNER}: shape {array.shape} has no axis {axis}; pass axis=.")
    axis %= array.ndim
    length, shape = array.shape[axis], list(array.shape)
    shape[axis] = _bucket(length, sizes)
    mask = np.zeros(shape[: axis + 1], bool)
    mask[..., :length] = True
    return pad_end(_OWNER, array, shape, _fill(value, array.dtype)), mask


def _bucket(length: int, sizes: Collection[int] | None) -> int:
    if sizes is None:
        return max(_SMALLEST, 1 << (length - 1).bit_length())
    if not isinstance(sizes, Collection):
        raise TypeError(f"{_OWNER}: sizes must be a list of lengths, got {sizes!r}.")
    choices = [positive_int(_OWNER, "each of sizes", size) for size in sizes]
    if not any(size >= length for size in choices):
        raise ValueError(
            f"{_OWNER}: none of the sizes {choices} holds a length of {length}."
            " Add a larger one, or cut the batch first."
        )
    return min(size for size in choices if size >= length)


def _is_exact(dtype: dtypes.DType) -> bool:
    return dtype.kind in "biu"


def _fill(value: float, dtype: dtypes.DType) -> float:
    """Return `value` if `dtype` holds it, since a wrapped label or token would pass unnoticed."""
    wanted = value if isinstance(value, int | np.integer) else number(_OWNER, "value", value)
    if _is_exact(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= wanted <= high or wanted != int(wanted):
            raise ValueError(f"{_OWNER}: {dtype} cannot hold the value {value!r}.")
    return wanted
