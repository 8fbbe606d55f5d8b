"""Copying a part of a tensor out, or into it, in the quickest way for its layout."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cellnet.core.dispatch import op
from cellnet.core.plan import Plan
from cellnet.core.scalars import scalar
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import state
from cellnet.core.strides import Layout, Shape, gathered, scattered
from cellnet.core.tape import alias
from cellnet.core.tensor import Tensor, wrap

_LARGE = 1 << 15
_gathered: Callable[..., Tensor] = op(name="view")(gathered)


def can_wait(tensor: Tensor) -> bool:
    """Whether a tensor's views may be left unread: no tape, recording or trace needs their ops."""
    if state.record is not None or state.tape is not None or tensor._pending is not None:
        return False
    return tensor._spec.device is not None and tensor._spec.mesh is None


def is_large(shape: Shape) -> bool:
    """Whether copying so many elements costs more than the Python that avoids it."""
    return math.prod(shape) >= _LARGE


def elements(base: Tensor, layout: Layout) -> Tensor:
    """Return a new tensor of the part at `layout`, by an op if a tape or recording needs one."""
    shape, strides, offset, _ = layout
    if can_wait(base):
        return wrap(copied(base, layout), spec_of(shape, base.dtype, base.device, False))
    if shape == base.shape and layout.is_dense:
        return alias(base)
    return _gathered(base, offset, shape, strides, layout.is_block(base.size))


def copied(base: Tensor, layout: Layout) -> jax.Array:
    """Return an array of the part at `layout` of a tensor that `can_wait`."""
    (shape, strides, offset, _), spec = layout, base._spec
    if shape == spec.shape and layout.is_dense:
        return base._array
    is_block = layout.is_block(base.size)
    if is_large(shape) and base.device.is_cpu:
        # Two arrays can share memory, which XLA then never writes to. A small part would make the
        # base's next write copy far more than was spared.
        shares = 2 * math.prod(shape) > base.size and layout.is_dense
        if shares or not is_block:  # XLA would fetch the elements one by one
            return _read_on_host(base, layout, shares)
    start = scalar(offset, base.device)
    return _reader(spec, start._spec, shape, strides, is_block).run((base._array, start._array))[0]


@functools.lru_cache(maxsize=512)
def _reader(base: Spec, offset: Spec, *layout: Any) -> Plan:
    """Plan `_gathered`, to be found in half the time that the op takes to bind its options."""
    return Plan("ops.view", lambda *arrays: (gathered(*arrays, *layout),), (base, offset))


@functools.lru_cache(maxsize=512)
def writer(shape: Shape, strides: Shape, is_block: bool) -> Callable[..., Tensor]:
    """Make an op of `scattered` that has no options to bind."""
    at_layout = functools.partial(scattered, shape=shape, strides=strides, is_block=is_block)
    return op(name="setitem")(at_layout)


def _read_on_host(base: Tensor, layout: Layout, shares: bool) -> jax.Array:
    spec, width = spec_of(layout.shape, base.dtype, base.device, False), base.itemsize
    memory, steps = np.asarray(base._array), [stride * width for stride in layout.strides]
    part = np.ndarray(spec.shape, spec.dtype, memory, layout.offset * width, steps)
    return spec.place(part, copy=False) if shares else spec.filled(lambda x: np.copyto(x, part))
