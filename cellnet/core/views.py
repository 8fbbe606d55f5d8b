"""Views: tensors that follow a part of another tensor, and pass writes on to it.

A view holds a copy of its elements, and takes a new one when its base has changed. A large view
puts off the first copy too, so that one which is only written to, or viewed again, costs nothing.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import jax
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import note_effect, replaced, state, unrecorded
from cellnet.core.strides import Layout, Shape, dense, gathered, scattered
from cellnet.core.tape import alias, apply
from cellnet.core.tensor import Tensor, wrap
from cellnet.core.writes import Link, assign, detach, store, update

#: `(an operand's layout, the result's shape) -> the result's layout`. Only a reshaping may give
#: `None`, which makes its result a copy.
Move: TypeAlias = Callable[[Layout, Shape], Layout | None]

_LARGE = 1 << 15  # elements, from which a copy costs more than the Python that avoids it
_slot = vars(Tensor)["_array"]
_gathered: Callable[..., Tensor] = op(name="view")(gathered)
_scattered = op(name="setitem")(scattered)


class View(Tensor):
    """The elements of `_base` that `_layout` lists."""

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

    def _reread(self) -> Tensor:
        """Return the elements as the base now has them."""
        base = self._base
        return _read(detach(base) if self._layout.detached else base, self._layout)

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
        if state.tape is None and state.record is None:
            self._array = self._reread()._array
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
        with replaced(tape=None if tape is None else state.tape, frozen=False):
            yield self._reread()

    def _write_through(self, source: Tensor) -> None:
        if not self._layout.repeats:
            write(self, self._layout, source)
            return
        if self._pending is None:
            note_effect("writes to all of a broadcast tensor")
        release(self)  # the base has no room for several values of one element
        assign(self, source)

    def _leave(self) -> None:
        release(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor(self).__reduce__()


def layout_of(tensor: Tensor) -> Layout:
    """Return where a tensor's elements lie in its base, or in itself if it has none."""
    return tensor._layout if type(tensor) is View else dense(tensor._spec.shape)


def view(
    tensor: Tensor, select: Callable[..., Tensor], *options: Any, move: Move = Layout.reshaped
) -> Tensor:
    """Return the op `select(tensor, *options)`, which only moves elements, as a view."""
    plan = None
    if _is_large_and_unwatched(tensor._spec):
        with suppress(Exception):  # the op's own call words the error better
            (plan, _), operands = select.definition.bind((tensor, *options), {})  # type: ignore[attr-defined]
    if plan is None:
        result = select(tensor, *options)
        return attach(result, tensor, move(layout_of(tensor), result._spec.shape))
    (spec,) = plan.outputs
    layout = move(layout_of(tensor), spec.shape)
    if layout is None:
        return _read(tensor, dense(spec.shape))
    base = _root(tensor)
    is_read = tensor is base or tensor.is_current()  # type: ignore[attr-defined]
    if 0 in spec.shape or (
        is_read and not (_is_large_and_unwatched(spec) and layout.is_block(base.size))
    ):
        return attach(apply(plan, operands)[0], tensor, layout)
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
    seen = weakref.ref(_value(tensor))
    link = Link(tensor)
    link.view = weakref.ref(result)
    result._base, result._layout, result._seen = tensor, layout, seen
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
    base, (shape, strides, offset, detached) = _root(tensor), layout
    if base is not tensor and state.record is None and state.tape is None:
        tensor._seen, tensor._array = _nothing, None  # its copy may share the base's memory
    is_whole = shape == base.shape and layout.is_dense
    with replaced(frozen=state.frozen or detached > 0):
        if is_whole and isinstance(value, Tensor) and value._spec is base._spec:
            assign(base, value)
        else:
            update(_scattered, base, value, offset, shape, strides, layout.is_block(base.size))


def contiguous(tensor: Tensor) -> Tensor:
    """Return `tensor` if it begins its base and follows it in order, and otherwise a copy."""
    record, layout = state.record, layout_of(tensor)
    if record is not None and not record.owns(_root(tensor)):
        record.note_offsets()
    return tensor if layout.is_dense and layout.offset == 0 else alias(tensor)


def _read(base: Tensor, layout: Layout) -> Tensor:
    shape, strides, offset, _ = layout
    spec = base._spec
    if layout.is_dense and shape == spec.shape:
        return alias(base)
    size = math.prod(shape)
    # Two arrays can share memory, which XLA then never writes to. A small part would make the
    # base's next write copy far more than was spared.
    shares = _is_large_and_unwatched(spec) and base.device.is_cpu and 2 * size > base.size
    if shares and layout.is_dense:
        spec = spec_of(shape, spec.dtype, spec.device, False)
        memory = np.asarray(base._array).reshape(-1)[offset : offset + size]
        return wrap(spec.place(memory.reshape(shape), copy=False), spec)
    return _gathered(base, offset, shape, strides, layout.is_block(base.size))


def _is_large_and_unwatched(spec: Spec) -> bool:
    """Whether a tensor is worth sparing a copy, and no tape, recording or trace needs the op."""
    return (
        state.record is None
        and state.tape is None
        and spec.device is not None
        and spec.mesh is None
        and math.prod(spec.shape) >= _LARGE
    )


def _nothing() -> None:
    """Stand in for a weak reference to a value that was never seen."""


def _root(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _value(base: Tensor) -> object:
    return base._array if state.record is None else state.record.value_of(base)
