"""The windows that taper a signal's frames before a Fourier transform."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cellnet.core import dtypes
from cellnet.core.dispatch import as_option
from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.support.arguments import flag, integer

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


def _window(
    name: str, symmetric: Callable[[int], Any], length: Any, periodic: bool, dtype: DTypeLike
) -> Tensor:
    """A periodic window is the symmetric one of one more point, without its last."""
    length = integer(name, "window_length", as_option(length), 0)
    longer = flag(name, "periodic", periodic) and length > 1
    return Tensor(symmetric(length + longer)[:length], dtypes.float32 if dtype is None else dtype)


def hann_window(window_length: int, periodic: bool = True, *, dtype: DTypeLike = None) -> Tensor:
    """Return `(1 - cos(2 * pi * n / N)) / 2`. `N` is the length, less one unless `periodic`.

    As in MindSpore, this and `kaiser_window` are float64 by default, and the others float32.
    """
    dtype = dtypes.float64 if dtype is None else dtype
    return _window("ops.hann_window", np.hanning, window_length, periodic, dtype)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike = None,
) -> Tensor:
    """Return `alpha - beta * cos(2 * pi * n / N)`; see `hann_window`."""

    def symmetric(size: int) -> Any:
        return alpha + beta * (2 * np.hanning(size) - 1) if size > 1 else np.ones(size)

    return _window("ops.hamming_window", symmetric, window_length, periodic, dtype)


def bartlett_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike = None
) -> Tensor:
    """Return the triangle `1 - abs(2 * n / N - 1)`; see `hann_window`."""
    return _window("ops.bartlett_window", np.bartlett, window_length, periodic, dtype)


def blackman_window(
    window_length: int, periodic: bool = True, *, dtype: DTypeLike = None
) -> Tensor:
    """Return `0.42 - 0.5 * cos(2 * pi * n / N) + 0.08 * cos(4 * pi * n / N)`; see `hann_window`."""
    return _window("ops.blackman_window", np.blackman, window_length, periodic, dtype)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: DTypeLike = None
) -> Tensor:
    """Return `i0(beta * sqrt(1 - (2 * n / N - 1) ** 2)) / i0(beta)`; see `hann_window`."""
    dtype = dtypes.float64 if dtype is None else dtype
    return _window(
        "ops.kaiser_window", lambda n: np.kaiser(n, beta), window_length, periodic, dtype
    )
