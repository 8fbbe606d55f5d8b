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
    from cellnet.core.recorder import Recorder
    from cellnet.core.tape import Tape
    from cellnet.core.tensor import Tensor


class Listener(Protocol):
    """Hears of tensors that are about to be written. `cellnet.transforms.journal` implements it."""

    owner: int

    def note(self, targets: Sequence[Tensor]) -> None: ...
    def give_up(self) -> None: ...


_write_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_all_threads = threading.RLock()


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.record: Recorder | None = None  # which takes the ops, and runs them later
        self.tape: Tape | None = None
        self.journal: Listener | None = None
        self.no_grad = False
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


def is_differentiating() -> bool:
    """Whether a gradient may be taken of the ops that run now."""
    return state.tape is not None and not state.no_grad


def unrecorded() -> AbstractContextManager[None]:
    """Step out of the recording in progress, if any, for cellnet's own work."""
    return nullcontext() if state.record is None else state.record.paused()


def note_effect(reason: str) -> None:
    """Tell the recording in progress that a graph could not repeat this call."""
    if state.record is not None:
        state.record.fall_back(reason, may_pass=True)
