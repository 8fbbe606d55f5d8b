"""Learning rates that change: as Cells of the step, or as lists with one rate for each step.

Both forms share their formulas, which take `numpy` or `jax.numpy` as `xp`, and the time `t`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.support.arguments import flag, non_negative, positive, positive_int, within

__all__ = [
    "CosineDecayLR",
    "ExponentialDecayLR",
    "InverseDecayLR",
    "LearningRateSchedule",
    "NaturalExpDecayLR",
    "PolynomialDecayLR",
    "WarmUpLR",
    "cosine_decay_lr",
    "exponential_decay_lr",
    "inverse_decay_lr",
    "natural_exp_decay_lr",
    "piecewise_constant_lr",
    "polynomial_decay_lr",
    "warmup_lr",
]


class Formula(Protocol):
    """Maps `(xp, t, *settings)` to the rates."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


def _periods(t: Any, period: int, is_stair: bool) -> Any:
    return t // period if is_stair else t / period


def _exponential(xp: Any, t: Any, lr: float, rate: float, period: int, is_stair: bool) -> Any:
    return lr * rate ** _periods(t, period, is_stair)


def _natural_exp(xp: Any, t: Any, lr: float, rate: float, period: int, is_stair: bool) -> Any:
    return lr * xp.exp(-rate * period * _periods(t, period, is_stair))


def _inverse(xp: Any, t: Any, lr: float, rate: float, period: int, is_stair: bool) -> Any:
    return lr / (1 + rate * _periods(t, period, is_stair))


def _cosine(xp: Any, t: Any, low: float, high: float, period: int) -> Any:
    return low + (high - low) / 2 * (1 + xp.cos(math.pi * xp.minimum(t, period) / period))


def _polynomial(
    xp: Any, t: Any, first: float, last: float, period: int, power: float, cycle: bool
) -> Any:
    end = period * xp.maximum(-(-t // period), 1) if cycle else period
    return (first - last) * (xp.maximum(end - t, 0) / end) ** power + last


def _warmup(xp: Any, t: Any, lr: float, period: int) -> Any:
    return lr * xp.minimum(t, period) / period


def _decay_settings(owner: object, lr: Any, rate: Any, period: Any, is_stair: Any) -> Any:
    return (
        positive(owner, "learning_rate", lr),
        positive(owner, "decay_rate", rate),
        positive_int(owner, "the decay period", period),
        flag(owner, "is_stair", is_stair),
    )


def _cosine_settings(owner: object, low: Any, high: Any, period: Any) -> Any:
    return (
        non_negative(owner, "min_lr", low),
        within(owner, "max_lr", high, low, math.inf, "()"),
        positive_int(owner, "the decay period", period),
    )


def _polynomial_settings(
    owner: object, first: Any, last: Any, period: Any, power: Any, cycle: Any
) -> Any:
    return (
        positive(owner, "learning_rate", first),
        non_negative(owner, "end_learning_rate", last),
        positive_int(owner, "the decay period", period),
        positive(owner, "power", power),
        flag(owner, "whether to update the decay period", cycle),
    )


def _warmup_settings(owner: object, lr: Any, period: Any) -> Any:
    return non_negative(owner, "learning_rate", lr), positive_int(owner, "the warm-up", period)


@op
def _schedule(step: Operand, formula: Formula, settings: Sequence[float]) -> jax.Array:
    rate = formula(jnp, step.astype(dtypes.float64), *settings)  # float32 would skip steps
    return rate.astype(dtypes.float32)  # type: ignore[no-any-return]


class LearningRateSchedule(Cell):
    """Maps the number of steps taken to a learning rate. Subclasses define `construct`."""

    _follows_dtype = False


class _FormulaSchedule(LearningRateSchedule):
    def __init__(self, formula: Formula, names: str, values: Sequence[Any]) -> None:
        super().__init__()
        self._formula, self._names = formula, tuple(names.split())
        for name, value in zip(self._names, values, strict=True):
            setattr(self, name, value)

    def construct(self, global_step: Tensor | int) -> Tensor:
        return _schedule(global_step, self._formula, [getattr(self, n) for n in self._names])


class _DecaySchedule(_FormulaSchedule):
    _decay: Formula

    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        settings = _decay_settings(self, learning_rate, decay_rate, decay_steps, is_stair)
        names = "learning_rate decay_rate decay_steps is_stair"
        super().__init__(type(self)._decay, names, settings)


class ExponentialDecayLR(_DecaySchedule):
    """`learning_rate * decay_rate ** (step / decay_steps)`; with `is_stair`, in whole periods."""

    _decay = _exponential


class NaturalExpDecayLR(_DecaySchedule):
    """`learning_rate * exp(-decay_rate * step)`; with `is_stair`, changing every `decay_steps`."""

    _decay = _natural_exp


class InverseDecayLR(_DecaySchedule):
    """`learning_rate / (1 + decay_rate * step / decay_steps)`; with `is_stair`, by periods."""

    _decay = _inverse


class CosineDecayLR(_FormulaSchedule):
    """Half a cosine wave from `max_lr` down to `min_lr`, where it stays after `decay_steps`."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        settings = _cosine_settings(self, min_lr, max_lr, decay_steps)
        super().__init__(_cosine, "min_lr max_lr decay_steps", settings)


class PolynomialDecayLR(_FormulaSchedule):
    """`(learning_rate - end) * (1 - step / decay_steps) ** power + end`, and then `end`.

    With `update_decay_steps`, `decay_steps` grows to its next multiple whenever it is passed.
    """

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        settings = _polynomial_settings(
            self, learning_rate, end_learning_rate, decay_steps, power, update_decay_steps
        )
        names = "start_learning_rate end_learning_rate decay_steps power update_decay_steps"
        super().__init__(_polynomial, names, settings)


class WarmUpLR(_FormulaSchedule):
    """`learning_rate * min(step / warmup_steps, 1)`."""

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        settings = _warmup_settings(self, learning_rate, warmup_steps)
        super().__init__(_warmup, "learning_rate warmup_steps", settings)


def _by_epoch(
    owner: str,
    formula: Formula,
    checked: Callable[..., Any],
    settings: Sequence[Any],
    total_step: int,
    step_per_epoch: int,
) -> list[float]:
    steps = np.arange(positive_int(owner, "total_step", total_step))
    epochs = steps // positive_int(owner, "step_per_epoch", step_per_epoch)
    return formula(np, epochs, *checked(owner, *settings)).tolist()  # type: ignore[no-any-return]


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """List each of `learning_rates` for the steps up to its `milestone`."""
    owner = "piecewise_constant_lr"
    lengths = np.diff([0, *(positive_int(owner, "a milestone", each) for each in milestone)])
    if len(milestone) != len(learning_rates) or (lengths < 0).any():
        raise ValueError(
            f"{owner}: needs a rising milestone for each of {len(learning_rates)} rates,"
            f" got {milestone}."
        )
    rates = [non_negative(owner, "a learning rate", each) for each in learning_rates]
    return np.repeat(rates, lengths).tolist()  # type: ignore[no-any-return]


def exponential_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """List the rates of `ExponentialDecayLR`, with time counted in whole epochs."""
    settings = learning_rate, decay_rate, decay_epoch, is_stair
    return _by_epoch(
        "exponential_decay_lr", _exponential, _decay_settings, settings, total_step, step_per_epoch
    )


def natural_exp_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """List the rates of `NaturalExpDecayLR`, with time counted in whole epochs."""
    settings = learning_rate, decay_rate, decay_epoch, is_stair
    return _by_epoch(
        "natural_exp_decay_lr", _natural_exp, _decay_settings, settings, total_step, step_per_epoch
    )


def inverse_decay_lr(
    learning_rate: float,
    decay_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:
    """List the rates of `InverseDecayLR`, with time counted in whole epochs."""
    settings = learning_rate, decay_rate, decay_epoch, is_stair
    return _by_epoch(
        "inverse_decay_lr", _inverse, _decay_settings, settings, total_step, step_per_epoch
    )


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """List the rates of `CosineDecayLR`, with time counted in whole epochs."""
    settings = min_lr, max_lr, decay_epoch
    return _by_epoch(
        "cosine_decay_lr", _cosine, _cosine_settings, settings, total_step, step_per_epoch
    )


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """List the rates of `PolynomialDecayLR`, with time counted in whole epochs."""
    settings = learning_rate, end_learning_rate, decay_epoch, power, update_decay_epoch
    return _by_epoch(
        "polynomial_decay_lr",
        _polynomial,
        _polynomial_settings,
        settings,
        total_step,
        step_per_epoch,
    )


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    """List the rates of `WarmUpLR`, with time counted in whole epochs."""
    settings = learning_rate, warmup_epoch
    return _by_epoch("warmup_lr", _warmup, _warmup_settings, settings, total_step, step_per_epoch)
