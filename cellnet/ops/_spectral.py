"""Fourier transforms.

`norm` says which direction divides by the length: `"backward"` (the default), `"forward"`, or
`"ortho"` for both by its root.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import widened
from cellnet.ops._operands import check_shape, require_input
from cellnet.ops._promotion import floating
from cellnet.support.arguments import one_of, positive_int

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
    "stft",
]

Sizes = Sequence[int] | None


def _along_one(transform: Callable[..., jax.Array], summary: str) -> Callable[..., Tensor]:
    def function(
        input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None
    ) -> jax.Array:
        return transform(widened(floating(input)), n, dim, norm)

    return _named(function, transform, f"{summary} along `dim`, cut or padded to `n`.")


def _along_several(
    transform: Callable[..., jax.Array], summary: str, axes: Sizes = None
) -> Callable[..., Tensor]:
    def function(
        input: Operand, s: Sizes = None, dim: Sizes = axes, norm: str | None = None
    ) -> jax.Array:
        return transform(widened(floating(input)), s, dim, norm)

    return _named(function, transform, f"{summary} over the axes `dim`, cut or padded to `s`.")


def _named(function: Callable[..., jax.Array], like: Any, doc: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = like.__name__
    function.__doc__ = doc
    return op(function)


def _hermitian(name: str, inverse: bool) -> Callable[..., jax.Array]:
    """Make a transform of Hermitian signals: the conjugate of the opposite one of real signals."""

    def transform(x: jax.Array, s: Sizes, axes: Sizes, norm: str | None) -> jax.Array:
        norm = {None: "forward", "backward": "forward", "forward": "backward"}.get(norm, norm)
        if inverse:
            return jnp.fft.rfftn(x, s, axes, norm).conj()
        return jnp.fft.irfftn(x.conj(), s, axes, norm)

    transform.__name__ = name
    return transform


_FORWARD = "The Fourier transform"
_INVERSE = "The inverse Fourier transform"
_HALF = "The non-negative frequencies of a real signal"
_REAL = "The real signal with these non-negative frequencies"

fft = _along_one(jnp.fft.fft, _FORWARD)
fft2 = _along_several(jnp.fft.fft2, _FORWARD, (-2, -1))
fftn = _along_several(jnp.fft.fftn, _FORWARD)
ifft = _along_one(jnp.fft.ifft, _INVERSE)
ifft2 = _along_several(jnp.fft.ifft2, _INVERSE, (-2, -1))
ifftn = _along_several(jnp.fft.ifftn, _INVERSE)
rfft = _along_one(jnp.fft.rfft, _HALF)
rfft2 = _along_several(jnp.fft.rfft2, _HALF, (-2, -1))
rfftn = _along_several(jnp.fft.rfftn, _HALF)
irfft = _along_one(jnp.fft.irfft, _REAL)
irfft2 = _along_several(jnp.fft.irfft2, _REAL, (-2, -1))
irfftn = _along_several(jnp.fft.irfftn, _REAL)
hfft = _along_one(jnp.fft.hfft, "The real spectrum of half of a Hermitian signal")
ihfft = _along_one(jnp.fft.ihfft, "The inverse of `hfft`")
hfft2 = _along_several(_hermitian("hfft2", False), "`hfft`", (-2, -1))
hfftn = _along_several(_hermitian("hfftn", False), "`hfft`")
ihfft2 = _along_several(_hermitian("ihfft2", True), "`ihfft`", (-2, -1))
ihfftn = _along_several(_hermitian("ihfftn", True), "`ihfft`")


@op
def stft(
    x: Operand,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Operand | None = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> jax.Array:
    """Map `([batch,] time)` to the Fourier transforms of its frames, `([batch,] bins, frames)`.

    Args:
        x: The signals.
        n_fft: A frame's length.
        hop_length: The step between frames, by default `n_fft // 4`.
        win_length: The window's length, by default `n_fft`. It lies in the middle of a frame.
        window: What a frame is multiplied by, by default ones.
        center: Pad both ends by half a frame.
        pad_mode: With `"REFLECT"`, `"SYMMETRIC"` or `"CONSTANT"`.
        normalized: Divide by the root of `n_fft`.
        onesided: Keep only the non-negative frequencies. That is the default for real input.
        return_complex: Without it, a last axis holds the two parts; the default for real input.
    """
    hop = positive_int("ops.stft", "hop_length", n_fft // 4 if hop_length is None else hop_length)
    length = n_fft if win_length is None else win_length
    mode = one_of("ops.stft", "pad_mode", pad_mode.upper(), ("REFLECT", "SYMMETRIC", "CONSTANT"))
    require_input(x, x.ndim in (1, 2), "([batch,] time)")
    x = widened(floating(x))
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2 * center,) * 2], mode.lower())
    if not 0 < length <= n_fft <= x.shape[-1]:
        raise ValueError(f"needs 0 < win_length <= n_fft <= {x.shape[-1]}, got {length}, {n_fft}.")
    window = jnp.ones(length, x.dtype) if window is None else window
    check_shape("window", window, length)
    starts = jnp.arange(0, x.shape[-1] - n_fft + 1, hop, np.int32)
    frames = x[..., starts[:, None] + np.arange(n_fft, dtype=np.int32)]
    frames *= jnp.pad(window, ((n_fft - length) // 2, (n_fft - length + 1) // 2))
    is_complex = jnp.iscomplexobj(frames)
    transform = jnp.fft.rfft if (not is_complex if onesided is None else onesided) else jnp.fft.fft
    y = transform(frames, norm="ortho" if normalized else None).mT
    as_complex = is_complex if return_complex is None else return_complex
    return y if as_complex else jnp.stack([y.real, y.imag], -1)


@op
def fftshift(input: Operand, dim: int | Sizes = None) -> jax.Array:
    """Move the zero frequency to the middle of the axes `dim`, by default of all."""
    return jnp.fft.fftshift(input, dim)


@op
def ifftshift(input: Operand, dim: int | Sizes = None) -> jax.Array:
    """Undo `fftshift`."""
    return jnp.fft.ifftshift(input, dim)


def _from_host(values: np.ndarray, dtype: DTypeLike) -> Tensor:
    return Tensor(values, dtypes.float32 if dtype is None else dtype)


def fftfreq(n: int, d: float = 1.0, dtype: DTypeLike = None) -> Tensor:
    """Return the frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _from_host(np.fft.fftfreq(positive_int("ops.fftfreq", "n", n), d), dtype)


def rfftfreq(n: int, d: float = 1.0, dtype: DTypeLike = None) -> Tensor:
    """Return the frequency of each result of `rfft`; see `fftfreq`."""
    return _from_host(np.fft.rfftfreq(positive_int("ops.rfftfreq", "n", n), d), dtype)
