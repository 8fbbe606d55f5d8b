"""Mixed precision: computing in 16 bits with float32 weights, and scaling the loss to suit."""

from __future__ import annotations

import functools
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from cellnet import nn
from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DType, DTypeLike, as_dtype
from cellnet.core.parameter import Parameter
from cellnet.core.tensor import Tensor
from cellnet.core.writes import update
from cellnet.guards.tracked import Opaque
from cellnet.nn._cell_wrappers import Precision
from cellnet.nn._loss_scale import next_scale
from cellnet.ops._gradient_tools import all_finite, scaled
from cellnet.support.arguments import function, positive_int, within
from cellnet.support.tracebacks import warn_user
from cellnet.transforms.autocast import call_under, cast_floats, converted

__all__ = [
    "DynamicLossScaleManager",
    "DynamicLossScaler",
    "FixedLossScaleManager",
    "LossScaleManager",
    "LossScaler",
    "StaticLossScaler",
    "all_finite",
    "auto_mixed_precision",
    "build_train_network",
    "custom_mixed_precision",
    "get_black_list",
    "get_white_list",
]

T = TypeVar("T")

_LEVELS = ("O0", "O1", "O2", "O3", "auto")
_NARROW_OPS = re.compile("conv(?!ert)|matmul|mm$|mv$|dense|linear|einsum|prelu")
_WIDE_OPS = re.compile(
    r"\.(pow|acos|asin|cosh|sinh|tan|erfinv|exp|expm1|log(1p|2|10)?|reciprocal|rsqrt|softplus"
    r"|(cum)?(sum|prod)|[cp]dist|kl_div)$|norm|softmax|loss|entropy"
)


def get_white_list() -> list[type]:
    """List the layers that level O1 runs in 16 bits."""
    convolutions = [nn.Conv1d, nn.Conv2d, nn.Conv3d]
    transposed = [nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose]
    return [*convolutions, *transposed, nn.Dense, nn.LSTMCell, nn.RNNCell, nn.GRUCell]


def get_black_list() -> list[type]:
    """List the layers that level O2 keeps in float32."""
    return [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LayerNorm]


def auto_mixed_precision(
    network: Any, amp_level: str = "O0", dtype: DTypeLike = dtypes.float16
) -> Any:
    """Have a Cell compute in float16 or bfloat16, and return it. Its Parameters stay as they are.

    Args:
        network: A Cell; at level `"auto"`, a function will do.
        amp_level: `"O0"` changes nothing. `"O1"` narrows the layers of `get_white_list`, `"O2"`
            all but those of `get_black_list`, and `"O3"` all; these three return float32.
            `"auto"` narrows products and convolutions, and widens sums, norms and losses.
        dtype: float16 or bfloat16.
    """
    narrow = _narrow_dtype(dtype)
    if amp_level not in _LEVELS:
        raise ValueError(f"auto_mixed_precision: amp_level is one of {_LEVELS}, got {amp_level!r}.")
    if amp_level == "auto" and callable(network) and not isinstance(network, nn.Cell):
        return functools.partial(call_under, _ByOp(narrow), network)
    _check_cell(network)
    if amp_level == "auto":
        network._set_wrapper(_UnderPolicy, _UnderPolicy(_ByOp(narrow)))
    elif amp_level == "O1":
        custom_mixed_precision(network, white_list=get_white_list(), dtype=narrow)
    elif amp_level != "O0":
        kept = get_black_list() if amp_level == "O2" else []
        custom_mixed_precision(network, black_list=kept, dtype=narrow)
    return network


def custom_mixed_precision(
    network: nn.Cell,
    *,
    white_list: Iterable[type] | None = None,
    black_list: Iterable[type] | None = None,
    dtype: DTypeLike = dtypes.float16,
) -> nn.Cell:
    """Narrow the Cells of the classes in `white_list`, or all but those in `black_list`."""
    _check_cell(network)
    narrow = _narrow_dtype(dtype)
    if (white_list is None) == (black_list is None):
        raise ValueError("custom_mixed_precision: give either white_list or black_list.")
    given = white_list or black_list or ()
    kinds = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, nn.Cell) for kind in kinds):
        raise TypeError(f"custom_mixed_precision: a list holds classes of Cells, got {kinds}.")
    listed = [cell for _, cell in network.cells_and_names() if isinstance(cell, kinds)]
    if black_list is None:
        for cell in listed:
            if not any(isinstance(each, Precision) for each in cell._wrappers):  # by the user
                _compute_in(cell, narrow, dtypes.float32)
        return network
    _compute_in(network, narrow, dtypes.float32)
    for cell in listed:
        _compute_in(cell, dtypes.float32, dtypes.float32 if cell is network else narrow)
    return network


def _compute_in(cell: nn.Cell, dtype: DType, result_dtype: DType) -> None:
    cell.to_float(dtype)._set_wrapper(Precision, Precision(dtype, result_dtype))


def _check_cell(network: Any) -> None:
    if not isinstance(network, nn.Cell):
        raise TypeError(f"Mixed precision needs a Cell, got {type(network).__name__}.")


def _narrow_dtype(dtype: DTypeLike) -> DType:
    if (narrow := as_dtype(dtype)) not in (dtypes.float16, dtypes.bfloat16):
        raise ValueError(f"Mixed precision needs float16 or bfloat16, got {narrow}.")
    return narrow


@dataclass(frozen=True)
class _ByOp(Opaque):
    dtype: DType

    def __call__(self, name: str, arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
        if _NARROW_OPS.search(name):
            return converted(arrays, self.dtype)
        if _WIDE_OPS.search(name) and all(
            array.dtype != dtypes.float64 or array.weak_type for array in arrays
        ):
            return converted(arrays, dtypes.float32)
        return arrays


@dataclass(frozen=True)
class _UnderPolicy:
    policy: _ByOp

    def __call__(self, cell: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return call_under(self.policy, call, *args, **kwargs)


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
        first = within(self, "scale_value", scale_value, 1, math.inf, "[)")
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
        self.scale_factor = within(self, "scale_factor", scale_factor, 1, math.inf, "[)")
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
    return next_scale(scale, overflow, counter == 0, factor), jnp.where(overflow, 0, counter)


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
        self._loss_scale = within(self, "loss_scale", loss_scale, 1, math.inf, "[)")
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
        self.loss_scale = within(self, "init_loss_scale", init_loss_scale, 1, math.inf, "[)")
        self.scale_factor = within(self, "scale_factor", scale_factor, 1, math.inf, "[)")
        self.scale_window = positive_int(self, "scale_window", scale_window)
        self.cur_iter, self.last_overflow_iter, self.bad_step = 1, 0, 0

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def update_loss_scale(self, overflow: bool) -> None:
        if overflow:
            self.loss_scale = max(self.loss_scale / self.scale_factor, 1)
            self.last_overflow_iter = self.cur_iter
        elif (self.cur_iter - self.last_overflow_iter) % self.scale_window == 0:
            self.loss_scale *= self.scale_factor
        self.cur_iter += 1
        self.bad_step = self.bad_step + 1 if overflow else 0
        if self.bad_step > self.bad_step_max:
            raise RuntimeError(
                f"DynamicLossScaleManager: {self.bad_step} steps in a row overflowed."
            )

    def get_update_cell(self) -> nn.Cell:
        return nn.DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)


class _WithWideLoss(nn.WithLossCell):
    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(*cast_floats((self._backbone(data), label), dtypes.float32))


def build_train_network(
    network: nn.Cell,
    optimizer: nn.Optimizer,
    loss_fn: Callable[..., Any] | None = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: Any,
) -> nn.TrainOneStepCell:
    """Return a Cell, in training mode, that takes one step at a level of mixed precision.

    Args:
        network: The model; without `loss_fn`, it returns the loss.
        optimizer: Updates the model.
        loss_fn: Maps the model's output and the label to the loss, in float32 or wider.
        level: See `auto_mixed_precision`. `"O2"` scales the loss dynamically by default.
        boost_level: Must be `"O0"`.
        **kwargs: `cast_model_type`, `keep_batchnorm_fp32` and `loss_scale_manager` override
            what the level implies.
    """
    owner = "build_train_network"
    if level not in _LEVELS or boost_level != "O0":
        raise ValueError(
            f"{owner}: level is one of {_LEVELS} and boost_level is 'O0', got {level!r} and"
            f" {boost_level!r}."
        )
    everywhere = level in ("O2", "O3")
    dtype = as_dtype(kwargs.pop("cast_model_type", "float16" if everywhere else "float32"))
    keeps_norms = kwargs.pop("keep_batchnorm_fp32", level == "O2")
    manager = kwargs.pop("loss_scale_manager", DynamicLossScaleManager() if level == "O2" else None)
    if kwargs:
        raise ValueError(f"{owner}: got the unknown option {min(kwargs)!r}.")
    if not isinstance(manager, LossScaleManager | None):
        raise TypeError(f"{owner}: needs a LossScaleManager, got {type(manager).__name__}.")
    if not isinstance(getattr(optimizer, "parameters", None), Sequence):
        raise TypeError(f"{owner}: needs an optimizer, got {optimizer!r:.80}.")
    if loss_fn is not None:
        function(owner, "loss_fn", loss_fn)
    if dtype != dtypes.float32:
        auto_mixed_precision(network, "O2" if keeps_norms else "O3", dtype)
    elif not everywhere:
        auto_mixed_precision(network, level)
    if loss_fn is not None:
        network = (_WithWideLoss if level == "auto" else nn.WithLossCell)(network, loss_fn)
    if manager is None:
        return nn.TrainOneStepCell(network, optimizer).set_train()
    if (update_cell := manager.get_update_cell()) is None:
        _warn_if_left_scaled(manager.get_loss_scale(), getattr(optimizer, "loss_scale", 1))
        return nn.TrainOneStepCell(network, optimizer, manager.get_loss_scale()).set_train()
    return nn.TrainOneStepWithLossScaleCell(network, optimizer, update_cell).set_train()


def _warn_if_left_scaled(scale: float, divisor: float) -> None:
    if not math.isclose(scale, divisor, rel_tol=1e-6):
        warn_user(
            f"The loss is scaled by {scale:g} and the optimizer's loss_scale is {divisor:g}, so it"
            f" steps by gradients {scale / divisor:g} times the true ones. Make the optimizer with"
            f" loss_scale={scale:g}, or leave that at 1 and give FixedLossScaleManager"
            " drop_overflow_update=True."
        )
