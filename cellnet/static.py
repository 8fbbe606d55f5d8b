"""Feed-and-fetch programs: declare inputs, apply ops and Cells to them, and run what is needed.

A call that is given a `Variable` is only noted. `Executor.run` makes the same call on Tensors.
"""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cellnet.core import dtypes, trees
from cellnet.core.devices import DeviceLike, get_device, using_device
from cellnet.core.dtypes import DType, DTypeLike
from cellnet.core.settings import config
from cellnet.core.symbols import Symbol, symbol_in
from cellnet.core.tensor import Tensor
from cellnet.graph.record import NeedsValuesError
from cellnet.graph.shapes import ANY_SIZE, TensorInfo, output_shapes, sampled_shapes
from cellnet.transforms.staging import leaves_of, map_leaves

__all__ = [
    "Executor",
    "Program",
    "TensorInfo",
    "Variable",
    "data",
    "default_main_program",
    "default_startup_program",
    "disable_static",
    "enable_static",
    "in_static_mode",
    "program_guard",
]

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


class _Call(NamedTuple):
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
        call: _Call | None = None,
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
        call = _Call(next(_numbers), function, arguments)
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


def _describe(call: _Call) -> Any:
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


_programs = ContextVar("programs", default=(Program(), Program()))
_static_mode = False


def enable_static() -> None:
    """Note that programs are being built. Tensors and Variables work alike with and without."""
    global _static_mode
    _static_mode = True


def disable_static() -> None:
    """Undo `enable_static`."""
    global _static_mode
    _static_mode = False


def in_static_mode() -> bool:
    """Whether `enable_static` is in force."""
    return _static_mode


def default_main_program() -> Program:
    """Return the program that `data` adds to."""
    return _programs.get()[0]


def default_startup_program() -> Program:
    """Return the program to run first. It is empty, as Parameters initialize themselves."""
    return _programs.get()[1]


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs for a `with` block, in this thread."""
    chosen = main_program, default_startup_program() if startup_program is None else startup_program
    if not all(isinstance(program, Program) for program in chosen):
        raise TypeError(f"program_guard: needs Programs, got {chosen}.")
    token = _programs.set(chosen)
    try:
        yield
    finally:
        _programs.reset(token)


def data(name: str, shape: Sequence[int | None], dtype: DTypeLike = None) -> Variable:
    """Declare an input of the default program, in place of any of that name.

    Args:
        name: Its key in `feed`.
        shape: Its sizes, with -1 or `None` for any size.
        dtype: By default the dtype setting.
    """
    if not isinstance(name, str) or not isinstance(shape, tuple | list):
        raise TypeError(f"static.data: needs a name and a list of sizes, got {name!r}, {shape!r}.")
    info = TensorInfo(tuple(shape), config.dtype if dtype is None else dtype)
    return Variable(default_main_program(), name, info)


class Executor:
    """Runs programs on a device, by default the current one."""

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = get_device(device)

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Any = None,
    ) -> list[Any]:
        """Make the calls that the fetches need, and return a NumPy array for each.

        With `CELLNET_SKIP_RUN=1` in the environment it only checks shapes and dtypes, and returns
        a `TensorInfo` for each.

        Args:
            program: By default the main program.
            feed: An array for each input that is needed, by name.
            fetch_list: Variables, their names, or Parameters.
        """
        program = default_main_program() if program is None else program
        if not isinstance(program, Program) or not isinstance(feed, Mapping | None):
            raise TypeError("Executor.run: needs a Program, and a dict of arrays as feed.")
        dry = _is_dry_run()
        fetches = [_fetched(program, each) for each in leaves_of(fetch_list) if each is not None]
        inputs, calls = _needed([each for each in fetches if isinstance(each, Variable)])
        arrays = {id(each): _fed(each, feed or {}) for each in inputs}
        results: dict[int, Any] = {}

        def value_of(variable: Variable) -> Any:
            if variable._call is None:
                return fed[id(variable)]
            result = results[variable._call.number]
            if result is _UNKNOWN:
                return _UNKNOWN if variable._info is None else variable._info
            return result if variable._position is None else leaves_of(result)[variable._position]

        with using_device(self.device):
            fed = {key: _as_info(x) if dry else Tensor(x) for key, x in arrays.items()}
            for call in calls:
                args, kwargs = call.given(value_of)
                run = _dry_call if dry else operator.call
                results[call.number] = run(call.function, *args, **kwargs)
        found = [value_of(each) if isinstance(each, Variable) else each for each in fetches]
        return [map_leaves(_as_info if dry else np.array, each) for each in found]


_UNKNOWN = object()  # in a dry run, a result that depends on values


def _dry_call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    leaves = leaves_of((args, kwargs))
    if any(leaf is _UNKNOWN for leaf in leaves):
        return _UNKNOWN
    try:
        return output_shapes(function, *args, **kwargs)
    except NeedsValuesError:
        return _UNKNOWN
    except (ValueError, IndexError):
        if any(isinstance(leaf, TensorInfo) and ANY_SIZE in leaf.shape for leaf in leaves):
            return _UNKNOWN
        raise


def _as_info(value: Any) -> TensorInfo:
    if value is _UNKNOWN:
        raise NeedsValuesError("Executor.run: a dry run cannot tell the shape of a fetch.")
    value = value if hasattr(value, "shape") else np.asarray(value)
    return TensorInfo(value.shape, value.dtype)


def _is_dry_run() -> bool:
    setting = os.environ.get("CELLNET_SKIP_RUN") or "0"
    if setting not in ("0", "1"):
        raise ValueError(f"CELLNET_SKIP_RUN must be 0 or 1, got {setting!r}.")
    return setting == "1"


def _fetched(program: Program, fetch: Any) -> Variable | Tensor:
    if isinstance(fetch, str):
        return program.var(fetch)
    if not isinstance(fetch, Variable | Tensor):
        raise TypeError(f"Executor.run: can fetch a Variable or its name, got {fetch!r:.60}.")
    if isinstance(fetch, Variable) and fetch._program is not program:
        raise ValueError(f"Executor.run: {fetch} belongs to another program.")
    return fetch


def _needed(fetches: list[Variable]) -> tuple[list[Variable], list[_Call]]:
    """List the inputs and, in order, the calls that lead to these Variables."""
    inputs: dict[int, Variable] = {}
    calls: dict[int, _Call] = {}
    while fetches:
        variable = fetches.pop()
        if variable._call is None:
            inputs[id(variable)] = variable
        elif variable._call.number not in calls:
            calls[variable._call.number] = variable._call
            fetches += variable._call.inputs()
    return list(inputs.values()), [calls[number] for number in sorted(calls)]


def _fed(variable: Variable, feed: Mapping[str, Any]) -> np.ndarray:
    """Return an input's array, in the declared dtype."""
    name, info = variable.name, variable._info
    assert info is not None
    if name not in feed:
        raise ValueError(f"Executor.run: the feed {name!r} is missing; got {list(feed)}.")
    try:
        array = np.asarray(feed[name])
    except ValueError as error:
        raise ValueError(f"Executor.run: the feed {name!r} is not an array. {error}") from None
    sizes = zip(info.shape, array.shape, strict=False)
    if array.ndim != len(info.shape) or any(a not in (ANY_SIZE, b) for a, b in sizes):
        raise ValueError(
            f"Executor.run: the feed {name!r} needs shape {info.shape}, got {array.shape}."
        )
    rounds = dtypes.is_float(info.dtype) and dtypes.is_float(array.dtype)
    if rounds or np.can_cast(array.dtype, info.dtype):
        return array.astype(info.dtype, copy=False)
    if array.dtype.kind in "iu" and np.array_equal(converted := array.astype(info.dtype), array):
        return converted
    raise TypeError(f"Executor.run: the feed {name!r} needs {info.dtype}, got {array.dtype}.")
