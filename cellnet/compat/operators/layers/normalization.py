"""Norm layers as class-style operators."""

from typing import Literal

from cellnet.compat.operators.declaring import Fraction, Ints, Operator, Size, with_settings
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.ops import _normalization
from cellnet.ops._conversion import stop_gradient
from cellnet.ops._sliding import is_channels_last

__all__ = ["LRN", "BatchNorm", "L2Normalize", "LayerNorm", "RmsNorm"]


class BatchNorm(Operator):
    """`ops.batch_norm`. The result is followed by `scale`, `bias`, `mean` and `variance`."""

    is_training: bool = False
    epsilon: Fraction = 1e-5
    momentum: Fraction = 0.1
    data_format: str = "NCHW"

    def _prepare(self) -> None:
        last = is_channels_last(self, self.data_format, 2)
        self._layout = _normalization.Layout(channels_last=last)

    def __call__(
        self, input_x: Operand, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        if self.is_training:
            y = _normalization.by_own_statistics(
                input_x, (mean, variance), scale, bias, self.momentum, self.epsilon, self._layout
            )
        else:
            y = _normalization.by_running_statistics(
                input_x, mean, variance, scale, bias, self.epsilon, self._layout
            )
        return y, *stop_gradient((scale, bias, mean, variance))


class LayerNorm(Operator):
    """`nn.LayerNorm`. Also returns the mean and the variance, as MindSpore does on the CPU."""

    begin_norm_axis: int = 1
    begin_params_axis: int = 1
    epsilon: float = 1e-7

    def __call__(self, input_x: Operand, gamma: Operand, beta: Operand) -> tuple[Tensor, ...]:
        axes = self.begin_norm_axis, self.begin_params_axis
        y = _normalization.layer_norm_from(input_x, gamma, beta, self.epsilon, *axes)
        return y, *_normalization.moments_from(input_x, self.begin_norm_axis)


class RmsNorm(Operator):
    """`ops.rms_norm`."""

    epsilon: float = 1e-6
    __call__ = with_settings(_normalization.rms_norm)


class LRN(Operator):
    """`ops.lrn`."""

    depth_radius: Size = 5
    bias: float = 1.0
    alpha: float = 1.0
    beta: float = 0.5
    norm_region: Literal["ACROSS_CHANNELS"] = "ACROSS_CHANNELS"

    def __call__(self, x: Operand) -> Tensor:
        options = self.depth_radius, self.bias, self.alpha, self.beta, self.norm_region
        return _normalization.lrn(x, *options)


class L2Normalize(Operator):
    """`x / sqrt(max(sum(x ** 2), epsilon))` along `axis`."""

    axis: Ints = 0
    epsilon: float = 1e-4
    __call__ = with_settings(_normalization.l2_normalize)
