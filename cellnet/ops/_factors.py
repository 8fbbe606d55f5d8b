"""Least squares, and factorizations in the packed forms of LAPACK."""

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.kernels.layout import widened
from cellnet.ops._decompositions import _matrices
from cellnet.ops._operands import check_integers, check_shape
from cellnet.ops._promotion import floats

__all__ = [
    "cholesky_inverse",
    "geqrf",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "lu_unpack",
    "matrix_rank",
    "orgqr",
]


@op
def lstsq(input: Operand, A: Operand) -> jax.Array:
    """Return the shortest `(n, k)` matrix `y` that minimizes `norm(input @ y - A)`."""
    check_shape("input", input, "m", "n")
    check_shape("A", A, len(input), "k")
    a, b = floats(input, A)
    return jnp.asarray(jnp.linalg.lstsq(widened(a), widened(b))[0], a.dtype)


@op
def cholesky_inverse(input_x: Operand, upper: bool = False) -> jax.Array:
    """Invert the matrix whose Cholesky factor is `input_x`."""
    factor = _matrices(input_x)
    identity = jnp.broadcast_to(jnp.eye(factor.shape[-1], dtype=factor.dtype), factor.shape)
    return jax.scipy.linalg.cho_solve((factor, not upper), identity)


@op
def geqrf(input: Operand) -> tuple[jax.Array, jax.Array]:
    """Return `qr`'s `R` with the reflectors that make `Q` below its diagonal, and their factors."""
    packed, factors = jnp.linalg.qr(_matrices(input, square=False), "raw")
    return packed.mT, factors


@op
def orgqr(input: Operand, input2: Operand) -> jax.Array:
    """Make `Q` from the two results of `geqrf`."""
    packed, factors = floats(input, input2)
    return jax.lax.linalg.householder_product(_matrices(packed, square=False), factors)


@op
def matrix_rank(A: Operand, *, rtol: Operand | None = None) -> jax.Array:
    """Count the singular values above `rtol` times the largest, by default as `pinv` does."""
    x = _matrices(A, square=False)
    values = jnp.linalg.svdvals(x)
    rtol = max(x.shape[-2:]) * np.finfo(x.dtype).eps if rtol is None else rtol
    return jnp.sum(values > rtol * values[..., :1], -1, jnp.int64)


@op
def lu_factor(A: Operand) -> tuple[jax.Array, jax.Array]:
    """Return the LU factorization in the form that `lu_unpack` takes."""
    data, swaps, _ = jax.lax.linalg.lu(_matrices(A, square=False))
    return data, swaps + 1


def _checked_pivots(owner: str, data: Operand, pivots: Operand) -> tuple[Tensor, Tensor]:
    data = as_tensor(data)
    pivots = as_tensor(pivots, data.device)
    if data.ndim < 2 or pivots.shape != (*data.shape[:-2], min(data.shape[-2:])):
        raise ValueError(
            f"{owner}: needs shapes (..., m, n) and (..., min(m, n)), got {data.shape} and"
            f" {pivots.shape}."
        )
    require_range(pivots, 1, data.shape[-2] + 1, f"{owner}: pivot", error=ValueError)
    return data, pivots


def _swaps(pivots: jax.Array) -> jax.Array:
    check_integers("LU_pivots", pivots)
    return pivots.astype(jnp.int32) - 1


def lu_solve(b: Operand, LU_data: Operand, LU_pivots: Operand) -> Tensor:
    """Solve `A @ x = b`, given `A` in the form that `lu_unpack` takes."""
    return _lu_solve(b, *_checked_pivots("ops.lu_solve", LU_data, LU_pivots))


@op
def _lu_solve(b: Operand, data: Operand, pivots: Operand) -> jax.Array:
    b, data = floats(b, data)
    factors = _matrices(widened(data)), _swaps(pivots)
    solve = jnp.vectorize(
        lambda lu, swaps, b: jax.scipy.linalg.lu_solve((lu, swaps), b),
        signature="(n,n),(n),(n,k)->(n,k)",
    )
    return jnp.asarray(solve(*factors, widened(b)), b.dtype)


def lu_unpack(
    LU_data: Operand, LU_pivots: Operand, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor | None, ...]:
    """Return `(P, L, U)` with `A = P @ L @ U`.

    Args:
        LU_data: `U`, and below its diagonal `L`, whose own diagonal is ones.
        LU_pivots: The row that each row was exchanged with in turn, counting from 1.
        unpack_data: Without it, `L` and `U` are `None`.
        unpack_pivots: Without it, `P` is `None`.
    """
    order, *triangles = _lu_unpack(*_checked_pivots("ops.lu_unpack", LU_data, LU_pivots))
    return order if unpack_pivots else None, *(triangles if unpack_data else (None, None))


@op
def _lu_unpack(data: Operand, pivots: Operand) -> tuple[jax.Array, ...]:
    rows, rank = data.shape[-2], pivots.shape[-1]
    order = jax.lax.linalg.lu_pivots_to_permutation(_swaps(pivots), rows)
    permutation = order[..., None, :] == jnp.arange(rows, dtype=order.dtype)[:, None]
    lower = jnp.tril(data[..., :rank], -1) + jnp.eye(rows, rank, dtype=data.dtype)
    return permutation.astype(data.dtype), lower, jnp.triu(data[..., :rank, :])


@op
def ridge_lstsq(matrix: Operand, rhs: Operand, l2: Operand) -> jax.Array:
    """Return the shortest `y` that minimizes `norm(matrix @ y - rhs) ** 2 + l2 * norm(y) ** 2`."""
    a, b = floats(matrix, rhs)
    *batch, rows, columns = _matrices(a, square=False).shape
    check_shape("rhs", b, *batch, rows, "k")
    penalty = jnp.sqrt(l2.reshape(())).astype(a.dtype) * jnp.eye(columns, dtype=a.dtype)
    both = jnp.concatenate([a, jnp.broadcast_to(penalty, (*batch, columns, columns))], -2)
    return jnp.matmul(jnp.linalg.pinv(both)[..., :rows], b)
