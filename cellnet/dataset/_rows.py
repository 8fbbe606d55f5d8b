"""Rows, and the two forms that one pass over them takes: a table or a stream."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellnet.core.tensor import Tensor
from cellnet.support.arguments import integer

Array = NDArray[Any]
Positions = NDArray[np.intp]
Row = Sequence[Any]
"""One array, or dict of arrays, for each column."""


@dataclass(frozen=True)
class Table:
    """A pass whose rows can be read in any order, so that reordering and skipping are free.

    Attributes:
        size: The number of rows.
        rows: Reads the rows at some positions.
        block: Reads those rows already stacked, with a few NumPy calls for all of them. Only
            arrays in memory, and transforms that work on whole batches, have it.
        chunk: How many rows to read at a time when going through them in order.
    """

    size: int
    rows: Callable[[Positions], list[Row]]
    block: Callable[[Positions], Row] | None = None
    chunk: int = 16

    def read(self, start: int = 0) -> Iterator[Row]:
        """Yield the rows from ``start`` on."""
        rows, chunk, positions = self.rows, self.chunk, np.arange(self.size)
        for first in range(start, self.size, chunk):
            yield from rows(positions[first : first + chunk])

    def select(self, order: Positions) -> "Table":
        """Return the table of the rows at ``order``."""
        rows, block = self.rows, self.block
        selected = None if block is None else lambda at: block(order[at])
        return Table(len(order), lambda at: rows(order[at]), selected, self.chunk)


@dataclass(frozen=True)
class Stream:
    """A pass that can only be read in order. Its size is infinite, or None, if unknown."""

    size: float | None
    rows: Iterator[Row]

    def read(self, start: int = 0) -> Iterator[Row]:
        """Yield the rows from ``start`` on; the earlier ones are computed and dropped."""
        return islice(self.rows, start, None)


Pass = Table | Stream


def resized(size: float | None, change: Callable[[int], int]) -> float | None:
    """Change a stream's size, unless it is infinite or unknown."""
    return size if size is None or size == math.inf else change(int(size))


def unknown(size: float | None) -> float | None:
    """Return the size of a stream that has lost some of its rows."""
    return size if size == math.inf else None


def dense_table(size: int, block: Callable[[Positions], Row]) -> Table:
    """Return the table whose single rows are cut from ``block``."""

    def rows(at: Positions) -> list[Row]:
        columns = block(at)
        return [[column[i, ...] for column in columns] for i in range(len(at))]

    return Table(size, rows, block)


def as_value(value: Any) -> Any:
    """Copy what user code returned into an array, since the code may reuse its buffer."""
    if isinstance(value, dict):
        return {key: as_value(item) for key, item in value.items()}
    try:
        array = value.asnumpy() if isinstance(value, Tensor) else np.asarray(value).copy()
    except ValueError as error:
        raise ValueError(
            f"dataset: {value!r:.80} does not make an array. Pad its parts to one shape, or give"
            " them as rows of a GeneratorDataset and use padded_batch."
        ) from error
    if array.dtype == object:
        if array.size and all(isinstance(item, str) for item in array.flat):
            return array.astype(str)
        raise TypeError(
            f"dataset: a column holds numbers, strings, arrays or dicts of them, got {value!r:.80}."
        )
    return array


def padded_shape(owner: str, shape: Any) -> list[int | None]:
    """Return the sizes to pad to, of which None leaves one open."""
    if not isinstance(shape, list | tuple):
        raise TypeError(f"{owner}: the shape must be a list of sizes or None, got {shape!r}.")
    return [None if size is None else integer(owner, "a size", size, 0) for size in shape]


def pad_end(owner: str, array: Array, sizes: Sequence[int | None], value: Any) -> Array:
    """Cut ``array``, or fill it with ``value`` (zero or "" for None), at the end of each axis.

    A size of None keeps its axis.
    """
    if array.ndim != len(sizes):
        raise ValueError(f"{owner}: cannot pad shape {array.shape} to {tuple(sizes)}.")
    if value is not None and (array.dtype.kind in "SU") != (np.asarray(value).dtype.kind in "SU"):
        raise TypeError(f"{owner}: cannot pad {array.dtype} with {value!r}.")
    shape = [own if size is None else size for own, size in zip(array.shape, sizes, strict=True)]
    dtype = np.result_type(array, np.array(value)) if isinstance(value, str) else array.dtype
    padded = np.zeros(shape, dtype) if value is None else np.full(shape, value, dtype)
    kept = tuple(slice(min(pair)) for pair in zip(array.shape, shape, strict=True))
    padded[kept] = array[kept]
    return padded
