"""``Dataset``: the methods that build, describe, iterate and resume a pipeline."""

from __future__ import annotations

import builtins
import math
import secrets
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from cellnet.core.arguments import fraction, integer, positive_int
from cellnet.dataset import _stages as stages, config
from cellnet.dataset._checks import Names, column_list, column_slots
from cellnet.dataset._iterators import EpochIterator, to_tensor
from cellnet.dataset._rows import Pass, Row, as_value, pad_end, stack
from cellnet.dataset._run import Run, call_seeded
from cellnet.dataset._samplers import Sampled
from cellnet.dataset._stages import BatchInfo, Rewiring
from cellnet.dataset._threads import prefetch, worker_count
from cellnet.dataset.transforms import Compose, Operation

T = TypeVar("T")
BatchSize = int | Callable[[BatchInfo], int]
PadInfo = Mapping[str, tuple[Sequence[int | None] | None, Any] | None]


class DatasetCache:
    """Names a MindSpore cache server. ``cache=`` is a tuning hint: no server is contacted."""

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
    ) -> None:
        self.session_id, self.size, self.spilling = session_id, size, spilling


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


class Dataset:
    """A recipe for rows of named columns. Each method that changes it returns a new Dataset.

    The rows of a pass depend only on the seed and the epoch. Each pass that starts takes the
    next epoch, unless ``set_epoch`` or ``load_state_dict`` has said where to start.
    """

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

    def _then(
        self, open_pass: Callable[[Run], Pass], columns: list[str] | None = None, **traits: Any
    ) -> Dataset:
        traits["slow"] = self._traits.slow or traits.get("slow", False)
        changed = replace(self._traits, depth=self._traits.depth + 1, **traits)
        return Dataset(columns or self._columns, open_pass, changed)

    # Building

    def map(
        self,
        operations: Operation | Sequence[Operation],
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
        cache: DatasetCache | None = None,
        offload: bool | None = None,
    ) -> Dataset:
        """Apply ``operations`` in turn to some columns of each row.

        Args:
            operations: Transforms, or functions that take one NumPy array per input column and
                return an array or a tuple of arrays.
            input_columns: The columns to read; the first one by default.
            output_columns: The names of the results; those of the inputs by default.
            num_parallel_workers: The most threads to use. Your own functions get one by default.
            python_multiprocessing: Says that your functions cannot share a process, so they are
                called one at a time.
            max_rowsize: A tuning hint without effect, as are ``cache`` and ``offload``.
        """
        chain = Compose([operations] if callable(operations) else operations)
        wiring = Rewiring("map", self._columns, input_columns or self._columns[0], output_columns)
        workers = worker_count("map", num_parallel_workers, None if chain.builtin else 1)
        if python_multiprocessing and not chain.builtin:
            workers = 1
        convert = np.asarray if chain.builtin else as_value
        batchable = chain.batchable and len(wiring.slots) == 1

        def on_row(row: Row) -> Row:
            results = chain.run(*[row[slot] for slot in wiring.slots])
            return wiring.merge(row, [convert(result) for result in results])

        def on_block(block: Row) -> Row:
            return wiring.merge(block, [chain.on_batch(block[wiring.slots[0]])])

        def open_pass(run: Run) -> Pass:
            source = self._open(run)
            mapped = stages.map_blocks(source, on_block) if batchable else None
            key = run.noise_key(self._traits.depth + 1)
            return mapped or stages.map_rows(source, on_row, key, workers)

        return self._then(open_pass, wiring.columns, slow=not batchable)

    def batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
    ) -> Dataset:
        """Stack consecutive rows along a new first axis.

        Args:
            batch_size: The rows in a batch, or a function from ``BatchInfo`` to that number.
            drop_remainder: Drop a last batch that is short.
            num_parallel_workers: A tuning hint without effect, as are ``python_multiprocessing``
                and ``max_rowsize``.
            per_batch_map: Takes a list of rows for each input column, then a ``BatchInfo``, and
                returns a tuple with a list of rows for each output column.
            input_columns: The columns that ``per_batch_map`` reads; all by default.
            output_columns: The names of its results; those of the inputs by default.
        """
        if per_batch_map is None:
            if input_columns or output_columns:
                raise ValueError("batch: input_columns and output_columns need a per_batch_map.")
            return self._batch(batch_size, drop_remainder, self._columns, None)
        wiring = Rewiring("batch", self._columns, input_columns or self._columns, output_columns)

        def edit(columns: Row, info: BatchInfo) -> Row:
            results = per_batch_map(*[list(columns[slot]) for slot in wiring.slots], info)
            results = results if isinstance(results, tuple) else (results,)
            listed = [
                [as_value(row) for row in rows] if isinstance(rows, list) else as_value(rows)
                for rows in results
            ]
            return wiring.merge(columns, listed)

        return self._batch(batch_size, drop_remainder, wiring.columns, edit)

    def padded_batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
    ) -> Dataset:
        """Pad rows at the end of each axis, then stack them.

        ``pad_info`` maps a column to ``(shape, value)``. None, as the shape or one of its sizes,
        means the largest in the batch. An empty dict pads every column with zeros that way.
        """
        plans = dict.fromkeys(self._columns) if pad_info == {} else pad_info or {}
        slots = column_slots("padded_batch", list(plans), self._columns) if plans else []

        def edit(columns: Row, info: BatchInfo) -> Row:
            padded = list(columns)
            for slot, plan in builtins.zip(slots, plans.values(), strict=True):
                wanted, value = plan or (None, None)
                shape = np.max([row.shape for row in columns[slot]], axis=0).tolist()
                if wanted is not None:
                    shape = [shape[i] if size is None else size for i, size in enumerate(wanted)]
                padded[slot] = [pad_end("padded_batch", row, shape, value) for row in columns[slot]]
            return padded

        return self._batch(batch_size, drop_remainder, self._columns, edit)

    def _batch(
        self,
        size: BatchSize,
        drop_remainder: bool,
        names: list[str],
        edit: Callable[[Row, BatchInfo], Row] | None,
    ) -> Dataset:
        size = size if callable(size) else positive_int("batch", "batch_size", size)

        def open_pass(run: Run) -> Pass:
            key = run.noise_key(self._traits.depth + 1)

            def collate(rows: list[Row], number: int) -> Row:
                columns: Row = [list(values) for values in builtins.zip(*rows, strict=True)]
                if edit is not None:
                    columns = call_seeded(key + number, edit, columns, BatchInfo(run.epoch, number))
                return [
                    stack(name, values) if isinstance(values, list) else values
                    for name, values in builtins.zip(names, columns, strict=True)
                ]

            source = self._open(run)
            return stages.batch(source, size, drop_remainder, collate, edit is None, run.epoch)

        reported = -1 if callable(size) else size
        stage = self._then(open_pass, names, batch_size=reported, slow=edit is not None)
        return BatchDataset(names, open_pass, stage._traits)

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draw each row at random from the next ``buffer_size``, anew in every epoch."""
        size, stage = positive_int("shuffle", "buffer_size", buffer_size), self._traits.depth + 1
        return self._then(lambda run: stages.shuffle(self._open(run), size, run.order_rng(stage)))

    def repeat(self, count: int | None = None) -> Dataset:
        """Go through the rows ``count`` times in each epoch; for ever if it is None or -1."""
        rounds = None if count is None or count == -1 else positive_int("repeat", "count", count)
        return self._then(
            lambda run: stages.repeat(self._open, rounds, run), repeat_count=rounds or -1
        )

    def take(self, count: int = -1) -> Dataset:
        """Keep the first ``count`` rows; all of them if it is -1."""
        if count == -1:
            return self._then(self._open)
        count = positive_int("take", "count", count)
        return self._then(lambda run: stages.take(self._open(run), count))

    def skip(self, count: int) -> Dataset:
        """Drop the first ``count`` rows."""
        count = integer("skip", "count", count, 0)
        return self._then(lambda run: stages.skip(self._open(run), count))

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """Keep the rows for which ``predicate`` of the input columns (all by default) is true."""
        slots = column_slots("filter", input_columns or self._columns, self._columns)

        def holds(row: Row) -> Any:
            return predicate(*[row[slot] for slot in slots])

        stage = self._traits.depth + 1
        return self._then(
            lambda run: stages.keep(self._open(run), holds, run.noise_key(stage)), slow=True
        )

    def project(self, columns: Names) -> Dataset:
        """Keep only ``columns``, in the order given."""
        slots = column_slots("project", columns, self._columns)

        def chosen(row: Row) -> Row:
            return [row[slot] for slot in slots]

        def open_pass(run: Run) -> Pass:
            source = self._open(run)
            return stages.map_blocks(source, chosen) or stages.map_rows(source, chosen)

        return self._then(open_pass, list(chosen(self._columns)))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Give some columns new names."""
        wiring = Rewiring("rename", self._columns, input_columns, output_columns)
        if len(wiring.slots) != len(wiring.outputs):
            raise ValueError(f"rename: cannot pair {input_columns!r} with {output_columns!r}.")
        return self._then(self._open, wiring.columns)

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return ``apply_func(self)``."""
        return apply_func(self)

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Follow these rows with those of ``datasets``, which have the same columns."""
        parts = self._with("concat", datasets)
        if any(sorted(part._columns) != sorted(self._columns) for part in parts):
            raise ValueError(f"concat: the columns differ: {[part._columns for part in parts]}.")
        aligned = [p if p._columns == self._columns else p.project(self._columns) for p in parts]
        return self._join(aligned, stages.concat, self._columns)

    __add__ = concat

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Add the columns of ``datasets``, row by row, until the shortest ends."""
        parts = self._with("zip", datasets)
        columns = column_list("zip", [name for part in parts for name in part._columns])
        return self._join(parts, stages.side_by_side, columns)

    def _with(self, owner: str, others: Dataset | Sequence[Dataset]) -> list[Dataset]:
        parts = [self, *others] if isinstance(others, Sequence) else [self, others]
        if not all(isinstance(part, Dataset) for part in parts):
            raise TypeError(f"{owner}: needs a Dataset or a list of them, got {others!r:.80}.")
        return parts

    def _join(
        self, parts: list[Dataset], join: Callable[[list[Pass]], Pass], columns: list[str]
    ) -> Dataset:
        return self._then(
            lambda run: join([part._open(run.branch(i)) for i, part in enumerate(parts)]),
            columns,
            slow=any(part._traits.slow for part in parts),
            one_cursor=any(part._traits.one_cursor for part in parts),
        )

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Divide the rows into parts that stay disjoint in every epoch and every process.

        Args:
            sizes: Row counts that add up to the size, or fractions that add up to 1.
            randomize: Choose the members at random, and reshuffle each part in every epoch.
        """
        counts = _split_counts(sizes, self.get_dataset_size())
        fixed, stage = (config.chosen_seed() or 0,), self._traits.depth + 1
        order = np.arange(sum(counts))
        if randomize:
            Run(0, fixed, fixed).order_rng(stage).shuffle(order)

        def part(members: Any) -> Dataset:
            def open_pass(run: Run) -> Pass:
                ordered = run.order_rng(stage).permutation(members) if randomize else members
                return stages.pick(self._open(replace(run, order=fixed)), ordered)

            return self._then(open_pass)

        return tuple(part(members) for members in np.split(order, np.cumsum(counts)[:-1]))

    def use_sampler(self, new_sampler: Iterable[int]) -> None:
        """Replace a source's sampler, or sample the rows of a ``concat``, in place."""
        if isinstance(self._open, Sampled):
            self._open = replace(self._open, sampler=new_sampler)
        else:
            self._open = Sampled(self._open, new_sampler)
        self._size = None

    # Describing

    def get_dataset_size(self) -> int:
        """Return the rows (batches, after ``batch``) in an epoch, or in a round if it is endless.

        After ``filter``, or on a source without a length, the first call counts them in a pass.
        """
        if self._size is None:
            rows = self._probe()
            if rows.size == math.inf:
                rows = self._probe(once=True)
            self._size = sum(1 for _ in rows.read()) if rows.size is None else int(rows.size)
        return self._size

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
        return next(stages.take(self._probe(), 1).read(), ())

    def _probe(self, once: bool = False) -> Pass:
        key = (self._seed(), 0)
        return self._open(Run(0, key, key, probe=True, once=once))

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
            named = dict(builtins.zip(self._columns, row, strict=True))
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
        if set(state) != {"seed", "epoch", "step"}:
            raise ValueError(f"load_state_dict: needs seed, epoch and step, got {list(state)}.")
        seed = int(state["seed"])
        self.set_epoch(int(state["epoch"]), int(state["step"]))
        self._loaded_seed = seed

    def reset(self) -> None:
        """Do nothing, as in MindSpore: every new iterator starts a fresh pass."""


class BatchDataset(Dataset):
    """What ``batch`` and ``padded_batch`` return."""


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Join the columns of ``datasets``, row by row, until the shortest ends."""
    return datasets[0].zip(datasets[1:])


def _split_counts(sizes: Sequence[float], total: int) -> list[int]:
    if all(isinstance(size, int | np.integer) for size in sizes):
        counts = [int(size) for size in sizes]
    elif math.isclose(
        sum(fraction("split", "a fraction", size) for size in sizes), 1, abs_tol=1e-5
    ):
        counts = [round(size * total) for size in sizes]
        spare = total - sum(counts)
        # The first part that can afford it absorbs the rounding.
        counts[next((i for i, count in enumerate(counts) if count + spare > 0), 0)] += spare
    else:
        raise ValueError(f"split: fractions must add up to 1, got {list(sizes)}.")
    if sum(counts) != total or min(counts, default=0) < 1:
        raise ValueError(f"split: {list(sizes)} does not divide {total} rows into non-empty parts.")
    return counts
