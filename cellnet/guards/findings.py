"""The facts found about Python's state at one moment, and what has changed since."""

from collections.abc import Callable, Collection
from typing import Any

from cellnet.guards.places import MISSING, Place, Probe
from cellnet.guards.values import same


class Findings:
    """Facts to check before each use of a graph, and facts that show what one call changed.

    Args:
        skip: The identities of places to leave out.

    Attributes:
        places: Each place, with what it held, by its identity.
        probes: The other facts that a graph relies on.
        skipped: Those of `skip` that were met.
    """

    def __init__(self, skip: Collection[tuple[int, Any]]) -> None:
        self.places: dict[tuple[int, Any], tuple[Place, Any]] = {}
        self.probes: list[Probe] = []
        self.skipped: set[tuple[int, Any]] = set()
        self._skip = skip
        self._watched: list[Probe] = []
        self._copies: list[tuple[dict[Any, Any], Place]] = []

    def note(self, place: Place) -> Any:
        """Rely on what a place holds, and return that. Give `None` if it is known or skipped."""
        identity = place.identity
        if identity in self._skip:
            self.skipped.add(identity)
        elif identity not in self.places:
            value = place.read()
            self.places[identity] = place, value
            return value
        return None

    def rely(
        self, measure: Callable[[Any], Any], subject: Any, owner: str, *, quiet: bool = False
    ) -> Probe:
        """Rely on a measurement."""
        self.probes.append(Probe(measure, subject, measure(subject), owner, quiet))
        return self.probes[-1]

    def watch(self, probe: Probe) -> None:
        """Have `changes` name this fact, if it stops holding."""
        self._watched.append(probe)

    def watch_entries(self, entries: dict[Any, Any], owner: str, *, quiet: bool = False) -> None:
        """Have `changes` list any entry of a dict that changes, comes or goes."""
        self._copies.append((dict(dict.items(entries)), Place(entries, None, owner, quiet=quiet)))

    def changes(self) -> tuple[list[tuple[Place, Any]], str | None]:
        """Return the places changed since, with what they held, and any other change's name."""
        changed = {
            identity: (place, value)
            for identity, (place, value) in self.places.items()
            if not same(place.read(), value)
        }
        for before, anywhere in self._copies:
            entries = anywhere.holder
            for key in entries.keys() | before.keys():
                value = before.get(key, MISSING)
                if not same(dict.get(entries, key, MISSING), value):
                    changed.setdefault((id(entries), key), (anywhere._replace(key=key), value))
        other = next((probe.owner for probe in self._watched if not probe.holds()), None)
        return list(changed.values()), other
