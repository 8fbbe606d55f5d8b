"""Shapes that keep changing: telling when they do, and running them without a compile.

All this is asked only when a plan is made, so it costs a warm call nothing.
"""

import functools
import sys
import weakref
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, TypeVar

import jax
import numpy as np

from cellnet.core.executable import Executable
from cellnet.core.spec import Spec
from cellnet.kernels.interpreter import Interpreter, NoFormError

Method = TypeVar("Method", bound=Callable[..., Any])

SETTLING_CALLS = 8  # of one model, that may run ops on new shapes before those count as fleeting

_entry_points: set[CodeType] = set()
_calls_with_new_ops: dict[int, int] = {}  # by the model's `id`


def entry_point(method: Method) -> Method:
    """Mark a method by which a model, its first argument, is called."""
    _entry_points.add(method.__code__)
    return method


def are_fleeting(specs: Sequence[Spec], *, is_new_op: bool) -> bool:
    """Judge the specs of a new plan: by the models that are running, or else by their past."""
    counts = _running_models(is_new_op)
    fleeting = max(counts) > SETTLING_CALLS if counts else any(each.is_fleeting for each in specs)
    for spec in specs:
        if spec.is_fleeting is None:
            spec.is_fleeting = fleeting and bool(spec.shape)  # every program has scalars
    return fleeting


def _running_models(is_new_op: bool) -> list[int]:
    """Return each one's count of calls with new ops. An outermost call counts only once."""
    frame: Any = sys._getframe()
    frames = []
    while frame := frame.f_back:
        if frame.f_code in _entry_points:
            frames.append(frame)
    models = [each.f_locals[each.f_code.co_varnames[0]] for each in frames]
    for model in models if is_new_op else ():
        # The outermost call's frame holds the set, so that a warm call has none to make or drop.
        counted = frames[-1].f_locals.setdefault("counted models", set())
        if id(model) not in _calls_with_new_ops:
            _calls_with_new_ops[id(model)] = 0
            weakref.finalize(model, _calls_with_new_ops.pop, id(model), None)
        _calls_with_new_ops[id(model)] += id(model) not in counted
        counted.add(id(model))
    return [_calls_with_new_ops.get(id(model), 0) for model in models]


def interpreted_at_first(
    jaxpr: Any, outputs: Sequence[Spec], make: Callable[[], Executable]
) -> Executable:
    """Run a CPU program with NumPy, if that can be done, until it has cost as much as `make`."""
    try:
        interpreter = Interpreter(jaxpr)
    except NoFormError:
        return make()

    def run(*arrays: jax.Array) -> list[jax.Array]:
        results = zip(outputs, interpreter(list(map(np.asarray, arrays))), strict=True)
        return [spec.filled(functools.partial(np.copyto, src=each)) for spec, each in results]

    return Executable.calling(run).until(interpreter.compiling // interpreter.running, make)
