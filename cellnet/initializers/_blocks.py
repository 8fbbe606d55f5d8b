"""Fill an array in independently seeded blocks, on threads.

Block ``i`` is elements ``[i * BLOCK, (i + 1) * BLOCK)`` in C order. Its values depend only on the
seed, ``i`` and its length: not on the thread that draws it, nor on any other block. So a range of
rows needs only the blocks that it touches.
"""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from cellnet.core.dtypes import DType, float32, float64
from cellnet.initializers._seeds import Seed, bits_for

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Sampler: TypeAlias = Callable[[Array, "np.random.BitGenerator"], None]

# Small enough to stay in cache between passes, large enough to make the GIL cheap.
# Changing it changes every seeded value.
BLOCK = 1 << 18
# A thread takes neighbouring blocks, so that two seldom fault in the same huge page.
_LONGEST_RUN = 8
# More would mostly wait for the GIL, each holding its own scratch memory.
_MOST_THREADS = 8


def drawing_dtype(dtype: DType) -> DType:
    """The float type in which values for an array of ``dtype`` are drawn."""
    return float64 if dtype.itemsize > 4 or dtype.kind in "iu" else float32


@dataclass(slots=True)
class Draws:
    """Independent draws from one distribution, for a whole array or for some of its rows."""

    sample: Sampler
    seed: Seed

    def __call__(self, array: Array) -> None:
        fill_blocks(self.sample, self.seed, array)

    def rows(self, shape: tuple[int, ...], dtype: DType, rows: range) -> Array:
        """Return these rows of an array of ``shape``, drawing only the blocks that they touch."""
        start, stop = (row * math.prod(shape[1:]) for row in (rows.start, rows.stop))
        first, skipped = divmod(start, BLOCK)
        flat = np.empty(min(stop + -stop % BLOCK, math.prod(shape)) - first * BLOCK, dtype)
        fill_blocks(self.sample, self.seed, flat, first)
        return flat[skipped : skipped + stop - start].reshape(len(rows), *shape[1:])


def fill_blocks(sample: Sampler, seed: Seed, array: Array, first: int = 0) -> None:
    """Fill ``array`` by calling ``sample(flat_block, bits)`` for each block from ``first`` on."""
    if not array.flags.c_contiguous:
        dense = np.empty(array.shape, array.dtype)
        fill_blocks(sample, seed, dense, first)
        array[...] = dense
        return
    flat = array.ravel()
    if flat.size <= BLOCK:
        _fill_block(sample, seed, first, flat)
        return

    blocks = range(-(-flat.size // BLOCK))
    threads = min(thread_count(), len(blocks))
    run = min(_LONGEST_RUN, len(blocks) // threads)
    runs = iter([blocks[start : start + run] for start in blocks[::run]])

    def work() -> None:
        for indices in runs:
            for index in indices:
                _fill_block(sample, seed, first + index, flat[index * BLOCK :][:BLOCK])

    others = []
    try:
        with suppress(RuntimeError):  # Pools take no work once the main thread has ended.
            for _ in range(threads - 1):
                others.append(_pool(os.getpid()).submit(work))
        work()
    finally:
        list(runs)  # After an error or an interrupt, leave the other threads nothing to start.
        for other in others:
            if not other.cancel():
                other.result()


def _fill_block(sample: Sampler, seed: Seed, index: int, block: Array) -> None:
    dtype = drawing_dtype(block.dtype)
    if dtype == block.dtype:
        sample(block, bits_for(seed, index))
    else:
        values = np.empty(block.size, dtype)
        sample(values, bits_for(seed, index))
        block[:] = values


def thread_count() -> int:
    """One thread for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, "cellnet-initializer")
