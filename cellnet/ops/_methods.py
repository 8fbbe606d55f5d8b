"""Tensor's operators and methods. They are defined beside the ops, and installed on import."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from cellnet.core.parameter import Parameter
from cellnet.core.state import state
from cellnet.core.views import attach, layout_of
from cellnet.core.writes import detach
from cellnet.ops import _arithmetic, _bounds, _indexing, _linalg, _logic, _recorded_indexing
from cellnet.ops._array_methods import ArrayMethods
from cellnet.ops._deferrable import deferrable
from cellnet.ops._math_methods import MathMethods

if TYPE_CHECKING:
    from cellnet.core.tensor import Tensor


def _reflected(operation: Callable[[Any, Any], Tensor]) -> Callable[[Any, Any], Tensor]:
    return lambda self, other: operation(other, self)


def _comparison(operation: Callable[[Any, Any], Tensor]) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> Any:
        comparable = isinstance(other, int | float | complex | list | tuple) or hasattr(
            other, "shape"
        )
        return operation(self, other) if comparable else NotImplemented

    return compare


class TensorMethods(MathMethods, ArrayMethods):
    """What a Tensor can do, beyond describing itself. `x += y` makes a new tensor."""

    __add__ = _arithmetic.add
    __sub__ = _arithmetic.sub
    __mul__ = _arithmetic.mul
    __truediv__ = _arithmetic.true_divide
    __floordiv__ = _arithmetic.floor_divide
    __mod__ = _arithmetic.remainder
    __pow__ = _arithmetic.pow
    __matmul__ = _linalg.matmul
    __and__ = __rand__ = _logic.bitwise_and
    __or__ = __ror__ = _logic.bitwise_or
    __xor__ = __rxor__ = _logic.bitwise_xor
    __radd__ = _arithmetic.add
    __rmul__ = _arithmetic.mul
    __rsub__ = _reflected(_arithmetic.sub)
    __rtruediv__ = _reflected(_arithmetic.true_divide)
    __rfloordiv__ = _reflected(_arithmetic.floor_divide)
    __rmod__ = _reflected(_arithmetic.remainder)
    __rpow__ = _reflected(_arithmetic.pow)
    __rmatmul__ = _reflected(_linalg.matmul)
    __neg__ = _arithmetic.neg
    __abs__ = _arithmetic.abs
    __invert__ = _logic.invert
    __eq__ = _comparison(_logic.equal)
    __ne__ = _comparison(_logic.not_equal)
    __lt__ = _logic.less
    __le__ = _logic.less_equal
    __gt__ = _logic.greater
    __ge__ = _logic.greater_equal

    def __pos__(self) -> Tensor:
        return self.clone()

    def __round__(self, ndigits: int = 0) -> Tensor:
        return _bounds.round(self, decimals=ndigits)

    def __getitem__(self: Any, index: Any) -> Tensor:
        if (record := state.record) is None or not record.for_graph:
            return _indexing.getitem(self, index)
        return _recorded_indexing.getitem(record, self, index)

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if (record := state.record) is None or not record.for_graph:
            _indexing.setitem(self, index, value)
        else:
            _recorded_indexing.setitem(record, self, index, value)

    def __iter__(self: Any) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def detach(self: Any) -> Tensor:
        """Return a new Tensor with the same value, through which no gradient flows."""
        return detach(self)

    @property
    def data(self: Any) -> Tensor:
        """A view through which no gradient flows: `p.data[...] = v` changes `p`."""
        layout = layout_of(self)
        return attach(detach(self), self, layout._replace(detached=layout.detached + 1))

    @data.setter
    def data(self: Any, value: Any) -> None:
        Parameter.set_data(self, value)


def install(tensor_class: type) -> None:
    """Give the Tensor class everything in `TensorMethods`."""
    for holder in reversed(TensorMethods.__mro__[:-1]):
        for name, member in vars(holder).items():
            if name not in ("__dict__", "__doc__", "__hash__", "__module__", "__weakref__") and (
                not name.startswith("__") or callable(member)
            ):
                plain = inspect.isfunction(member) and not hasattr(member, "definition")
                named = plain and not name.startswith("_")  # an op words its own refusals
                setattr(tensor_class, name, deferrable(member) if named else member)
