"""The platform that kernels are being traced for, and what they ask of its compiler."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from jax import Array, lax, typeof

T = TypeVar("T")
Arrays = TypeVar("Arrays", Array, Sequence[Array])

CPU_COMPILER_OPTIONS: dict[str, str | bool | int] = {
    # The default library fusions are slow, and on JAX 0.10.2 sum some long axes wrongly.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # The first pass would drop the barriers of `materialized` before fusion sees them, and the
    # second would hand tiny loops to an emitter that refuses barriers.
    "xla_disable_hlo_passes": "cse_barrier_expander,small-while-loop-hoisting",
    # The default order delays weight gradients, which doubles a convolutional step's memory.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}

# JAX's trace caches do not see these, so whoever sets one keeps one traced function per value.
TARGET: ContextVar[str] = ContextVar("cellnet_kernel_target", default="cpu")
ALONE: ContextVar[bool] = ContextVar("cellnet_kernel_is_alone", default=False)


@contextmanager
def traced_as(fact: ContextVar[T], value: T) -> Iterator[None]:
    """Set `TARGET` or `ALONE` for the length of a block."""
    token = fact.set(value)
    try:
        yield
    finally:
        fact.reset(token)


def platform() -> str:
    """Return the platform being traced for. Every choice is correct on every platform."""
    return TARGET.get()


def is_alone() -> bool:
    """Whether the op is a program of its own, so that no neighbour cancels its transposes."""
    return ALONE.get()


def is_on_mesh(x: Array) -> bool:
    """Whether XLA may split ``x`` over several devices."""
    return bool(typeof(x).sharding.mesh.size > 1)


def materialized(x: Arrays) -> Arrays:
    """Have the CPU compute ``x``, and its gradient, once rather than inside every consumer."""
    return lax.optimization_barrier(x) if platform() == "cpu" else x


def laid_out(x: Array) -> Array:
    """Have the CPU write ``x`` out in row-major order; `materialized` may leave it transposed."""
    return materialized(x.ravel()).reshape(x.shape)
