"""Padding layers. All but `Pad` list their amounts from the last axis back, as `ops.pad` does."""

from collections.abc import Sequence
from typing import ClassVar

from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops._padding import pad, pad_axes
from cellnet.ops._sliding import PerAxis
from cellnet.support.arguments import name_of, number, one_of, per_axis

__all__ = [
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "Pad",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad2d",
]


class Pad(Cell):
    """Pad by `paddings`: a `(before, after)` pair for every axis of the input, first to last.

    `mode` is `"CONSTANT"` (zeros), `"REFLECT"` or `"SYMMETRIC"` (which repeats the edge).
    """

    def __init__(self, paddings: Sequence[Sequence[int]], mode: str = "CONSTANT") -> None:
        super().__init__()
        self.mode = one_of(self, "mode", mode, ("CONSTANT", "REFLECT", "SYMMETRIC"))
        if not isinstance(paddings, tuple | list):
            raise TypeError(f"Pad: paddings must be a tuple of pairs, got {paddings!r}.")
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in paddings):
            raise ValueError(f"Pad: paddings must hold (before, after) pairs, got {paddings}.")
        pairs = (per_axis(self, "paddings", pair, 2, least=0) for pair in paddings)
        self.paddings = tuple((before, after) for before, after in pairs)

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim != len(self.paddings):
            raise ValueError(
                f"Pad: needs an input with {len(self.paddings)} axes, got shape {x.shape}."
            )
        return pad_axes(x, self.paddings, self.mode.lower())

    def extend_repr(self) -> str:
        return f"{self.paddings}, mode={self.mode!r}"


class _Pad(Cell):
    _rank: ClassVar[int]
    _mode: ClassVar[str] = "constant"
    value: float | None = None

    def __init__(self, padding: PerAxis) -> None:
        super().__init__()
        count = len(padding) if isinstance(padding, tuple | list) else 2 * self._rank
        if count % 2 or not 0 < count <= 2 * self._rank:
            raise ValueError(
                f"{name_of(self)}: padding must be an int, or two for each of up to"
                f" {self._rank} axes, got {padding}."
            )
        self.padding = per_axis(self, "padding", padding, count, least=None)

    def construct(self, x: Tensor) -> Tensor:
        return pad(x, self.padding, self._mode, self.value)

    def extend_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    def __init__(self, padding: PerAxis, value: float) -> None:
        super().__init__(padding)
        self.value = value if isinstance(value, int) else number(self, "value", value)


class ConstantPad1d(_ConstantPad):
    """Pad the last axis with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """Pad the last two axes with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """Pad the last three axes with `value`."""

    _rank = 3


class ZeroPad2d(_Pad):
    """Pad the last two axes with zeros."""

    _rank = 2


class ReflectionPad1d(_Pad):
    """Pad the last axis by mirroring about the edge."""

    _rank = 1
    _mode = "reflect"


class ReflectionPad2d(_Pad):
    """Pad the last two axes by mirroring about the edge."""

    _rank = 2
    _mode = "reflect"


class ReflectionPad3d(_Pad):
    """Pad the last three axes by mirroring about the edge."""

    _rank = 3
    _mode = "reflect"


class ReplicationPad1d(_Pad):
    """Pad the last axis by repeating the edge."""

    _rank = 1
    _mode = "replicate"


class ReplicationPad2d(_Pad):
    """Pad the last two axes by repeating the edge."""

    _rank = 2
    _mode = "replicate"


class ReplicationPad3d(_Pad):
    """Pad the last three axes by repeating the edge."""

    _rank = 3
    _mode = "replicate"
