"""A Graph stands in for a call, and leaves the same results and state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from cellnet.core.tensor import Tensor
from cellnet.graph.aliasing import Aliasing
from cellnet.graph.arguments import Arguments, take_apart
from cellnet.graph.carried import Carried
from cellnet.graph.conditions import DOES_NOT_APPLY, NOTHING_KNOWN, Miss
from cellnet.graph.path import Path
from cellnet.graph.rations import RationedComputer
from cellnet.graph.result import Result, analyse_result
from cellnet.guards.guards import Guards
from cellnet.guards.places import Place, reference, tensor_probe
from cellnet.guards.snapshot import Snapshot
from cellnet.guards.tracked import Opaque
from cellnet.recording.record import Record
from cellnet.support.interrupts import interrupts_delayed


@dataclass(eq=False, repr=False)
class Graph(Opaque):
    """One recorded path through a call, with the tests that say when it applies.

    Attributes:
        keys: Those of the arguments that are not tensors.
        owners: Weak references to the arguments that count by identity.
        carried: Places whose tensors are inputs, after the arguments', each with its form.
        assigned: Those of them that the call assigns. Their new values follow its result.
        successor: The graph that served the call after this one's last.
    """

    keys: tuple[Any, ...]
    owners: list[Callable[[], Any]]
    guards: Guards
    carried: list[tuple[Place, Any]]
    assigned: list[Place]
    aliasing: Aliasing
    path: Path
    result: Result
    successor: Callable[[], Graph | None] = lambda: None

    def replay(self, tensors: Sequence[Tensor], known: Miss) -> Any:
        """Stand in for a call. If the graph does not apply, change nothing and return a `Miss`."""
        if not self.guards.hold():
            return DOES_NOT_APPLY
        for place, form in self.carried:
            now = take_apart(place.read())
            if now.form != form:
                return DOES_NOT_APPLY
            tensors = [*tensors, *now.tensors]
        if not self.aliasing.holds(tensors):
            return DOES_NOT_APPLY
        if self.assigned:
            return self._replay_and_assign(tensors, known)
        outputs = self.path.run(tensors, known)
        return outputs if isinstance(outputs, Miss) else self.result.build(outputs, tensors)

    def is_dead(self) -> bool:
        """Whether an object that it needs no longer exists."""
        return self.guards.is_dead() or any(owner() is None for owner in self.owners)

    def _replay_and_assign(self, tensors: Sequence[Tensor], known: Miss) -> Any:
        stores = len(self.assigned) + self.path.has_writes  # which Ctrl-C must not part
        with interrupts_delayed() if stores > 1 else nullcontext():
            outputs = self.path.run(tensors, known)
            if isinstance(outputs, Miss):
                return outputs
            result, *values = self.result.build(outputs, tensors)
            for place, value in zip(self.assigned, values, strict=True):
                place.write(value)
        return result


def close_as_graph(
    record: Record,
    arguments: Arguments,
    carried: Sequence[Carried],
    returned: Any,
    snapshot: Snapshot,
    computer: RationedComputer,
    on_death: Callable[[Any], None],
) -> Graph | None:
    """Make a recording into a graph, and close it by running that, so nothing else is compiled.

    Without a graph it stays open. That includes a condition that rounds otherwise once compiled.

    Raises:
        NotRepeatableError: No graph can repeat the call.
        DeniedError: The function has no compile left.
    """
    positional = [*arguments.tensors, *(t for each in carried for t in each.before.tensors)]
    assigned = [each.place for each in carried if each.written]
    kept = (returned, *(place.read() for place in assigned)) if assigned else returned
    result, outputs = analyse_result(record, kept, positional, snapshot)
    seen = {*snapshot.objects, *map(id, positional)}
    unseen = [tensor_probe(each, "a tensor") for each in record.found() if id(each) not in seen]
    guards = Guards(snapshot.places.values(), [*snapshot.probes, *unseen], on_death)

    def launch() -> list[Tensor] | None:
        found = path.run(positional, NOTHING_KNOWN)
        return None if isinstance(found, Miss) else found

    with interrupts_delayed():  # from the compile on, since undoing the call would take another
        path = Path(record, outputs, positional, computer.plan_for_graph, assigns=bool(assigned))
        aliasing = Aliasing(record, positional, path.inputs.found(), snapshot)
        if not record.close_by(launch, outputs):
            return None
    owners = [reference(each, on_death) for each in arguments.objects]
    forms = [(each.place, each.before.form) for each in carried]
    return Graph(arguments.keys, owners, guards, forms, assigned, aliasing, path, result)
