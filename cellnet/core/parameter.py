"""Parameters: the tensors that a Cell owns and an optimizer updates."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import partial
from numbers import Number
from typing import Any, Self

import numpy as np

from cellnet.core.devices import DeviceLike
from cellnet.core.dtypes import DType
from cellnet.core.settings import config, using_config
from cellnet.core.state import edits, note_effect, state
from cellnet.core.tensor import Tensor, read
from cellnet.core.writes import assign, rebind

UNNAMED = "Parameter"


class Parameter(Tensor):
    """A named tensor that keeps its identity while its value changes.

    Args:
        default_input: The first value: a Tensor, an array, a number or `initializer(...)`. As in
            MindSpore, an int that fits becomes int32.
        name: By default the attribute path that a Cell gives it.
        requires_grad: Whether it is trained. If not, its gradient is zero.
        layerwise_parallel: Must be false.
        parallel_optimizer: A hint, without effect.
        storage_format: A hint, without effect.
        device: By default a Tensor's own, or else the current device.
    """

    __slots__ = ("_name", "_requires_grad")
    _is_variable = True

    # Hints that programs set for MindSpore's distributed executor, without effect.
    comm_fusion = 0
    parallel_optimizer = True
    cache_enable = False

    def __init__(
        self,
        default_input: Any,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: DeviceLike = None,
    ) -> None:
        if layerwise_parallel:
            raise ValueError("Parameter: layerwise_parallel is not supported.")
        note_effect("creates a Parameter")
        self.requires_grad = requires_grad
        source = default_input
        if type(source) is int and -(2**31) <= source < 2**31:
            source = np.int32(source)
        if not (isinstance(source, Tensor) and source.has_init and device is None):
            source = Tensor(source, device=device)
        self._spec = source._spec
        if not source.has_init:
            self._array, self._pending = read(source, "Parameter()"), None
        else:
            self._pending = source._pending
        self.name = UNNAMED if name is None else name
        if not (config.defer_init or self._spec.mesh):  # a mesh lays it out by its final name
            self.init_data()

    @property
    def name(self) -> str:
        """The name in checkpoints."""
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"Parameter: name must be a string, got {name!r}.")
        self._name = name
        edits.note()
        if self._spec.mesh:
            self._spec.mesh.settle(self)

    @property
    def requires_grad(self) -> bool:
        """Whether it is trained."""
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        if not isinstance(value, bool):
            raise TypeError(f"Parameter: requires_grad must be True or False, got {value!r}.")
        self._requires_grad = value
        edits.note()

    @property
    def param_info(self) -> Self:
        """The Parameter itself. Assigning another's gives this one its name and `requires_grad`."""
        return self

    @param_info.setter
    def param_info(self, other: Parameter) -> None:
        self.name, self.requires_grad = other.name, other.requires_grad

    def value(self) -> Tensor:
        """Return the present value as a Tensor, through which the gradient flows."""
        return Tensor.clone(self)

    def set_data(self, data: Any, slice_shape: bool = False) -> Self:
        """Replace the value, keeping the dtype and the device. A number fills the tensor.

        Args:
            data: A Tensor, array or number.
            slice_shape: Allow `data` to have another shape, which the parameter then takes.
        """
        if isinstance(data, Number):
            data = np.full(self.shape, data, self.dtype)
        if self._can_stay_deferred(data):
            self._pending = data._pending
            return self
        data = Tensor(data, self.dtype, device=self.device)
        if data.shape == self.shape:
            assign(self, data)
        elif slice_shape:
            rebind(self, data)
        else:
            raise ValueError(
                f"Parameter {self.name!r}: set_data needs shape {self.shape}, got {data.shape}."
                " Pass slice_shape=True to change the shape."
            )
        return self

    def _can_stay_deferred(self, data: Any) -> bool:
        return (
            self.has_init
            and state.record is None
            and isinstance(data, Tensor)
            and data.has_init
            and (data.shape, data.dtype) == (self.shape, self.dtype)
        )

    def _convert(self, device: DeviceLike, dtype: DType | None) -> None:
        """Move or convert in place. Deferred values stay so, and come out as if drawn before."""
        if not self.has_init or state.record is not None:
            if (value := self.to(device=device, dtype=dtype)) is not self:
                rebind(self, value)
            return
        value = Tensor(self, device=device)
        if dtype is not None and dtype != self.dtype:
            fill = partial(_fill_from, Tensor(self, device="native"))
            value = Tensor.deferred(fill, self.shape, dtype, value.device)
        self._spec, self._pending = value._spec, value._pending
        edits.note()

    def clone(self, init: Any = "same") -> Parameter:
        """Return an independent Parameter, of the same value or else filled by `init`."""
        if isinstance(init, str) and init == "same":
            return copy.copy(self)
        blank = Tensor._initialized(
            init, self.shape, self.dtype, self.device, owner="Parameter.clone"
        )
        return Parameter(blank, self.name, self.requires_grad)

    def copy(self) -> Parameter:
        """Return an independent Parameter of the same value."""
        return self.clone()

    def __copy__(self) -> Parameter:
        twin = type(self).__new__(type(self))
        with using_config("defer_init", True):
            Parameter.__init__(twin, self, self.name, self.requires_grad)
        vars(twin).update(vars(self))
        vars(twin).pop("_hooks", None)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (Tensor(self), self.name, self.requires_grad), vars(self) or None

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype},"
            f" requires_grad={self.requires_grad})"
        )

    __str__ = __repr__


def _fill_from(source: Tensor, array: np.ndarray) -> None:
    array[...] = source._array


class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of Parameters. Assigned to a Cell, each is registered under its own name."""

    def __new__(cls, iterable: Iterable[Parameter]) -> Self:
        parameters = super().__new__(cls, iterable)
        for item in parameters:
            if not isinstance(item, Parameter):
                raise TypeError(f"ParameterTuple: holds Parameters, got {type(item).__name__}.")
        return parameters

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        """Clone each Parameter, as `prefix.name`. See `Parameter.clone` for `init`."""
        clones = ParameterTuple(parameter.clone(init) for parameter in self)
        for clone in clones:
            clone.name = f"{prefix}.{clone.name}"
        return clones
