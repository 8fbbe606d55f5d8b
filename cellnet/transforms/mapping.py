"""`vmap`: a function of one example, applied to a batch of them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from cellnet.core import trees
from cellnet.core.plan import Arrays
from cellnet.core.tensor import Tensor
from cellnet.core.trees import leaves_of
from cellnet.graph.jit import name_of
from cellnet.ops._shape import moveaxis
from cellnet.tracing.trace import try_trace
from cellnet.transforms.control_flow import as_row, row_spec, scan, stacked
from cellnet.transforms.staging import State, Step, Transformed, filled, first_true, run_staged


def vmap(fn: Any, in_axes: Any = 0, out_axes: Any = 0) -> Transformed:
    """Return a function that applies `fn` to each row of its arguments, and stacks the results.

    It gives what a Python loop over the rows would. The rows are computed all at once, unless
    `fn` writes state or draws random numbers, when they take turns in one compiled loop.

    Args:
        fn: A function or Cell, or a CellList with one Cell for each row.
        in_axes: The axis to go along, or `None` for an argument that every row shares. Give one
            for all positional arguments, or nest them as the arguments are.
        out_axes: Likewise, where the rows go in the results. `None` takes the first row.
    """
    if not callable(fn):
        raise TypeError(f"vmap: needs a function or Cell, got {fn!r}.")
    for name, axes in (("in_axes", in_axes), ("out_axes", out_axes)):
        if any(axis is not None and type(axis) is not int for axis in leaves_of(axes)):
            raise TypeError(f"vmap: {name} must be ints and Nones, got {axes!r}.")
    return Transformed(f"vmap({name_of(fn)})", functools.partial(_map, fn, in_axes, out_axes))


def _map(fn: Any, in_axes: Any, out_axes: Any, /, *args: Any, **kwargs: Any) -> Any:
    leaves: list[Any] = []
    structure = trees.flatten(args, leaves)
    axes = list(_each_axis("in_axes", in_axes, args))
    mapped = {
        at: _moved("in_axes", leaves[at], axis, axis, 0)
        for at, axis in enumerate(axes)
        if axis is not None and leaves[at] is not None
    }
    members = list(fn) if any(kind.__name__ == "CellList" for kind in type(fn).__mro__) else None
    sizes = [tensor.shape[0] for tensor in mapped.values()] + ([len(members)] if members else [])
    if len(set(sizes)) != 1:
        raise ValueError(f"vmap: needs mapped axes that all have one size, got sizes {sizes}.")
    places, shared = tuple(mapped), [None if at in mapped else x for at, x in enumerate(leaves)]

    def call(function: Callable[..., Any], rows: Sequence[Tensor]) -> Any:
        given = dict(zip(places, rows, strict=True))
        inputs = trees.unflatten(structure, (given.get(at, x) for at, x in enumerate(shared)))
        return as_row(function(*inputs, **kwargs), rows)

    batches = list(mapped.values())
    result = None if members else _at_once(functools.partial(call, fn), batches)
    if result is None:
        rows = [
            call(function, list(map(operator.itemgetter(at), batches)))
            for at, function in enumerate(members or [fn] * sizes[0])
        ]
        if not rows:
            raise ValueError("vmap: with no rows to run, the shapes of the results are unknown.")
        result = stacked("vmap", rows)
    return _placed(result, out_axes)


def _at_once(function: Callable[[Sequence[Tensor]], Any], batches: list[Tensor]) -> Any:
    """Map a function in one program, or return `None` if only Python can."""
    body = try_trace(function, (list(map(row_spec, batches)),))
    if body is None or body.edited:
        return None
    if body.written:
        return scan(lambda _, rows: (None, function(rows)), None, batches)[1]
    results = run_staged(_vmap, (body,), batches)
    return None if results is None else filled(body.result, results)


def _vmap(steps: Sequence[Step], before: State, arrays: Arrays) -> tuple[State, Arrays]:
    states, results = jax.vmap(steps[0], (None, 0))(before, arrays)
    if not states.alarms or arrays[0].shape[0] == 0:
        return before, results
    first = first_true(jax.vmap(State.failed)(states))
    return State((), tuple(alarm[first] for alarm in states.alarms)), results


def _placed(result: Any, out_axes: Any) -> Any:
    leaves: list[Any] = []
    structure = trees.flatten(result, leaves)
    if structure is None and isinstance(out_axes, tuple | list) and len(out_axes) == 1:
        out_axes = out_axes[0]

    def place(leaf: Any, axis: int | None) -> Any:
        if leaf is None:
            return None
        return leaf[0] if axis is None else _moved("out_axes", leaf, axis, 0, axis)

    return trees.unflatten(structure, map(place, leaves, _each_axis("out_axes", out_axes, result)))


def _each_axis(name: str, axes: Any, tree: Any) -> Iterator[int | None]:
    """Yield an axis for each leaf of `tree`."""
    if axes is None or type(axes) is int:
        yield from [axes] * len(leaves_of(tree))
    elif isinstance(axes, dict) and isinstance(tree, dict) and axes.keys() == tree.keys():
        for key, item in tree.items():
            yield from _each_axis(name, axes[key], item)
    elif isinstance(tree, tuple | list) and not isinstance(axes, dict) and len(axes) == len(tree):
        for each, item in zip(axes, tree, strict=True):
            yield from _each_axis(name, each, item)
    else:
        got = f"{len(tree)} items" if isinstance(tree, tuple | list | dict) else "one value"
        raise ValueError(f"vmap: {name} has {axes!r} where there are {got}.")


def _moved(name: str, leaf: Any, axis: int, source: int, destination: int) -> Tensor:
    if not isinstance(leaf, Tensor):
        raise TypeError(
            f"vmap: can only map a Tensor, got {type(leaf).__name__}; give it None in {name}."
        )
    if not -leaf.ndim <= axis < leaf.ndim:
        raise ValueError(f"vmap: {name} has {axis}, which is no axis of shape {leaf.shape}.")
    return moveaxis(leaf, source, destination) if axis % leaf.ndim else leaf
