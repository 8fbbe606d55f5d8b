"""The base classes of every initializer."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import numpy as np

from cellnet.core.dtypes import DType, DTypeLike, as_dtype
from cellnet.core.tensor import Tensor
from cellnet.initializers._blocks import Array
from cellnet.initializers._fills import Fill
from cellnet.initializers._seeds import Rng
from cellnet.initializers._shapes import Shape

RngLike: TypeAlias = "Rng | int | None"
ConstantLike: TypeAlias = complex | np.generic | Array | jax.Array | Tensor
InitializerLike: TypeAlias = Callable[[Array], object] | str | ConstantLike

NUMBERS = (int, float, complex, np.number, np.bool_, jax.dtypes.bfloat16)
ARRAYS = (np.ndarray, Tensor, jax.Array)


class Initializer:
    """Fills a NumPy array in place when called on it.

    A subclass writes either ``_initialize(self, array)``, as in MindSpore, or
    ``__call__(self, array)``, as in Chainer.

    Args:
        dtype: The only dtype that this initializer fills, and that of arrays made from it.
        **kwargs: Kept as ``_kwargs``, for subclasses in MindSpore's style.
    """

    dtype: DType | None = None

    def __init__(self, dtype: DTypeLike = None, **kwargs: object) -> None:
        if dtype is not None:
            self.dtype = as_dtype(dtype)
        self._kwargs = kwargs

    def __call__(self, array: Array) -> object:
        """Fill ``array`` in place."""
        name = type(self).__name__
        if not isinstance(array, np.ndarray):
            raise TypeError(
                f"{name} fills a NumPy array in place, got {type(array).__name__}. For a Parameter "
                "p, write p.set_data(generate_array(initializer, p.shape, dtype=p.dtype))."
            )
        if not array.flags.writeable:
            raise ValueError(f"{name} fills an array in place, got a read-only one.")
        if self.dtype is not None and array.dtype != self.dtype:
            raise ValueError(f"{name} was made for {self.dtype}, got an array of {array.dtype}.")
        return self._initialize(array)

    def _initialize(self, array: Array) -> object:
        raise NotImplementedError(
            f"{type(self).__name__} must define _initialize(self, array) or __call__(self, array)."
        )


class BuiltIn(Initializer):
    """An initializer that can check a shape and fix its values before any array exists."""

    rng: "Rng | None" = None

    def __init__(self, dtype: DTypeLike = None, *, rng: RngLike = None) -> None:
        super().__init__(dtype)
        if rng is None:
            return
        try:
            self.rng = rng if isinstance(rng, np.random.RandomState) else np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            message = f"rng must be a seed from 0 or a NumPy generator, got {rng!r:.60}."
            raise type(error)(f"{type(self).__name__}: {message}") from None

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        """Check ``shape``, take a seed if one is needed, and return what fills such an array."""
        raise NotImplementedError

    def _initialize(self, array: Array) -> None:
        self._plan(array.shape, array.dtype)(np.asarray(array))

    def __repr__(self) -> str:
        names = inspect.signature(type(self)).parameters
        values = {name: getattr(self, name, None) for name in names}
        listed = (f"{name}={value!r}" for name, value in values.items() if value is not None)
        return f"{type(self).__name__}({', '.join(listed)})"


def constant_value(owner: object, value: Any) -> Any:
    """Return ``value`` if it is a number or an array."""
    if not isinstance(value, NUMBERS + ARRAYS):
        raise TypeError(
            f"{type(owner).__name__} takes a number, an array or a Tensor, "
            f"got {type(value).__name__}."
        )
    return value
