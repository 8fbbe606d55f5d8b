"""NumPy's indexing, for reading and writing.

Positions are operands rather than options, so that `x[i]` and `x[i : i + 32]` compile once for
every `i`. An index out of range is an error, never clamped.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import require_range
from cellnet.core.devices import to_host
from cellnet.core.dispatch import Operand, op
from cellnet.core.parts import can_wait
from cellnet.core.strides import Layout, fitted
from cellnet.core.tensor import Tensor, read
from cellnet.core.views import attach, layout_of, unread, write
from cellnet.core.writes import update
from cellnet.ops._joining import stack
from cellnet.ops._positions import by_element, marked_positions, narrowed

_ARRAY = "array"  # stands in `_Index.parts` for the next index array
_WHOLE = slice(None)
_SIMPLE = frozenset({int, slice})


class _Index(NamedTuple):
    """An index as a window, cut first, and what is then picked from it.

    Attributes:
        starts: Where the window begins on each axis in `axes`.
        arrays: The integer index arrays.
        axes: The axes on which the window is not everything, each with its length.
        parts: For the window: `None`, a step as `(step,)`, 0, a bool, `...` or `_ARRAY`.
    """

    starts: list[int]
    arrays: list[Tensor]
    axes: tuple[tuple[int, int], ...]
    parts: tuple[Any, ...]


def is_mask(item: Any) -> bool:
    """Whether an index's item is a Tensor of booleans."""
    return isinstance(item, Tensor) and item.dtype == dtypes.bool_


def _items(tensor: Tensor, index: Any) -> list[Any]:
    """List an index's items, with arrays as Tensors and an ellipsis followed by its slices."""
    items = list(index) if isinstance(index, tuple) else [index]
    if _SIMPLE.issuperset(map(type, items)) and len(items) <= len(tensor._spec.shape):
        return items
    items = [_item(tensor, item) for item in items]
    used = sum(
        item.ndim if is_mask(item) else not (item is None or item is ... or type(item) is bool)
        for item in items
    )
    if used > tensor.ndim:
        raise IndexError(f"Tensor: got {used} indices for shape {tensor.shape}.")
    dots = [at for at, item in enumerate(items) if item is ...]
    if len(dots) > 1:
        raise IndexError("Tensor: an index can have only one ellipsis.")
    if dots and used < tensor.ndim:  # one that stands for no axis still separates index arrays
        items[dots[0] : dots[0] + 1] = [_WHOLE] * (tensor.ndim - used)
    return items


def _item(tensor: Tensor, item: Any) -> Any:
    if item is None or item is ... or type(item) in (int, slice, bool):
        return item
    if isinstance(item, int | np.integer | np.bool_):
        return bool(item) if isinstance(item, np.bool_) else int(item)
    if isinstance(item, list | tuple | range | np.ndarray | jax.Array):
        empty = isinstance(item, Sequence) and not item
        item = Tensor(item, dtypes.int64 if empty else None, device=tensor.device)
    if not isinstance(item, Tensor) or item.dtype in dtypes.DIFFERENTIABLE:
        got = item.dtype if isinstance(item, Tensor) else type(item).__name__
        raise IndexError(f"Tensor: an index needs integers, slices or booleans, got {got}.")
    return item


def _check_mask(tensor: Tensor, mask: Tensor, axis: int) -> None:
    if mask.shape != tensor.shape[axis : axis + mask.ndim]:
        raise IndexError(
            f"Tensor: a mask of shape {mask.shape} does not fit {tensor.shape} at axis {axis}."
        )


def _parse(tensor: Tensor, items: list[Any]) -> _Index:
    starts, arrays, axes, parts = list[int](), list[Tensor](), [], list[Any]()
    shape, axis = tensor.shape, 0
    for item in items:
        if item is None or item is ... or type(item) is bool:
            parts.append(item)
            continue
        if type(item) is slice and _is_whole(item):
            parts.append((1,))
        elif type(item) is slice:
            picked = range(*item.indices(shape[axis]))
            first, last = sorted((picked[0], picked[-1])) if picked else (0, -1)
            if last + 1 - first != shape[axis]:
                starts.append(first)
                axes.append((axis, last + 1 - first))
            parts.append((picked.step,))
        elif type(item) is int:
            if not -shape[axis] <= item < shape[axis]:
                raise IndexError(
                    f"Tensor: index {item} is out of range for axis {axis} of {shape}."
                )
            starts.append(item % shape[axis])
            axes.append((axis, 1))
            parts.append(0)
        elif is_mask(item):
            _check_mask(tensor, item, axis)
            marked = to_host(read(item, "a boolean index, which ops.where may replace"))
            arrays += [Tensor(each, device=tensor.device) for each in marked_positions(marked)]
            parts += [_ARRAY] * item.ndim or [bool(marked)]
            axis += item.ndim - 1
        else:
            require_range(item, -shape[axis], shape[axis], f"Tensor: on axis {axis}, index")
            arrays.append(item)
            parts.append(_ARRAY)
        axis += 1
    return _Index(starts, arrays, tuple(axes), tuple(parts))


def _located(tensor: Tensor, items: list[Any]) -> Layout | None:
    """Return where the picked elements lie, if the index is a valid one that gives a view."""
    shape, steps, offset, detached = layout_of(tensor)
    sizes, strides, axis = list(shape), list(steps), 0
    for item in items:
        if type(item) is int and -sizes[axis] <= item < sizes[axis]:
            offset += item % sizes.pop(axis) * strides.pop(axis)
        elif item is None:
            sizes.insert(axis, 1)
            strides.insert(axis, 0)
            axis += 1
        elif type(item) is slice:
            if not _is_whole(item):
                picked = range(*item.indices(sizes[axis]))
                if picked.step < 0:
                    return None
                offset += picked.start * strides[axis]
                sizes[axis] = len(picked)
                strides[axis] *= 0 if len(picked) == 1 else picked.step
            axis += 1
        elif item is not ...:
            return None
    return Layout(tuple(sizes), tuple(strides), offset, detached)


def _is_whole(item: slice) -> bool:
    """Whether it is `:`, which needs no size: `export` may leave that free."""
    return item.start is item.stop is item.step is None


def _corner(x: jax.Array, starts: Sequence[jax.Array], axes: Any) -> list[Any]:
    corner: list[Any] = [np.int32(0)] * x.ndim
    for (axis, _), start in zip(axes, starts, strict=True):
        corner[axis] = start.astype(np.int32)
    return corner


def _window(x: jax.Array, starts: Sequence[jax.Array], axes: Any) -> jax.Array:
    if not axes:
        return x
    sizes = [dict(axes).get(axis, size) for axis, size in enumerate(x.shape)]
    return jax.lax.dynamic_slice(x, _corner(x, starts, axes), sizes, allow_negative_indices=False)


def _within(window: jax.Array, arrays: Sequence[jax.Array], parts: Any) -> tuple[jax.Array, Any]:
    """Return the window with the axes that the index adds, and the JAX index into that.

    JAX misplaces the axis of a lone boolean, so that becomes an array of one position or none.
    """
    rest, index, axis = iter(arrays), list[Any](), 0
    for part in parts:
        if part is None or type(part) is bool:
            window = jnp.expand_dims(window, axis)
            index.append(_WHOLE if part is None else np.zeros(int(part), np.int32))
        elif part == _ARRAY:
            index.append(narrowed(next(rest), window))
        else:
            index.append(slice(None, None, *part) if type(part) is tuple else part)
        axis += part is not ...
    shapes = [item.shape for item in index if hasattr(item, "shape")]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast together.") from None
    return window, tuple(index)


@op(name="getitem")
def _pick(
    x: Operand, starts: Sequence[Operand], arrays: Sequence[Operand], axes: Any, parts: Any
) -> jax.Array:
    window, index = _within(_window(x, starts, axes), arrays, parts)
    return window[index]


@op(name="setitem")
def _put(
    x: Operand,
    value: Operand,
    starts: Sequence[Operand],
    arrays: Sequence[Operand],
    axes: Any,
    parts: Any,
    accumulate: bool,
) -> jax.Array:
    old = _window(x, starts, axes)
    window, index = _within(old, arrays, parts)
    value = fitted(value, jax.eval_shape(lambda: window[index]).shape).astype(x.dtype)
    places = window.at[by_element(index, window)]
    window = (places.add(value) if accumulate else places.set(value)).reshape(old.shape)
    if not axes:
        return window
    return jax.lax.dynamic_update_slice(
        x, window, _corner(x, starts, axes), allow_negative_indices=False
    )


@op(name="setitem")
def _fill(x: Operand, value: Operand) -> jax.Array:
    return fitted(value, x.shape).astype(x.dtype)


@op(name="setitem")
def _fill_masked(x: Operand, value: Operand, mask: Operand, axis: int) -> jax.Array:
    trailing = x.shape[axis + mask.ndim :]
    mask = mask.reshape(mask.shape + (1,) * len(trailing))
    return jnp.where(mask, fitted(value, trailing).astype(x.dtype), x)


def getitem(tensor: Tensor, index: Any) -> Tensor:
    """Return `tensor[index]`: a view, unless the index has arrays, booleans or a negative step."""
    items = _items(tensor, index)
    layout = _located(tensor, items)
    if layout is not None and can_wait(tensor):
        return unread(tensor, layout)
    return attach(_picked(tensor, _parse(tensor, items)), tensor, layout)


def _picked(tensor: Tensor, index: _Index) -> Tensor:
    pick: Callable[..., Tensor] = _pick
    return pick(tensor, *index)


def setitem(tensor: Tensor, index: Any, value: Operand, *, accumulate: bool = False) -> None:
    """Do `tensor[index] = value`. The value broadcasts, and takes the tensor's dtype.

    With `accumulate` it is added instead, once for each time that a position occurs.
    """
    if isinstance(value, list | tuple) and any(isinstance(each, Tensor) for each in value):
        value = stack(value)
    elif isinstance(value, list | tuple | np.ndarray):
        value = Tensor(value, tensor.dtype, device=tensor.device)
    if index is ... and not accumulate and tensor._base is None:
        update(_fill, tensor, value)
        return
    items = _items(tensor, index)
    part = None if accumulate else _located(tensor, items)
    # By its layout, a view need not be read, and a slice with steps needs no scatter.
    by_layout = can_wait(tensor) or tensor._base is not None or any(map(_has_step, items))
    if by_layout and part is not None and not part.repeats and 0 not in part.shape:
        write(tensor, part, value)
    elif accumulate or not _write_under_mask(tensor, items, value):
        update(_put, tensor, value, *_parse(tensor, items), accumulate)


def _has_step(item: Any) -> bool:
    return type(item) is slice and item.step not in (None, 1)


def _write_under_mask(tensor: Tensor, items: list[Any], value: Operand) -> bool:
    """Do a write without counting its mask's marks, so that a graph can, or else return false.

    That needs one mask among ints and slices, and the same value for each marked place.
    """
    items = [item for item in items if item is not ...]
    others = [at for at, item in enumerate(items) if type(item) not in (int, slice)]
    if len(others) != 1 or not is_mask(mask := items[at := others[0]]):
        return False
    before, after, shape = items[:at], items[at + 1 :], np.shape(value)
    trailing = tensor.ndim - at - mask.ndim - sum(type(item) is int for item in after)
    if any(size != 1 for size in shape[: max(len(shape) - trailing, 0)]):
        return False
    _check_mask(tensor, mask, at)
    axis = sum(type(item) is slice for item in before)
    if all(item == _WHOLE for item in (*before, *after)):
        update(_fill_masked, tensor, value, mask, axis)
    else:
        around = _parse(tensor, [*before, *[_WHOLE] * mask.ndim, *after])
        filled = _fill_masked(_picked(tensor, around), value, mask, axis)
        update(_put, tensor, filled, *around, False)
    return True
