"""A call that no graph serves: running its Python, and making a graph of it if it can."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cellnet.graph.arguments import Arguments, NotRepeatableError, classes_in
from cellnet.graph.carried import Carried, find_carried, undo_carried
from cellnet.graph.graph import Graph, close_as_graph
from cellnet.graph.rations import DeniedError, RationedComputer
from cellnet.graph.shelf import Shelf
from cellnet.guards.names import Code
from cellnet.guards.snapshot import Snapshot
from cellnet.recording.fallback import Fallback
from cellnet.recording.record import Record

_MAX_UNREACHED = 1024


@dataclass
class RecordedCall:
    """One call whose Python runs.

    Attributes:
        call: Its `(args, kwargs)`.
        arguments: Those, as they were before it.
        unreached: User code that earlier calls ran, though no snapshot led to it. This adds more.
    """

    function: Callable[..., Any]
    call: Any
    arguments: Arguments
    shelf: Shelf
    computer: RationedComputer
    unreached: dict[Any, Code]

    def run(self, *, for_graph: bool) -> tuple[Any, Graph | None, Fallback | None]:
        """Return the call's result, and its graph or what stood in the way, if either."""
        before = None
        if for_graph:
            self.shelf.note_reassigned(self.arguments.keys)
            before = Snapshot(self._roots())
        record = Record(self.computer, for_graph=for_graph, commits_once=self.computer.fullgraph)
        try:
            with record.active():
                if for_graph:
                    record.watcher.start()
                args, kwargs = self.call
                result = self.function(*args, **kwargs)
            graph, fallback = None, record.fallback
            if before is not None and fallback is None:
                graph, fallback = self._try_graph(record, before, result)
            if self.computer.fullgraph and fallback is not None:
                _undo(record, before)  # the call is about to be refused
        except (KeyboardInterrupt, SystemExit):
            _undo(record, before)
            raise
        finally:
            record.close()  # after an error too, whose earlier writes stay, as in eager mode
        return result, graph, fallback

    def _roots(self) -> list[Any]:
        """List where the Python state that the call can reach begins."""
        classes = classes_in(self.arguments.signature[0])
        given = *self.arguments.objects, *self.arguments.keys, *classes
        return [self.function, *given, *self.unreached.values()]

    def _try_graph(
        self, record: Record, before: Snapshot, result: Any
    ) -> tuple[Graph | None, Fallback | None]:
        try:
            return self._make_graph(record, before, result), None
        except DeniedError:
            return None, None
        except NotRepeatableError as error:
            reason = str(error)
        except RecursionError:
            reason = "returns or keeps a value that contains itself"
        return None, Fallback(reason, *record.watcher.first_line(), may_pass=True)

    def _make_graph(self, record: Record, before: Snapshot, result: Any) -> Graph | None:
        """Return `None` if the snapshot missed some state, which the next call's will not."""
        if not all(memo.holds() for memo in before.memos):  # a `functools.cache` has a new entry
            return None
        carried = find_carried(self.call, self.arguments, result, before, self.shelf.reassigned)
        if self._note_unreached(record, before):
            return None
        relied_on = self._without(carried) if carried else before
        return close_as_graph(
            record, self.arguments, carried, result, relied_on, self.computer, self.shelf.on_death
        )

    def _note_unreached(self, record: Record, before: Snapshot) -> bool:
        """Make roots of any user code that ran though the walk had not led to it."""
        ran = record.watcher.executed
        missed = {
            code: Code(code, scope) for code, scope in ran.items() if code not in before.codes
        }
        if missed:
            self.unreached.update(missed)
            for code in list(self.unreached)[:-_MAX_UNREACHED]:
                self.unreached.pop(code, None)
        return bool(missed)

    def _without(self, carried: list[Carried]) -> Snapshot:
        """Take the state but for the carried places, whose tensors are inputs and not guarded."""
        rest = Snapshot(self._roots(), skip={each.place.identity for each in carried})
        if any(each.written and each.place.identity not in rest.skipped for each in carried):
            raise NotRepeatableError("edits a container and also replaces it")
        return rest


def _undo(record: Record, before: Snapshot | None) -> None:
    """Leave the call not begun, unless it has made writes: then all of it stays."""
    if not record.has_committed:
        record.writes.clear()
        if before is not None:
            undo_carried(before)
