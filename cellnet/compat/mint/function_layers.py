"""The layers of `mint.nn` that hold nothing but a function's options."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from cellnet import nn, ops
from cellnet.compat.mint import functional
from cellnet.core.tensor import Tensor
from cellnet.ops._sliding import PerAxis

__all__ = [
    "ELU", "GELU", "GLU", "AvgPool1d", "AvgPool2d", "AvgPool3d", "BCEWithLogitsLoss", "Dropout",
    "Dropout2d", "Hardtanh", "KLDivLoss", "L1Loss", "LeakyReLU", "MSELoss", "MaxPool2d", "ReLU6",
    "SiLU", "SmoothL1Loss", "Softmax", "Threshold", "Unfold", "Upsample", "UpsamplingBilinear2d",
    "UpsamplingNearest2d", "ZeroPad1d", "ZeroPad3d",
]  # fmt: skip


class _Function(nn.Cell):
    """A function as a layer: `construct` takes the first `inputs` arguments, `__init__` others."""

    __signature__: ClassVar[inspect.Signature]
    _function: ClassVar[Callable[..., Any]]
    _options: ClassVar[inspect.Signature]
    _trains: ClassVar[bool]

    def __init_subclass__(
        cls, of: Callable[..., Any] | None = None, inputs: int = 1, **kwargs: Any
    ) -> None:
        super().__init_subclass__(**kwargs)
        if of is None:
            cls.__signature__ = None  # type: ignore[assignment]  # a user's subclass has its own
            return
        parameters = inspect.signature(of).parameters
        options = [p for p in parameters.values() if p.name not in ("training", "dtype")][inputs:]
        cls._function, cls._trains = staticmethod(of), "training" in parameters
        cls.__signature__ = cls._options = inspect.Signature(options)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        try:
            bound = self._options.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}: {error}.") from None
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            setattr(self, name, tuple(value) if isinstance(value, list) else value)

    def construct(self, *inputs: Tensor, **named: Tensor) -> Any:
        options = {name: getattr(self, name) for name in self._options.parameters}
        if self._trains:
            options["training"] = self.training
        return type(self)._function(*inputs, **named, **options)

    def extend_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._options.parameters)


class AvgPool1d(_Function, of=functional.avg_pool1d):
    """`avg_pool1d` as a layer."""


class AvgPool2d(_Function, of=functional.avg_pool2d):
    """`avg_pool2d` as a layer."""


class AvgPool3d(_Function, of=functional.avg_pool3d):
    """`avg_pool3d` as a layer."""


class Dropout(_Function, of=functional.dropout):
    """`dropout` as a layer."""


class Dropout2d(_Function, of=functional.dropout2d):
    """`dropout2d` as a layer."""


class ELU(_Function, of=functional.elu):
    """`elu` as a layer."""


class GELU(_Function, of=ops.gelu):
    """`gelu` as a layer."""


class GLU(_Function, of=functional.glu):
    """`glu` as a layer."""


class Hardtanh(_Function, of=functional.hardtanh):
    """`hardtanh` as a layer."""


class LeakyReLU(_Function, of=functional.leaky_relu):
    """`leaky_relu` as a layer."""


class ReLU6(_Function, of=functional.relu6):
    """`relu6` as a layer."""


class SiLU(_Function, of=functional.silu):
    """`silu` as a layer."""


class Softmax(_Function, of=functional.softmax):
    """`softmax` as a layer."""


class Threshold(_Function, of=functional.threshold):
    """`threshold` as a layer."""


class Unfold(_Function, of=ops.unfold):
    """`unfold` as a layer."""


class Upsample(_Function, of=functional.interpolate):
    """`interpolate` as a layer."""


class BCEWithLogitsLoss(_Function, of=functional.binary_cross_entropy_with_logits, inputs=2):
    """`binary_cross_entropy_with_logits` as a layer."""


class KLDivLoss(_Function, of=functional.kl_div, inputs=2):
    """`kl_div` as a layer."""


class L1Loss(_Function, of=ops.l1_loss, inputs=2):
    """`l1_loss` as a layer."""


class MSELoss(_Function, of=ops.mse_loss, inputs=2):
    """`mse_loss` as a layer."""


class SmoothL1Loss(_Function, of=functional.smooth_l1_loss, inputs=2):
    """`smooth_l1_loss` as a layer."""


class MaxPool2d(nn.MaxPool2d):
    """`max_pool2d` as a layer."""

    def __init__(
        self,
        kernel_size: PerAxis = 1,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        stride = kernel_size if stride is None else stride
        super().__init__(kernel_size, stride, "pad", padding, dilation, return_indices, ceil_mode)


class UpsamplingNearest2d(nn.Upsample):
    """`Upsample` by the nearest pixel."""

    def __init__(self, size: PerAxis | None = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(nn.Upsample):
    """Bilinear `Upsample` with aligned corners."""

    def __init__(self, size: PerAxis | None = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)


class ZeroPad1d(nn.ConstantPad1d):
    """Pad the last axis with zeros."""

    def __init__(self, padding: PerAxis) -> None:
        super().__init__(padding, 0)


class ZeroPad3d(nn.ConstantPad3d):
    """Pad the last three axes with zeros."""

    def __init__(self, padding: PerAxis) -> None:
        super().__init__(padding, 0)
