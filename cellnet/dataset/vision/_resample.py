"""Resizing with MindSpore's results: Pillow's filters for its images, OpenCV's for arrays."""

import enum
import functools
import math

import numpy as np

from cellnet.dataset._images import Image, is_pil, pillow, with_numpy, with_pillow
from cellnet.dataset._rows import Array
from cellnet.kernels.interpolation import neighbours


class Inter(enum.IntEnum):
    """How pixels are interpolated. ``ANTIALIAS`` and ``PILCUBIC`` always go through Pillow."""

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = 2
    LINEAR = 2
    BICUBIC = 3
    CUBIC = 3
    AREA = 4
    PILCUBIC = 5


PILLOW_ONLY = (Inter.ANTIALIAS, Inter.PILCUBIC)


def pillow_filter(method: Inter) -> int:
    """Return Pillow's filter for ``method``."""
    name = {Inter.ANTIALIAS: "LANCZOS", Inter.AREA: "BOX", Inter.PILCUBIC: "BICUBIC"}
    return int(pillow().Image.Resampling[name.get(method, method.name)])


def resize(owner: object, image: Image, size: tuple[int, int], method: Inter) -> Image:
    """Resize ``image`` to ``(height, width)``."""
    if is_pil(image) or method in PILLOW_ONLY:
        return with_pillow(owner, image, lambda pil: pil.resize(size[::-1], pillow_filter(method)))
    return with_numpy(owner, image, lambda array: _resize_array(array, size, method))


def _resize_array(array: Array, size: tuple[int, int], method: Inter) -> Array:
    if array.shape[-3:-1] == size:
        return array
    result = array
    for axis, length in zip((-3, -2), size, strict=True):
        sources, weights = _taps(array.shape[axis], length, method)
        if method == Inter.NEAREST:
            result = result.take(sources[0], axis)
            continue
        # Spelt out along the channels, NumPy's inner loop covers a line instead of a pixel.
        weights = weights[..., None]
        weights = weights[..., None] if axis == -3 else weights.repeat(array.shape[-1], -1)
        total = result.take(sources[0], axis) * weights[0]
        for source, weight in zip(sources[1:], weights[1:], strict=True):
            total += result.take(source, axis) * weight
        result = total
    if array.dtype.kind in "iu" and method != Inter.NEAREST:
        np.rint(result, out=result)
        if method == Inter.BICUBIC:
            result = result.clip(np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
    return result.astype(array.dtype, copy=False)


@functools.lru_cache(maxsize=1024)
def _taps(old: int, new: int, method: Inter) -> tuple[Array, Array]:
    """Return the pixels that each new pixel reads and their weights, both ``(taps, new)``."""
    scale = 1 / (new / old)
    starts = np.arange(new) * scale
    if method == Inter.NEAREST:
        sources, weights = np.floor(starts)[None], np.ones((1, new))
    elif method == Inter.AREA:
        sources = np.floor(starts) + np.arange(math.ceil(scale) + 1)[:, None]
        overlap = np.minimum(sources + 1, starts + scale) - np.maximum(sources, starts)
        weights = overlap.clip(0) / scale
    else:
        before, part = np.divmod(starts + scale / 2 - 0.5, 1)
        taps = neighbours(before, part, 2 if method == Inter.BILINEAR else 4)
        sources, weights = np.swapaxes(taps, 0, 1)
    return sources.clip(0, old - 1).astype(np.intp), weights.astype(np.float32)
