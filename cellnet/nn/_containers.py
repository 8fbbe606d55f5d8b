"""Cells that hold other Cells."""

from __future__ import annotations

import operator
import weakref
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

from cellnet.core.state import edits
from cellnet.nn._cell import Cell

__all__ = ["CellDict", "CellList", "SequentialCell"]

# Sequences that had no parameters when they were assigned: their owners, and the names they took.
_FILLED_LATE: weakref.WeakKeyDictionary[Cell, tuple[weakref.ref[Cell], set[str]]]
_FILLED_LATE = weakref.WeakKeyDictionary()


class _Container(Cell):
    """Holds its items as attributes, whose names are the ones in `_keys`, in that order."""

    def __init__(self, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self._keys: tuple[str, ...] = ()
        self._prefix = ""

    def _note_prefix(self, prefix: str) -> None:
        self._prefix = prefix

    def _as_dict(self) -> dict[str, Cell]:
        attributes = vars(self)
        return {key: attributes[key] for key in self._keys}

    def _check(self, key: Any, cell: Any) -> None:
        owner = type(self).__name__
        if not isinstance(cell, Cell):
            raise TypeError(f"{owner}: holds Cells, got {cell!r}.")
        if not isinstance(key, str):
            raise TypeError(f"{owner}: a key must be a string, got {key!r}.")
        if not key or "." in key or (hasattr(self, key) and key not in self._keys):
            raise KeyError(f"{owner}: {key!r} is empty, has a dot or names an attribute.")

    def _put(self, key: str, cell: Cell) -> None:
        self._check(key, cell)
        if key not in vars(self):
            self._keys += (key,)
        self._hold(key, cell)

    def _hold(self, key: str, cell: Cell) -> None:
        vars(self)[key] = cell
        edits.note()
        if self._auto_prefix:
            cell.update_parameters_name(f"{self._prefix}{key}.")

    def _replace_all(self, items: Mapping[str, Cell]) -> None:
        for key, cell in items.items():
            self._check(key, cell)
        for key in self._keys:
            delattr(self, key)
        self._keys = tuple(items)
        for key, cell in items.items():
            self._hold(key, cell)

    def __len__(self) -> int:
        return len(self._keys)


class _Sequence(_Container):
    def _note_prefix(self, prefix: str) -> None:
        super()._note_prefix(prefix)
        _FILLED_LATE.pop(self, None)

    def _note_owner(self, owner: Cell) -> None:
        if next(iter(self.get_parameters()), None) is None:
            _FILLED_LATE[self] = weakref.ref(owner), set()

    def _name_as_mindspore_does(self, key: str, owner: Cell) -> None:
        """Give an appended item the names that MindSpore's checkpoints have for it.

        MindSpore guesses the prefix: it is what precedes the first item's key, at its last
        occurrence, in the first parameter's name. Where that would give two parameters one name,
        all take their paths instead.
        """
        cell = vars(self)[key]
        cell.update_parameters_name(f"{key}.")
        if not cell.parameters_dict():
            return
        first = (k for k in self._keys if vars(self)[k].parameters_dict())
        if (first_key := next(first)) != key:
            name = next(iter(vars(self)[first_key].parameters_dict()))
            prefix = name[: max(f".{name}".rfind(f".{first_key}."), 0)]
            cell.update_parameters_name(f"{prefix}{key}.")
        names = cell.parameters_dict()
        peers = [each for each in owner.cells() if each in _FILLED_LATE]
        if all(_FILLED_LATE[each][1].isdisjoint(names) for each in peers):
            _FILLED_LATE[self][1].update(names)
            return
        for each in peers:
            each.update_parameters_name(vars(each)["_prefix"])

    def __iter__(self) -> Iterator[Cell]:
        return map(vars(self).__getitem__, self._keys)

    def _key(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(
                f"{type(self).__name__}: index {index} is out of range for {len(self)} Cells."
            )
        return self._keys[index]

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return vars(self)[self._key(index)]
        part = SequentialCell() if isinstance(self, SequentialCell) else CellList()
        part._auto_prefix = False  # looking at some items must not rename their parameters
        part._replace_all({key: vars(self)[key] for key in self._keys[index]})
        return part

    def _renumber(self, cells: Iterable[Cell]) -> None:
        self._replace_all({str(number): cell for number, cell in enumerate(cells)})

    def __setitem__(self, index: int, cell: Cell) -> None:
        self._put(self._key(index), cell)

    def __delitem__(self, index: int | slice) -> None:
        gone = self._keys[index] if isinstance(index, slice) else (self._key(index),)
        kept = {key: cell for key, cell in self._as_dict().items() if key not in gone}
        if all(map(str.isdecimal, kept)):
            self._renumber(kept.values())
        else:
            self._replace_all(kept)

    def append(self, cell: Cell) -> None:
        """Add a Cell at the end."""
        number = len(self)
        while str(number) in vars(self):
            number += 1
        self._put(str(number), cell)
        owner = _FILLED_LATE[self][0]() if self._auto_prefix and self in _FILLED_LATE else None
        if owner is not None:
            self._name_as_mindspore_does(str(number), owner)

    def extend(self, cells: Iterable[Cell]) -> Any:
        """Add Cells at the end."""
        cells = list(cells)
        for cell in cells:
            self._check("new_item", cell)
        for cell in cells:
            self.append(cell)
        return self


class SequentialCell(_Sequence):
    """Calls its Cells in order, each on the result of the last.

    Args:
        *args: Cells, or one list of them, or one dict of named Cells.
    """

    def __init__(self, *args: Cell | Iterable[Cell] | Mapping[str, Cell]) -> None:
        super().__init__()
        cells: Any = args[0] if len(args) == 1 and not isinstance(args[0], Cell) else args
        if isinstance(cells, Mapping):
            self._replace_all(cells)
        else:
            self._renumber(cells)

    @property
    def cell_list(self) -> list[Cell]:
        """The Cells, in order."""
        return list(self)

    @cell_list.setter
    def cell_list(self, cells: Iterable[Cell]) -> None:
        cells = list(cells)
        if list(map(id, cells)) != list(map(id, self)):
            self._renumber(cells)

    def construct(self, input_data: Any) -> Any:
        for cell in self:
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    """A list whose Cells are registered as children."""

    def __init__(self, cells: Iterable[Cell] = (), /, *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self._renumber(cells)

    def __iadd__(self, cells: Iterable[Cell]) -> Any:
        return self.extend(cells)

    def insert(self, index: int, cell: Cell) -> None:
        """Add a Cell before `index`."""
        cells = list(self)
        cells.insert(index, cell)
        self._renumber(cells)


class CellDict(_Container):
    """An ordered dict whose Cells are registered as children."""

    def __init__(self, cells: Any = (), /, *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.update(cells)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return vars(self)[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        self._put(key, cell)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._as_dict().keys()

    def values(self) -> ValuesView[Cell]:
        """Return the Cells."""
        return self._as_dict().values()

    def items(self) -> ItemsView[str, Cell]:
        """Return the names with their Cells."""
        return self._as_dict().items()

    def update(self, cells: Any) -> None:
        """Add or replace Cells, from a mapping or from pairs."""
        cells = OrderedDict(cells)
        for key, cell in cells.items():
            self._check(key, cell)
        for key, cell in cells.items():
            self._put(key, cell)

    def pop(self, key: str) -> Any:
        """Remove a Cell and return it."""
        cell = self[key]
        delattr(self, key)
        self._keys = tuple(each for each in self._keys if each != key)
        return cell

    def clear(self) -> None:
        """Remove all the Cells."""
        self._replace_all({})
