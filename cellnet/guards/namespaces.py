"""Which attributes of objects, classes and modules matter: those that the code so far names."""

import types
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from cellnet.guards.names import Names
from cellnet.guards.places import Place

_IMPLICIT = frozenset({"__call__", "__getattr__", "__getitem__", "__iter__", "__len__", "__bool__"})


class Namespaces:
    """The namespaces met on a walk. New code brings new names, which open more of them.

    Attributes:
        names: The attributes that the code names.
        computed: Whether it can reach others too, by names that it computes.
        optional: Whether it can ask for an attribute that is not there.
        bare: Tensors' empty namespaces, which matter only if it can.
    """

    def __init__(self) -> None:
        self.names = set(_IMPLICIT)
        self.computed = False
        self.optional = False
        self.bare: list[tuple[Mapping[str, Any], str]] = []
        self._dotted: set[str] = set()
        self._met: list[tuple[Mapping[str, Any], str, bool, bool]] = []
        self._libraries: list[tuple[Mapping[str, Any], str]] = []

    def learn(self, names: Names) -> None:
        """Add what a piece of code names."""
        self.names |= names.attributes
        self.computed |= names.computed
        self.optional |= not names.globals.isdisjoint(("getattr", "hasattr", "AttributeError"))
        self._dotted |= names.dotted

    def add(
        self, entries: Mapping[str, Any], owner: str, *, shared: bool, notifies: bool = False
    ) -> None:
        """Add a namespace. Computed names reach all of it, or if it is `shared` only its data."""
        self._met.append((entries, owner, shared, notifies))

    def add_library(self, entries: Mapping[str, Any], owner: str) -> None:
        """Add a library's module, in which only what is spelt out after a dot matters."""
        self._libraries.append((entries, owner))

    def places(self, known: Container[tuple[int, Any]]) -> Iterator[Place]:
        """Yield the entries that matter, but for those whose identities are `known`."""
        for entries, owner in self._libraries:
            yield from _places(entries, self._dotted & entries.keys(), owner, False, known)
        for entries, owner, shared, notifies in self._met:
            names = self.names & entries.keys()
            if self.computed:
                names |= {k for k, item in list(entries.items()) if not shared or is_data(k, item)}
            yield from _places(entries, names, owner, notifies, known)


def _places(
    entries: Mapping[str, Any],
    names: Iterable[str],
    owner: str,
    notifies: bool,
    known: Container[Any],
) -> list[Place]:
    return [
        Place(entries, n, owner, notifies=notifies) for n in names if (id(entries), n) not in known
    ]


def is_data(name: str, value: Any) -> bool:
    """Whether an attribute is neither Python's own, nor code, nor a module."""
    return not (name.startswith("__") or callable(value) or isinstance(value, types.ModuleType))
