"""The processes of one run, which find each other through `jax.distributed`."""

import atexit
import os
import sys
from typing import Any, NoReturn

import jax

from cellnet.core import jax_internals

#: After this long without a sign of life from one process, the others end with an error.
HEARTBEAT_SECONDS = 30

WORLD = "world_group"

_BACKENDS = (None, "nccl", "mccl", "hccl", "gloo")
_BACKEND_WORLDS = ("nccl_world_group", "mccl_world_group", "hccl_world_group")  # MindSpore's names
# The variables that JAX knows launchers by, each with the one that counts their processes.
_DETECTED = {"SLURM_STEP_NODELIST": "SLURM_NTASKS", "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE"}
_SIZES = ("RANK_SIZE", "MS_WORKER_NUM", "WORLD_SIZE")
LAUNCH = "python -m cellnet.parallel --processes N script.py"


class GlobalComm:
    """The name of the group of all processes, and whether `init` was called."""

    WORLD_COMM_GROUP = WORLD
    INITED = False


def init(backend_name: str | None = None) -> None:
    """Join the other processes of this run. A process that was started alone is a run of one.

    Args:
        backend_name: A hint. JAX uses NCCL between GPUs and Gloo between CPUs.
    """
    if backend_name not in _BACKENDS:
        raise ValueError(f"init: backend_name must be one of {_BACKENDS}, got {backend_name!r}.")
    if not jax.distributed.is_initialized():
        if any(name in os.environ and _says_several(size) for name, size in _DETECTED.items()):
            join()
        elif sizes := list(filter(_says_several, _SIZES)):
            raise RuntimeError(
                f"init: {sizes[0]} is {os.environ[sizes[0]]}, but this launcher does not say where"
                f" the other processes are. Start the run with `{LAUNCH}`, or with srun."
            )
    GlobalComm.INITED = True


def _says_several(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "1")


def join(**where: Any) -> None:
    """Call `jax.distributed.initialize`, so that one process's failure soon ends the rest."""
    if jax_internals.has_started_backends():
        raise RuntimeError(
            "init: a device was already chosen or used. Call init() first, or run the script as"
            " `python -m cellnet.parallel script.py`, which joins before the script starts."
        )
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    try:
        jax.distributed.initialize(heartbeat_timeout_seconds=HEARTBEAT_SECONDS, **where)
    except ValueError as error:
        error.add_note(f"JAX found no launcher that it knows. Start the run with `{LAUNCH}`.")
        raise
    jax_internals.keep_local_runs_on_loopback()
    atexit.register(_abandon_if_failed)


def _abandon_if_failed() -> None:
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        abandon(1)


def abandon(status: int) -> NoReturn:
    """Exit at once. JAX would wait for the other processes, which are waiting for this one."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def release() -> None:
    """Mark the end of communication. The connections close when the process exits."""
    GlobalComm.INITED = False


def check_group(owner: str, group: object) -> None:
    """Refuse any group but that of all processes."""
    if group not in (None, WORLD, *_BACKEND_WORLDS):
        raise NotImplementedError(
            f"{owner}: the only group is GlobalComm.WORLD_COMM_GROUP, got {group!r}. To split a"
            " model among some devices, give cellnet.parallel.Mesh a second axis."
        )


def get_rank(group: str = WORLD) -> int:
    """Return this process's number, from 0."""
    check_group("get_rank", group)
    return jax.process_index() if jax.distributed.is_initialized() else 0


def get_group_size(group: str = WORLD) -> int:
    """Return how many processes the run has."""
    check_group("get_group_size", group)
    return jax.process_count() if jax.distributed.is_initialized() else 1


def create_group(group: str, rank_ids: list[int], options: Any = None) -> NoReturn:
    """Refuse: there is only the group of all processes."""
    raise NotImplementedError(
        "create_group: the only group is GlobalComm.WORLD_COMM_GROUP. To split a model among"
        " some devices, give cellnet.parallel.Mesh a second axis."
    )
