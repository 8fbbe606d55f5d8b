"""The graphs of one function: a call is replayed by one of them, or else recorded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from cellnet.core.churn import entry_point
from cellnet.core.state import state
from cellnet.core.tensor import Tensor
from cellnet.graph.arguments import PLAIN, take_apart
from cellnet.graph.causes import why_new_shelf, why_none_applied
from cellnet.graph.conditions import Miss
from cellnet.graph.rations import Budget, RationedComputer
from cellnet.graph.recorded_call import RecordedCall
from cellnet.graph.report import FallbackError, Log
from cellnet.graph.shelf import Shelf
from cellnet.guards.names import Code
from cellnet.guards.tracked import Opaque
from cellnet.recording.fallback import Fallback
from cellnet.support.tracebacks import user_line

MAX_SHELVES = 64  # sets of argument shapes, for each function

_spec_of = attrgetter("_spec")


class GraphCache(Opaque):
    """Calls a function through its graphs.

    Args:
        name: What messages call the function.
        fullgraph: Raise `FallbackError` where no graph can be made.
        short_lived: Make no graph of the first call, which is likely to be the only one.
    """

    def __init__(self, name: str, fullgraph: bool = False, short_lived: bool = False) -> None:
        self.name = name
        self.fullgraph = fullgraph
        self.log = Log(name)
        self.shelves: dict[Any, Shelf] = {}  # the last to have a call recorded comes last
        self._short_lived = short_lived
        self._budget = Budget()
        self._unreached: dict[Any, Code] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Start a copy or a pickle empty, since graphs refer to the original's tensors."""
        return GraphCache, (self.name, self.fullgraph)

    @entry_point
    def call(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Return what `function(*args, **kwargs)` would."""
        self._budget.calls += 1
        tensors: Sequence[Tensor] = args
        keys: tuple[Any, ...] = ()
        if not kwargs and PLAIN.issuperset(map(type, args)):
            shapes: Any = tuple(map(_spec_of, args))
        else:
            try:
                shapes, tensors, keys, _ = take_apart((args, kwargs))
            except RecursionError:
                shapes = None
            if shapes is None:
                fallback = Fallback("takes an argument that contains itself", *user_line(), False)
                self.refuse(fallback)
                self.log.warn(fallback)
                return function(*args, **kwargs)
        if state.tape is not None:
            shapes = (shapes, "under a tape", state.no_grad)
        shelf = self.shelves.get(shapes)
        if shelf is not None:
            result = shelf.replay(tensors, keys)
            if type(result) is not Miss:
                return result
        if any(tensor._spec.device is None for tensor in tensors):
            return function(*args, **kwargs)  # JAX is tracing, and will compile it
        return self._record(shapes, function, (args, kwargs))

    def refuse(self, fallback: Fallback) -> None:
        """Raise, if the function has to be one graph."""
        if self.fullgraph:
            raise FallbackError(f"{self.name} is not one graph: {fallback}.")

    def _record(self, shapes: Any, function: Callable[..., Any], call: Any) -> Any:
        arguments, cause = take_apart(call), ""
        if (shelf := self.shelves.pop(shapes, None)) is None:
            cause = why_new_shelf(list(self.shelves.values()), arguments)
            shelf = Shelf(arguments.signature)
            self._make_room()
        self.shelves[shapes] = shelf
        is_only_call = self._short_lived and not self.log.recordings
        for_graph = (not is_only_call and shelf.history.may_try()) or self.fullgraph
        self.log.recordings += 1
        if for_graph:
            cause = cause or why_none_applied(shelf.graphs, arguments)
        computer = RationedComputer(self._budget, shelf.history, fullgraph=self.fullgraph)
        recorded = RecordedCall(function, call, arguments, shelf, computer, self._unreached)
        result, graph, fallback = recorded.run(for_graph=for_graph)
        if fallback is not None:
            self.refuse(fallback)
        if graph is None:
            computer.note_no_graph()
        else:
            shelf.note_use(graph)
        self.log.note(shelf, computer, cause, fallback, tried=for_graph, made=graph is not None)
        return result

    def _make_room(self) -> None:
        if len(self.shelves) >= MAX_SHELVES:
            empty = [shapes for shapes, shelf in self.shelves.items() if not shelf.graphs]
            self.shelves.pop((empty or list(self.shelves))[0], None)
