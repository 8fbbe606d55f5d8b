"""Letting a gradient stand for an earlier forward pass, as MindSpore does after `set_grad`.

Older training code calls `loss = network(x)` and then `grad(network)(x)`, and expects one pass:
one dropout mask and one update of batch norm's statistics. Keeping a tape for every such call
would burden the many that are never differentiated. So a call only notes the state that it
overwrites, the gradient repeats it from that state, and the repeat's own writes are dropped.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from cellnet.core import trees
from cellnet.core.state import note_effect, state
from cellnet.core.tensor import Tensor
from cellnet.core.writes import assign, detach
from cellnet.guards.values import atom_key, is_atom
from cellnet.transforms.journal import Journal

MAX_PASSES = 16  # that await a gradient


class _Pass(NamedTuple):
    """A call that changed state. It is forgotten when its Cell or one of its inputs dies."""

    written: list[tuple[weakref.ref[Tensor], Tensor]]
    record: weakref.ref[Any] | None
    watchers: list[weakref.ref[Any]]


_passes: dict[Any, _Pass] = {}


def _identify(cell: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, list[Any]]:
    """Return a key for a call, and the objects that must live for the key to be its own."""
    leaves = [cell, getattr(cell, "training", None)]
    structure = trees.flatten((args, kwargs), leaves)
    keys = [repr(atom_key(leaf)) if is_atom(leaf) else id(leaf) for leaf in leaves]
    return (structure, *keys), [leaf for leaf in leaves if type(leaf).__weakrefoffset__]


def is_noting(cell: object) -> bool:
    """Whether the call in progress is a noted one of `cell`."""
    return state.journal is not None and state.journal.owner == id(cell)


def call_noted(
    cell: object, call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Return `call(cell, *args, **kwargs)`, and note what it overwrites."""
    outer = state.journal
    journal = state.journal = Journal(id(cell))
    try:
        result = call(cell, *args, **kwargs)
    finally:
        if state.journal is journal:  # else it has given up, and so have those around it
            state.journal = outer
    if written := journal.take():
        key, parts = _identify(cell, args, kwargs)
        watchers = [weakref.ref(part, lambda _: _passes.pop(key, None)) for part in parts]
        record = None if state.record is None else weakref.ref(state.record)
        _passes[key] = _Pass(written, record, watchers)
        for old in list(_passes)[:-MAX_PASSES]:
            _passes.pop(old, None)
    return result


def take_pass(
    cell: object, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[tuple[Tensor, Tensor]]:
    """Return the tensors that a noted call wrote, with their earlier values, and forget it."""
    found = _passes.pop(_identify(cell, args, kwargs)[0], None) if _passes else None
    if found is None or state.tape is not None:
        return []
    if found.record is None:
        note_effect("differentiates a forward pass that was made before the call")
    elif state.record is None or found.record() is not state.record:
        return []
    pairs = [(target(), before) for target, before in found.written]
    return [(t, before) for t, before in pairs if t is not None and t._spec is before._spec]


@contextmanager
def rewound(written: list[tuple[Tensor, Tensor]]) -> Iterator[None]:
    """Give tensors their earlier values for a block, and then their present ones again."""
    present = [(target, detach(target)) for target, _ in written]
    try:
        for target, value in written:
            assign(target, value)
        yield
    finally:
        for target, value in present:
            assign(target, value)
