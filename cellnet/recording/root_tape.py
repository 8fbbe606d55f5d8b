"""The tape of a recording that is made inside a gradient."""

import weakref
from collections.abc import Sequence

from cellnet.core.tape import Tape
from cellnet.core.tensor import Tensor


class RootTape(Tape):
    """Stands for the outer gradient, which will see the whole recording as one op.

    It keeps no tensor, and only notes which were used.
    """

    def __init__(self) -> None:
        super().__init__()
        self._real, self.outer = self.outer, None
        self._used: dict[int, weakref.ref[Tensor]] = {}

    def join(self) -> None:
        """Let the outer gradient see the ops that follow, since the recording has closed early."""
        self.outer = self._real

    def has_used(self, tensor: Tensor) -> bool:
        """Whether an op has taken `tensor` since it was last written."""
        used = self._used.get(id(tensor))
        return used is not None and used() is tensor

    def wanted(self, operands: Sequence[Tensor]) -> tuple[bool, ...]:
        for operand in operands:
            self._used[id(operand)] = weakref.ref(operand)
        return (False,) * len(operands)

    def overwrite(self, target: Tensor, before: Tensor, source: Tensor | None) -> None:
        self.overwritten.add(id(target))
        self._used.pop(id(target), None)
        if source is not None:
            self.wanted((source,))
