"""`Tensor.register_hook`: a function that sees, and may replace, one tensor's gradient."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.state import edits, note_effect, state
from cellnet.core.tape import alias, hooked
from cellnet.core.tensor import Tensor
from cellnet.recording.record import Record
from cellnet.support.arguments import function
from cellnet.transforms.custom import fitted_gradient
from cellnet.transforms.gradients import conjugated

_OWNER = "Tensor.register_hook"


class TensorHook(AbstractContextManager["TensorHook"]):
    """A registered hook. In a `with` block, it is removed at the end."""

    def __init__(self, hook: Callable[[Tensor], Any] | None) -> None:
        self._hook = hook
        self._keeper: Callable[[], Tensor | None] | None = None

    def __call__(self, _: Sequence[Tensor], gradients: Sequence[Any]) -> Sequence[Tensor]:
        if self._hook is None:
            return gradients
        given = alias(conjugated(gradients[0]))
        like = given.shape, given.dtype, given.device
        changed = self._hook(given)
        return [conjugated(fitted_gradient(_OWNER, given if changed is None else changed, like))]

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        self._hook = None
        if self._keeper is not None and (tensor := self._keeper()) is not None:
            _keep(tensor, [each for each in tensor._hooks if each is not self])

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorHook, (None,)  # copies of its tensor go without the hook

    def __exit__(self, *_: object) -> None:
        self.remove()


class _Uncopied(tuple[Any, ...]):
    """The hooks of a tensor, which its copies and pickles go without."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return tuple, ()


def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> TensorHook:
    """Call `hook(gradient)` with this tensor's whole gradient; what it returns replaces that.

    On a tensor that a gradient is following, the hook lasts as long as that gradient. On a
    Parameter, or a tensor that is yet to be given to `grad`, it lasts until it is removed.
    """
    handle = TensorHook(function(_OWNER, "hook", hook))
    if self.dtype not in DIFFERENTIABLE:
        raise TypeError(f"{_OWNER}: needs a tensor of floats, got one of {self.dtype}.")
    self._sync()  # a view's gradient is that of its present value
    record = state.record
    if isinstance(record, Record) and record.differentiable:
        _step_out(record, self)
    is_followed, tape = False, state.tape
    while tape is not None:
        is_followed |= tape.tap(self, handle)
        tape = tape.outer
    if self._is_variable or not is_followed:
        handle._keeper = weakref.ref(self)
        _keep(self, [*self._hooks, handle])
    return handle


def _step_out(record: Record, tensor: Tensor) -> None:
    """Leave a recording that is differentiated as a whole, in which no tape sees the tensor."""
    was_used = record.owns(tensor) and record.root_tape and record.root_tape.has_used(tensor)
    record.leave("registers a hook on a tensor")
    if was_used:
        raise RuntimeError(
            f"{_OWNER}: a compiled function under an eager gradient has already used this tensor."
            " Register the hook before the tensor's first use, or compile the gradient too."
        )


def _keep(tensor: Tensor, hooks: Sequence[Any]) -> None:
    """Give a tensor the hooks for its later gradients, and let graphs know."""
    if state.record is None or not state.record.owns(tensor):
        note_effect("changes the hooks of a tensor")
    tensor._hooks, key = _Uncopied(hooks), id(tensor)
    if not hooks:
        del tensor._hooks
        hooked.pop(key, None)
    elif not tensor._is_variable:
        hooked[key] = weakref.ref(tensor, lambda _: hooked.pop(key, None))
    edits.note()


Tensor.register_hook = register_hook
