"""The walk over the Python state that a call can reach.

It follows closures, globals, classes, containers, and those attributes that some reachable user
code names. `kinds` has the rule for each kind of object.
"""

from __future__ import annotations

import types
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from cellnet.core.settings import config
from cellnet.core.tape import hooked
from cellnet.guards.findings import Findings
from cellnet.guards.kinds import visit
from cellnet.guards.libraries import generator_state
from cellnet.guards.namespaces import Namespaces
from cellnet.guards.places import Place, Probe

_BARE = frozenset({type(None), bool, float, str})  # the commonest values with nothing behind them


class Snapshot(Findings):
    """The state reachable from some roots, at one moment.

    Args:
        roots: Where the walk starts.
        skip: The identities of places to leave out.

    Attributes:
        objects: Everything reached, by `id`.
        integers: The ints reached, any of which may be the `id` of an argument.
        codes: The user code reached.
        names: The attributes that it names.
        memos: Probes that hold until a `functools.cache` has learnt something that was not reached.
        obstacle: Why this state cannot be guarded, if it cannot.
    """

    def __init__(self, roots: Iterable[Any], skip: Collection[tuple[int, Any]] = ()) -> None:
        super().__init__(skip)
        self.objects: dict[int, Any] = {}
        self.integers: set[int] = set()
        self.codes: set[types.CodeType] = set()
        self.memos: list[Probe] = []
        self.obstacle: str | None = None
        self.namespaces = Namespaces()
        self.names = self.namespaces.names
        self._generators: list[Probe] = []
        self._queue: list[tuple[Any, str]] = [(root, "an argument") for root in roots]
        for name in ("dtype", "device", "allow_tf32", "autocast", "mode"):
            self.guard(Place(config, name, "setting.", is_item=False))
        self.rely(tuple, hooked, "the set of tensors with hooks", quiet=True)
        self.follow(list(hooked.values()), "a tensor with a hook")
        self._walk()
        if "seed" in self.names:  # seeding again leaves the same state, yet is an effect
            self.probes += self._generators
        # Where no code can name the global generator, a draw from it is another thread's.
        if "random" in self.names or self.namespaces.computed:
            self.watch(_generator_probe(np.random.mtrand._rand, "np.random"))
        for entries, owner in self.namespaces.bare if self.namespaces.optional else ():
            self.rely(len, entries, f"the attributes of {owner}")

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
            for place in self.namespaces.places(self.places):
                self.guard(place)

    def guard(self, place: Place) -> None:
        """Rely on what a place holds, and walk on from there."""
        value = self.note(place)
        if type(value) not in _BARE:
            self._queue.append((value, str(place)))

    def follow(self, values: Iterable[Any], owner: str) -> None:
        """Walk on from objects that nothing can put others in the place of."""
        self._queue += [(value, owner) for value in values]

    def watch_generator(self, generator: Any, owner: str) -> None:
        """Have a draw from a random generator count as a change."""
        self._generators.append(_generator_probe(generator, owner))
        self.watch(self._generators[-1])


def _generator_probe(generator: Any, owner: str) -> Probe:
    return Probe(generator_state, generator, generator_state(generator), f"the state of {owner}")
