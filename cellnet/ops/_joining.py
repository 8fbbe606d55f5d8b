"""Joining tensors, and cutting one into pieces. The pieces are views."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from numpy.lib.array_utils import normalize_axis_index

from cellnet.core.dispatch import Operand, as_option, op
from cellnet.core.parts import is_large
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.views import attach, layout_of, planned, unread
from cellnet.ops._promotion import promote

__all__ = [
    "cat",
    "chunk",
    "column_stack",
    "concat",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "row_stack",
    "split",
    "stack",
    "tensor_split",
    "unbind",
    "unstack",
    "vsplit",
    "vstack",
]

Sections = int | Sequence[int]
Cut = Callable[..., Sequence[Tensor]]

_MOST_PIECES = 32  # for one op, as XLA's time to compile it grows faster than their number
_FEW_PIECES = 4  # more are copied sooner by one op than one by one


def _joinable(tensors: Sequence[jax.Array]) -> Sequence[jax.Array]:
    if not isinstance(tensors, list):
        raise TypeError("needs a list or tuple of tensors, got a single one.")
    if not tensors:
        raise ValueError("needs at least one tensor.")
    return promote(*tensors)


@op
def concat(tensors: Sequence[Operand], axis: int = 0) -> jax.Array:
    """Join tensors along an axis that they have. Their other sizes must agree."""
    arrays = _joinable(tensors)
    axis = normalize_axis_index(axis, arrays[0].ndim)
    if len({(each.ndim, each.shape[:axis], each.shape[axis + 1 :]) for each in arrays}) > 1:
        shapes = ", ".join(dict.fromkeys(str(each.shape) for each in arrays))
        raise ValueError(f"shapes may differ only on axis {axis}, got {shapes}.")
    return jnp.concatenate(arrays, axis)


cat = concat


@op
def stack(tensors: Sequence[Operand], axis: int = 0) -> jax.Array:
    """Join tensors of one shape along a new axis."""
    arrays = _joinable(tensors)
    shapes = dict.fromkeys(str(each.shape) for each in arrays)
    if len(shapes) > 1:
        raise ValueError(f"needs tensors of one shape, got {', '.join(shapes)}.")
    return jnp.stack(arrays, axis)


@op
def hstack(tensors: Sequence[Operand]) -> jax.Array:
    """Join along axis 1, or vectors end to end."""
    return jnp.hstack(_joinable(tensors))


@op
def vstack(inputs: Sequence[Operand]) -> jax.Array:
    """Join along axis 0. A vector is one row."""
    return jnp.vstack(_joinable(inputs))


def row_stack(tensors: Sequence[Operand]) -> Tensor:
    """Join along axis 0. A vector is one row."""
    return vstack(tensors)


@op
def dstack(tensors: Sequence[Operand]) -> jax.Array:
    """Join along axis 2, after `atleast_3d`."""
    return jnp.dstack(_joinable(tensors))


@op
def column_stack(tensors: Sequence[Operand]) -> jax.Array:
    """Join along axis 1. A vector is one column."""
    return jnp.column_stack(_joinable(tensors))


def _pieces(cut: Cut, whole: Operand, *options: Any) -> tuple[Tensor, ...]:
    """Cut along the last option's axis into views.

    One op copies them all, and its gradient is one join. A few large ones wait to be read.
    """
    whole, options = as_tensor(whole), as_option(options)
    specs = planned(whole, cut, *options)
    waits = 0 < len(specs) <= _FEW_PIECES and is_large(specs[0].shape)
    pieces: Sequence[Any] = specs if waits else cut(whole, *options)
    layout = layout_of(whole)
    axis, strides = options[-1], list(layout.strides)
    step = strides.pop(axis) if cut is _unstack else strides[axis]
    starts: Iterable[int]
    if cut is _unstack:
        starts = itertools.count()
    elif cut is _tensor_split and isinstance(options[0], tuple):
        starts = [slice(at, None).indices(whole.shape[axis])[0] for at in (0, *options[0])]
    else:
        starts = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    parts = [
        layout.stepped(piece.shape, strides, start * step)
        for piece, start in zip(pieces, starts, strict=False)
    ]
    if waits:
        return tuple([unread(whole, part) for part in parts])
    return tuple([attach(piece, whole, part) for piece, part in zip(pieces, parts, strict=True)])


def _in_stages(
    cut: Callable[[Tensor], Sequence[Tensor]], whole: Tensor, size: Any, axis: Any
) -> tuple[Tensor, ...]:
    """Cut into pieces of `size`. If they are many, cut into groups first, which share a program."""
    length = _known_length(whole, axis)
    is_many = type(size) is int and 0 < size * _MOST_PIECES < length
    groups = split(whole, size * _MOST_PIECES, axis) if is_many else (whole,)
    return tuple(itertools.chain.from_iterable(map(cut, groups)))


def _known_length(whole: Tensor, axis: Any) -> int:
    """Return an axis's size, or 0 if `export` leaves it free or the op is to refuse the axis."""
    length = whole.shape[axis] if type(axis) is int and -whole.ndim <= axis < whole.ndim else 0
    return length if type(length) is int else 0


def _length(x: jax.Array, axis: int) -> int:
    return x.shape[normalize_axis_index(axis, x.ndim)]


def _positive(name: str, count: Any) -> int:
    if type(count) is not int:
        raise TypeError(f"{name} must be an int, got {count!r}.")
    if count < 1:
        raise ValueError(f"{name} must be positive, got {count}.")
    return count


def _cut_every(x: jax.Array, size: int, axis: int) -> Sequence[jax.Array]:
    return jnp.split(x, list(range(size, _length(x, axis), size)), axis)


def split(tensor: Operand, split_size_or_sections: Sections, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of one size, of which the last may be smaller, or of the listed sizes."""
    size = split_size_or_sections
    return _in_stages(lambda part: _pieces(_split, part, size, axis), as_tensor(tensor), size, axis)


@op
def _split(x: Operand, sizes: Sections, axis: int) -> Sequence[jax.Array]:
    if not isinstance(sizes, Sequence):
        return _cut_every(x, _positive("the size of a piece", sizes), axis)
    if sum(sizes) != _length(x, axis) or min(sizes, default=0) < 0:
        raise ValueError(f"sizes {sizes} do not add up to axis {axis} of shape {x.shape}.")
    return jnp.split(x, list(itertools.accumulate(sizes[:-1])), axis)


def chunk(input: Operand, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of size `ceil(length / chunks)`, of which there may be fewer than asked."""
    input = as_tensor(input)
    if type(chunks) is int and chunks > _MOST_PIECES and (length := _known_length(input, axis)):
        return split(input, -(-length // chunks), axis)
    return _pieces(_chunk, input, chunks, axis)


@op
def _chunk(x: Operand, chunks: int, axis: int) -> Sequence[jax.Array]:
    return _cut_every(x, max(-(-_length(x, axis) // _positive("chunks", chunks)), 1), axis)


def tensor_split(
    input: Operand, indices_or_sections: Sections, axis: int = 0
) -> tuple[Tensor, ...]:
    """Cut into that many pieces of nearly equal size, or before each of the listed positions."""
    return _pieces(_tensor_split, input, indices_or_sections, axis)


@op
def _tensor_split(x: Operand, sections: Sections, axis: int) -> Sequence[jax.Array]:
    before = (slice(None),) * normalize_axis_index(axis, x.ndim)
    if not isinstance(sections, Sequence):
        return jnp.array_split(x, _positive("the number of pieces", sections), axis)
    return [x[*before, slice(*ends)] for ends in itertools.pairwise((None, *sections, None))]


def hsplit(input: Operand, indices_or_sections: Sections) -> tuple[Tensor, ...]:
    """Apply `tensor_split` to axis 1, or to a vector's only axis."""
    return tensor_split(input, indices_or_sections, 1 if input.ndim > 1 else 0)


def vsplit(input: Operand, indices_or_sections: Sections) -> tuple[Tensor, ...]:
    """Apply `tensor_split` to axis 0."""
    return tensor_split(input, indices_or_sections, 0)


def dsplit(input: Operand, indices_or_sections: Sections) -> tuple[Tensor, ...]:
    """Apply `tensor_split` to axis 2."""
    return tensor_split(input, indices_or_sections, 2)


def unstack(input_x: Operand, axis: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `axis`, each without that axis."""
    return _in_stages(lambda part: _pieces(_unstack, part, axis), as_tensor(input_x), 1, axis)


@op
def _unstack(x: Operand, axis: int) -> Sequence[jax.Array]:
    return jnp.unstack(x, axis=axis) if _length(x, axis) else ()


def unbind(input: Operand, dim: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `dim`, each without that axis."""
    return unstack(input, dim)
