"""Running a plan in place: its first results replace its first operands, in the same memory."""

import functools
from collections import deque
from collections.abc import Sequence
from itertools import chain
from sys import getrefcount
from typing import Any

from cellnet.core.executable import Executable
from cellnet.core.plan import Plan
from cellnet.core.spec import Spec
from cellnet.core.state import state
from cellnet.core.tensor import Tensor, wrap
from cellnet.support.interrupts import holding, interrupts_delayed

_store = vars(Tensor)["_array"].__set__
_UNSHARED = 4  # references to an array: its tensor's, two lists' and `getrefcount`'s own


class InPlace:
    """A plan whose first `written` results are new values for as many of its first operands.

    The first `donated` of these give their memory to the results, unless somebody else holds it.
    """

    def __init__(self, plan: Plan, written: int, donated: int) -> None:
        self._inputs = plan.inputs
        self._outputs = plan.outputs[written:]
        self._written = written
        self._donated = donated
        self._executable = plan.compile(tuple(range(donated)))

    def run(self, operands: Sequence[Tensor]) -> list[Tensor]:
        """Update the operands, all or none, and return the remaining results."""
        arrays = [tensor._array for tensor in operands]
        if not self._written:
            return list(map(wrap, self._executable.run(arrays), self._outputs))
        if state.journal is not None:
            state.journal.note(operands[: self._written])
        now = self._executable
        if now.in_turn is not None:  # that may compile, so it comes before the lock
            now = now.in_turn()
        # A program that calls back is given copies, and may read tensors on another thread.
        if now.calls_back:
            return self._overwrite(now, operands, arrays)
        return holding(state.writing, self._overwrite, now, operands, arrays)

    def _overwrite(
        self, executable: Executable, operands: Sequence[Tensor], arrays: list[Any]
    ) -> list[Tensor]:
        if sum(map(getrefcount, arrays[: self._donated])) != _UNSHARED * self._donated:
            for place, count in enumerate(list(map(getrefcount, arrays[: self._donated]))):
                if count != _UNSHARED:
                    (arrays[place],) = _copier(self._inputs[place]).run([arrays[place]])
        # No Python runs between the call and the last store, so Ctrl-C cannot part them.
        results = chain.from_iterable(map(executable.collect, map(executable.start, (arrays,))))
        stores = map(_store, operands[: self._written], results)
        if executable.runs_python:
            with interrupts_delayed():
                deque(stores, 0)
        else:
            deque(stores, 0)
        return list(map(wrap, results, self._outputs))


@functools.lru_cache(maxsize=1024)
def _copier(spec: Spec) -> Plan:
    return Plan("copy", lambda x: (x.copy(),), (spec,))
