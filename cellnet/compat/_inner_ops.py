"""MindSpore's private operators."""

from cellnet.compat.operators.declaring import Operator, calling, name_operators
from cellnet.core.tensor import Tensor
from cellnet.ops._conversion import clone
from cellnet.ops._shape import broadcast_to


class GpuConvertToDynamicShape(Operator):
    """Hand a tensor on. MindSpore forgets its shape here; cellnet's graphs take any shape."""

    def __call__(self, input: Tensor) -> Tensor:
        return clone(input)


class ConvertToDynamic(GpuConvertToDynamicShape):
    """`GpuConvertToDynamicShape`, for any device."""

    is_dynamic_rank: bool = False


DynamicBroadcastTo = calling(broadcast_to)

name_operators(globals())
