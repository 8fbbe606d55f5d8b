"""Padding as class-style operators."""

from collections.abc import Sequence
from typing import Any, Literal

from cellnet.compat.operators.declaring import Count, Operator, with_settings
from cellnet.core.dispatch import Operand, as_option
from cellnet.core.tensor import Tensor
from cellnet.ops import _padding

__all__ = ["MirrorPad", "Pad", "PadV3", "Padding"]


class Pad(Operator):
    """Pad with zeros, by a `(before, after)` pair for each axis."""

    paddings: Sequence[tuple[int, int]]

    def _prepare(self) -> None:
        pairs: Any = self.paddings
        if not isinstance(pairs, tuple) or not all(isinstance(each, tuple) for each in pairs):
            raise TypeError(f"Pad: paddings must be a tuple of pairs, got {pairs!r}.")

    def __call__(self, input_x: Operand) -> Tensor:
        return _pad_every_axis(self, input_x, self.paddings, "constant")


class MirrorPad(Operator):
    """Pad by reflection, which repeats the edge if `mode` is `"SYMMETRIC"`."""

    mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT"

    def __call__(self, input_x: Operand, paddings: Any) -> Tensor:
        return _pad_every_axis(self, input_x, as_option(paddings), self.mode.lower())


def _pad_every_axis(owner: Operator, x: Tensor, pairs: Any, mode: str) -> Tensor:
    if len(pairs) != x.ndim or any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ValueError(f"{owner.name}: needs {x.ndim} pairs of sizes from 0, got {pairs}.")
    return _padding.pad_axes(x, pairs, mode)


class PadV3(Operator):
    """`ops.pad`. Without `paddings_contiguous`, all amounts before come first, then those after."""

    mode: Literal["constant", "reflect", "edge", "circular"] = "constant"
    paddings_contiguous: bool = True

    def __call__(self, x: Operand, paddings: Any, constant_value: Operand = None) -> Tensor:
        amounts = as_option(paddings)
        if not self.paddings_contiguous:
            half = len(amounts) // 2
            amounts = [n for pair in zip(amounts[:half], amounts[half:], strict=True) for n in pair]
        mode = "replicate" if self.mode == "edge" else self.mode
        return _padding.pad(x, amounts, mode, constant_value)


class Padding(Operator):
    """`ops.padding`."""

    pad_dim_size: Count = 8
    __call__ = with_settings(_padding.padding)
