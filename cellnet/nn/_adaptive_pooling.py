"""Layers that pool to a chosen size, whatever the input's."""

from typing import Any, ClassVar

from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops import _adaptive_pooling as functions
from cellnet.ops._adaptive_pooling import OutputSize, output_sizes
from cellnet.support.arguments import flag

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
]


class _AdaptivePool(Cell):
    _rank: ClassVar[int]

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        output_sizes(self, output_size, (1,) * self._rank)
        self.output_size = tuple(output_size) if isinstance(output_size, list) else output_size

    def extend_repr(self) -> str:
        return f"output_size={self.output_size}"


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = flag(self, "return_indices", return_indices)


class AdaptiveAvgPool1d(_AdaptivePool):
    """Average the last axis to `output_size`, in which `None` keeps a size."""

    _rank = 1

    def construct(self, input: Tensor) -> Tensor:
        return functions.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Average the last two axes to `output_size`, in which `None` keeps a size."""

    _rank = 2

    def construct(self, input: Tensor) -> Tensor:
        return functions.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(_AdaptivePool):
    """Average the last three axes to `output_size`, in which `None` keeps a size."""

    _rank = 3

    def construct(self, input: Tensor) -> Tensor:
        return functions.adaptive_avg_pool3d(input, self.output_size)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Take maxima of the last axis, down to `output_size`."""

    _rank = 1

    def construct(self, input: Tensor) -> Any:
        return functions.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Take maxima of the last two axes, down to `output_size`."""

    _rank = 2

    def construct(self, input: Tensor) -> Any:
        return functions.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Take maxima of the last three axes, down to `output_size`."""

    _rank = 3

    def construct(self, input: Tensor) -> Any:
        return functions.adaptive_max_pool3d(input, self.output_size, self.return_indices)
