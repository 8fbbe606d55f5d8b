"""Activations as layers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.initializers._base import InitializerLike
from cellnet.nn._cell import Cell
from cellnet.nn._weights import new_parameter
from cellnet.ops import _activation as functions
from cellnet.ops._elementary import sigmoid, tanh
from cellnet.support.arguments import (
    finite,
    flag,
    integer,
    interval,
    name_of,
    non_negative,
    number,
    positive_int,
)

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "FastGelu",
    "HShrink",
    "HSigmoid",
    "HSwish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "LogSoftmaxExt",
    "Mish",
    "PReLU",
    "PReLUExt",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SeLU",
    "SiLU",
    "Sigmoid",
    "SoftShrink",
    "Softmax",
    "Softmax2d",
    "Softmin",
    "Softsign",
    "Tanh",
    "Tanhshrink",
    "Threshold",
    "get_activation",
]


class _Plain(Cell):
    """A layer without options."""

    def __init__(self) -> None:
        super().__init__()


class ReLU(_Plain):
    """`max(x, 0)`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.relu(x)


class ReLU6(_Plain):
    """`min(max(x, 0), 6)`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.relu6(x)


class SeLU(_Plain):
    """`1.0507 * elu(x, 1.6733)`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.selu(x)


class SiLU(_Plain):
    """`x * sigmoid(x)`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.silu(x)


class Mish(_Plain):
    """`x * tanh(softplus(x))`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.mish(x)


class FastGelu(_Plain):
    """`x * sigmoid(1.702 * x)`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.fast_gelu(x)


class HSigmoid(_Plain):
    """`relu6(x + 3) / 6`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.hardsigmoid(x)


class HSwish(_Plain):
    """`x * relu6(x + 3) / 6`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.hardswish(x)


class LogSigmoid(_Plain):
    """`log(sigmoid(x))`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.logsigmoid(x)


class Softsign(_Plain):
    """`x / (1 + abs(x))`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.softsign(x)


class Tanhshrink(_Plain):
    """`x - tanh(x)`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.tanhshrink(x)


class Tanh(_Plain):
    """The hyperbolic tangent."""

    def construct(self, x: Tensor) -> Tensor:
        return tanh(x)


class Sigmoid(_Plain):
    """`1 / (1 + exp(-x))`."""

    def construct(self, x: Tensor) -> Tensor:
        return sigmoid(x)


class LeakyReLU(Cell):
    """`x` where it is positive, and `alpha * x` elsewhere."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = finite(self, "alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return functions.leaky_relu(x, self.alpha)


class PReLU(Cell):
    """`LeakyReLU` with a learned slope `w` for each channel (axis 1), or one for all."""

    def __init__(self, channel: int = 1, w: InitializerLike | Sequence[float] = 0.25) -> None:
        super().__init__()
        init = np.array(w) if isinstance(w, Sequence) and not isinstance(w, str) else w
        shape = (positive_int(self, "channel", channel),)
        self.w = new_parameter(self, "w", init, shape, None, name="a")

    def construct(self, x: Tensor) -> Tensor:
        return functions.prelu(x, self.w)


class PReLUExt(Cell):
    """`PReLU` with PyTorch's names."""

    def __init__(
        self, num_parameters: int = 1, init: InitializerLike = 0.25, dtype: DTypeLike = None
    ) -> None:
        super().__init__()
        shape = (positive_int(self, "num_parameters", num_parameters),)
        self.weight = new_parameter(self, "init", init, shape, dtype)

    def construct(self, x: Tensor) -> Tensor:
        return functions.prelu(x, self.weight)


class RReLU(Cell):
    """`LeakyReLU` with random slopes between `lower` and `upper`, in evaluation too."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower, self.upper = finite(self, "lower", lower), finite(self, "upper", upper)
        if lower > upper:
            raise ValueError(f"RReLU: lower must not be above upper, got {lower} and {upper}.")

    def construct(self, x: Tensor) -> Tensor:
        return functions.rrelu(x, self.lower, self.upper)


class ELU(Cell):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = finite(self, "alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return functions.elu(x, self.alpha)


class CELU(Cell):
    """`alpha * elu(x / alpha)`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = finite(self, "alpha", alpha)
        if alpha == 0:
            raise ValueError("CELU: alpha must not be 0.")

    def construct(self, x: Tensor) -> Tensor:
        return functions.celu(x, self.alpha)


class GELU(Cell):
    """`x * P(N(0, 1) < x)`. Unlike `ops.gelu`, it uses the tanh approximation by default."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = "tanh" if flag(self, "approximate", approximate) else "none"

    def construct(self, x: Tensor) -> Tensor:
        return functions.gelu(x, self.approximate)


class Hardtanh(Cell):
    """Clip to `[min_val, max_val]`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        self.min_val, self.max_val = interval(self, min_val=min_val, max_val=max_val)

    def construct(self, x: Tensor) -> Tensor:
        return functions.hardtanh(x, self.min_val, self.max_val)


class HShrink(Cell):
    """Zero the elements within `lambd` of zero."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = number(self, "lambd", lambd)

    def construct(self, x: Tensor) -> Tensor:
        return functions.hardshrink(x, self.lambd)


class SoftShrink(Cell):
    """Move each element `lambd` towards zero, and no further."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = non_negative(self, "lambd", lambd)

    def construct(self, x: Tensor) -> Tensor:
        return functions.softshrink(x, self.lambd)


class Threshold(Cell):
    """`x` where it is above `threshold`, and `value` elsewhere."""

    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold = number(self, "threshold", threshold)
        self.value = number(self, "value", value)

    def construct(self, x: Tensor) -> Tensor:
        return functions.threshold(x, self.threshold, self.value)


class _AlongAxis(Cell):
    def __init__(self, axis: int | Sequence[int] = -1) -> None:
        super().__init__()
        is_wrapped = isinstance(axis, tuple | list) and len(axis) == 1
        self.axis = integer(self, "axis", axis[0] if is_wrapped else axis)  # type: ignore[index]

    def extend_repr(self) -> str:
        return f"axis={self.axis}"


class Softmax(_AlongAxis):
    """`exp(x) / sum(exp(x))` along `axis`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.softmax(x, self.axis)


class Softmin(_AlongAxis):
    """`softmax(-x)` along `axis`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.softmin(x, self.axis)


class LogSoftmax(_AlongAxis):
    """`x - log(sum(exp(x)))` along `axis`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.log_softmax(x, self.axis)


class GLU(_AlongAxis):
    """`a * sigmoid(b)` for the two halves of `axis`."""

    def construct(self, x: Tensor) -> Tensor:
        return functions.glu(x, self.axis)


class Softmax2d(_Plain):
    """Softmax over the channels of `([batch,] channels, height, width)`."""

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(f"Softmax2d: needs an input with 3 or 4 axes, got shape {x.shape}.")
        return functions.softmax(x, -3)


class LogSoftmaxExt(Cell):
    """`LogSoftmax` along `dim`: by default 0 for an input with 0, 1 or 3 axes, and else 1."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = None if dim is None else integer(self, "dim", dim)

    def construct(self, x: Tensor) -> Tensor:
        axis = int(x.ndim not in (0, 1, 3)) if self.dim is None else self.dim
        return functions.log_softmax(x, axis)


_BY_NAME: dict[str, Callable[[], Cell]] = {
    name.lower(): globals()[name] for name in __all__ if name not in ("Threshold", "get_activation")
}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """Return a new activation by its class's name in lower case, such as `"leakyrelu"`.

    Args:
        name: The name. `None` gives `None`.
        prim_name: Who refuses an unknown name.
    """
    if name is None:
        return None
    key = str(name).lower().replace("_", "")
    if key not in _BY_NAME:
        raise KeyError(
            f"{prim_name or 'get_activation'}: there is no activation {name!r}; there are"
            f" {', '.join(sorted(_BY_NAME))}."
        )
    return _BY_NAME[key]()


def as_activation(layer: Cell, activation: Any) -> Callable[[Tensor], Tensor] | None:
    """Resolve a layer's `activation` argument: a name, a Cell, a function or `None`."""
    if activation is None or isinstance(activation, str):
        return get_activation(activation, name_of(layer))
    if isinstance(activation, type) or not callable(activation):
        raise TypeError(
            f"{name_of(layer)}: activation must be a name, a function or a Cell such as"
            f" nn.ReLU(), got {activation!r}."
        )
    return activation  # type: ignore[no-any-return]
