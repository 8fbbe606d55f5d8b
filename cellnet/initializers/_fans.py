"""Fans and gains: how a weight's shape and its activation set the scale of its values."""

import math
from collections.abc import Sequence

from cellnet.support.arguments import finite, one_of

MODES = ("fan_in", "fan_out", "fan_avg", "fan_geo_avg")

_LINEAR = ["linear", "sigmoid"] + [f"conv{t}{n}d" for t in ("", "_transpose") for n in (1, 2, 3)]
_GAINS = dict.fromkeys(_LINEAR, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_NONLINEARITIES = (*_GAINS, "leaky_relu")


def fans(shape: Sequence[int]) -> tuple[int, int]:
    """Return ``(fan_in, fan_out)`` of a weight of shape ``(out, in, *kernel)``.

    They are ``in * prod(kernel)`` and ``out * prod(kernel)``.
    """
    if len(shape) < 2:
        raise ValueError(
            f"Fans need a shape (out, in, ...) of at least 2 dimensions, got {tuple(shape)}. "
            "For a bias, use an initializer with a fixed scale, such as Uniform or Zero."
        )
    kernel = math.prod(shape[2:])
    return shape[1] * kernel, shape[0] * kernel


def fan(shape: Sequence[int], mode: str) -> float:
    """Return the fan that one of ``MODES`` names."""
    fan_in, fan_out = fans(shape)
    if mode == "fan_in":
        return fan_in
    if mode == "fan_out":
        return fan_out
    if mode == "fan_avg":
        return (fan_in + fan_out) / 2
    one_of("fan", "mode", mode, MODES)
    return math.sqrt(fan_in * fan_out)


def gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on a weight's standard deviation that makes up for an activation.

    Args:
        nonlinearity: ``"linear"``, ``"sigmoid"`` and the convolutions (``"conv2d"``) give 1,
            ``"tanh"`` 5/3, ``"relu"`` ``sqrt(2)``, ``"selu"`` 3/4 and ``"leaky_relu"``
            ``sqrt(2 / (1 + param**2))``.
        param: The negative slope of ``"leaky_relu"``, 0.01 by default.
    """
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else finite("gain", "the negative slope", param)
        return math.sqrt(2 / (1 + slope * slope))
    return _GAINS[one_of("gain", "nonlinearity", nonlinearity, _NONLINEARITIES)]
