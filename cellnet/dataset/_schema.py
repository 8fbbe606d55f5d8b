"""``Schema``: the declared columns of a source."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellnet.core.dtypes import as_dtype
from cellnet.dataset._files import File, content_of
from cellnet.dataset._rows import Row
from cellnet.support.arguments import file_path, integer


class Schema:
    """The names and dtypes of a source's columns, and optionally their shapes.

    ``schema_file`` is JSON: ``columns`` gives each name a ``type`` and a ``shape`` or ``rank``, and
    ``numRows`` may limit the rows of a ``TFRecordDataset``.
    """

    num_rows: int | None = None

    def __init__(self, schema_file: File | None = None) -> None:
        self.columns: dict[str, tuple[np.dtype[Any], Sequence[int] | None]] = {}
        if schema_file is not None:
            content = content_of(Path(file_path(self, "schema_file", schema_file)))
            try:
                self._read(json.loads(content))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise ValueError(f"Schema: {schema_file} is not a schema: {error!r}.") from error

    def _read(self, described: Any) -> None:
        columns = described["columns"]
        if isinstance(columns, dict):
            columns = [{**columns[name], "name": name} for name in sorted(columns)]
        for column in columns:
            is_scalar = integer(self, "rank", column.get("rank", 1), 0) == 0
            shape = () if is_scalar else column.get("shape")
            self.add_column(column["name"], column["type"], shape)
        if described.get("numRows") is not None:
            self.num_rows = integer(self, "numRows", described["numRows"], 0)

    def add_column(self, name: str, de_type: Any, shape: Sequence[int] | None = None) -> None:
        """Declare a column. A size of -1 in ``shape`` matches any."""
        self.columns[name] = (
            np.dtype(str) if str(de_type) == "string" else as_dtype(de_type),
            shape,
        )

    def check(self, row: Row) -> None:
        """Refuse a row that is not as declared."""
        values = map(np.asarray, row)
        for (name, (dtype, shape)), value in zip(self.columns.items(), values, strict=True):
            if value.dtype.type is not dtype.type:
                raise TypeError(f"dataset: column {name!r} must be {dtype}, got {value.dtype}.")
            sizes = value.shape or (1,)
            if shape and (
                len(shape) != len(sizes)
                or any(wanted not in (-1, size) for wanted, size in zip(shape, sizes, strict=True))
            ):
                raise ValueError(f"dataset: column {name!r} must be {shape}, got {value.shape}.")
