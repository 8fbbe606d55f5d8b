"""Shaping, joining, gathering and scattering as class-style operators."""

from collections.abc import Sequence
from typing import Any

from cellnet.compat.operators.declaring import Ints, Operator
from cellnet.core import dtypes
from cellnet.core.arguments import one_of, positive_int
from cellnet.core.dispatch import Operand, as_option
from cellnet.core.dtypes import DType, DTypeLike
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.dtype import dtype_to_pytype
from cellnet.ops import (
    _diagonals,
    _gather,
    _joining,
    _padding,
    _patches,
    _ranges,
    _reordering,
    _scatter,
    _selection,
    _shape,
    _slicing,
)

__all__ = [
    "BroadcastTo",
    "ChannelShuffle",
    "Concat",
    "DepthToSpace",
    "FillDiagonal",
    "Flatten",
    "Gather",
    "IndexAdd",
    "InplaceAdd",
    "InplaceIndexAdd",
    "InplaceSub",
    "InplaceUpdateV2",
    "Meshgrid",
    "MirrorPad",
    "OneHot",
    "Pack",
    "Pad",
    "PadV3",
    "Range",
    "ReverseSequence",
    "ReverseV2",
    "Roll",
    "ScalarCast",
    "ScatterAdd",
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
    "SpaceToDepth",
    "Split",
    "Squeeze",
    "Stack",
    "StridedSlice",
    "TensorScatterElements",
    "Tril",
    "TrilIndices",
    "Triu",
    "TriuIndices",
    "Unpack",
    "Unstack",
]


class Concat(Operator):
    """`ops.concat`."""

    axis: int = 0

    def __call__(self, tensors: Sequence[Operand]) -> Tensor:
        return _joining.concat(tensors, self.axis)


class Stack(Operator):
    """`ops.stack`."""

    axis: int = 0

    def __call__(self, input_x: Sequence[Operand]) -> Tensor:
        return _joining.stack(input_x, self.axis)


class Unstack(Operator):
    """`ops.unstack`. `num`, if given, must be the size of `axis`."""

    axis: int = 0
    num: int | None = None

    def __call__(self, input_x: Operand) -> tuple[Tensor, ...]:
        slices = _joining.unstack(input_x, self.axis)
        if self.num not in (None, len(slices)):
            raise ValueError(f"Unstack: num is {self.num}, but there are {len(slices)} slices.")
        return slices


Pack, Unpack = Stack, Unstack


class Split(Operator):
    """Cut `axis` into `output_num` equal pieces."""

    axis: int = 0
    output_num: int = 1

    def _prepare(self) -> None:
        positive_int(self, "output_num", self.output_num)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        pieces = _joining.tensor_split(input_x, self.output_num, self.axis)
        if pieces[0].shape != pieces[-1].shape:
            raise ValueError(
                f"Split: output_num, {self.output_num}, must divide axis {self.axis} of shape"
                f" {input_x.shape}."
            )
        return pieces


class Meshgrid(Operator):
    """`ops.meshgrid` of a tuple of vectors."""

    indexing: str = "xy"

    def _prepare(self) -> None:
        one_of(self, "indexing", self.indexing, ("xy", "ij"))

    def __call__(self, inputs: Sequence[Operand]) -> Any:
        return _ranges.meshgrid(*inputs, indexing=self.indexing)


class Range(Operator):
    """`ops.range`."""

    maxlen: int = 1000000

    def __call__(self, start: Any, end: Any, step: Any) -> Tensor:
        return _ranges.range(start, end, step, self.maxlen)


class ScalarCast(Operator):
    """Convert a number, or a tensor of one, to the Python type of a dtype."""

    def __call__(self, input_x: Any, input_y: DTypeLike) -> Any:
        return dtype_to_pytype(input_y)(input_x)


class Squeeze(Operator):
    """`ops.squeeze`."""

    axis: Ints = ()

    def __call__(self, input: Operand) -> Tensor:
        return _shape.squeeze(input, self.axis)


class Flatten(Operator):
    """Merge all axes but the first. The result always has two."""

    def __call__(self, input_x: Operand) -> Tensor:
        x = as_tensor(input_x)
        return _shape.flatten(x) if x.ndim > 1 else _shape.reshape(x, (x.size, 1))


class BroadcastTo(Operator):
    """`ops.broadcast_to`."""

    shape: Sequence[int]

    def __call__(self, input: Operand) -> Tensor:
        return _shape.broadcast_to(input, self.shape)


class OneHot(Operator):
    """`ops.one_hot`."""

    axis: int = -1

    def __call__(
        self, indices: Operand, depth: int, on_value: Operand, off_value: Operand
    ) -> Tensor:
        return _selection.one_hot(indices, depth, on_value, off_value, self.axis)


class Gather(Operator):
    """`ops.gather`."""

    batch_dims: int = 0

    def __call__(self, input_params: Operand, input_indices: Operand, axis: int) -> Tensor:
        return _gather.gather(input_params, input_indices, axis, self.batch_dims)


class StridedSlice(Operator):
    """`ops.strided_slice`."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0

    def __call__(self, input_x: Operand, begin: Any, end: Any, strides: Any) -> Tensor:
        masks = (getattr(self, name) for name in self._settings)
        return _slicing.strided_slice(input_x, begin, end, strides, *masks)


class Pad(Operator):
    """Pad with zeros, by a `(before, after)` pair for each axis."""

    paddings: Sequence[tuple[int, int]]

    def _prepare(self) -> None:
        pairs: Any = self.paddings
        if not isinstance(pairs, tuple) or not all(isinstance(each, tuple) for each in pairs):
            raise TypeError(f"Pad: paddings must be a tuple of pairs, got {pairs!r}.")

    def __call__(self, input_x: Operand) -> Tensor:
        return _pad_every_axis(self, input_x, self.paddings, "constant")


class MirrorPad(Operator):
    """Pad by reflection, which repeats the edge if `mode` is `"SYMMETRIC"`."""

    mode: str = "REFLECT"

    def _prepare(self) -> None:
        one_of(self, "mode", self.mode, ("REFLECT", "SYMMETRIC"))

    def __call__(self, input_x: Operand, paddings: Any) -> Tensor:
        return _pad_every_axis(self, input_x, as_option(paddings), self.mode.lower())


def _pad_every_axis(owner: Operator, x: Tensor, pairs: Any, mode: str) -> Tensor:
    if len(pairs) != x.ndim or any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ValueError(f"{owner.name}: needs {x.ndim} pairs of sizes from 0, got {pairs}.")
    return _padding.pad_axes(x, pairs, mode)


class PadV3(Operator):
    """`ops.pad`. Without `paddings_contiguous`, all amounts before come first, then those after."""

    mode: str = "constant"
    paddings_contiguous: bool = True

    def _prepare(self) -> None:
        one_of(self, "mode", self.mode, ("constant", "reflect", "edge", "circular"))

    def __call__(self, x: Operand, paddings: Any, constant_value: Operand = None) -> Tensor:
        amounts = as_option(paddings)
        if not self.paddings_contiguous:
            half = len(amounts) // 2
            amounts = [n for pair in zip(amounts[:half], amounts[half:], strict=True) for n in pair]
        mode = "replicate" if self.mode == "edge" else self.mode
        return _padding.pad(x, amounts, mode, constant_value)


class ReverseV2(Operator):
    """`ops.flip`."""

    axis: Sequence[int]

    def __call__(self, input: Operand) -> Tensor:
        return _reordering.reverse(input, self.axis)


class ReverseSequence(Operator):
    """`ops.reverse_sequence`."""

    seq_dim: int
    batch_dim: int = 0

    def __call__(self, x: Operand, seq_lengths: Operand) -> Tensor:
        return _reordering.reverse_sequence(x, seq_lengths, self.seq_dim, self.batch_dim)


class Roll(Operator):
    """`ops.roll`."""

    shifts: Ints
    dims: Ints | None = None

    def __call__(self, input: Operand) -> Tensor:
        return _reordering.roll(input, self.shifts, self.dims)


class DepthToSpace(Operator):
    """`ops.depth_to_space`."""

    block_size: int

    def __call__(self, x: Operand) -> Tensor:
        return _patches.depth_to_space(x, self.block_size)


class SpaceToDepth(Operator):
    """`ops.space_to_depth`."""

    block_size: int

    def __call__(self, x: Operand) -> Tensor:
        return _patches.space_to_depth(x, self.block_size)


class ChannelShuffle(Operator):
    """`ops.channel_shuffle`."""

    group: int

    def __call__(self, x: Operand) -> Tensor:
        return _patches.channel_shuffle(x, self.group)


class Tril(Operator):
    """`ops.tril`."""

    diagonal: int = 0

    def __call__(self, x: Operand) -> Tensor:
        return _diagonals.tril(x, self.diagonal)


class Triu(Operator):
    """`ops.triu`."""

    diagonal: int = 0

    def __call__(self, input: Operand) -> Tensor:
        return _diagonals.triu(input, self.diagonal)


class TrilIndices(Operator):
    """`ops.tril_indices`."""

    row: int
    col: int
    offset: int = 0
    dtype: DType = dtypes.int32

    def __call__(self) -> Tensor:
        return _diagonals.tril_indices(self.row, self.col, self.offset, dtype=self.dtype)


class TriuIndices(TrilIndices):
    """`ops.triu_indices`."""

    def __call__(self) -> Tensor:
        return _diagonals.triu_indices(self.row, self.col, self.offset, dtype=self.dtype)


class FillDiagonal(Operator):
    """`ops.fill_diagonal`."""

    fill_value: float
    wrap: bool = False

    def __call__(self, input_x: Operand) -> Tensor:
        return _diagonals.fill_diagonal(input_x, self.fill_value, self.wrap)


class IndexAdd(Operator):
    """`ops.index_add`."""

    axis: int
    use_lock: bool = True
    check_index_bound: bool = True

    def __call__(self, x: Tensor, indices: Operand, y: Operand) -> Tensor:
        return _scatter.index_add(x, indices, y, self.axis)


class InplaceAdd(Operator):
    """`ops.inplace_add`."""

    indices: Ints

    def __call__(self, x: Tensor, input_v: Operand) -> Tensor:
        return _scatter.inplace_add(x, input_v, self.indices)


class InplaceSub(InplaceAdd):
    """`ops.inplace_sub`."""

    def __call__(self, x: Tensor, input_v: Operand) -> Tensor:
        return _scatter.inplace_sub(x, input_v, self.indices)


class InplaceUpdateV2(Operator):
    """`ops.inplace_update`."""

    def __call__(self, x: Tensor, indices: Any, v: Operand) -> Tensor:
        return _scatter.inplace_update(x, v, indices)


class InplaceIndexAdd(Operator):
    """`ops.inplace_index_add`."""

    axis: int

    def __call__(self, var: Tensor, indices: Operand, updates: Operand) -> Tensor:
        return _scatter.inplace_index_add(var, indices, updates, self.axis)


class TensorScatterElements(Operator):
    """`ops.tensor_scatter_elements`."""

    axis: int = 0
    reduction: str = "none"

    def __call__(self, data: Operand, indices: Operand, updates: Operand) -> Tensor:
        return _scatter.tensor_scatter_elements(data, indices, updates, self.axis, self.reduction)


class _Scatter(Operator):
    use_locking: bool = False


class ScatterAdd(_Scatter):
    """`ops.scatter_add`."""

    __call__ = staticmethod(_scatter.scatter_add)


class ScatterSub(_Scatter):
    """`ops.scatter_sub`."""

    __call__ = staticmethod(_scatter.scatter_sub)


class ScatterMul(_Scatter):
    """`ops.scatter_mul`."""

    __call__ = staticmethod(_scatter.scatter_mul)


class ScatterDiv(_Scatter):
    """`ops.scatter_div`."""

    __call__ = staticmethod(_scatter.scatter_div)


class ScatterMax(_Scatter):
    """`ops.scatter_max`."""

    __call__ = staticmethod(_scatter.scatter_max)


class ScatterMin(_Scatter):
    """`ops.scatter_min`."""

    __call__ = staticmethod(_scatter.scatter_min)


class ScatterUpdate(_Scatter):
    """`ops.scatter_update`."""

    use_locking: bool = True
    __call__ = staticmethod(_scatter.scatter_update)


class ScatterNdAdd(_Scatter):
    """`ops.scatter_nd_add`."""

    __call__ = staticmethod(_scatter.scatter_nd_add)


class ScatterNdSub(_Scatter):
    """`ops.scatter_nd_sub`."""

    __call__ = staticmethod(_scatter.scatter_nd_sub)


class ScatterNdMul(_Scatter):
    """`ops.scatter_nd_mul`."""

    __call__ = staticmethod(_scatter.scatter_nd_mul)


class ScatterNdDiv(_Scatter):
    """`ops.scatter_nd_div`."""

    __call__ = staticmethod(_scatter.scatter_nd_div)


class ScatterNdMax(_Scatter):
    """`ops.scatter_nd_max`."""

    __call__ = staticmethod(_scatter.scatter_nd_max)


class ScatterNdMin(_Scatter):
    """`ops.scatter_nd_min`."""

    __call__ = staticmethod(_scatter.scatter_nd_min)


class ScatterNdUpdate(_Scatter):
    """`ops.scatter_nd_update`."""

    use_locking: bool = True
    __call__ = staticmethod(_scatter.scatter_nd_update)
