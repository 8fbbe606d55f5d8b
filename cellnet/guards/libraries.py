"""What the walk over Python's state knows of libraries, whose code it does not read."""

import contextlib
import functools
import random
import sys
import types
from typing import Any

import jax
import numpy as np

from cellnet.core.tensor import Tensor
from cellnet.guards.tracked import Tracked
from cellnet.support.tracebacks import Origin, is_built_in, origin_of

#: The attributes that a type's own code uses. Of its instances nothing else matters.
PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__self__",),
    types.MethodWrapperType: ("__self__",),
    contextlib._GeneratorContextManager: ("func", "args", "kwds"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
#: Views of a dict, which only the garbage collector can name.
DICT_VIEWS = (types.MappingProxyType, *map(type, (PARTS.keys(), PARTS.values(), PARTS.items())))
GENERATORS = (np.random.RandomState, np.random.Generator, np.random.BitGenerator, random.Random)
MEMO: type = type(functools.cache(len))

_PACKAGES = frozenset({"cellnet", "jax", "jaxlib", "ml_dtypes", "numpy", *sys.stdlib_module_names})
_CONTAINER_MODULES = ("collections", "functools", "weakref", "_weakrefset")
_IMMUTABLE = 1 << 8  # in the flags of a type that is written in C


def is_library_module(name: str | None) -> bool:
    """Whether a module is cellnet's, JAX's, NumPy's or Python's, and not a user's of that name."""
    if (name or "").partition(".")[0] not in _PACKAGES:
        return False
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return file is None or origin_of(file) is not Origin.USER


def is_library_class(kind: type) -> bool:
    """Whether a class is a library's. One made by `exec` or `make_dataclass` only seems so."""
    module: object = kind.__module__
    if not isinstance(module, str):
        return True  # Cython's own types
    if module in ("abc", "builtins", "types") and not kind.__flags__ & _IMMUTABLE:
        return getattr(sys.modules[module], kind.__name__, None) is kind
    return is_library_module(module)


def built_in_base(kind: type) -> Any:
    """Return the nearest base written in C, whose methods store a value and do nothing else."""
    return next(base for base in kind.__mro__ if base.__flags__ & _IMMUTABLE)


def works_on_attributes(kind: type) -> bool:
    """Whether a library's class may use any attribute of its instances."""
    if is_built_in(kind):
        return not (kind is Tracked or Tracked in kind.__bases__ or issubclass(kind, Tensor))
    return kind.__module__ in _CONTAINER_MODULES


def generator_state(generator: Any) -> Any:
    """Return something that is equal only for random generators in the same state."""
    if isinstance(generator, random.SystemRandom):
        return None  # it has none, and a draw from it is seen as an effect
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    if isinstance(generator, np.random.RandomState):
        found = generator.get_state(legacy=False)
    else:
        found = getattr(generator, "bit_generator", generator).state
    return [
        np.asarray(leaf).tobytes() if type(leaf) is np.ndarray else leaf
        for leaf in jax.tree.leaves(found)
    ]
