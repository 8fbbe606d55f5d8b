"""Putting Python's state back as a snapshot found it, after a trace that stands for no call."""

import array
import copy
import random
import threading
from collections import deque
from collections.abc import Callable, Iterable
from types import MappingProxyType
from typing import Any

import numpy as np

from cellnet.core.state import edits
from cellnet.guards.places import MISSING, Place
from cellnet.guards.snapshot import Snapshot
from cellnet.guards.tracked import Opaque
from cellnet.guards.values import MAX_ARRAY_BYTES, array_key, same


class Restorable(Opaque):
    """The state reachable from some roots, which `restore` goes back to."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.snapshot = Snapshot(roots)
        objects = list(self.snapshot.objects.values())
        if threading.active_count() == 1:  # otherwise the draws may be another thread's
            objects.append(np.random.mtrand._rand)
        self._restorers = list(filter(None, map(_restorer, objects)))

    def restore(self) -> str | None:
        """Undo every change since, and name one if there was any."""
        changed, other = self.snapshot.changes()
        if not changed and other is None:
            return None
        for restorer in self._restorers:
            restorer()
        for place, value in changed:
            if not same(place.read(), value):
                self._put(place, value)
        edits.note()
        return str(changed[0][0]) if changed else other

    def _put(self, place: Place, value: Any) -> None:
        if isinstance(place.holder, MappingProxyType):  # a class's attributes
            kind = next(
                each
                for each in self.snapshot.objects.values()
                if isinstance(each, type)
                and f"{each.__name__}." == place.owner
                and vars(each).get(place.key, MISSING) is place.read()
            )
            place = Place(kind, place.key, place.owner, is_item=False)
        place.write(value)


def _restorer(value: Any) -> Callable[[], None] | None:
    """Return a function that gives `value` its present contents again, if those can change."""
    if isinstance(value, np.random.RandomState):
        saved: Any = value.get_state(legacy=False)
        return lambda: value.set_state(saved)
    if isinstance(value, np.random.Generator | np.random.BitGenerator):
        bits: Any = getattr(value, "bit_generator", value)
        saved = bits.state
        return lambda: setattr(bits, "state", saved)
    if type(value) is random.Random:
        saved = value.getstate()
        return lambda: value.setstate(saved)
    if isinstance(value, np.ndarray) and value.flags.writeable and value.nbytes <= MAX_ARRAY_BYTES:
        saved = copy.copy(value)
        return lambda: None if array_key(value) == array_key(saved) else np.copyto(value, saved)
    if isinstance(value, array.array):
        saved = copy.copy(value)
        return lambda: None if value == saved else value.__setitem__(slice(None), saved)
    if isinstance(value, list | deque | set | bytearray):
        saved = tuple(value)
        return lambda: _refill(value, saved)
    return None


def _refill(container: Any, items: tuple[Any, ...]) -> None:
    if not same(tuple(container), items):
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(items)
