"""The source that reads TFRecord files.

A record is its length, that length's checksum, an ``Example`` message and the message's checksum.
"""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cellnet.dataset._columns import column_list
from cellnet.dataset._dataset import Dataset, DatasetCache
from cellnet.dataset._files import File, Files, named_files
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._records import Shuffle, sampled_records
from cellnet.dataset._rows import Array, Row
from cellnet.dataset._schema import Schema
from cellnet.support.missing import from_extra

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
    """The ``Example`` messages in TFRecord files. It needs the ``tfrecord`` extra.

    Each record's checksum is verified as it is read.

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
        paths = named_files(owner, dataset_files)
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
        open_pass = sampled_records(owner, paths, counts, read, *sampling)
        listed = columns_list or layout.columns or sorted(_features(paths[files[0]], *places[0]))
        names = column_list(owner, list(listed))
        super().__init__(names, open_pass, Traits(slow=True))


def _checked(file: BinaryIO, length: int) -> bytes | None:
    """Read ``length`` bytes, and return them if the checksum that follows is theirs."""
    with from_extra("tfrecord"):
        import google_crc32c
    content = file.read(length)
    crc = google_crc32c.value(content)
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
    return content if file.read(_CHECKSUM_BYTES) == masked.to_bytes(4, "little") else None


def _spans(path: Path) -> Array:
    """Return the start and the length of each message in a file."""
    spans, size = [], path.stat().st_size
    with path.open("rb") as file:
        while (at := file.tell()) < size:
            header = _checked(file, _LENGTH_BYTES)
            length = int.from_bytes(header or b"", "little")
            if header is None or file.tell() + length + _CHECKSUM_BYTES > size:
                raise ValueError(
                    f"TFRecordDataset: {path} is cut short, damaged, compressed or not a TFRecord "
                    f"file: there is no whole record at byte {at}."
                )
            spans.append((file.tell(), length))
            file.seek(length + _CHECKSUM_BYTES, os.SEEK_CUR)
    return np.array(spans, np.int64).reshape(-1, 2)


@functools.cache
def _example_class() -> Any:
    from cellnet.support.protobuf import message_classes

    return message_classes(_EXAMPLE)["Example"]


def _features(path: Path, start: int, length: int) -> dict[str, Any]:
    from google.protobuf.message import DecodeError

    where = f"TFRecordDataset: the record at byte {start} of {path}"
    with path.open("rb") as file:
        file.seek(start)
        if (content := _checked(file, length)) is None:
            raise ValueError(f"{where} is damaged: its checksum does not match.")
    foreign = ValueError(f"{where} is not an Example message with named features.")
    try:
        example = _example_class().FromString(content)
    except DecodeError as error:
        raise foreign from error
    features = {entry.name: entry.feature for entry in example.features.entries}
    if not all(isinstance(name, str) and name for name in features) or not features:
        raise foreign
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
    elif dtype.itemsize > 1:
        raise ValueError(f"{name!r} holds bytes, not {dtype}. Read uint8, and map a view of it.")
    else:
        # MindSpore makes several strings equally long with spaces.
        width = max(map(len, values), default=0)
        array = np.frombuffer(b"".join(each.ljust(width) for each in values), kind).astype(dtype)
    return array if shape is None else array.reshape(shape)
