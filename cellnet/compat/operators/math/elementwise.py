"""Elementwise functions with settings as class-style operators."""

from cellnet.compat.operators.declaring import Count, Operator, with_settings
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.ops import _bounds, _logic, _special

__all__ = ["ApproximateEqual", "IsClose", "Logit", "Mvlgamma", "NanToNum", "Round"]


class Round(Operator):
    """`ops.round`."""

    def __call__(self, input: Operand, decimals: int = 0) -> Tensor:
        return _bounds.round(input, decimals=decimals)


class NanToNum(Operator):
    """`ops.nan_to_num`."""

    nan: float | None = None
    posinf: float | None = None
    neginf: float | None = None
    __call__ = with_settings(_bounds.nan_to_num)


class IsClose(Operator):
    """`ops.isclose`."""

    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = False
    __call__ = with_settings(_logic.isclose)


class ApproximateEqual(Operator):
    """`ops.approximate_equal`."""

    tolerance: float = 1e-5
    __call__ = with_settings(_logic.approximate_equal)


class Logit(Operator):
    """`ops.logit`. A negative `eps` clamps nothing."""

    eps: float = -1.0

    def __call__(self, input: Operand) -> Tensor:
        return _special.logit(input, None if self.eps < 0 else self.eps)


class Mvlgamma(Operator):
    """`ops.mvlgamma`."""

    p: Count
    __call__ = with_settings(_special.mvlgamma)
