"""Initializers written by others: users' callables and JAX's functions."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from cellnet.core.devices import get_device
from cellnet.core.dtypes import DType, DTypeLike, is_float
from cellnet.initializers._base import ARRAYS, NUMBERS, BuiltIn, RngLike
from cellnet.initializers._blocks import Array
from cellnet.initializers._fills import Fill
from cellnet.initializers._seeds import Seed, bits_for, numpy_seeded, seeds_from, take_seed
from cellnet.initializers._shapes import Shape

InPlace = Callable[[Array], object]


def check_callable(function: InPlace) -> None:
    """Refuse a callable that cannot be ``function(array)``."""
    if isinstance(function, type):
        name = function.__name__
        raise TypeError(f"Got the class {name}, not an initializer; write {name}().")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # Some compiled functions do not tell.
        return
    try:
        signature.bind(None)
    except TypeError:
        raise TypeError(
            f"An initializer takes one argument, the array to fill, but {_name(function)} takes "
            f"({', '.join(signature.parameters)}). "
            "Wrap a function of (key, shape, dtype) in FromJax."
        ) from None


def plan_callable(function: InPlace, label: str) -> Fill:
    """Fix now what ``function`` will draw later, from initializers and from ``np.random``."""
    numpy_seed = tuple(np.random.randint(1 << 32, size=4, dtype=np.uint32).tolist())
    return partial(_fill_seeded, function, label, take_seed(), numpy_seed)


def _fill_seeded(function: InPlace, label: str, seed: Seed, numpy_seed: Seed, array: Array) -> None:
    with seeds_from(seed), numpy_seeded(numpy_seed):
        fill_with_callable(function, label, array)


def fill_with_callable(function: InPlace, label: str, array: Array) -> None:
    """Run ``function`` on zeros, and refuse it if it writes nothing."""
    # Negative zero computes as zero, yet shows afterwards whether anything was written.
    signed = is_float(array.dtype)
    array[...] = -0.0
    result = function(array)
    if array.size and not array.any() and (not signed or np.signbit(array).all()):
        probe = np.ones_like(array)  # It may have written those very zeros.
        function(probe)
        if (probe == 1).all():
            returned = isinstance(result, NUMBERS + ARRAYS)
            fault = "returned its result" if returned else "wrote nothing"
            raise TypeError(
                f"{label}: {_name(function)} {fault}. An initializer must fill the array that it "
                "is given: array[...] = values."
            )
    if signed:
        array += array.dtype.type(0)


def _name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


class FromJax(BuiltIn):
    """Use a function of ``(key, shape, dtype)``, such as those of ``jax.nn.initializers``.

    It runs on the CPU, so that its values are the same for every device.

    Args:
        function: Returns the values.
        transpose: JAX lays weights out as ``(*kernel, in, out)``. By default ``function`` is asked
            for that shape and its result is turned to ``(out, in, *kernel)``, so that its fans are
            right. With ``False`` it sees the shape as it is.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        dtype: DTypeLike = None,
        *,
        transpose: bool = True,
        rng: RngLike = None,
    ) -> None:
        super().__init__(dtype, rng=rng)
        try:
            inspect.signature(function).bind("key", "shape", "dtype")
        except TypeError:
            raise TypeError(
                f"FromJax takes a function of (key, shape, dtype), got {function!r}."
            ) from None
        self.function = function
        self.transpose = transpose

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return partial(_fill_from_jax, self.function, self.transpose, take_seed(self.rng))


def _fill_from_jax(function: Callable[..., Any], transpose: bool, seed: Seed, array: Array) -> None:
    if transpose and array.ndim >= 2:
        array = np.moveaxis(array, (1, 0), (-2, -1))
    with (
        jax.default_device(get_device("cpu").jax_device),
        jax.enable_x64(array.itemsize > 4),
        jax.ensure_compile_time_eval(),
    ):
        words = bits_for(seed, 0).random_raw(1).view(np.uint32)
        key = jax.random.wrap_key_data(jax.device_put(words), impl="threefry2x32")
        values = np.asarray(function(key, array.shape, array.dtype))
    if values.shape != array.shape:
        raise ValueError(
            f"FromJax: {_name(function)} was asked for shape {array.shape} and returned "
            f"{values.shape}. For a factory such as he_normal, pass what it returns: he_normal()."
        )
    array[...] = values
