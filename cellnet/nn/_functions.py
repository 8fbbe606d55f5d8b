"""Plain functions in the form of layers, which older MindSpore programs use."""

from collections.abc import Sequence
from typing import Any

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops._diagonals import tril, triu
from cellnet.ops._linalg import matmul
from cellnet.ops._normalization import clip_along
from cellnet.ops._norms import vector_norm
from cellnet.ops._ranges import arange
from cellnet.ops._reduction import logsumexp, var_mean
from cellnet.ops._selection import one_hot
from cellnet.ops._shape import swapaxes
from cellnet.ops._special import digamma, igamma, lgamma
from cellnet.support.arguments import (
    finite,
    flag,
    integer,
    number,
    per_axis,
    positive,
    positive_int,
)

__all__ = [
    "ClipByNorm",
    "DiGamma",
    "IGamma",
    "L1Regularizer",
    "LGamma",
    "MatMul",
    "Moments",
    "Norm",
    "OneHot",
    "Range",
    "ReduceLogSumExp",
    "Tril",
    "Triu",
]


def _axes(layer: Cell, axis: int | Sequence[int] | None) -> tuple[int, ...] | None:
    """Check an `axis`. `None` and `()` both mean all axes."""
    count = len(axis) if isinstance(axis, tuple | list) else int(axis is not None)
    return per_axis(layer, "axis", axis, count, least=None) if count else None


class _Reduction(Cell):
    def __init__(self, axis: int | Sequence[int] = (), keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = _axes(self, axis)
        self.keep_dims = flag(self, "keep_dims", keep_dims)


class Norm(_Reduction):
    """The L2 norm along `axis`, by default of all elements."""

    def construct(self, x: Tensor) -> Tensor:
        return vector_norm(x, 2, self.axis, self.keep_dims)


class Moments(_Reduction):
    """The mean and the biased variance along `axis`, by default of all elements."""

    def __init__(
        self, axis: int | Sequence[int] | None = None, keep_dims: bool | None = None
    ) -> None:
        super().__init__(() if axis is None else axis, False if keep_dims is None else keep_dims)

    def construct(self, x: Tensor) -> Any:
        return tuple(var_mean(x, self.axis, 0, self.keep_dims))[::-1]


class ReduceLogSumExp(_Reduction):
    """`log(sum(exp(x)))` along `axis`."""

    def construct(self, x: Tensor) -> Tensor:
        return logsumexp(x, self.axis, self.keep_dims)


class L1Regularizer(Cell):
    """`scale * sum(abs(weights))`."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = positive(self, "scale", scale)

    def construct(self, weights: Tensor) -> Tensor:
        return vector_norm(weights, 1) * self.scale


class LGamma(Cell):
    """`ops.lgamma`."""

    def construct(self, x: Tensor) -> Tensor:
        return lgamma(x)


class DiGamma(Cell):
    """`ops.digamma`."""

    def construct(self, x: Tensor) -> Tensor:
        return digamma(x)


class IGamma(Cell):
    """`ops.igamma`."""

    def construct(self, a: Tensor, x: Tensor) -> Tensor:
        return igamma(a, x)


class ClipByNorm(Cell):
    """Scale `x` down so that its L2 norm along `axis` is at most `clip_norm`."""

    def __init__(self, axis: int | Sequence[int] | None = None) -> None:
        super().__init__()
        self.axis = _axes(self, axis)

    def construct(self, x: Tensor, clip_norm: Operand) -> Tensor:
        return clip_along(x, clip_norm, self.axis)


class MatMul(Cell):
    """`x1 @ x2`, after transposing the last two axes of either if asked."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1 = flag(self, "transpose_x1", transpose_x1)
        self.transpose_x2 = flag(self, "transpose_x2", transpose_x2)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        x1 = swapaxes(x1, -1, -2) if self.transpose_x1 and x1.ndim > 1 else x1
        x2 = swapaxes(x2, -1, -2) if self.transpose_x2 and x2.ndim > 1 else x2
        return matmul(x1, x2)


class OneHot(Cell):
    """Add an `axis` of size `depth`, with `on_value` at each index and `off_value` elsewhere."""

    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: dtypes.DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.axis = integer(self, "axis", axis)
        self.depth = positive_int(self, "depth", depth)
        self.dtype = dtypes.as_dtype(dtype)
        self.on_value = Tensor(number(self, "on_value", on_value), self.dtype)
        self.off_value = Tensor(number(self, "off_value", off_value), self.dtype)

    def construct(self, indices: Tensor) -> Tensor:
        return one_hot(indices, self.depth, self.on_value, self.off_value, self.axis)


class Range(Cell):
    """Return `start`, `start + delta` and so on below `limit`, as int32 or float32."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        if finite(self, "delta", delta) == 0:
            raise ValueError("Range: delta must not be 0.")
        values = arange(0, start, delta) if limit is None else arange(start, limit, delta)
        self.values = values.to(dtypes.float32 if dtypes.is_float(values.dtype) else dtypes.int32)

    def construct(self) -> Tensor:
        return self.values.clone()


class Tril(Cell):
    """Zero what lies above diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return tril(x, k)


class Triu(Cell):
    """Zero what lies below diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return triu(x, k)
