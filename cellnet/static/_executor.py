"""Running the part of a program that some fetches need."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cellnet.core import dtypes
from cellnet.core.devices import DeviceLike, get_device, using_device
from cellnet.core.tensor import Tensor
from cellnet.core.trees import leaves_of, map_leaves
from cellnet.static._building import default_main_program
from cellnet.static._variables import Call, Program, Variable
from cellnet.tracing.shapes import ANY_SIZE, TensorInfo, output_shapes
from cellnet.tracing.trace import NeedsValuesError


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


def _needed(fetches: list[Variable]) -> tuple[list[Variable], list[Call]]:
    """List the inputs and, in order, the calls that lead to these Variables."""
    inputs: dict[int, Variable] = {}
    calls: dict[int, Call] = {}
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
