"""Derivatives of higher order along a curve through a function's inputs."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.plan import Arrays
from cellnet.core.tensor import Tensor
from cellnet.core.trees import leaves_of
from cellnet.ops._conversion import cast
from cellnet.ops._joining import stack
from cellnet.support.arguments import function, positive_int
from cellnet.tracing.trace import specs_of, try_trace
from cellnet.transforms.staging import State, Step, filled, run_staged

_MAX_ORDER = 8  # each at least doubles the program

Tensors = Tensor | Sequence[Tensor]


def jet(fn: Callable[..., Any], primals: Tensors, series: Tensors) -> tuple[Any, Any]:
    """Return `fn(*primals)` and its first `n` derivatives, stacked, along a curve.

    Args:
        fn: Returns a Tensor, or a tuple of them.
        primals: An input, or a tuple of them, at which the curve starts. Integers become float32.
        series: Each input's first `n` derivatives, as `(n, *shape)`, for `n` up to 8.
    """
    points, slopes = _floats("jet", primals), _floats("jet", series)
    shapes = [each.shape for each in slopes]
    if not shapes[0] or shapes != [(shapes[0][0], *each.shape) for each in points]:
        raise ValueError(
            f"ops.jet: needs series of shape (n, *shape) for the shapes"
            f" {[each.shape for each in points]}, got {shapes}."
        )
    value, *derivatives = _along("jet", fn, points, slopes, shapes[0][0])
    if isinstance(value, Tensor):
        return value, stack(derivatives)
    return value, tuple(map(stack, zip(*derivatives, strict=True)))


def derivative(fn: Callable[..., Any], primals: Tensors, order: int) -> tuple[Any, Any]:
    """Return `fn(*primals)`, and its derivative of `order` (at most 8) as all inputs rise alike."""
    points = _floats("derivative", primals)
    value, *derivatives = _along("derivative", fn, points, [], order)
    return value, derivatives[-1]


def _floats(name: str, given: Tensors) -> list[Tensor]:
    tensors: list[Any] = list(given) if isinstance(given, tuple | list) else [given]
    if not tensors or not all(isinstance(each, Tensor) for each in tensors):
        raise TypeError(f"ops.{name}: needs a Tensor or a tuple of them, got {given!r:.60}.")
    return [cast(x, x.dtype if x.dtype in dtypes.DIFFERENTIABLE else "float32") for x in tensors]


def _along(
    name: str, fn: Callable[..., Any], points: list[Tensor], slopes: list[Tensor], order: int
) -> list[Any]:
    """Return the derivatives of order 0 to `order`. Without `slopes`, inputs rise at rate 1."""
    function(f"ops.{name}", "fn", fn)
    if positive_int(f"ops.{name}", "the order", order) > _MAX_ORDER:
        raise ValueError(f"ops.{name}: the order can be at most {_MAX_ORDER}, got {order}.")
    body = try_trace(fn, specs_of(tuple(points)))
    results = None
    if body is not None and not body.edited and not body.written:
        results = run_staged(_series, (body,), points + slopes, len(points), order)
    if body is None or results is None:
        raise ValueError(
            f"ops.{name}: fn must neither read tensors' values nor change anything. Nest `grad`"
            " for such a function."
        )
    count = len(leaves_of(body.result))
    if sum(each.dtype in dtypes.DIFFERENTIABLE for each in results) != count * (order + 1):
        raise TypeError(f"ops.{name}: fn must return Tensors of floats, got {body.result}.")
    return [filled(body.result, results[n * count :]) for n in range(order + 1)]


def _series(
    steps: Sequence[Step], before: State, arrays: Arrays, count: int, order: int
) -> tuple[State, Arrays]:
    points, slopes = arrays[:count], arrays[count:] or [jnp.ones(1, jnp.int8)] * count

    def nth(n: int, time: jax.Array) -> tuple[Arrays, tuple[State, Arrays]]:
        """Return the derivative of order `n`, and then the state and all lower ones."""
        if not n:
            after, results = steps[0](before, list(map(partial(_curve, time), points, slopes)))
            return results, (after, [])
        below, results, (after, lower) = jax.jvp(
            partial(nth, n - 1), (time,), (jnp.ones_like(time),), has_aux=True
        )
        return results, (after, [*lower, *below])

    highest, (after, lower) = nth(order, jnp.zeros((), points[0].dtype))
    return after, [*lower, *highest]


def _curve(time: jax.Array, point: jax.Array, slopes: Any) -> jax.Array:
    """Sum the Taylor series `point + slopes[0] * time + slopes[1] * time ** 2 / 2 + ...`."""
    terms = (slope * time**n / math.factorial(n) for n, slope in enumerate(slopes, 1))
    return jnp.asarray(sum(terms, point), point.dtype)
