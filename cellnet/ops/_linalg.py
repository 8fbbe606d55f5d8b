"""Products of vectors, matrices and tensors."""

import string
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.kernels.reduction import total
from cellnet.ops._axes import as_axes, as_axis, over
from cellnet.ops._promotion import accumulable, floating, promote

__all__ = [
    "addbmm",
    "addmm",
    "addmv",
    "addr",
    "adjoint",
    "baddbmm",
    "batch_dot",
    "bmm",
    "corrcoef",
    "cov",
    "cross",
    "dot",
    "einsum",
    "ger",
    "inner",
    "kron",
    "matmul",
    "mm",
    "mv",
    "outer",
    "tensor_dot",
    "tensordot",
    "trace",
    "vander",
    "vecdot",
]


@op
def matmul(input: Operand, other: Operand) -> jax.Array:
    """Return `input @ other`, broadcasting over the leading axes."""
    return _product(input, other)


def _product(a: jax.Array, b: jax.Array, ranks: tuple[int, int] | None = None) -> jax.Array:
    if ranks and (a.ndim, b.ndim) != ranks:
        raise ValueError(
            f"needs {ranks[0]} and {ranks[1]} axes, got shapes {a.shape} and {b.shape}."
        )
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"cannot multiply shapes {a.shape} and {b.shape}.")
    return jnp.matmul(*promote(a, b))


@op
def mm(input: Operand, mat2: Operand) -> jax.Array:
    """Multiply `(n, k)` by `(k, m)`."""
    return _product(input, mat2, (2, 2))


@op
def mv(mat: Operand, vec: Operand) -> jax.Array:
    """Multiply `(n, k)` by `(k,)`."""
    return _product(mat, vec, (2, 1))


@op
def bmm(input_x: Operand, mat2: Operand) -> jax.Array:
    """Multiply `(..., n, k)` by `(..., k, m)`."""
    return _product(input_x, mat2, (max(input_x.ndim, 2), max(mat2.ndim, 2)))


@op
def dot(input: Operand, other: Operand) -> jax.Array:
    """Sum over the last axis of `input` and the last but one, or only, axis of `other`."""
    a, b = promote(input, other)
    return jnp.tensordot(a, b, (-1, -min(b.ndim, 2))) if a.ndim and b.ndim else a * b


@op
def inner(input: Operand, other: Operand) -> jax.Array:
    """Sum over the last axis of both."""
    return jnp.inner(*promote(input, other))


@op
def outer(input: Operand, vec2: Operand) -> jax.Array:
    """Map `(n,)` and `(m,)` to the `(n, m)` products."""
    return _outer(input, vec2)


@op
def kron(input: Operand, other: Operand) -> jax.Array:
    """Return the Kronecker product."""
    return jnp.kron(*promote(input, other))


def _outer(a: jax.Array, b: jax.Array) -> jax.Array:
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"needs two vectors, got shapes {a.shape} and {b.shape}.")
    return jnp.multiply(*promote(a[:, None], b))


@op
def vecdot(x: Operand, y: Operand, *, axis: int = -1) -> jax.Array:
    """Return the sum of `conj(x) * y` along `axis`."""
    x, y = promote(x, y)
    return over(total, x.conj() * y, axis, False).astype(x.dtype)


@op
def tensor_dot(x1: Operand, x2: Operand, axes: int | Sequence[Any]) -> jax.Array:
    """Sum over the last `axes` of `x1` and the first of `x2`, or over a pair of lists of axes."""
    x1, x2 = promote(x1, x2)
    return jnp.tensordot(x1, x2, axes)


@op
def batch_dot(x1: Operand, x2: Operand, axes: int | Sequence[int] | None = None) -> jax.Array:
    """For each item of a batch, sum over one axis of each; by default, as `dot` does."""
    if axes is None:
        axes = (x1.ndim - 1, max(x2.ndim - 2, 1))
    first, second = (axes, axes) if isinstance(axes, int) else axes
    first, second = as_axis(first, x1.ndim), as_axis(second, x2.ndim)
    if not first or not second:
        raise ValueError(f"axes must not include the batch axis, got {axes}.")
    x1, x2 = promote(x1, x2)
    result = jax.lax.dot_general(x1, x2, (((first,), (second,)), ((0,), (0,))))
    return result[:, None] if result.ndim == 1 else result


def einsum(equation: Any, *operands: Any) -> Tensor:
    """Sum products in Einstein's notation, as in `einsum("ij,jk->ik", a, b)`.

    The axes may also be numbered: `einsum(a, [0, 1], b, [1, 2], [0, 2])`.
    """
    if not isinstance(equation, str):
        tensors, labels = (equation, *operands[1::2]), operands[::2]
        output = tensors[len(labels) :]
        equation = "->".join([",".join(map(_letters, labels)), *map(_letters, output)])
        operands = tensors[: len(labels)]
    elif len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    return _einsum(equation, operands)


def _letters(labels: Sequence[Any]) -> str:
    if not all(each is ... or each in range(52) for each in labels):
        raise ValueError(f"ops.einsum: labels must be ... or from 0 to 51, got {labels}.")
    return "".join(
        "..." if each is ... else string.ascii_letters.swapcase()[each] for each in labels
    )


@op
def _einsum(equation: str, operands: Sequence[Operand]) -> jax.Array:
    return jnp.einsum(equation, *promote(*operands))


@op
def addmm(
    input: Operand, mat1: Operand, mat2: Operand, *, beta: Operand = 1, alpha: Operand = 1
) -> jax.Array:
    """Return `beta * input + alpha * mm(mat1, mat2)`."""
    return _blend(beta, input, alpha, _product(mat1, mat2, (2, 2)))


@op
def addmv(
    input: Operand, mat: Operand, vec: Operand, *, beta: Operand = 1, alpha: Operand = 1
) -> jax.Array:
    """Return `beta * input + alpha * mv(mat, vec)`."""
    return _blend(beta, input, alpha, _product(mat, vec, (2, 1)))


@op
def addr(
    x: Operand, vec1: Operand, vec2: Operand, beta: Operand = 1, alpha: Operand = 1
) -> jax.Array:
    """Return `beta * x + alpha * outer(vec1, vec2)`."""
    return _blend(beta, x, alpha, _outer(vec1, vec2))


@op
def baddbmm(
    input: Operand, batch1: Operand, batch2: Operand, beta: Operand = 1, alpha: Operand = 1
) -> jax.Array:
    """Return `beta * input + alpha * bmm(batch1, batch2)`."""
    return _blend(beta, input, alpha, _stacked_product(batch1, batch2))


@op
def addbmm(
    input: Operand, batch1: Operand, batch2: Operand, *, beta: Operand = 1, alpha: Operand = 1
) -> jax.Array:
    """Return `beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    products = _stacked_product(batch1, batch2)
    return _blend(beta, input, alpha, products.sum(0, products.dtype))


def _stacked_product(a: jax.Array, b: jax.Array) -> jax.Array:
    rank = max(a.ndim, 2)  # as in MindSpore, plain matrices and deeper stacks pass too
    return _product(a, b, (rank, rank))


def _blend(beta: Any, x: jax.Array, alpha: Any, product: jax.Array) -> jax.Array:
    """With `beta` zero, `x` counts for nothing even if it holds NaN."""
    beta, x, alpha, product = promote(jnp.asarray(beta), x, jnp.asarray(alpha), product)
    return jnp.add(beta * jnp.where((beta == 0) & ~jnp.isfinite(x), 0, x), alpha * product)


@op
def cross(input: Operand, other: Operand, dim: int | None = None) -> jax.Array:
    """Return the cross product along `dim`, by default the first axis of size 3."""
    a, b = jnp.broadcast_arrays(*promote(input, other))
    fitting = [axis for axis in as_axes(dim, a.ndim) if a.shape[axis] == 3]
    if not fitting:
        raise ValueError(f"needs an axis of size 3, got shape {a.shape} and dim={dim}.")
    return jnp.cross(a, b, axis=fitting[0])


@op
def trace(input: Operand) -> jax.Array:
    """Sum a matrix's diagonal."""
    if input.ndim != 2:
        raise ValueError(f"needs a matrix, got shape {input.shape}.")
    return jnp.trace(input).astype(input.dtype)


@op(name="trace")
def diagonal_sum(
    input: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None
) -> jax.Array:
    """Sum a diagonal of two axes. Integers are summed as int64."""
    x = accumulable(input, dtype)
    return jnp.trace(x, offset, axis1, axis2).astype(x.dtype)


@op
def cov(
    input: Operand,
    *,
    correction: int = 1,
    fweights: Operand | None = None,
    aweights: Operand | None = None,
) -> jax.Array:
    """Return the covariances of the rows of `(variables, observations)`.

    `fweights` says how often each observation occurred, and `aweights` how much it matters.
    """
    x = floating(input)
    return jnp.cov(x, ddof=correction, fweights=fweights, aweights=aweights).astype(x.dtype)


@op
def corrcoef(input: Operand) -> jax.Array:
    """Return the correlations of the rows of `(variables, observations)`."""
    return jnp.corrcoef(floating(input))


def _adjoint(x: Operand) -> jax.Array:
    """Return the complex conjugate, with the last two axes exchanged."""
    return jnp.conj(jnp.matrix_transpose(x))


adjoint = op(_adjoint)


@op
def vander(x: Operand, N: int | None = None) -> jax.Array:
    """Map `(n,)` to `(n, N)` falling powers, the last being zero. Integers become int64."""
    x = accumulable(x, None)
    return jnp.vander(x, N).astype(x.dtype)


@op(name="MatMul")
def transposed_matmul(
    a: Operand, b: Operand, transpose_a: bool, transpose_b: bool, batched: bool
) -> jax.Array:
    """Multiply matrices, or if `batched` stacks of them, of which either may be transposed."""
    if min(a.ndim, b.ndim) < 2 or (not batched and max(a.ndim, b.ndim) > 2):
        needed = "at least 2" if batched else "2"
        raise ValueError(f"needs {needed} axes in each input, got shapes {a.shape} and {b.shape}.")
    return _product(a.mT if transpose_a else a, b.mT if transpose_b else b)


ger = outer
tensordot = tensor_dot
