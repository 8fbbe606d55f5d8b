"""What the checkpoint formats share: turning bytes into Parameters, and refusing a bad file."""

import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import jax
import numpy as np

from cellnet.core.devices import get_device
from cellnet.core.dtypes import DType
from cellnet.core.parameter import Parameter
from cellnet.core.spec import spec_of
from cellnet.core.tensor import wrap

Values: TypeAlias = Mapping[str, jax.Array | np.ndarray | str]
Loaded: TypeAlias = dict[str, Parameter | str]
Choice: TypeAlias = Callable[[str], object]

MAX_ENTRIES = 500_000
_MAX_AXES = 64


class BadFileError(ValueError):
    """Why a file cannot be read. `load_checkpoint` puts the file's name in front."""


class ReplacedError(OSError):
    """Another save replaced the file while it was being opened."""


def bytes_of(array: jax.Array | np.ndarray) -> np.ndarray:
    """View an array as flat bytes. On the CPU, nothing is copied."""
    return np.asarray(array, order="C").reshape(-1).view(np.uint8)


def size_in_bytes(name: str, shape: Sequence[int], dtype: DType) -> int:
    """Return the bytes of a tensor that a file declares, if such a tensor can exist."""
    if (
        len(shape) > _MAX_AXES
        or min(shape, default=0) < 0
        or math.prod(filter(None, shape)) * dtype.itemsize >= 2**62
    ):
        raise BadFileError(f"{name!r:.200} has the impossible shape {list(shape[:8])}")
    return math.prod(shape) * dtype.itemsize


def require_room(entries: int, size: int) -> None:
    """Refuse a load that could not fit, before any memory is spent on it."""
    if entries > MAX_ENTRIES:
        raise BadFileError(f"it has more than {MAX_ENTRIES:,} entries")
    if hasattr(os, "sysconf") and size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise BadFileError(
            f"its tensors take {size:,} bytes, more than this machine's memory."
            " Load some of them with choice_func"
        )


def filled_parameter(
    name: str, shape: Sequence[int], dtype: DType, fill: Callable[[np.ndarray], object]
) -> Parameter:
    """Make a Parameter of what `fill` reads, into the very memory that the CPU device uses."""
    spec = spec_of(tuple(shape), dtype, get_device(), False)
    return Parameter(wrap(spec.filled(fill), spec), name)


def verify_crc(stored: object, computed: int) -> None:
    """Compare the checksum in a file with that of its contents."""
    if stored is None:
        warnings.warn("load_checkpoint: the file was saved without crc_check.", stacklevel=2)
    elif str(stored) != str(computed):
        raise BadFileError("it is damaged: its checksum does not match")
