"""Raising for a fault that only shows in the values, such as a singular matrix."""

import math
from typing import Any

from cellnet.core.checks import Rule, require
from cellnet.core.tensor import Tensor


def _is_set(flags: Any) -> Any:
    return flags != 0


def refuse(flags: Tensor, message: str, error: type[Exception] = ValueError) -> None:
    """Raise if any of `flags`, which an op returned beside its results, is true."""
    require(flags, Rule(_is_set, (), error, message))


def _is_not_finite(values: Any) -> Any:
    return ~(abs(values) < math.inf)


def require_finite(x: Tensor, message: str) -> None:
    """Raise `RuntimeError` for an infinite or NaN element, which takes the place of `{}`."""
    require(x, Rule(_is_not_finite, (), RuntimeError, message))
