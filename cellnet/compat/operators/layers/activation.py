"""Activations, biases and dropout as class-style operators."""

from typing import Literal

from cellnet.compat.operators.declaring import Fraction, Ints, NonNegative, Operator, with_settings
from cellnet.compat.operators.random import stream_of
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.ops import _activation, _dense, _dropout
from cellnet.ops._conversion import cast
from cellnet.support.arguments import per_axis

__all__ = [
    "GLU",
    "BiasAdd",
    "CeLU",
    "Dropout",
    "Dropout2D",
    "Dropout3D",
    "Elu",
    "GeLU",
    "Gelu",
    "HShrink",
    "LogSoftmax",
    "SoftShrink",
    "Softmax",
]


class Softmax(Operator):
    """`ops.softmax`. `axis` may be a tuple of one."""

    axis: Ints = -1

    def __call__(self, input: Operand) -> Tensor:
        axis = (
            self.axis if type(self.axis) is int else per_axis(self, "axis", self.axis, 1, None)[0]
        )
        return _activation.softmax(input, axis)


class LogSoftmax(Operator):
    """`ops.log_softmax`."""

    axis: int = -1

    def __call__(self, logits: Operand) -> Tensor:
        return _activation.log_softmax(logits, self.axis)


class GeLU(Operator):
    """`ops.gelu` in its tanh form."""

    def __call__(self, input: Operand) -> Tensor:
        return _activation.gelu(input, "tanh")


Gelu = GeLU


class Elu(Operator):
    """`ops.elu`."""

    alpha: float = 1.0
    __call__ = with_settings(_activation.elu)


class CeLU(Operator):
    """`ops.celu`."""

    alpha: float = 1.0
    __call__ = with_settings(_activation.celu)


class GLU(Operator):
    """`ops.glu`."""

    axis: int = -1
    __call__ = with_settings(_activation.glu)


class HShrink(Operator):
    """`ops.hardshrink`."""

    lambd: float = 0.5
    __call__ = with_settings(_activation.hardshrink)


class SoftShrink(Operator):
    """`ops.softshrink`."""

    lambd: NonNegative = 0.5
    __call__ = with_settings(_activation.softshrink)


class BiasAdd(Operator):
    """`ops.bias_add`."""

    data_format: Literal["NCHW", "NHWC", "NCDHW"] = "NCHW"

    def __call__(self, input_x: Operand, bias: Operand) -> Tensor:
        return _dense.bias_add(input_x, bias, data_format=self.data_format)


class Dropout(Operator):
    """Dropout at every call. Returns the result and the mask, in the dtype of `x`."""

    keep_prob: Fraction = 0.5
    Seed0: int = 0
    Seed1: int = 0

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        seed = stream_of(self.Seed0, self.Seed1)
        y, mask = _dropout.dropout_with_mask(x, 1 - self.keep_prob, seed=seed)
        return y, cast(mask, y.dtype)


class Dropout2D(Operator):
    """Drop whole channels at every call. Returns the result and the boolean mask."""

    keep_prob: Fraction = 0.5
    _rank = 2

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        return _dropout.dropout_with_mask(x, 1 - self.keep_prob, self._rank)


class Dropout3D(Dropout2D):
    """`Dropout2D` of `(batch, channels, depth, height, width)`."""

    _rank = 3
