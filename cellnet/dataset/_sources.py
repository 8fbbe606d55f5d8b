"""Sources that read Python objects: arrays, sequences and generators."""

import itertools
import json
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from types import GeneratorType
from typing import Any

import numpy as np

from cellnet.core.arguments import integer
from cellnet.core.dtypes import as_dtype
from cellnet.dataset import _stages as stages
from cellnet.dataset._checks import Names, column_list
from cellnet.dataset._dataset import Dataset, Traits
from cellnet.dataset._rows import Array, Pass, Row, Stream, Table, as_value, dense_table
from cellnet.dataset._run import Run, call_seeded
from cellnet.dataset._samplers import DistributedSampler, RandomSampler, Sampled, SequentialSampler
from cellnet.dataset._threads import worker_count

_END = object()


def sampled(
    owner: str,
    open_table: Callable[[Run], Table],
    num_samples: int | None,
    shuffle: bool | None,
    sampler: Iterable[int] | None,
    num_shards: int | None,
    shard_id: int | None,
) -> Sampled:
    """Read a table as the arguments that all sources share say; shuffled by default."""
    if shuffle is not None and not isinstance(shuffle, bool | np.bool_):
        raise TypeError(f"{owner}: shuffle must be a bool or None, got {shuffle!r}.")
    if (num_shards is None) != (shard_id is None):
        raise ValueError(f"{owner}: num_shards and shard_id must be given together.")
    shuffle_rows = shuffle is None or bool(shuffle)
    if sampler is not None:
        if shuffle or num_shards is not None or num_samples is not None:
            raise ValueError(
                f"{owner}: a sampler decides the rows alone; leave out shuffle, num_shards, "
                "shard_id and num_samples."
            )
        # A generator could serve only one epoch.
        chosen: Iterable[int] = [*sampler] if isinstance(sampler, GeneratorType) else sampler
    elif num_shards is not None and shard_id is not None:
        chosen = DistributedSampler(num_shards, shard_id, shuffle_rows, num_samples)
    elif shuffle_rows:
        chosen = RandomSampler(num_samples=num_samples)
    else:
        chosen = SequentialSampler(num_samples=num_samples)
    return Sampled(open_table, chosen)


def array_table(arrays: Sequence[Array]) -> Callable[[Run], Table]:
    """Read rows from the first axis of C-contiguous ``arrays``, one gather per column."""
    table = dense_table(len(arrays[0]), lambda at: [array.take(at, 0) for array in arrays])
    return lambda run: table


class NumpySlicesDataset(Dataset):
    """Rows cut from the first axis of arrays in memory.

    Args:
        data: An array or list (one column), a tuple of them, or a dict of them by column name.
            They are copied, except for memory-mapped files.
        column_names: The dict's keys, or ``column_0`` and so on, by default.
        num_samples: The most rows in an epoch (of this shard).
        num_parallel_workers: A tuning hint without effect.
        shuffle: Use a new random order in every epoch; true by default.
        sampler: A ``Sampler`` or an iterable of indices, instead of the other options.
        num_shards: Divide the rows into this many equal shards.
        shard_id: The shard to read, from 0.
    """

    def __init__(
        self,
        data: Any,
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        owner = "NumpySlicesDataset"
        if not isinstance(data, Mapping):
            columns = data if isinstance(data, tuple) else (data,)
            data = {f"column_{i}": column for i, column in enumerate(columns)}
        names = column_list(owner, column_names or list(data))
        arrays = [
            np.ascontiguousarray(column) if isinstance(column, np.memmap) else as_value(column)
            for column in data.values()
        ]
        shapes = [np.shape(array) for array in arrays]
        if len(names) != len(arrays):
            raise ValueError(
                f"{owner}: got {len(arrays)} columns for the names {names}. "
                "Pass several columns as a tuple or a dict; a list is one column."
            )
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1 or shapes[0][0] == 0:
            raise ValueError(f"{owner}: columns need the same, non-zero length, got {shapes}.")
        sampling = (num_samples, shuffle, sampler, num_shards, shard_id)
        super().__init__(names, sampled(owner, array_table(arrays), *sampling), Traits())


class Schema:
    """The names and dtypes of a source's columns, and optionally their shapes.

    ``schema_file`` is JSON: ``columns`` gives each name a ``type`` and a ``shape`` or ``rank``, and
    ``numRows`` may limit the rows of a ``TFRecordDataset``.
    """

    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self.columns: dict[str, tuple[np.dtype[Any], Sequence[int] | None]] = {}
        self.num_rows: int | None = None
        if schema_file is not None:
            try:
                self._read(json.loads(Path(schema_file).read_bytes()))
            except (ValueError, LookupError, TypeError) as error:
                raise ValueError(f"Schema: {schema_file} is not a schema: {error!r}.") from error

    def _read(self, described: Any) -> None:
        columns = described["columns"]
        if isinstance(columns, dict):
            columns = [{**columns[name], "name": name} for name in sorted(columns)]
        for column in columns:
            shape = () if column.get("rank") == 0 else column.get("shape")
            self.add_column(column["name"], column["type"], shape)
        self.num_rows = described.get("numRows")

    def add_column(self, name: str, de_type: Any, shape: Sequence[int] | None = None) -> None:
        """Declare a column. A size of -1 in ``shape`` matches any."""
        self.columns[name] = (
            np.dtype(str) if str(de_type) == "string" else as_dtype(de_type),
            shape,
        )

    def check(self, row: Row) -> None:
        """Refuse a row that is not as declared."""
        for (name, (dtype, shape)), value in zip(self.columns.items(), row, strict=True):
            if value.dtype.type is not dtype.type:
                raise TypeError(f"dataset: column {name!r} must be {dtype}, got {value.dtype}.")
            sizes = value.shape or (1,)
            if shape and (
                len(shape) != len(sizes)
                or any(wanted not in (-1, size) for wanted, size in zip(shape, sizes, strict=True))
            ):
                raise ValueError(f"dataset: column {name!r} must be {shape}, got {value.shape}.")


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
        if run.probe and isinstance(source, GeneratorType):
            raise TypeError(f"GeneratorDataset: measuring a generator would use it up. {advice}")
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
        if not padded_samples:
            raise ValueError("PaddedDataset: padded_samples must hold at least one row.")
        names = list(padded_samples[0])
        rows = [tuple(sample[name] for name in names) for sample in padded_samples]
        super().__init__(rows, names, shuffle=False)
