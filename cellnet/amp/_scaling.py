"""Loss scales: scalers for a training step of your own, and managers for `Model`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from cellnet import nn
from cellnet.core.dispatch import Operand, op
from cellnet.core.parameter import Parameter
from cellnet.core.tensor import Tensor
from cellnet.core.writes import update
from cellnet.nn._loss_scale import next_scale
from cellnet.ops._gradient_tools import scaled
from cellnet.support.arguments import positive_int, within

T = TypeVar("T")


def _at_least_one(owner: object, argument: str, value: float) -> float:
    return within(owner, argument, value, 1, math.inf, "[)")


class LossScaler(ABC):
    """Scales a loss, and unscales its gradients, in a training step of your own."""

    @abstractmethod
    def scale(self, inputs: T) -> T:
        """Multiply a Tensor, or each in a tuple, by the loss scale."""

    @abstractmethod
    def unscale(self, inputs: T) -> T:
        """Divide a Tensor, or each in a tuple, by the loss scale."""

    @abstractmethod
    def adjust(self, grads_finite: Tensor) -> bool:
        """Adapt the loss scale to the result of `all_finite`, and return whether it adapts."""


class StaticLossScaler(LossScaler):
    """A loss scale that stays at `scale_value`."""

    def __init__(self, scale_value: float) -> None:
        first = _at_least_one(self, "scale_value", scale_value)
        self.scale_value = Parameter(first, "scale_value")

    def scale(self, inputs: T) -> T:
        return scaled(inputs, self.scale_value)

    def unscale(self, inputs: T) -> T:
        return scaled(inputs, self.scale_value, divide=True)

    def adjust(self, grads_finite: Tensor) -> bool:
        return False


class DynamicLossScaler(StaticLossScaler):
    """An overflow divides the scale by `scale_factor`; `scale_window` good steps multiply it."""

    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = _at_least_one(self, "scale_factor", scale_factor)
        self.scale_window = positive_int(self, "scale_window", scale_window)
        self.counter = Parameter(np.int32(0), "counter")

    def adjust(self, grads_finite: Tensor) -> bool:
        settings = self.scale_factor, self.scale_window
        update(_adjust_scale, self.scale_value, self.counter, grads_finite, *settings)
        return True


@op
def _adjust_scale(
    scale: Operand, counter: Operand, finite: Operand, factor: float, window: int
) -> tuple[jax.Array, ...]:
    overflow, counter = jnp.logical_not(finite).reshape(()), (counter + 1) % window
    return next_scale(jnp, scale, overflow, counter == 0, factor), jnp.where(overflow, 0, counter)


class LossScaleManager:
    """Tells `Model` and `build_train_network` how to scale the loss."""

    def get_loss_scale(self) -> float:
        """Return the loss scale."""
        raise NotImplementedError(f"{type(self).__name__} must define get_loss_scale.")

    def update_loss_scale(self, overflow: bool) -> None:
        """Hear whether a step overflowed."""

    def get_update_cell(self) -> nn.Cell | None:
        """Return the Cell that adapts the scale, or `None` if no step is to be skipped."""
        return None

    def get_drop_overflow_update(self) -> bool:
        """Return whether a step that overflows is skipped."""
        return True


class FixedLossScaleManager(LossScaleManager):
    """A constant loss scale. Without `drop_overflow_update`, give the optimizer it too."""

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        self._loss_scale = _at_least_one(self, "loss_scale", loss_scale)
        self._drop_overflow_update = drop_overflow_update

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_update_cell(self) -> nn.Cell | None:
        return nn.FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None

    def get_drop_overflow_update(self) -> bool:
        return self._drop_overflow_update


class DynamicLossScaleManager(LossScaleManager):
    """A loss scale that adapts as in `nn.DynamicLossScaleUpdateCell`."""

    bad_step_max = 1000

    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000
    ) -> None:
        self.loss_scale = _at_least_one(self, "init_loss_scale", init_loss_scale)
        self.scale_factor = _at_least_one(self, "scale_factor", scale_factor)
        self.scale_window = positive_int(self, "scale_window", scale_window)
        self.cur_iter, self.last_overflow_iter, self.bad_step = 1, 0, 0

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def update_loss_scale(self, overflow: bool) -> None:
        due = (self.cur_iter - self.last_overflow_iter) % self.scale_window == 0
        self.loss_scale = float(next_scale(np, self.loss_scale, overflow, due, self.scale_factor))
        if overflow:
            self.last_overflow_iter = self.cur_iter
        self.cur_iter += 1
        self.bad_step = self.bad_step + 1 if overflow else 0
        if self.bad_step > self.bad_step_max:
            raise RuntimeError(
                f"DynamicLossScaleManager: {self.bad_step} steps in a row overflowed."
            )

    def get_update_cell(self) -> nn.Cell:
        return nn.DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)
