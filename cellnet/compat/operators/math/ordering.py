"""Sorting, searching and counting as class-style operators."""

from collections.abc import Sequence
from typing import Any

from cellnet.compat.operators.declaring import Count, Operator, as_int, with_settings
from cellnet.core import dtypes
from cellnet.core.dispatch import Operand
from cellnet.core.dtypes import DType
from cellnet.core.tensor import Tensor
from cellnet.ops import _counting, _extremes, _selection, _shape, _sorting, _sparse
from cellnet.ops._conversion import cast

__all__ = [
    "ArgMaxWithValue",
    "ArgMinWithValue",
    "Argmax",
    "Argmin",
    "Bincount",
    "Bucketize",
    "Histogram",
    "InTopK",
    "ListDiff",
    "LowerBound",
    "Median",
    "NoRepeatNGram",
    "NthElement",
    "SearchSorted",
    "Sort",
    "TopK",
    "UniqueConsecutive",
    "UpperBound",
]


class Argmax(Operator):
    """`ops.argmax`."""

    axis: int = -1
    output_type: DType = dtypes.int32
    _largest = True

    def __call__(self, input_x: Operand) -> Tensor:
        return _extremes.extreme_index(self._largest, input_x, self.axis, self.output_type)


class Argmin(Argmax):
    """`ops.argmin`."""

    _largest = False


class ArgMaxWithValue(Operator):
    """The indices and then the values of `ops.max`."""

    axis: int = 0
    keep_dims: bool = False
    _largest = True

    def __call__(self, input: Operand) -> tuple[Tensor, ...]:
        return _extremes.index_and_extreme(self._largest, input, self.axis, self.keep_dims)


class ArgMinWithValue(ArgMaxWithValue):
    """The indices and then the values of `ops.min`."""

    _largest = False


class Sort(Operator):
    """`ops.sort`."""

    axis: int = -1
    descending: bool = False

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        return tuple(_sorting.sort(x, self.axis, self.descending))


class TopK(Operator):
    """`ops.topk` along the last axis."""

    sorted: bool = True

    def __call__(self, input_x: Operand, k: int) -> tuple[Tensor, ...]:
        return tuple(_sorting.top_k(input_x, as_int(k), self.sorted))


class InTopK(Operator):
    """`ops.intopk`."""

    k: int
    __call__ = with_settings(_sorting.intopk)


class Median(Operator):
    """`ops.median` or `ops.nanmedian`; with `global_median`, of all elements."""

    global_median: bool = False
    axis: int = 0
    keep_dims: bool = False
    ignore_nan: bool = False

    def _prepare(self) -> None:
        if self.global_median and (self.axis or self.keep_dims):
            raise ValueError("Median: global_median takes neither an axis nor keep_dims.")

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        median = _sorting.nanmedian if self.ignore_nan else _sorting.median
        return tuple(
            median(_shape.ravel(x) if self.global_median else x, self.axis, self.keep_dims)
        )


class NthElement(Operator):
    """The `n`-th smallest of the last axis, counting from 0, or with `reverse` the largest."""

    reverse: bool = False

    def __call__(self, input: Tensor, n: Any) -> Any:
        return _sorting.kthvalue(input, input.shape[-1] - n if self.reverse else n + 1)[0]


class SearchSorted(Operator):
    """`ops.searchsorted`."""

    dtype: DType = dtypes.int64
    right: bool = False

    def __call__(self, sorted_sequence: Operand, values: Operand, sorter: Operand = None) -> Tensor:
        found = _sorting.searchsorted(sorted_sequence, values, right=self.right, sorter=sorter)
        return cast(found, self.dtype)


class LowerBound(Operator):
    """`ops.searchsorted`."""

    out_type: DType = dtypes.int32
    _right = False

    def __call__(self, sorted_x: Operand, values: Operand) -> Tensor:
        return cast(_sorting.searchsorted(sorted_x, values, right=self._right), self.out_type)


class UpperBound(LowerBound):
    """`ops.searchsorted` with `right=True`."""

    _right = True


class Bucketize(Operator):
    """`ops.bucketize` with `right=True`."""

    boundaries: Sequence[float]

    def __call__(self, input: Operand) -> Tensor:
        return _sorting.bucketize(input, list(self.boundaries), right=True)


class UniqueConsecutive(Operator):
    """`ops.unique_consecutive`, with all three results."""

    return_inverse: bool = False
    return_counts: bool = False
    dim: int | None = None

    def __call__(self, input: Operand) -> Any:
        return _counting.unique_consecutive(input, True, True, self.dim)


class ListDiff(Operator):
    """The elements of the vector `x` that are not in `y`, and their places."""

    out_idx: DType = dtypes.int32

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        return _counting.not_among(x, y, self.out_idx)


class Histogram(Operator):
    """`ops.histc`."""

    bins: Count = 100
    min: float = 0.0
    max: float = 0.0
    __call__ = with_settings(_counting.histc)


class Bincount(Operator):
    """Sum the weights of each value below `size`."""

    def __call__(self, array: Tensor, size: Any, weights: Tensor) -> Tensor:
        return _sparse.weights_below(size, array, weights)


class NoRepeatNGram(Operator):
    """Give the lowest score to each next token that would repeat a run of `ngram_size` tokens."""

    ngram_size: Count = 1
    __call__ = with_settings(_selection.without_repeats)
