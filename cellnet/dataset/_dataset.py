"""``Dataset``: the methods that add a stage to a pipeline."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cellnet.dataset import _batching as batching, _stages as stages, config
from cellnet.dataset._batching import BatchSize, Edit, PadInfo
from cellnet.dataset._columns import Names, Rewiring, column_list, column_slots
from cellnet.dataset._pipeline import Pipeline
from cellnet.dataset._rows import Pass, Row, as_value
from cellnet.dataset._run import Run
from cellnet.dataset._samplers import Sampled, reusable
from cellnet.dataset._threads import worker_count
from cellnet.dataset.transforms import Compose, Operation
from cellnet.support.arguments import flag, fraction, function, integer, positive_int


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


class Dataset(Pipeline):
    """A recipe for rows of named columns. Each method that changes it returns a new Dataset.

    The rows of a pass depend only on the seed and the epoch. Each pass that starts takes the
    next epoch, unless ``set_epoch`` or ``load_state_dict`` has said where to start.
    """

    def _then(
        self, open_pass: Callable[[Run], Pass], columns: list[str] | None = None, **traits: Any
    ) -> Dataset:
        traits["slow"] = self._traits.slow or traits.get("slow", False)
        changed = replace(self._traits, depth=self._traits.depth + 1, **traits)
        return Dataset(columns or self._columns, open_pass, changed)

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
        listed: Any = operations if isinstance(operations, list | tuple) else [operations]
        chain = Compose([function("map", "an operation", each) for each in listed])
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
        function("batch", "per_batch_map", per_batch_map)
        edit = functools.partial(batching.map_columns, per_batch_map, wiring)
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
        means the largest in the batch. By default every column is padded with zeros that way.
        """
        edit = functools.partial(batching.pad_columns, batching.paddings(pad_info, self._columns))
        return self._batch(batch_size, drop_remainder, self._columns, edit)

    def _batch(
        self, size: BatchSize, drop_remainder: bool, names: list[str], edit: Edit | None
    ) -> Dataset:
        size = size if callable(size) else positive_int("batch", "batch_size", size)
        flag("batch", "drop_remainder", drop_remainder)

        def open_pass(run: Run) -> Pass:
            key = run.noise_key(self._traits.depth + 1)
            collation = batching.Collation(names, edit, run.epoch, key)
            return collation.by_size(self._open(run), size, drop_remainder)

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
        function("filter", "predicate", predicate)
        slots = column_slots("filter", input_columns or self._columns, self._columns)

        def holds(row: Row) -> Any:
            return predicate(*[row[slot] for slot in slots])

        stage = self._traits.depth + 1
        return self._then(lambda run: stages.keep(self._open(run), holds, run, stage), slow=True)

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
        return function("apply", "apply_func", apply_func)(self)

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
        """Divide the rows into parts that stay disjoint in every epoch.

        Processes agree on the parts if they have the same seed, or none, and a sampler of yours
        draws only from ``row_rng``. Reading a part raises ``RuntimeError`` if an iterable source
        gives other rows than before, or in another order.

        Args:
            sizes: Row counts that add up to the size, or fractions that add up to 1.
            randomize: Choose the members at random, and reshuffle each part in every epoch.
        """
        fixed, stage, held = (config.chosen_seed() or 0,), self._traits.depth + 1, dict[Any, Any]()
        first = Run(0, fixed, fixed, probe=True, held=held)
        counts = _split_counts(sizes, self._count(first))
        order = np.arange(sum(counts))
        if flag("split", "randomize", randomize):
            first.order_rng(stage).shuffle(order)

        def part(members: Any) -> Dataset:
            def open_pass(run: Run) -> Pass:
                ordered = run.order_rng(stage).permutation(members) if randomize else members
                return stages.pick(self._open(replace(run, order=fixed, held=held)), ordered)

            return self._then(open_pass)

        return tuple(part(members) for members in np.split(order, np.cumsum(counts)[:-1]))

    def use_sampler(self, new_sampler: Iterable[int]) -> None:
        """Replace a source's sampler, or sample the rows of a ``concat``, in place."""
        new_sampler = reusable("use_sampler", new_sampler)
        if isinstance(self._open, Sampled):
            self._open = replace(self._open, sampler=new_sampler)
        else:
            self._open = Sampled(self._open, new_sampler)
        self._size = None


class BatchDataset(Dataset):
    """What ``batch`` and ``padded_batch`` return."""


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Join the columns of ``datasets``, row by row, until the shortest ends."""
    if not isinstance(datasets, Sequence) or not datasets or not isinstance(datasets[0], Dataset):
        raise TypeError(f"zip: needs a list of Datasets, got {datasets!r:.80}.")
    return datasets[0].zip(datasets[1:])


def _split_counts(sizes: Sequence[float], total: int) -> list[int]:
    if not isinstance(sizes, list | tuple | np.ndarray):
        raise TypeError(f"split: sizes must be a list such as [0.8, 0.2], got {sizes!r}.")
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
