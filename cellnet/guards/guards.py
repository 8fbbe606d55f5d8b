"""Guards: the facts that a graph relies on, joined into one quick check for each use of it."""

from __future__ import annotations

import keyword
import weakref
from collections.abc import Callable, Iterable
from types import MappingProxyType
from typing import Any

from cellnet.core.state import edits
from cellnet.guards.places import MISSING, Place, Probe
from cellnet.guards.tracked import Tracked
from cellnet.guards.values import same


class Guards:
    """All that one graph relies on. Cells are held weakly, and `on_death` hears when one dies.

    A fact that `notifies` is checked only after `edits` has heard of a change, to anything.
    """

    def __init__(
        self,
        places: Iterable[tuple[Place, Any]],
        probes: Iterable[Probe],
        on_death: Callable[[Any], None],
    ) -> None:
        self._places = [
            (place, _Weak(value, on_death) if issubclass(type(value), Tracked) else value)
            for place, value in places
        ]
        self._probes = list(probes)
        self._token = edits.token
        self._at_each_call = self._compile(notifies=False)
        self._after_edits: Callable[[], bool] | None = None

    def hold(self) -> bool:
        """Whether everything is as it was."""
        try:
            token = edits.token
            if token is not self._token:
                self._after_edits = self._after_edits or self._compile(notifies=True)
                if not self._after_edits():
                    return False
                self._token = token
            return self._at_each_call()
        except Exception:  # something is gone, or can no longer be compared
            return False

    def is_dead(self) -> bool:
        """Whether a Cell that the graph relies on no longer exists."""
        return any(type(value) is _Weak and value() is None for _, value in self._places)

    def changed_places(self) -> list[tuple[Place, Any]]:
        """List the places whose value differs now, with what they held."""
        held = [(place, v() if type(v) is _Weak else v) for place, v in self._places]
        return [(place, value) for place, value in held if not same(place.read(), value)]

    def describe_change(self) -> str | None:
        """Name something that differs now."""
        names = [str(place) for place, _ in self.changed_places()]
        names += [probe.owner for probe in self._probes if not probe.holds()]
        return f"{names[0]} changed" if names else None

    def _compile(self, *, notifies: bool) -> Callable[[], bool]:
        """Join the checks into one expression, which runs five times as fast as a loop."""
        scope: dict[str, Any] = {"same": same}

        def name(value: Any) -> str:
            scope[f"_{len(scope)}"] = value
            return f"_{len(scope) - 1}"

        terms = [
            f"{name(probe.measure)}({name(probe.subject)}) == {name(probe.expected)}"
            for probe in self._probes
            if probe.notifies is notifies
        ]
        for place, value in self._places:
            if place.notifies is not notifies:
                continue
            plain = type(place.holder) in (dict, list, MappingProxyType) and place.is_item
            if plain and value is MISSING:
                terms.append(f"{name(place.key)} not in {name(place.holder)}")
                continue
            if plain:
                read = f"{name(place.holder)}[{name(place.key)}]"
            elif place.is_item or value is MISSING:
                read = f"{name(place.read)}()"
            elif place.key.isidentifier() and not keyword.iskeyword(place.key):
                read = f"{name(place.holder)}.{place.key}"
            else:
                read = f"getattr({name(place.holder)}, {name(place.key)})"
            expected = name(value) + ("()" if type(value) is _Weak else "")
            terms.append(f"({read} is {expected} or same({read}, {expected}))")
        return eval(f"lambda: {' and '.join(terms) or True}", scope)  # type: ignore[no-any-return]


class _Weak(weakref.ref):  # type: ignore[type-arg]
    __slots__ = ()
