"""Elementwise functions with settings as class-style operators."""

from cellnet.compat.operators.declaring import Count, Operator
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

    def __call__(self, input: Operand) -> Tensor:
        return _bounds.nan_to_num(input, self.nan, self.posinf, self.neginf)


class IsClose(Operator):
    """`ops.isclose`."""

    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = False

    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return _logic.isclose(input, other, self.rtol, self.atol, self.equal_nan)


class ApproximateEqual(Operator):
    """`ops.approximate_equal`."""

    tolerance: float = 1e-5

    def __call__(self, x: Operand, y: Operand) -> Tensor:
        return _logic.approximate_equal(x, y, self.tolerance)


class Logit(Operator):
    """`ops.logit`. A negative `eps` clamps nothing."""

    eps: float = -1.0

    def __call__(self, input: Operand) -> Tensor:
        return _special.logit(input, None if self.eps < 0 else self.eps)


class Mvlgamma(Operator):
    """`ops.mvlgamma`."""

    p: Count

    def __call__(self, x: Operand) -> Tensor:
        return _special.mvlgamma(x, self.p)
