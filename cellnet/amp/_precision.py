"""Choosing which layers and ops compute in 16 bits."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from cellnet import nn
from cellnet.core import dtypes
from cellnet.core.dtypes import DType, DTypeLike, as_dtype
from cellnet.guards.tracked import Opaque
from cellnet.nn._cell_wrappers import Precision
from cellnet.transforms.autocast import call_under, converted

LEVELS = ("O0", "O1", "O2", "O3", "auto")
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
    if amp_level not in LEVELS:
        raise ValueError(f"auto_mixed_precision: amp_level is one of {LEVELS}, got {amp_level!r}.")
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
