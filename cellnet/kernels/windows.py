"""Sliding windows over ``(batch, *space, channels)``, and three ways to lay out what they see."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cellnet.kernels.target import materialized

Sizes = Sequence[int]
Padding = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Window:
    """A window's geometry, with one entry per spatial axis. Negative padding crops."""

    shape: Sizes
    stride: Sizes
    padding: Padding
    dilation: Sizes

    @property
    def size(self) -> int:
        """How many places, or taps, the window has."""
        return math.prod(self.shape)

    @property
    def spans(self) -> list[int]:
        """How far the window reaches along each axis."""
        return [(n - 1) * gap + 1 for n, gap in zip(self.shape, self.dilation, strict=True)]

    @property
    def is_tiling(self) -> bool:
        """Whether neighbouring windows meet with no gap and no overlap."""
        return list(self.shape) == list(self.stride) == self.spans

    def offsets(self) -> np.ndarray:
        """List how far each place is from the first, in row-major order, as ``(size, axes)``."""
        return np.multiply(list(np.ndindex(*self.shape)), self.dilation)

    def along(self, axes: Container[int]) -> "Window":
        """Return the window that slides along ``axes`` only, and leaves the others as they are."""
        geometry = zip(self.shape, self.stride, self.padding, self.dilation, strict=True)
        kept = (entry if axis in axes else (1, 1, (0, 0), 1) for axis, entry in enumerate(geometry))
        return Window(*zip(*kept, strict=True))

    def counts(self, space: Sizes) -> list[int]:
        """Return how many windows fit along each axis."""
        axes = zip(space, self.padding, self.spans, self.stride, strict=True)
        return [max(0, (n + sum(pads) - span) // step + 1) for n, pads, span, step in axes]

    def padded(self, x: Array, fill: float = 0) -> Array:
        """Pad ``x``, and crop what lies beyond the last window."""
        space = x.shape[1:-1]
        axes = zip(space, self.counts(space), self.padding, self.spans, self.stride, strict=True)
        pads = [
            (low, (count - 1) * step + span - n - low, 0) for n, count, (low, _), span, step in axes
        ]
        if not np.any(pads):
            return x
        return lax.pad(x, np.array(fill, x.dtype), [(0, 0, 0), *pads, (0, 0, 0)])

    def taps(self, x: Array, fill: float = 0) -> list[Array]:
        """List what each place sees, in row-major order, as ``(batch, *counts, channels)``.

        XLA fuses these slices into the loop that consumes them.
        """
        reach = np.subtract(self.counts(x.shape[1:-1]), 1) * self.stride + 1
        x = self.padded(x, fill)
        x = materialized(x) if self.size > 1 else x
        return [
            lax.slice(
                x,
                (0, *start.tolist(), 0),
                (x.shape[0], *(start + reach).tolist(), x.shape[-1]),
                (1, *self.stride, 1),
            )
            for start in self.offsets()
        ]

    def tiles(self, x: Array) -> Array:
        """Reshape to ``(batch, *counts, size, channels)``, for a window that `is_tiling`."""
        counts = self.counts(x.shape[1:-1])
        split = [n for pair in zip(counts, self.shape, strict=True) for n in pair]
        x = self.padded(x).reshape(x.shape[0], *split, x.shape[-1])
        x = x.transpose(0, *range(1, x.ndim - 1, 2), *range(2, x.ndim - 1, 2), x.ndim - 1)
        return x.reshape(x.shape[0], *counts, self.size, x.shape[-1])

    def patches(self, x: Array) -> Array:
        """Copy to ``(batch, *counts, size * channels)``, for a window without dilation."""
        batch, *space, channels = x.shape
        grid = (batch, *self.counts(space))
        # With channels merged into the last spatial axis, each row of a window is one copy.
        x = self.padded(x)
        x = x.reshape(*x.shape[:-2], -1)
        steps = (1, *self.stride[:-1], self.stride[-1] * channels)
        corners = jnp.stack(
            [lax.broadcasted_iota(jnp.int32, grid, axis) * step for axis, step in enumerate(steps)],
            -1,
        )
        numbers = lax.GatherDimensionNumbers(tuple(range(1, x.ndim)), (0,), tuple(range(x.ndim)))
        sizes = (1, *self.shape[:-1], self.shape[-1] * channels)
        rows = lax.gather(
            materialized(x), corners.reshape(-1, x.ndim), numbers, sizes, mode="promise_in_bounds"
        )
        return rows.reshape(*grid, self.size * channels)
