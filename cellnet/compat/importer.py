"""Serves the table of module paths, under the name `cellnet` and on request under `mindspore`."""

import dis
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

from cellnet.compat import module_paths
from cellnet.compat.moved_names import MOVED
from cellnet.support.missing import lacks

#: The release of MindSpore whose behaviour cellnet has.
MINDSPORE_VERSION = "2.10.0"

HOMES = module_paths.HOMES | MOVED

_ABSENT = object()
_finders: dict[str, Callable[[str], Any]] = {}  # by the name of each completed module


def install() -> None:
    """Make `import mindspore` give cellnet, so that a MindSpore program runs without an edit.

    Each submodule, class and function is cellnet's own object. Only `mindspore.__version__`
    differs: it names the release that cellnet follows, as programs choose their API by it.
    """
    if "mindspore" not in _Finder.packages and "mindspore" in sys.modules:
        raise RuntimeError(
            "compat.install: MindSpore itself is already imported. Call install() before anything"
            " imports it."
        )
    _Finder.packages = ("cellnet", "mindspore")


def serve_module_paths() -> None:
    """Start the finder, and complete the public modules that are already imported."""
    sys.meta_path.insert(0, _Finder)
    for path in HOMES:
        if module := sys.modules.get(_full_name(path)):
            _complete(module, path)


def _full_name(path: str) -> str:
    return f"cellnet.{path}" if path else "cellnet"


def _children(path: str) -> list[str]:
    return [each.rpartition(".")[2] for each in HOMES if each and each.rpartition(".")[0] == path]


def _homes(path: str) -> Iterator[ModuleType]:
    return (importlib.import_module(_full_name(home)) for home in HOMES[path])


class _Finder:
    """Finds the modules of the table, and no others."""

    packages: tuple[str, ...] = ("cellnet",)

    @classmethod
    def find_spec(
        cls, name: str, folders: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, path = name.partition(".")
        if package not in cls.packages or name == "cellnet":
            return None
        if package == "mindspore":
            if path not in HOMES and importlib.util.find_spec(_full_name(path)) is None:
                known = filter(None, module_paths.HOMES)
                raise ModuleNotFoundError(lacks("mindspore", path, known), name=name)
            return ModuleSpec(name, _Alias(path), is_package=True)  # type: ignore[arg-type]
        if path not in HOMES:
            return None
        spec = PathFinder.find_spec(name, folders)
        if spec is None and HOMES[path]:
            spec = ModuleSpec(name, None, is_package=True)
        if spec is not None:
            spec.loader = _Completing(path, spec.loader)  # type: ignore[assignment]
        return spec


class _Completing:
    """Runs a module's file, if it has one, and then completes the module."""

    def __init__(self, path: str, file_loader: Any) -> None:
        self.path = path
        self.file_loader = file_loader

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        if self.file_loader is not None:
            module.__loader__ = module.__spec__.loader = self.file_loader
            self.file_loader.exec_module(module)
        _complete(module, self.path)


class _Alias:
    """Gives a cellnet module a second name."""

    def __init__(self, path: str) -> None:
        self.path = path

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, blank: Any) -> None:
        module = importlib.import_module(_full_name(self.path))
        if self.path not in ("", "version"):
            sys.modules[blank.__name__] = module
            return
        blank.__version__ = MINDSPORE_VERSION
        blank.__getattr__, blank.__dir__ = module.__getattr__, module.__dir__
        vars(blank).update({name: each for name, each in vars(module).items() if name[0] != "_"})
        if not self.path:
            blank.version = importlib.import_module("mindspore.version")


def _complete(module: ModuleType, path: str) -> None:
    """Give a module its children and its homes' names, and a helpful error for any other."""
    scope = vars(module)
    own_getattr, own_dir = scope.get("__getattr__"), scope.get("__dir__", scope.keys)
    children = _children(path)
    if children:
        scope.setdefault("__path__", [])

    def find(name: str) -> Any:
        if own_getattr is not None:
            try:
                return own_getattr(name)
            except AttributeError as error:
                if error.name not in (name, None):
                    raise
        if name in children:
            return importlib.import_module(f"{module.__name__}.{name}")
        if name == "__all__" and "__file__" not in scope:
            return [each for each in names() if each[0] != "_" and each not in children]
        if name.startswith("__") and name != "__version__":
            return _ABSENT
        for home in _homes(path):
            # A file's facade takes only what its homes export, and none of their submodules.
            is_open = "__file__" not in scope or name in _exports(home)
            if is_open and (value := _held_by(home, name)) is not _ABSENT:
                return value
        return _ABSENT

    def names() -> list[str]:
        borrowed = [name for home in _homes(path) for name in _exports(home)]
        return sorted({*own_dir(), *children, *borrowed})

    def get(name: str) -> Any:
        value = find(name)
        if value is not _ABSENT:
            scope[name] = value
            return value
        message = lacks(module.__name__, name, () if name.startswith("_") else names())
        if _is_importing_from(sys._getframe(1)) and f"{module.__name__}.{name}" not in sys.modules:
            raise ImportError(message, name=module.__name__)
        raise AttributeError(message, name=name)

    scope.update(__getattr__=get, __dir__=names)
    _finders[module.__name__] = find


def _held_by(home: ModuleType, name: str) -> Any:
    """Look a name up without the search for a near one that a miss would start, which is slow."""
    if name not in vars(home) and home.__name__ in _finders:
        return _finders[home.__name__](name)
    return getattr(home, name, _ABSENT)


def _exports(module: ModuleType) -> list[str]:
    if "__file__" in vars(module) and "__all__" in vars(module):
        return list(module.__all__)
    children = _children(module.__name__.partition(".")[2])
    return [name for name in dir(module) if name[0] != "_" and name not in children]


def _is_importing_from(frame: FrameType) -> bool:
    """Whether this is `from module import name`, which would drop an AttributeError's message."""
    return frame.f_code.co_code[frame.f_lasti] == dis.opmap["IMPORT_FROM"]
