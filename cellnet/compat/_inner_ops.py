"""MindSpore's private operators."""

from typing import Any

from cellnet.compat.operators.declaring import Operator, calling, name_operators
from cellnet.core.dispatch import as_option
from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.ops._activation import silu
from cellnet.ops._axes import Axes, as_axes
from cellnet.ops._conversion import clone
from cellnet.ops._normalization import clip_along
from cellnet.ops._shape import broadcast_to
from cellnet.ops._slicing import index_put


class GpuConvertToDynamicShape(Operator):
    """Hand a tensor on. MindSpore forgets its shape here; cellnet's graphs take any shape."""

    def __call__(self, input: Tensor) -> Tensor:
        return clone(input)


class ConvertToDynamic(GpuConvertToDynamicShape):
    """`GpuConvertToDynamicShape`, for any device."""

    is_dynamic_rank: bool = False


class ClipByNorm(Operator):
    """`nn.ClipByNorm`."""

    axis: Axes = None

    def __call__(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        return clip_along(x, clip_norm, as_axes(self.axis, x.ndim))


class TensorCopySlices(Operator):
    """Return a copy in which `value` replaces what `StridedSlice` would take."""

    def __call__(self, x: Tensor, value: Tensor, begin: Any, end: Any, strides: Any) -> Tensor:
        return index_put(x, tuple(map(slice, *as_option((begin, end, strides)))), value)


class TupleToTensor(Operator):
    """`Tensor` of a tuple or list."""

    def __call__(self, input_tuple: Any, dtype: DTypeLike = None) -> Tensor:
        return Tensor(input_tuple, dtype)


ListToTensor = TupleToTensor
TensorToTuple = calling(as_option)
TensorToList = calling(Tensor.tolist)
TensorToScalar = calling(Tensor.item)
SiLU = calling(silu)
DynamicBroadcastTo = calling(broadcast_to)

name_operators(globals())
