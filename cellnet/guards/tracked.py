"""Base classes by which cellnet's own objects spare graphs the work of guarding them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from cellnet.core.state import edits

if TYPE_CHECKING:
    from cellnet.graph.cache import GraphCache


class Opaque:
    """A base class for cellnet's bookkeeping, which no graph depends on."""

    __slots__ = ()


class Tracked:
    """An object that tells `edits` when an attribute is assigned.

    So a built-in layer's attributes cost a warm call nothing. Those of a user's subclass, which
    could write `__dict__` itself, are still checked at each call.

    Its graphs live in a slot, outside `__dict__`, so that they die with it and are not copied.
    """

    __slots__ = ("__dict__", "__weakref__", "_graphs")

    #: The attributes that cellnet itself reads during a call, whatever user code names.
    _own_names: ClassVar[frozenset[str]] = frozenset()
    _graphs: dict[Any, GraphCache]  # for each `jit` method, and under `None` for its own call

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        object.__setattr__(self, "_graphs", {})
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if vars(self).get(name, self) is not value:
            super().__setattr__(name, value)
            edits.note()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        edits.note()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)
