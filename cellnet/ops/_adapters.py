"""Turning an op into a Tensor method: other spellings of its keywords, and its in-place form."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from cellnet.core import dtypes
from cellnet.core.tensor import Tensor
from cellnet.core.writes import assign, update_if_alike

P = ParamSpec("P")
R = TypeVar("R")

_SYNONYMS = (("axis", "dim"), ("keepdims", "keepdim", "keep_dims"), ("ord", "p"))


def accepting(function: Callable[..., R]) -> Callable[..., R]:
    """Let `function` take `axis` or `dim`, `ord` or `p`, and any spelling of `keepdims`."""
    own = inspect.signature(function).parameters
    names = {other: name for group in _SYNONYMS for name in group if name in own for other in group}

    @functools.wraps(function)
    def method(*args: Any, **kwargs: Any) -> R:
        if not kwargs:
            return function(*args)
        return function(*args, **renamed(function.__name__, kwargs, names))

    return method


def renamed(method: str, kwargs: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """Respell a call's keywords, refusing two spellings of one."""
    result = {names.get(name, name): value for name, value in kwargs.items()}
    if len(result) < len(kwargs):
        raise TypeError(f"Tensor.{method}: the keywords {list(kwargs)} name one argument twice.")
    return result


def in_place(
    function: Callable[Concatenate[Any, P], Tensor],
) -> Callable[Concatenate[Any, P], Tensor]:
    """Make the method that writes the result of `function` into its first argument."""
    name = f"{function.__name__.lstrip('_')}_"
    inner = getattr(function, "__wrapped__", None)
    is_op = hasattr(function, "definition") and not hasattr(inner, "definition")
    is_op_for_floats = hasattr(function, "checks_integers")

    @functools.wraps(function, updated=())
    def method(self: Tensor, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        is_plain = is_op or (is_op_for_floats and dtypes.is_float(self.dtype))
        if is_plain and update_if_alike(function, self, *args, **kwargs):  # in the same memory
            return self
        result = function(self, *args, **kwargs)
        if result.shape != self.shape:
            raise ValueError(f"Tensor.{name}: shape {result.shape} does not fit in {self.shape}.")
        if result.dtype != self.dtype:
            if _kind(result) > _kind(self):
                raise TypeError(f"Tensor.{name}: {result.dtype} does not fit in {self.dtype}.")
            result = result.astype(self.dtype)
        assign(self, result)
        return self

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"Do `{name[:-1]}` in place, and return this tensor."
    return method


def _kind(tensor: Tensor) -> int:
    """Rank booleans, integers, floats and complex numbers."""
    return "bifc".index(
        "f" if dtypes.is_float(tensor.dtype) else tensor.dtype.kind.replace("u", "i")
    )
