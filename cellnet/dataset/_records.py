"""Sources whose files hold one record after another: lines, CSV and TFRecord."""

import csv
import enum
import functools
import glob
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellnet.dataset._checks import column_list
from cellnet.dataset._dataset import Dataset, DatasetCache
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._rows import Array, Positions, Row, Table
from cellnet.dataset._run import Run
from cellnet.dataset._samplers import Sampled, sampled
from cellnet.dataset._schema import Schema
from cellnet.support.arguments import file_path

File = str | os.PathLike[str]
Files = File | Sequence[File]


class Shuffle(enum.StrEnum):
    """What takes a new order in every epoch: nothing, all rows, or only the files."""

    FALSE = "false"
    GLOBAL = "global"
    FILES = "files"


def text_lines(path: File) -> Iterator[str]:
    """Yield a UTF-8 file's lines with their ends, but without a byte order mark."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        try:
            yield from file
        except UnicodeDecodeError as error:
            raise ValueError(f"dataset: {path} is not UTF-8 text; save it as such.") from error


def _paths(owner: str, files: Files) -> list[Path]:
    """Return the files that names or patterns give, in order of name."""
    found = set()
    for pattern in files if isinstance(files, Iterable) and not isinstance(files, str) else [files]:
        name = file_path(owner, "dataset_files", pattern)
        matches = [name] if os.path.isfile(name) else glob.glob(name, recursive=True)
        if not (paths := {Path(each).absolute() for each in matches if os.path.isfile(each)}):
            raise FileNotFoundError(f"{owner}: no file matches {name!r}.")
        found |= paths
    if not found:
        raise ValueError(f"{owner}: dataset_files is empty.")
    return sorted(found)


def _sampled_files(
    owner: str,
    paths: Sequence[Path],
    counts: Sequence[int],
    read: Callable[[int], Row],
    num_samples: int | None,
    shuffle: Shuffle | bool,
    num_shards: int | None,
    shard_id: int | None,
) -> Sampled:
    """Sample the rows of files that hold ``counts`` each. ``read`` numbers them throughout."""
    if not sum(counts):
        raise ValueError(f"{owner}: there are no rows in {', '.join(map(str, paths[:3]))}.")
    table = Table(sum(counts), lambda at: [read(index) for index in at.tolist()])
    by_file: list[Positions] = np.split(np.arange(table.size), np.cumsum(counts)[:-1])

    def open_table(run: Run) -> Table:
        if shuffle != Shuffle.FILES:
            return table
        order = run.order_rng(0).permutation(len(counts))
        return table.select(np.concatenate([by_file[at] for at in order]))

    rows = shuffle == Shuffle.GLOBAL if isinstance(shuffle, Shuffle) else shuffle
    return sampled(owner, open_table, num_samples, rows, None, num_shards, shard_id)


class TextFileDataset(Dataset):
    """The lines of UTF-8 files, in the column ``text``. Empty lines are left out.

    ``dataset_files`` are names or glob patterns. The other arguments are those of
    ``NumpySlicesDataset``, though ``shuffle`` may also be a ``Shuffle``.
    """

    def __init__(
        self,
        dataset_files: Files,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        owner = "TextFileDataset"
        paths = _paths(owner, dataset_files)
        files = [
            [text for line in text_lines(path) if (text := line.rstrip("\r\n"))] for path in paths
        ]
        lines, counts = [line for file in files for line in file], [len(file) for file in files]
        sampling = (num_samples, shuffle, num_shards, shard_id)
        open_pass = _sampled_files(
            owner, paths, counts, lambda at: [np.array(lines[at])], *sampling
        )
        super().__init__(["text"], open_pass, Traits())


class CSVDataset(Dataset):
    """The rows of UTF-8 CSV files, but for blank ones. They are read into memory at once.

    Args:
        dataset_files: Names or glob patterns.
        field_delim: What separates fields.
        column_defaults: For each column an int, a float or a string, which makes it int32, float32
            or text, and stands in for an empty field. By default all are text.
        column_names: Without them, each file's first row names the columns.

    The other arguments are those of ``TextFileDataset``.
    """

    def __init__(
        self,
        dataset_files: Files,
        field_delim: str = ",",
        column_defaults: Sequence[int | float | str] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        owner = "CSVDataset"
        if not isinstance(field_delim, str) or len(field_delim) != 1:
            raise ValueError(f"{owner}: field_delim must be one character, got {field_delim!r}.")
        listed = isinstance(column_defaults, list | tuple | None)
        if not listed or not all(type(each) in _FIELD_TYPES for each in column_defaults or ()):
            raise TypeError(
                f"{owner}: column_defaults holds ints, floats and strings, not {column_defaults}."
            )
        names, rows, counts = column_names and column_list(owner, column_names), [], []
        for path in (paths := _paths(owner, dataset_files)):
            reader = csv.reader(text_lines(path), delimiter=field_delim, strict=True)
            records = (fields for fields in reader if any(map(str.strip, fields)))
            try:
                if not column_names and (first := next(records, None)):
                    header = _header(first, field_delim)
                    if header != (names := names or header):
                        raise ValueError(f"the columns are {header}, but were {names} before")
                with np.errstate(over="raise"):
                    found = [_typed(fields, names or (), column_defaults) for fields in records]
            except (ValueError, csv.Error) as error:
                raise ValueError(f"{owner}: {path}, line {reader.line_num}: {error}") from error
            rows += found
            counts.append(len(found))
        sampling = (num_samples, shuffle, num_shards, shard_id)
        open_pass = _sampled_files(
            owner, paths, counts, lambda at: [*map(np.array, rows[at])], *sampling
        )
        super().__init__(column_list(owner, names or ()), open_pass, Traits())


def _whole(field: str | int) -> np.int32:
    return np.int32(str(field).strip().removesuffix(".0"))  # as pandas writes beside a gap


_FIELD_TYPES: dict[type, Callable[[Any], Any]] = {int: _whole, float: np.float32, str: str}


def _header(fields: list[str], delimiter: str) -> list[str]:
    for other in {",", ";", "\t"} - {delimiter}:
        if len(fields) == 1 and other in fields[0]:
            raise ValueError(
                f"the header is the one field {fields[0]!r:.60}. Pass field_delim={other!r}"
            )
    return [name.strip() for name in fields]


def _typed(fields: list[str], names: Sequence[str], defaults: Sequence[Any] | None) -> list[Any]:
    defaults = defaults or [""] * len(names)
    if len(defaults) != len(names):
        raise ValueError(f"got {len(defaults)} column_defaults for the columns {names}")
    if len(fields) != len(names):
        raise ValueError(f"there are {len(fields)} fields for {len(names)} columns: {names}")
    row = []
    for field, name, default in zip(fields, names, defaults, strict=True):
        try:
            row.append(_FIELD_TYPES[type(default)](field or default))
        except (ValueError, ArithmeticError):
            kind = f"{type(default).__name__}32"
            raise ValueError(f"column {name!r} needs {kind} values, got {field!r:.60}") from None
    return row


# A record is its length, that length's checksum, an `Example` message and its checksum.
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_EXAMPLE = {
    "Bytes": [("value", 1, "BYTES[]")],
    "Floats": [("value", 1, "FLOAT[]")],
    "Ints": [("value", 1, "INT64[]")],
    "Feature": [("uint8", 1, "Bytes"), ("float32", 2, "Floats"), ("int64", 3, "Ints")],
    "Entry": [("name", 1, "STRING"), ("feature", 2, "Feature")],
    "Features": [("entries", 1, "Entry[]")],
    "Example": [("features", 1, "Features")],
}


class TFRecordDataset(Dataset):
    """The ``Example`` messages in TFRecord files. Their checksums are not verified.

    Args:
        dataset_files: Names or glob patterns.
        schema: A ``Schema`` or its JSON file. By default the columns are the first record's
            features in order of name, as vectors of int64, float32 or, for bytes, uint8.
        columns_list: The columns to read.
        shard_equal_rows: Without effect: shards always have the same number of rows.
        compression_type: Must be None or "".

    The other arguments are those of ``TextFileDataset``.
    """

    def __init__(
        self,
        dataset_files: Files,
        schema: Schema | File | None = None,
        columns_list: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: DatasetCache | None = None,
        compression_type: str | None = None,
    ) -> None:
        owner = "TFRecordDataset"
        if compression_type:
            raise ValueError(f"{owner}: cannot read {compression_type!r} files; unpack them.")
        layout = schema if isinstance(schema, Schema) else Schema(schema)
        paths = _paths(owner, dataset_files)
        spans = [_spans(path) for path in paths]
        counts = [len(each) for each in spans]
        places, files = np.concatenate(spans), np.repeat(np.arange(len(paths)), counts)

        def read(index: int) -> Row:
            path = paths[files[index]]
            features = _features(path, *places[index])
            try:
                return [_column(name, features, layout) for name in names]
            except ValueError as error:
                raise ValueError(f"{owner}: {path}: {error}") from error

        sampling = (num_samples or layout.num_rows, shuffle, num_shards, shard_id)
        open_pass = _sampled_files(owner, paths, counts, read, *sampling)
        listed = columns_list or layout.columns or sorted(_features(paths[files[0]], *places[0]))
        names = column_list(owner, list(listed))
        super().__init__(names, open_pass, Traits(slow=True))


def _spans(path: Path) -> Array:
    """Return the start and the length of each message in a file."""
    spans, start, size = [], 0, path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            start += _LENGTH_BYTES + _CHECKSUM_BYTES
            spans.append((start, length))
            start += length + _CHECKSUM_BYTES
            if start > size or not length:
                raise ValueError(
                    f"TFRecordDataset: {path} is cut short, compressed or not a TFRecord file; "
                    f"record {len(spans)} claims {length} bytes."
                )
    return np.array(spans, np.int64).reshape(-1, 2)


@functools.cache
def _example_class() -> Any:
    from cellnet.support.protobuf import message_classes

    return message_classes(_EXAMPLE)["Example"]


def _features(path: Path, start: int, length: int) -> dict[str, Any]:
    from google.protobuf.message import DecodeError

    damaged = ValueError(f"TFRecordDataset: {path} is damaged at byte {start}.")
    with path.open("rb") as file:
        file.seek(start)
        try:
            example = _example_class().FromString(file.read(length))
        except DecodeError as error:
            raise damaged from error
    features = {entry.name: entry.feature for entry in example.features.entries}
    if not all(isinstance(name, str) and name for name in features) or not features:
        raise damaged
    return features


def _column(name: str, features: dict[str, Any], schema: Schema) -> Array:
    if name not in features:
        raise ValueError(f"a record has {sorted(features)}, but no {name!r}.")
    lists = [(field.name, list(held.value)) for field, held in features[name].ListFields()]
    kind, values = lists[0] if lists else ("float32", [])
    dtype, shape = schema.columns.get(name, (np.dtype(kind), None))
    if kind != "uint8":
        array = np.array(values, kind).astype(dtype)
        if dtype.kind != "f" and array.tolist() != values:
            raise ValueError(f"the {kind} values of {name!r} do not fit in {dtype}.")
    elif dtype.kind == "U":
        array = np.array([each.decode() for each in values])
    else:
        # MindSpore makes several strings equally long with spaces.
        width = max(map(len, values), default=0)
        array = np.frombuffer(b"".join(each.ljust(width) for each in values), kind).astype(dtype)
    return array if shape is None else array.reshape(shape)
