"""The Tensor methods that overwrite elements in place, and those that scatter into a copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cellnet.core.dispatch import Operand
from cellnet.core.dtypes import DType, DTypeLike
from cellnet.core.state import state
from cellnet.core.tensor import Tensor
from cellnet.core.views import View, attach, layout_of, release
from cellnet.core.writes import assign, rebind
from cellnet.ops import _conversion, _diagonals, _scatter, _segments, _selection, _shape, _slicing
from cellnet.ops._adapters import accepting, in_place
from cellnet.ops._indexing import setitem


def begins_with_axis(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether an overloaded method was called in PyTorch's way, as `(dim, index, ...)`."""
    if "index" in kwargs:
        return True
    return len(args) > 1 and type(args[0]) is int and type(args[1]) is not int


def _replace(target: Tensor, source: Tensor) -> None:
    if (target.shape, target.dtype) == (source.shape, source.dtype):
        assign(target, source)
        return
    if target._base is not None:  # its base could not hold such a value
        release(target)
    rebind(target, source)


def _rearranged(name: str, target: Tensor, view: Tensor) -> Tensor:
    """Make `target` what a view of it is. If it has a base, it goes on following that."""
    stays_variable = target._is_variable or state.no_grad
    if stays_variable and state.tape is not None and True in state.tape.wanted([target]):
        raise RuntimeError(
            f"Tensor.{name}_: cannot rearrange a variable whose gradient is being taken."
            f" Use {name}, which returns a view."
        )
    base, layout = view._base if target._base is not None else None, layout_of(view)
    if target._base is not None:
        release(target)
    rebind(target, view, reorders=True)
    return target if base is None else attach(target, base, layout)


class WriteMethods:
    """A name that ends in an underscore changes the tensor, and returns it."""

    diagonal_scatter = _diagonals.diagonal_scatter
    fill_diagonal = _diagonals.fill_diagonal
    index_copy = _scatter.index_copy
    index_fill = accepting(_scatter.index_fill)
    index_put = _slicing.index_put
    inplace_update = _scatter.inplace_update
    masked_fill = _selection.masked_fill
    masked_scatter = _selection.masked_scatter
    scatter_div = _scatter.tensor_scatter_div
    scatter_max = _scatter.tensor_scatter_max
    scatter_min = _scatter.tensor_scatter_min
    scatter_mul = _scatter.tensor_scatter_mul
    scatter_reduce = accepting(_scatter.scatter_reduce)
    scatter_sub = _scatter.tensor_scatter_sub
    select_scatter = accepting(_slicing.select_scatter)
    slice_scatter = accepting(_slicing.slice_scatter)
    unsorted_segment_max = _segments.unsorted_segment_max
    unsorted_segment_min = _segments.unsorted_segment_min
    unsorted_segment_prod = _segments.unsorted_segment_prod

    @accepting
    def scatter(
        self,
        dim: int,
        index: Operand,
        src: Operand = None,
        *,
        value: Operand = None,
        reduce: str = "none",
    ) -> Tensor:
        """See `ops.scatter`. A number may be given as `value` instead of `src`."""
        return _scatter.scatter(self, dim, index, value if src is None else src, reduce=reduce)

    def scatter_add(self, *args: Any, **kwargs: Any) -> Tensor:
        """`(dim, index, src)` is `ops.scatter`, adding; `(indices, updates)` takes coordinates."""
        if begins_with_axis(args, kwargs):
            return self.scatter(*args, **kwargs, reduce="add")
        return _scatter.tensor_scatter_add(self, *args, **kwargs)

    def index_add(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """`(dim, index, source)` returns a copy; `(indices, y, axis)` is `ops.index_add`."""
        if begins_with_axis(args, kwargs):
            return _scatter.index_added(self, *args, **kwargs)
        return _scatter.index_add(self, *args, **kwargs)

    def itemset(self: Any, *args: Any) -> Tensor:
        """Return a copy with one element set: `(position, value)`, flat or by coordinates."""
        *position, value = args
        if not position and self.size != 1:
            raise ValueError(f"Tensor.itemset: needs a position for shape {self.shape}.")
        index = position[0] if len(position) == 1 else tuple(position) or 0
        if isinstance(index, Sequence):
            return _slicing.index_put(self, index, value)
        return _shape.view_as(_slicing.index_put(self.ravel(), [index], value), self)

    fill_diagonal_ = in_place(_diagonals.fill_diagonal)
    masked_fill_ = in_place(_selection.masked_fill)
    masked_scatter_ = in_place(_selection.masked_scatter)
    scatter_reduce_ = in_place(accepting(_scatter.scatter_reduce))
    tril_ = in_place(_diagonals.tril)
    triu_ = in_place(_diagonals.triu)

    def squeeze_(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Do `squeeze` in place."""
        return _rearranged("squeeze", self, self.squeeze(*args, **kwargs))

    def unsqueeze_(self: Any, dim: int) -> Tensor:
        """Do `unsqueeze` in place."""
        return _rearranged("unsqueeze", self, self.unsqueeze(dim))

    def t_(self: Any) -> Tensor:
        """Do `t` in place."""
        return _rearranged("t", self, self.t())

    def transpose_(self: Any, dim0: int, dim1: int) -> Tensor:
        """Exchange two axes in place."""
        return _rearranged("transpose", self, self.swapaxes(dim0, dim1))

    # These take time in proportion to the elements that they write, not to the whole tensor.

    index_add_ = _scatter.add_slices

    def index_copy_(self: Any, dim: int, index: Operand, source: Operand) -> Tensor:
        """Let `source` replace the slices along `dim` that `index` lists."""
        return _scatter.change_slices("Tensor.index_copy_", self, index, source, dim, "none")

    @accepting
    def index_fill_(self: Any, dim: int, index: Operand, value: Operand) -> Tensor:
        """Put the number `value` in the slices along `dim` that `index` lists."""
        return _scatter.change_slices("Tensor.index_fill_", self, index, value, dim, "none")

    def index_put_(
        self: Any, indices: Sequence[Operand], values: Operand, accumulate: bool = False
    ) -> Tensor:
        """Do `self[*indices] = values`; with `accumulate`, add `values` there."""
        setitem(self, tuple(indices), values, accumulate=accumulate)
        return self  # type: ignore[no-any-return]

    @accepting
    def scatter_(
        self: Any,
        dim: int,
        index: Operand,
        src: Operand = None,
        *,
        value: Operand = None,
        reduce: str = "none",
    ) -> Tensor:
        """Do `scatter` in place."""
        return _scatter.change_elements(self, dim, index, value if src is None else src, reduce)

    def scatter_add_(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Do `scatter_add` in place."""
        if begins_with_axis(args, kwargs):
            return self.scatter_(*args, **kwargs, reduce="add")  # type: ignore[no-any-return]
        _scatter.scatter_nd_add(self, *args, **kwargs)
        return self  # type: ignore[no-any-return]

    def put_(self: Any, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
        """Write `source` at positions of the flattened tensor, or add it there."""
        flat = self.ravel()
        setitem(flat, index.ravel(), source.ravel(), accumulate=accumulate)
        if flat._base is None:  # a copy, as this is a view with gaps or out of order
            assign(self, _shape.view_as(flat, self))
        return self  # type: ignore[no-any-return]

    def copy_(self: Any, src: Operand, non_blocking: bool = False) -> Tensor:
        """Take the values of `src`, from any device and dtype. `non_blocking` is a hint."""
        setitem(self, ..., _conversion.move(src, self.device) if isinstance(src, Tensor) else src)
        return self  # type: ignore[no-any-return]

    def fill_(self, value: Operand) -> Tensor:
        """Set every element to `value`."""
        return self.copy_(value)

    def zero_(self) -> Tensor:
        """Set every element to zero."""
        return self.copy_(0)

    def assign_value(self: Any, value: Any) -> Tensor:
        """Take the values of `value`, with its shape and dtype but without its gradient."""
        _replace(self, Tensor(value, device=self.device))
        return self  # type: ignore[no-any-return]

    def set_(self: Any, source: Tensor | None = None) -> Tensor:
        """Become a view of all of `source`, or without it empty. A Parameter takes a copy."""
        source = self.new_zeros((0,)) if source is None else source
        if not isinstance(source, Tensor) or source.dtype != self.dtype:
            raise TypeError(f"Tensor.set_: needs a Tensor of {self.dtype}, got {source!r:.80}.")
        whole = source[...]
        if type(self) not in (Tensor, View):
            return self.assign_value(whole)  # type: ignore[no-any-return]
        if self._base is not None:
            release(self)
        rebind(self, whole, reorders=True)
        return attach(self, whole, layout_of(whole))

    def set_dtype(self: Any, dtype: DTypeLike) -> DType:
        """Convert to `dtype` in place, and return that dtype."""
        converted = _conversion.cast(self, dtype)
        if converted is not self:
            _replace(self, converted)
        return converted.dtype
