"""Giving operations that are plain Python what `op` gives the others: Symbols and clear errors."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

from cellnet.core.refusals import Call
from cellnet.core.symbols import Symbol, symbol_in


@functools.cache
def deferrable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function that needs real Tensors be called with Symbols, and name it in errors."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if Symbol.exists and (symbol := symbol_in(args, kwargs)) is not None:
            return symbol.defer(function, args, kwargs)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            _failed_call(function, args, kwargs).reword(error)
            raise

    return call


def _failed_call(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Call:
    name = function.__name__
    if name == "__call__" and args:  # a class-style operator's
        return Call(type(args[0]).__name__, MethodType(function, args[0]), args[1:], kwargs)
    is_method = function.__module__.endswith("_methods") or name.endswith("_")
    return Call(f"{'Tensor' if is_method else 'ops'}.{name.lstrip('_')}", function, args, kwargs)


def make_deferrable(facade: dict[str, Any]) -> None:
    """Do so for the operations that a module exports. An `op` needs no help."""
    for name, function in list(facade.items()):
        if (
            inspect.isfunction(function)
            and function is not make_deferrable
            and function.__module__.startswith(("cellnet.ops._", "cellnet.transforms.control_flow"))
            and not hasattr(function, "definition")
        ):
            facade[name] = wrapper = deferrable(function)
            if wrapper.__module__ == function.__module__:  # so that pickle finds it
                wrapper.__module__, wrapper.__qualname__ = facade["__name__"], name
