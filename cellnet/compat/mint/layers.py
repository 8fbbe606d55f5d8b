"""The layers of `mint.nn` that hold parameters, under PyTorch's names and shapes."""

from collections.abc import Sequence
from typing import Any, ClassVar

from cellnet import nn, ops
from cellnet.compat.mint import functional
from cellnet.core.dtypes import DTypeLike, int64
from cellnet.core.parameter import Parameter
from cellnet.core.tensor import Tensor
from cellnet.initializers._declare import declare
from cellnet.initializers._mindspore import Normal
from cellnet.nn._distributed import by_shared_statistics
from cellnet.nn._embedding import with_zero_row
from cellnet.nn._weights import group_count, new_parameter, weight_and_bias
from cellnet.ops._convolution import output_padding_for, output_padding_of
from cellnet.ops._normalization import Layout, by_own_statistics, by_running_statistics
from cellnet.ops._padding import pad_axes
from cellnet.ops._sliding import PerAxis, Sliding
from cellnet.parallel._processes import check_group
from cellnet.support.arguments import (
    flag,
    fraction,
    integer,
    name_of,
    non_negative,
    one_of,
    per_axis,
    positive_int,
)

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "Conv1d", "Conv2d", "Conv3d", "ConvTranspose2d",
    "Embedding", "GroupNorm", "LayerNorm", "SyncBatchNorm",
]  # fmt: skip


class _Conv(nn.Cell):
    _rank: ClassVar[int]
    _transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.in_channels = positive_int(self, "in_channels", in_channels)
        self.out_channels = positive_int(self, "out_channels", out_channels)
        self.groups = group_count(
            self, "groups", groups, in_channels=in_channels, out_channels=out_channels
        )
        if isinstance(padding, str):
            self.padding: PerAxis | str = one_of(self, "padding", padding, ("same", "valid"))
        else:
            self.padding = per_axis(self, "padding", padding, self._rank, least=0)
        padded = (padding, 0) if isinstance(padding, str) else ("pad", padding)
        self._sliding = sliding = Sliding.parse(
            self, self._rank, kernel_size, stride, *padded, dilation
        )
        self.kernel_size, self.stride = sliding.shape, sliding.stride
        self.dilation = sliding.dilation
        modes = ("zeros",) if self._transposed else ("zeros", "reflect", "replicate", "circular")
        self.padding_mode = one_of(self, "padding_mode", padding_mode, modes)
        whole, grouped = (
            (in_channels, out_channels) if self._transposed else (out_channels, in_channels)
        )
        outputs = out_channels if flag(self, "bias", bias) else None
        self.weight, self.bias = weight_and_bias(
            self, (whole, grouped // groups, *sliding.shape), outputs, None, None, dtype
        )

    def construct(self, input: Tensor) -> Tensor:
        """Map `([batch,] in_channels, *space)` to `([batch,] out_channels, *space)`."""
        padding = self.padding
        if self.padding_mode != "zeros":
            widths = self._sliding.padded(input.shape[-self._rank :]).padding
            input, padding = pad_axes(input, widths, self.padding_mode), 0
        convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[self._rank - 1]
        options = self.stride, padding, self.dilation, self.groups
        return convolve(input, self.weight, self.bias, *options)

    def extend_repr(self) -> str:
        window = f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding!r}"
        return f"{self.in_channels}, {self.out_channels}, {window}"


class Conv1d(_Conv):
    """`conv1d` with a weight of shape `(out_channels, in_channels / groups, kernel_size)`."""

    _rank = 1


class Conv2d(_Conv):
    """`conv2d` as a layer. Unlike `nn.Conv2d`, by default it has a bias and does not pad."""

    _rank = 2


class Conv3d(_Conv):
    """`conv3d` as a layer."""

    _rank = 3


class ConvTranspose2d(_Conv):
    """`conv_transpose2d` with a weight of shape `(in_channels, out_channels / groups, *kernel)`."""

    _rank = 2
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        output_padding: PerAxis = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: PerAxis = 1,
        padding_mode: str = "zeros",
        dtype: DTypeLike = None,
    ) -> None:
        window = kernel_size, stride, per_axis(self, "padding", padding, 2, least=0), dilation
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, dtype)
        self.output_padding = output_padding_of(self, output_padding, self._sliding)

    def construct(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Upsample. `output_size` chooses among the sizes that `output_padding` could give."""
        extra = self.output_padding
        if output_size is not None:
            extra = output_padding_for(self, input.shape[-2:], output_size[-2:], self._sliding)
        options = self.stride, self.padding, extra, self.groups, self.dilation
        return functional.conv_transpose2d(input, self.weight, self.bias, *options)  # type: ignore[arg-type]


def _filled(
    layer: nn.Cell, name: str, value: int, shape: Sequence[int], dtype: DTypeLike, trained: bool
) -> Parameter:
    return new_parameter(layer, name, value, shape, dtype, name, trained)


class _BatchNorm(nn.Cell):
    _layout: ClassVar[Layout]
    _in_training: Any = staticmethod(by_own_statistics)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.num_features = positive_int(self, "num_features", num_features)
        self.eps = non_negative(self, "eps", eps)
        self.momentum = None if momentum is None else fraction(self, "momentum", momentum)
        self.affine = flag(self, "affine", affine)
        self.track_running_stats = tracks = flag(self, "track_running_stats", track_running_stats)
        shape = (num_features,)
        self.weight = _filled(self, "weight", 1, shape, dtype, True) if affine else None
        self.bias = _filled(self, "bias", 0, shape, dtype, True) if affine else None
        self.running_mean = (
            _filled(self, "running_mean", 0, shape, dtype, False) if tracks else None
        )
        self.running_var = _filled(self, "running_var", 1, shape, dtype, False) if tracks else None
        self.num_batches_tracked = (
            _filled(self, "num_batches_tracked", 0, (), int64, False) if tracks else None
        )

    def construct(self, input: Tensor) -> Tensor:
        """Map `(batch, num_features, *space)` to the same shape."""
        mean, variance, count = self.running_mean, self.running_var, self.num_batches_tracked
        affine, options = (self.weight, self.bias), (self.eps, self._layout)
        if mean is None or variance is None or count is None:
            normalize = self._in_training if self.training else by_own_statistics
            return normalize(input, (), *affine, 0.0, *options)
        if not self.training:
            return by_running_statistics(input, mean, variance, *affine, *options)
        seen = ops.add(count, 1)
        momentum = ops.reciprocal(seen) if self.momentum is None else self.momentum
        result: Tensor = self._in_training(input, (mean, variance), *affine, momentum, *options)
        ops.assign(count, seen)
        return result

    def extend_repr(self) -> str:
        return str(self.num_features)


class BatchNorm1d(_BatchNorm):
    """`BatchNorm2d` for `(batch, num_features)` or `(batch, num_features, length)`."""

    _layout = Layout((0, 1))


class BatchNorm2d(_BatchNorm):
    """Batch norm in which `momentum` weights the new value. `None` averages all batches alike."""

    _layout = Layout((2,))


class BatchNorm3d(_BatchNorm):
    """`BatchNorm2d` for `(batch, num_features, depth, height, width)`."""

    _layout = Layout((3,))


class SyncBatchNorm(_BatchNorm):
    """`BatchNorm2d`, for 2 to 5 axes, that trains on the batches of all processes together."""

    _layout = Layout()
    _in_training = staticmethod(by_shared_statistics)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: str | None = None,
        dtype: DTypeLike = None,
    ) -> None:
        check_group(type(self).__name__, process_group)
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)


class GroupNorm(nn.Cell):
    """`group_norm` as a layer. `weight` and `bias` always exist, and are trained if `affine`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.num_channels = positive_int(self, "num_channels", num_channels)
        self.num_groups = group_count(self, "num_groups", num_groups, num_channels=num_channels)
        self.eps = non_negative(self, "eps", eps)
        self.affine = flag(self, "affine", affine)
        self.weight = _filled(self, "weight", 1, (num_channels,), dtype, affine)
        self.bias = _filled(self, "bias", 0, (num_channels,), dtype, affine)

    def construct(self, input: Tensor) -> Tensor:
        return ops.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(nn.Cell):
    """Normalize each example over all the last axes that `normalized_shape` spans."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        rank = len(normalized_shape) if isinstance(normalized_shape, Sequence) else 1
        self.normalized_shape = shape = per_axis(self, "normalized_shape", normalized_shape, rank)
        self.eps = non_negative(self, "eps", eps)
        self.elementwise_affine = affine = flag(self, "elementwise_affine", elementwise_affine)
        shifts = flag(self, "bias", bias) and affine
        self.weight = _filled(self, "weight", 1, shape, dtype, True) if affine else None
        self.bias = _filled(self, "bias", 0, shape, dtype, True) if shifts else None

    def construct(self, input: Tensor) -> Tensor:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class Embedding(nn.Cell):
    """`embedding` as a layer. `weight` is by default standard normal, but zero at `padding_idx`.

    `sparse` is a hint, without effect. `_weight` gives the table, and `_freeze` keeps it untrained.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.num_embeddings = rows = positive_int(self, "num_embeddings", num_embeddings)
        self.embedding_dim = positive_int(self, "embedding_dim", embedding_dim)
        if padding_idx is not None and integer(self, "padding_idx", padding_idx, -rows) >= rows:
            raise ValueError(f"Embedding: padding_idx must be below {rows}, got {padding_idx}.")
        self.padding_idx, self.max_norm, self.norm_type = padding_idx, max_norm, norm_type
        self.scale_grad_by_freq = flag(self, "scale_grad_by_freq", scale_grad_by_freq)
        shape = (rows, embedding_dim)
        if _weight is None:
            table = declare(Normal(1.0), shape, dtype, owner=name_of(self), argument="_weight")
            _weight = with_zero_row(table, padding_idx)
        elif _weight.shape != shape:
            raise ValueError(f"Embedding: _weight must have shape {shape}, got {_weight.shape}.")
        self.weight = Parameter(_weight, "weight", not _freeze)

    def construct(self, input: Tensor) -> Tensor:
        """Map ids `(...)` to `(..., embedding_dim)`."""
        options = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        return ops.embedding(input, self.weight, *options)
