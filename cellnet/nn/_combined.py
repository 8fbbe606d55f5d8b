"""A linear layer, an optional batch norm and an optional activation, as one Cell."""

from collections.abc import Callable

from cellnet.core.tensor import Tensor
from cellnet.initializers._base import InitializerLike
from cellnet.nn._activation import LeakyReLU, as_activation
from cellnet.nn._cell import Cell
from cellnet.nn._convolution import Conv2d
from cellnet.nn._dense import Dense
from cellnet.nn._normalization import BatchNorm1d, BatchNorm2d
from cellnet.ops._sliding import PerAxis
from cellnet.support.arguments import flag

__all__ = ["Conv2dBnAct", "DenseBnAct"]

Activation = str | Callable[[Tensor], Tensor] | None


class _BnAct(Cell):
    def _add_tail(self, batchnorm: Cell | None, activation: Activation, alpha: float) -> None:
        self.has_bn, self.has_act = batchnorm is not None, activation is not None
        self.batchnorm = batchnorm
        found = as_activation(self, activation)
        takes_alpha = isinstance(activation, str) and isinstance(found, LeakyReLU)
        self.activation = LeakyReLU(alpha) if takes_alpha else found

    def _tail(self, x: Tensor) -> Tensor:
        x = x if self.batchnorm is None else self.batchnorm(x)
        return x if self.activation is None else self.activation(x)


class Conv2dBnAct(_BnAct):
    """`Conv2d`, then `BatchNorm2d` if `has_bn`, then `activation`.

    `alpha` is the slope for `activation="leakyrelu"`. `after_fake` is a hint, without effect.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        pad_mode: str = "same",
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: InitializerLike = "normal",
        bias_init: InitializerLike = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        window = kernel_size, stride, pad_mode, padding, dilation, group
        self.conv = Conv2d(in_channels, out_channels, *window, has_bias, weight_init, bias_init)
        norm = BatchNorm2d(out_channels, eps, momentum) if flag(self, "has_bn", has_bn) else None
        self._add_tail(norm, activation, alpha)

    def construct(self, x: Tensor) -> Tensor:
        return self._tail(self.conv(x))


class DenseBnAct(_BnAct):
    """`Dense`, then `BatchNorm1d` if `has_bn`, then `activation`. See `Conv2dBnAct`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: InitializerLike = "normal",
        bias_init: InitializerLike = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        norm = BatchNorm1d(out_channels, eps, momentum) if flag(self, "has_bn", has_bn) else None
        self._add_tail(norm, activation, alpha)

    def construct(self, x: Tensor) -> Tensor:
        return self._tail(self.dense(x))
