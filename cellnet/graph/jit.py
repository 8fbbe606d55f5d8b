"""`jit`, which compiles any function or method, and `explain`, which says how that went."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, TypeVar, overload

from cellnet.core.settings import config
from cellnet.core.state import state
from cellnet.graph.cache import GraphCache
from cellnet.graph.report import Explanation
from cellnet.guards.tracked import Tracked
from cellnet.support.tracebacks import hide_internals

F = TypeVar("F", bound=Callable[..., Any])

_HINTS = frozenset(
    {"backend", "capture_mode", "compile_once", "dynamic", "hash_args", "input_signature"}
    | {"jit_config", "jit_level", "mode", "disable_format_transform", "exec_order", "infer_boost"}
)


class Compiled:
    """A function that is called through its graphs. As a method, each Cell has its own."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool = False) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._cache = GraphCache(name_of(function), fullgraph)
        self._method = _as_method(self._cache, function)
        is_bound = isinstance(function, staticmethod | MethodType | functools.partial)
        self._binds: bool = hasattr(type(function), "__get__") and not is_bound

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return MethodType(self._method, instance) if instance is not None and self._binds else self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call(self._cache, self._function, args, kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = vars(self).get("__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return str(name)  # as a decorator, it took its function's name
        return type(self), (self._function, self._cache.fullgraph)


def _as_method(shared: GraphCache, function: Callable[..., Any]) -> Callable[..., Any]:
    """Make what binds to an instance. It has the function's name, for pickles, and signature."""

    @functools.wraps(function, updated=())
    def method(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(instance, Tracked):
            return _call(shared, function, (instance, *args), kwargs)
        cache = instance._graphs.get(shared)
        if cache is None:
            cache = instance._graphs[shared] = GraphCache(shared.name, shared.fullgraph)
        return _call(cache, MethodType(function, instance), args, kwargs)

    vars(method)["_cache"] = shared
    return method


def _call(
    cache: GraphCache, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    record: Any = state.record
    try:
        if config.disable_jit:
            return function(*args, **kwargs)
        if record is None:
            return cache.call(function, args, kwargs)
        earlier = record.fallback  # the call becomes part of the graph that is being recorded
        result = function(*args, **kwargs)
        if record.fallback is not earlier:
            cache.refuse(record.fallback)
        return result
    except Exception as error:
        hide_internals(error)
        raise


@overload
def jit(function: F, *, fullgraph: bool = False, **hints: Any) -> F: ...
@overload
def jit(function: None = None, *, fullgraph: bool = False, **hints: Any) -> Callable[[F], F]: ...
def jit(function: Any = None, *, fullgraph: bool = False, **hints: Any) -> Any:
    """Compile a function, method or Cell, in either mode. It behaves as it did, but faster.

    Args:
        function: Any Python that works on Tensors.
        fullgraph: Raise `FallbackError` if the call cannot be one graph, rather than run its
            Python each time.
        **hints: MindSpore's tuning options, such as `jit_level`, which change nothing.
    """
    if unknown := hints.keys() - _HINTS:
        raise TypeError(f"jit: got the unknown option {min(unknown)!r}.")
    if function is None:
        return functools.partial(jit, fullgraph=fullgraph)
    if not callable(function):
        raise TypeError(f"jit: needs a function, method or Cell, got {function!r}.")
    return Compiled(function, fullgraph)


def name_of(function: Any) -> str:
    """Name a callable in messages."""
    return getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]


def explain(target: Any) -> Explanation:
    """Report the graphs of a Cell, or of a function from `jit` or `grad`, with their causes."""
    caches = list(_caches_of(target))
    return Explanation(
        graphs=sum(len(shelf.graphs) for cache in caches for shelf in cache.shelves.values()),
        compiles=sum(cache.log.compiles for cache in caches),
        recordings=sum(cache.log.recordings for cache in caches),
        events=[event for cache in caches for event in cache.log.events],
    )


def _caches_of(target: Any) -> Iterator[GraphCache]:
    if isinstance(target, MethodType) and isinstance(target.__self__, Tracked):
        yield from target.__self__._graphs.values()
    elif isinstance(target, MethodType):
        yield from _caches_of(target.__func__)
    elif isinstance(target, Tracked):
        for _, cell in target.cells_and_names():  # type: ignore[attr-defined]
            yield from cell._graphs.values()
    elif isinstance(getattr(target, "_cache", None), GraphCache):
        yield target._cache
    else:
        raise TypeError(f"explain: needs a Cell, or a function from jit or grad, got {target!r}.")
