"""Looking up rows of a table."""

import jax
import jax.numpy as jnp
from jax import lax

from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import is_integer
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.writes import assign, detach
from cellnet.ops._normalization import capped
from cellnet.ops._operands import check_integers

__all__ = ["embedding"]


def checked_ids(name: str, ids: Operand, table: Tensor) -> Tensor:
    """Return `ids` if each names a row of `table`."""
    ids = ids if isinstance(ids, Tensor) else Tensor(ids, device=table.device)
    if table.ndim != 2:
        raise ValueError(f"{name}: the table must have shape (rows, size), got {table.shape}.")
    if not is_integer(ids.dtype):
        raise TypeError(f"{name}: needs integer ids, got {ids.dtype}. Convert them with astype.")
    require_range(ids, 0, table.shape[0], f"{name}: id")
    return ids  # type: ignore[no-any-return]


@op(name="embedding")
def rows_of(
    table: Operand,
    ids: Operand,
    max_norm: Operand | None = None,
    frozen_row: int | None = None,
    by_frequency: bool = False,
) -> jax.Array:
    """Take the rows `ids`, which `checked_ids` passed, shortened to at most `max_norm`."""
    ids = ids.astype(jnp.int32 if len(table) < 1 << 31 else jnp.int64)
    rows: jax.Array = table.at[ids].get(mode="fill", wrap_negative_indices=False)
    constant = lax.stop_gradient(rows)
    if by_frequency:
        counts = jnp.zeros(len(table), jnp.int32).at[ids].add(1)[ids, None]
        rows = constant + (rows - constant) / counts.astype(rows.dtype)
    if frozen_row is not None:
        if not -len(table) <= frozen_row < len(table):
            raise ValueError(f"padding_idx must name one of {len(table)} rows, got {frozen_row}.")
        rows = jnp.where(ids[..., None] == frozen_row % len(table), constant, rows)
    return rows if max_norm is None else capped(rows, max_norm, [-1]).astype(rows.dtype)


@op(name="embedding")
def _renormalized(table: Operand, ids: Operand, max_norm: Operand, power: float) -> jax.Array:
    rows = capped(table[ids], max_norm, [-1], power)
    return jnp.asarray(table.at[ids].set(rows.astype(table.dtype)))


def embedding(
    input: Operand,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Look up integer ids `(...)` in `(rows, size)`, giving `(..., size)`.

    Args:
        input: The ids. One that is out of range is an `IndexError`.
        weight: The table.
        padding_idx: A row that gets no gradient.
        max_norm: First shorten the rows that are used to this norm, in `weight` itself.
        norm_type: The order of that norm.
        scale_grad_by_freq: Divide a row's gradient by how often it is used.
    """
    weight = as_tensor(weight)
    ids = checked_ids("ops.embedding", input, weight)
    if max_norm is not None:
        assign(weight.data, _renormalized(detach(weight), ids, max_norm, norm_type))
    return rows_of(weight, ids, None, padding_idx, scale_grad_by_freq)


@op(name="EmbeddingLookup")
def rows_from(table: Operand, ids: Operand, offset: Operand) -> jax.Array:
    """Return the rows `ids - offset` of a slice of a table, and zeros for those that it lacks."""
    check_integers("input_indices", ids)
    rows = jnp.asarray(table).at[ids - offset]
    return rows.get(mode="fill", fill_value=0, wrap_negative_indices=False)
