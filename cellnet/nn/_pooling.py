"""Pooling layers. The batch axis of `(batch, channels, *space)` is optional."""

from typing import Any, ClassVar

from cellnet.core.dispatch import as_option
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops._fractional_pooling import Ratio, fractional_max_pool
from cellnet.ops._pooling import avg_pool, lp_pool, max_pool, max_unpool, pool_window, power_of
from cellnet.ops._sliding import PerAxis
from cellnet.support.arguments import flag, per_axis, positive_int

__all__ = [
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class _Pool(Cell):
    _rank: ClassVar[int]

    def __init__(
        self, kernel_size: PerAxis, stride: PerAxis | None, *options: Any, **named: Any
    ) -> None:
        super().__init__()
        self._sliding = pool_window(self, self._rank, kernel_size, stride, *options, **named)
        self.kernel_size = kernel_size if isinstance(kernel_size, int) else self._sliding.shape
        self.stride = stride if isinstance(stride, int) else self._sliding.stride
        self.pad_mode = self._sliding.pad_mode.upper()

    def extend_repr(self) -> str:
        window = f"kernel_size={self.kernel_size}, stride={self.stride}"
        return f"{window}, pad_mode={self._sliding.pad_mode!r}"


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: PerAxis = 1,
        stride: PerAxis | None = 1,
        pad_mode: str = "valid",
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, dilation, ceil_mode, data_format)
        self.return_indices = flag(self, "return_indices", return_indices)

    def construct(self, x: Tensor) -> Any:
        """Return the maxima, and with `return_indices` their places in each flattened plane."""
        return max_pool(x, self._sliding, self.return_indices)


class MaxPool1d(_MaxPool):
    """`MaxPool2d` over the last axis."""

    _rank = 1


class MaxPool2d(_MaxPool):
    """Take the maximum of each window of `(batch, channels, height, width)`.

    Args:
        kernel_size: The window's size.
        stride: The step between windows. It is 1 by default, not `kernel_size`.
        pad_mode: `"valid"`, `"same"` or `"pad"`, as for `Conv2d`. Padding never wins.
        padding: What `"pad"` adds at both ends of each axis.
        dilation: The step between a window's taps.
        return_indices: Also return where each maximum was, for `MaxUnpool2d`.
        ceil_mode: Keep a last window that hangs over the end.
        data_format: `"NCHW"`, the default, or `"NHWC"`.
    """

    _rank = 2


class MaxPool3d(_MaxPool):
    """`MaxPool2d` over the last three axes."""

    _rank = 3


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: PerAxis = 1,
        stride: PerAxis | None = 1,
        pad_mode: str = "valid",
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, 1, ceil_mode, data_format)
        self.count_include_pad = flag(self, "count_include_pad", count_include_pad)
        if divisor_override is not None:
            positive_int(self, "divisor_override", divisor_override)
        self.divisor_override = divisor_override

    def construct(self, x: Tensor) -> Tensor:
        counts_padding = self.count_include_pad and (self.pad_mode == "PAD" or self._rank == 3)
        return avg_pool(x, self._sliding, counts_padding, self.divisor_override)


class AvgPool1d(_AvgPool):
    """`AvgPool2d` over the last axis."""

    _rank = 1


class AvgPool2d(_AvgPool):
    """Average each window of `(batch, channels, height, width)`, with `MaxPool2d`'s geometry.

    The zeros of `"pad"` count towards the average unless `count_include_pad` is false; those of
    `"same"` never do. `divisor_override` replaces the count.
    """

    _rank = 2


class AvgPool3d(_AvgPool):
    """`AvgPool2d` over the last three axes. Here the zeros of `"same"` count as `"pad"`'s do."""

    _rank = 3


class _LPPool(_Pool):
    def __init__(
        self,
        norm_type: float,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, ceil_mode=ceil_mode)
        self.norm_type = power_of(self, norm_type)

    def construct(self, x: Tensor) -> Tensor:
        return lp_pool(x, self._sliding, self.norm_type)


class LPPool1d(_LPPool):
    """`sum(x ** norm_type) ** (1 / norm_type)` over windows of the last axis."""

    _rank = 1


class LPPool2d(_LPPool):
    """`LPPool1d` over the last two axes."""

    _rank = 2


class _MaxUnpool(_Pool):
    def __init__(
        self, kernel_size: PerAxis, stride: PerAxis | None = None, padding: PerAxis = 0
    ) -> None:
        super().__init__(kernel_size, stride or None, padding=padding)

    def construct(self, x: Tensor, indices: Tensor, output_size: PerAxis | None = None) -> Tensor:
        """Put `x` at `indices` among zeros. `output_size` settles what the stride left open."""
        return max_unpool(self, x, indices, self._sliding, output_size)


class MaxUnpool1d(_MaxUnpool):
    """Undo `MaxPool1d`, as far as its maxima and their indices allow."""

    _rank = 1


class MaxUnpool2d(_MaxUnpool):
    """Undo `MaxPool2d`, as far as its maxima and their indices allow."""

    _rank = 2


class MaxUnpool3d(_MaxUnpool):
    """Undo `MaxPool3d`, as far as its maxima and their indices allow."""

    _rank = 3


class FractionalMaxPool2d(Cell):
    """`ops.fractional_max_pool2d`."""

    _rank: ClassVar[int] = 2

    def __init__(
        self,
        kernel_size: PerAxis,
        output_size: PerAxis | None = None,
        output_ratio: Ratio | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = per_axis(self, "kernel_size", kernel_size, self._rank)
        self.output_size, self.output_ratio = as_option(output_size), as_option(output_ratio)
        self.return_indices = flag(self, "return_indices", return_indices)
        self._random_samples = _random_samples

    def construct(self, input: Tensor) -> Any:
        sizes = self.kernel_size, self.output_size, self.output_ratio
        options = self.return_indices, self._random_samples
        return fractional_max_pool(self, self._rank, input, *sizes, *options)


class FractionalMaxPool3d(FractionalMaxPool2d):
    """`ops.fractional_max_pool3d`."""

    _rank = 3
