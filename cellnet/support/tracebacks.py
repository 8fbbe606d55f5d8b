"""Telling users' code from libraries', so that messages and tracebacks point at users' lines."""

import enum
import functools
import os
import sys
import sysconfig
import warnings
from pathlib import Path
from types import FrameType, TracebackType

import jax
import jaxlib
import ml_dtypes
import numpy


class Origin(enum.Enum):
    """Whose code a file holds."""

    CELLNET = enum.auto()
    JAX = enum.auto()
    NUMPY = enum.auto()
    STANDARD = enum.auto()
    USER = enum.auto()  # other packages included


_FOLDERS = [
    (str(Path(file).parents[levels]) + os.sep, origin)
    for file, levels, origin in [
        (__file__, 1, Origin.CELLNET),
        (jax.__file__, 0, Origin.JAX),
        (jaxlib.__file__, 0, Origin.JAX),
        (ml_dtypes.__file__, 0, Origin.JAX),
        (numpy.__file__, 0, Origin.NUMPY),
    ]
]
_FULL = os.environ.get("CELLNET_TRACEBACK") == "full"


@functools.cache
def origin_of(filename: str) -> Origin:
    """Say whose code is in a file."""
    for folder, origin in _FOLDERS:
        if filename.startswith(folder):
            return origin
    if filename.startswith("numpy/") and filename.endswith(".pyx"):  # Cython names no folder
        return Origin.NUMPY
    standard = filename.startswith(("<frozen ", sysconfig.get_path("stdlib")))
    return Origin.STANDARD if standard and "-packages" not in filename else Origin.USER


def is_built_in(definition: object) -> bool:
    """Whether a class or function is cellnet's own."""
    return str(getattr(definition, "__module__", "")).startswith("cellnet.")


def is_users(frame: FrameType) -> bool:
    """Whether a frame runs code of the user's."""
    return origin_of(frame.f_code.co_filename) is Origin.USER


def user_line() -> tuple[str, int]:
    """Return the file and line of the innermost user code that is running."""
    frame = sys._getframe()
    while frame.f_back is not None and not is_users(frame):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def warn_user(message: str) -> None:
    """Warn of a likely mistake, at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and not is_users(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def hide_internals(error: BaseException) -> None:
    """Drop cellnet's and JAX's frames from a traceback, unless `CELLNET_TRACEBACK=full`."""
    if _FULL:
        return
    kept, entry = [], error.__traceback__
    while entry is not None:
        if origin_of(entry.tb_frame.f_code.co_filename) not in (Origin.CELLNET, Origin.JAX):
            kept.append(entry)
        entry = entry.tb_next
    shorter = None
    for each in reversed(kept):
        shorter = TracebackType(shorter, each.tb_frame, each.tb_lasti, each.tb_lineno)
    error.__traceback__ = shorter
