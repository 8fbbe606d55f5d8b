"""Spotting what a graph could not repeat while a call is recorded: printing, clocks, files, ...

A profile hook sees each call that user code makes. Any call into the standard library counts as
an effect, unless its module is known to only compute.
"""

import gc
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, CodeType, FrameType
from typing import Any

from cellnet.guards.libraries import built_in_base
from cellnet.support.tracebacks import Origin, origin_of, user_line

_PURE = frozenset(
    """abc array ast bisect builtins cmath codecs collections collections_abc contextlib copy
    copyreg dataclasses decimal enum fnmatch fractions functools
    hashlib heapq importlib inspect itertools json keyword math numbers operator pprint re reprlib
    sre statistics string struct textwrap thread types typing unicodedata weakref weakrefset
    """.split()  # noqa: SIM905
)
_IMPURE_BUILTINS = frozenset({"breakpoint", "input", "open", "print"})
_NUMPY_FILES = frozenset({"fromfile", "tofile"})
_QUERIES = frozenset({"_getframe", "exc_info", "get_ident"})


def _is_impure(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in sys.stdlib_module_names and package.lstrip("_") not in _PURE


def is_impure_builtin(callee: Any, *, by_user: bool = True) -> bool:
    """Whether a function written in C has an effect. NumPy is trusted with all but I/O."""
    if not isinstance(callee, BuiltinFunctionType):
        return False
    name, module = callee.__name__, _module_of(callee)
    if name in _IMPURE_BUILTINS and module in ("builtins", "io", "_io"):
        return True
    if name in _NUMPY_FILES and module.startswith("numpy"):
        return True
    return by_user and _is_impure(module) and name not in _QUERIES


def _module_of(callee: Any) -> str:
    owner = callee.__self__
    kind = owner if isinstance(owner, type) else type(owner)
    return str(callee.__module__ or built_in_base(kind).__module__)


class Watcher:
    """Watches the calls of one thread, and reports the first effect.

    Attributes:
        executed: The user code that ran, with its globals.
    """

    def __init__(self, report: Callable[[str], None]) -> None:
        self.executed: dict[CodeType, dict[str, Any]] = {}
        self._report: Callable[[str], None] | None = report
        self._on = False
        self._previous: Any = None
        self._collecting = False

    def start(self) -> None:
        # The collector would run other people's finalizers, which look like the call's effects.
        self._collecting = gc.isenabled()
        self._previous = sys.getprofile()
        self._on = True
        gc.disable()
        sys.setprofile(self._hook)

    def stop(self) -> None:
        self._report = None
        if self._on:
            self._restore_profiler()
            if self._collecting:
                gc.enable()
            self._on = False  # last, so that the next `stop` finishes one that Ctrl-C cut short

    @contextmanager
    def paused(self) -> Iterator[None]:
        watching = self._on and sys.getprofile() == self._hook
        try:
            if watching:
                sys.setprofile(None)
            yield
        finally:
            if watching and self._on:
                sys.setprofile(self._hook)

    def line(self) -> tuple[str, int]:
        """Return the user's running line: in their own code, if a package's runs for it."""
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if frame.f_code in self.executed and "-packages" not in frame.f_code.co_filename:
                return frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back
        return user_line()

    def first_line(self) -> tuple[str, int]:
        """Return where the first user code that ran is defined."""
        code = next(iter(self.executed), None)
        return user_line() if code is None else (code.co_filename, code.co_firstlineno)

    def _restore_profiler(self) -> None:
        sys.setprofile(self._previous if callable(self._previous) else None)
        if hasattr(self._previous, "enable"):  # cProfile, before Python 3.12
            self._previous.enable()

    def _hook(self, frame: FrameType, event: str, callee: Any) -> None:
        if event == "call":
            origin = origin_of(frame.f_code.co_filename)
            if origin is Origin.USER and not _is_generated_for_a_library(frame):
                self.executed[frame.f_code] = frame.f_globals
                if frame.f_code.co_name == "write" and _is_a_file_method(frame):
                    self._found(frame.f_code.co_qualname)
            elif origin is Origin.STANDARD:
                module = frame.f_globals.get("__name__")
                if _is_impure(module) and _called_by_user(frame):
                    self._found(f"{module}.{frame.f_code.co_qualname}")
        elif event == "c_call":
            origin = origin_of(frame.f_code.co_filename)
            if origin in _INSPECTED and is_impure_builtin(callee, by_user=origin is Origin.USER):
                name = callee.__name__
                prefix = "" if name in _IMPURE_BUILTINS else f"{_module_of(callee).lstrip('_')}."
                self._found(prefix + name)

    def _found(self, name: str) -> None:
        if self._report is not None:
            self._report(f"calls {name}")


_INSPECTED = (Origin.USER, Origin.NUMPY)


def _is_a_file_method(frame: FrameType) -> bool:
    """Whether this is a method of a file that is written in Python, as a notebook's output is."""
    return isinstance(frame.f_locals.get("self"), io.IOBase)


def _is_generated_for_a_library(frame: FrameType) -> bool:
    """Whether this is a method that `namedtuple`, or `dataclass` in a library, wrote."""
    scope = frame.f_globals
    return frame.f_code.co_filename == "<string>" and (
        "_tuple_new" in scope or origin_of(scope.get("__file__") or "") is not Origin.USER
    )


def _called_by_user(frame: FrameType) -> bool:
    """Whether user code made this call, itself or through pure code such as `Mapping.get`."""
    caller = frame.f_back
    while caller is not None and origin_of(caller.f_code.co_filename) is Origin.STANDARD:
        if "importlib" in caller.f_code.co_filename:
            return False
        caller = caller.f_back
    return caller is not None and origin_of(caller.f_code.co_filename) is Origin.USER
