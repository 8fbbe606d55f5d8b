"""Keeping a CPU program's memory from being mapped, and so faulted in, afresh on every call.

glibc reuses blocks up to the largest that it has seen freed, to a limit of 32 MiB; see
`M_MMAP_THRESHOLD` in mallopt(3). Nothing here changes one of its settings.
"""

import functools
import math
import re
from typing import Any

import numpy as np

LARGEST_REUSED = (32 << 20) - (64 << 10)
SMALLEST_PART = 12 << 20
_ROOM_FOR_PADDING = 1.25
_SECONDS_A_BYTE = 0.3e-9

_ARRAY = re.compile(r"tensor<((?:\d+x)+)(complex<)?[a-z]+(\d+)")


@functools.cache
def have_blocks_reused() -> None:
    """Free one block of the largest size. It is never touched, so it takes no memory."""
    np.empty(LARGEST_REUSED, np.uint8)


def mapping_seconds(compiled: Any) -> float:
    """Estimate what each call of a program spends on mapping its scratch memory."""
    size: int = compiled.memory_analysis().temp_size_in_bytes
    return size * _SECONDS_A_BYTE if size > LARGEST_REUSED else 0


def parts(program: str) -> dict[str, int]:
    """Return XLA's options that cut a StableHLO program's scratch memory into reusable parts.

    An array larger than a part would share its memory with no other, so each has to fit.
    """
    if "select_and_scatter" in program:  # XLA adds an array of indices that the text does not show
        return {}
    largest = max((_bytes(*array) for array in set(_ARRAY.findall(program))), default=0)
    part = max(SMALLEST_PART, int(largest * _ROOM_FOR_PADDING))
    return {"xla_multiheap_size_constraint_per_heap": part} if part < LARGEST_REUSED else {}


def _bytes(shape: str, is_complex: str, bits: str) -> int:
    width = max(4, int(bits) // 8) * (2 if is_complex else 1)  # XLA widens narrow types
    return math.prod(map(int, shape[:-1].split("x"))) * width
