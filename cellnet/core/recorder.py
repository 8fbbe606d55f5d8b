"""All that eager mode knows of graph mode: what it calls on `state.record`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from cellnet.core.checks import Rule
from cellnet.core.plan import Plan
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
