"""Grouping rows into batches: stacking them, after padding or a user's function."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellnet.dataset._columns import Rewiring, column_slots
from cellnet.dataset._rows import (
    Pass,
    Row,
    Stream,
    Table,
    as_value,
    pad_end,
    padded_shape,
    resized,
    unknown,
)
from cellnet.dataset._run import call_seeded
from cellnet.support.arguments import positive_int


@dataclass(frozen=True)
class BatchInfo:
    """Tells ``per_batch_map``, or a callable ``batch_size``, where the pass stands."""

    epoch: int
    batch: int

    def get_epoch_num(self) -> int:
        """Return the number of the epoch, from 0."""
        return self.epoch

    def get_batch_num(self) -> int:
        """Return the number of the batch within its epoch, from 0."""
        return self.batch


BatchSize = int | Callable[[BatchInfo], int]
Edit = Callable[[Row, BatchInfo], Row]
"""Changes a batch while each of its columns is still a list of rows."""
Padding = tuple[Sequence[int | None] | None, Any]
PadInfo = Mapping[str, Padding | None]


@dataclass(frozen=True)
class Collation:
    """Makes one pass's batches of the columns ``names``. ``key`` and its number seed an edit."""

    names: list[str]
    edit: Edit | None
    epoch: int
    key: int

    def by_size(self, source: Pass, size: BatchSize, drop_remainder: bool) -> Pass:
        """Group consecutive rows."""

        def grouped() -> Iterator[Row]:
            rows = source.read()
            for number in itertools.count():
                wanted = size(BatchInfo(self.epoch, number)) if callable(size) else size
                group = list(itertools.islice(rows, positive_int("batch", "batch_size", wanted)))
                if not group or (drop_remainder and len(group) < wanted):
                    return
                yield self._collate(group, number)

        if callable(size):
            return Stream(unknown(source.size), grouped())

        def count(rows: int) -> int:
            return rows // size if drop_remainder else -(-rows // size)

        if isinstance(source, Stream):
            return Stream(resized(source.size, count), grouped())
        return self.by_bounds(source, range(0, count(source.size) * size + 1, size))

    def by_bounds(self, source: Table, bounds: Sequence[int]) -> Table:
        """Make batch ``i`` of the rows from ``bounds[i]`` up to ``bounds[i + 1]``."""
        positions, block = np.arange(source.size), None if self.edit else source.block

        def batch(number: int) -> Row:
            members = positions[bounds[number] : bounds[number + 1]]
            return block(members) if block else self._collate(source.rows(members), number)

        return Table(len(bounds) - 1, lambda at: list(map(batch, at.tolist())), chunk=1)

    def _collate(self, rows: list[Row], number: int) -> Row:
        columns: Row = [list(values) for values in zip(*rows, strict=True)]
        if self.edit is not None:
            info = BatchInfo(self.epoch, number)
            columns = call_seeded(self.key + number, self.edit, columns, info)
        return [
            _stack(name, values) if isinstance(values, list) else values
            for name, values in zip(self.names, columns, strict=True)
        ]


def _stack(name: str, values: Sequence[Any]) -> Any:
    """Stack the values of column ``name`` along a new first axis."""
    kinds = list(dict.fromkeys(map(_kind, values)))
    if len(kinds) > 1:
        raise ValueError(f"batch: column {name!r} mixes rows of {kinds[0]} and of {kinds[1]}.")
    if len(values) and isinstance(values[0], dict):
        return {key: _stack(f"{name}.{key}", [item[key] for item in values]) for key in values[0]}
    try:
        return np.array(values)
    except ValueError:
        shapes = list(dict.fromkeys(np.shape(value) for value in values))
        raise ValueError(
            f"batch: the rows of column {name!r} must have one shape, got {shapes[:4]}. "
            "Resize or pad them first, or use padded_batch."
        ) from None


def _kind(value: Any) -> str:
    """Tell apart the rows that NumPy would stack by dropping keys or writing numbers as text."""
    if isinstance(value, dict):
        return f"the keys {sorted(value, key=str)}"
    return "text" if value.dtype.kind in "SU" else "numbers"


def map_columns(
    per_batch_map: Callable[..., Any], wiring: Rewiring, columns: Row, info: BatchInfo
) -> Row:
    """Edit a batch with a user's function."""
    results = per_batch_map(*[list(columns[slot]) for slot in wiring.slots], info)
    listed = [
        [as_value(row) for row in rows] if isinstance(rows, list) else as_value(rows)
        for rows in (results if isinstance(results, tuple) else (results,))
    ]
    return wiring.merge(columns, listed)


def paddings(pad_info: PadInfo | None, columns: list[str]) -> dict[int, Padding]:
    """Return the shape and the value for each column to pad, by its place."""
    if not isinstance(pad_info, Mapping | None):
        raise TypeError(f"padded_batch: pad_info must be a dict by column, got {pad_info!r:.80}.")
    found: dict[int, Padding] = {}
    for name, plan in (pad_info or dict.fromkeys(columns)).items():
        if plan is not None and (not isinstance(plan, list | tuple) or len(plan) != 2):
            raise TypeError(f"padded_batch: {name!r} needs (shape, value) or None, got {plan!r}.")
        shape, value = plan or (None, None)
        (slot,) = column_slots("padded_batch", name, columns)
        found[slot] = None if shape is None else padded_shape("padded_batch", shape), value
    return found


def pad_columns(plans: Mapping[int, Padding], columns: Row, info: BatchInfo) -> Row:
    """Edit a batch so that each planned column's rows have one shape."""
    return [_padded(rows, *plans[at]) if at in plans else rows for at, rows in enumerate(columns)]


def _padded(rows: list[Any], wanted: Sequence[int | None] | None, value: Any) -> list[Any]:
    if isinstance(rows[0], dict):
        return rows
    longest = dict(enumerate(map(max, zip(*(row.shape for row in rows), strict=False))))
    sizes = [None] * len(longest) if wanted is None else wanted
    shape = [longest.get(axis) if size is None else size for axis, size in enumerate(sizes)]
    return [pad_end("padded_batch", row, shape, value) for row in rows]
