"""The idioms of older MindSpore training code, which its graph compiler once required."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from numbers import Integral, Number, Real
from typing import Any

from cellnet.compat.compiler_hints import JitConfig as JitConfig  # older pickles name it here
from cellnet.compat.primitive import Primitive
from cellnet.core.dtypes import DTypeLike, as_dtype
from cellnet.core.parameter import Parameter
from cellnet.core.state import state
from cellnet.core.tensor import Tensor
from cellnet.guards.tracked import Opaque
from cellnet.nn._cell import Cell
from cellnet.nn._maps import flat_map, hyper_map
from cellnet.nn._training import chosen_gradients
from cellnet.ops._sparse_tensors import COOTensor, CSRTensor
from cellnet.support.arguments import flag
from cellnet.transforms.autocast import cast_floats
from cellnet.transforms.gradients import Gradient, value_and_grad

__all__ = [
    "Depend",
    "GradOperation",
    "HyperMap",
    "Map",
    "MultitypeFuncGraph",
    "Partial",
    "depend",
    "identity",
    "make_range",
    "mixed_precision_cast",
    "partial",
    "tuple_len",
]

partial = functools.partial
make_range = range
tuple_len = len


def depend(value: Any, expr: Any) -> Any:
    """Return `value`. Effects already happen in the order in which they are written."""
    return value


def identity(x: Any) -> Any:
    """Return the same value. A Tensor's result does not follow later writes to it."""
    return Tensor.clone(x) if isinstance(x, Tensor) else x


def mixed_precision_cast(dst_dtype: DTypeLike, x: Any) -> Any:
    """Convert the floating Tensors in `x`."""
    return cast_floats(x, as_dtype(dst_dtype))


def get_grad(gradients: Any, identifier: int | Parameter) -> Any:
    """Pick an input's or a Parameter's gradient from the result of `grad(..., return_ids=True)`."""
    key = identifier.name if isinstance(identifier, Parameter) else identifier
    places = [gradients]
    for place in places:
        if isinstance(place, tuple) and place and isinstance(place[0], int | str):
            if place[0] == key:
                return place[1]
        elif isinstance(place, tuple):
            places += place
    raise ValueError(f"get_grad: there is no gradient for {key!r}.")


class RowTensor:
    """Some rows of a tensor of `shape`, and their `indices`. cellnet's own gradients are dense."""

    def __init__(self, indices: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        self.indices = indices
        self.values = values
        self.dense_shape = tuple(shape)


class Depend(Primitive):
    """`depend` as an operator."""

    __call__ = staticmethod(depend)


class Partial(Primitive):
    """`partial` as an operator."""

    __call__ = staticmethod(partial)


class _LastGradient(Opaque):
    """Keeps the last gradient function, and so its graphs, for a loop that asks again each step."""

    key: tuple[Any, ...] = ()
    function: Gradient

    def __reduce__(self) -> tuple[Any, ...]:
        return _LastGradient, ()


class GradOperation:
    """Makes gradient functions, as `GradOperation()(fn, weights)(*inputs)`; see also `grad`.

    By default they return the gradient of the first input.

    Args:
        get_all: Return a tuple with the gradient of each Tensor input.
        get_by_list: Return a tuple with the weights' gradients; with `get_all`, both tuples.
        sens_param: Take the result's own gradient as a last argument.
    """

    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        self.get_all = flag(self, "get_all", get_all)
        self.get_by_list = flag(self, "get_by_list", get_by_list)
        self.sens_param = flag(self, "sens_param", sens_param)
        self._last = _LastGradient()

    def __call__(
        self, fn: Callable[..., Any], weights: Parameter | Sequence[Parameter] | None = None
    ) -> Callable[..., Any]:
        if not self.get_by_list:
            weights = ()
        elif weights is None and isinstance(fn, Cell):
            weights = fn.trainable_params()
        elif weights is None:
            raise ValueError("GradOperation: get_by_list needs the weights of a plain function.")
        return partial(self._gradients, fn, weights)

    def _gradients(self, fn: Any, weights: Any, /, *args: Any, **kwargs: Any) -> Any:
        options = self.get_all, self.get_by_list, self.sens_param
        return chosen_gradients(partial(self._function, fn, weights), *options, args, kwargs)[1]

    def _function(self, fn: Any, weights: Any, positions: tuple[int, ...] | None) -> Gradient:
        identities = id(weights) if isinstance(weights, Tensor) else tuple(map(id, weights))
        key, last = (fn, identities, positions, self.sens_param), self._last
        if state.record is None and key == last.key:
            return last.function
        function = value_and_grad(fn, positions, weights, sens_param=self.sens_param)
        if state.record is None:
            last.key, last.function = key, function
        return function


class Map:
    """Applies a function to the items at each place of tuples or lists.

    Args:
        ops: The function; without it, the function is the first argument of each call.
        reverse: Begin at the last place. The results are still in order.
    """

    _map = staticmethod(flat_map)

    def __init__(self, ops: Callable[..., Any] | None = None, reverse: bool = False) -> None:
        self.ops = ops
        self.reverse = reverse

    def __call__(self, *args: Any) -> Any:
        return self._map(*(args if self.ops is None else (self.ops, *args)), reverse=self.reverse)


class HyperMap(Map):
    """As `Map`, down to the leaves of nested tuples, lists and dicts."""

    _map = staticmethod(hyper_map)


_TYPES: dict[str, Any] = {
    "Tensor": Tensor,
    "Number": Number,
    "Bool": bool,
    "Int": Integral,
    "Float": Real,
    "String": str,
    "Tuple": tuple,
    "List": list,
    "Dictionary": dict,
    "None": type(None),
    "Function": Callable,
    "RowTensor": RowTensor,
    "COOTensor": COOTensor,
    "CSRTensor": CSRTensor,
    **dict.fromkeys(("SparseTensor", "MapTensor"), ()),  # cellnet has none, so no argument is one
}


class MultitypeFuncGraph:
    """A function with one definition for each set of argument types.

    Args:
        name: What errors call it.
        read_value: A hint, without effect.
    """

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: tuple[tuple[tuple[str, ...], Callable[..., Any]], ...] = ()

    def register(self, *type_names: str) -> Callable[[Any], Any]:
        """Decorate the definition for these types, such as `"Tensor"`, `"Number"` or `"Bool"`."""
        if unknown := [name for name in type_names if name not in _TYPES]:
            raise TypeError(f"{self.name}: the types are {', '.join(_TYPES)}, got {unknown}.")

        def add(function: Any) -> Any:
            self.entries += ((type_names, function),)
            return function

        return add

    def __call__(self, *args: Any) -> Any:
        if len(self.entries) == 1:  # as in MindSpore, there is then nothing to choose
            return self.entries[0][1](*args)
        matches = [
            (names.count("Number"), place)  # `"Bool"` or `"Int"` is a closer match
            for place, (names, _) in enumerate(self.entries)
            if len(names) == len(args) and all(map(isinstance, args, map(_TYPES.get, names)))  # type: ignore[arg-type]
        ]
        if not matches:
            raise ValueError(
                f"{self.name}: has no definition for {[type(arg).__name__ for arg in args]};"
                f" it has {[names for names, _ in self.entries]}."
            )
        return self.entries[min(matches)[1]][1](*args)
