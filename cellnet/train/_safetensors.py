"""The safetensors format. Text entries and notes go in its metadata."""

import functools
import os
import zlib
from io import BufferedReader
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from cellnet.core import dtypes
from cellnet.train._formats import (
    BadFileError,
    Choice,
    Loaded,
    ReplacedError,
    Values,
    bytes_of,
    filled_parameter,
    require_room,
    size_in_bytes,
    verify_crc,
)

_TEXT_PREFIX, _NOTES = "cellnet.text.", "cellnet.notes"
_DTYPES: dict[str, dtypes.DType] = {"BOOL": dtypes.bool_, "BF16": dtypes.bfloat16}
_DTYPES |= {
    f"{kind.upper()}{8 * size}": np.dtype(f"{kind}{size}")
    for kind, sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8,)}.items()
    for size in sizes
}


def write(path: Path, values: Values, notes: str, crc_check: bool) -> None:
    """Write a file."""
    arrays, metadata = {}, {"format": "ms"} | ({_NOTES: notes} if notes else {})
    for name, value in values.items():
        if isinstance(value, str):
            metadata[_TEXT_PREFIX + name] = value
        elif value.dtype not in _DTYPES.values() or name == "__metadata__":
            raise TypeError(
                f"save_checkpoint: safetensors cannot hold {name!r} ({value.dtype}); use .ckpt."
            )
        else:
            arrays[name] = np.asarray(value, order="C")
    if crc_check:
        crc = 0
        for name in sorted(arrays):
            crc = _crc(name, arrays[name], crc)
        metadata["crc_num"] = str(crc)
    try:
        save_file(arrays, path, metadata)
    except SafetensorError as error:
        raise OSError(f"save_checkpoint: {error}") from None


def _crc(name: str, array: np.ndarray, crc: int) -> int:
    crc = zlib.crc32(name.encode(), crc)
    if array.ndim == 0 and dtypes.is_integer(array.dtype) and 0 <= int(array) < 1 << 24:
        return zlib.crc32(bytes(int(array)), crc)  # MindSpore takes it for a count of zero bytes
    return zlib.crc32(bytes_of(array).data, crc)


def read(file: BufferedReader, chosen: Choice, crc_check: bool) -> tuple[Loaded, str]:
    """Return the chosen entries of an open file, and its notes."""
    entries, metadata = _header(file)
    wanted = set(filter(chosen, sorted(entries)))
    names = sorted(entries if crc_check else wanted)
    require_room(0, sum(size_in_bytes(name, *entries[name][1:]) for name in names))
    loaded: Loaded = {}
    crc = 0

    def fill(name: str, array: np.ndarray) -> None:
        # The library's own arrays are not aligned for XLA, which would copy each of them.
        nonlocal crc
        file.seek(entries[name][0])
        if file.readinto(bytes_of(array).data) != array.nbytes:
            raise BadFileError("it is cut short")
        crc = _crc(name, array, crc) if crc_check else 0

    for name in names:
        parameter = filled_parameter(name, *entries[name][1:], functools.partial(fill, name))
        if name in wanted:
            loaded[name] = parameter
    if crc_check:
        verify_crc(metadata.get("crc_num"), crc)
    for key in sorted(metadata):
        if key.startswith(_TEXT_PREFIX) and chosen(name := key.removeprefix(_TEXT_PREFIX)):
            loaded[name] = metadata[key]
    return loaded, metadata.get(_NOTES, "")


def _header(
    file: BufferedReader,
) -> tuple[dict[str, tuple[int, list[int], dtypes.DType]], dict[str, str]]:
    """Return each tensor's offset, shape and dtype, and the metadata."""
    entries = {}
    start = 8 + int.from_bytes(file.read(8), "little")
    try:
        # This checks that the tensors lie end to end, and fill the rest of the file.
        with safe_open(file.name, "numpy", backend="pread") as header:
            if not os.path.samestat(os.fstat(file.fileno()), os.stat(file.name)):
                raise ReplacedError(f"load_checkpoint: {file.name} keeps being replaced.")
            names = header.offset_keys()
            require_room(len(names), 0)
            for name in names:
                entry = header.get_slice(name)
                kind, shape = entry.get_dtype(), entry.get_shape()
                if kind not in _DTYPES:
                    raise BadFileError(f"{name!r:.200} has the unsupported type {kind}")
                entries[name] = start, shape, _DTYPES[kind]
                start += size_in_bytes(name, shape, _DTYPES[kind])
            return entries, header.metadata() or {}
    except SafetensorError as error:
        raise BadFileError(f"it is cut short or damaged ({error!s:.200})") from None
