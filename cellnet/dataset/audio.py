"""Spectrograms of sound. Use them in ``Dataset.map``, or call them on an array.

Results are float64 for float64 input, and otherwise float32.
"""

import enum
import math
import warnings
from typing import Any

import numpy as np

from cellnet.dataset._rows import Array
from cellnet.dataset.transforms import BatchTransform
from cellnet.dataset.vision._geometry import Border as BorderType
from cellnet.support.arguments import integer, non_negative, positive, positive_int

__all__ = [
    "AmplitudeToDB",
    "BorderType",
    "MelScale",
    "MelType",
    "NormType",
    "ScaleType",
    "Spectrogram",
    "WindowType",
]


class WindowType(enum.StrEnum):
    """The periodic windows. Kaiser's has a beta of 12."""

    BARTLETT = "bartlett"
    BLACKMAN = "blackman"
    HAMMING = "hamming"
    HANN = "hann"
    KAISER = "kaiser"


class MelType(enum.StrEnum):
    """HTK's mel is ``2595 * log10(1 + hertz / 700)``; Slaney's is linear below 1000 Hz."""

    HTK = "htk"
    SLANEY = "slaney"


class NormType(enum.StrEnum):
    """Whether each mel filter has an area of 1 (``SLANEY``) or a height of 1."""

    SLANEY = "slaney"
    NONE = "none"


class ScaleType(enum.StrEnum):
    """Whether values are powers, or the magnitudes that are their roots."""

    POWER = "power"
    MAGNITUDE = "magnitude"


def _floats(owner: object, batch: Array, *axes: str) -> Array:
    if batch.ndim <= len(axes) or batch.dtype.kind not in "iuf":
        raise ValueError(
            f"{type(owner).__name__}: needs real numbers of shape (..., {', '.join(axes)}), got "
            f"{batch.dtype} of shape {batch.shape[1:]}."
        )
    return batch if batch.dtype == np.float64 else batch.astype(np.float32, copy=False)


class Spectrogram(BatchTransform):
    """Turn ``(..., time)`` into ``abs(fft(window * frame)) ** power``, ``(..., frequency, frame)``.

    Args:
        n_fft: The length of a frame.
        win_length: The length of the window in its middle; ``n_fft`` by default.
        hop_length: The step between frames; half the window by default.
        pad: How many zeros to add at each end.
        window: The window's shape.
        power: The exponent. With 0, a last axis holds the real and imaginary parts.
        normalized: Scale the window to a norm of 1.
        center: Add half a frame at each end, so that frame ``t`` is around ``t * hop_length``.
        pad_mode: What those halves hold.
        onesided: Keep only the ``n_fft // 2 + 1`` frequencies that are not mirror images.
    """

    def __init__(
        self,
        n_fft: int = 400,
        win_length: int | None = None,
        hop_length: int | None = None,
        pad: int = 0,
        window: WindowType = WindowType.HANN,
        power: float = 2.0,
        normalized: bool = False,
        center: bool = True,
        pad_mode: BorderType = BorderType.REFLECT,
        onesided: bool = True,
    ) -> None:
        from scipy.signal import get_window  # type: ignore[import-untyped]

        self.n_fft = positive_int(self, "n_fft", n_fft)
        self.win_length = positive_int(self, "win_length", win_length or n_fft)
        if (spare := n_fft - self.win_length) < 0:
            raise ValueError(f"Spectrogram: win_length {win_length} exceeds n_fft {n_fft}.")
        self.hop_length = positive_int(self, "hop_length", hop_length or self.win_length // 2)
        self.pad, self.power = integer(self, "pad", pad, 0), non_negative(self, "power", power)
        self.center, self.pad_mode, self.onesided = center, BorderType(pad_mode), onesided
        shape = ("kaiser", 12) if window == WindowType.KAISER else WindowType(window).value
        weights = np.pad(get_window(shape, self.win_length), (spare // 2, spare - spare // 2))
        self.weights = weights / np.linalg.norm(weights) if normalized else weights

    def on_batch(self, batch: Array) -> Array:
        sound = _padded(_floats(self, batch, "time"), self.pad, "constant")
        if self.center:
            sound = _padded(sound, self.n_fft // 2, self.pad_mode.value)
        if sound.shape[-1] < self.n_fft:
            raise ValueError(
                f"Spectrogram: {batch.shape[-1]} samples do not fill a frame of {self.n_fft}. "
                "Time is the last axis."
            )
        frames = np.lib.stride_tricks.sliding_window_view(sound, self.n_fft, -1)
        windowed = frames[..., :: self.hop_length, :] * self.weights.astype(sound.dtype)
        spectrum = (np.fft.rfft if self.onesided else np.fft.fft)(windowed).swapaxes(-1, -2)
        if self.power == 0:
            return np.stack([spectrum.real, spectrum.imag], -1)
        return np.ascontiguousarray(np.abs(spectrum) ** self.power)


def _padded(sound: Array, width: int, mode: Any) -> Array:
    return np.asarray(np.pad(sound, [(0, 0)] * (sound.ndim - 1) + [(width, width)], mode))


class MelScale(BatchTransform):
    """Turn ``(..., n_stft, frame)`` into ``(..., n_mels, frame)`` with triangular filters.

    Their corners lie evenly in mels from ``f_min`` to ``f_max``, by default ``sample_rate // 2``.
    """

    def __init__(
        self,
        n_mels: int = 128,
        sample_rate: int = 16000,
        f_min: float = 0.0,
        f_max: float | None = None,
        n_stft: int = 201,
        norm: NormType = NormType.NONE,
        mel_type: MelType = MelType.HTK,
    ) -> None:
        highest = positive_int(self, "sample_rate", sample_rate) // 2
        f_max = highest if f_max is None else positive(self, "f_max", f_max)
        if non_negative(self, "f_min", f_min) >= f_max:
            raise ValueError(f"MelScale: f_min must be below f_max, got {f_min} and {f_max}.")
        count = positive_int(self, "n_mels", n_mels) + 2
        corners = _even_in_mels(f_min, f_max, count, MelType(mel_type))[:, None]
        low, peak, high = corners[:-2], corners[1:-1], corners[2:]
        hertz = np.linspace(0, highest, positive_int(self, "n_stft", n_stft))
        filters = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clip(0)
        self.filters = filters * 2 / (high - low) if NormType(norm) == NormType.SLANEY else filters
        if not filters.any(1).all():
            warnings.warn(
                f"MelScale: with n_stft={n_stft}, some of the {n_mels} filters are all zeros.",
                stacklevel=2,
            )

    def on_batch(self, batch: Array) -> Array:
        spectrum = _floats(self, batch, "frequency", "frame")
        if spectrum.shape[-2] != (wanted := self.filters.shape[1]):
            raise ValueError(f"MelScale: n_stft is {wanted}, but got shape {batch.shape[1:]}.")
        return np.asarray(self.filters.astype(spectrum.dtype) @ spectrum)


def _even_in_mels(low: float, high: float, count: int, mel_type: MelType) -> Array:
    """Return frequencies in hertz. A mel's constant factor cancels, and is left out."""
    if mel_type == MelType.HTK:
        return np.geomspace(700 + low, 700 + high, count) - 700
    rate = 15 / 27 * math.log(6.4)  # 15 mels reach 1 kHz, and every 27 more multiply by 6.4
    ends = [each if each < 1 else 1 + math.log(each) / rate for each in (low / 1000, high / 1000)]
    mels = np.linspace(ends[0], ends[1], count)
    return 1000 * np.where(mels < 1, mels, np.exp(rate * (mels - 1)))


class AmplitudeToDB(BatchTransform):
    """Compute ``10 * log10(max(x, amin) / max(ref_value, amin))``, or twice that of magnitudes.

    Each ``(channel, frequency, frame)`` is then raised to within ``top_db`` of its largest value.
    """

    def __init__(
        self,
        stype: ScaleType = ScaleType.POWER,
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float = 80.0,
    ) -> None:
        self.stype, self.amin = ScaleType(stype), positive(self, "amin", amin)
        self.ref_value = positive(self, "ref_value", ref_value)
        self.top_db = non_negative(self, "top_db", top_db)

    def on_batch(self, batch: Array) -> Array:
        values = np.maximum(_floats(self, batch, "frequency", "frame"), self.amin)
        factor = 10 if self.stype == ScaleType.POWER else 20
        decibels = factor * np.log10(values / max(self.ref_value, self.amin))
        peak = decibels.max(tuple(range(1, batch.ndim))[-3:], keepdims=True)
        return np.asarray(np.maximum(decibels, peak - self.top_db))
