"""What can be put around a Cell's `construct`: hooks, recomputation and a gradient of its own."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, Self

from cellnet.core import trees
from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.spec import Spec
from cellnet.core.state import is_differentiating, state
from cellnet.core.tensor import Tensor
from cellnet.core.trees import map_leaves
from cellnet.guards.tracked import Tracked
from cellnet.transforms.custom import (
    RECOMPUTE_HINTS,
    call_recomputed,
    call_with_bprop,
    gradients_by_tensor,
    is_differentiated,
    with_gradient,
)
from cellnet.transforms.staging import filled

Call = Callable[..., Any]


@dataclasses.dataclass(frozen=True, eq=False)
class _Hook:
    """A wrapper that calls a user's function. Wrappers of a lower `rank` are further out."""

    rank: ClassVar[int]

    function: Call
    with_kwargs: bool = False
    always_call: bool = False


class _ForwardPreHook(_Hook):
    rank = 1

    def __call__(self, cell: Any, call: Call, /, *args: Any, **kwargs: Any) -> Any:
        if not self.with_kwargs:
            changed = self.function(cell, args)
            return call(*(args if changed is None else _as_tuple(changed)), **kwargs)
        changed = self.function(cell, args, kwargs)
        if changed is not None:
            if not (isinstance(changed, tuple) and len(changed) == 2):
                raise RuntimeError(
                    "A forward pre-hook with kwargs must return None or (args, kwargs),"
                    f" got {type(changed).__name__}."
                )
            args, kwargs = changed
        return call(*args, **kwargs)


class _BackwardPreHook(_Hook):
    rank = 2

    def __call__(self, cell: Any, call: Call, /, *args: Any, **kwargs: Any) -> Any:
        result = call(*args, **kwargs)
        if not is_differentiating():
            return result
        return _tapped("A backward pre-hook", result, functools.partial(self.function, cell))


class _BackwardHook(_Hook):
    rank = 3

    def __call__(self, cell: Any, call: Call, /, *args: Any, **kwargs: Any) -> Any:
        if not is_differentiating():
            return call(*args, **kwargs)
        if state.record is not None and state.record.differentiable:
            state.record.leave("has a backward hook")  # its two halves meet only in Python
        reaches_inputs = is_differentiated(trees.tensors_in(args))
        seen: list[Any] = [()]  # the results' gradients, which come before the inputs'

        def on_results(gradients: tuple[Any, ...]) -> None:
            seen[0] = gradients
            if not reaches_inputs:
                on_inputs((None,) * len(args))

        def on_inputs(gradients: tuple[Any, ...]) -> Any:
            return self.function(cell, gradients, seen[0])

        result = call(*_tapped("A backward hook", args, on_inputs), **kwargs)
        return _tapped("A backward hook", result, on_results)


class _ForwardHook(_Hook):
    rank = 4

    def __call__(self, cell: Any, call: Call, /, *args: Any, **kwargs: Any) -> Any:
        inputs = (args, kwargs) if self.with_kwargs else (args,)
        try:
            result = call(*args, **kwargs)
        except Exception:
            if self.always_call:
                self.function(cell, *inputs, None)
            raise
        changed = self.function(cell, *inputs, result)
        return result if changed is None else changed


class _Recompute:
    rank = 5

    def __call__(self, cell: Any, call: Call, /, *args: Any, **kwargs: Any) -> Any:
        return call_recomputed(type(cell).__name__, lambda: call(*args, **kwargs))


class _Bprop:
    rank = 6

    def __call__(self, cell: Any, call: Call, /, *args: Any, **kwargs: Any) -> Any:
        if not is_differentiating():
            return call(*args, **kwargs)
        bound = inspect.signature(cell.construct).bind(*args, **kwargs)
        bound.apply_defaults()
        owner, weights = f"{type(cell).__name__}.bprop", cell.trainable_params()
        inputs = (*bound.args, *bound.kwargs.values())
        return call_with_bprop(owner, lambda: call(*args, **kwargs), cell.bprop, inputs, weights)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _tapped(owner: str, value: Any, hook: Call) -> Any:
    """Return `value`, whose gradients pass through `hook`, as a tuple with one for each item."""
    tensors = [each for each in trees.tensors_in(value) if each.dtype in DIFFERENTIABLE]
    if not tensors:
        return value
    template = trees.map_tensors(lambda t: t._spec if t.dtype in DIFFERENTIABLE else t, value)
    only_floats = map_leaves(lambda leaf: leaf if isinstance(leaf, Spec) else None, template)

    def rule(_: list[Tensor], gradients: list[Tensor]) -> list[Any]:
        given = _as_tuple(filled(only_floats, gradients))
        changed = hook(given)
        if changed is None:
            return gradients
        return gradients_by_tensor(owner, given, _as_tuple(changed))

    return filled(template, with_gradient(owner, tensors, tensors, rule))


class HookHandle:
    """Removes the hook that it was returned for. In a `with` block, it does so at the end."""

    def __init__(self, cell: Hooks, hook: _Hook) -> None:
        self._cell, self._hook = weakref.ref(cell), hook

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        if (cell := self._cell()) is not None:
            cell._wrappers = tuple(each for each in cell._wrappers if each is not self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __reduce__(self) -> tuple[Any, ...]:
        return HookHandle, (self._cell() or Hooks(), self._hook)  # a copy is the copied Cell's


class _AssignedBprop:
    """Lets a `bprop` be assigned to one Cell, as well as defined in its class."""

    def __get__(self, cell: Hooks | None, owner: type | None = None) -> Any:
        return None if cell is None else vars(cell).get("bprop")

    def __set__(self, cell: Hooks, bprop: Call | None) -> None:
        vars(cell)["bprop"] = bprop
        cell._follow_bprop()


class Hooks(Tracked):
    """The methods of `Cell` that wrap its `construct`.

    Attributes:
        bprop: Define `bprop(self, *inputs, out, dout)` to replace the Cell's gradient. It returns
            a gradient for each input, or the pair of those and `{parameter: gradient}`.
    """

    _wrappers: tuple[Any, ...]
    bprop: Any = _AssignedBprop()

    def register_forward_pre_hook(
        self, hook_fn: Call, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook_fn(cell, args)` before each call. What it returns replaces `args`.

        With `with_kwargs` it is `hook_fn(cell, args, kwargs)`, and may return both. With
        `prepend` it goes before the hooks that are there.
        """
        return self._add_hook(_ForwardPreHook(hook_fn, with_kwargs), outermost=prepend)

    def register_forward_hook(
        self,
        hook_fn: Call,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Call `hook_fn(cell, args, result)` after each call. What it returns replaces `result`.

        With `with_kwargs` it is `hook_fn(cell, args, kwargs, result)`. With `always_call` it is
        called after an error too. With `prepend` it goes before the hooks that are there.
        """
        hook = _ForwardHook(hook_fn, with_kwargs, always_call)
        return self._add_hook(hook, outermost=not prepend)

    def register_backward_pre_hook(self, hook_fn: Call) -> HookHandle:
        """Call `hook_fn(cell, grad_output)` when the gradient arrives; it may return another."""
        return self._add_hook(_BackwardPreHook(hook_fn), outermost=False)

    def register_backward_hook(self, hook_fn: Call) -> HookHandle:
        """Call `hook_fn(cell, grad_input, grad_output)`, which may return another `grad_input`.

        Both are tuples, with a gradient for each positional input and for each result.
        """
        return self._add_hook(_BackwardHook(hook_fn), outermost=True)

    def recompute(self, *, mode: bool = True, context_fn: None = None, **hints: bool) -> None:
        """Keep only this Cell's inputs for the gradient; `mode=False` undoes that.

        See `cellnet.recompute`. MindSpore's other options are hints, without effect.
        """
        if unknown := sorted(hints.keys() - RECOMPUTE_HINTS) + ["context_fn"] * bool(context_fn):
            raise ValueError(f"{type(self).__name__}.recompute: {unknown[0]} is not supported.")
        self._switch_wrapper(_Recompute, mode)

    def _follow_bprop(self) -> None:
        self._switch_wrapper(_Bprop, self.bprop is not None)

    def _switch_wrapper(self, kind: type, on: bool) -> None:
        self._wrappers = tuple(each for each in self._wrappers if type(each) is not kind)
        if on:
            self._add_wrapper(kind(), outermost=True)

    def _add_hook(self, hook: _Hook, *, outermost: bool) -> HookHandle:
        if not callable(hook.function):
            raise TypeError(f"A hook must be a function, got {hook.function!r}.")
        self._add_wrapper(hook, outermost=outermost)
        return HookHandle(self, hook)

    def _add_wrapper(self, wrapper: Any, *, outermost: bool) -> None:
        """Add a wrapper, outside or inside the others of its rank."""
        wrappers = (wrapper, *self._wrappers) if outermost else (*self._wrappers, wrapper)
        self._wrappers = tuple(sorted(wrappers, key=lambda each: getattr(each, "rank", 0)))
