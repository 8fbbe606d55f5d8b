"""Putting into words why no graph served a call. Only messages depend on this."""

from collections.abc import Sequence
from typing import Any

from cellnet.core import trees
from cellnet.graph.arguments import Arguments, take_apart
from cellnet.graph.graph import Graph
from cellnet.graph.shelf import Shelf


def why_new_shelf(shelves: Sequence[Shelf], arguments: Arguments) -> str:
    """Say how the arguments' shapes differ from those of the last call that was recorded."""
    if not shelves or shelves[-1].signature == arguments.signature:
        return "first call"
    return _describe_difference(shelves[-1].signature, arguments.signature)


def why_none_applied(graphs: Sequence[Graph], arguments: Arguments) -> str:
    """Say what kept a shelf's graphs from a call that has yet to run."""
    if not graphs:
        return "no graph yet"
    changes = [_describe_change(graph) for graph in graphs if graph.keys == arguments.keys]
    if not changes:
        return _describe_new_value(graphs[0].keys, arguments)
    return changes[0] if all(changes) else "a tensor took a new branch or shape"


def _describe_change(graph: Graph) -> str:
    """Name some state that differs from what a graph needs, if any does."""
    for place, form in graph.carried:
        if take_apart(place.read()).form != form:
            return f"{place} changed"
    return graph.guards.describe_change() or ""


def _describe_difference(old: Any, new: Any) -> str:
    """Say how the signature of `(args, kwargs)` differs from that of an earlier call."""
    (structure, before), (new_structure, after) = old, new
    if structure == new_structure:
        for label, a, b in zip(_owners(structure), before, after, strict=True):
            if a is b:
                continue
            if a and b and len(a.shape) == len(b.shape) and a.shape != b.shape:
                axis = next(i for i, size in enumerate(a.shape) if size != b.shape[i])
                sizes = f"from {a.shape[axis]} to {b.shape[axis]}"
                return f"axis {axis} of argument {label} changed {sizes}"
            return f"argument {label} changed from {a or 'no tensor'} to {b or 'no tensor'}"
    return "the number or nesting of the arguments changed"


def _describe_new_value(old: tuple[Any, ...], new: Arguments) -> str:
    """Name an argument that is not a tensor, and differs from those of a call of this signature."""
    structure, specs = new.signature
    labels = [label for label, spec in zip(_owners(structure), specs, strict=True) if spec is None]
    label = next(each for each, a, b in zip(labels, old, new.keys, strict=True) if a != b)
    return f"argument {label}, which is not a tensor, changed"


def _owners(structure: Any) -> list[int | str]:
    """Give the position or keyword of the argument that each leaf of `(args, kwargs)` is in."""
    positional, keywords = structure[2]
    labels = [*range(len(positional[2])), *keywords[1]]
    children = zip(labels, (*positional[2], *keywords[2]), strict=True)
    return [label for label, child in children for _ in range(_count_leaves(child))]


def _count_leaves(structure: trees.Structure) -> int:
    return 1 if structure is None else sum(map(_count_leaves, structure[2]))
