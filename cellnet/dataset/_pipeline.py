"""What a finished pipeline can do: describe its rows, iterate over them, and resume."""

import math
import secrets
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from cellnet.dataset import _stages as stages, config
from cellnet.dataset._columns import Names, column_list, column_slots
from cellnet.dataset._iterators import EpochIterator, to_tensor
from cellnet.dataset._rows import Pass, Row
from cellnet.dataset._run import Run
from cellnet.dataset._threads import prefetch
from cellnet.support.arguments import integer, positive_int

T = TypeVar("T")


@dataclass(frozen=True)
class Traits:
    """What a stage inherits from the stages before it.

    Attributes:
        depth: The number of earlier stages, which gives each stage randomness of its own.
        slow: Some stage works row by row, so a prefetch thread pays.
        one_cursor: The source is its own iterator, so reading ahead would lose rows.
    """

    depth: int = 0
    slow: bool = False
    one_cursor: bool = False
    batch_size: int = 1
    repeat_count: int = 1
    classes: Mapping[str, int] | None = None


@dataclass
class _Position:
    seed: int
    epoch: int
    step: int


class Pipeline:
    """The base of ``Dataset``: named columns, and a function that opens one pass over the rows."""

    def __init__(
        self, columns: list[str], open_pass: Callable[[Run], Pass], traits: Traits
    ) -> None:
        self._columns = columns
        self._open = open_pass
        self._traits = traits
        self._size: int | None = None
        self._drawn_seed = ~secrets.randbits(31)
        self._loaded_seed: int | None = None
        self._next = (0, 0)
        self._position: _Position | None = None

    # Describing

    def get_dataset_size(self) -> int:
        """Return the rows (batches, after ``batch``) in an epoch, or in a round if it is endless.

        After ``filter``, or on a source without a length, the first call counts them in a pass.
        """
        if self._size is None:
            self._size = self._count(self._probe())
        return self._size

    def _count(self, run: Run) -> int:
        rows = self._open(run)
        if rows.size == math.inf:
            rows = self._open(replace(run, once=True))
        return sum(1 for _ in rows.read()) if rows.size is None else int(rows.size)

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def get_col_names(self) -> list[str]:
        """Return the names of the columns."""
        return list(self._columns)

    def get_batch_size(self) -> int:
        """Return the size given to the last ``batch``: 1 without one, -1 for a function."""
        return self._traits.batch_size

    def get_repeat_count(self) -> int:
        """Return the count given to the last ``repeat``: 1 without one, -1 if endless."""
        return self._traits.repeat_count

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each class folder; empty for other sources."""
        return dict(self._traits.classes or {})

    def num_classes(self) -> int | None:
        """Return the number of class folders; None for other sources."""
        return None if self._traits.classes is None else len(self._traits.classes)

    def output_shapes(self) -> list[list[int]]:
        """Return the shape of each column in the first row."""
        return [list(np.shape(value)) for value in self._first_row()]

    def output_types(self) -> list[np.dtype[Any]]:
        """Return the dtype of each column in the first row."""
        return [np.asarray(value).dtype for value in self._first_row()]

    def _first_row(self) -> Row:
        return next(stages.take(self._open(self._probe()), 1).read(), ())

    def _probe(self) -> Run:
        key = (self._seed(), 0)
        return Run(0, key, key, probe=True)

    # Iterating

    def create_tuple_iterator(
        self,
        columns: Names | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> EpochIterator[list[Any]]:
        """Iterate over rows as lists of Tensors on the current device.

        Args:
            columns: The columns to give, in order; all by default.
            num_epochs: How often the iterator can be run through; -1 sets no limit.
            output_numpy: Give NumPy arrays instead.
            do_copy: Without effect: rows never share memory with their source.
        """
        names = self._columns if columns is None else column_list("iterator", columns)
        slots = column_slots("create_tuple_iterator", names, self._columns)
        if output_numpy:
            return self._iterator(lambda row: [row[slot] for slot in slots], names, num_epochs)
        return self._iterator(lambda row: [to_tensor(row[i]) for i in slots], names, num_epochs)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> EpochIterator[dict[str, Any]]:
        """Iterate over rows as dicts by column name; see ``create_tuple_iterator``."""

        def present(row: Row) -> dict[str, Any]:
            named = dict(zip(self._columns, row, strict=True))
            return named if output_numpy else to_tensor(named)

        return self._iterator(present, self._columns, num_epochs)

    def __iter__(self) -> EpochIterator[list[Any]]:
        return self.create_tuple_iterator(num_epochs=1)

    def _iterator(
        self, present: Callable[[Row], T], columns: list[str], num_epochs: int
    ) -> EpochIterator[T]:
        if num_epochs != -1:
            positive_int("iterator", "num_epochs", num_epochs)
        return EpochIterator(lambda: self._epoch(present), columns, num_epochs)

    def _epoch(self, present: Callable[[Row], T]) -> Generator[T, None, None]:
        position = self._position = _Position(self._seed(), *self._next)
        self._next = (position.epoch + 1, 0)
        key = (position.seed, position.epoch)
        rows = self._open(Run(position.epoch, key, key)).read(position.step)
        if self._traits.slow and not self._traits.one_cursor:
            rows = prefetch(rows, config.get_prefetch_size())
        try:
            for row in rows:
                presented = present(row)
                position.step += 1
                yield presented
        finally:
            if isinstance(rows, Generator):
                rows.close()
        position.epoch, position.step = position.epoch + 1, 0

    # Resuming

    def _seed(self) -> int:
        seed = config.chosen_seed() if self._loaded_seed is None else self._loaded_seed
        return self._drawn_seed if seed is None else seed

    def set_epoch(self, epoch: int, step: int = 0) -> None:
        """Start the next pass at row ``step`` of ``epoch``; both count from 0."""
        self._next = (
            integer("set_epoch", "epoch", epoch, 0),
            integer("set_epoch", "step", step, 0),
        )
        self._position = None

    def state_dict(self) -> dict[str, int]:
        """Return the ``seed``, ``epoch`` and ``step`` of the next row that the consumer would get.

        Rows that were only prefetched do not count. The epoch advances when the pass reports
        its end, so a state taken at the last row resumes with a pass that is empty.
        """
        return dict(vars(self._position or _Position(self._seed(), *self._next)))

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Make the next pass continue from a ``state_dict`` of an identically built pipeline."""
        if not isinstance(state, Mapping) or set(state) != {"seed", "epoch", "step"}:
            raise ValueError(f"load_state_dict: needs seed, epoch and step, got {state!r:.100}.")
        seed = int(state["seed"])
        self.set_epoch(int(state["epoch"]), int(state["step"]))
        self._loaded_seed = seed

    def reset(self) -> None:
        """Do nothing, as in MindSpore: every new iterator starts a fresh pass."""
