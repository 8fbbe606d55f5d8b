"""Sources that call Python code: indexable objects, iterables and generators."""

import itertools
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from cellnet.dataset import _stages as stages
from cellnet.dataset._batching import Collation, Edit, map_columns
from cellnet.dataset._columns import Names, Rewiring, column_list
from cellnet.dataset._dataset import Dataset
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._rows import Pass, Row, Stream, Table, as_value
from cellnet.dataset._run import Run, call_seeded
from cellnet.dataset._samplers import reusable, runs_once, sampled, sampled_batches
from cellnet.dataset._schema import Schema
from cellnet.dataset._threads import worker_count
from cellnet.support.arguments import function, integer

_END = object()


class GeneratorDataset(Dataset):
    """Rows made by Python code. Each row is a tuple with one value per column.

    Args:
        source: An object with ``__getitem__`` and ``__len__``, an iterable, or a function that
            returns an iterable. Only the first kind can be shuffled, sampled or sharded.
        column_names: The names of the columns.
        column_types: Their dtypes, which are checked.
        schema: Names and dtypes together, instead of the two above.
        num_parallel_workers: The most threads that call ``__getitem__`` at once, provided that
            ``python_multiprocessing`` is false.
        python_multiprocessing: Says that the source cannot share a process, so it is called one
            row at a time.
        max_rowsize: A tuning hint without effect.
        batch_sampler: Gives a list of indices for each batch, so that the rows are batches. It
            stands instead of ``sampler``, ``shuffle``, ``num_samples`` and shards.
        collate_fn: With ``batch_sampler``, takes a list of rows for each column, and returns a
            tuple with the batch of each. By default the rows are stacked.

    The other arguments are those of ``NumpySlicesDataset``.
    """

    def __init__(
        self,
        source: Any,
        column_names: Names | None = None,
        column_types: Sequence[Any] | None = None,
        schema: Schema | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: Any = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        collate_fn: Callable[..., Any] | None = None,
    ) -> None:
        owner = "GeneratorDataset"
        if isinstance(source, str | os.PathLike):
            raise TypeError(f"{owner}: source must give rows, as a list does, got {source!r:.80}.")
        if collate_fn is not None and batch_sampler is None:
            raise ValueError(f"{owner}: collate_fn needs a batch_sampler.")
        workers = worker_count(owner, num_parallel_workers, 1)
        names, schema = _declared(column_names, column_types, schema)
        reader = _Reader(source, names, schema, 1 if python_multiprocessing else workers)
        sampling = (num_samples, shuffle, sampler, num_shards, shard_id)
        self.source, indexable = source, hasattr(source, "__getitem__")
        if not (indexable or isinstance(source, Iterable) or callable(source)):
            raise TypeError(f"{owner}: source must be indexable, iterable or callable: {source!r}.")

        open_pass: Callable[[Run], Pass]
        if not indexable or not isinstance(source, Sized):
            picks = sampler is not None or batch_sampler is not None
            if picks or num_shards not in (None, 1) or shard_id not in (None, 0):
                raise ValueError(f"{owner}: a sampler or shards need __getitem__ and __len__.")
            if shuffle:
                warnings.warn(
                    f"{owner}: a source without __getitem__ and __len__ is read in its own order. "
                    "Call .shuffle(buffer_size) on the dataset instead.",
                    stacklevel=2,
                )
            open_pass = partial(reader.stream, integer(owner, "num_samples", num_samples or 0, 0))
            traits = Traits(slow=True, one_cursor=isinstance(source, Iterator))
        elif batch_sampler is None:
            open_pass = replace(sampled(owner, reader.indices, *sampling), then=reader.fetched)
            traits = Traits(slow=True)
        elif any(each is not None for each in sampling):
            raise ValueError(
                f"{owner}: a batch_sampler decides the rows alone; leave out sampler, shuffle, "
                "num_shards, shard_id and num_samples."
            )
        else:
            edit = None if collate_fn is None else _collating(collate_fn, names)
            open_pass = partial(reader.batches, reusable(owner, batch_sampler), edit)
            traits = Traits(depth=1, slow=True, batch_size=-1)
        super().__init__(names, open_pass, traits)


def _declared(
    names: Names | None, types: Sequence[Any] | None, schema: Schema | None
) -> tuple[list[str], Schema | None]:
    """Return the names of the columns, and any schema to check the rows by."""
    owner = "GeneratorDataset"
    if not isinstance(schema, Schema | None) or not isinstance(types, list | tuple | None):
        raise TypeError(f"{owner}: schema must be a Schema, and column_types a list of dtypes.")
    if (names is None) == (schema is None) or (schema and types):
        raise ValueError(f"{owner}: give either column_names (and column_types) or a schema.")
    names = column_list(owner, list(schema.columns) if schema else names or [])
    if types is not None:
        if len(types) != len(names):
            raise ValueError(f"{owner}: got {len(types)} column_types for {names}.")
        schema = Schema()
        for name, dtype in zip(names, types, strict=True):
            schema.add_column(name, dtype)
    return names, schema


def _collating(collate_fn: Callable[..., Any], names: list[str]) -> Edit:
    function("GeneratorDataset", "collate_fn", collate_fn)
    wiring = Rewiring("collate_fn", names, names, None)
    return partial(
        map_columns, lambda *columns_and_info: collate_fn(*columns_and_info[:-1]), wiring
    )


class _Reader:
    """Calls a user's source and turns what it gives into rows."""

    def __init__(self, source: Any, names: list[str], schema: Schema | None, workers: int) -> None:
        self.source, self.names, self.schema, self.workers = source, names, schema, workers
        self.gave_rows = False
        # Two live iterators must not both enter a source that is not safe for threads.
        self.lock = threading.RLock() if workers == 1 else nullcontext()

    def row(self, item: Any) -> Row:
        several = isinstance(item, tuple) or (
            isinstance(item, list) and len(item) == len(self.names)
        )
        row = [as_value(value) for value in (item if several else (item,))]
        if len(row) != len(self.names):
            raise ValueError(
                f"GeneratorDataset: the source gave {len(row)} values for the columns "
                f"{self.names}. Give a tuple with one value for each."
            )
        if self.schema:
            self.schema.check(row)
        return row

    def indices(self, run: Run) -> Table:
        return Table(len(self.source), lambda at: at[:, None].tolist())

    def fetched(self, indices: Table, run: Run) -> Table:
        return stages.map_table(indices, self._fetch, run.noise_key(0), self.workers)

    def _fetch(self, index_row: Row) -> Row:
        try:
            with self.lock:
                return self.row(self.source[index_row[0]])
        except Exception as error:
            error.add_note(f"GeneratorDataset was reading row {index_row[0]} of its source.")
            raise

    def batches(self, sampler: Iterable[Iterable[int]], edit: Edit | None, run: Run) -> Table:
        indices, bounds = sampled_batches(self.indices(run), sampler, run)
        collation = Collation(self.names, edit, run.epoch, run.noise_key(1))
        return collation.by_bounds(self.fetched(indices, run), bounds)

    def stream(self, limit: int, run: Run) -> Pass:
        rows = Stream(len(self.source) if isinstance(self.source, Sized) else None, self._rows(run))
        return stages.take(rows, limit) if limit else rows

    def _rows(self, run: Run) -> Iterator[Row]:
        source, key = self.source, run.noise_key(0)
        advice = "Pass the generator function itself, or an object whose __iter__ starts afresh."
        if run.probe and runs_once(source):
            raise TypeError(f"GeneratorDataset: measuring an iterator would use it up. {advice}")
        is_function = callable(source) and not isinstance(source, Iterable)
        items = call_seeded(key - 1, lambda: iter(source() if is_function else source))
        marks: dict[int, int] = run.first_time(self, dict)
        for position in itertools.count():
            item = call_seeded(key + position, next, items, _END)
            if item is _END:
                if position == 0 and self.gave_rows and items is source:
                    raise RuntimeError(f"GeneratorDataset: the source is used up. {advice}")
                return
            self.gave_rows = True
            row = self.row(item)
            if run.held is not None and marks.setdefault(position, mark := _mark(row)) != mark:
                raise RuntimeError(
                    f"split: row {position} of the source is not what it was in an earlier pass,"
                    " so the parts could share rows. Leave random order to .shuffle() and random"
                    " changes to .map(), or give the source __getitem__ and __len__."
                )
            yield row


def _mark(values: Iterable[Any]) -> int:
    """Hash the contents of a row."""
    return hash(tuple(_mark(x.values()) if isinstance(x, dict) else x.tobytes() for x in values))


class PaddedDataset(GeneratorDataset):
    """The given rows, each a dict by column name, to be appended to another dataset."""

    def __init__(self, padded_samples: Sequence[Mapping[str, Any]]) -> None:
        listed = isinstance(padded_samples, list | tuple)
        if not listed or not all(isinstance(sample, Mapping) for sample in padded_samples):
            raise TypeError(f"PaddedDataset: needs a list of dicts, got {padded_samples!r:.80}.")
        if len({frozenset(sample) for sample in padded_samples}) != 1:
            raise ValueError("PaddedDataset: needs one or more rows, all with the same keys.")
        names = list(padded_samples[0])
        rows = [tuple(sample[name] for name in names) for sample in padded_samples]
        super().__init__(rows, names, shuffle=False)
