"""Reading elements at the positions that a tensor holds. One out of range is an `IndexError`."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from numpy.lib.array_utils import normalize_axis_index

from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, as_option, op
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops._positions import (
    along_axis,
    checked_index,
    checked_points,
    coordinates,
    integers,
    narrowed,
)
from cellnet.ops._promotion import promote
from cellnet.ops._shape import ravel

__all__ = [
    "gather",
    "gather_d",
    "gather_elements",
    "gather_nd",
    "index_select",
    "take",
    "take_along_dim",
    "unravel_index",
]


def gather(input_params: Operand, input_indices: Operand, axis: int, batch_dims: int = 0) -> Tensor:
    """Pick whole slices along `axis`, whose place in the shape the indices' shape takes.

    Args:
        input_params: The tensor to pick from.
        input_indices: Positions on `axis`, in any shape.
        axis: The axis that they index.
        batch_dims: How many leading axes the two share; each entry then has its own indices.
    """
    params = as_tensor(input_params)
    indices = checked_index("ops.gather", input_indices, params, axis)
    return _gather(params, indices, axis, batch_dims)


@op
def _gather(x: Operand, index: Operand, axis: int, batch_dims: int) -> jax.Array:
    axis = normalize_axis_index(axis, x.ndim)
    batch = batch_dims + index.ndim if batch_dims < 0 else batch_dims
    if not 0 <= batch <= axis or x.shape[:batch] != index.shape[:batch]:
        raise ValueError(
            f"batch_dims must count axes before axis {axis} that shapes {x.shape} and"
            f" {index.shape} share, got {batch_dims}."
        )

    def pick(x: jax.Array, index: jax.Array) -> jax.Array:
        return x[*[slice(None)] * (axis - batch), index]

    for _ in range(batch):
        pick = jax.vmap(pick)
    return pick(x, narrowed(index, x))


def index_select(input: Operand, axis: int, index: Operand) -> Tensor:
    """Pick the slices along `axis` that the vector `index` lists."""
    input = as_tensor(input)
    index = checked_index("ops.index_select", index, input, axis)
    if index.ndim > 1:
        raise ValueError(f"ops.index_select: index must be a vector, got shape {index.shape}.")
    return _gather(input, index if index.ndim else ravel(index), axis, 0)


def take(input: Operand, index: Operand, axis: int | None = None, mode: str = "raise") -> Tensor:
    """Pick elements of the flattened tensor, or slices along `axis`.

    Args:
        input: The tensor to pick from.
        index: Positions, in any shape. Negative ones count back from the end.
        axis: The axis that they index, if not the flattened tensor.
        mode: What a position out of range does: `"raise"`, `"wrap"` around, or `"clip"`.
    """
    input, axis = (ravel(input), 0) if axis is None else (as_tensor(input), axis)
    if mode != "raise":
        size = input.shape[normalize_axis_index(axis, input.ndim, "ops.take")]
        index = _into_range(integers("ops.take", index, input), size, mode)
    return _gather(input, checked_index("ops.take", index, input, axis), axis, 0)


@op(name="take")
def _into_range(index: Operand, size: int, mode: str) -> jax.Array:
    if mode not in ("wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', got {mode!r}.")
    index = index.astype(jnp.int64)
    return jnp.mod(index, size) if mode == "wrap" else jnp.clip(index, -size, size - 1)


def gather_elements(input: Operand, dim: int, index: Operand) -> Tensor:
    """Pick one element for each of `index`: with `dim=1`, `y[i, j] = input[i, index[i, j]]`."""
    input = as_tensor(input)
    return _gather_elements(input, dim, checked_index("ops.gather_elements", index, input, dim))


@op
def _gather_elements(x: Operand, dim: int, index: Operand) -> jax.Array:
    places = x.ravel().at[along_axis(index, x, dim)]
    return places.get(mode="promise_in_bounds", wrap_negative_indices=False)  # type: ignore[no-any-return]


def gather_d(x: Operand, dim: int, index: Operand) -> Tensor:
    """See `gather_elements`."""
    return gather_elements(x, dim, index)


def take_along_dim(input: Operand, indices: Operand, dim: int | None = None) -> Tensor:
    """Like `gather_elements`, but the other axes broadcast. Without `dim`, both are flattened."""
    if dim is None:
        return ravel(take(input, indices))
    input = as_tensor(input)
    return _take_along_dim(input, checked_index("ops.take_along_dim", indices, input, dim), dim)


@op
def _take_along_dim(x: Operand, index: Operand, dim: int) -> jax.Array:
    return jnp.take_along_axis(x, narrowed(index, x), dim, mode="promise_in_bounds")


def choose(input: Tensor, choices: Operand, mode: str = "clip") -> Tensor:
    """Take each element from the one of `choices` that `input` numbers. All broadcast.

    A number out of range is clipped, or with `mode` can `"wrap"` around or `"raise"`.
    """
    if mode == "raise":
        require_range(input, 0, len(choices), "Tensor.choose: index")
    return _choose(input, list(choices), "clip" if mode == "raise" else mode)


@op
def _choose(index: Operand, choices: Sequence[Operand], mode: str) -> jax.Array:
    return jnp.choose(index, promote(*choices), mode=mode)


def gather_nd(input_x: Operand, indices: Operand) -> Tensor:
    """Pick by coordinates: `y[i] = input_x[indices[i, 0], ..., indices[i, k - 1]]`."""
    input_x = as_tensor(input_x)
    return _gather_nd(input_x, checked_points("ops.gather_nd", indices, input_x))


@op
def _gather_nd(x: Operand, points: Operand) -> jax.Array:
    shape = points.shape[:-1] + x.shape[points.shape[-1] :]
    return jnp.broadcast_to(x[coordinates(points, x)], shape)


def unravel_index(indices: Operand, shape: Sequence[int]) -> tuple[Tensor, ...]:
    """Turn positions in a flattened tensor of `shape` into one coordinate tensor for each axis."""
    indices, shape = as_tensor(indices), as_option(shape)
    indices = integers("ops.unravel_index", indices, indices)
    require_range(indices, 0, math.prod(shape), "ops.unravel_index: index")
    return _unravel_index(indices, shape)


@op
def _unravel_index(indices: Operand, shape: Sequence[int]) -> Sequence[jax.Array]:
    return jnp.unravel_index(indices, shape)
