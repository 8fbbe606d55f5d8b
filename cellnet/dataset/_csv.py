"""The source that reads CSV files."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellnet.dataset._columns import column_list
from cellnet.dataset._dataset import Dataset, DatasetCache
from cellnet.dataset._files import Files, named_files, text_lines
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._records import Shuffle, sampled_records
from cellnet.dataset._rows import Row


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
        names = column_list(owner, column_names) if column_names else []
        paths, rows, counts = named_files(owner, dataset_files), [], []
        for path in paths:
            names, found = _read(path, field_delim, names, not column_names, column_defaults)
            rows += found
            counts.append(len(found))
        sampling = (num_samples, shuffle, num_shards, shard_id)
        open_pass = sampled_records(
            owner, paths, counts, lambda at: [*map(np.array, rows[at])], *sampling
        )
        super().__init__(names, open_pass, Traits())


def _read(
    path: Path, delimiter: str, names: list[str], has_header: bool, defaults: Sequence[Any] | None
) -> tuple[list[str], list[Row]]:
    """Return a file's column names, which must be ``names`` if there are any, and its rows."""
    reader = csv.reader(text_lines(path), delimiter=delimiter, strict=True)
    records = (fields for fields in reader if any(map(str.strip, fields)))
    rows: list[Row] = []
    width = len(names)
    try:
        if has_header and (first := next(records, None)):
            header, width = _header(first, delimiter), len(first)
            if header != (names := names or header):
                raise ValueError(f"the columns are {header}, but were {names} before")
        with np.errstate(over="raise"):
            for fields in records:
                if len(fields) != width or any(map(str.strip, fields[len(names) :])):
                    raise ValueError(
                        f"there are {len(fields)} fields for {len(names)} columns: {names}. Remove "
                        f"any title or note in the file, and quote fields that hold {delimiter!r}"
                    )
                rows.append(_typed(fields[: len(names)], names, defaults))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"CSVDataset: {path}, line {reader.line_num}: {error}") from error
    return names, rows


def _whole(field: str | int) -> np.int32:
    return np.int32(str(field).removesuffix(".0"))  # as pandas writes beside a gap


_FIELD_TYPES: dict[type, Callable[[Any], Any]] = {int: _whole, float: np.float32, str: str}


def _header(fields: list[str], delimiter: str) -> list[str]:
    for other in {",", ";", "\t"} - {delimiter}:
        if len(fields) == 1 and other in fields[0]:
            raise ValueError(
                f"the header is the one field {fields[0]!r:.60}. Pass field_delim={other!r}"
            )
    names = [name.strip() for name in fields]
    while not names[-1]:  # spreadsheets may end every row with empty fields
        names.pop()
    if not all(names):
        raise ValueError(f"the header does not name column {names.index('') + 1}: {names}")
    if len(set(names)) < len(names):
        raise ValueError(f"the header repeats a name: {names}. Without one, pass column_names")
    return names


def _typed(fields: list[str], names: Sequence[str], defaults: Sequence[Any] | None) -> list[Any]:
    defaults = defaults or [""] * len(names)
    if len(defaults) != len(names):
        raise ValueError(f"got {len(defaults)} column_defaults for the columns {names}")
    row = []
    for field, name, default in zip(fields, names, defaults, strict=True):
        given = field if isinstance(default, str) else field.strip()
        try:
            row.append(_FIELD_TYPES[type(default)](given or default))
        except (ValueError, ArithmeticError):
            kind = f"{type(default).__name__}32"
            raise ValueError(f"column {name!r} needs {kind} values, got {field!r:.60}") from None
    return row
