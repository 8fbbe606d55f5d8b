"""The diagonals and triangles of matrices. An offset above zero means above the main diagonal."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cellnet.core import dtypes
from cellnet.core.devices import DeviceLike
from cellnet.core.dispatch import Operand, as_option, op
from cellnet.core.dtypes import DTypeLike
from cellnet.core.strides import Layout, Shape
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.views import view
from cellnet.ops._promotion import fitted, promote

__all__ = [
    "block_diag",
    "diag",
    "diag_embed",
    "diag_part",
    "diagflat",
    "diagonal",
    "diagonal_scatter",
    "fill_diagonal",
    "matrix_band_part",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
]


@op
def tril(input: Operand, diagonal: int = 0) -> jax.Array:
    """Zero what is above `diagonal`, in the last two axes."""
    return jnp.tril(input, diagonal)


@op
def triu(input: Operand, diagonal: int = 0) -> jax.Array:
    """Zero what is below `diagonal`, in the last two axes."""
    return jnp.triu(input, diagonal)


@op
def matrix_band_part(x: Operand, lower: int, upper: int) -> jax.Array:
    """Keep the main diagonal, `lower` below it and `upper` above. A negative count keeps all."""
    x = x if lower < 0 else jnp.triu(x, -lower)
    return jnp.asarray(x) if upper < 0 else jnp.tril(x, upper)


def tril_indices(
    row: int,
    col: int,
    offset: int = 0,
    *,
    dtype: DTypeLike = dtypes.int64,
    device: DeviceLike = None,
) -> Tensor:
    """Return the rows and columns of a lower triangle, as `(2, count)`."""
    return _triangle(np.tril_indices, row, col, offset, dtype, device)


def triu_indices(
    row: int,
    col: int,
    offset: int = 0,
    *,
    dtype: DTypeLike = dtypes.int64,
    device: DeviceLike = None,
) -> Tensor:
    """Return the rows and columns of an upper triangle, as `(2, count)`."""
    return _triangle(np.triu_indices, row, col, offset, dtype, device)


def _triangle(
    find: Callable[..., Any], row: int, col: int, offset: int, dtype: DTypeLike, device: DeviceLike
) -> Tensor:
    if min(row, col) < 0:
        raise ValueError(f"ops.{find.__name__}: sizes must not be negative, got {row} and {col}.")
    return Tensor(np.stack(find(row, offset, col)), dtype, device=device)


def diagonal(input: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """View a diagonal of the axes `dim1` and `dim2`, as the last axis."""
    offset, dim1, dim2 = as_option((offset, dim1, dim2))

    def move(layout: Layout, shape: Shape) -> Layout:
        strides = dict(enumerate(layout.strides))
        row, column = (strides.pop(dim % len(layout.shape)) for dim in (dim1, dim2))
        skip = offset * column if offset > 0 else -offset * row
        return layout.stepped(shape, (*strides.values(), row + column), skip)

    return view(as_tensor(input), _diagonal, offset, dim1, dim2, move=move)


@op
def _diagonal(x: Operand, offset: int, dim1: int, dim2: int) -> jax.Array:
    matrices = _matrices(x, dim1, dim2)
    return matrices[..., *_places(matrices, offset)]


def _matrices(x: jax.Array, dim1: int, dim2: int) -> jax.Array:
    return jnp.moveaxis(x, normalize_axis_tuple((dim1, dim2), x.ndim), (-2, -1))


def _places(matrices: jax.Array, offset: int) -> tuple[jax.Array, jax.Array]:
    row, column = max(-offset, 0), max(offset, 0)
    count = min(matrices.shape[-2] - row, matrices.shape[-1] - column)
    steps = jnp.arange(max(count, 0), dtype=np.int32)
    return row + steps, column + steps


def _put_diagonal(matrices: jax.Array, values: jax.Array, offset: int) -> jax.Array:
    places = matrices.at[..., *_places(matrices, offset)]
    return places.set(fitted(values, matrices), unique_indices=True)


@op
def diagonal_scatter(
    input: Operand, src: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> jax.Array:
    """Return a copy in which `src` replaces what `diagonal` would view."""
    matrices = _put_diagonal(_matrices(input, dim1, dim2), src, offset)
    return jnp.moveaxis(matrices, (-2, -1), (dim1, dim2))


@op
def fill_diagonal(input: Operand, fill_value: Operand, wrap: bool = False) -> jax.Array:
    """Return a copy with `fill_value` wherever all coordinates are equal.

    With `wrap`, the diagonal of a tall matrix starts again after each gap of one row.
    """
    if input.ndim < 2 or (input.ndim > 2 and len(set(input.shape)) > 1):
        raise ValueError(f"needs a matrix, or axes of one size, got shape {input.shape}.")
    first, *others = jnp.indices(input.shape, np.int32)
    first = first % (input.shape[1] + 1) if wrap else first
    return jnp.where((jnp.stack(others) == first).all(0), fitted(fill_value, input), input)


@op
def diag_embed(input: Operand, offset: int = 0, dim1: int = -2, dim2: int = -1) -> jax.Array:
    """Spread the last axis over a diagonal of two new axes, which go to `dim1` and `dim2`."""
    if not input.ndim:
        raise ValueError("needs at least one axis, got a scalar.")
    size = input.shape[-1] + abs(offset)
    matrices = _put_diagonal(jnp.zeros((*input.shape[:-1], size, size), input.dtype), input, offset)
    return jnp.moveaxis(matrices, (-2, -1), (dim1, dim2))


@op
def diagflat(input: Operand, offset: int = 0) -> jax.Array:
    """Return a matrix with all the elements on one diagonal."""
    return jnp.diagflat(input, offset)


@op
def diag(input: Operand) -> jax.Array:
    """Double the rank: `y[i, j, i, j] = input[i, j]`, and zero elsewhere."""
    if not input.ndim:
        raise ValueError("needs at least one axis, got a scalar.")
    return jnp.reshape(jnp.diagflat(input), input.shape * 2)


@op
def diag_part(input: Operand) -> jax.Array:
    """Undo `diag`: `y[i, j] = input[i, j, i, j]`."""
    half = input.shape[: input.ndim // 2]
    if not half or input.shape != half * 2:
        raise ValueError(f"needs a shape whose two halves are equal, got {input.shape}.")
    size = int(np.prod(half))
    return jnp.reshape(jnp.diagonal(input.reshape(size, size)), half)


@op
def block_diag(*inputs: Operand) -> jax.Array:
    """Lay matrices along the diagonal of a larger one. A vector is one row."""
    from jax.scipy import linalg

    return linalg.block_diag(*promote(*inputs))  # type: ignore[no-any-return]
