"""The changes to Python state that a graph repeats: new tensors and flags in known places."""

from typing import Any, NamedTuple

from cellnet.core import trees
from cellnet.graph.arguments import Arguments, NotRepeatableError, take_apart
from cellnet.graph.result import own_attributes
from cellnet.guards.places import MISSING, Place
from cellnet.guards.snapshot import Snapshot


class Carried(NamedTuple):
    """A place, such as `self.total`, whose tensors change from call to call.

    Attributes:
        before: What it held when the call began.
        written: Whether the call assigns it.
    """

    place: Place
    before: Arguments
    written: bool


def find_carried(
    call: Any, old: Arguments, result: Any, before: Snapshot, reassigned: set[tuple[int, Any]]
) -> list[Carried]:
    """Return the places whose tensors change: in the call or, if `reassigned`, between calls.

    Raises:
        NotRepeatableError: The call changed something else.
    """
    if before.obstacle is not None:
        raise NotRepeatableError(before.obstacle)
    new = take_apart(call)
    if old.form != new.form or list(map(id, old.tensors)) != list(map(id, new.tensors)):
        raise NotRepeatableError("edits a list, dict or array that it was passed")
    if any(own_attributes(tensor) & before.namespaces.names for tensor in old.tensors):
        raise NotRepeatableError("uses an attribute that was set on a tensor argument")
    changed, other = before.changes()
    for place, value in changed:
        if not can_carry(place, value, place.read(), flags=True):
            raise NotRepeatableError(f"changes {place}")
    if other is not None:
        raise NotRepeatableError(f"changes {other}")
    kept = (result, *(place.read() for place, _ in changed))
    if not _containers(kept).isdisjoint(_containers((*call[0], *call[1].values()))):
        raise NotRepeatableError("returns or keeps a list or dict that it was passed")
    carried = {p.identity: Carried(p, take_apart(value), True) for p, value in changed}
    for identity in reassigned & before.places.keys():
        place, value = before.places[identity]
        if can_carry(place, value, value):
            carried.setdefault(identity, Carried(place, take_apart(value), False))
    return list(carried.values())


def undo_carried(before: Snapshot) -> None:
    """Put back the tensors and flags that have been replaced since a snapshot."""
    for place, value in before.changes()[0]:
        if can_carry(place, value, place.read(), flags=True):
            place.write(value)


def can_carry(place: Place, old: Any, new: Any, *, flags: bool = False) -> bool:
    """Whether a change is only one of tensors, or of a flag, in a place that a graph can assign."""
    if new is MISSING or not (hasattr(place.holder, "__setitem__") or not place.is_item):
        return False
    if flags and {type(old), type(new)} <= {bool, type(None)}:
        return True
    try:
        before, after = take_apart(old), take_apart(new)
    except RecursionError:  # it contains itself
        return False
    if before.objects or after.objects:
        return False
    return bool(before.tensors or after.tensors) or before == after


def _containers(tree: Any) -> set[int]:
    """Return the identities of the mutable containers inside a tuple."""
    found: set[int] = set()

    def note(node: Any) -> bool:
        if trees.is_mutable(node):
            found.add(id(node))
        return False

    trees.flatten(tuple(tree), [], note)
    return found
