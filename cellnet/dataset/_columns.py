"""Naming columns, and finding them by name."""

from collections.abc import Iterable, Sequence
from typing import Any

from cellnet.dataset._rows import Row

Names = str | Sequence[str]


def column_list(owner: str, names: Names) -> list[str]:
    """Return one name, or several distinct ones, as a list."""
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not listed or not all(isinstance(name, str) and name for name in listed):
        raise TypeError(f"{owner}: columns must be named by non-empty strings, got {names!r}.")
    if len(set(listed)) < len(listed):
        raise ValueError(f"{owner}: column names must be distinct, got {listed}.")
    return listed


def column_slots(owner: str, names: Names, columns: list[str]) -> list[int]:
    """Return where each of ``names`` stands in ``columns``."""
    listed = column_list(owner, names)
    if missing := [name for name in listed if name not in columns]:
        raise ValueError(f"{owner}: there is no column {missing[0]!r}; the columns are {columns}.")
    return [columns.index(name) for name in listed]


class Rewiring:
    """Which columns a function reads, and where its results go.

    As many results as inputs take the inputs' places. Otherwise the results come first and the
    untouched columns follow.
    """

    def __init__(
        self, owner: str, columns: list[str], inputs: Names, outputs: Names | None
    ) -> None:
        self.owner = owner
        self.slots = column_slots(owner, inputs, columns)
        self.outputs = column_list(owner, outputs or inputs)
        self.columns = column_list(owner, self.merge(columns, self.outputs))

    def merge(self, row: Row, results: Row) -> list[Any]:
        """Return ``row`` with ``results`` instead of the columns that were read."""
        if len(results) != len(self.outputs):
            raise ValueError(
                f"{self.owner}: the function returned {len(results)} values for the columns "
                f"{self.outputs}. Return a tuple with one each, or name them in output_columns."
            )
        if len(results) != len(self.slots):
            return [*results, *(value for i, value in enumerate(row) if i not in self.slots)]
        merged = list(row)
        for slot, value in zip(self.slots, results, strict=True):
            merged[slot] = value
        return merged
