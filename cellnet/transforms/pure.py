"""`as_function`: a Cell as a pure function of arrays, for `jax.grad`, `jax.jit` and the like."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.checks import require
from cellnet.core.dtypes import as_dtype
from cellnet.core.random import Stream
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import note_effect, replaced, unrecorded
from cellnet.core.tape import apply
from cellnet.core.tensor import Tensor
from cellnet.core.trees import leaves_of, map_leaves
from cellnet.tracing.shapes import home_of
from cellnet.tracing.trace import Purpose, trace
from cellnet.transforms.staging import Staged, call_once, filled, stage

Named = Mapping[str, Any]


class PureFunction:
    """Calls a Cell with the arrays that it is given, and never changes it. See `as_function`.

    Attributes:
        state: The Parameters that are not trained, such as running statistics, as they were.
    """

    def __init__(self, cell: Any) -> None:
        named = dict(cell.parameters_and_names())
        self._cell = cell
        self._trained = {name: each for name, each in named.items() if each.requires_grad}
        self._untrained = {name: each for name, each in named.items() if not each.requires_grad}
        self.state = {name: each.to_jax() for name, each in self._untrained.items()}

    def __call__(
        self,
        params: Named,
        /,
        *args: Any,
        state: Named | None = None,
        key: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Return the Cell's result for these arrays, or with `state` `(result, new state)`.

        Args:
            params: An array for each trained Parameter.
            *args: The Cell's arguments, with arrays for Tensors.
            state: Like `self.state`. Needed if the call changes any of it.
            key: A JAX random key. Needed if the call draws random numbers.
            **kwargs: More of the Cell's arguments.
        """
        note_effect("calls a function from as_function")
        given = _by_identity("params", params, self._trained)
        given |= _by_identity("state", self.state if state is None else state, self._untrained)
        call = map_leaves(lambda x: x.to_jax() if isinstance(x, Tensor) else x, (args, kwargs))
        with unrecorded(), replaced(tape=None, no_grad=False), jax.enable_x64(True):
            staged, result = self._stage(call)
            for tensor in (*staged.written, *staged.read):
                if type(tensor) is Stream:
                    given[id(tensor)] = _first_key(key)
            self._refuse_hidden_writes(staged, has_state=state is not None)
            arrays = [given.get(id(each), each) for each in (*staged.written, *staged.read)]
            values, results = _run(staged, [*arrays, *filter(_is_array, leaves_of(call))])
            if state is None:
                return filled(result, results)
            new = dict(zip(map(id, staged.written), values, strict=True))
            return filled(result, results), {
                name: new[id(each)].astype(jnp.result_type(state[name]))
                if id(each) in new
                else state[name]
                for name, each in self._untrained.items()
            }

    def _stage(self, call: Any) -> tuple[Staged, Any]:
        cell, device = self._cell, home_of(self._cell, [])

        def describe(leaf: Any) -> Any:
            if not _is_array(leaf):
                return leaf
            return spec_of(leaf.shape, as_dtype(leaf.dtype), device, False)

        specs = map_leaves(describe, call)
        body = trace(lambda args, kwargs: cell(*args, **kwargs), specs, Purpose.JAX)
        operands = [leaf for leaf in leaves_of(specs) if isinstance(leaf, Spec)]
        return stage(call_once, (body,), operands), body.result

    def _refuse_hidden_writes(self, staged: Staged, *, has_state: bool) -> None:
        names = {id(each): name for name, each in self._untrained.items()}
        for tensor in staged.written:
            if id(tensor) in names and not has_state:
                raise ValueError(
                    f"as_function: the call changes {names[id(tensor)]!r}. Pass state= (at first,"
                    " function.state) to get the new state back, or call set_train(False)."
                )
            if id(tensor) not in names and type(tensor) is not Stream:
                raise ValueError(
                    f"as_function: the call changes a tensor of {tensor._spec} that is not state."
                    " Make it a Parameter of the Cell, with requires_grad=False."
                )


def as_function(cell: Any) -> tuple[PureFunction, dict[str, jax.Array]]:
    """Return `(function, params)`, such that `function(params, *arrays)` is the Cell's result.

    `params` has a copy of each trained Parameter, by its dotted path. The function works under
    any JAX transformation. See `PureFunction.__call__` for state and randomness.
    """
    if not hasattr(cell, "parameters_and_names") or isinstance(cell, type):
        raise TypeError(f"as_function: needs a Cell, got {cell!r:.60}.")
    function = PureFunction(cell)
    return function, {name: each.to_jax() for name, each in function._trained.items()}


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray)


def _by_identity(what: str, arrays: Named, tensors: Mapping[str, Tensor]) -> dict[int, Any]:
    if not isinstance(arrays, Mapping):
        raise TypeError(f"as_function: {what} must be a dict, got {type(arrays).__name__}.")
    if odd := arrays.keys() ^ tensors.keys():
        raise ValueError(f"as_function: {what} lacks, or has too many of, {sorted(odd)}.")
    for name, tensor in tensors.items():
        if np.shape(arrays[name]) != tensor.shape:
            raise ValueError(
                f"as_function: {name!r} needs shape {tensor.shape}, got {np.shape(arrays[name])}."
            )
    return {id(tensor): arrays[name] for name, tensor in tensors.items()}


def _first_key(key: Any) -> jax.Array:
    if key is None:
        raise ValueError(
            "as_function: the call draws random numbers. Pass key=jax.random.key(seed),"
            " or call set_train(False)."
        )
    return jax.random.bits(key, (2,), jnp.uint32)


def _run(staged: Staged, inputs: list[Any]) -> tuple[Any, Any]:
    """Return the arrays that are written, and the results."""
    pairs = list(zip(inputs, staged.plan.inputs, strict=True))
    if any(isinstance(each, jax.core.Tracer) for each in inputs):
        return staged.call(
            [x._array if isinstance(x, Tensor) else jnp.asarray(x, s.dtype) for x, s in pairs]
        )
    with jax.ensure_compile_time_eval():  # the user may be tracing something else
        tensors = [
            x if isinstance(x, Tensor) else Tensor(x, s.dtype, device=s.device) for x, s in pairs
        ]
    values, alarms, results = staged.split(apply(staged.plan, tensors))
    for alarm, rule in zip(alarms, staged.rules, strict=True):
        require(alarm, rule)
    return [each._array for each in values], [each._array for each in results]
