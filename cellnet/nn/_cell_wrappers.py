"""What `Cell.to_float` and `Cell.set_inputs` put around a Cell's `construct`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax

from cellnet.core import trees
from cellnet.core.dtypes import DType
from cellnet.core.tensor import ANY_RANK, Tensor
from cellnet.support.tracebacks import is_built_in
from cellnet.transforms.autocast import Policy, call_under, cast_floats, converted, is_floating

if TYPE_CHECKING:
    from cellnet.nn._cell import Cell


@functools.cache
def _preferring(dtype: DType) -> Policy:
    """Where `dtype` meets another floating dtype, as an input meets a weight, `dtype` wins."""

    def policy(name: str, arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
        # Norms take wider weights and statistics as they are, and a write keeps its target's dtype.
        if "_norm" in name or name == "ops.setitem":
            return arrays
        meets = any(is_floating(array) and array.dtype == dtype for array in arrays)
        return converted(arrays, dtype) if meets else arrays

    return policy


@dataclass(frozen=True)
class Precision:
    """Computes in `dtype`, and converts the results to `result_dtype` if that is given."""

    dtype: DType
    result_dtype: DType | None = None

    def __call__(self, cell: Cell, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        args = tuple([cast_floats(each, self.dtype) for each in args])
        kwargs = {name: cast_floats(each, self.dtype) for name, each in kwargs.items()}
        result = call_under(_preferring(self.dtype), call, *args, **kwargs)
        if self.result_dtype is not None:
            return cast_floats(result, self.result_dtype)
        # An Embedding's table meets no floating input. The user's own casts are left alone.
        built_in = not cell.cells() and is_built_in(cell.construct)
        return cast_floats(result, self.dtype) if built_in else result


@dataclass(frozen=True, eq=False)
class DeclaredInputs:
    """Refuses arguments whose tensors are not like those given to `set_inputs`."""

    inputs: tuple[Any, ...]  # `None` for an argument that may be anything
    names: tuple[str, ...]

    def __call__(self, cell: Cell, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.check(cell, args, kwargs)
        return call(*args, **kwargs)

    def check(self, cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for place, declared in enumerate(self.inputs):
            name = self.names[place] if place < len(self.names) else str(place)
            given = args[place] if place < len(args) else kwargs.get(name)
            needed, found = trees.tensors_in(declared), trees.tensors_in(given)
            what = f"{type(cell).__name__}: by set_inputs, argument {name} must"
            if needed and len(needed) != len(found):
                raise TypeError(f"{what} hold {len(needed)} Tensors, got {len(found)}.")
            for like, tensor in zip(needed, found, strict=False):
                if like.dtype != tensor.dtype:
                    raise TypeError(f"{what} be {like.dtype}, got {tensor.dtype}.")
                if not _fits(tensor, like):
                    raise ValueError(f"{what} have shape {like.shape}, got {tensor.shape}.")

    def __deepcopy__(self, memo: dict[int, Any]) -> DeclaredInputs:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        leaves: list[Any] = []
        structure = trees.flatten(self.inputs, leaves)
        facts = [(x.dtype, x.shape) if isinstance(x, Tensor) else None for x in leaves]
        return _declared, (structure, facts, self.names)


def _declared(structure: Any, facts: list[Any], names: tuple[str, ...]) -> DeclaredInputs:
    leaves = (fact and Tensor(None, *fact) for fact in facts)
    return DeclaredInputs(trees.unflatten(structure, leaves), names)


def _fits(tensor: Tensor, like: Tensor) -> bool:
    if like.shape == ANY_RANK:
        return True
    return tensor.ndim == like.ndim and all(
        needed in (-1, size) for needed, size in zip(like.shape, tensor.shape, strict=True)
    )
