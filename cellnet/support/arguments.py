"""Checks of constructor arguments and options. `owner` is the object or the name that refuses."""

import math
import operator
import os
from collections.abc import Collection, Hashable
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")


def name_of(owner: object) -> str:
    """The name under which `owner` appears in a message."""
    return owner if isinstance(owner, str) else type(owner).__name__


def number(owner: object, argument: str, value: Any) -> float:
    """Return a Python or NumPy number, or a 0-d array or Tensor, as a float."""
    if type(value) is float:
        return value
    if isinstance(value, bool) or not hasattr(type(value), "__float__"):
        raise TypeError(f"{name_of(owner)}: {argument} must be a number, got {value!r}.")
    return float(value)


def finite(owner: object, argument: str, value: object) -> float:
    """Return a finite number as a float."""
    result = number(owner, argument, value)
    if not math.isfinite(result):
        raise ValueError(f"{name_of(owner)}: {argument} must be finite, got {value}.")
    return result


def non_negative(owner: object, argument: str, value: object) -> float:
    """Return a finite number that is at least zero as a float."""
    result = finite(owner, argument, value)
    if result < 0:
        raise ValueError(f"{name_of(owner)}: {argument} must not be negative, got {value}.")
    return result


def positive(owner: object, argument: str, value: object) -> float:
    """Return a finite number that is above zero as a float."""
    result = finite(owner, argument, value)
    if result <= 0:
        raise ValueError(f"{name_of(owner)}: {argument} must be positive, got {value}.")
    return result


def within(
    owner: object, argument: str, value: object, low: float, high: float, ends: str = "[]"
) -> float:
    """Return a number from `low` to `high` as a float. A round bracket in `ends` leaves one out."""
    result = number(owner, argument, value)
    at_an_end = (result == low and ends[0] == "[") or (result == high and ends[1] == "]")
    if not (low < result < high or at_an_end):
        wanted = f"{ends[0]}{low}, {high}{ends[1]}"
        raise ValueError(f"{name_of(owner)}: {argument} must be in {wanted}, got {value}.")
    return result


def fraction(owner: object, argument: str, value: object) -> float:
    """Return a number in `[0, 1]` as a float."""
    return within(owner, argument, value, 0, 1)


def interval(owner: object, **ends: object) -> tuple[float, float]:
    """Return two named ends, which may be infinite, if the first is below the second."""
    low, high = (number(owner, argument, value) for argument, value in ends.items())
    if not low < high:
        rule = " must be less than ".join(ends)
        raise ValueError(f"{name_of(owner)}: {rule}, got {low} and {high}.")
    return low, high


def one_of(owner: object, argument: str, value: str, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if not isinstance(value, Hashable) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name_of(owner)}: {argument} must be one of {listed}, got {value!r}.")
    return value


def flag(owner: object, argument: str, value: object) -> bool:
    """Return `True` or `False`."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name_of(owner)}: {argument} must be True or False, got {value!r}.")
    return bool(value)


def integer(owner: object, argument: str, value: object, least: int | None = None) -> int:
    """Return an int that is not below `least`."""
    if type(value) is not int and not isinstance(value, np.integer):
        raise TypeError(f"{name_of(owner)}: {argument} must be an int, got {value!r}.")
    if least is not None and value < least:
        raise ValueError(f"{name_of(owner)}: {argument} must be at least {least}, got {value}.")
    return int(value)


def positive_int(owner: object, argument: str, value: object) -> int:
    """Return an int that is at least one."""
    return integer(owner, argument, value, 1)


def function(owner: object, argument: str, value: T) -> T:
    """Return something to call. A class is taken for an instance that lacks its `()`."""
    if isinstance(value, type):
        name = value.__name__
        raise TypeError(f"{name_of(owner)}: {argument} is the class {name}; write {name}().")
    if not callable(value):
        raise TypeError(f"{name_of(owner)}: {argument} must be callable, got {value!r:.80}.")
    return value


def file_path(owner: object, argument: str, value: Any) -> str:
    """Return a path as text. `~` is the home folder, unless a folder here has that name."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name_of(owner)}: {argument} must be a path, got {value!r:.80}.")
    path = os.fsdecode(value)
    return path if os.path.isdir("~") else os.path.expanduser(path)


def as_shape(shape: Any) -> tuple[int, ...]:
    """Read a shape given as an int, ints, an array or a Tensor."""
    shape = shape.tolist() if hasattr(shape, "tolist") else shape
    try:
        given = shape if isinstance(shape, (tuple, list, range)) else (shape,)
        sizes = tuple([size if type(size) is int else _size(size) for size in given])
    except TypeError:
        raise TypeError(f"A shape must be an int or a sequence of ints, got {shape!r}.") from None
    for size in sizes:
        if size < 0:
            raise ValueError(f"A shape's sizes must not be negative, got {sizes}.")
    return sizes


def _size(size: Any) -> Any:
    return size if jax.export.is_symbolic_dim(size) else operator.index(size)


def per_axis(
    owner: object, argument: str, value: object, count: int, least: int | None = 1
) -> tuple[int, ...]:
    """Return `count` ints that are not below `least`, from that many or from one for all."""
    if not isinstance(value, tuple | list):
        return (integer(owner, argument, value, least),) * count
    if len(value) not in (1, count):
        raise ValueError(
            f"{name_of(owner)}: {argument} must be an int or {count} ints, got {value!r}."
        )
    return tuple([integer(owner, argument, each, least) for each in value]) * (count // len(value))
