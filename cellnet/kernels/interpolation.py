"""The weights of linear and cubic interpolation, for JAX and NumPy arrays alike."""

from typing import Any


def neighbours(start: Any, part: Any, count: int, a: float = -0.75) -> list[tuple[Any, Any]]:
    """List the places around `start + part`, with linear weights or Keys' cubic ones for `a`."""
    if count == 2:
        return [(start, 1 - part), (start + 1, part)]
    rest = 1 - part
    near = [((a + 2) * t - (a + 3)) * t * t + 1 for t in (part, rest)]
    weights = a * part * rest * rest, *near, a * rest * part * part
    return [(start + offset, weight) for offset, weight in enumerate(weights, -1)]
