"""Pools as class-style operators."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from cellnet.compat.operators.declaring import IntList, Ints, Operator, Size
from cellnet.compat.operators.layers.convolution import _spatial
from cellnet.compat.operators.random import stream_of
from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, as_option
from cellnet.core.dtypes import DType
from cellnet.core.random import next_key
from cellnet.core.tensor import Tensor
from cellnet.ops import (
    _adaptive_pooling,
    _fractional_pooling,
    _pooling,
    _shape,
)
from cellnet.ops._conversion import cast
from cellnet.ops._sliding import Sliding, is_channels_last
from cellnet.support.arguments import one_of, per_axis

__all__ = [
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool3D",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D",
    "AvgPool",
    "AvgPool3D",
    "FractionalAvgPool",
    "FractionalMaxPool",
    "FractionalMaxPool3DWithFixedKsize",
    "FractionalMaxPoolWithFixedKsize",
    "MaxPool",
    "MaxPool3D",
    "MaxPool3DWithArgmax",
    "MaxPoolWithArgmax",
    "MaxPoolWithArgmaxV2",
    "MaxUnpool2D",
    "MaxUnpool3D",
]


def _pool_window(pool: Any, rank: int, padding: Ints = 0, ceil_mode: bool = False) -> Sliding:
    sizes = _spatial(pool.kernel_size, rank), _spatial(pool.strides, rank)
    options = pool.pad_mode, padding, 1, ceil_mode, pool.data_format
    return _pooling.pool_window(pool, rank, *sizes, *options)


class MaxPool(Operator):
    """`nn.MaxPool2d`."""

    kernel_size: Ints = 1
    strides: Ints = 1
    pad_mode: str = "valid"
    data_format: str = "NCHW"

    def _prepare(self) -> None:
        one_of(self, "pad_mode", self.pad_mode.lower(), ("same", "valid"))
        self._sliding = _pool_window(self, 2)

    def __call__(self, x: Operand) -> Any:
        return _pooling.max_pool(x, self._sliding, False)


class MaxPoolWithArgmax(MaxPool):
    """`MaxPool`, and each maximum's int32 index in its flattened example."""

    def __call__(self, x: Operand) -> Any:
        return _pooling.max_pool_in_example(x, self._sliding)


class AvgPool(MaxPool):
    """`nn.AvgPool2d`. Padding does not count."""

    pad_mode: str = "VALID"

    def __call__(self, x: Operand) -> Any:
        return _pooling.avg_pool(x, self._sliding, False)


class MaxPool3D(Operator):
    """`nn.MaxPool3d`."""

    kernel_size: Ints = 1
    strides: Ints = 1
    pad_mode: str = "VALID"
    pad_list: Ints = 0
    ceil_mode: bool | None = None
    data_format: str = "NCDHW"

    def _prepare(self) -> None:
        self._sliding = _pool_window(self, 3, self.pad_list, bool(self.ceil_mode))

    def __call__(self, x: Operand) -> Any:
        return _pooling.max_pool(x, self._sliding, False)


class AvgPool3D(Operator):
    """`nn.AvgPool3d`."""

    kernel_size: Ints = 1
    strides: Ints = 1
    pad_mode: str = "valid"
    pad: Ints = 0
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: int = 0
    data_format: str = "NCDHW"

    def _prepare(self) -> None:
        self._sliding = _pool_window(self, 3, self.pad, self.ceil_mode)

    def __call__(self, x: Operand) -> Tensor:
        return _pooling.avg_pool(x, self._sliding, self.count_include_pad, self.divisor_override)


class MaxPoolWithArgmaxV2(Operator):
    """`ops.max_pool2d` with `return_indices`."""

    kernel_size: Ints
    strides: Ints | None = None
    pads: Ints = 0
    dilation: Ints = (1, 1)
    ceil_mode: bool = False
    argmax_type: DType = dtypes.int64

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        window = self.kernel_size, self.strides, self.pads, self.dilation
        maxima, indices = _pooling.max_pool2d(x, *window, True, self.ceil_mode)
        return maxima, cast(indices, self.argmax_type)


class MaxPool3DWithArgmax(Operator):
    """`ops.max_pool3d` with `return_indices`."""

    ksize: Ints
    strides: Ints
    pads: Ints
    dilation: Ints = (1, 1, 1)
    ceil_mode: bool = False
    data_format: Literal["NCDHW"] = "NCDHW"
    argmax_type: DType = dtypes.int64

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        window = self.ksize, self.strides, self.pads, self.dilation
        maxima, indices = _pooling.max_pool3d(x, *window, self.ceil_mode, True)
        return maxima, cast(indices, self.argmax_type)


class MaxUnpool2D(Operator):
    """`ops.max_unpool2d`. `strides` of 0 are `ksize`, and `output_shape` has every axis."""

    ksize: Ints
    strides: Ints = 0
    pads: Ints = 0
    output_shape: IntList = ()
    data_format: str = "NCHW"
    _rank = 2

    def _prepare(self) -> None:
        ksize, strides, pads = (
            _spatial(x, self._rank) for x in (self.ksize, self.strides, self.pads)
        )
        strides = strides if any(per_axis(self, "strides", strides, self._rank, 0)) else None
        self._sliding = Sliding.parse(self, self._rank, ksize, strides, "pad", pads)
        self._channel_axis = -1 if is_channels_last(self, self.data_format, self._rank) else 1

    def __call__(self, x: Tensor, argmax: Tensor) -> Tensor:
        axis = self._channel_axis
        space = self.output_shape[2:] if axis == 1 else self.output_shape[1:-1]
        x, argmax = _shape.moveaxis(x, axis, 1), _shape.moveaxis(argmax, axis, 1)
        return _shape.moveaxis(_pooling.max_unpool(self, x, argmax, self._sliding, space), 1, axis)


class MaxUnpool3D(MaxUnpool2D):
    """`MaxUnpool2D` of volumes."""

    data_format: str = "NCDHW"
    _rank = 3


class FractionalMaxPool(Operator):
    """Each cell's maximum, in a random uneven grid over `(batch, height, width, channels)`.

    Also returns the rows and the columns at which the cells begin and the last ones end.
    `pooling_ratio` is `(1, rows, columns, 1)`. With `deterministic`, every call has the same grid.
    """

    pooling_ratio: Sequence[float]
    pseudo_random: bool = False
    overlapping: bool = False
    deterministic: bool = False
    seed: Size = 0
    seed2: Size = 0
    _largest = True

    def _prepare(self) -> None:
        if np.shape(self.pooling_ratio) != (4,) or self.pooling_ratio[::3] != (1, 1):
            raise ValueError(
                f"{self.name}: pooling_ratio must be (1, rows, columns, 1), got"
                f" {self.pooling_ratio}."
            )

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        if self.deterministic:
            key = Tensor((self.seed, self.seed2), dtypes.uint32, device=x.device)
        else:
            key = next_key(x.device, stream_of(self.seed, self.seed2))
        options = self.pooling_ratio[1:3], self._largest, self.pseudo_random, self.overlapping
        return _fractional_pooling.pool_in_uneven_cells(x, key, *options)


class FractionalAvgPool(FractionalMaxPool):
    """`FractionalMaxPool` with each cell's mean."""

    _largest = False


class FractionalMaxPoolWithFixedKsize(Operator):
    """`ops.fractional_max_pool2d` with `return_indices`."""

    ksize: Ints
    output_shape: Ints
    data_format: str = "NCHW"
    _rank = 2

    def _prepare(self) -> None:
        if is_channels_last(self, self.data_format, self._rank):
            raise ValueError(f"{self.name}: needs the channels first, got {self.data_format!r}.")

    def __call__(self, input_x: Operand, random_samples: Operand) -> Any:
        options = self.ksize, self.output_shape, None, True, random_samples
        return _fractional_pooling.fractional_max_pool(self, self._rank, input_x, *options)


class FractionalMaxPool3DWithFixedKsize(FractionalMaxPoolWithFixedKsize):
    """`ops.fractional_max_pool3d` with `return_indices`."""

    data_format: str = "NCDHW"
    _rank = 3


class AdaptiveAvgPool2D(Operator):
    """`ops.adaptive_avg_pool2d`."""

    output_size: Any
    _rank = 2

    def _prepare(self) -> None:
        _adaptive_pooling.output_sizes(self, self.output_size, (1,) * self._rank)

    def __call__(self, input_x: Operand) -> Any:
        return _adaptive_pooling.adaptive_avg_pool2d(input_x, self.output_size)


class AdaptiveAvgPool3D(AdaptiveAvgPool2D):
    """`ops.adaptive_avg_pool3d`."""

    _rank = 3

    def __call__(self, x: Operand) -> Any:
        return _adaptive_pooling.adaptive_avg_pool3d(x, self.output_size)


class AdaptiveMaxPool2D(AdaptiveAvgPool2D):
    """`ops.adaptive_max_pool2d` with `return_indices`."""

    def __call__(self, input: Operand) -> Any:
        return _adaptive_pooling.adaptive_max_pool2d(input, self.output_size, True)


class AdaptiveMaxPool3D(Operator):
    """`ops.adaptive_max_pool3d` with `return_indices`."""

    def __call__(self, x: Operand, output_size: Any) -> Any:
        return _adaptive_pooling.adaptive_max_pool3d(x, as_option(output_size), True)
