"""Ordering a training step so that XLA's CPU backend overwrites each weight in place.

It copies a weight first unless the new value depends on every op that reads the old one.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
from jax import Array
from jax.custom_derivatives import SymbolicZero

from cellnet.kernels.target import materialized, platform

# Gradients of up to this many elements cost little to keep until the end of a step.
LARGEST_KEPT = 1 << 14


def small_ones_last(gradients: Sequence[Array]) -> list[Array]:
    """Hold each small gradient back until all of them are done, and so every layer's."""
    small = iter(materialized([each for each in gradients if each.size <= LARGEST_KEPT]))
    return [next(small) if each.size <= LARGEST_KEPT else each for each in gradients]


def input_gradient_first(x: Array, weight: Array) -> tuple[Array, Array]:
    """Hold a large weight's gradient back until that of ``x``, which reads the weight, is done."""
    return _joint(x, weight) if platform() == "cpu" and weight.size > LARGEST_KEPT else (x, weight)


@jax.custom_jvp
def _joint(x: Array, weight: Array) -> tuple[Array, Array]:
    return x, weight


@partial(_joint.defjvp, symbolic_zeros=True)
def _joint_jvp(primals: Any, tangents: Any) -> tuple[Any, Any]:
    both = not any(isinstance(each, SymbolicZero) for each in tangents)
    return primals, materialized(tangents) if both else tangents
