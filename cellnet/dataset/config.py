"""Process-wide settings of input pipelines."""

import os
import random
from dataclasses import dataclass, field

from cellnet.core import random as core_random
from cellnet.support.arguments import integer, positive_int

__all__ = [
    "get_num_parallel_workers",
    "get_prefetch_size",
    "get_seed",
    "set_enable_autotune",
    "set_enable_shared_mem",
    "set_num_parallel_workers",
    "set_numa_enable",
    "set_prefetch_size",
    "set_seed",
]


@dataclass
class _Settings:
    seed: int | None = None
    prefetch_size: int = 16
    workers: int = min(8, os.cpu_count() or 1)
    loose_rngs: dict[int | None, random.Random] = field(default_factory=dict)


_settings = _Settings()


def set_seed(seed: int) -> None:
    """Seed the order of rows and the random transforms, overriding ``cellnet.set_seed``."""
    _settings.seed = integer("set_seed", "seed", seed, 0)
    _settings.loose_rngs.clear()


def get_seed() -> int:
    """Return the seed in force, or MindSpore's placeholder 5489 when none was set."""
    seed = chosen_seed()
    return 5489 if seed is None else seed


def chosen_seed() -> int | None:
    """Return the seed that the user set, here or through ``cellnet.set_seed``."""
    return core_random.get_seed() if _settings.seed is None else _settings.seed


def loose_rng() -> random.Random:
    """Return the generator of transforms that are called outside any pipeline."""
    seed = chosen_seed()
    if seed not in _settings.loose_rngs:
        _settings.loose_rngs = {seed: random.Random(seed)}
    return _settings.loose_rngs[seed]


def set_prefetch_size(size: int) -> None:
    """Set how many finished rows (batches, after ``batch``) may wait for the consumer."""
    _settings.prefetch_size = positive_int("set_prefetch_size", "size", size)


def get_prefetch_size() -> int:
    """Return how many finished rows may wait for the consumer."""
    return _settings.prefetch_size


def set_num_parallel_workers(num: int) -> None:
    """Set how many threads a stage of built-in work uses when it names no number itself."""
    _settings.workers = positive_int("set_num_parallel_workers", "num", num)


def get_num_parallel_workers() -> int:
    """Return the default number of threads of a stage."""
    return _settings.workers


def set_enable_shared_mem(enable: bool) -> None:
    """Accept MindSpore's tuning hint. Workers are threads, which always share memory."""


def set_numa_enable(numa_enable: bool) -> None:
    """Accept MindSpore's tuning hint. Threads are placed by the operating system."""


def set_enable_autotune(enable: bool) -> None:
    """Accept MindSpore's tuning hint. A stage always times itself before it uses threads."""
