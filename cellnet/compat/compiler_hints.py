"""What MindSpore programs tell its graph compiler, which cellnet's finds out by itself."""

from functools import partial
from typing import Any

from cellnet.support.arguments import positive_int

__all__ = ["add_flags", "constexpr"]


def constexpr(
    fn: Any = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Return `fn`, since graph mode runs any Python; without `get_instance`, a maker of it."""
    if fn is None:
        return partial(constexpr, get_instance=get_instance)
    return fn if get_instance else lambda: fn


def add_flags(fn: Any = None, **flags: Any) -> Any:
    """Decorate a function with hints for MindSpore's compiler, without effect."""
    return (lambda fn: fn) if fn is None else fn


def jit_class(cls: type) -> type:
    """Return the class, since graph mode can use objects of any."""
    return cls


def lazy_inline(fn: Any = None, attrs: Any = None, policy: Any = None) -> Any:
    """Decorate a Cell's `__init__` with a hint for MindSpore's compiler, without effect."""
    return (lambda fn: fn) if fn is None else fn


def mutable(input_data: Any, dynamic_len: bool = False) -> Any:
    """Return `input_data`, since graph mode notices by itself which arguments change."""
    return input_data


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Accept a hint for MindSpore's compiler. Python's own limit is the one that applies."""
    positive_int("set_recursion_limit", "recursion_limit", recursion_limit)


class JitConfig:
    """Hints for MindSpore's compiler, without effect."""

    def __init__(self, jit_level: str = "", exc_mode: str = "auto", **kwargs: Any) -> None:
        self.jit_config_dict = {"jit_level": jit_level, "exc_mode": exc_mode, **kwargs}
