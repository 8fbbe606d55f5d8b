"""The functions of `mint` whose arguments or results differ from those of `ops`.

Indices and counts are int64. Sorting is always stable, whatever `stable` says.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cellnet import ops
from cellnet.compat.respelling import respelled
from cellnet.core.devices import DeviceLike
from cellnet.core.dispatch import Operand
from cellnet.core.dtypes import DIFFERENTIABLE, DTypeLike, float64, int64
from cellnet.core.tensor import Tensor
from cellnet.ops._counting import distinct
from cellnet.ops._extremes import Selection
from cellnet.ops._linalg import diagonal_sum
from cellnet.ops._scatter import index_added
from cellnet.ops._shape import merge_axes
from cellnet.ops._slicing import select_slice

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "bernoulli", "bincount",
    "bitwise_not", "bmm", "cat", "cdist", "chunk", "concat", "count_nonzero", "cummax", "cummin",
    "cumsum", "diag", "diff", "equal", "flatten", "frac", "gather", "index_add", "index_select",
    "isnan", "max", "mean", "median", "meshgrid", "min", "multinomial", "mv", "nansum", "narrow",
    "norm", "normal", "ones", "permute", "prod", "rand", "randint", "randint_like", "randn",
    "randn_like", "randperm", "repeat_interleave", "scatter", "scatter_add", "select", "softmax",
    "sort", "split", "sqrt", "squeeze", "stack", "std", "std_mean", "topk", "trace", "transpose",
    "triangular_solve", "unique", "var", "var_mean", "vdot", "where",
]  # fmt: skip

Dims = int | Sequence[int] | None

all = respelled(ops.all, axis="dim", keep_dims="keepdim")
amax = respelled(ops.amax, axis="dim", keepdims="keepdim")
amin = respelled(ops.amin, axis="dim", keepdims="keepdim")
any = respelled(ops.any, axis="dim", keep_dims="keepdim")
bitwise_not = respelled(ops.bitwise_not, x="input")
bmm = respelled(ops.bmm, input_x="input")
cat = concat = respelled(ops.cat, axis="dim")
chunk = respelled(ops.chunk, axis="dim")
cummax = respelled(ops.cummax, axis="dim")
diff = respelled(ops.diff, x="input", axis="dim")
frac = respelled(ops.frac, x="input")
index_select = respelled(ops.index_select, axis="dim")
isnan = respelled(ops.isnan, input="tensor")
mean = respelled(ops.mean, x="input", axis="dim", keep_dims="keepdim")
mv = respelled(ops.mv, mat="input")
nansum = respelled(ops.nansum, axis="dim", keepdims="keepdim")
narrow = respelled(ops.narrow, axis="dim")
ones = respelled(ops.ones, shape="size")
permute = respelled(ops.permute, axis="dims")
prod = respelled(ops.prod, axis="dim", keep_dims="keepdim")
repeat_interleave = respelled(ops.repeat_interleave, axis="dim")
scatter = respelled(ops.scatter, axis="dim")
split = respelled(ops.split, axis="dim")
sqrt = respelled(ops.sqrt, x="input")
squeeze = respelled(ops.squeeze, axis="dim")
stack = respelled(ops.stack, axis="dim")

gather = ops.gather_elements
index_add = index_added
select = select_slice
transpose = ops.swapdims
unique = distinct


def _wide(found: Sequence[Tensor]) -> Selection:
    return Selection(found[0], ops.cast(found[1], int64))


def _position(find: Callable[..., Tensor], input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    index = ops.cast(find(input, dim, keepdim), int64)
    return ops.reshape(index, (1,) * input.ndim) if keepdim and dim is None else index


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first largest element."""
    return _position(ops.argmax, input, dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first least element."""
    return _position(ops.argmin, input, dim, keepdim)


def argsort(
    input: Operand, dim: int = -1, descending: bool = False, stable: bool = False
) -> Tensor:
    """Return the indices that sort along `dim`."""
    return ops.cast(ops.argsort(input, dim, descending), int64)


def sort(
    input: Operand, dim: int = -1, descending: bool = False, stable: bool = False
) -> Selection:
    """Return the values sorted along `dim`, and their indices."""
    return _wide(ops.sort(input, dim, descending))


def topk(
    input: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selection:
    """Return the `k` largest or least values along `dim`, and their indices."""
    return _wide(ops.topk(input, k, dim, largest, sorted))


def cummin(input: Operand, dim: int) -> Selection:
    """Return the least values so far along `dim`, and their indices."""
    return _wide(ops.cummin(input, dim))


def cumsum(input: Tensor, dim: int, dtype: DTypeLike = None) -> Tensor:
    """Return the running sums along `dim`. Booleans and integers become int64."""
    whole = dtype is None and input.dtype not in DIFFERENTIABLE
    return ops.cumsum(input, dim, int64 if whole else dtype)


def max(input: Operand, dim: Any = None, keepdim: bool = False, *, other: Operand = None) -> Any:
    """Return the largest element; with `dim`, values and indices; with a tensor, `maximum`."""
    if other is not None or isinstance(dim, Tensor):
        return ops.maximum(input, dim if other is None else other)
    return ops.amax(input, None, keepdim) if dim is None else ops.max(input, dim, keepdim)


def min(input: Operand, dim: Any = None, keepdim: bool = False, *, other: Operand = None) -> Any:
    """Return the least element; with `dim`, values and indices; with a tensor, `minimum`."""
    if other is not None or isinstance(dim, Tensor):
        return ops.minimum(input, dim if other is None else other)
    return ops.amin(input, None, keepdim) if dim is None else ops.min(input, dim, keepdim)


def median(input: Operand, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the lower middle element; with `dim`, values and indices."""
    return ops.median(ops.ravel(input))[0] if dim is None else ops.median(input, dim, keepdim)


def var(input: Operand, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """`sum((x - mean) ** 2) / (n - correction)`."""
    return ops.var(input, dim, correction, keepdim)


def std(input: Operand, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """The square root of `var`."""
    return ops.std(input, dim, correction, keepdim)


def var_mean(
    input: Operand, dim: Dims = None, *, correction: int = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """Return `var` and `mean`."""
    return ops.var_mean(input, dim, correction, keepdim)


def std_mean(
    input: Operand, dim: Dims = None, *, correction: int = 1, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """Return `std` and `mean`."""
    return ops.std_mean(input, dim, correction, keepdim)


def norm(
    input: Operand,
    p: float | str = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike = None,
) -> Tensor:
    """The vector norm over `dim`, however many axes that names; or with `"nuc"` a matrix's."""
    if p == "nuc":
        return ops.norm(input, p, dim, keepdim, dtype=dtype)
    return ops.vector_norm(input, 2 if p == "fro" else p, dim, keepdim, dtype=dtype)  # type: ignore[arg-type]


def count_nonzero(input: Operand, dim: Dims = None) -> Tensor:
    """Count the elements that are not zero."""
    return ops.count_nonzero(input, dim, dtype=int64)


def bincount(input: Operand, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    """Count each integer, or add up its `weights`."""
    if weights is not None:
        return ops.bincount(input, weights, minlength)
    return ops.cast(ops.bincount(input, ops.ones_like(input, dtype=float64), minlength), int64)


def trace(input: Tensor) -> Tensor:
    """Add up a matrix's diagonal. Booleans and integers become int64."""
    return diagonal_sum(input) if input.ndim == 2 else ops.trace(input)  # which refuses it


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements. To compare by element, use `eq`."""
    return input.shape == other.shape and bool(ops.all(ops.equal(input, other)))


def cdist(
    x1: Operand,
    x2: Operand,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """See `ops.cdist`. `compute_mode` is a hint, without effect."""
    return ops.cdist(x1, x2, p)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Make a vector a matrix's diagonal, or the reverse."""
    return input.diag(diagonal)


def flatten(input: Operand, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, by default all."""
    return merge_axes(input, "C", start_dim, end_dim)


def meshgrid(*tensors: Operand, indexing: str | None = None) -> Sequence[Tensor]:
    """See `ops.meshgrid`, whose default is `"xy"` where this one's is `"ij"`."""
    if len(tensors) == 1 and isinstance(tensors[0], tuple | list):
        tensors = tuple(tensors[0])
    return ops.meshgrid(*tensors, indexing=indexing or "ij")


def scatter_add(input: Operand, dim: int, index: Operand, src: Operand) -> Tensor:
    """`scatter` that adds."""
    return ops.scatter(input, dim, index, src, reduce="add")


def softmax(input: Operand, dim: int, *, dtype: DTypeLike = None) -> Tensor:
    """`exp(x) / sum(exp(x))` along `dim`."""
    return ops.softmax(input, dim, dtype=dtype)


def triangular_solve(
    b: Operand, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the `x` for which `A @ x` is `b`, and a copy of `A`."""
    matrix = A.mT if transpose else A
    x = ops.solve_triangular(matrix, b, upper=upper != transpose, unit_diagonal=unitriangular)
    return x, ops.clone(A)


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return `sum(conj(input) * other)` of two vectors."""
    if input.ndim != 1 or input.shape != other.shape:
        raise ValueError(f"mint.vdot: needs equal vectors, got {input.shape} and {other.shape}.")
    return ops.vecdot(input, other)


def where(condition: Operand, input: Operand = None, other: Operand = None) -> Any:
    """Choose `input` or `other`; without them, return each axis's indices of the true elements."""
    if input is None and other is None:
        return ops.nonzero(condition, as_tuple=True)
    return ops.where(condition, input, other)


def _refuse(generator: None) -> None:
    if generator is not None:
        raise TypeError("mint: generator must be None. To repeat a draw, call cellnet.set_seed.")


def rand(
    *size: Any, generator: None = None, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """Draw uniformly from `[0, 1)`."""
    _refuse(generator)
    return ops.rand(*size, dtype=dtype, device=device)


def randn(
    *size: Any, generator: None = None, dtype: DTypeLike = None, device: DeviceLike = None
) -> Tensor:
    """Draw from the standard normal distribution."""
    _refuse(generator)
    return ops.randn(*size, dtype=dtype, device=device)


def randn_like(input: Tensor, *, dtype: DTypeLike = None, device: DeviceLike = None) -> Tensor:
    """`randn` with the shape, and by default the dtype and device, of `input`."""
    return ops.randn_like(input, dtype=input.dtype if dtype is None else dtype, device=device)


def randint(
    *args: Any,
    generator: None = None,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
    **named: Any,
) -> Tensor:
    """`randint([low,] high, size)`: draw integers from `low`, by default 0, to below `high`."""
    _refuse(generator)
    args = (0, *args) if len(args) + len(named) == 2 else args
    return ops.randint(*args, **named, dtype=dtype, device=device)


def randint_like(
    input: Tensor, *args: Any, dtype: DTypeLike = None, device: DeviceLike = None, **named: Any
) -> Tensor:
    """`randint_like(input, [low,] high)`: `randint` with the shape and dtype of `input`."""
    drawn = randint(*args, **named, size=input.shape, device=device or input.device)
    return ops.cast(drawn, input.dtype if dtype is None else dtype)


def randperm(n: int, *, generator: None = None, dtype: DTypeLike = int64) -> Tensor:
    """Return `0` to `n - 1` in a random order."""
    _refuse(generator)
    return ops.randperm(n, dtype=dtype)


def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    generator: None = None,
) -> Tensor:
    """Draw normal values, in the shape to which `size`, `mean` and `std` broadcast."""
    _refuse(generator)
    dtype = next((each.dtype for each in (mean, std) if isinstance(each, Tensor)), None)
    return ops.normal(size or (), mean, std, dtype=dtype)


def bernoulli(input: Operand, *, generator: None = None) -> Tensor:
    """Draw 1 with each probability in `input`, and else 0."""
    _refuse(generator)
    return ops.bernoulli(input, input)


def multinomial(
    input: Operand, num_samples: int, replacement: bool = False, *, generator: None = None
) -> Tensor:
    """Draw indices in proportion to each row's weights."""
    _refuse(generator)
    return ops.cast(ops.multinomial(input, num_samples, replacement), int64)
