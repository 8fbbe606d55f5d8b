"""Sources that call Python code: indexable objects, iterables and generators."""

import itertools
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

from cellnet.dataset import _stages as stages
from cellnet.dataset._checks import Names, column_list
from cellnet.dataset._dataset import Dataset
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._rows import Pass, Row, Stream, Table, as_value
from cellnet.dataset._run import Run, call_seeded
from cellnet.dataset._samplers import runs_once, sampled
from cellnet.dataset._schema import Schema
from cellnet.dataset._threads import worker_count
from cellnet.support.arguments import integer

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
    ) -> None:
        owner = "GeneratorDataset"
        if isinstance(source, str | os.PathLike):
            raise TypeError(f"{owner}: source must give rows, as a list does, got {source!r:.80}.")
        if not isinstance(schema, Schema | None) or not isinstance(
            column_types, list | tuple | None
        ):
            raise TypeError(f"{owner}: schema must be a Schema, and column_types a list of dtypes.")
        if (column_names is None) == (schema is None) or (schema and column_types):
            raise ValueError(f"{owner}: give either column_names (and column_types) or a schema.")
        names = column_list(owner, list(schema.columns) if schema else column_names or [])
        if column_types is not None:
            if len(column_types) != len(names):
                raise ValueError(f"{owner}: got {len(column_types)} column_types for {names}.")
            schema = Schema()
            for name, dtype in zip(names, column_types, strict=True):
                schema.add_column(name, dtype)
        reader = _Reader(source, names, schema)
        workers = worker_count(owner, num_parallel_workers, 1)
        workers = 1 if python_multiprocessing else workers
        self.source = source
        indexable = hasattr(source, "__getitem__")

        if indexable and isinstance(source, Sized):
            sampling = (num_samples, shuffle, sampler, num_shards, shard_id)
            fetch = reader.fetch if workers > 1 else reader.fetch_alone
            open_rows = replace(
                sampled(owner, reader.indices, *sampling),
                then=lambda at, run: stages.map_rows(at, fetch, run.noise_key(0), workers),
            )
            super().__init__(names, open_rows, Traits(slow=True))
            return
        if not (indexable or isinstance(source, Iterable) or callable(source)):
            raise TypeError(f"{owner}: source must be indexable, iterable or callable: {source!r}.")
        if sampler is not None or num_shards not in (None, 1) or shard_id not in (None, 0):
            raise ValueError(f"{owner}: a sampler or shards need __getitem__ and __len__.")
        if shuffle:
            warnings.warn(
                f"{owner}: a source without __getitem__ and __len__ is read in its own order. "
                "Call .shuffle(buffer_size) on the dataset instead.",
                stacklevel=2,
            )
        limit = integer(owner, "num_samples", num_samples or 0, 0)

        def open_pass(run: Run) -> Pass:
            return stages.take(reader.stream(run), limit) if limit else reader.stream(run)

        traits = Traits(slow=True, one_cursor=isinstance(source, Iterator))
        super().__init__(names, open_pass, traits)


class _Reader:
    """Calls a user's source and turns what it gives into rows."""

    def __init__(self, source: Any, names: list[str], schema: Schema | None) -> None:
        self.source, self.names, self.schema = source, names, schema
        self.gave_rows = False
        self.lock = threading.RLock()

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

    def fetch(self, index_row: Row) -> Row:
        try:
            return self.row(self.source[index_row[0]])
        except Exception as error:
            error.add_note(f"GeneratorDataset was reading row {index_row[0]} of its source.")
            raise

    def fetch_alone(self, index_row: Row) -> Row:
        # Two live iterators must not both enter a source that is not safe for threads.
        with self.lock:
            return self.fetch(index_row)

    def stream(self, run: Run) -> Stream:
        size = len(self.source) if isinstance(self.source, Sized) else None
        return Stream(size, self._rows(run))

    def _rows(self, run: Run) -> Iterator[Row]:
        source, key = self.source, run.noise_key(0)
        advice = "Pass the generator function itself, or an object whose __iter__ starts afresh."
        if run.probe and runs_once(source):
            raise TypeError(f"GeneratorDataset: measuring an iterator would use it up. {advice}")
        is_function = callable(source) and not isinstance(source, Iterable)
        items = call_seeded(key - 1, lambda: iter(source() if is_function else source))
        for position in itertools.count():
            item = call_seeded(key + position, next, items, _END)
            if item is _END:
                if position == 0 and self.gave_rows and items is source:
                    raise RuntimeError(f"GeneratorDataset: the source is used up. {advice}")
                return
            self.gave_rows = True
            yield self.row(item)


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
