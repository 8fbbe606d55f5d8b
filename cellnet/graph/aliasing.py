"""How a call's tensors are related: which are one object, and which are views of which.

A recording cannot tell by which of its names a tensor was reached, so a graph serves only calls
whose tensors are related in the same way.
"""

from collections.abc import Sequence
from typing import Any

from cellnet.core.tensor import Tensor
from cellnet.core.views import View, root_of
from cellnet.graph.arguments import PLAIN, NotRepeatableError
from cellnet.graph.inputs import first_positions, positions_of
from cellnet.guards.snapshot import Snapshot
from cellnet.recording.record import Record


class Aliasing:
    """The relations of the positional tensors, to each other, the state and `found` inputs."""

    def __init__(
        self,
        record: Record,
        positional: Sequence[Tensor],
        found: Sequence[Tensor],
        snapshot: Snapshot,
    ) -> None:
        positions, specs = positions_of(positional), [tensor._spec for tensor in positional]
        self._firsts = first_positions(positional)
        self._uses_offsets = record.slices.uses_offsets
        self._strides = self._strides_of(positional)
        # An argument that the state also held has to be that tensor again, and no other argument
        # may be one of the state's.
        known = snapshot.objects.keys() | snapshot.integers
        self._required = {at: t for at, t in enumerate(positional) if id(t) in known}
        self._forbidden = {
            key for key, x in snapshot.objects.items() if type(x) in PLAIN and x._spec in specs
        }
        self._found = found
        self._written_found = record.writes.keys() - positions.keys()
        self._written_positions = [positions[key] for key in record.writes if key in positions]
        if self._overlaps(positional):
            raise NotRepeatableError("writes to a tensor that an argument is a view of")
        # Plain tensors of different specs are unrelated, which spares most calls the comparing.
        specs += {w.old.spec for w in record.writes.values() if type(w.target) in PLAIN}
        is_involved = self._required or self._strides or self._written_positions
        self._is_simple = not is_involved and len(set(specs)) == len(specs)

    def holds(self, tensors: Sequence[Tensor]) -> bool:
        """Whether these tensors are related as the recorded ones were."""
        if (
            self._is_simple
            and View not in map(type, tensors)
            and (not self._forbidden or self._forbidden.isdisjoint(map(id, tensors)))
        ):
            return True
        for at, tensor in enumerate(tensors):
            required = self._required.get(at)
            if required is not tensor and (required is not None or id(tensor) in self._forbidden):
                return False
        if first_positions(tensors) != self._firsts or self._strides_of(tensors) != self._strides:
            return False
        return not self._overlaps(tensors)

    def _strides_of(self, tensors: Sequence[Tensor]) -> dict[int, Any]:
        """Describe the views whose reshaping or `contiguous` may copy where a tensor's does not."""
        found = {}
        for at, tensor in enumerate(tensors):
            if type(tensor) is View:
                skips = self._uses_offsets and tensor._layout.offset != 0
                if skips or not tensor._layout.is_dense:
                    found[at] = tensor._layout.strides, skips
        return found

    def _overlaps(self, positional: Sequence[Tensor]) -> bool:
        """Whether a write would be seen through a tensor that the graph takes as separate."""
        if any(id(root_of(tensor)) in self._written_found for tensor in positional):
            return True
        if not self._written_positions:
            return False
        found = self._found
        others = {*map(id, found), *(id(tensor._base) for tensor in (*positional, *found))}
        written = [positional[position] for position in self._written_positions]
        return any(tensor._base is not None or id(tensor) in others for tensor in written)
