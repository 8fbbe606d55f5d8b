"""Fourier transforms and windows as class-style operators."""

from typing import Any, Literal

from cellnet.compat.operators.declaring import Count, IntList, Operator
from cellnet.core import dtypes
from cellnet.core.dispatch import Operand
from cellnet.core.dtypes import DType
from cellnet.core.tensor import Tensor
from cellnet.ops import _spectral, _tapers

__all__ = ["STFT", "BartlettWindow", "BlackmanWindow", "FFTWithSize", "HammingWindow"]


class FFTWithSize(Operator):
    """`ops.fftn` over the last `signal_ndim` axes, or its inverse or real form."""

    signal_ndim: Count
    inverse: bool
    real: bool
    norm: Literal["backward", "forward", "ortho"] = "backward"
    onesided: bool = True
    signal_sizes: IntList = ()

    def __call__(self, x: Operand) -> Tensor:
        options = self.signal_sizes or None, tuple(range(-self.signal_ndim, 0)), self.norm
        if self.real and self.onesided:
            return (_spectral.irfftn if self.inverse else _spectral.rfftn)(x, *options)
        y = (_spectral.ifftn if self.inverse else _spectral.fftn)(x, *options)
        return y.real() if self.real and self.inverse else y


class STFT(Operator):
    """`ops.stft` with no padding."""

    n_fft: Count
    hop_length: Count
    win_length: Count
    normalized: bool
    onesided: bool
    return_complex: bool

    def __call__(self, x: Operand, window: Operand) -> Tensor:
        settings = {name: getattr(self, name) for name in self._settings}
        return _spectral.stft(x, window=window, center=False, **settings)


class BartlettWindow(Operator):
    """`ops.bartlett_window`."""

    periodic: bool = True
    dtype: DType = dtypes.float32

    def __call__(self, window_length: Any) -> Tensor:
        return _tapers.bartlett_window(int(window_length), self.periodic, dtype=self.dtype)


class BlackmanWindow(BartlettWindow):
    """`ops.blackman_window`."""

    def __call__(self, window_length: Any) -> Tensor:
        return _tapers.blackman_window(int(window_length), self.periodic, dtype=self.dtype)


class HammingWindow(Operator):
    """`ops.hamming_window`."""

    periodic: bool = True
    alpha: float = 0.54
    beta: float = 0.46
    dtype: DType = dtypes.float32

    def __call__(self, length: Any) -> Tensor:
        shape = self.periodic, self.alpha, self.beta
        return _tapers.hamming_window(int(length), *shape, dtype=self.dtype)
