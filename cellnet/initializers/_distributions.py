"""The distributions. Each public function returns a sampler for ``fill_blocks``."""

from __future__ import annotations

import math
from functools import cache, lru_cache, partial

import numpy as np

from cellnet.core.dtypes import DType, is_float
from cellnet.initializers._blocks import Array, Sampler, drawing_dtype

DISTRIBUTIONS = ("uniform", "truncated_normal", "untruncated_normal")

# The standard deviation of a standard normal cut at -2 and 2.
_STD_AFTER_CUT = math.sqrt(1 - 4 * math.exp(-2) / math.sqrt(math.tau) / math.erf(math.sqrt(2)))
# Box-Muller on 64 random bits reaches 9.4 standard deviations at most.
_FARTHEST_NORMAL = 10.0
# Below this share of accepted draws, inverting the CDF is quicker than drawing again.
_LEAST_ACCEPTED = 0.25


def with_std(distribution: str, std: float, dtype: DType) -> Sampler:
    """One of ``DISTRIBUTIONS``, centred on zero, whose values have standard deviation ``std``."""
    if distribution == "uniform":
        return uniform(math.sqrt(3) * std, dtype)
    if distribution == "truncated_normal":
        sigma = std / _STD_AFTER_CUT
        return truncated_normal(0.0, sigma, -2 * sigma, 2 * sigma, dtype)
    return normal(0.0, std)


@lru_cache(maxsize=256)
def uniform(bound: float, dtype: DType) -> Sampler:
    """``U(-bound, bound)``; rounding to ``dtype`` never leaves that range."""
    low, high = _representable(-bound, bound, dtype)
    if dtype == drawing_dtype(dtype):
        return partial(_sample_uniform, high)
    return partial(_sample_clipped, partial(_sample_uniform, bound), low, high)


def normal(mean: float, std: float) -> Sampler:
    """``N(mean, std**2)``."""
    return partial(_sample_normal, mean, std)


@lru_cache(maxsize=256)
def truncated_normal(mean: float, std: float, low: float, high: float, dtype: DType) -> Sampler:
    """``N(mean, std**2)`` given that it lies in ``[low, high]``, also after rounding."""
    reach = _FARTHEST_NORMAL * std
    sample: Sampler
    if std == 0 or (low <= mean - reach and mean + reach <= high):
        sample = normal(mean, std)
    else:
        a, b = (low - mean) / std, (high - mean) / std
        accepted = (math.erf(b / math.sqrt(2)) - math.erf(a / math.sqrt(2))) / 2
        if accepted >= _LEAST_ACCEPTED:
            a, b = max(a, -_FARTHEST_NORMAL), min(b, _FARTHEST_NORMAL)
            sample = partial(_sample_by_rejection, mean, std, a, b, accepted)
        else:
            sample = partial(_sample_by_inversion, mean, std, a, b)
    return partial(_sample_clipped, sample, *_representable(low, high, dtype))


def _representable(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """Move both ends inwards to the nearest values that ``dtype`` holds."""
    if dtype.kind in "iu":
        return float(np.ceil(low)), float(np.floor(high))
    if not is_float(dtype):
        return low, high
    with np.errstate(over="ignore"):
        ends = np.array([low, high]).astype(dtype)
        inner = np.nextafter(ends, np.array([np.inf, -np.inf]).astype(dtype))
    return (
        float(ends[0] if float(ends[0]) >= low else inner[0]),
        float(ends[1] if float(ends[1]) <= high else inner[1]),
    )


def _random_integers(out: Array, bits: np.random.BitGenerator) -> Array:
    """One signed integer for each element of ``out``, of the same width."""
    if out.itemsize == 8:
        return bits.random_raw(out.size).view(np.int64)
    return bits.random_raw((out.size + 1) // 2).view(np.int32)[: out.size]


def _unit(out: Array) -> float:
    """The factor that takes ``_random_integers`` to ``[-1, 1]``."""
    return 2.0**-63 if out.itemsize == 8 else 2.0**-31


def _sample_uniform(bound: float, out: Array, bits: np.random.BitGenerator) -> None:
    out[:] = _random_integers(out, bits)
    if bound > 1e-28:
        out *= bound * _unit(out)
    else:  # The product of the two factors would underflow.
        out *= _unit(out)
        out *= bound


def _sample_normal(mean: float, std: float, out: Array, bits: np.random.BitGenerator) -> None:
    """Box-Muller, in place: each step is vectorised, unlike NumPy's own ziggurat."""
    if out.size % 2:
        even = np.empty(out.size + 1, out.dtype)
        _sample_normal(mean, std, even, bits)
        out[:] = even[1:]
        return
    radius, sine = out[: out.size // 2], out[out.size // 2 :]
    integers = _random_integers(radius, bits)
    integers |= 1  # Keeps the logarithm finite.
    radius[:] = integers
    radius *= _unit(out)
    np.log(np.abs(radius, radius), radius)
    radius *= -2.0
    np.sqrt(radius, radius)
    radius *= std
    cosine = integers.view(out.dtype)
    _sample_directions(cosine, sine, bits)
    sine *= radius
    radius *= cosine
    if mean:
        out += mean


def _sample_directions(cosine: Array, sine: Array, bits: np.random.BitGenerator) -> None:
    """Points on the unit circle. In float32, looking them up costs half of computing them."""
    if sine.itemsize == 8:
        _sample_uniform(math.pi, sine, bits)
        np.cos(sine, cosine)
        np.sin(sine, sine)
    else:
        steps = bits.random_raw((sine.size + 3) // 4).view(np.uint16)[: sine.size].astype(np.intp)
        cosines, sines = _circle()
        cosines.take(steps, None, cosine, "wrap")  # The default mode would buffer the output.
        sines.take(steps, None, sine, "wrap")


@cache
def _circle() -> tuple[Array, Array]:
    """The cosines and sines of ``2**16`` evenly spaced angles, as two views of one wave."""
    quarter = 1 << 14
    wave = np.sin((np.arange(5 * quarter) + 0.5) * (math.pi / 2 / quarter)).astype(np.float32)
    return wave[quarter:], wave[:-quarter]


def _sample_by_rejection(
    mean: float,
    std: float,
    a: float,
    b: float,
    accepted: float,
    out: Array,
    bits: np.random.BitGenerator,
) -> None:
    """Draw standard normals, and replace those outside ``[a, b]``."""
    _sample_normal(0.0, 1.0, out, bits)
    holes = ((out < a) | (out > b)).nonzero()[0]
    while holes.size:
        spare = np.empty(2 * int(0.55 * holes.size / accepted + 8), out.dtype)
        _sample_normal(0.0, 1.0, spare, bits)
        spare = spare[(spare >= a) & (spare <= b)][: holes.size]
        out[holes[: spare.size]] = spare
        holes = holes[spare.size :]
    out *= std
    if mean:
        out += mean


def _sample_by_inversion(
    mean: float, std: float, a: float, b: float, out: Array, bits: np.random.BitGenerator
) -> None:
    """Invert the CDF in logarithms and in the left tail, where it keeps its precision."""
    from scipy.special import log_ndtr, ndtri_exp  # type: ignore[import-untyped]

    if a + b > 0:
        a, b, std = -b, -a, -std
    share = ((bits.random_raw(out.size) >> 12) + 0.5) * 2.0**-52
    log_cdf = np.logaddexp(log_ndtr(a) + np.log1p(-share), log_ndtr(b) + np.log(share))
    out[:] = mean + std * ndtri_exp(log_cdf)


def _sample_clipped(
    sample: Sampler, low: float, high: float, out: Array, bits: np.random.BitGenerator
) -> None:
    sample(out, bits)
    out.clip(low, high, out)
