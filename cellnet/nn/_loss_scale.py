"""Training with a scaled loss, so that small float16 gradients survive."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.parameter import Parameter
from cellnet.core.tensor import Tensor
from cellnet.core.writes import update
from cellnet.nn._cell import Cell
from cellnet.nn._fused_step import follow
from cellnet.nn._optimizer import Optimizer
from cellnet.nn._training import TrainOneStepCell
from cellnet.nn._wrapping_optimizers import step_if
from cellnet.ops._gradient_tools import all_finite, scaled
from cellnet.support.arguments import positive, positive_int

__all__ = [
    "DynamicLossScaleUpdateCell",
    "FixedLossScaleUpdateCell",
    "TrainOneStepWithLossScaleCell",
]


def next_scale(xp: Any, scale: Any, overflow: Any, due: Any, factor: float) -> Any:
    """Shrink a loss scale after an overflow, or grow it when `due`. It stays finite and >= 1."""
    grown = xp.where(due & xp.isfinite(scale * factor), scale * factor, scale)
    return xp.where(overflow, xp.maximum(scale / factor, 1), grown)


class FixedLossScaleUpdateCell(Cell):
    """Keeps the loss scale as it is. Maps `(loss_scale, overflow)` to `overflow`."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = positive(self, "loss_scale_value", loss_scale_value)

    def get_loss_scale(self) -> float:
        """Return the first loss scale."""
        return self.loss_scale_value

    def construct(self, loss_scale: Tensor, overflow: Tensor) -> Tensor:
        return overflow


class DynamicLossScaleUpdateCell(FixedLossScaleUpdateCell):
    """Adapts the loss scale in place. Maps `(loss_scale, overflow)` to `overflow`.

    An overflow divides it by `scale_factor`; `scale_window` steps without one multiply it.
    """

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(loss_scale_value)
        self.scale_factor = positive(self, "scale_factor", scale_factor)
        self.scale_window = positive_int(self, "scale_window", scale_window)
        self.cur_iter = Parameter(np.int32(1), "current_iterator_step")
        self.last_overflow_iter = Parameter(np.int32(0), "last_overflow_iterator_step")

    def construct(self, loss_scale: Tensor, overflow: Tensor) -> Tensor:
        counters = self.cur_iter, self.last_overflow_iter
        for counter in counters:
            follow(counter, loss_scale.device, counter.dtype)
        update(_adapt_scale, loss_scale, *counters, overflow, self.scale_factor, self.scale_window)
        return overflow


@op
def _adapt_scale(
    scale: Operand, now: Operand, changed: Operand, overflow: Operand, factor: float, window: int
) -> tuple[jax.Array, ...]:
    overflow, due = overflow.reshape(()), now - changed >= window
    changed = jnp.where(overflow | due, now, changed)
    return next_scale(jnp, scale, overflow, due, factor), now + 1, changed


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A training step on a scaled loss, which changes no weight if a gradient overflows.

    Returns `(loss, overflow, the loss scale for the next step)`.

    Args:
        scale_sense: A Tensor of one element, or a Cell such as `DynamicLossScaleUpdateCell`.
    """

    def __init__(self, network: Cell, optimizer: Optimizer, scale_sense: Tensor | Cell) -> None:
        super().__init__(network, optimizer)
        owner = type(self).__name__
        first: Any = scale_sense
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        if isinstance(scale_sense, Cell):
            first = first.get_loss_scale()
        elif not isinstance(scale_sense, Tensor):
            raise TypeError(f"{owner}: scale_sense must be a Tensor or a Cell, got {first!r}.")
        elif scale_sense.shape not in ((), (1,)):
            raise ValueError(f"{owner}: scale_sense must have one element, got {first.shape}.")
        first = Tensor(first, dtypes.float32, device=self.weights[0].device)
        self.scale_sense = Parameter(first, "scale_sense")

    def construct(self, *inputs: Any) -> tuple[Any, Tensor, Tensor]:
        follow(self.scale_sense, self.weights[0].device, dtypes.float32)
        loss, gradients = self._loss_and_gradients(inputs, self.scale_sense)
        gradients = scaled(gradients, self.scale_sense, divide=True)
        overflow = self.get_overflow_status(None, gradients)
        step_if(~self.process_loss_scale(overflow), self.optimizer, gradients)
        return loss, overflow, self.scale_sense.value()

    def set_sense_scale(self, sens: Tensor) -> None:
        """Change the loss scale."""
        self.scale_sense.set_data(sens)

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple[bool, Any]:
        """For subclasses: return a status, which holds nothing, and `compute_input`."""
        return False, compute_input

    def get_overflow_status(self, status: Any, compute_output: Sequence[Tensor]) -> Tensor:
        """Return whether any element of `compute_output` is infinite or NaN."""
        return ~all_finite(compute_output)

    def process_loss_scale(self, overflow: Tensor) -> Tensor:
        """Let the update Cell adapt the loss scale, and return whether to skip the step."""
        if self.loss_scaling_manager is None:
            return overflow
        return self.loss_scaling_manager(self.scale_sense, overflow)  # type: ignore[no-any-return]
