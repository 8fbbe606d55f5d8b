"""Changing a tensor's shape, or the order of its axes. Most results are views."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from cellnet.core.dispatch import Operand, as_option, op
from cellnet.core.parts import can_wait
from cellnet.core.strides import Layout, Shape
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.views import layout_of, release, unread, view

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_tensors",
    "broadcast_to",
    "expand",
    "expand_as",
    "expand_dims",
    "flatten",
    "moveaxis",
    "movedim",
    "permute",
    "ravel",
    "reshape",
    "squeeze",
    "swapaxes",
    "swapdims",
    "t",
    "transpose",
    "unflatten",
    "unsqueeze",
    "view_as",
]

Axes = int | Sequence[int]

_INTS = frozenset({int})


def reshape(input: Operand, shape: Sequence[int]) -> Tensor:
    """View the elements in another shape, in which one size may be -1.

    As in NumPy, the result is a copy if it merges axes that a view has parted or reordered.
    """
    input = as_tensor(input)
    is_plain = type(shape) is tuple and _INTS.issuperset(map(type, shape)) and can_wait(input)
    layout = _in_shape(layout_of(input), shape) if is_plain else None
    return view(input, _reshape, shape) if layout is None else unread(input, layout)


@functools.lru_cache(maxsize=4096)
def _in_shape(layout: Layout, sizes: Shape) -> Layout | None:
    """Reshape a layout without tracing the op, which is left to copy or to refuse."""
    try:
        return layout.reshaped(_completed(sizes, layout.shape))
    except ValueError:
        return None


@op
def _reshape(input: Operand, shape: Axes) -> jax.Array:
    sizes = (shape,) if isinstance(shape, int) else tuple(shape)
    return jnp.reshape(input, _completed(sizes, input.shape))


def _completed(sizes: Shape, old: Shape) -> Shape:
    """Return `sizes`, with -1 replaced so that they hold the elements of shape `old`."""
    count, unknown = math.prod(old), sizes.count(-1)
    known = math.prod(size for size in sizes if size != -1)
    fits = known > 0 and count % known == 0 if unknown else known == count
    if not fits or unknown > 1 or min(sizes, default=0) < -1:
        raise ValueError(f"the {count} elements of {old} do not make shape {sizes}.")
    return tuple([count // known if size == -1 else size for size in sizes])


def view_as(input: Operand, other: Operand) -> Tensor:
    """View the elements in the shape of `other`."""
    return reshape(input, other.shape)


def ravel(input: Operand) -> Tensor:
    """View the elements as a vector."""
    return flatten(input, start_dim=0)


def flatten(input: Operand, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`: by default, all but the batch axis.

    With `order="F"` the axes are reversed first. As in MindSpore, the default axes give a copy
    and others a view.
    """
    result = merge_axes(input, order, start_dim, end_dim)
    if (start_dim, end_dim) == (1, -1) and result.ndim > 1 and result._base is not None:
        release(result)
    return result


def merge_axes(input: Operand, order: str, start_dim: int, end_dim: int) -> Tensor:
    """Like `flatten`, but a view whenever `reshape` would give one."""
    if order not in ("C", "F"):
        raise ValueError(f"ops.flatten: order must be 'C' or 'F', got {order!r}.")
    input = as_tensor(input)
    input = input if order == "C" else reverse_axes(input)
    return view(input, _flatten, start_dim, end_dim)


@op
def _flatten(input: Operand, start_dim: int, end_dim: int) -> jax.Array:
    if input.ndim < 2:
        return jnp.ravel(input)
    start = normalize_axis_index(start_dim, input.ndim)
    end = normalize_axis_index(end_dim, input.ndim)
    if start > end:
        raise ValueError(f"start_dim {start_dim} comes after end_dim {end_dim}.")
    return jax.lax.collapse(input, start, end + 1)


def unflatten(input: Operand, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split the axis `dim` into several, of `sizes`."""
    shape = input.shape
    dim = normalize_axis_index(dim, len(shape), "ops.unflatten")
    return reshape(input, (*shape[:dim], *sizes, *shape[dim + 1 :]))


def squeeze(input: Operand, axis: Axes | None = None) -> Tensor:
    """Drop the axes of size one, or those of them that `axis` names."""
    return view(as_tensor(input), _squeeze, axis)


@op
def _squeeze(input: Operand, axis: Axes | None) -> jax.Array:
    named = normalize_axis_tuple(() if axis is None else axis, max(input.ndim, 1))
    axes = [at for at, size in enumerate(input.shape) if size == 1 and (at in named or not named)]
    return jnp.squeeze(input, axes)


def expand_dims(input_x: Operand, axis: int) -> Tensor:
    """Insert an axis of size one."""
    return view(as_tensor(input_x), _expand_dims, axis)


@op
def _expand_dims(input: Operand, axis: int) -> jax.Array:
    return jnp.expand_dims(input, axis)


def unsqueeze(input: Operand, dim: int) -> Tensor:
    """Insert an axis of size one."""
    return expand_dims(input, dim)


def transpose(input: Operand, dims: Sequence[int]) -> Tensor:
    """View the axes in the order `dims`."""
    dims = as_option(dims)
    return view(as_tensor(input), _transpose, dims, move=lambda layout, _: layout.permuted(dims))


@op
def _transpose(input: Operand, dims: Sequence[int]) -> jax.Array:
    if len(dims) != input.ndim:
        raise ValueError(f"needs an order for all {input.ndim} axes of {input.shape}, got {dims}.")
    return jnp.transpose(input, normalize_axis_tuple(dims, input.ndim))


def reverse_axes(input: Tensor) -> Tensor:
    """View the axes in reverse order."""
    if not can_wait(input):
        return transpose(input, tuple(reversed(range(input.ndim))))
    shape, strides, offset, detached = layout_of(input)
    return unread(input, Layout(shape[::-1], strides[::-1], offset, detached))


def permute(input: Operand, axis: Sequence[int]) -> Tensor:
    """View the axes in the order `axis`."""
    return transpose(input, axis)


def swapaxes(input: Operand, axis0: int, axis1: int) -> Tensor:
    """View the tensor with two axes exchanged."""
    return _reordered(as_tensor(input), _swapaxes, np.swapaxes, axis0, axis1)


def _reordered(input: Tensor, select: Callable[..., Tensor], twin: Any, *axes: Axes) -> Tensor:
    """View the result of an op that puts the axes in the order that NumPy's `twin` does."""
    axes = as_option(axes)

    def move(layout: Layout, shape: Shape) -> Layout:
        return layout.permuted(twin(np.empty(range(len(shape))), *axes).shape)

    return view(input, select, *axes, move=move)


@op
def _swapaxes(input: Operand, axis0: int, axis1: int) -> jax.Array:
    return jnp.swapaxes(input, *normalize_axis_tuple((axis0, axis1), input.ndim, None, True))


def swapdims(input: Operand, dim0: int, dim1: int) -> Tensor:
    """View the tensor with two axes exchanged."""
    return swapaxes(input, dim0, dim1)


def t(input: Operand) -> Tensor:
    """Transpose a matrix. A vector or scalar stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"ops.t: needs at most two axes, got shape {input.shape}.")
    return reverse_axes(as_tensor(input))


def moveaxis(x: Operand, source: Axes, destination: Axes) -> Tensor:
    """Move axes to new positions. The others keep their order."""
    return _reordered(as_tensor(x), _moveaxis, np.moveaxis, source, destination)


@op
def _moveaxis(x: Operand, source: Axes, destination: Axes) -> jax.Array:
    return jnp.moveaxis(x, source, destination)


movedim = moveaxis


def broadcast_to(input: Operand, shape: Sequence[int]) -> Tensor:
    """View repeated along axes of size one and new leading axes. A size of -1 keeps that axis."""
    return view(as_tensor(input), _broadcast_to, shape, move=Layout.broadcast)


@op
def _broadcast_to(input: Operand, shape: Sequence[int]) -> jax.Array:
    new = len(shape) - input.ndim
    if new < 0 or -1 in shape[:new]:
        raise ValueError(f"cannot broadcast shape {input.shape} to {shape}.")
    sizes = [input.shape[at - new] if size == -1 else size for at, size in enumerate(shape)]
    return jnp.broadcast_to(input, sizes)


def expand(input_x: Operand, size: Sequence[int]) -> Tensor:
    """Broadcast to `size`, in which -1 keeps an axis."""
    return broadcast_to(input_x, size)


def expand_as(input: Operand, other: Operand) -> Tensor:
    """Broadcast to the shape of `other`."""
    return broadcast_to(input, other.shape)


@op
def broadcast_tensors(*tensors: Operand) -> Sequence[jax.Array]:
    """Broadcast tensors to their common shape."""
    return jnp.broadcast_arrays(*tensors)


def atleast_1d(inputs: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """View a tensor, or each of several, with at least one axis."""
    return _at_least(inputs, 1)


def atleast_2d(inputs: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """View a tensor, or each of several, with at least two axes: `(n,)` becomes `(1, n)`."""
    return _at_least(inputs, 2)


def atleast_3d(inputs: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """View a tensor, or each of several, with at least three axes: `(n,)` becomes `(1, n, 1)`."""
    return _at_least(inputs, 3)


def _at_least(inputs: Tensor | Sequence[Tensor], rank: int) -> Tensor | tuple[Tensor, ...]:
    if isinstance(inputs, Tensor):
        return view(inputs, _with_rank, rank)
    return tuple(view(as_tensor(each), _with_rank, rank) for each in inputs)


@op
def _with_rank(input: Operand, rank: int) -> jax.Array:
    return (jnp.atleast_1d, jnp.atleast_2d, jnp.atleast_3d)[rank - 1](input)
