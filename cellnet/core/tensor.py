"""The Tensor: a mutable name for an immutable JAX array."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np

from cellnet.core import dtypes
from cellnet.core.conversion import as_host_array, from_jax
from cellnet.core.deferred import Absent, Deferred, Pending
from cellnet.core.devices import Device, DeviceLike, get_device, to_host
from cellnet.core.dtypes import DType, DTypeLike, as_dtype
from cellnet.core.settings import config
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import between_writes, state
from cellnet.core.verdicts import raise_unread_checks
from cellnet.support.missing import lacks

if TYPE_CHECKING:
    from cellnet.ops._methods import TensorMethods
else:
    TensorMethods = object  # `cellnet.ops` installs the operators and methods


# Given anything but an array, these call its methods, and expect them to work as NumPy's do.
_CALL_OWN_METHODS = frozenset(
    {np.all, np.amax, np.amin, np.any, np.max, np.mean, np.min, np.prod, np.std, np.sum, np.var}
    | {np.argwhere, np.flatnonzero, np.nonzero, np.transpose}
)


#: The shape of an input that is described by its dtype alone, as in MindSpore.
ANY_RANK = (-2,)
_MAX_STACKED = 256  # items; a recording reads a longer list of Tensors on the host
_POLLS = range(600)  # each takes less than a microsecond
_yield_core = getattr(os, "sched_yield", int)  # Windows has none


class Tensor(TensorMethods):
    """An n-dimensional array on one device.

    Args:
        input_data: A number, nested lists, a NumPy or JAX array, or a Tensor. It is copied, and
            no gradient flows back to it.
        dtype: By default an array keeps its dtype, Python floats become float32 and Python
            ints int64.
        shape: Instead of data, with `init`. Without `init`, the tensor only describes an input
            (see `Cell.set_inputs`) and sizes, or the whole shape, may be `None`. Such a size reads
            as -1.
        init: An initializer that fills `shape`.
        const_arg: A hint, without effect.
        device: By default a Tensor or JAX array stays where it is, and other data goes to the
            current device.
    """

    __slots__ = ("__dict__", "__weakref__", "_array", "_pending", "_spec")

    _array: jax.Array  # unset while `_pending` stands in for it
    _pending: Pending | None
    _spec: Spec
    _base: Tensor | None = None  # the tensor that a View looks into
    _is_variable = False  # whether it is a variable that outlives writes, as a Parameter is
    _hooks: tuple[Any, ...] = ()  # what its gradients pass through

    #: `initializers.declare`, which that package installs.
    _initialized: ClassVar[Callable[..., Tensor]]
    _stacked: ClassVar[Callable[..., Tensor]]  # which `ops` installs
    register_hook: ClassVar[Callable[..., Any]]  # which `transforms` installs

    __array_priority__ = 100  # so that `ndarray + tensor` is a Tensor

    def __init__(
        self,
        input_data: Any = ...,
        dtype: DTypeLike = None,
        shape: Sequence[int | None] | int | None = None,
        init: Any = None,
        const_arg: bool = False,
        device: DeviceLike = None,
    ) -> None:
        self._pending = None
        if dtype is not None:
            dtype = as_dtype(dtype)
        if input_data is ... or input_data is None:
            described = shape is None and init is None and dtype is not None
            input_data, shape = None, ANY_RANK if described else shape
        if shape is not None or init is not None:
            if input_data is not None or shape is None:
                raise ValueError("Tensor: give either input_data, or shape (and init), not both.")
            if init is None:
                self._describe(shape, config.dtype if dtype is None else dtype, device)
            else:
                self._copy(Tensor._initialized(init, shape, dtype, device), None, None)
        elif isinstance(input_data, Tensor):
            self._copy(input_data, dtype, device)
        elif type(input_data) is not np.ndarray and isinstance(input_data, jax.Array):
            self._copy(wrap(*from_jax(input_data)), dtype, device, detach=False)
        elif state.record is not None and _is_few_tensors(input_data):
            share(self, Tensor._stacked(input_data, dtype, get_device(device)))
        else:
            array = as_host_array(input_data, dtype)
            self._spec = spec_of(array.shape, array.dtype, get_device(device), False)
            self._array = self._spec.place(array)
            if state.record is not None:
                state.record.adopt(self)

    def _copy(
        self, source: Tensor, dtype: DType | None, device: DeviceLike, detach: bool = True
    ) -> None:
        same_dtype = dtype is None or dtype == source.dtype
        if source.has_init and same_dtype and state.record is None:
            where = source.device if device is None else get_device(device)
            self._spec = spec_of(source.shape, source.dtype, where, False)
            self._pending = source._pending
            return
        source = source.detach() if detach else source
        source = source if same_dtype else source.astype(dtype)
        share(self, source if device is None else source.to(get_device(device)))

    def _describe(self, shape: Any, dtype: DType, device: DeviceLike) -> None:
        sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
        sizes = tuple(-1 if size is None else operator.index(size) for size in sizes)
        self._spec = spec_of(sizes, dtype, get_device(device), False)
        self._pending = Absent()

    @staticmethod
    def deferred(
        fill: Callable[[np.ndarray], object],
        shape: tuple[int, ...],
        dtype: DType,
        device: DeviceLike = None,
    ) -> Tensor:
        """Make a tensor whose values `fill` writes into a NumPy array when they are first used."""
        tensor = Tensor.__new__(Tensor)
        tensor._spec = spec_of(shape, dtype, get_device(device), False)
        tensor._pending = Deferred(fill)
        if state.record is not None:
            state.record.adopt(tensor.init_data())
        return tensor

    def _sync(self) -> None:
        """Catch up with the base, for a View."""

    def _write_through(self, source: Tensor) -> None:
        """Write into the base, for a View."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name == "_array":
                return self._pending.force(self)
            raise AttributeError(lacks(type(self).__name__, name, type(self)), name=name)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._spec.shape

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self._spec.dtype

    @property
    def device(self) -> Device:
        """Where the values are."""
        return self._spec.device or get_device()

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._spec.shape)

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all elements."""
        return self.size * self.itemsize

    @property
    def is_contiguous(self) -> bool:
        """Always true: tensors are stored densely."""
        return True

    @property
    def has_init(self) -> bool:
        """Whether an initializer has yet to draw the values."""
        return isinstance(self._pending, Deferred)

    def init_data(self) -> Self:
        """Draw the values now, if they are deferred."""
        if isinstance(self._pending, Deferred):
            self._pending.force(self)
        return self

    def asnumpy(self) -> np.ndarray:
        """Copy the values to a new NumPy array."""
        return np.array(to_host(read(self, "asnumpy()")))

    def to_jax(self) -> jax.Array:
        """Copy the values to a JAX array on the same device."""
        array = read(self, "to_jax()")
        with jax.enable_x64(True):  # a copy, since cellnet reuses a parameter's memory
            return array if self._spec.device is None else jax.device_put(array, may_alias=False)

    def tolist(self) -> Any:
        """Return the values as nested lists of Python numbers."""
        return to_host(read(self, "tolist()")).tolist()

    def item(self, index: int | tuple[int, ...] | None = None) -> Any:
        """Return the only element, or the one at `index`, as a Python number."""
        if index is None:
            self._need_one_element("item()")
            index = 0
        return to_host(read(self, "item()")).item(index)

    def block_until_ready(self) -> Self:
        """Wait until the device has computed the values, as a timing must."""
        read(self, "block_until_ready()").block_until_ready()
        return self

    def _need_one_element(self, use: str) -> None:
        if self.size != 1:
            raise ValueError(
                f"Tensor: {use} needs exactly one element, got shape {self.shape}."
                " Reduce it first, with any(), all() or sum()."
            )

    def __bool__(self) -> bool:
        self._need_one_element("a truth value")
        return bool(self.item()) if state.record is None else state.record.branch(self)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.dtype in dtypes.DIFFERENTIABLE or self.size != 1:
            raise TypeError(f"Tensor: an index needs one integer, got {self._spec}.")
        return int(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("Tensor: a tensor of shape () has no length.")
        return self.shape[0]

    def __hash__(self) -> int:
        return id(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Tensor: NumPy cannot share a Tensor's memory; allow a copy.")
        return np.array(to_host(read(self, "a conversion to NumPy")), dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _CALL_OWN_METHODS and args and args[0] is self:
            args = (self.asnumpy(), *args[1:])
        return getattr(function, "__wrapped__", function)(*args, **kwargs)

    def __dlpack__(self, **options: Any) -> Any:
        return self.to_jax().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return read(self, "DLPack").__dlpack_device__()  # type: ignore[attr-defined]

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.asnumpy(), None, None, None, False, self.device), vars(self) or None

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return Tensor(self)

    def __copy__(self) -> Tensor:
        return Tensor(self)

    def __format__(self, format_spec: str) -> str:
        return format(self.item(), format_spec) if format_spec else str(self)

    def __str__(self) -> str:
        return str(self.asnumpy()) if self._has_values() else repr(self)

    def __repr__(self) -> str:
        fields = f"shape={self.shape}, dtype={self.dtype}"
        if self.device != "native:0":
            fields += f", device={self.device.name!r}"
        if not self._has_values():
            return f"Tensor({fields})"
        values = np.array2string(self.asnumpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({values}, {fields})"

    def _has_values(self) -> bool:
        return self._spec.device is not None and not isinstance(self._pending, Absent)


def wrap(array: jax.Array, spec: Spec) -> Tensor:
    """Make a Tensor of an array that cellnet owns."""
    tensor = Tensor.__new__(Tensor)
    tensor._array = array
    tensor._spec = spec
    tensor._pending = None
    return tensor


def share(blank: Tensor, source: Tensor) -> None:
    """Give a Tensor under construction the value of `source`. No gradient tape hears of it."""
    blank._spec = source._spec
    blank._pending = None
    if state.record is None:
        blank._array = source._array
    else:
        state.record.share(blank, source)


def as_tensor(value: Any, device: DeviceLike = None) -> Tensor:
    """Return a Tensor as it is, and make one on `device` of anything else."""
    return value if isinstance(value, Tensor) else Tensor(value, device=device)


def read(tensor: Tensor, use: str) -> jax.Array:
    """Return a tensor's array for Python to look at, running any ops that it waits for."""
    if state.record is not None:
        tensor = state.record.read(tensor, f"reads a tensor's values with {use}")
    if state.tracing:
        raise TypeError("An op's function read a Tensor that is not its argument; pass it in.")
    if state.unread_checks:
        raise_unread_checks(wait=True)
    if tensor._is_variable and tensor._pending is None:  # another thread may be training it
        with between_writes():
            return tensor._array
    return polled(tensor)


def polled(tensor: Tensor) -> jax.Array:
    """Return a tensor's array after a short wait awake: waking takes longer than a small op."""
    array: Any = tensor._array
    if tensor._spec.device is not None and tensor._spec.mesh is None:  # a mesh needs every core
        for _ in _POLLS:
            if array.is_ready():
                break
            _yield_core()
    return array  # type: ignore[no-any-return]


def _is_few_tensors(data: Any) -> bool:
    """Whether `data` is a short nest of lists with a Tensor in it."""
    items = [data]
    for item in items:
        if isinstance(item, list | tuple):
            if len(items) + len(item) > _MAX_STACKED:
                return False
            items += item
    return any(isinstance(item, Tensor) for item in items)
