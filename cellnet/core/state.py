"""What the running thread is in the middle of: a recording, a gradient, or neither."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from cellnet.support.interrupts import interrupts_delayed

if TYPE_CHECKING:
    from cellnet.core.checks import Rule
    from cellnet.core.plan import Plan
    from cellnet.core.tape import Tape
    from cellnet.core.tensor import Tensor


class Recorder(Protocol):
    """What the core tells and asks a recording in progress. `recording.record` implements it."""

    differentiable: bool  # whether its steps will be differentiated as a whole
    for_graph: bool  # whether it may still become a graph
    closed: bool

    def add(self, plan: Plan, operands: Sequence[Tensor]) -> list[Tensor]:
        """Record a run of `plan`, and return its pending results."""

    def adopt(self, tensor: Tensor) -> None:
        """Take a tensor that was just made of Python's data as a constant."""

    def share(self, target: Tensor, source: Tensor) -> None:
        """Give a tensor under construction the value of `source`."""

    def write(self, target: Tensor, source: Tensor) -> None:
        """Record that `target` takes the value of `source`."""

    def owns(self, tensor: Tensor) -> bool:
        """Whether the recording made `tensor`."""

    def value_of(self, tensor: Tensor) -> object:
        """Return what stands for a tensor's present value."""

    def read(self, tensor: Tensor, reason: str) -> Tensor:
        """Compute a tensor for Python to look at, which no graph can repeat."""

    def branch(self, tensor: Tensor) -> bool:
        """Compute a truth value, and make it a condition of the graph."""

    def check(self, tensor: Tensor, rule: Rule) -> None:
        """Raise if `tensor` breaks `rule`, and make it a condition of the graph."""

    def fall_back(self, reason: str, *, may_pass: bool = False) -> None:
        """Hear why no graph can be made; with `may_pass`, that may be so of this call alone."""

    def commit_early(self) -> bool:
        """Commit everything so far, if the call is in pieces anyway, and say whether it was."""

    def leave(self, reason: str) -> None:
        """Close early; the rest of the call runs as in eager mode."""

    def paused(self) -> AbstractContextManager[None]:
        """Run a block outside the recording."""

    @property
    def slices(self) -> SliceRecorder: ...


class SliceRecorder(Protocol):
    """The part of a recording that minds slices whose bounds are tensors."""

    def gap(self, start: Tensor, stop: Tensor) -> int | None:
        """Return the length of a slice, if that is fixed and its start is not."""

    def view_from(self, base: Tensor, start: Tensor) -> int:
        """Read where a view of `base` starts. No graph may write through it, or hand it out."""

    def note_offsets(self, base: Tensor) -> None:
        """Hear that it matters whether a view begins `base`."""


class Listener(Protocol):
    """Hears of tensors that are about to be written. `cellnet.transforms.journal` implements it."""

    owner: int

    def note(self, targets: Sequence[Tensor]) -> None: ...
    def give_up(self) -> None: ...


_write_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_all_threads = threading.RLock()


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.record: Recorder | None = None
        self.tape: Tape | None = None
        self.journal: Listener | None = None
        self.frozen = False  # inside `no_grad`
        self.tracing = False  # inside an op's own function
        self.unread_checks: deque[tuple[Any, Sequence[Rule]]] = deque()
        self.writing = threading.RLock()  # held while a program reuses its tensors' memory
        with _all_threads:
            _write_locks.add(self.writing)


class _Edits:
    """A token that is replaced whenever a Cell or Parameter is reconfigured.

    While it stands, graphs skip their guards on built-in layers and on Parameters.
    """

    __slots__ = ("token",)

    def __init__(self) -> None:
        self.note()

    def note(self) -> None:
        self.token = object()


state = _ThreadState()
edits = _Edits()


@contextmanager
def replaced(**fields: Any) -> Iterator[None]:
    """Set fields of the thread's state for the length of a block."""
    current = vars(state)
    before = {name: current[name] for name in fields}
    try:
        current.update(fields)
        yield
    finally:
        current.update(before)


@contextmanager
def between_writes() -> Iterator[None]:
    """Hold back every thread's writes in place, for a short block that takes hold of arrays."""
    with interrupts_delayed(), _all_threads, ExitStack() as held:
        for lock in list(_write_locks):
            held.enter_context(lock)
        yield


def unrecorded() -> AbstractContextManager[None]:
    """Step out of the recording in progress, if any, for cellnet's own work."""
    return nullcontext() if state.record is None else state.record.paused()


def note_effect(reason: str) -> None:
    """Tell the recording in progress that a graph could not repeat this call."""
    if state.record is not None:
        state.record.fall_back(reason, may_pass=True)
