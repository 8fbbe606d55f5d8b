"""The walk over the Python state that a call can reach, with a rule for each kind of object.

It follows closures, globals, classes, containers, and those attributes that some reachable user
code names.
"""

from __future__ import annotations

import array
import functools
import gc
import io
import operator
import sys
import threading
import types
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from cellnet.core.dispatch import Op
from cellnet.core.parameter import Parameter, ParameterTuple
from cellnet.core.settings import config
from cellnet.core.tape import hooked
from cellnet.core.tensor import Tensor
from cellnet.guards.effects import is_impure_builtin
from cellnet.guards.findings import Findings
from cellnet.guards.libraries import (
    DICT_VIEWS,
    GENERATORS,
    MEMO,
    PARTS,
    generator_state,
    is_library_class,
    is_library_module,
    works_on_attributes,
)
from cellnet.guards.names import Code, names_in
from cellnet.guards.namespaces import Namespaces, is_data
from cellnet.guards.places import Place, Probe, reference, tensor_probe
from cellnet.guards.tracked import Opaque, Tracked
from cellnet.guards.values import MAX_ARRAY_BYTES, array_key, is_atom
from cellnet.support.tracebacks import Origin, is_built_in, origin_of

MAX_PLACES = 100_000

_BARE = frozenset({type(None), bool, float, str})  # the commonest values with nothing behind them
_MEMO_ENTRIES = 16  # how many of a memo's entries are guarded, to notice that it was cleared


class Snapshot(Findings):
    """The state reachable from some roots, at one moment.

    Args:
        roots: Where the walk starts.
        skip: The identities of places to leave out.

    Attributes:
        objects: Everything reached, by `id`.
        integers: The ints reached, any of which may be the `id` of an argument.
        codes: The user code reached.
        names: The attributes that it names.
        memos: Probes that hold until a `functools.cache` has learnt something that was not reached.
        obstacle: Why this state cannot be guarded, if it cannot.
    """

    def __init__(self, roots: Iterable[Any], skip: Collection[tuple[int, Any]] = ()) -> None:
        super().__init__(skip)
        self.objects: dict[int, Any] = {}
        self.integers: set[int] = set()
        self.codes: set[types.CodeType] = set()
        self.memos: list[Probe] = []
        self.obstacle: str | None = None
        self._namespaces = Namespaces()
        self.names = self._namespaces.names
        self._generators: list[Probe] = []
        self._extensible: list[tuple[dict[str, Any], str]] = []
        self._queue: list[tuple[Any, str]] = [(root, "an argument") for root in roots]
        for name in ("dtype", "device", "allow_tf32", "autocast", "mode"):
            self._guard(Place(config, name, "setting.", is_item=False))
        self.rely(tuple, hooked, "the set of tensors with hooks", quiet=True)
        self._queue += [(each, "a tensor with a hook") for each in list(hooked.values())]
        self._walk()
        if "seed" in self.names:  # seeding again leaves the same state, yet is an effect
            self.probes += self._generators
        # Where no code can name the global generator, a draw from it is another thread's.
        if "random" in self.names or self._namespaces.computed:
            self.watch(_generator_probe(np.random.mtrand._rand, "np.random"))
        for entries, owner in self._extensible if self._namespaces.optional else ():
            self.rely(len, entries, f"the attributes of {owner}")

    def _walk(self) -> None:
        while self._queue and self.obstacle is None:
            while self._queue and self.obstacle is None:
                value, owner = self._queue.pop()
                if type(value) is int:
                    self.integers.add(value)
                elif type(value) not in _BARE and id(value) not in self.objects:
                    try:
                        self._visit(value, owner)
                    except Exception as error:  # its own methods may do anything
                        self.obstacle = f"can reach {owner}, which cannot be inspected ({error!r})"
            for place in self._namespaces.places(self.places):
                self._guard(place)

    def _guard(self, place: Place) -> None:
        """Rely on what a place holds, and walk on from there."""
        value = self.note(place)
        if type(value) not in _BARE:
            self._queue.append((value, str(place)))

    def _visit(self, value: Any, owner: str) -> None:
        kind = type(value)
        if kind in weakref.ProxyTypes:
            with suppress(ReferenceError):
                self._queue.append((value.__repr__.__self__, owner))
            return
        if is_atom(value) and is_library_class(kind):
            return
        self.objects[id(value)] = value
        if isinstance(value, Opaque | Op | jax.Array | io.IOBase):
            pass
        elif isinstance(value, Tensor):
            self._visit_tensor(value, owner)
        elif kind is Code:
            self._visit_code(*value)
        elif kind is types.FunctionType:
            self._visit_function(value)
        elif kind is MEMO:
            self._visit_memo(value, owner)
        elif kind in PARTS:
            self._visit_parts(value, owner)
        elif isinstance(value, DICT_VIEWS):
            self._queue += [(each, owner) for each in gc.get_referents(value)]
        elif kind in (operator.attrgetter, operator.methodcaller):
            self._namespaces.computed = True
        elif isinstance(value, weakref.ref):
            self._queue.append((value(), owner))
        elif isinstance(value, types.ModuleType):
            self._visit_module(value)
        elif isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, GENERATORS):
            self._generators.append(_generator_probe(value, owner))
            self.watch(self._generators[-1])
        elif isinstance(value, Iterator):
            self.obstacle = f"can advance the iterator {owner}"
        else:
            self._visit_contents(value, owner)
            if not is_library_class(kind) or (
                kind.__module__ != "builtins" and not isinstance(value, np.ndarray)
            ):
                self._queue.append((kind, owner))
                self._visit_parts(value, owner)
                self._visit_attributes(value, f"{kind.__name__}.")

    def _visit_tensor(self, tensor: Tensor, owner: str) -> None:
        if isinstance(tensor, Parameter):
            self._guard(Place(tensor, "_requires_grad", f"{owner}.", is_item=False, quiet=True))
        if tensor._is_state or tensor._hooks:
            self._guard(Place(tensor, "_hooks", f"{owner}.", is_item=False, quiet=True))
        self.probes.append(tensor_probe(tensor, owner))
        self.watch(self.probes[-1])
        if tensor._base is not None:  # its own attributes change as it is read
            self._guard(Place(tensor, "_base", f"{owner}.", is_item=False))
            self._namespaces.add(vars(tensor), f"{owner}.", shared=True)
            self.watch(self.rely(len, vars(tensor), f"the attributes of {owner}"))
        elif vars(tensor) or not is_library_class(type(tensor)):
            self._queue.append((type(tensor), owner))
            self._visit_attributes(tensor, f"{owner}.")
        else:
            self._extensible.append((vars(tensor), owner))
            self.watch(Probe(len, vars(tensor), 0, f"the attributes of {owner}"))

    def _visit_parts(self, value: Any, owner: str) -> None:
        for kind in PARTS.keys() & type(value).__mro__:
            self._queue += [(getattr(value, part, None), owner) for part in PARTS[kind]]
        if isinstance(value, functools.partial) and is_impure_builtin(value.func):
            self.obstacle = f"can call {value.func.__name__} through {owner}"  # unseen, from C

    def _visit_memo(self, memo: Any, owner: str) -> None:
        if is_library_module(getattr(memo, "__module__", None)):
            return
        self.memos.append(Probe(_misses, memo, _misses(memo), owner))
        *parts, attributes = gc.get_referents(memo)
        entries = [each for each in parts if type(each) is dict][-1]  # results come before it
        parts = [*parts, *entries.values(), attributes]
        self._queue += [(each, f"a result of {owner}") for each in parts if each is not entries]
        for key in list(entries)[-_MEMO_ENTRIES:]:
            self.note(Place(entries, key, f"the cache of {owner}"))

    def _visit_contents(self, value: Any, owner: str) -> None:
        if isinstance(value, np.ndarray) and value.nbytes > MAX_ARRAY_BYTES:
            self.obstacle = f"can read {owner}, a NumPy array too large to compare at each call"
        elif isinstance(value, np.ndarray):
            self.watch(self.rely(array_key, value, owner))
            self._queue += [(item, owner) for item in (value.flat if value.dtype == object else ())]
        elif isinstance(value, array.array | bytearray | memoryview):
            self.watch(self.rely(bytes, value, owner))
        elif not isinstance(value, tuple | list | deque | dict | set | frozenset):
            pass
        elif len(value) + len(self.places) > MAX_PLACES:
            self.obstacle = f"can reach more than {MAX_PLACES} Python values, through {owner}"
        elif isinstance(value, dict):
            keys = self.rely(tuple, value, owner)
            self.watch(keys._replace(measure=functools.partial(_first_keys, len(value))))
            self._queue += [(key, owner) for key in value]
            self.watch_entries(value, owner)
            for key in dict.keys(value):
                self._guard(Place(value, key, owner))
        elif isinstance(value, list | deque):
            self.watch(self.rely(len, value, owner))
            for index in range(len(value)):
                self._guard(Place(value, index, owner))
        else:
            if isinstance(value, set):
                self.watch(self.rely(functools.partial(_has_items, tuple(value)), value, owner))
            self._queue += [(item, f"an item of {owner}") for item in value]

    def _visit_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        origin = origin_of(code.co_filename)
        if origin in (Origin.JAX, Origin.NUMPY):
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if origin is Origin.USER or name != "dispatch_cache":  # singledispatch's, which is pure
                self._guard(Place(cell, "cell_contents", name, is_item=False))
        if origin is Origin.USER:
            owner = f"{function.__name__}."
            self.note(Place(function, "__code__", owner, is_item=False))
            if function.__defaults__:
                self._guard(Place(function, "__defaults__", owner, is_item=False))
            self._queue.append((function.__kwdefaults__, owner))
            self._visit_attributes(function, owner)
            self._visit_code(code, function.__globals__)

    def _visit_code(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        names = names_in(code)
        self.codes |= names.codes
        self._namespaces.learn(names)
        if names.passes_print:
            self.obstacle = f"can call print through map or partial, in {code.co_name}"
        for name in names.globals:
            self._guard(Place(scope, name, "global."))
        if "globals" in names.globals:
            self._namespaces.add(scope, "global.", shared=True)
        package = scope.get("__package__") or ""
        for name in names.imports:
            found = {name, name.partition(".")[0], f"{package}.{name}".strip(".")}
            self._queue += [(sys.modules.get(each), name) for each in found]

    def _visit_module(self, module: types.ModuleType) -> None:
        entries, owner = vars(module), f"{module.__name__}."
        if is_library_module(module.__name__):
            self._namespaces.add_library(entries, owner)
        else:
            self.rely(len, entries, f"the attributes of {module.__name__}")
            self._namespaces.add(entries, owner, shared=True)

    def _visit_class(self, kind: type) -> None:
        self._queue += [(base, "a class") for base in (*kind.__bases__, type(kind))]
        owner = f"{kind.__name__}."
        if issubclass(kind, Tracked):
            self.names.update(kind._own_names)
        if not is_library_class(kind):
            entries = vars(kind)
            count = self.rely(len, entries, f"the attributes of class {kind.__name__}")
            self.watch(count._replace(measure=_count_own, expected=_count_own(entries)))
            self._namespaces.add(entries, owner, shared=True)
        elif "construct" in vars(kind):
            self._guard(Place(vars(kind), "construct", owner))

    def _visit_attributes(self, value: Any, owner: str) -> None:
        kinds = type(value).__mro__
        slots = {name for kind in kinds if not is_library_class(kind) for name in _slots(kind)}
        if isinstance(value, threading.local):
            slots |= vars(value).keys()
            self.watch(self.rely(_attribute_names, value, f"the attributes of {owner[:-1]}"))
        for name in slots:
            self._guard(Place(value, name, owner, is_item=False))
        if not hasattr(value, "__dict__") or isinstance(value, threading.local):
            return
        entries = vars(value)
        tracked = isinstance(value, Tracked)
        # Library code is not read for names, so all of an object that it works on is guarded.
        whole = any(map(works_on_attributes, kinds))
        quiet = tracked and is_library_class(kinds[0])
        self.rely(len, entries, f"the attributes of {owner[:-1]}", quiet=quiet)
        if tracked or not _is_fixed(value):
            self.rely(_make_up, reference(value), f"the class of {owner[:-1]}", quiet=tracked)
        self.watch_entries(entries, owner, quiet=quiet)
        if not whole:
            self._namespaces.add(entries, owner, shared=False, quiet=quiet)
        if tracked and not whole:
            self.rely(_members, entries, f"the children of {owner[:-1]}", quiet=True)
        for name in list(entries) if whole else _members(entries) if tracked else ():
            self._guard(Place(entries, name, owner, quiet=quiet))


def _members(entries: dict[str, Any]) -> list[str]:
    """Name the attributes that a Cell's own methods list, such as `cells` and `buffers`."""
    listed = {*dict(entries.get("_buffer_names", ())), *entries.get("_flag_names", ())}
    kinds = Tracked | Parameter | ParameterTuple
    return [key for key, item in entries.items() if key in listed or issubclass(type(item), kinds)]


def _make_up(found: Callable[[], Any]) -> tuple[type, int]:
    """Identify an object's `__class__` and `__dict__`, either of which can be assigned."""
    return type(found()), id(vars(found()))


def _is_fixed(value: Any) -> bool:
    """Whether no program gives an object another `__class__` or `__dict__`."""
    if type(value) is types.FunctionType:
        return not any(is_data(*entry) for entry in vars(value).items())
    return is_built_in(type(value))


def _attribute_names(value: Any) -> set[str]:
    return set(vars(value))


def _count_own(entries: Mapping[str, Any]) -> int:
    """Count a class's attributes, but for those that Python adds, as `copy` does."""
    return sum(not name.startswith("__") for name in entries)


def _has_items(items: tuple[Any, ...], container: Collection[Any]) -> bool:
    return len(container) == len(items) and all(map(operator.is_, container, items))


def _first_keys(count: int, entries: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple(entries)[:count]


def _misses(memo: Any) -> Any:
    return memo.cache_info().misses


def _slots(kind: type) -> list[str]:
    return [name for name, item in vars(kind).items() if type(item) is types.MemberDescriptorType]


def _generator_probe(generator: Any, owner: str) -> Probe:
    return Probe(generator_state, generator, generator_state(generator), f"the state of {owner}")
