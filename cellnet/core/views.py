"""Views: tensors that follow a part of another tensor, and pass writes on to it.

A view holds a copy of its elements, and takes a new one when its base has changed. Outside a
gradient or recording it puts off the first copy too, so that one which is only written to, viewed
again or given to an op that can read its base is never copied. `strides` works out where elements
lie, `parts` copies them, and `fusion` spares the copy.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeAlias

import jax
import numpy as np

from cellnet.core.dispatch import Operand
from cellnet.core.fusion import with_bases
from cellnet.core.parts import can_wait, copied, elements, writer
from cellnet.core.plan import Plan
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import note_effect, replaced, state, unrecorded
from cellnet.core.strides import Layout, Shape, dense
from cellnet.core.tape import alias
from cellnet.core.tensor import Tensor, wrap
from cellnet.core.writes import Link, assign, detach, store, update

#: `(an operand's layout, the result's shape) -> the result's layout`. Only a reshaping may give
#: `None`, which makes its result a copy.
Move: TypeAlias = Callable[[Layout, Shape], Layout | None]

_slot = vars(Tensor)["_array"]


class View(Tensor):
    """The elements of `_base`, which is never a view, that `_layout` lists.

    Its own array, or its value in a recording, is right only while it `is_current`. So each use
    goes through `_sync`, and each write goes to the base.
    """

    __slots__ = ()

    _base: Tensor
    _layout: Layout
    _link: Link
    _origin: Link | None  # that of the view, older than any recording, which this came from
    _seen: Callable[[], object]  # a weak reference to the base's value when it was last read

    @property
    def _array(self) -> jax.Array:
        if self._pending is None and self._seen() is not self._base._array:
            with unrecorded():
                self._sync()
        return _slot.__get__(self)  # type: ignore[no-any-return]

    @_array.setter
    def _array(self, array: jax.Array) -> None:
        _slot.__set__(self, array)

    def is_current(self) -> bool:
        """Whether the base is as this view last saw it."""
        return self._seen() is _value(self._base)

    def mark_current(self) -> None:
        self._seen = weakref.ref(_value(self._base))

    def _sync(self) -> None:
        if state.record is not None and not state.record.owns(self):
            state.record.value_of(self)  # it is older than the recording, which follows it
            return
        if self.is_current():
            return
        if can_wait(self._base):
            self._array = copied(self._base, self._layout)
            self.mark_current()
            return
        with self.following() as value:
            if state.record is None:
                self._array = value._array
            self.mark_current()
            store(self, value)

    @contextmanager
    def following(self) -> Iterator[Tensor]:
        """Give the base's elements, for a block that tells the right tapes of the change."""
        tape = state.tape
        while tape is not None and id(self._base) not in tape.overwritten:
            tape = tape.outer
        # A write from before the gradient began is none of the gradient's business.
        with replaced(tape=None if tape is None else state.tape, no_grad=False):
            base = detach(self._base) if self._layout.detached else self._base
            yield elements(base, self._layout)

    def _write_through(self, source: Tensor) -> None:
        if not self._layout.repeats:
            write(self, self._layout, source)
            return
        if self._pending is None:
            note_effect("writes to all of a broadcast tensor")
        release(self)  # the base has no room for several values of one element
        assign(self, source)

    def _fuse(self, plan: Plan, operands: Sequence[Any]) -> tuple[Plan, Sequence[Tensor]]:
        return with_bases(plan, operands)

    def _leave(self) -> None:
        release(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor(self).__reduce__()


def root_of(tensor: Tensor) -> Tensor:
    """Return a view's base, or else the tensor itself."""
    return tensor if tensor._base is None else tensor._base


def layout_of(tensor: Tensor) -> Layout:
    """Return where a tensor's elements lie in its base, or in itself if it has none."""
    return tensor._layout if type(tensor) is View else dense(tensor._spec.shape)


def view(
    tensor: Tensor, select: Callable[..., Tensor], *options: Any, move: Move = Layout.reshaped
) -> Tensor:
    """Return the op `select(tensor, *options)`, which only moves elements, as a view."""
    specs = planned(tensor, select, *options)
    if not specs:
        result = select(tensor, *options)
        return attach(result, tensor, move(layout_of(tensor), result._spec.shape))
    layout = move(layout_of(tensor), specs[0].shape)
    return elements(tensor, dense(specs[0].shape)) if layout is None else unread(tensor, layout)


def planned(tensor: Tensor, select: Any, *options: Any) -> Sequence[Spec]:
    """Describe the results of the op `select(tensor, *options)`, or none if it must be called."""
    bind = select.definition.bind
    try:
        return bind((tensor, *options), {})[0].plan.outputs if can_wait(tensor) else ()
    except Exception:  # the op's own call words the error better
        return ()


def unread(tensor: Tensor, layout: Layout) -> Tensor:
    """Return the view at `layout` of a tensor that `can_wait`, without copying anything."""
    spec = spec_of(layout.shape, tensor._spec.dtype, tensor._spec.device, False)
    if 0 in spec.shape:
        return wrap(spec.place(np.empty(spec.shape, spec.dtype)), spec)
    result = Tensor.__new__(Tensor)
    result._spec, result._pending = spec, None
    attach(result, tensor, layout)._seen = _nothing  # type: ignore[attr-defined]
    return result


def attach(result: Any, tensor: Any, layout: Layout | None) -> Tensor:
    """Turn the new tensor `result`, which was picked from `tensor`, into a view at `layout`."""
    if layout is None or 0 in layout.shape:
        return result  # type: ignore[no-any-return]
    origin = None
    if type(tensor) is View:
        origin = tensor._link if tensor._pending is None else tensor._origin
        tensor = tensor._base
    link = Link(tensor)
    link.view = weakref.ref(result)
    result._base, result._layout, result._seen = tensor, layout, weakref.ref(_value(tensor))
    result._link, result._origin = link, origin
    result.__class__ = View
    return result  # type: ignore[no-any-return]


def release(tensor: Any) -> None:
    """Turn a view into a plain tensor of the same values."""
    if tensor._pending is None:
        with unrecorded():
            tensor._sync()
    tensor.__class__ = Tensor
    tensor._link.view = _nothing
    del tensor._base, tensor._layout, tensor._link, tensor._origin, tensor._seen


def write(tensor: Any, layout: Layout, value: Operand) -> None:
    """Write into the part `layout` of a tensor, or of a view's base, at the cost of that part."""
    base, (shape, strides, offset, detached) = root_of(tensor), layout
    if base is not tensor and state.record is None and state.tape is None:
        tensor._seen, tensor._array = _nothing, None  # its copy may share the base's memory
    is_whole = shape == base.shape and layout.is_dense
    with replaced(no_grad=True) if detached else nullcontext():
        if is_whole and isinstance(value, Tensor) and value._spec is base._spec:
            assign(base, value)
        else:
            update(writer(shape, strides, layout.is_block(base.size)), base, value, offset)


def contiguous(tensor: Tensor) -> Tensor:
    """Return `tensor` if it begins its base and follows it in order, and otherwise a copy."""
    layout = layout_of(tensor)
    if state.record is not None and layout.is_dense:
        state.record.slices.note_offsets(root_of(tensor))
    return tensor if layout.is_dense and layout.offset == 0 else alias(tensor)


def _nothing() -> None:
    """Stand in for a weak reference to a value that was never seen."""


def _value(base: Tensor) -> object:
    return base._array if state.record is None else state.record.value_of(base)
