"""The exchanges of `cellnet.parallel` under PyTorch's names. They write into their arguments.

Every process makes the same calls, with tensors of the same shapes. `group` must be all of them.
"""

from collections.abc import Sequence
from typing import Any

from cellnet import ops
from cellnet.core.tensor import Tensor
from cellnet.core.writes import assign
from cellnet.parallel import _collectives as collectives, _processes as processes
from cellnet.parallel._collectives import ReduceOp
from cellnet.support.arguments import flag

__all__ = [
    "ReduceOp", "all_gather", "all_gather_into_tensor", "all_reduce", "barrier", "broadcast",
    "destroy_process_group", "gather", "get_process_group_ranks", "get_rank", "get_world_size",
    "init_process_group", "is_available", "is_initialized", "reduce", "reduce_scatter",
    "reduce_scatter_tensor", "scatter",
]  # fmt: skip

Group = str | None


class Handle:
    """What `async_op=True` returns."""

    def wait(self) -> None:
        """Return at once: an op that reads the exchange's result waits for it by itself."""


def _begin(owner: str, group: Group, async_op: bool, **ranks: int) -> Handle | None:
    processes.check_group(owner, group)
    for argument, rank in ranks.items():
        collectives.check_rank(owner, argument, rank)
    return Handle() if flag(owner, "async_op", async_op) else None


def _check_fit(owner: str, targets: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    wanted, given = (
        [f"{x.dtype}{list(x.shape)}" if isinstance(x, Tensor) else type(x).__name__ for x in each]
        for each in (values, targets)
    )
    if given != wanted:
        raise ValueError(f"{owner}: the result needs the tensors {wanted}, got {given}.")


def _write(owner: str, targets: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    _check_fit(owner, targets, values)
    for target, value in zip(targets, values, strict=True):
        assign(target, value)


def _stack(owner: str, tensors: Sequence[Tensor] | None) -> Tensor:
    if not isinstance(tensors, list | tuple) or len(tensors) != get_world_size():
        raise ValueError(
            f"{owner}: needs a list of {get_world_size()} tensors, one for each process, got"
            f" {tensors!r:.60}."
        )
    return ops.stack(tensors)


def init_process_group(
    backend: str = "hccl",
    init_method: None = None,
    timeout: Any = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Do as `communication.init`. `world_size` and `rank`, if given, must be the launcher's.

    `backend`, `timeout`, `pg_options` and `device_id` are hints, without effect.
    """
    processes.check_group("init_process_group", group_name or None)
    if init_method is not None or store is not None:
        raise NotImplementedError(
            "init_process_group: the launcher says where the processes are, so init_method and"
            f" store must be None. Start the run with `{processes.LAUNCH}`."
        )
    processes.init(backend)
    if world_size not in (-1, get_world_size()) or rank not in (-1, get_rank()):
        raise ValueError(
            f"init_process_group: this is rank {get_rank()} of {get_world_size()}, got rank={rank}"
            f" and world_size={world_size}. Start the run with `{processes.LAUNCH}`."
        )


def destroy_process_group(group: Group = None) -> None:
    """Do as `communication.release`."""
    processes.check_group("destroy_process_group", group)
    processes.release()


def is_available() -> bool:
    """Return `True`: processes can exchange tensors on every device."""
    return True


def is_initialized() -> bool:
    """Whether `init_process_group` or `communication.init` was called."""
    return processes.GlobalComm.INITED


def get_rank(group: Group = None) -> int:
    """Return this process's number, from 0."""
    return processes.get_rank(group or processes.WORLD)


def get_world_size(group: Group = None) -> int:
    """Return how many processes the run has."""
    return processes.get_group_size(group or processes.WORLD)


def get_process_group_ranks(group: Group = None) -> list[int]:
    """List the processes' numbers."""
    return list(range(get_world_size(group)))


def barrier(group: Group = None, async_op: bool = False, device_ids: Any = None) -> Handle | None:
    """Wait until every process has come this far. `device_ids` is a hint."""
    handle = _begin("barrier", group, async_op)
    collectives.barrier()
    return handle


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Handle | None:
    """Replace `tensor` by the sum, or another `ReduceOp`, of all the processes' tensors."""
    handle = _begin("all_reduce", group, async_op)
    assign(tensor, collectives.all_reduce(tensor, op))
    return handle


def reduce(
    tensor: Tensor, dst: int, op: str = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Handle | None:
    """Do as `all_reduce`, but change `tensor` only in the process `dst`."""
    handle = _begin("reduce", group, async_op, dst=dst)
    result = collectives.all_reduce(tensor, op)
    if get_rank() == dst:
        assign(tensor, result)
    return handle


def broadcast(
    tensor: Tensor, src: int, group: Group = None, async_op: bool = False
) -> Handle | None:
    """Replace `tensor` by that of the process `src`."""
    handle = _begin("broadcast", group, async_op, src=src)
    assign(tensor, *collectives.broadcast([tensor], src))
    return handle


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Handle | None:
    """Write each process's `tensor` into its place in `tensor_list`."""
    handle = _begin("all_gather", group, async_op)
    _check_fit("all_gather", tensor_list, [tensor] * get_world_size())  # sizes may not differ
    _write("all_gather", tensor_list, ops.unbind(collectives.stacked(tensor)))
    return handle


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None,
    dst: int = 0,
    group: Group = None,
    async_op: bool = False,
) -> Handle | None:
    """Do as `all_gather`, but use `gather_list` only in the process `dst`."""
    handle = _begin("gather", group, async_op, dst=dst)
    parts = ops.unbind(collectives.stacked(tensor))
    if get_rank() == dst:
        _write("gather", () if gather_list is None else gather_list, parts)
    return handle


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Handle | None:
    """Write the processes' tensors, joined along axis 0 or stacked, into `output_tensor`."""
    handle = _begin("all_gather_into_tensor", group, async_op)
    stacks = ops.rank(output_tensor) > ops.rank(input_tensor)
    result = (collectives.stacked if stacks else collectives.all_gather)(input_tensor)
    _write("all_gather_into_tensor", [output_tensor], [result])
    return handle


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None,
    src: int = 0,
    group: Group = None,
    async_op: bool = False,
) -> Handle | None:
    """Write into `tensor` this process's item of the `scatter_list` of the process `src`."""
    handle = _begin("scatter", group, async_op, src=src)
    given = scatter_list if get_rank() == src else [tensor] * get_world_size()
    (sent,) = collectives.broadcast([_stack("scatter", given)], src)
    _write("scatter", [tensor], [sent[get_rank()]])
    return handle


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: str = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Handle | None:
    """Write into `output` the reduction of every process's item for this one."""
    handle = _begin("reduce_scatter", group, async_op)
    reduced = collectives.all_reduce(_stack("reduce_scatter", input_list), op)
    _write("reduce_scatter", [output], [reduced[get_rank()]])
    return handle


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: str = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Handle | None:
    """Write into `output` this process's part, along axis 0, of the reduction of `input`."""
    handle = _begin("reduce_scatter_tensor", group, async_op)
    part = collectives.own_part(collectives.all_reduce(input, op))
    _write("reduce_scatter_tensor", [output], [part])
    return handle
