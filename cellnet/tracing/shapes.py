"""The shapes and dtypes of a function's results, found without computing them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import numpy as np

from cellnet.core import trees
from cellnet.core.devices import Device, get_device
from cellnet.core.dtypes import DType, as_dtype
from cellnet.core.spec import Spec, spec_of
from cellnet.core.tensor import Tensor
from cellnet.guards.values import same
from cellnet.tracing.trace import Purpose, result_specs

ANY_SIZE = -1

_TRIAL_SIZES = (480, 960)  # stand for any size; large enough to pool, and easy to divide
_SAMPLES = ((12, 1), (24, 0))  # such a size, and a value


@dataclass(frozen=True, slots=True)
class TensorInfo:
    """A tensor's shape and dtype, without values. A size of -1 is not known."""

    shape: tuple[int, ...]
    dtype: DType

    def __post_init__(self) -> None:
        sizes = tuple(ANY_SIZE if size is None else size for size in self.shape)
        if not all(isinstance(size, int | np.integer) and size >= ANY_SIZE for size in sizes):
            raise ValueError(f"A shape needs sizes from 0 up, or -1 for any size, got {sizes}.")
        object.__setattr__(self, "shape", tuple(map(int, sizes)))
        object.__setattr__(self, "dtype", as_dtype(self.dtype))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{self} only describes a tensor, and has no values.")

    def __bool__(self) -> NoReturn:
        self.__array__()

    def __repr__(self) -> str:
        return f"TensorInfo(shape={self.shape}, dtype={self.dtype})"

    def sized(self, size: int) -> tuple[int, ...]:
        """Return the shape, with `size` for each that is not known."""
        return tuple(size if each == ANY_SIZE else each for each in self.shape)


def output_shapes(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Return what a Cell or function would, with a `TensorInfo` for each Tensor.

    Nothing is computed, no state changes, and deferred parameters are not drawn.

    Args:
        function: A Cell or function that does not read its tensors' values.
        *args: Tensors, arrays or `TensorInfo`s. Unknown sizes, which `Tensor(shape=(None, 3))`
            has too, are taken to be equal, and the sizes that follow from them are -1.
        **kwargs: Likewise.
    """
    trials = [_trial(function, (args, kwargs), _TRIAL_SIZES[0])]
    leaves = trees.leaves_of((args, kwargs))
    if any(info is not None and ANY_SIZE in info.shape for info in map(_info, leaves)):
        trials.append(_trial(function, (args, kwargs), _TRIAL_SIZES[1]))
    return _merged(trials)


def sampled_shapes(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """As `output_shapes`, for a function that reads values: it is tried on ones and on zeros."""
    return _merged([_trial(function, (args, kwargs), *sample) for sample in _SAMPLES])


def _trial(function: Callable[..., Any], call: Any, size: int, fill: int | None = None) -> Any:
    """Return the Specs of the results, with `size` for each size that is not known."""
    leaves: list[Any] = []
    structure = trees.flatten(call, leaves)
    device = home_of(function, leaves)

    def stand_in(leaf: Any) -> Any:
        if (info := _info(leaf)) is None:
            return leaf
        if fill is None:
            return spec_of(info.sized(size), info.dtype, device, False)
        return Tensor(np.full(info.sized(size), fill, info.dtype), device=device)

    return result_specs(
        lambda args, kwargs: function(*args, **kwargs),
        trees.unflatten(structure, map(stand_in, leaves)),
        Purpose.SHAPES if fill is None else Purpose.SAMPLE,
    )


def home_of(function: Any, leaves: list[Any]) -> Device:
    """Return the device of the first Tensor among `leaves`, or else of a Cell's parameters."""
    parameters: Any = getattr(function, "get_parameters", tuple)()
    found = (leaf._spec.device for leaf in (*leaves, *parameters) if isinstance(leaf, Tensor))
    return next(filter(None, found), None) or get_device()


def _info(leaf: Any) -> TensorInfo | None:
    if isinstance(leaf, TensorInfo):
        return leaf
    if isinstance(leaf, Tensor) and leaf._has_values():
        return None  # it can stand for itself
    is_array = isinstance(leaf, Tensor | np.ndarray | jax.Array)
    return TensorInfo(leaf.shape, leaf.dtype) if is_array else None


def _merged(trials: list[Any]) -> Any:
    """Describe what the trials' results have in common."""
    columns: list[list[Any]] = [[] for _ in trials]
    structure, *others = map(trees.flatten, trials, columns)
    if any(other != structure for other in others):
        raise ValueError("The number of results depends on a size that is not known.")
    return trees.unflatten(structure, map(_common, *columns))


def _common(first: Any, *others: Any) -> Any:
    if not isinstance(first, Spec):
        return first if all(same(first, other) for other in others) else None
    if any(len(other.shape) != len(first.shape) for other in others):
        raise ValueError("The number of a result's axes depends on a size that is not known.")
    sizes = zip(first.shape, *(other.shape for other in others), strict=True)
    return TensorInfo(tuple(s[0] if len(set(s)) == 1 else ANY_SIZE for s in sizes), first.dtype)
