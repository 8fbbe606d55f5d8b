"""Indexing that stays in a graph, although it depends on a mask or on a tensor's value.

`_indexing` reads such an index on the host. While a graph is being recorded, the forms whose shapes
do not depend on the values come here first. Any other goes on to `_indexing`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.recorder import Recorder
from cellnet.core.tensor import Tensor
from cellnet.core.views import layout_of, root_of
from cellnet.core.writes import store, update
from cellnet.ops import _indexing


def getitem(record: Recorder, x: Tensor, index: Any) -> Tensor:
    """Return `x[index]`."""
    items = index if isinstance(index, tuple) else (index,)
    window = _Window.of(record, x, items)
    if window is None:
        return _indexing.getitem(x, index)
    picked = _indexing.getitem(window.cut(x), window.rest)
    if picked._base is None:
        return picked
    # Eager mode gives a view of `x`, so this is one too. Only its values move with the start.
    base = root_of(x)
    starts = [record.slices.view_from(base, each) for each in window.starts]
    view = _indexing.getitem(x, window.at(starts))
    store(view, picked)
    return view


def setitem(record: Recorder, x: Tensor, index: Any, value: Any) -> None:
    """Do `x[index] = value`."""
    items = index if isinstance(index, tuple) else (index,)
    if (window := _Window.of(record, x, items)) and not layout_of(x).repeats:
        part = window.cut(x)
        _indexing.setitem(part, window.rest, value)
        update(_pasted, x, part, window.starts, window.axes)
    else:
        _indexing.setitem(x, _counted(x, items, value), value)


# Slices such as `start : start + 4`.


class _Window(NamedTuple):
    """The slices of an index that begin at a tensor and have a fixed length.

    Attributes:
        axes: The axis and the length of each.
        places: Where each stands in the index.
        rest: The index into the window that they cut.
    """

    starts: list[Tensor]
    axes: tuple[tuple[int, int], ...]
    places: list[int]
    rest: tuple[Any, ...]

    @staticmethod
    def of(record: Recorder, x: Tensor, items: tuple[Any, ...]) -> _Window | None:
        """Find them, if they lie inside `x`. That becomes a condition of the graph."""
        places = [at for at, item in enumerate(items) if _has_tensor_bounds(item, x)]
        if not places or not all(map(_takes_one_axis_at_most, items)):
            return None
        takes = [item is not None and item is not ... for item in items]
        if sum(takes) > x.ndim:
            return None
        axes, rest = [], list(items)
        for at, item in enumerate(items):
            from_end = any(each is ... for each in items[:at])
            axis = x.ndim - sum(takes[at:]) if from_end else sum(takes[:at])
            if type(item) is int and not -x.shape[axis] <= item < x.shape[axis]:
                return None  # so that the error names the shape of `x`, not the window's
            if at in places:
                start, stop = item.start, item.stop
                length = record.slices.gap(start, stop) or 0
                if not (length > 0 and _lies_within(start, stop, length, x.shape[axis])):
                    return None
                axes.append((axis, length))
                rest[at] = slice(None, None, item.step)
        return _Window([items[at].start for at in places], tuple(axes), places, tuple(rest))

    def cut(self, x: Tensor) -> Tensor:
        """Copy the window out of `x`."""
        cut: Callable[..., Tensor] = _cut
        return cut(x, self.starts, self.axes)

    def at(self, starts: Sequence[int]) -> tuple[Any, ...]:
        """Return the whole index, with these numbers as its starts."""
        items = list(self.rest)
        for place, start, (_, length) in zip(self.places, starts, self.axes, strict=True):
            items[place] = slice(start, start + length, items[place].step)
        return tuple(items)


def _has_tensor_bounds(item: Any, x: Tensor) -> bool:
    return (
        type(item) is slice
        and all(_is_position(bound, x) for bound in (item.start, item.stop))
        and (item.step is None or (type(item.step) is int and item.step > 0))
    )


def _is_position(bound: Any, x: Tensor) -> bool:
    is_integer = isinstance(bound, Tensor) and bound.size == 1 and bound.dtype in dtypes.INTEGERS
    return is_integer and bound._spec.device is x._spec.device


def _takes_one_axis_at_most(item: Any) -> bool:
    if isinstance(item, Tensor):
        return not _indexing.is_mask(item)
    return item is None or item is ... or type(item) in (int, slice)


@op(name="getitem")
def _lies_within(start: Operand, stop: Operand, length: int, size: int) -> jax.Array:
    start, stop = start.astype(np.int64), stop.astype(np.int64)
    return (start >= 0) & (stop == start + length) & (stop <= size)  # type: ignore[no-any-return]


def _corner(x: jax.Array, starts: Sequence[jax.Array], axes: Any) -> list[Any]:
    given = {axis: start.reshape(()) for (axis, _), start in zip(axes, starts, strict=True)}
    return [jnp.asarray(given.get(axis, 0), np.int64) for axis in range(x.ndim)]


@op(name="getitem")
def _cut(x: Operand, starts: Sequence[Operand], axes: Any) -> jax.Array:
    sizes = [dict(axes).get(axis, size) for axis, size in enumerate(x.shape)]
    return jax.lax.dynamic_slice(x, _corner(x, starts, axes), sizes)


@op(name="setitem")
def _pasted(x: Operand, part: Operand, starts: Sequence[Operand], axes: Any) -> jax.Array:
    return jax.lax.dynamic_update_slice(x, part.astype(x.dtype), _corner(x, starts, axes))


# Masks.


def _counted(x: Tensor, items: tuple[Any, ...], value: Any) -> tuple[Any, ...]:
    """Replace a leading mask by its positions, if it has one mark for each row of `value`."""
    mask, *rest = items or (None,)
    if not (
        _indexing.is_mask(mask)
        and mask.ndim > 0
        and mask._spec.device is x._spec.device
        and mask.shape == x.shape[: mask.ndim]
        and all(item is ... or type(item) in (int, slice) for item in rest)
        and isinstance(value, Tensor | np.ndarray)
    ):
        return items
    axis = value.ndim - 1 - (x.ndim - mask.ndim - sum(type(item) is int for item in rest))
    count = value.shape[axis] if 0 <= axis < value.ndim else 1
    return (*_positions(mask, count), *rest) if count > 1 and mask.sum() == count else items


@op(name="setitem")
def _positions(mask: Operand, count: int) -> tuple[jax.Array, ...]:
    return jnp.nonzero(mask, size=count)
