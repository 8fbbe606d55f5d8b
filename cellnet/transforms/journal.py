"""A note of what a stretch of code overwrote, so that it can be run again from the same state."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.state import state
from cellnet.core.tensor import Tensor, share


class Journal:
    """The values that tensors had before their first write. It keeps no tensor alive.

    Attributes:
        owner: The `id` of the function whose call it follows.
    """

    def __init__(self, owner: int) -> None:
        self.owner = owner
        self._outer = state.journal
        self._record = state.record
        self._entries: dict[int, tuple[weakref.ref[Tensor], Tensor]] = {}

    def note(self, targets: Sequence[Tensor]) -> None:
        """Hear of tensors that are about to change."""
        # A recording begun inside this one reports its writes again when it commits them.
        own = self._record
        is_mine = state.record is own or (state.record is None and own is not None and own.closed)
        for target in targets if is_mine else ():
            if getattr(target, "_requires_grad", False) and target.dtype in DIFFERENTIABLE:
                self.give_up()  # this is a whole training step, whose old weights must be freed
                return
            if id(target) not in self._entries and target._base is None:
                self._keep(target)
        if self._outer is not None:
            self._outer.note(targets)

    def _keep(self, target: Tensor) -> None:
        entries, key, before = self._entries, id(target), Tensor.__new__(Tensor)
        share(before, target)
        entries[key] = weakref.ref(target, lambda _: entries.pop(key, None)), before

    def give_up(self) -> None:
        """Forget everything, here and in the journals around this one."""
        self._entries.clear()
        state.journal = None
        if self._outer is not None:
            self._outer.give_up()

    def take(self) -> list[tuple[weakref.ref[Tensor], Tensor]]:
        """Return each tensor that was written, with its earlier value, and forget them."""
        entries = list(self._entries.values())
        self._entries.clear()
        return entries
