"""The helpers with which MindSpore's manual writes a subclass of `LossScaler`."""

from typing import TypeVar

from cellnet.core.dispatch import Operand
from cellnet.ops._gradient_tools import scaled

__all__ = ["_grad_scale_map", "_grad_unscale_map"]

T = TypeVar("T")


def _grad_scale_map(scale_value: Operand, inputs: T) -> T:
    return scaled(inputs, scale_value)


def _grad_unscale_map(scale_value: Operand, inputs: T) -> T:
    return scaled(inputs, scale_value, divide=True)
