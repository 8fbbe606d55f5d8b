"""The default programs, and declaring inputs in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from cellnet.core.dtypes import DTypeLike
from cellnet.core.settings import config
from cellnet.static._variables import Program, Variable
from cellnet.tracing.shapes import TensorInfo

_programs = ContextVar("programs", default=(Program(), Program()))
_static_mode = False


def enable_static() -> None:
    """Note that programs are being built. Tensors and Variables work alike with and without."""
    global _static_mode
    _static_mode = True


def disable_static() -> None:
    """Undo `enable_static`."""
    global _static_mode
    _static_mode = False


def in_static_mode() -> bool:
    """Whether `enable_static` is in force."""
    return _static_mode


def default_main_program() -> Program:
    """Return the program that `data` adds to."""
    return _programs.get()[0]


def default_startup_program() -> Program:
    """Return the program to run first. It is empty, as Parameters initialize themselves."""
    return _programs.get()[1]


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs for a `with` block, in this thread."""
    chosen = main_program, default_startup_program() if startup_program is None else startup_program
    if not all(isinstance(program, Program) for program in chosen):
        raise TypeError(f"program_guard: needs Programs, got {chosen}.")
    token = _programs.set(chosen)
    try:
        yield
    finally:
        _programs.reset(token)


def data(name: str, shape: Sequence[int | None], dtype: DTypeLike = None) -> Variable:
    """Declare an input of the default program, in place of any of that name.

    Args:
        name: Its key in `feed`.
        shape: Its sizes, with -1 or `None` for any size.
        dtype: By default the dtype setting.
    """
    if not isinstance(name, str) or not isinstance(shape, tuple | list):
        raise TypeError(f"static.data: needs a name and a list of sizes, got {name!r}, {shape!r}.")
    info = TensorInfo(tuple(shape), config.dtype if dtype is None else dtype)
    return Variable(default_main_program(), name, info)
