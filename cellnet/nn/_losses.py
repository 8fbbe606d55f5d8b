"""The base of all losses, and those for predicting numbers. `ops` states the formulas."""

from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops import _arithmetic, _conversion, _reduction, _regression_losses as numbers
from cellnet.ops._loss_parts import REDUCTIONS, weighted_loss
from cellnet.support.arguments import flag, non_negative, one_of, positive

__all__ = [
    "GaussianNLLLoss",
    "HuberLoss",
    "L1Loss",
    "L1LossExt",
    "LossBase",
    "MAELoss",
    "MSELoss",
    "PoissonNLLLoss",
    "RMSELoss",
    "SmoothL1Loss",
]


class LossBase(Cell):
    """The base class of losses. Compute a loss for each element, and return `self.get_loss` of it.

    Args:
        reduction: `"mean"`, `"sum"` or `"none"`.
    """

    _reductions: tuple[str, ...] = REDUCTIONS

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = one_of(self, "reduction", reduction, self._reductions)
        self.reduce = reduction != "none"
        self.average = reduction != "sum"

    def get_loss(self, x: Tensor, weights: Operand = 1.0) -> Tensor:
        """Return `x * weights`: summed if `reduce`, and averaged if also `average`."""
        reduction = ("mean" if self.average else "sum") if self.reduce else "none"
        return weighted_loss(x, weights, reduction)

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        """Return all the axes of `x`."""
        return tuple(range(x.ndim))

    # MindSpore's subclasses take these operators from their base.
    reduce_mean = staticmethod(_reduction.mean)
    reduce_sum = staticmethod(_reduction.sum)
    mul = staticmethod(_arithmetic.mul)
    cast = staticmethod(_conversion.cast)


class MSELoss(LossBase):
    """The squared error; see `ops.mse_loss`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return numbers.mse_loss(logits, labels, self.reduction)


class RMSELoss(LossBase):
    """The square root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return numbers.rmse_loss(logits, label)


class L1Loss(LossBase):
    """The absolute error; see `ops.l1_loss`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return numbers.l1_loss(logits, labels, self.reduction)


class MAELoss(LossBase):
    """`L1Loss` by another name."""

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return numbers.l1_loss(logits, label, self.reduction)


class SmoothL1Loss(LossBase):
    """An error that is squared below `beta`, by default unreduced; see `ops.smooth_l1_loss`."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = non_negative(self, "beta", beta)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return numbers.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """An error that is squared below `delta`; see `ops.huber_loss`."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = positive(self, "delta", delta)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return numbers.huber_loss(logits, labels, self.reduction, self.delta)


class GaussianNLLLoss(LossBase):
    """Minus the log-likelihood under a normal distribution; see `ops.gaussian_nll_loss`."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full = flag(self, "full", full)
        self.eps = positive(self, "eps", eps)

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        return numbers.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class PoissonNLLLoss(LossBase):
    """Minus the log-likelihood of counts: `rate - target * log(rate)`.

    Args:
        log_input: Whether the input is `log(rate)`, rather than `rate`.
        full: Add Stirling's approximation of `log(target!)` where `target > 1`.
        eps: Added to a `rate` before its logarithm is taken.
        reduction: `"mean"`, `"sum"` or `"none"`.
    """

    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.log_input = log_input
        self.full = full
        self.eps = eps

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return numbers.poisson_nll_loss(
            input, target, self.log_input, self.full, self.eps, self.reduction
        )


L1LossExt = L1Loss
