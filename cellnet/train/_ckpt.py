"""MindSpore's `.ckpt`: one protobuf message, written and read a field at a time.

Each `value` field is a tensor, or a slice of one; the slices of a tensor follow each other. The
format has no end marker, so cellnet starts with a `preface` field that counts the entries.
MindSpore skips it, as protobuf readers do with any field that they do not know.
"""

import itertools
import os
import zlib
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from cellnet.core import dtypes
from cellnet.core.parameter import Parameter
from cellnet.support.protobuf import message_classes
from cellnet.train._formats import (
    BadFileError,
    Choice,
    Loaded,
    Values,
    bytes_of,
    filled_parameter,
    require_room,
    size_in_bytes,
    verify_crc,
)

_SLICE = 1 << 18  # bytes; protobuf copies each slice several times, so it should fit in the cache
_MAX_FIELD = 1 << 31  # protobuf's own limit
_CRC_MARK, _CRC_DIGITS = b"crc_num", 10
_TEXT, _TEXT_ENCODING = "str", "utf-32-le"
_DTYPES = {
    name: dtypes.as_dtype(name.lower())
    for name in (
        *("Bool", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64"),
        *("BFloat16", "Float16", "Float32", "Float64", "Complex64", "Complex128"),
    )
}
_TYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}

_SCHEMA = {
    "Tensor": [
        ("dims", 1, "INT64[]"),
        ("tensor_type", 2, "STRING"),
        ("tensor_content", 3, "BYTES"),
    ],
    "Value": [("tag", 1, "STRING"), ("tensor", 2, "Tensor")],
    "Preface": [("entries", 1, "INT64"), ("notes", 2, "STRING")],
    "Checkpoint": [("value", 1, "Value"), ("preface", 15, "Preface")],
}
_VALUE_KEY, _PREFACE_KEY = b"\x0a", b"\x7a"  # how fields 1 and 15 begin
_MESSAGES = message_classes(_SCHEMA)


def write(path: Path, values: Values, notes: str, crc_check: bool) -> None:
    """Write a file."""
    crc = 0
    with path.open("wb") as file:
        for field in _fields_of(values, notes):
            data = _MESSAGES["Checkpoint"](**field).SerializeToString()
            crc = zlib.crc32(data, crc) if crc_check else 0
            file.write(data)
        if crc_check:
            file.write(_CRC_MARK + crc.to_bytes(_CRC_DIGITS))


def _fields_of(values: Values, notes: str) -> Iterator[dict[str, Any]]:
    yield {"preface": {"entries": len(values), "notes": notes}}
    for name, value in values.items():
        dims: tuple[int, ...]
        if isinstance(value, str):
            dims, kind = (0,), _TEXT
            slices = iter([(value or "\0").encode(_TEXT_ENCODING)])
        else:
            dims, kind, data = value.shape, _TYPE_NAMES[value.dtype], bytes_of(value)
            slices = (data[at : at + _SLICE].tobytes() for at in range(0, data.size or 1, _SLICE))
        for content in slices:
            tensor = {"dims": dims, "tensor_type": kind, "tensor_content": content}
            yield {"value": {"tag": name, "tensor": tensor}}


def read(file: BinaryIO, chosen: Choice, crc_check: bool) -> tuple[Loaded, str]:
    """Return the chosen entries of an open file, and its notes."""
    reader = _Reader(file, crc_check)
    loaded: Loaded = {}
    names = set()
    for name, slices in itertools.groupby(reader.values(), attrgetter("tag")):
        if name in names or not isinstance(name, str):
            raise BadFileError(f"the name {name!r:.200} is repeated, or is not text")
        names.add(name)
        require_room(len(names), 0)
        if chosen(name):
            loaded[name] = reader.join(name, map(attrgetter("tensor"), slices))
    if reader.preface.HasField("entries") and reader.preface.entries != len(names):
        raise BadFileError(
            f"it is cut short: it has {len(names)} of its {reader.preface.entries} entries"
        )
    return loaded, reader.preface.notes


class _Reader:
    def __init__(self, file: BinaryIO, crc_check: bool) -> None:
        self.preface = _MESSAGES["Preface"]()
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._crc_check = crc_check
        self._crc = 0
        self._allocated = 0

    def _take(self, count: int) -> bytes:
        if count > min(self._size - self._file.tell(), _MAX_FIELD):
            raise BadFileError("it is cut short, or is not a checkpoint")
        data = self._file.read(count)
        if self._crc_check:
            self._crc = zlib.crc32(data, self._crc)
        return data

    def _message(self, kind: str) -> Any:
        length = 0
        for shift in range(0, 70, 7):  # a varint
            (byte,) = self._take(1)
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        try:
            return _MESSAGES[kind].FromString(self._take(length))
        except DecodeError:
            raise BadFileError("it is damaged, or is not a checkpoint") from None

    def values(self) -> Iterator[Any]:
        """Yield each `Value`, and check what follows the last."""
        crc, key = 0, self._take(1)
        if key == _PREFACE_KEY:
            self.preface = self._message("Preface")
            crc, key = self._crc, self._take(self._file.tell() < self._size)
        while key == _VALUE_KEY:
            value = self._message("Value")
            if not value.tensor.tensor_type:
                raise BadFileError("it is damaged, or holds a MapParameter, which is not supported")
            yield value
            crc, key = self._crc, self._take(self._file.tell() < self._size)
        rest = key + self._file.read(len(_CRC_MARK) + _CRC_DIGITS)
        if rest and rest[:-_CRC_DIGITS] != _CRC_MARK:
            raise BadFileError("it is damaged or encrypted, or is not a checkpoint")
        if self._crc_check:
            verify_crc(int.from_bytes(rest[-_CRC_DIGITS:]) if rest else None, crc)

    def join(self, name: str, slices: Iterator[Any]) -> Parameter | str:
        """Put one entry together."""
        first = next(slices)
        shape, kind, content = first.dims, first.tensor_type, first.tensor_content
        contents = itertools.chain([content], map(attrgetter("tensor_content"), slices))
        if kind == _TEXT:
            return b"".join(contents).decode(_TEXT_ENCODING, "replace").rstrip("\0")
        if kind not in _DTYPES:
            raise BadFileError(f"{name!r:.200} has the unsupported type {kind!r:.40}")
        if shape == [0] and content:  # how early versions of MindSpore wrote a scalar
            shape = ()
        size = size_in_bytes(name, shape, _DTYPES[kind])
        mismatch = BadFileError(f"it is cut short or damaged: {name!r:.200} needs {size:,} bytes")
        if size > len(content) + self._size - self._file.tell():
            raise mismatch
        self._allocated += size
        require_room(0, self._allocated)

        def fill(array: np.ndarray) -> None:
            rest = bytes_of(array)
            for content in contents:
                if len(content) > rest.size:
                    raise mismatch
                rest[: len(content)] = np.frombuffer(content, np.uint8)
                rest = rest[len(content) :]
            if rest.size:
                raise mismatch

        return filled_parameter(name, shape, _DTYPES[kind], fill)
