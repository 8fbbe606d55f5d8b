"""The records that describe a kernel to `ops.Custom`, which takes them as hints."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

__all__ = ["CustomRegOp", "DataType", "custom_info_register"]

F = TypeVar("F", bound=Callable[..., Any])

_DTYPES = {
    "None": "",
    "BOOL": "bool",
    "BF16": "bfloat16",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"C{bits}": f"complex{bits}" for bits in (64, 128)},
}
_PLAIN_FORMATS = (
    "C1HWNCoC0 ChannelLast DHWCN FRACTAL_Z_3D HWCN NC1HWC0 NCDHW NCHW NDC1HWC0 NDHWC NHWC"
)
_FORMATS = {
    "None": ("",),
    "Default": ("DefaultFormat",),
    "Default_List": ("DefaultFormat", "list"),
    "Default_Tuple": ("DefaultFormat", "tuple"),
    "5HD": ("NC1HWC0",),
    "FracNZ": ("FRACTAL_NZ",),
    "FracZ": ("FRACTAL_Z",),
    "FracZNLSTM": ("FRACTAL_ZN_LSTM",),
    "FracZNRNN": ("FRACTAL_ZN_RNN",),
    "ND_RNNBIAS": ("ND_RNN_BIAS",),
    **{name: (name,) for name in _PLAIN_FORMATS.split()},
}


class DataType:
    """Pairs of a dtype and a memory format: `F32_Default` is `("float32", "DefaultFormat")`."""


for _short, _dtype in _DTYPES.items():
    for _suffix, _format in _FORMATS.items():
        setattr(DataType, f"{_short}_{_suffix}", (_dtype, *_format))


class CustomRegOp:
    """Builds a kernel's record, for `get_op_info` to return. Each other method returns `self`."""

    def __init__(self, op_name: str = "Custom") -> None:
        self._info: dict[str, Any] = {"op_name": op_name, "fusion_type": "", "target": "UnKnown"}
        self._info |= {key: [] for key in ("inputs", "outputs", "attr", "dtype_format")}

    def _add(self, key: str, **fields: Any) -> Self:
        self._info[key].append({name: each for name, each in fields.items() if each is not None})
        return self

    def input(
        self,
        index: int | None = None,
        name: str | None = None,
        param_type: str = "required",
        **kwargs: Any,
    ) -> Self:
        """Describe an operand."""
        return self._add("inputs", index=index, name=name, paramType=param_type, **kwargs)

    def output(
        self,
        index: int | None = None,
        name: str | None = None,
        param_type: str = "required",
        **kwargs: Any,
    ) -> Self:
        """Describe a result."""
        return self._add("outputs", index=index, name=name, paramType=param_type, **kwargs)

    def attr(
        self,
        name: str | None = None,
        param_type: str | None = None,
        value_type: str | None = None,
        default_value: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Describe a setting."""
        fields = {"paramType": param_type, "type": value_type, "defaultValue": default_value}
        return self._add("attr", name=name, **fields, **kwargs)

    def dtype_format(self, *args: tuple[str, ...]) -> Self:
        """Add a signature: a `DataType` for each operand and result so far."""
        count = len(self._info["inputs"]) + len(self._info["outputs"])
        if len(args) != count or not all(isinstance(each, tuple) for each in args):
            raise ValueError(f"CustomRegOp.dtype_format: needs {count} DataTypes, got {args}.")
        self._info["dtype_format"].append(args)
        return self

    def fusion_type(self, fusion_type: str) -> Self:
        """Say how the kernel may be fused."""
        self._info["fusion_type"] = fusion_type
        return self

    def target(self, target: str | None = None) -> Self:
        """Name the kind of device that the kernel is for."""
        self._info["target"] = target
        return self

    def get_op_info(self) -> dict[str, Any]:
        """Return the record."""
        return dict(self._info)


def custom_info_register(*reg_info: Any) -> Callable[[F], F]:
    """Decorate a function with its records, as the attribute `reg_info`."""

    def decorate(function: F) -> F:
        vars(function)["reg_info"] = reg_info
        return function

    return decorate
