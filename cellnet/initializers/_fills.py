"""Each way of filling an array, written once for both dialects.

A function here checks a shape and returns a ``Fill`` for it. The fill holds everything that decides
the values, so it can run at any later time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from cellnet.core.dtypes import DType
from cellnet.initializers import _distributions
from cellnet.initializers._blocks import Array, Draws, Sampler, fill_blocks
from cellnet.initializers._fans import fan
from cellnet.initializers._seeds import Rng, Seed, take_seed
from cellnet.initializers._shapes import Shape, require_shape

Fill: TypeAlias = Callable[[Array], None]


def constant(value: Any, shape: Shape, dtype: DType) -> Fill:
    """A number, or a copy of an array that broadcasts to ``shape``."""
    try:
        if dtype.kind in "iu":
            _check_fits_integer(np.ravel(value), dtype)
        values = np.array(value, dtype)
    except (OverflowError, TypeError):
        raise ValueError(f"The constant {value!r} does not fit {dtype}.") from None
    if values.ndim:
        while values.ndim > len(shape) and len(values) == 1:
            values = values[0, ...]
        pairs = zip(values.shape[::-1], shape[::-1], strict=False)
        if values.ndim > len(shape) or any(size not in (1, needed) for size, needed in pairs):
            raise ValueError(
                f"A constant of shape {np.shape(value)} does not broadcast to {shape}."
            )
    return _Constant(values)


def _check_fits_integer(values: Array, dtype: DType) -> None:
    limits = np.iinfo(dtype)
    if values.size:
        least, most = values.min(keepdims=True).item(), values.max(keepdims=True).item()
        if not (limits.min - 1 < least and most < limits.max + 1):
            raise OverflowError


@dataclass(slots=True)
class _Constant:
    values: Array

    def __call__(self, array: Array) -> None:
        array[...] = self.values

    def rows(self, shape: Shape, dtype: DType, rows: range) -> Array:
        """Return these rows of an array of ``shape``, which is what a mesh asks for."""
        return np.broadcast_to(self.values, shape)[rows.start : rows.stop].astype(dtype, "C")


def random(sampler: Sampler, rng: "Rng | None") -> Fill:
    """Independent draws from one distribution."""
    return Draws(sampler, take_seed(rng))


def fan_scaled(
    gain: float, mode: str, distribution: str, shape: Shape, dtype: DType, rng: "Rng | None"
) -> Fill:
    """Independent draws with standard deviation ``gain / sqrt(fan)``."""
    std = gain / math.sqrt(max(1, fan(shape, mode)))
    return random(_distributions.with_std(distribution, std, dtype), rng)


def eye(scale: float) -> Fill:
    """``scale`` on a matrix's diagonal."""
    return partial(_fill_eye, scale)


def _fill_eye(scale: float, array: Array) -> None:
    array[...] = 0
    np.fill_diagonal(array, scale)


def orthogonal(scale: float, rng: "Rng | None") -> Fill:
    """``scale`` times a uniformly random matrix with orthonormal rows or columns."""
    return partial(_fill_orthogonal, scale, take_seed(rng))


def _fill_orthogonal(scale: float, seed: Seed, array: Array) -> None:
    """Multiply random Householder reflections together (Stewart's method).

    The vectors that the QR decomposition of a normal matrix reflects are themselves independent
    normal vectors. Drawing them directly gives the same distribution for half of the work.
    """
    from scipy.linalg.lapack import dorgqr  # type: ignore[import-untyped]

    if not array.size:
        return
    rows = len(array) if array.ndim else 1
    columns = array.size // rows
    draws = np.empty(sorted((rows, columns)), np.float32)
    fill_blocks(_distributions.normal(0.0, 1.0), seed, draws)
    vectors = np.triu(draws).astype(np.float64)
    heads = vectors.diagonal().copy()
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    norms = np.copysign(np.maximum(norms, 1e-300), heads)
    vectors /= (heads + norms)[:, None]
    q = dorgqr(vectors.T, 1 + heads / norms, lwork=64 * len(vectors), overwrite_a=True)[0]
    q *= -scale * np.sign(norms)
    array[...] = (q if rows > columns else q.T).reshape(array.shape)


def delta_orthogonal(scale: float, rng: "Rng | None") -> Fill:
    """An orthogonal matrix at a kernel's central tap, and zero at the others."""
    return partial(_fill_central_tap, orthogonal(scale, rng))


def _fill_central_tap(fill: Fill, array: Array) -> None:
    array[...] = 0
    if array.size:
        fill(array[:, :, *((size - 1) // 2 for size in array.shape[2:])])


def sparse(owner: object, sparsity: float, std: float, shape: Shape, rng: "Rng | None") -> Fill:
    """Normal draws, with ``ceil(sparsity * rows)`` zeros in each column."""
    require_shape(owner, shape, len(shape) == 2, "a matrix")
    return partial(_fill_sparse, math.ceil(sparsity * shape[0]), std, take_seed(rng))


def _fill_sparse(zeros: int, std: float, seed: Seed, array: Array) -> None:
    fill_blocks(_distributions.normal(0.0, std), seed, array)
    is_zero = np.broadcast_to(np.arange(len(array)) < zeros, array.shape[::-1]).copy()
    np.random.default_rng(seed).permuted(is_zero, axis=1, out=is_zero)
    np.putmask(array, is_zero.T, array.dtype.type(0))


def dirac(groups: int) -> Fill:
    """One at the central tap of each group's channel diagonal."""
    return partial(_fill_dirac, groups)


def _fill_dirac(groups: int, array: Array) -> None:
    array[...] = 0
    if array.size:
        for group in np.split(array[:, :, *(size // 2 for size in array.shape[2:])], groups):
            np.fill_diagonal(group, 1)


def linear_filter(normalize: bool) -> Fill:
    """A linear interpolation kernel for each channel, summing to one if ``normalize``."""
    return partial(_fill_linear_filter, normalize)


def _fill_linear_filter(normalize: bool, array: Array) -> None:
    tents = [1 - abs(np.arange(k) - (k - 1) / 2) / ((k + 1) // 2) for k in array.shape[2:]]
    kernel = reduce(np.multiply.outer, tents)
    channels = np.arange(len(array))
    array[...] = 0
    array[channels, channels % array.shape[1]] = kernel / kernel.sum() if normalize else kernel
