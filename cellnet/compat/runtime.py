"""MindSpore's `runtime` module."""

import jax

from cellnet.core.verdicts import raise_unread_checks

__all__ = ["dispatch_threads_num", "launch_blocking", "set_memory", "synchronize"]


def synchronize() -> None:
    """Wait until every device has finished its work."""
    for array in jax.live_arrays():
        array.block_until_ready()
    raise_unread_checks(wait=True)


def set_memory(
    init_size: str = "2GB",
    increase_size: str = "2GB",
    max_size: str = "1024GB",
    optimize_level: str = "O0",
    huge_page_reserve_size: str = "0GB",
) -> None:
    """Accept hints for MindSpore's memory pool, without effect."""


def launch_blocking() -> None:
    """Accept a hint to run kernels one at a time, without effect."""


def dispatch_threads_num(threads_num: int) -> None:
    """Accept a hint of how many threads launch kernels, without effect."""
