"""Where a pipeline's randomness comes from: the seed, the epoch, the stage and the row."""

import hashlib
import random
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from cellnet.dataset import config

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """What one pass over a pipeline depends on.

    Attributes:
        epoch: The number of the pass.
        order: Determines the order of rows. It starts with the seed, which is negative when
            the user set none and it was drawn instead.
        noise: Determines the random transforms. It is apart from ``order`` because ``split``
            holds the order still while augmentation goes on changing.
        probe: The pass only looks at sizes or shapes.
        once: An endless ``repeat`` stops after one round.
        held: Under ``split``, what the user's samplers, filters and iterables gave the first time.
    """

    epoch: int
    order: tuple[int, ...]
    noise: tuple[int, ...]
    probe: bool = False
    once: bool = False
    held: dict[Any, Any] | None = None

    def first_time(self, place: Hashable, find: Callable[[], T]) -> T:
        """Return ``find()``; under ``split``, what it gave at this ``place`` the first time."""
        if self.held is None:
            return find()
        found: T = self.held[place] if place in self.held else self.held.setdefault(place, find())
        return found

    def round(self, number: int) -> "Run":
        """Return the run of one round of ``repeat``."""
        if number == 0:
            return self
        return replace(self, order=(*self.order, number), noise=(*self.noise, number))

    def branch(self, number: int) -> "Run":
        """Return the run of one input of ``zip`` or ``concat``, with augmentation of its own."""
        return replace(self, noise=(*self.noise, ~number))

    def shared(self) -> "Run":
        """Return a run whose order is the same in every process, whatever its seed."""
        return replace(self, order=(0, *self.order[1:]))

    def order_rng(self, stage: int) -> np.random.Generator:
        """Return the generator that orders the rows at ``stage``."""
        return np.random.default_rng(_digest("order", self.order, stage))

    def noise_key(self, stage: int) -> int:
        """Return a key that, plus a row's position, seeds that row's transforms at ``stage``."""
        return _digest("noise", self.noise, stage)


def _digest(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=16).digest())


class _Current(threading.local):
    # A key until something draws, because seeding costs more than most transforms.
    source: int | random.Random | None = None


_current = _Current()


def call_seeded(key: int, function: Callable[..., T], *args: Any) -> T:
    """Call ``function`` with ``row_rng`` seeded by ``key``."""
    outer, _current.source = _current.source, key
    try:
        return function(*args)
    finally:
        _current.source = outer


def row_rng() -> random.Random:
    """Return the random generator of the row being read or mapped.

    The built-in transforms draw from it. Your own sources and functions can too, and then
    depend only on the seed, the epoch and the row, whatever the thread and after a resume.
    """
    source = _current.source
    if source is None:
        return config.loose_rng()
    if isinstance(source, int):
        source = _current.source = random.Random(source)
    return source
