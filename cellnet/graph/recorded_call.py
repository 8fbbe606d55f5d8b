"""A call that no graph serves: running its Python, and making a graph of it if it can."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cellnet.graph.arguments import Arguments, NotRepeatableError, classes_in
from cellnet.graph.carried import find_carried, undo_carried
from cellnet.graph.graph import Graph, close_as_graph
from cellnet.graph.rations import DeniedError, Policy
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
    policy: Policy
    unreached: dict[Any, Code]

    def run(self, *, for_graph: bool) -> tuple[Any, Graph | None, Fallback | None]:
        """Return the call's result, and its graph or what stood in the way, if either."""
        before, graph = None, None
        if for_graph:
            self.shelf.note_rebound(self.arguments.values)
            before = Snapshot(self._roots())
        record = Record(self.policy, for_graph=for_graph, commits_once=self.policy.fullgraph)
        try:
            with record.active():
                if for_graph:
                    record.watcher.start()
                args, kwargs = self.call
                result = self.function(*args, **kwargs)
            if before is not None and record.fallback is None:
                graph = self._try_graph(record, before, result)
            if self.policy.fullgraph and record.fallback is not None:
                _undo(record, before)  # the call is about to be refused
        except (KeyboardInterrupt, SystemExit):
            if not record.closed:
                _undo(record, before)
            raise
        finally:
            record.close()  # after an error too, whose earlier writes stay, as in eager mode
        return result, graph, record.fallback

    def _roots(self) -> list[Any]:
        """List where the Python state that the call can reach begins."""
        classes = classes_in(self.arguments.signature[0])
        given = *self.arguments.objects, *self.arguments.values, *classes
        return [self.function, *given, *self.unreached.values()]

    def _try_graph(self, record: Record, before: Snapshot, result: Any) -> Graph | None:
        try:
            return self._make_graph(record, before, result)
        except DeniedError:
            return None
        except NotRepeatableError as error:
            reason = str(error)
        except RecursionError:
            reason = "returns or keeps a value that contains itself"
        record.fallback = Fallback(reason, *record.watcher.first_line(), may_pass=True)
        return None

    def _make_graph(self, record: Record, before: Snapshot, result: Any) -> Graph | None:
        """Return `None` if the snapshot missed some state, which the next call's will not."""
        if not all(memo.holds() for memo in before.memos):
            return None
        carried = find_carried(self.call, self.arguments, result, before, self.shelf.rebound)
        if missed := record.watcher.executed.keys() - before.codes:
            self.unreached.update({c: Code(c, record.watcher.executed[c]) for c in missed})
            for code in list(self.unreached)[:-_MAX_UNREACHED]:
                self.unreached.pop(code, None)
            return None
        # Carried tensors come by position, so the guards must not look at their places.
        relied_on = before
        if carried:
            relied_on = Snapshot(self._roots(), skip={each.place.identity for each in carried})
        if any(each.written and each.place.identity not in relied_on.skipped for each in carried):
            raise NotRepeatableError("edits a container and also replaces it")
        return close_as_graph(
            record, self.arguments, carried, result, relied_on, self.policy, self.shelf.on_death
        )


def _undo(record: Record, before: Snapshot | None) -> None:
    """Leave the call not begun: drop its writes, and put back the tensors that it replaced."""
    record.writes.clear()
    if before is not None:
        undo_carried(before)
