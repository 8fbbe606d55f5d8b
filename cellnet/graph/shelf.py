"""The graphs for one set of argument shapes, and the order in which they are tried."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Sequence
from typing import Any

from cellnet.core.tensor import Tensor
from cellnet.graph.carried import can_carry
from cellnet.graph.conditions import NOTHING_KNOWN, Miss
from cellnet.graph.graph import Graph
from cellnet.graph.rations import History
from cellnet.guards.tracked import Opaque

MAX_GRAPHS = 8


class Shelf(Opaque):
    """Graphs whose arguments have this `signature`, the latest used first.

    Attributes:
        reassigned: The places where a new tensor has been put between calls.
        was_excused: Whether the last call fell back with no warning, as set-up may do once.
        on_death: For its graphs' weak references to call.
    """

    def __init__(self, signature: Any) -> None:
        self.signature = signature
        self.graphs: list[Graph] = []
        self.history = History()
        self.reassigned: set[tuple[int, Any]] = set()
        self.was_excused = False
        self.on_death = functools.partial(_drop_dead, weakref.ref(self))
        self._last: Graph | None = None

    def replay(self, tensors: Sequence[Tensor], keys: tuple[Any, ...]) -> Any:
        """Run the graph that applies, or return a `Miss`. What came next last time goes first."""
        graphs, last = self.graphs, self._last
        if len(graphs) > 1 and last is not None and (likely := last.successor()) in graphs:
            graphs = [likely, *(graph for graph in graphs if graph is not likely)]
        known = NOTHING_KNOWN
        for graph in graphs:
            # A graph that missed has shown which way the call's first branches go.
            if graph.keys != keys or (known.outcomes and known.rules_out(graph.path.route)):
                continue
            result = graph.replay(tensors, known)
            if type(result) is Miss:
                if len(result.outcomes) > len(known.outcomes):
                    known = result
                continue
            if len(graphs) > 1:
                self.note_use(graph)
            self.history.replays += 1
            self.was_excused = False
            return result
        return known

    def note_use(self, graph: Graph) -> None:
        """Put a graph that has served a call first, whether it is new or not."""
        if self._last is not None:
            self._last.successor = weakref.ref(graph)
        self._last = graph
        if not self.graphs or self.graphs[0] is not graph:
            others = [each for each in self.graphs if each is not graph]
            self.graphs = [graph, *others][:MAX_GRAPHS]

    def note_reassigned(self, keys: tuple[Any, ...]) -> None:
        """Learn where new tensors have been put since the latest graph for these arguments."""
        latest = next((graph for graph in self.graphs if graph.keys == keys), None)
        for place, value in latest.guards.changed_places() if latest else ():
            if can_carry(place, value, place.read()):
                self.reassigned.add(place.identity)


def _drop_dead(reference: weakref.ref[Shelf], _: Any) -> None:
    if (shelf := reference()) is not None:
        shelf._last = None
        shelf.graphs = [graph for graph in shelf.graphs if not graph.is_dead()]
