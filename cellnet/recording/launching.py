"""Launching a program that writes its first operands."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

from cellnet.core.buffers import InPlace
from cellnet.core.plan import Plan
from cellnet.core.random import Stream, drawing
from cellnet.core.state import state
from cellnet.core.tape import apply
from cellnet.core.tensor import Tensor
from cellnet.core.verdicts import first_broken
from cellnet.core.writes import assign
from cellnet.recording.steps import Write
from cellnet.support.interrupts import holding

Launcher: TypeAlias = Callable[[Sequence[Tensor]], list[Tensor]]


def donated_first(writes: Iterable[Write]) -> tuple[list[Write], int]:
    """Order writes for `launcher`, and count those whose memory is reused.

    A random stream's is not, since threads that run inference all use it.
    """
    ordered = sorted(writes, key=lambda write: type(write.target) is Stream)
    return ordered, sum(type(write.target) is not Stream for write in ordered)


def launcher(plan: Plan, written: int, donated: int, *, may_miss: bool = False) -> Launcher:
    """Return what runs a program, writes its first `written` operands, and gives the rest.

    It serves only while a tape is active, or only while none is, as is the case now. If it
    `may_miss`, its last result is a verdict that the caller waits for.
    """

    def taped(operands: Sequence[Tensor]) -> list[Tensor]:
        results = apply(plan, operands)
        # The wrong path has to stay out of the gradient, where its NaNs would survive a zero.
        missed = may_miss and first_broken(results[-1]._array) is not None
        for place in range(0 if missed else written):
            assign(operands[place], results[place])
        return results[written:]

    launch: Launcher = plan.derived(InPlace, written, donated).run if state.tape is None else taped
    return launch if written == donated else partial(holding, drawing, launch)
