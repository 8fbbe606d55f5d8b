"""Exchanging tensors between processes that each hold a model of their own.

Every process must make the same calls in the same order, on tensors of the same shapes and dtypes,
and each call first checks that. A recording would put an exchange off, or drop one whose result
only some processes use, so each runs at once, between the compiled stretches of a graph-mode call.
"""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from cellnet.core import dtypes
from cellnet.core.devices import Device, to_host
from cellnet.core.dispatch import Operand, op
from cellnet.core.spec import spec_of
from cellnet.core.state import state, unrecorded
from cellnet.core.tape import add_custom, alias
from cellnet.core.tensor import Tensor, wrap
from cellnet.core.writes import assign, detach
from cellnet.parallel._processes import get_group_size, get_rank
from cellnet.support.arguments import one_of

_Collective = Callable[[jax.Array], Any]

_AXIS = "rank"
_REASON = "exchanges tensors with other processes"


class ReduceOp:
    """The ways in which `all_reduce` combines the processes' tensors."""

    SUM = "sum"
    AVG = "avg"
    MAX = "max"
    MIN = "min"
    PROD = "prod"


def check_reduction(owner: str, op: str) -> None:
    """Refuse anything but a `ReduceOp`."""
    one_of(owner, "op", op, (ReduceOp.SUM, ReduceOp.AVG, ReduceOp.MAX, ReduceOp.MIN, ReduceOp.PROD))


def check_rank(owner: str, argument: str, rank: object) -> None:
    """Refuse anything but the number of a process."""
    if type(rank) is not int or not 0 <= rank < get_group_size():
        raise ValueError(
            f"{owner}: {argument} must be from 0 to {get_group_size() - 1}, got {rank!r}."
        )


def all_reduce(tensor: Tensor, op: str = ReduceOp.SUM) -> Tensor:
    """Combine the processes' tensors element by element, and give each process the result."""
    check_reduction("all_reduce", op)
    if op in (ReduceOp.SUM, ReduceOp.AVG):
        return summed([tensor], get_group_size() if op == ReduceOp.AVG else 1)[0]
    return _folded(stacked(tensor), op)


def all_gather(tensor: Tensor) -> Tensor:
    """Join the processes' tensors along axis 0, in the order of their ranks."""
    if not _checked(tensor).ndim:
        raise ValueError("all_gather: needs a tensor with at least one axis, got shape ().")
    return _reshaped(stacked(tensor), (get_group_size() * len(tensor), *tensor.shape[1:]))


def broadcast(tensors: Iterable[Tensor], root_rank: int = 0) -> tuple[Tensor, ...]:
    """Give every process the tensors of the process `root_rank`."""
    check_rank("broadcast", "root_rank", root_rank)
    if isinstance(tensors, Tensor):
        raise TypeError("broadcast: needs a tuple of Tensors, such as (x,), got one Tensor.")
    return summed(tensors, contributes=get_rank() == root_rank)


def broadcast_parameters(parameters: Iterable[Tensor]) -> None:
    """Give every process's Parameters or buffers the values that the first process has."""
    if get_group_size() > 1:
        parameters = list(parameters)
        for parameter, value in zip(parameters, broadcast(parameters), strict=True):
            assign(parameter, value)


def barrier() -> None:
    """Wait until every process has come this far."""
    all_reduce(Tensor(0, device="cpu")).block_until_ready()


def summed(
    tensors: Iterable[Tensor], divisor: int = 1, *, contributes: bool = True
) -> tuple[Tensor, ...]:
    """Sum each tensor over the processes, in one exchange for each dtype."""
    return _in_packs("a sum or broadcast", tensors, _sum, divisor, contributes)


def from_partner(tensors: Iterable[Tensor], bit: int) -> tuple[Tensor, ...]:
    """Trade tensors with the process whose rank is this one's, `^ bit`."""
    return _in_packs("a trade", tensors, _trade(bit), 1, True)


def _in_packs(
    kind: str, tensors: Iterable[Tensor], collective: _Collective, divisor: int, contributes: bool
) -> tuple[Tensor, ...]:
    results = list(map(_checked, tensors))
    if get_group_size() == divisor == 1:
        return tuple(map(alias, results))
    _require_agreement(kind, results)
    groups: dict[Any, list[int]] = {}
    for place, tensor in enumerate(results):
        groups.setdefault((tensor.dtype, tensor.device), []).append(place)
    for (dtype, _), places in groups.items():
        members = [results[place] for place in places]
        total = _exchanged(_packed(members, contributes), collective)
        parts = _unpacked(total, tuple(each.shape for each in members), dtype, divisor)
        for place, part in zip(places, parts, strict=True):
            results[place] = part
    return tuple(results)


def stacked(tensor: Tensor) -> Tensor:
    """Stack the processes' tensors on a new first axis."""
    _require_agreement("a gather", [_checked(tensor)])
    return _stacked(tensor)


def _stacked(tensor: Tensor) -> Tensor:
    joined = _exchanged(_reshaped(tensor, (tensor.size,)), _join)
    return _reshaped(joined, (get_group_size(), *tensor.shape))


def from_each_process(array: np.ndarray) -> np.ndarray:
    """Stack host arrays that are known to be alike. They pass between CPUs, and no GPU waits."""
    with unrecorded():
        return to_host(_stacked(Tensor(array, device="cpu"))._array)


def _require_agreement(kind: str, tensors: Sequence[Tensor]) -> None:
    """Raise in every process unless all are at the same exchange, which Gloo and NCCL assume."""
    if get_group_size() == 1:
        return
    if state.record is not None:
        state.record.fall_back(_REASON)
    own = ", ".join(f"{x.dtype.name}{list(x.shape)}" for x in tensors)
    marks = from_each_process(np.array(zlib.crc32(f"{kind} {own}".encode())))
    if others := np.flatnonzero(marks != marks[get_rank()]).tolist():
        raise ValueError(
            f"Process {get_rank()} is at {kind} of {own:.200}, but the processes {others} are not."
            " All must make the same exchanges in the same order, with the same shapes and dtypes."
        )


def own_part(tensor: Tensor) -> Tensor:
    """Cut axis 0 into one part for each process, and return this process's."""
    return _part(tensor, get_rank(), get_group_size())


def _checked(tensor: Any) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"Only Tensors pass between processes, got {type(tensor).__name__}.")
    return tensor


def _sum(vector: jax.Array) -> Any:
    return jax.lax.psum(vector, _AXIS)


def _join(vector: jax.Array) -> Any:
    return jax.lax.all_gather(vector, _AXIS, tiled=True)


@functools.cache
def _trade(bit: int) -> _Collective:
    pairs = [(rank, rank ^ bit) for rank in range(get_group_size())]
    return lambda vector: jax.lax.ppermute(vector, _AXIS, pairs)


def _exchanged(vector: Tensor, collective: _Collective) -> Tensor:
    """Run a collective now, and tell the tapes."""
    if get_group_size() == 1 or not vector.size:
        return vector
    record = state.record
    if record is None:
        result = _run(vector, collective)
    else:
        record.fall_back(_REASON)
        source = record.read(detach(vector) if state.no_grad else vector, _REASON)
        with unrecorded():  # for the tapes around the recording
            result = _exchanged(source, collective)

    def pull_back(_: Sequence[Tensor], gradients: Sequence[Any]) -> list[Tensor]:
        if collective is _join:
            return [own_part(_exchanged(gradients[0], _sum))]
        return [_exchanged(gradients[0], collective)]  # the others are their own transposes

    add_custom([vector], [result], pull_back)
    return result


def _run(vector: Tensor, collective: _Collective) -> Tensor:
    sharding, program = _program(vector._spec.device, collective)
    with jax.enable_x64(True):
        shape = (get_group_size() * vector.size,)
        others = sharding.mesh.local_devices[1:]
        parts = [vector._array, *(jax.device_put(vector._array, each) for each in others)]
        whole = jax.make_array_from_single_device_arrays(shape, sharding, parts)
        array = program(whole).addressable_data(0)
    return wrap(array, spec_of(array.shape, vector.dtype, vector.device, False))


@functools.cache
def _program(device: Device | None, collective: _Collective) -> tuple[NamedSharding, Any]:
    """Return the sharding over this device and its like in each process, and what runs on it."""
    platform = None if device is None else device.jax_device.platform
    if (
        device is None
        or device.is_mesh
        or device.jax_device not in jax.local_devices(None, platform)
    ):
        raise ValueError(
            "Processes exchange tensors that are on their own first CPU or on a GPU, got one on"
            f" {device or 'no device'}. A mesh combines its devices' results by itself."
        )
    grid = np.array([jax.local_devices(rank, platform) for rank in range(get_group_size())])
    # XLA keeps a mesh's exchanges in order only with programs on several CPUs, so all take part.
    peers = np.roll(grid, -device.id, axis=1)[:, : None if device.is_cpu else 1]
    mesh, split = jax.sharding.Mesh(peers, (_AXIS, "local")), PartitionSpec(_AXIS)
    program = jax.shard_map(
        collective, mesh=mesh, in_specs=split, out_specs=PartitionSpec(), check_vma=False
    )
    return NamedSharding(mesh, split), jax.jit(program)


@op(name="all_reduce")
def _packed(tensors: Sequence[Operand], contributes: bool) -> jax.Array:
    vector = jnp.concatenate([x.ravel() for x in tensors])
    if vector.dtype.itemsize < 4:
        vector = vector.astype(np.float32 if dtypes.is_float(vector.dtype) else np.int32)
    # A process that only listens still takes part in the gradient's exchange.
    return jnp.where(contributes, vector, -jnp.zeros((), vector.dtype))


@op(name="all_reduce")
def _unpacked(
    vector: Operand, shapes: Sequence[Sequence[int]], dtype: dtypes.DType, divisor: int
) -> tuple[jax.Array, ...]:
    ends = list(itertools.accumulate(int(np.prod(shape)) for shape in shapes))
    parts = jnp.split(vector if divisor == 1 else vector / divisor, ends[:-1])
    return tuple(x.reshape(shape).astype(dtype) for x, shape in zip(parts, shapes, strict=True))


@op(name="all_reduce")
def _folded(stack: Operand, reduction: str) -> jax.Array:
    return getattr(stack, reduction)(0).astype(stack.dtype)  # type: ignore[no-any-return]


@op(name="all_gather")
def _reshaped(x: Operand, shape: Sequence[int]) -> jax.Array:
    return x.reshape(shape)  # type: ignore[no-any-return]


@op(name="reduce_scatter")
def _part(x: Operand, rank: int, count: int) -> jax.Array:
    if not x.ndim or len(x) % count:
        raise ValueError(f"{count} processes must divide axis 0, got shape {x.shape}.")
    return jnp.split(x, count)[rank]
