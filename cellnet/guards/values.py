"""When two Python values count as the same one."""

import enum
from typing import Any

import numpy as np

from cellnet.core.devices import Device

MAX_ARRAY_BYTES = 16 << 20  # of a NumPy array that is compared at each call

_ATOMS: tuple[type, ...] = (type(None), type(...), int, float, complex, str, bytes, range, slice)
_ATOMS += (enum.Enum, np.generic, np.dtype, Device)


def is_atom(value: Any) -> bool:
    """Whether a value is immutable and has no parts that could change."""
    return issubclass(type(value), _ATOMS)


def atom_key(value: Any) -> Any:
    """Return a hashable that is equal only for atoms that behave alike, unlike 1 and 1.0."""
    inexact = isinstance(value, float | complex | np.generic | slice)
    return type(value), repr(value) if inexact else value


def same(a: Any, b: Any) -> bool:
    """Whether two values are one object, or equal atoms, or tuples of such."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return is_atom(a) and bool(atom_key(a) == atom_key(b))


def array_key(array: np.ndarray) -> Any:
    """Return something that is equal only for arrays of the same contents."""
    return array.shape, array.dtype, array.tobytes()
