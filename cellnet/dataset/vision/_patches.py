"""Transforms that take parts of an image, or average over neighbours."""

import enum
from collections.abc import Sequence

import numpy as np

from cellnet.dataset._images import Image, extent, with_numpy
from cellnet.dataset._rows import Array
from cellnet.dataset.transforms import Compose, Transform
from cellnet.dataset.vision._amounts import Size, height_width
from cellnet.dataset.vision._geometry import Crop, Pad, Resize
from cellnet.dataset.vision._resample import Inter
from cellnet.support.arguments import non_negative, per_axis, positive_int


class ResizedCrop(Transform):
    """``Crop``, then ``Resize`` to ``(height, width)``, or to one number for both."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        size: Size,
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        size = height_width(self, size)
        self.steps = Compose([Crop((top, left), (height, width)), Resize(size, interpolation)])

    def __call__(self, image: Image) -> Image:
        return self.steps.run(image)[0]


class SliceMode(enum.IntEnum):
    """What ``SlicePatches`` does with the rows and columns that are left over."""

    PAD = 0
    DROP = 1


class SlicePatches(Transform):
    """Cut an image into a grid of equal patches, one for each output column, row by row."""

    def __init__(
        self,
        num_height: int = 1,
        num_width: int = 1,
        slice_mode: SliceMode = SliceMode.PAD,
        fill_value: int = 0,
    ) -> None:
        self.num_height = positive_int(self, "num_height", num_height)
        self.num_width = positive_int(self, "num_width", num_width)
        self.slice_mode, self.fill_value = SliceMode(slice_mode), fill_value

    def __call__(self, image: Image) -> Image | tuple[Image, ...]:
        grid, size = np.array([self.num_height, self.num_width]), np.array(extent(self, image))
        if (grid > size).any():
            raise ValueError(f"SlicePatches: cannot cut {grid} patches from {size} pixels.")
        if self.slice_mode == SliceMode.PAD:
            below, right = lacking = -size % grid
            image, size = Pad((0, 0, right, below), self.fill_value)(image), size + lacking
        patch = size // grid
        patches = tuple(Crop(patch * at, patch)(image) for at in np.ndindex(*grid))
        return patches if len(patches) > 1 else patches[0]


class GaussianBlur(Transform):
    """Average with Gaussian weights, reflecting the image at its edges.

    Args:
        kernel_size: The window's odd ``(width, height)``, or one number for both.
        sigma: The deviations, likewise; by default both are ``0.15 * width + 0.35``.
    """

    def __init__(self, kernel_size: Size, sigma: float | Sequence[float] | None = None) -> None:
        self.kernel_size = per_axis(self, "kernel_size", kernel_size, 2)
        if not all(size % 2 for size in self.kernel_size):
            raise ValueError(f"GaussianBlur: kernel_size must be odd, got {kernel_size}.")
        across, down = (non_negative(self, "sigma", s) for s in np.broadcast_to(sigma or 0, 2))
        across = across or 0.15 * self.kernel_size[0] + 0.35
        self.sigma = across, down or across

    def __call__(self, image: Image) -> Image:
        return with_numpy(self, image, self._blur)

    def _blur(self, array: Array) -> Array:
        from scipy.ndimage import gaussian_filter  # type: ignore[import-untyped]

        radius = [size // 2 for size in self.kernel_size]
        wide = array.astype(np.promote_types(array.dtype, np.float32))
        mean: Array = gaussian_filter(wide, self.sigma, mode="mirror", radius=radius, axes=(-2, -3))
        return (mean if array.dtype.kind == "f" else np.rint(mean)).astype(array.dtype)
