"""Rebuilding a call's result, with its nesting, identities and views, from a graph's outputs."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cellnet.core import trees, views
from cellnet.core.strides import Layout
from cellnet.core.tensor import Tensor
from cellnet.core.views import View
from cellnet.graph.arguments import NotRepeatableError
from cellnet.graph.inputs import positions_of
from cellnet.guards.snapshot import Snapshot
from cellnet.guards.tracked import Tracked
from cellnet.guards.values import is_atom
from cellnet.recording.record import Record
from cellnet.recording.steps import Value

_Link = tuple[View, Tensor, Layout]  # a view, what it was taken from, and where it lies in that


@dataclass
class Result:
    """How to build a result from the pool `(*outputs, *positional tensors, *fixed objects)`.

    Attributes:
        picks: Where in the pool each leaf of `structure` is.
        links: The `(view, base, layout)` of each output that is a view, by places in the pool.
    """

    structure: trees.Structure
    picks: list[int]
    links: list[tuple[int, int, Layout]]
    fixed: list[Callable[[], Any]]

    def build(self, outputs: list[Tensor], positional: Sequence[Tensor]) -> Any:
        if self.structure is None and outputs and not self.links:
            return outputs[0]
        pool = [*outputs, *positional, *[fixed() for fixed in self.fixed]]
        for tensor, base, layout in self.links:
            views.attach(pool[tensor], pool[base], layout.shifted(views.layout_of(pool[base])))
        return trees.unflatten(self.structure, map(pool.__getitem__, self.picks))


def analyse_result(
    record: Record, tree: Any, positional: Sequence[Tensor], snapshot: Snapshot
) -> tuple[Result, list[Value]]:
    """Return how to rebuild `tree`, and the outputs that this takes."""
    structure, leaves = _flatten(tree, snapshot)
    made = {id(x): x for x in leaves if isinstance(x, Tensor) and record.owns(x)}
    links = [_link(x, positional) for x in made.values() if isinstance(x, View)]
    _require_repeatable(record, made, links)
    with record.active():  # a view may have to catch up with its base
        links = _without_lone_views(record, made, links)
        made |= {id(base): base for _, base, _ in links if record.owns(base)}
        outputs = list(map(record.value_of, made.values()))
    pool = {key: at for at, key in enumerate(made)}
    pool |= {key: len(made) + at for key, at in positions_of(positional).items()}
    fixed: list[Callable[[], Any]] = []

    def pick(leaf: Any) -> int:
        if id(leaf) in pool:
            return pool[id(leaf)]
        if not (is_atom(leaf) or isinstance(leaf, Tensor) or id(leaf) in snapshot.objects):
            raise NotRepeatableError(f"makes and returns or keeps a {type(leaf).__name__}")
        # Held weakly, since a Cell that returns itself would keep itself alive.
        fixed.append(weakref.ref(leaf) if isinstance(leaf, Tracked) else lambda: leaf)
        return len(made) + len(positional) + len(fixed) - 1

    picks = list(map(pick, leaves))
    places = [(pick(tensor), pick(base), layout) for tensor, base, layout in links]
    return Result(structure, picks, places, fixed), outputs


def own_attributes(tensor: Tensor) -> set[str]:
    """Name the attributes that a user has given a tensor."""
    return vars(tensor).keys() - View.__annotations__.keys()


def _flatten(tree: Any, snapshot: Snapshot) -> tuple[trees.Structure, list[Any]]:
    """Take apart the containers that the call made. Older ones are leaves."""
    leaves: list[Any] = []
    met: set[int] = set()

    def is_leaf(node: Any) -> bool:
        if id(node) in met:
            raise NotRepeatableError(f"returns or keeps one {type(node).__name__} twice")
        if id(node) not in snapshot.objects and trees.is_mutable(node):
            met.add(id(node))
        return id(node) in snapshot.objects

    return trees.flatten(tree, leaves, is_leaf), leaves


def _link(view: View, positional: Sequence[Tensor]) -> _Link:
    """Find what a view was taken from, which may be an argument that is a view itself."""
    for tensor in positional:
        if isinstance(tensor, View) and tensor._link is view._origin:
            return view, tensor, view._layout.shifted(tensor._layout, -1)
    return view, view._base, view._layout


def _require_repeatable(record: Record, made: dict[int, Tensor], links: list[_Link]) -> None:
    if any(map(own_attributes, made.values())):
        raise NotRepeatableError("sets an attribute of a tensor that it returns or keeps")
    if any(id(x._base) in record.slices.bases for x in made.values()):
        raise NotRepeatableError("returns or keeps a view that starts at a tensor; clone() it")
    expected = {*made, *(id(base) for _, base, _ in links)}
    if not expected.issuperset(map(id, record.live())):
        gc.collect(1)
        if not expected.issuperset(map(id, record.live())):
            raise NotRepeatableError("keeps a tensor where a graph cannot put it")


def _without_lone_views(record: Record, made: dict[int, Tensor], links: list[_Link]) -> list[_Link]:
    """Turn the views that nothing can tell from a copy into plain tensors. Return the others."""
    bases, others = [id(base) for _, base, _ in links], []
    for view, base, layout in links:
        is_alone = record.owns(base) and id(base) not in made and bases.count(id(base)) == 1
        if is_alone and layout.is_dense and layout.offset == 0:
            record.value_of(view)  # its last chance to catch up
            views.release(view)
        else:
            others.append((view, base, layout))
    return others
