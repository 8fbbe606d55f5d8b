"""Joining, cutting and reordering as class-style operators."""

from collections.abc import Sequence
from typing import Any, Literal

from cellnet.compat.operators.declaring import Count, IntList, Ints, Operator, with_settings
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops import _joining, _reordering, _shape, _slicing

__all__ = [
    "BroadcastTo",
    "Concat",
    "ConjugateTranspose",
    "DataFormatDimMap",
    "DataFormatVecPermute",
    "Flatten",
    "Pack",
    "ParallelConcat",
    "ReverseSequence",
    "ReverseV2",
    "Roll",
    "Split",
    "Squeeze",
    "Stack",
    "StridedSlice",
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


class ParallelConcat(Operator):
    """`ops.concat` along the first axis."""

    __call__ = with_settings(_joining.concat)


class Split(Operator):
    """Cut `axis` into `output_num` equal pieces."""

    axis: int = 0
    output_num: Count = 1

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        pieces = _joining.tensor_split(input_x, self.output_num, self.axis)
        if pieces[0].shape != pieces[-1].shape:
            raise ValueError(
                f"Split: output_num, {self.output_num}, must divide axis {self.axis} of shape"
                f" {input_x.shape}."
            )
        return pieces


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

    shape: IntList

    def __call__(self, input: Operand) -> Tensor:
        return _shape.broadcast_to(input, self.shape)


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


class ReverseV2(Operator):
    """`ops.flip`."""

    axis: IntList

    def __call__(self, input: Operand) -> Tensor:
        return _reordering.reverse(input, self.axis)


class ReverseSequence(Operator):
    """`ops.reverse_sequence`."""

    seq_dim: int
    batch_dim: int = 0
    __call__ = with_settings(_reordering.reverse_sequence)


class Roll(Operator):
    """`ops.roll`."""

    shifts: Ints
    dims: Ints | None = None
    __call__ = with_settings(_reordering.roll)


class ConjugateTranspose(Operator):
    """The complex conjugate of `ops.transpose`."""

    def __call__(self, x: Operand, perm: Sequence[int]) -> Tensor:
        return _shape.transpose(x, perm).conj()


class DataFormatVecPermute(Operator):
    """Put four sizes, or four pairs of them, from one order of an image's axes into another."""

    src_format: Literal["NHWC", "NCHW"] = "NHWC"
    dst_format: Literal["NHWC", "NCHW"] = "NCHW"

    def _prepare(self) -> None:
        self._order = tuple(map(self.src_format.index, self.dst_format))

    def __call__(self, input_x: Tensor) -> Tensor:
        if input_x.shape not in ((4,), (4, 2)):
            raise ValueError(f"{self.name}: needs shape (4,) or (4, 2), got {input_x.shape}.")
        return input_x[list(self._order)]


class DataFormatDimMap(DataFormatVecPermute):
    """Find where each axis, given by its place in `dst_format`, is in `src_format`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return Tensor(self._order, input_x.dtype, device=input_x.device)[input_x]
