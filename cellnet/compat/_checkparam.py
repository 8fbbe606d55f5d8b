"""The commonest of MindSpore's private checks, which layers and optimizers of users call."""

from collections.abc import Callable, Sequence
from typing import Any

from cellnet.support import arguments

INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH = "()", "[)", "(]", "[]"

Name = str | None


def check_value_type(
    arg_name: Name, arg_value: Any, valid_types: Any, prim_name: Name = None
) -> Any:
    """Return a value of one of the types. A bool does not count as an int."""
    types = tuple(valid_types) if isinstance(valid_types, Sequence) else (valid_types,)
    if not isinstance(arg_value, types) or (isinstance(arg_value, bool) and bool not in types):
        owner, argument = _names(arg_name, prim_name)
        needed = " or ".join(each.__name__ for each in types)
        raise TypeError(f"{owner}: {argument} must be {needed}, got {arg_value!r}.")
    return arg_value


def _names(arg_name: Name, prim_name: Name) -> tuple[str, str]:
    return prim_name or "A check", arg_name or "the value"


def _of_type(kind: type, check: Callable[..., Any]) -> Callable[..., Any]:
    def function(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> Any:
        check_value_type(arg_name, arg_value, kind, prim_name)
        check(*_names(arg_name, prim_name), arg_value)
        return arg_value

    return function


def _in_range(kind: type) -> Callable[..., Any]:
    def function(
        arg_value: Any,
        lower_limit: float,
        upper_limit: float,
        rel: str,
        arg_name: Name = None,
        prim_name: Name = None,
    ) -> Any:
        check_value_type(arg_name, arg_value, kind, prim_name)
        arguments.within(*_names(arg_name, prim_name), arg_value, lower_limit, upper_limit, rel)
        return arg_value

    return function


def check_string(
    arg_value: str, valid_values: Sequence[str], arg_name: Name = None, prim_name: Name = None
) -> str:
    """Return one of the choices."""
    return arguments.one_of(*_names(arg_name, prim_name), arg_value, valid_values)


check_bool = _of_type(bool, arguments.flag)
check_is_float = _of_type(float, arguments.finite)
check_is_int = _of_type(int, arguments.integer)
check_non_negative_float = _of_type(float, arguments.non_negative)
check_non_negative_int = _of_type(int, arguments.non_negative)
check_positive_float = _of_type(float, arguments.positive)
check_positive_int = _of_type(int, arguments.positive)
check_float_range = _in_range(float)
check_int_range = _in_range(int)
