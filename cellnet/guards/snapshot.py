"""The Python state that a call can reach, and what has changed in it since.

The walk follows closures, globals, classes, containers, and those attributes that some reachable
user code names. `kinds` has its rule for each kind of object. A fact that it finds is

- *guarded*, if a graph has to check it before each use, and
- *watched*, if the recorded call itself may change it, which `changes` then reports.

Every guarded place is watched too.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Collection, Iterable
from typing import Any

from cellnet.core.settings import config
from cellnet.core.tape import hooked
from cellnet.guards.kinds import finish, visit
from cellnet.guards.libraries import generator_state
from cellnet.guards.namespaces import Namespaces
from cellnet.guards.places import MISSING, Place, Probe
from cellnet.guards.values import same

_BARE = frozenset({type(None), bool, float, str})  # the commonest values with nothing behind them


class Snapshot:
    """The state reachable from some roots, at one moment.

    Args:
        roots: Where the walk starts.
        skip: The identities of places to leave out.

    Attributes:
        places: Each guarded place, with what it held, by its identity.
        probes: The other guarded facts.
        skipped: Those of `skip` that were met.
        objects: Everything reached, by `id`.
        integers: The ints reached, any of which may be the `id` of an argument.
        codes: The user code reached.
        memos: Probes that hold until a `functools.cache` has learnt something that was not reached.
        generators: Probes that hold until a random generator is drawn from.
        obstacle: Why this state cannot be guarded, if it cannot.
    """

    def __init__(self, roots: Iterable[Any], skip: Collection[tuple[int, Any]] = ()) -> None:
        self.places: dict[tuple[int, Any], tuple[Place, Any]] = {}
        self.probes: list[Probe] = []
        self.skipped: set[tuple[int, Any]] = set()
        self.objects: dict[int, Any] = {}
        self.integers: set[int] = set()
        self.codes: set[types.CodeType] = set()
        self.memos: list[Probe] = []
        self.generators: list[Probe] = []
        self.obstacle: str | None = None
        self.namespaces = Namespaces()
        self._skip = skip
        self._watched: list[Probe] = []
        self._copies: list[tuple[dict[Any, Any], Place]] = []
        self._queue: list[tuple[Any, str]] = []
        self.follow(roots, "an argument")
        for name in ("dtype", "device", "allow_tf32", "autocast", "mode"):
            self.guard_place(Place(config, name, "setting.", is_item=False))
        self.guard_probe(tuple, hooked, "the set of tensors with hooks", notifies=True)
        self.follow(list(hooked.values()), "a tensor with a hook")
        self._walk()
        finish(self)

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

    def _walk(self) -> None:
        while self._queue and self.obstacle is None:
            while self._queue and self.obstacle is None:
                value, owner = self._queue.pop()
                if type(value) is int:
                    self.integers.add(value)
                elif type(value) not in _BARE and id(value) not in self.objects:
                    try:
                        visit(self, value, owner)
                    except Exception as error:  # its own methods may do anything
                        self.obstacle = f"can reach {owner}, which cannot be inspected ({error!r})"
            for place in self.namespaces.places(self.places):  # which new code has named
                self.guard_place(place)

    # What the rules of `kinds` call.

    def follow(self, values: Iterable[Any], owner: str) -> None:
        """Walk on from objects that have no place of their own to guard."""
        self._queue += [(value, owner) for value in values]

    def guard_place(self, place: Place, *, follow: bool = True) -> None:
        """Guard what a place holds, and walk on from there."""
        identity = place.identity
        if identity in self._skip:
            self.skipped.add(identity)
        elif identity not in self.places:
            value = place.read()
            self.places[identity] = place, value
            if follow and type(value) not in _BARE:
                self._queue.append((value, str(place)))

    def guard_probe(
        self, measure: Callable[[Any], Any], subject: Any, owner: str, *, notifies: bool = False
    ) -> Probe:
        self.probes.append(Probe(measure, subject, measure(subject), owner, notifies))
        return self.probes[-1]

    def watch_probe(self, probe: Probe) -> None:
        self._watched.append(probe)

    def watch_entries(self, entries: dict[Any, Any], owner: str, *, notifies: bool = False) -> None:
        """Watch for any entry of a dict that changes, comes or goes."""
        anywhere = Place(entries, None, owner, notifies=notifies)
        self._copies.append((dict(dict.items(entries)), anywhere))

    def watch_generator(self, generator: Any, owner: str) -> None:
        """Watch for a draw from a random generator."""
        now = generator_state(generator)
        self.generators.append(Probe(generator_state, generator, now, f"the state of {owner}"))
        self.watch_probe(self.generators[-1])
