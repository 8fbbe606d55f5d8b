"""The walk's rule for each kind of object: which of its facts matter, and where it leads.

Each rule stands alone. A new kind of mutable object needs one here, and one in `tracing.restoring`.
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
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from cellnet.core.dispatch import Op
from cellnet.core.parameter import Parameter, ParameterTuple
from cellnet.core.tensor import Tensor
from cellnet.guards.effects import is_impure_builtin
from cellnet.guards.libraries import (
    DICT_VIEWS,
    GENERATORS,
    MEMO,
    PARTS,
    is_library_class,
    is_library_module,
    works_on_attributes,
)
from cellnet.guards.names import Code, names_in
from cellnet.guards.namespaces import is_data
from cellnet.guards.places import Place, Probe, reference, tensor_probe
from cellnet.guards.tracked import Opaque, Tracked
from cellnet.guards.values import MAX_ARRAY_BYTES, array_key, is_atom
from cellnet.support.tracebacks import Origin, is_built_in, origin_of

if TYPE_CHECKING:
    from cellnet.guards.snapshot import Snapshot

MAX_PLACES = 100_000

_MEMO_ENTRIES = 16  # how many of a memo's entries are guarded, to notice that it was cleared


def visit(walk: Snapshot, value: Any, owner: str) -> None:
    """Note the facts of one object, which messages call `owner`, and where it leads."""
    kind = type(value)
    if kind in weakref.ProxyTypes:
        with suppress(ReferenceError):
            walk.follow([value.__repr__.__self__], owner)
        return
    if is_atom(value) and is_library_class(kind):
        return
    walk.objects[id(value)] = value
    if isinstance(value, Opaque | Op | jax.Array | io.IOBase):
        pass
    elif isinstance(value, Tensor):
        _visit_tensor(walk, value, owner)
    elif kind is Code:
        _visit_code(walk, *value)
    elif kind is types.FunctionType:
        _visit_function(walk, value)
    elif kind is MEMO:
        _visit_memo(walk, value, owner)
    elif kind in PARTS:
        _visit_parts(walk, value, owner)
    elif isinstance(value, DICT_VIEWS):
        walk.follow(gc.get_referents(value), owner)
    elif kind in (operator.attrgetter, operator.methodcaller):
        walk.namespaces.computed = True
    elif isinstance(value, weakref.ref):
        walk.follow([value()], owner)
    elif isinstance(value, types.ModuleType):
        _visit_module(walk, value)
    elif isinstance(value, type):
        _visit_class(walk, value)
    elif isinstance(value, GENERATORS):
        walk.watch_generator(value, owner)
    elif isinstance(value, Iterator):
        walk.obstacle = f"can advance the iterator {owner}"
    else:
        _visit_contents(walk, value, owner)
        if not is_library_class(kind) or (
            kind.__module__ != "builtins" and not isinstance(value, np.ndarray)
        ):
            walk.follow([kind], owner)
            _visit_parts(walk, value, owner)
            _visit_attributes(walk, value, f"{kind.__name__}.")


def finish(walk: Snapshot) -> None:
    """Add the facts that depend on all that the code names."""
    named = walk.namespaces
    if "seed" in named.names:  # seeding again leaves the same state, yet is an effect
        walk.probes += walk.generators
    # Where no code can name the global generator, a draw from it is another thread's.
    if "random" in named.names or named.computed:
        walk.watch_generator(np.random.mtrand._rand, "np.random")
    for entries, owner in named.bare if named.optional else ():
        walk.guard_probe(len, entries, f"the attributes of {owner}")


def _visit_tensor(walk: Snapshot, tensor: Tensor, owner: str) -> None:
    if isinstance(tensor, Parameter):
        walk.guard_place(Place(tensor, "_requires_grad", f"{owner}.", is_item=False, notifies=True))
    if tensor._is_variable or tensor._hooks:
        walk.guard_place(Place(tensor, "_hooks", f"{owner}.", is_item=False, notifies=True))
    walk.probes.append(tensor_probe(tensor, owner))
    walk.watch_probe(walk.probes[-1])
    if tensor._base is not None:  # its own attributes change as it is read
        walk.guard_place(Place(tensor, "_base", f"{owner}.", is_item=False))
        walk.namespaces.add(vars(tensor), f"{owner}.", shared=True)
        walk.watch_probe(walk.guard_probe(len, vars(tensor), f"the attributes of {owner}"))
    elif vars(tensor) or not is_library_class(type(tensor)):
        walk.follow([type(tensor)], owner)
        _visit_attributes(walk, tensor, f"{owner}.")
    else:
        walk.namespaces.bare.append((vars(tensor), owner))
        walk.watch_probe(Probe(len, vars(tensor), 0, f"the attributes of {owner}"))


def _visit_parts(walk: Snapshot, value: Any, owner: str) -> None:
    for kind in PARTS.keys() & type(value).__mro__:
        walk.follow([getattr(value, part, None) for part in PARTS[kind]], owner)
    if isinstance(value, functools.partial) and is_impure_builtin(value.func):
        walk.obstacle = f"can call {value.func.__name__} through {owner}"  # unseen, from C


def _visit_memo(walk: Snapshot, memo: Any, owner: str) -> None:
    if is_library_module(getattr(memo, "__module__", None)):
        return
    walk.memos.append(Probe(_misses, memo, _misses(memo), owner))
    *parts, attributes = gc.get_referents(memo)
    entries = [each for each in parts if type(each) is dict][-1]  # results come before it
    parts = [*parts, *entries.values(), attributes]
    walk.follow([each for each in parts if each is not entries], f"a result of {owner}")
    for key in list(entries)[-_MEMO_ENTRIES:]:
        walk.guard_place(Place(entries, key, f"the cache of {owner}"), follow=False)


def _visit_contents(walk: Snapshot, value: Any, owner: str) -> None:
    if isinstance(value, np.ndarray) and value.nbytes > MAX_ARRAY_BYTES:
        walk.obstacle = f"can read {owner}, a NumPy array too large to compare at each call"
    elif isinstance(value, np.ndarray):
        walk.watch_probe(walk.guard_probe(array_key, value, owner))
        walk.follow(value.flat if value.dtype == object else (), owner)
    elif isinstance(value, array.array | bytearray | memoryview):
        walk.watch_probe(walk.guard_probe(bytes, value, owner))
    elif not isinstance(value, tuple | list | deque | dict | set | frozenset):
        pass
    elif len(value) + len(walk.places) > MAX_PLACES:
        walk.obstacle = f"can reach more than {MAX_PLACES} Python values, through {owner}"
    elif isinstance(value, dict):
        keys = walk.guard_probe(tuple, value, owner)
        walk.watch_probe(keys._replace(measure=functools.partial(_first_keys, len(value))))
        walk.follow(value, owner)
        walk.watch_entries(value, owner)
        for key in dict.keys(value):
            walk.guard_place(Place(value, key, owner))
    elif isinstance(value, list | deque):
        walk.watch_probe(walk.guard_probe(len, value, owner))
        for index in range(len(value)):
            walk.guard_place(Place(value, index, owner))
    else:
        if isinstance(value, set):
            walk.watch_probe(
                walk.guard_probe(functools.partial(_has_items, tuple(value)), value, owner)
            )
        walk.follow(value, f"an item of {owner}")


def _visit_function(walk: Snapshot, function: types.FunctionType) -> None:
    code = function.__code__
    origin = origin_of(code.co_filename)
    if origin in (Origin.JAX, Origin.NUMPY):
        return
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if origin is Origin.USER or name != "dispatch_cache":  # singledispatch's, which is pure
            walk.guard_place(Place(cell, "cell_contents", name, is_item=False))
    if origin is Origin.USER:
        owner = f"{function.__name__}."
        walk.guard_place(Place(function, "__code__", owner, is_item=False), follow=False)
        if function.__defaults__:
            walk.guard_place(Place(function, "__defaults__", owner, is_item=False))
        walk.follow([function.__kwdefaults__], owner)
        _visit_attributes(walk, function, owner)
        _visit_code(walk, code, function.__globals__)


def _visit_code(walk: Snapshot, code: types.CodeType, scope: dict[str, Any]) -> None:
    names = names_in(code)
    walk.codes |= names.codes
    walk.namespaces.learn(names)
    if names.passes_print:
        walk.obstacle = f"can call print through map or partial, in {code.co_name}"
    for name in names.globals:
        walk.guard_place(Place(scope, name, "global."))
    if "globals" in names.globals:
        walk.namespaces.add(scope, "global.", shared=True)
    package = scope.get("__package__") or ""
    for name in names.imports:
        found = {name, name.partition(".")[0], f"{package}.{name}".strip(".")}
        walk.follow(map(sys.modules.get, found), name)


def _visit_module(walk: Snapshot, module: types.ModuleType) -> None:
    entries, owner = vars(module), f"{module.__name__}."
    if is_library_module(module.__name__):
        walk.namespaces.add_library(entries, owner)
    else:
        walk.guard_probe(len, entries, f"the attributes of {module.__name__}")
        walk.namespaces.add(entries, owner, shared=True)


def _visit_class(walk: Snapshot, kind: type) -> None:
    walk.follow([*kind.__bases__, type(kind)], "a class")
    owner = f"{kind.__name__}."
    if issubclass(kind, Tracked):
        walk.namespaces.names.update(kind._own_names)
    if not is_library_class(kind):
        entries = vars(kind)
        count = walk.guard_probe(len, entries, f"the attributes of class {kind.__name__}")
        walk.watch_probe(count._replace(measure=_count_own, expected=_count_own(entries)))
        walk.namespaces.add(entries, owner, shared=True)
    elif "construct" in vars(kind):
        walk.guard_place(Place(vars(kind), "construct", owner))


def _visit_attributes(walk: Snapshot, value: Any, owner: str) -> None:
    kinds = type(value).__mro__
    slots = {name for kind in kinds if not is_library_class(kind) for name in _slots(kind)}
    if isinstance(value, threading.local):
        slots |= vars(value).keys()
        walk.watch_probe(
            walk.guard_probe(_attribute_names, value, f"the attributes of {owner[:-1]}")
        )
    for name in slots:
        walk.guard_place(Place(value, name, owner, is_item=False))
    if not hasattr(value, "__dict__") or isinstance(value, threading.local):
        return
    entries = vars(value)
    tracked = isinstance(value, Tracked)
    # Library code is not read for names, so all of an object that it works on is guarded.
    whole = any(map(works_on_attributes, kinds))
    notifies = tracked and is_library_class(kinds[0])
    walk.guard_probe(len, entries, f"the attributes of {owner[:-1]}", notifies=notifies)
    if tracked or not _is_fixed(value):
        walk.guard_probe(_make_up, reference(value), f"the class of {owner[:-1]}", notifies=tracked)
    walk.watch_entries(entries, owner, notifies=notifies)
    if not whole:
        walk.namespaces.add(entries, owner, shared=False, notifies=notifies)
    if tracked and not whole:
        walk.guard_probe(_members, entries, f"the children of {owner[:-1]}", notifies=True)
    for name in list(entries) if whole else _members(entries) if tracked else ():
        walk.guard_place(Place(entries, name, owner, notifies=notifies))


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
