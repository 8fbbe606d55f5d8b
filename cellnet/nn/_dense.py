"""Fully connected layers."""

from collections.abc import Callable

from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.initializers._base import InitializerLike
from cellnet.nn._activation import as_activation
from cellnet.nn._cell import Cell
from cellnet.nn._weights import weight_and_bias
from cellnet.ops._dense import bidense, dense
from cellnet.support.arguments import flag, positive_int

__all__ = ["BiDense", "Bilinear", "Dense", "Linear"]


class Dense(Cell):
    """`activation(x @ weight.T + bias)`, with a weight of shape `(out_channels, in_channels)`.

    Args:
        in_channels: Size of the input's last axis.
        out_channels: Size of the output's last axis.
        weight_init: By default uniform within `1 / sqrt(in_channels)` of zero.
        bias_init: With the same default.
        has_bias: Whether there is a bias.
        activation: A Cell, a function, or a name that `get_activation` knows.
        dtype: Of the parameters and the input. By default the `"dtype"` setting.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        has_bias: bool = True,
        activation: str | Callable[[Tensor], Tensor] | None = None,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.in_channels = positive_int(self, "in_channels", in_channels)
        self.out_channels = positive_int(self, "out_channels", out_channels)
        self.has_bias = flag(self, "has_bias", has_bias)
        shape, outputs = (out_channels, in_channels), out_channels if has_bias else None
        self.weight, self.bias = weight_and_bias(
            self, shape, outputs, weight_init, bias_init, dtype
        )
        self.activation = as_activation(self, activation)

    def construct(self, x: Tensor) -> Tensor:
        """Map `(..., in_channels)` to `(..., out_channels)`."""
        y = dense(x, self.weight, self.bias)
        return y if self.activation is None else self.activation(y)

    def extend_repr(self) -> str:
        bias = "" if self.has_bias else ", has_bias=False"
        return f"{self.in_channels}, {self.out_channels}{bias}"


class Linear(Cell):
    """`Dense` without an activation, and with PyTorch's argument names and order."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.in_features = positive_int(self, "in_features", in_features)
        self.out_features = positive_int(self, "out_features", out_features)
        self.has_bias = flag(self, "bias", bias)
        shape, outputs = (out_features, in_features), out_features if bias else None
        self.weight, self.bias = weight_and_bias(
            self, shape, outputs, weight_init, bias_init, dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        """Map `(..., in_features)` to `(..., out_features)`."""
        return dense(x, self.weight, self.bias)

    def extend_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}{'' if self.has_bias else ', bias=False'}"


class BiDense(Cell):
    """`y[k] = x1 @ weight[k] @ x2 + bias[k]`, with a weight of shape `(out, in1, in2)`.

    Both parameters are by default uniform within `1 / sqrt(in1_channels)` of zero.
    """

    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: InitializerLike | None = None,
        bias_init: InitializerLike | None = None,
        has_bias: bool = True,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.in1_channels = positive_int(self, "in1_channels", in1_channels)
        self.in2_channels = positive_int(self, "in2_channels", in2_channels)
        self.out_channels = positive_int(self, "out_channels", out_channels)
        self.has_bias = flag(self, "has_bias", has_bias)
        shape = (out_channels, in1_channels, in2_channels)
        outputs = out_channels if has_bias else None
        self.weight, self.bias = weight_and_bias(
            self, shape, outputs, weight_init, bias_init, dtype, fan_in=in1_channels
        )

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        """Map `(..., in1_channels)` and `(..., in2_channels)` to `(..., out_channels)`."""
        return bidense(input1, input2, self.weight, self.bias)

    def extend_repr(self) -> str:
        return f"{self.in1_channels}, {self.in2_channels}, {self.out_channels}"


Bilinear = BiDense
