"""Programs and their Variables, which note the calls made on them."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from cellnet.core import trees
from cellnet.core.dtypes import DType
from cellnet.core.symbols import Symbol, symbol_in
from cellnet.core.tensor import Tensor
from cellnet.core.trees import leaves_of, map_leaves
from cellnet.tracing.shapes import ANY_SIZE, TensorInfo, output_shapes, sampled_shapes
from cellnet.tracing.trace import NeedsValuesError

_numbers = itertools.count()


class Program:
    """A set of named inputs, and of the results of calls on them."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}

    def var(self, name: str) -> Variable:
        """Return the Variable of this name."""
        if name not in self._variables:
            raise ValueError(f"The program has no variable {name!r}.")
        return self._variables[name]


class Call(NamedTuple):
    """A call that was put off. Calls are run in the order of their numbers."""

    number: int
    function: Callable[..., Any]
    arguments: Any  # (args, kwargs)

    def inputs(self) -> list[Variable]:
        leaves = leaves_of(self.arguments)
        sized = [leaf.variable for leaf in leaves if isinstance(leaf, _FreeSize)]
        return [leaf for leaf in leaves if isinstance(leaf, Variable)] + sized

    def given(self, value_of: Callable[[Variable], Any]) -> Any:
        def value(leaf: Any) -> Any:
            if isinstance(leaf, _FreeSize):
                return value_of(leaf.variable).shape[leaf.axis]
            return value_of(leaf) if isinstance(leaf, Variable) else leaf

        return map_leaves(value, self.arguments)


class _FreeSize(int, Symbol):
    """The -1 in a Variable's shape. In ops and arithmetic it stands for the size that is fed."""

    variable: Variable
    axis: int

    def defer(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return self.variable.defer(function, args, kwargs)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> _FreeSize:
        return self

    def __float__(self) -> NoReturn:
        raise TypeError(f"Only a run can tell the size of axis {self.axis} of {self.variable}.")


class Variable(Symbol):
    """An input or a result in a Program. It has a Tensor's operators and methods, but no values.

    Attributes:
        name: Its key in `feed`, or its name for `fetch_list`.
    """

    __array_priority__ = 200  # so that `ndarray + variable` is a Variable

    def __init__(
        self,
        program: Program,
        name: str,
        info: TensorInfo | None,
        call: Call | None = None,
        position: int | None = None,
    ) -> None:
        Symbol.exists = True
        self.name = name
        self._program = program
        self._info = info  # None where only a run can tell
        self._call = call
        self._position = position  # among the leaves of the call's result; None for all of it
        program._variables[name] = self

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The size of each axis, with -1 where it depends on what is fed."""
        if self._info is None:
            return None
        return tuple(self._size(axis, size) for axis, size in enumerate(self._info.shape))

    def _size(self, axis: int, size: int) -> int:
        if size == ANY_SIZE:
            size = _FreeSize(size)
            size.variable, size.axis = self, axis
        return size

    @property
    def dtype(self) -> DType | None:
        """The element type."""
        return None if self._info is None else self._info.dtype

    @property
    def ndim(self) -> int | None:
        """The number of axes."""
        return None if self._info is None else len(self._info.shape)

    def defer(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        arguments = map_leaves(_with_bounds_deferred, (args, kwargs))
        call = Call(next(_numbers), function, arguments)
        if any(each._program is not self._program for each in call.inputs()):
            raise ValueError("A call cannot mix the variables of several programs.")
        name, result = f"tmp_{call.number}", _describe(call)
        if result is None:
            return Variable(self._program, name, None, call)
        leaves: list[Any] = []
        structure = trees.flatten(result, leaves)
        infos = [leaf if isinstance(leaf, TensorInfo) else None for leaf in leaves]
        made = (Variable(self._program, f"{name}.{n}", x, call, n) for n, x in enumerate(infos))
        return trees.unflatten(structure, made)

    def __getattr__(self, name: str) -> Any:
        member = getattr(Tensor, name, None)
        if name.startswith("_") or name.endswith("_") or member is None:
            raise AttributeError(f"A static Variable has no attribute {name!r}.")
        if name in ("asnumpy", "item", "numpy", "to_jax", "tolist"):
            self.__array__()
        if not callable(member):
            return self.defer(operator.attrgetter(name), (self,), {})
        return lambda *args, **kwargs: self.defer(member, (self, *args), kwargs)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{self} has no values. Fetch it with Executor.run.")

    __bool__ = __float__ = __int__ = __iter__ = __len__ = __array__

    def __repr__(self) -> str:
        return f"Variable({self.name!r}, shape={self.shape}, dtype={self.dtype})"


def _with_bounds_deferred(leaf: Any) -> Any:
    """Turn a slice whose bounds only a run can tell into a Variable."""
    bounds = (leaf.start, leaf.stop, leaf.step) if isinstance(leaf, slice) else ()
    symbol = symbol_in(bounds, {})
    return leaf if symbol is None else symbol.defer(slice, bounds, {})


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *args: self.defer(getattr(Tensor, name), (self, *args), {})


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
_OTHERS = ("neg", "pos", "abs", "invert", "getitem", "eq", "ne", "lt", "le", "gt", "ge")
for _name in (*_BINARY, *(f"r{each}" for each in _BINARY), *_OTHERS):
    setattr(Variable, f"__{_name}__", _operator(f"__{_name}__"))


def _size_operator(function: Callable[[Any, Any], Any], order: int) -> Callable[..., Any]:
    return lambda self, other: self.defer(function, (self, other)[::order], {})


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(_FreeSize, f"__{_name}__", _size_operator(getattr(operator, _name), 1))
    setattr(_FreeSize, f"__r{_name}__", _size_operator(getattr(operator, _name), -1))


def _describe(call: Call) -> Any:
    """Return the call's result with a TensorInfo for each Tensor, or `None` if that is unknown."""
    shapes = [each.shape for each in call.inputs()]
    if None in shapes:
        return None
    leaves = leaves_of(call.arguments)
    if not any(isinstance(leaf, Variable) for leaf in leaves):
        return None  # it has only free sizes, to which -1 would give a wrong answer
    args, kwargs = call.given(lambda variable: variable._info)
    try:
        try:
            return output_shapes(call.function, *args, **kwargs)
        except NeedsValuesError:
            return sampled_shapes(call.function, *args, **kwargs)
    except (ValueError, IndexError):
        if not any(ANY_SIZE in shape for shape in shapes if shape):
            raise
        return None  # the sizes that are fed may fit, though those tried did not
