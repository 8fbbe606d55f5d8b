"""Reading and writing at indices as class-style operators."""

from collections.abc import Sequence
from typing import Any, Literal

from cellnet.compat.operators.declaring import (
    Ints,
    Operator,
    as_int,
    calling,
    name_operators,
    with_settings,
)
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.ops import _gather, _joining, _scatter, _slicing, _sparse

__all__ = [
    "Gather",
    "IndexAdd",
    "IndexPut",
    "InplaceAdd",
    "InplaceIndexAdd",
    "InplaceSub",
    "InplaceUpdate",
    "InplaceUpdateV2",
    "ScatterAdd",
    "ScatterAddWithAxis",
    "ScatterDiv",
    "ScatterMax",
    "ScatterMin",
    "ScatterMul",
    "ScatterNdAdd",
    "ScatterNdDiv",
    "ScatterNdMax",
    "ScatterNdMin",
    "ScatterNdMul",
    "ScatterNdSub",
    "ScatterNdUpdate",
    "ScatterSub",
    "ScatterUpdate",
    "SegmentMax",
    "SegmentMean",
    "SegmentMin",
    "SegmentProd",
    "SegmentSum",
    "TensorScatterElements",
    "UnravelIndex",
]


class Gather(Operator):
    """`ops.gather`."""

    batch_dims: int = 0

    def __call__(self, input_params: Operand, input_indices: Operand, axis: int) -> Tensor:
        return _gather.gather(input_params, input_indices, as_int(axis), self.batch_dims)


class UnravelIndex(Operator):
    """`ops.unravel_index`, stacked."""

    def __call__(self, indices: Operand, dims: Sequence[int]) -> Tensor:
        return _joining.stack(_gather.unravel_index(indices, dims))


class IndexAdd(Operator):
    """`ops.index_add`."""

    axis: int
    use_lock: bool = True
    check_index_bound: bool = True

    def __call__(self, x: Tensor, indices: Operand, y: Operand) -> Tensor:
        return _scatter.index_add(x, indices, y, self.axis)


class IndexPut(Operator):
    """`ops.index_put`."""

    accumulate: Literal[0, 1] = 0

    def __call__(self, x1: Tensor, x2: Operand, indices: Sequence[Operand]) -> Tensor:
        return _slicing.index_put(x1, indices, x2, bool(self.accumulate))


class InplaceAdd(Operator):
    """`ops.inplace_add`."""

    indices: Ints
    __call__ = with_settings(_scatter.inplace_add)


class InplaceSub(InplaceAdd):
    """`ops.inplace_sub`."""

    __call__ = with_settings(_scatter.inplace_sub)


class InplaceUpdate(InplaceAdd):
    """`ops.inplace_update`."""

    __call__ = with_settings(_scatter.inplace_update)


class InplaceUpdateV2(Operator):
    """`ops.inplace_update`."""

    def __call__(self, x: Tensor, indices: Any, v: Operand) -> Tensor:
        return _scatter.inplace_update(x, v, indices)


class InplaceIndexAdd(Operator):
    """`ops.inplace_index_add`."""

    axis: int
    __call__ = with_settings(_scatter.inplace_index_add)


class TensorScatterElements(Operator):
    """`ops.tensor_scatter_elements`."""

    axis: int = 0
    reduction: Literal["none", "add", "sub", "mul", "multiply", "div", "max", "min"] = "none"

    def __call__(self, data: Operand, indices: Operand, updates: Operand) -> Tensor:
        return _scatter.tensor_scatter_elements(data, indices, updates, self.axis, self.reduction)


class ScatterAddWithAxis(Operator):
    """`ops.scatter`, adding."""

    axis: int = 0

    def __call__(self, input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
        return _scatter.scatter(input_x, self.axis, indices, updates, reduce="add")


class SegmentSum(Operator):
    """Sum the rows that share an id. The ids rise, and are read on the host."""

    _how = "add"

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return _sparse.sorted_segments(self._how, input_x, segment_ids)


class SegmentMean(SegmentSum):
    """`SegmentSum` with means."""

    _how = "mean"


class SegmentProd(SegmentSum):
    """`SegmentSum` with products."""

    _how = "mul"


class SegmentMax(SegmentSum):
    """`SegmentSum` with maxima. An id that is skipped gives zeros."""

    _how = "max"


class SegmentMin(SegmentSum):
    """`SegmentSum` with minima. An id that is skipped gives zeros."""

    _how = "min"


ScatterAdd = calling(_scatter.scatter_add, use_locking=False)
ScatterSub = calling(_scatter.scatter_sub, use_locking=False)
ScatterMul = calling(_scatter.scatter_mul, use_locking=False)
ScatterDiv = calling(_scatter.scatter_div, use_locking=False)
ScatterMax = calling(_scatter.scatter_max, use_locking=False)
ScatterMin = calling(_scatter.scatter_min, use_locking=False)
ScatterUpdate = calling(_scatter.scatter_update, use_locking=True)
ScatterNdAdd = calling(_scatter.scatter_nd_add, use_locking=False)
ScatterNdSub = calling(_scatter.scatter_nd_sub, use_locking=False)
ScatterNdMul = calling(_scatter.scatter_nd_mul, use_locking=False)
ScatterNdDiv = calling(_scatter.scatter_nd_div, use_locking=False)
ScatterNdMax = calling(_scatter.scatter_nd_max, use_locking=False)
ScatterNdMin = calling(_scatter.scatter_nd_min, use_locking=False)
ScatterNdUpdate = calling(_scatter.scatter_nd_update, use_locking=True)

name_operators(globals())
