"""Writing elements at the positions that a tensor holds. One out of range is an `IndexError`.

An index names whole slices along an axis, single elements (as in `gather_elements`), or points by
their coordinates (as in `gather_nd`). Updates take the target's dtype. Repeated positions
accumulate; where updates only replace, one of them wins (on the CPU, the last).

As in MindSpore, `scatter_add`, `scatter_nd_add`, `index_add` and their like change their first
argument, while `scatter`, `tensor_scatter_*` and `index_fill` return a changed copy.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import Rule, require
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.writes import update
from cellnet.ops._arithmetic import nonzero_divisor
from cellnet.ops._axes import as_axis
from cellnet.ops._conversion import clone
from cellnet.ops._creation import Shape, zeros
from cellnet.ops._positions import (
    along_axis,
    by_element,
    checked_index,
    checked_points,
    coordinates,
    integers,
    narrowed,
)
from cellnet.support.arguments import flag, one_of

__all__ = [
    "index_add",
    "index_copy",
    "index_fill",
    "inplace_add",
    "inplace_index_add",
    "inplace_sub",
    "inplace_update",
    "scatter",
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd",
    "scatter_nd_add",
    "scatter_nd_div",
    "scatter_nd_max",
    "scatter_nd_min",
    "scatter_nd_mul",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
    "tensor_scatter_add",
    "tensor_scatter_div",
    "tensor_scatter_elements",
    "tensor_scatter_max",
    "tensor_scatter_min",
    "tensor_scatter_mul",
    "tensor_scatter_sub",
    "tensor_scatter_update",
    "unsorted_segment_max",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sum",
]

Scatter = Callable[..., Tensor]
F = TypeVar("F", bound=Scatter)

_VERBS = {
    "none": "Let `updates` replace",
    "add": "Add `updates` to",
    "sub": "Subtract `updates` from",
    "mul": "Multiply `updates` into",
    "div": "Divide by `updates`",
    "max": "Raise to at least `updates`",
    "min": "Lower to at most `updates`",
}
_METHODS = {"none": "set", "add": "add", "sub": "subtract", "max": "max", "min": "min"}


def _combine(x: jax.Array, index: Any, updates: jax.Array, how: str) -> jax.Array:
    """Do `x[index] = how(x[index], updates)`, once for each time that a position occurs."""
    updates = updates.astype(x.dtype)
    if how in _METHODS:
        return getattr(x.at[by_element(index, x)], _METHODS[how])(updates)  # type: ignore[no-any-return]
    if how not in ("mul", "div"):
        raise ValueError(f"reduction must be one of {list(_VERBS)}, got {how!r}.")
    places = jnp.arange(x.size, dtype=np.int32).reshape(x.shape)[index]
    updates = jnp.broadcast_to(updates, places.shape)
    factors = _products(updates, places, x.size).reshape(x.shape)
    result = x * factors if how == "mul" else jax.lax.div(x, factors)
    if how == "div" and dtypes.is_integer(x.dtype):  # the product of the divisors may wrap around
        unwrapped = _products(updates.astype(np.float64), places, x.size).reshape(x.shape)
        return jnp.where(abs(unwrapped) > np.iinfo(x.dtype).max + 1.0, 0, result)
    return result


def _checked(owner: str, how: str, x: Operand, updates: Operand) -> str:
    """Return `how`, unless it would divide integers by zero."""
    if how == "div" and dtypes.is_integer(dtype := as_tensor(x).dtype):
        require(Tensor(updates, dtype), nonzero_divisor(owner))
    return how


def _multiply_at(values: jax.Array, places: jax.Array, size: int) -> jax.Array:
    return jnp.ones(size, values.dtype).at[places].multiply(values)


# JAX has no gradient for a product in which a place occurs twice.
_products = jax.custom_jvp(_multiply_at, nondiff_argnums=(2,))


@_products.defjvp
def _products_jvp(size: int, primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    values, places = primals
    is_zero = (values == 0).astype(np.int32)
    nonzero = jnp.where(is_zero, 1, values)
    other_zeros = jnp.zeros(size, np.int32).at[places].add(is_zero)[places] - is_zero
    others = jnp.where(other_zeros, 0, _products(nonzero, places, size)[places] / nonzero)
    slope = jnp.zeros(size, values.dtype).at[places].add(others * tangents[0])
    return _products(values, places, size), slope


def _require_shape(owner: str, updates: Operand, needed: tuple[int, ...]) -> None:
    shape = np.shape(updates)
    if shape not in ((), needed):
        raise ValueError(f"{owner}: these indices need updates of shape {needed}, got {shape}.")


# Slices along an axis.


@op(name="scatter")
def _put_slices(x: Operand, index: Operand, updates: Operand, axis: int, how: str) -> jax.Array:
    return _combine(x, (*[slice(None)] * as_axis(axis, x.ndim), narrowed(index, x)), updates, how)


def _slices(
    owner: str, x: Tensor, index: Operand, updates: Operand, axis: int
) -> tuple[Tensor, Tensor, Operand, int]:
    """Check the arguments of `_put_slices`, and return them."""
    index = checked_index(owner, index, x, axis)
    axis %= x.ndim
    _require_shape(owner, updates, x.shape[:axis] + index.shape + x.shape[axis + 1 :])
    return x, index, updates, axis


def _change(operation: Scatter, target: Tensor, *arguments: Any) -> Tensor:
    if not isinstance(target, Tensor):
        raise TypeError(f"Only a Tensor can be changed in place, got {type(target).__name__}.")
    update(operation, target, *arguments)
    return clone(target)


def _row_scatter(how: str, name: str) -> Scatter:
    def function(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
        arguments = _slices(f"ops.{name}", input_x, indices, updates, 0)
        return _change(_put_slices, *arguments, _checked(f"ops.{name}", how, input_x, updates))

    return _named(function, name, f"{_VERBS[how]} the rows that `indices` lists, in place.")


def _named(function: F, name: str, docstring: str) -> F:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = docstring
    return function


scatter_update = _row_scatter("none", "scatter_update")
scatter_add = _row_scatter("add", "scatter_add")
scatter_sub = _row_scatter("sub", "scatter_sub")
scatter_mul = _row_scatter("mul", "scatter_mul")
scatter_div = _row_scatter("div", "scatter_div")
scatter_max = _row_scatter("max", "scatter_max")
scatter_min = _row_scatter("min", "scatter_min")


def index_add(
    x: Tensor,
    indices: Operand,
    y: Operand,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    """Add `y` to the slices along `axis` that `indices` lists, in place. The flags are hints."""
    return _change(_put_slices, *_slices("ops.index_add", x, indices, y, axis), "add")


def inplace_index_add(var: Tensor, indices: Operand, updates: Operand, axis: int) -> Tensor:
    """See `index_add`."""
    return index_add(var, indices, updates, axis)


def index_added(
    input: Tensor, dim: int, index: Operand, source: Operand, *, alpha: float = 1
) -> Tensor:
    """Return a copy with `alpha * source` added to the slices along `dim` that `index` lists."""
    return add_slices(clone(input), dim, index, source, alpha=alpha)


def add_slices(
    input: Tensor, dim: int, index: Operand, source: Operand, *, alpha: float = 1
) -> Tensor:
    """Add `alpha * source` to the slices along `dim` that `index` lists, in place."""
    source = source if alpha == 1 else source * alpha
    return change_slices("Tensor.index_add", input, index, source, dim, "add")


def change_slices(
    owner: str, x: Tensor, index: Operand, updates: Operand, axis: int, how: str
) -> Tensor:
    """Combine `updates` into the slices along `axis` that `index` lists, and return `x` itself."""
    update(_put_slices, *_slices(owner, x, index, updates, axis), how)
    return x


def index_copy(input: Operand, dim: int, index: Operand, source: Operand) -> Tensor:
    """Return a copy in which `source` replaces the slices along `dim` that `index` lists."""
    return _with_slices("ops.index_copy", input, index, source, dim, "none")


def index_fill(x: Operand, axis: int, index: Operand, value: Operand) -> Tensor:
    """Return a copy with the number `value` in the slices along `axis` that `index` lists."""
    return _with_slices("ops.index_fill", x, index, value, axis, "none")


def inplace_update(x: Operand, v: Operand, indices: Operand) -> Tensor:
    """Return a copy, despite the name, in which `v` replaces the listed rows."""
    return _with_slices("ops.inplace_update", x, _listed(indices), v, 0, "none")


def inplace_add(x: Operand, v: Operand, indices: Operand) -> Tensor:
    """Return a copy, despite the name, with `v` added to the listed rows."""
    return _with_slices("ops.inplace_add", x, _listed(indices), v, 0, "add")


def inplace_sub(x: Operand, v: Operand, indices: Operand) -> Tensor:
    """Return a copy, despite the name, with `v` subtracted from the listed rows."""
    return _with_slices("ops.inplace_sub", x, _listed(indices), v, 0, "sub")


def _listed(indices: Operand) -> Operand:
    return [indices] if isinstance(indices, int) else indices


def _with_slices(
    owner: str, x: Operand, index: Operand, updates: Operand, axis: int, how: str
) -> Tensor:
    """Return a copy with `updates` combined into the slices along `axis` that `index` lists."""
    return _put_slices(*_slices(owner, as_tensor(x), index, updates, axis), how)


# Single elements.


def scatter(
    input: Operand, axis: int, index: Operand, src: Operand, *, reduce: str = "none"
) -> Tensor:
    """Undo `gather_elements` on a copy: with `axis=1`, `y[i, index[i, j]] = src[i, j]`.

    Args:
        input: The tensor to start from.
        axis: The axis on which `index` gives the position.
        index: Has as many axes as `input`.
        src: A number, or a tensor at least as large as `index`.
        reduce: `"none"` replaces; `"add"`, `"sub"`, `"mul"`, `"div"`, `"max"` and `"min"` combine.
    """
    return _scatter(*_elements(as_tensor(input), axis, index, src, reduce))


def change_elements(x: Tensor, axis: int, index: Operand, src: Operand, how: str) -> Tensor:
    """Do `scatter` in place, and return `x` itself."""
    update(_scatter, *_elements(x, axis, index, src, how))
    return x


def _elements(
    x: Tensor, axis: int, index: Operand, src: Operand, how: str
) -> tuple[Tensor, int, Tensor, Operand, str]:
    """Check the arguments of `_scatter`, and return them."""
    index = checked_index("ops.scatter", index, x, axis)
    if how == "div":
        _checked("ops.scatter", how, x, as_tensor(src)[*map(slice, index.shape[: np.ndim(src)])])
    return x, axis, index, src, "mul" if how == "multiply" else how


@op
def _scatter(x: Operand, axis: int, index: Operand, src: Operand, how: str) -> jax.Array:
    return _scattered(x, axis, index, src, how)


def _scattered(x: jax.Array, axis: int, index: jax.Array, src: jax.Array, how: str) -> jax.Array:
    if src.ndim:
        if src.ndim != index.ndim or any(map(int.__lt__, src.shape, index.shape)):
            raise ValueError(f"src must cover the index's shape {index.shape}, got {src.shape}.")
        src = src[*map(slice, index.shape)]
    return _combine(x.ravel(), along_axis(index, x, axis), src, how).reshape(x.shape)


_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}


def scatter_reduce(
    input: Tensor, dim: int, index: Operand, src: Operand, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Like `ops.scatter`, with the `"sum"`, `"mean"`, `"prod"`, `"amax"` or `"amin"` of each place.

    Without `include_self`, a place that gets any value leaves its own out. A mean of integers is
    rounded down.
    """
    owner = "Tensor.scatter_reduce"
    options = (
        one_of(owner, "reduce", reduce, _REDUCTIONS),
        flag(owner, "include_self", include_self),
    )
    return _scatter_reduce(input, dim, checked_index(owner, index, input, dim), src, *options)


@op
def _scatter_reduce(
    x: Operand, axis: int, index: Operand, src: Operand, reduce: str, include_self: bool
) -> jax.Array:
    how = _REDUCTIONS[reduce]
    counts = _scattered(jnp.zeros(x.shape, np.int32), axis, index, jnp.int32(1), "add")
    if not include_self:
        x = jnp.where(counts > 0, _neutral(how, x.dtype, finite=False), x)
    result = _scattered(x, axis, index, src, how)
    if reduce != "mean":
        return result
    counts = jnp.maximum(counts + include_self, 1)
    return (result // counts if dtypes.is_integer(x.dtype) else result / counts).astype(x.dtype)


def _neutral(how: str, dtype: Any, *, finite: bool) -> jax.Array:
    """Return the value that a reduction starts from."""
    if how not in ("max", "min") or dtype == np.bool_:
        return jnp.array(how in ("mul", "min"), dtype)
    if dtypes.is_float(dtype) and not finite:
        return jnp.array(-np.inf if how == "max" else np.inf, dtype)
    limits: Any = jnp.finfo if dtypes.is_float(dtype) else jnp.iinfo
    return jnp.array(limits(dtype).min if how == "max" else limits(dtype).max, dtype)


def tensor_scatter_elements(
    input_x: Operand, indices: Operand, updates: Operand, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """See `scatter`."""
    return scatter(input_x, axis, indices, updates, reduce=reduction)


# Points, by their coordinates.


@op(name="scatter_nd")
def _put_points(x: Operand, points: Operand, updates: Operand, how: str) -> jax.Array:
    return _combine(x, coordinates(points, x), updates, how)


def _points(
    owner: str, x: Tensor, points: Operand, updates: Operand, how: str
) -> tuple[Tensor, Tensor, Operand, str]:
    """Check the arguments of `_put_points`, and return them."""
    points = checked_points(owner, points, x)
    _require_shape(owner, updates, points.shape[:-1] + x.shape[points.shape[-1] :])
    return x, points, updates, _checked(owner, how, x, updates)


def scatter_nd(indices: Operand, updates: Operand, shape: Shape) -> Tensor:
    """Return zeros of `shape`, with `updates` added at the coordinates in `indices`."""
    updates = as_tensor(updates)
    blank = zeros(shape, updates.dtype, device=updates.device)
    return _put_points(*_points("ops.scatter_nd", blank, indices, updates, "add"))


def _point_scatters(how: str, suffix: str) -> tuple[Scatter, Scatter]:
    copying, changing = f"tensor_scatter_{suffix}", f"scatter_nd_{suffix}"

    def copy(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
        return _put_points(*_points(f"ops.{copying}", as_tensor(input_x), indices, updates, how))

    def change(
        input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False
    ) -> Tensor:
        return _change(_put_points, *_points(f"ops.{changing}", input_x, indices, updates, how))

    action = f"{_VERBS[how]} what `gather_nd` would pick"
    return (
        _named(copy, copying, f"{action}, in a copy."),
        _named(change, changing, f"{action}, in place. `use_locking` is a hint."),
    )


tensor_scatter_update, scatter_nd_update = _point_scatters("none", "update")
tensor_scatter_add, scatter_nd_add = _point_scatters("add", "add")
tensor_scatter_sub, scatter_nd_sub = _point_scatters("sub", "sub")
tensor_scatter_mul, scatter_nd_mul = _point_scatters("mul", "mul")
tensor_scatter_div, scatter_nd_div = _point_scatters("div", "div")
tensor_scatter_max, scatter_nd_max = _point_scatters("max", "max")
tensor_scatter_min, scatter_nd_min = _point_scatters("min", "min")


# Segments.


def unsorted_segment_sum(input_x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Sum the slices that share an id, into `num_segments` rows. A negative id drops its slice.

    `segment_ids` has the shape of the first axes of `input_x`.
    """
    return _segments("ops.unsorted_segment_sum", input_x, segment_ids, num_segments, "add")


def unsorted_segment_prod(x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Like `unsorted_segment_sum`, with products."""
    return _segments("ops.unsorted_segment_prod", x, segment_ids, num_segments, "mul")


def unsorted_segment_max(x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Like `unsorted_segment_sum`, with maxima. An empty segment is the lowest finite value."""
    return _segments("ops.unsorted_segment_max", x, segment_ids, num_segments, "max")


def unsorted_segment_min(x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Like `unsorted_segment_sum`, with minima. An empty segment is the highest finite value."""
    return _segments("ops.unsorted_segment_min", x, segment_ids, num_segments, "min")


def _segments(owner: str, x: Operand, ids: Operand, count: int, how: str) -> Tensor:
    x, count = as_tensor(x), operator.index(count)
    ids = integers(owner, ids, x)
    if ids.shape != x.shape[: ids.ndim]:
        raise ValueError(f"{owner}: segment_ids of shape {ids.shape} do not fit {x.shape}.")
    message = f"{owner}: segment id {{}} is out of range; it must be below {count}."
    require(ids, Rule(_reaches, (count,), IndexError, message))
    return _reduce_segments(x, ids, count, how)


def _reaches(ids: Any, count: int) -> Any:
    return ids.astype(np.int64) >= count


@op(name="unsorted_segment")
def _reduce_segments(x: Operand, ids: Operand, count: int, how: str) -> jax.Array:
    start = _neutral(how, x.dtype, finite=True)
    rows = jnp.full((count + 1, *x.shape[ids.ndim :]), start, x.dtype)  # one more, for the dropped
    return _combine(rows, jnp.where(ids < 0, count, narrowed(ids, rows)), x, how)[:count]
