"""How `cellnet.static` puts off the calls that are given one of its placeholders."""

from collections.abc import Callable
from typing import Any, ClassVar


class Symbol:
    """Stands for a tensor that does not exist yet. Until one is made, no call looks for them."""

    exists: ClassVar[bool] = False

    def defer(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Note a call that has this among its arguments, and return symbols for its results."""
        raise NotImplementedError


def symbol_in(args: Any, kwargs: dict[str, Any]) -> Symbol | None:
    """Return a Symbol among a call's arguments, or in their tuples, lists and dicts."""
    stack, seen = [*args, *kwargs.values()], set()
    for value in stack:
        if isinstance(value, Symbol):
            return value
        if isinstance(value, tuple | list | dict) and id(value) not in seen:
            seen.add(id(value))
            stack += value.values() if isinstance(value, dict) else value
    return None
