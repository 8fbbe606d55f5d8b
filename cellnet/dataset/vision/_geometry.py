"""Transforms that move pixels. Each returns the kind of image it was given: array or Pillow."""

import enum
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cellnet.dataset._images import Image, decode, extent, is_pil, with_numpy, with_pillow
from cellnet.dataset._rows import Array
from cellnet.dataset._run import row_rng
from cellnet.dataset.transforms import BatchTransform, Transform
from cellnet.dataset.vision._amounts import (
    Pair,
    Size,
    height_width,
    number_range,
    signed_range,
    size_list,
)
from cellnet.dataset.vision._resample import PILLOW_ONLY, Inter, pillow_filter, resize
from cellnet.support.arguments import fraction, positive_int


class Border(enum.StrEnum):
    """What padding holds; the modes are those of ``numpy.pad``."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


def _crop(owner: object, image: Image, top: int, left: int, height: int, width: int) -> Image:
    return with_numpy(owner, image, lambda a: a[..., top : top + height, left : left + width, :])


class _Geometry(BatchTransform):
    """A transform without randomness that takes any leading axes, and so a whole batch."""

    def on_batch(self, batch: Array) -> Array:
        extent(self, batch[0])
        result: Array = self(batch[..., None])[..., 0] if batch.ndim == 3 else self(batch)
        return result


class Resize(_Geometry):
    """Resize to ``(height, width)``; one number sets the shorter side and keeps the proportions."""

    def __init__(self, size: Size, interpolation: Inter = Inter.BILINEAR) -> None:
        self.size = size_list(self, "size", size, (1, 2), 1)
        self.interpolation = Inter(interpolation)

    def __call__(self, image: Image) -> Image:
        height, width = self.size[0], self.size[-1]
        if len(self.size) == 1:
            old = extent(self, image)
            height, width = (side * self.size[0] // min(old) for side in old)
        return resize(self, image, (height, width), self.interpolation)

    def on_batch(self, batch: Array) -> Array:
        if self.interpolation in PILLOW_ONLY:
            return np.array([self(image) for image in batch])
        return super().on_batch(batch)


class RandomResize(Transform):
    """``Resize`` with an interpolation drawn from nearest, bilinear, bicubic and area."""

    def __init__(self, size: Size) -> None:
        self.size = size_list(self, "size", size, (1, 2), 1)

    def __call__(self, image: Image) -> Image:
        methods = Inter.NEAREST, Inter.BILINEAR, Inter.BICUBIC, Inter.AREA
        return Resize(self.size, row_rng().choice(methods))(image)


class Pad(_Geometry):
    """Add a border.

    Args:
        padding: One width for all sides, ``(left and right, top and bottom)``, or
            ``(left, top, right, bottom)``.
        fill_value: The value, or one per channel, of a constant border.
        padding_mode: What the border holds.
    """

    def __init__(
        self, padding: Size, fill_value: Size = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        widths = size_list(self, "padding", padding, (1, 2, 4), 0)
        self.padding = widths * (4 // len(widths))
        self.fill_value, self.padding_mode = fill_value, Border(padding_mode)

    def __call__(self, image: Image) -> Image:
        return with_numpy(self, image, self._pad)

    def _pad(self, array: Array) -> Array:
        left, top, right, bottom = self.padding
        *leading, height, width, channels = array.shape
        if self.padding_mode != Border.CONSTANT:
            mode: Any = self.padding_mode.value
            widths = [(0, 0)] * len(leading) + [(top, bottom), (left, right), (0, 0)]
            return np.asarray(np.pad(array, widths, mode))
        shape = (*leading, top + height + bottom, left + width + right, channels)
        fill = self.fill_value  # one number fills much faster than a colour
        padded = np.full(
            shape, fill if np.isscalar(fill) else _per_channel(fill, channels), array.dtype
        )
        padded[..., top : top + height, left : left + width, :] = array
        return padded


class Crop(_Geometry):
    """Cut out ``size`` with its top left corner at ``coordinates``, which is ``(y, x)``."""

    def __init__(self, coordinates: Sequence[int], size: Size) -> None:
        self.coordinates = size_list(self, "coordinates", coordinates, (2,), 0)
        self.size = height_width(self, size)

    def __call__(self, image: Image) -> Image:
        (top, left), (height, width) = self.coordinates, extent(self, image)
        if top + self.size[0] > height or left + self.size[1] > width:
            raise ValueError(f"Crop: {self.size} at {top, left} leaves the {height, width} image.")
        return _crop(self, image, top, left, *self.size)


class CenterCrop(_Geometry):
    """Cut ``size`` out of the middle. A smaller image is padded with zeros."""

    def __init__(self, size: Size) -> None:
        self.size = height_width(self, size)

    def __call__(self, image: Image) -> Image:
        (height, width), (new_height, new_width) = extent(self, image), self.size
        # MindSpore rounds an odd margin to even for Pillow images, and down for arrays.
        half = round if is_pil(image) else math.floor
        top, left = half((height - new_height) / 2), half((width - new_width) / 2)
        if new_height > height or new_width > width:
            margin = max(new_height - height, new_width - width)
            image, top, left = Pad(margin)(image), top + margin, left + margin
        return _crop(self, image, top, left, *self.size)


class RandomCrop(Transform):
    """Pad as ``Pad`` does, then cut out ``size`` at a random place.

    With ``pad_if_needed``, an image that is still too small gets what it lacks on both sides.
    """

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Size = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size, self.pad_if_needed = height_width(self, size), pad_if_needed
        self.pad = Pad(0 if padding is None else padding, fill_value, padding_mode)

    def __call__(self, image: Image) -> Image:
        if any(self.pad.padding):
            image = self.pad(image)
        height, width = extent(self, image)
        spare = height - self.size[0], width - self.size[1]
        if min(spare) < 0:
            if not self.pad_if_needed:
                raise ValueError(
                    f"RandomCrop: cannot cut {self.size} from an image of {height, width}. "
                    "Resize it first, or pass pad_if_needed=True."
                )
            lacking = max(-spare[1], 0), max(-spare[0], 0)
            image = Pad(lacking, self.pad.fill_value, self.pad.padding_mode)(image)
        top, left = (row_rng().randint(0, abs(room)) for room in spare)
        return _crop(self, image, top, left, *self.size)


class RandomResizedCrop(Transform):
    """Cut out a random region and resize it to ``size``.

    Args:
        size: The result's ``(height, width)``, or one number for both.
        scale: The range of the region's share of the area.
        ratio: The range of its width over its height, drawn log-uniformly.
        interpolation: How to resize.
        max_attempts: How many regions to draw before taking the largest central one.
    """

    def __init__(
        self,
        size: Size,
        scale: Pair = (0.08, 1.0),
        ratio: Pair = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size, self.interpolation = height_width(self, size), Inter(interpolation)
        self.scale = number_range(self, "scale", scale, 0, math.inf)
        self.ratio = number_range(self, "ratio", ratio, 1e-9, math.inf)
        self.max_attempts = positive_int(self, "max_attempts", max_attempts)

    def __call__(self, image: Image) -> Image:
        return resize(self, _crop(self, image, *self._region(image)), self.size, self.interpolation)

    def _region(self, image: Image) -> tuple[int, int, int, int]:
        height, width = extent(self, image)
        region = _random_region(height, width, self.scale, self.ratio, self.max_attempts)
        if region is None:
            tall = max(1, min(height, round(width / self.ratio[0])))
            wide = max(1, min(width, round(height * self.ratio[1])))
            region = (height - tall) // 2, (width - wide) // 2, tall, wide
        return region


def _random_region(
    height: int, width: int, scale: Pair, ratio: Pair, attempts: int
) -> tuple[int, int, int, int] | None:
    """Draw ``(top, left, height, width)`` by its share of the area and its width over height."""
    rng = row_rng()
    for _ in range(attempts):
        area = height * width * rng.uniform(*scale)
        aspect = math.exp(rng.uniform(math.log(ratio[0]), math.log(ratio[1])))
        tall, wide = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < tall <= height and 0 < wide <= width:
            return rng.randint(0, height - tall), rng.randint(0, width - wide), tall, wide
    return None


class RandomCropDecodeResize(RandomResizedCrop):
    """``Decode``, then ``RandomResizedCrop``."""

    def __call__(self, image: Any) -> Image:
        decoded = decode(image)
        top, left, height, width = self._region(decoded)
        cut = np.asarray(decoded.crop((left, top, left + width, top + height)))
        return resize(self, cut, self.size, self.interpolation)


class HorizontalFlip(_Geometry):
    """Swap left and right."""

    def __call__(self, image: Image) -> Image:
        # A gather moves whole pixels, and is several times quicker than copying a reversed view.
        return with_numpy(self, image, lambda a: a.take(np.arange(a.shape[-2])[::-1], -2))


class VerticalFlip(_Geometry):
    """Swap top and bottom."""

    def __call__(self, image: Image) -> Image:
        return with_numpy(self, image, lambda array: array[..., ::-1, :, :])


class _RandomFlip(Transform):
    _flip: _Geometry

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = fraction(self, "prob", prob)

    def __call__(self, image: Image) -> Image:
        return self._flip(image) if row_rng().random() < self.prob else image


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right with probability ``prob``."""

    _flip = HorizontalFlip()


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom with probability ``prob``."""

    _flip = VerticalFlip()


def fill_colour(pil: Image, fill_value: Size) -> tuple[int, ...]:
    """Return one value for each of a Pillow image's channels."""
    return _per_channel(fill_value, len(pil.getbands()))


def _per_channel(fill_value: Size, channels: int) -> tuple[int, ...]:
    """A grey image takes the first value of a colour, as in MindSpore."""
    values = np.ravel(fill_value)
    if channels != 1 and len(values) not in (1, channels):
        raise ValueError(f"fill_value needs 1 or {channels} values, got {fill_value}.")
    return tuple(np.resize(values, channels).tolist())


class RandomRotation(Transform):
    """Rotate anticlockwise by a random angle.

    Args:
        degrees: The range of the angle; one number ``d`` means ``(-d, d)``.
        resample: ``NEAREST``, ``BILINEAR`` or ``BICUBIC``.
        expand: Enlarge the result to hold the whole image.
        center: The ``(x, y)`` to turn about; the middle by default.
        fill_value: The value, or one per channel, of the uncovered corners.
    """

    def __init__(
        self,
        degrees: float | Pair,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Pair | None = None,
        fill_value: Size = 0,
    ) -> None:
        self.degrees = signed_range(self, "degrees", degrees)
        self.resample, self.expand, self.center = Inter(resample), expand, center
        self.fill_value = fill_value

    def __call__(self, image: Image) -> Image:
        def rotate(pil: Image) -> Image:
            fill = fill_colour(pil, self.fill_value)
            angle, method = row_rng().uniform(*self.degrees), pillow_filter(self.resample)
            return pil.rotate(angle, method, self.expand, self.center, fillcolor=fill)

        return with_pillow(self, image, rotate)


class CutOut(Transform):
    """Zero ``num_patches`` squares of side ``length``, which may overhang the image's edge."""

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = positive_int("CutOut", "length", length)
        self.num_patches = positive_int("CutOut", "num_patches", num_patches)
        self.is_hwc = is_hwc

    def __call__(self, image: Image) -> Array:
        result = np.array(image)
        if result.ndim != 3:
            raise ValueError(f"CutOut: needs an image with three axes, got shape {result.shape}.")
        pixels = result if self.is_hwc else result.transpose(1, 2, 0)
        if self.length > min(pixels.shape[:2]):
            raise ValueError(
                f"CutOut: length {self.length} exceeds an image of shape {result.shape} with "
                f"is_hwc={self.is_hwc}. After HWC2CHW or ToTensor, pass is_hwc=False."
            )
        for _ in range(self.num_patches):
            top, left = (row_rng().randrange(side) - self.length // 2 for side in pixels.shape[:2])
            pixels[max(top, 0) : top + self.length, max(left, 0) : left + self.length] = 0
        return result


class RandomErasing(Transform):
    """With probability ``prob``, overwrite a random region of a ``(C, H, W)`` array.

    Args:
        prob: The probability of erasing.
        scale: The range of the region's share of the area.
        ratio: The range of its height over its width.
        value: A number, one per channel, or ``"random"`` for standard normal noise.
        inplace: Write into the array given instead of a copy.
        max_attempts: How many regions to draw before leaving the image as it is.
    """

    python_only = True

    def __init__(
        self,
        prob: float = 0.5,
        scale: Pair = (0.02, 0.33),
        ratio: Pair = (0.3, 3.3),
        value: float | Sequence[float] | str = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: value must be numbers or 'random', got {value!r}.")
        self.prob = fraction("RandomErasing", "prob", prob)
        self.scale = number_range(self, "scale", scale, 0, 1)
        self.ratio = number_range(self, "ratio", ratio, 1e-9, math.inf)
        self.max_attempts = positive_int("RandomErasing", "max_attempts", max_attempts)
        self.value, self.inplace = value, inplace

    def __call__(self, image: Array) -> Array:
        if not isinstance(image, np.ndarray) or image.ndim != 3:
            raise TypeError("RandomErasing: needs a (C, H, W) array; apply ToTensor first.")
        aspect = (1 / self.ratio[1], 1 / self.ratio[0])
        region = _random_region(
            image.shape[1], image.shape[2], self.scale, aspect, self.max_attempts
        )
        if region is None or row_rng().random() >= self.prob:
            return image
        top, left, height, width = region
        result = image if self.inplace else image.copy()
        patch = result[:, top : top + height, left : left + width]
        if isinstance(self.value, str):
            patch[...] = np.random.default_rng(row_rng().getrandbits(64)).normal(size=patch.shape)
        else:
            patch[...] = np.reshape(self.value, (-1, 1, 1))
        return result
