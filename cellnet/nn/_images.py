"""Layers that resize, rearrange and compare images of shape `(batch, channels, height, width)`."""

from collections.abc import Sequence
from typing import Any

from cellnet.core.dispatch import as_option
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops import _patches
from cellnet.ops._image_quality import psnr, ssim
from cellnet.ops._resize import Scale, check_interpolation, interpolate
from cellnet.ops._sliding import PerAxis, Sliding
from cellnet.support.arguments import finite, one_of, per_axis, positive, positive_int, within

__all__ = [
    "PSNR",
    "SSIM",
    "CentralCrop",
    "ChannelShuffle",
    "Fold",
    "PixelShuffle",
    "PixelUnshuffle",
    "Unfold",
    "Upsample",
]


class Upsample(Cell):
    """Resize to `size`, or by `scale_factor`. See `ops.interpolate`."""

    def __init__(
        self,
        size: PerAxis | None = None,
        scale_factor: Scale | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor = as_option(size), as_option(scale_factor)
        self.mode, self.align_corners = mode, align_corners
        self.recompute_scale_factor = recompute_scale_factor
        check_interpolation(self, *self._options())

    def _options(self) -> tuple[Any, ...]:
        return (
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )

    def construct(self, x: Tensor) -> Tensor:
        return interpolate(x, *self._options())

    def extend_repr(self) -> str:
        amount = f"size={self.size}" if self.size else f"scale_factor={self.scale_factor}"
        return f"{amount}, mode={self.mode!r}"


class PixelShuffle(Cell):
    """Map `(..., channels * r * r, height, width)` to `(..., channels, height * r, width * r)`."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = positive_int(self, "upscale_factor", upscale_factor)

    def construct(self, input: Tensor) -> Tensor:
        return _patches.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Cell):
    """Undo `PixelShuffle`."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = positive_int(self, "downscale_factor", downscale_factor)

    def construct(self, input: Tensor) -> Tensor:
        return _patches.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Cell):
    """Interleave `groups` groups of channels."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = positive_int(self, "groups", groups)

    def construct(self, x: Tensor) -> Tensor:
        return _patches.channel_shuffle(x, self.groups)


class Unfold(Cell):
    """Copy each window to the channels of `(batch, taps * channels, rows, columns)`.

    `ksizes`, `strides` and `rates` (the dilation) each have the form `[1, height, width, 1]`, and
    `padding` is `"valid"` or `"same"`. PyTorch's layer of this name is `ops.unfold`.
    """

    def __init__(
        self,
        ksizes: Sequence[int],
        strides: Sequence[int],
        rates: Sequence[int],
        padding: str = "valid",
    ) -> None:
        super().__init__()
        sizes = []
        for name, value in {"ksizes": ksizes, "strides": strides, "rates": rates}.items():
            first, *inner, last = per_axis(self, name, value, 4)
            if (first, last) != (1, 1):
                raise ValueError(f"Unfold: {name} must be [1, height, width, 1], got {value}.")
            sizes.append(inner)
        pad_mode = one_of(self, "padding", str(padding).lower(), ("valid", "same"))
        self._sliding = Sliding.parse(self, 2, sizes[0], sizes[1], pad_mode, dilation=sizes[2])

    def construct(self, input_x: Tensor) -> Tensor:
        return _patches.image_patches(input_x, self._sliding)


class Fold(Cell):
    """Add the columns from `ops.unfold` back into images of `output_size`."""

    def __init__(
        self,
        output_size: PerAxis,
        kernel_size: PerAxis,
        dilation: PerAxis = 1,
        padding: PerAxis = 0,
        stride: PerAxis = 1,
    ) -> None:
        super().__init__()
        self.output_size = per_axis(self, "output_size", output_size, 2)
        Sliding.parse(self, 2, kernel_size, stride, "pad", padding, dilation)
        self._window = as_option((kernel_size, dilation, padding, stride))

    def construct(self, input: Tensor) -> Tensor:
        return _patches.fold(input, self.output_size, *self._window)


class CentralCrop(Cell):
    """Keep the middle `central_fraction` of the height and the width."""

    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        self.central_fraction = within(self, "central_fraction", central_fraction, 0, 1, "(]")

    def construct(self, image: Tensor) -> Tensor:
        if image.ndim not in (3, 4):
            raise ValueError(f"CentralCrop: needs an input with 3 or 4 axes, got {image.shape}.")
        height, width = image.shape[-2:]
        top, left = (int((n - n * self.central_fraction) / 2) for n in (height, width))
        return image[..., top : height - top, left : width - left]


class PSNR(Cell):
    """Each pair of images' peak signal-to-noise ratio: `10 * log10(max_val ** 2 / mse)`."""

    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = positive(self, "max_val", max_val)

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return psnr(img1, img2, self.max_val)


class SSIM(Cell):
    """Each pair of images' structural similarity (Wang and others, 2004), at most 1.

    Args:
        max_val: The range of the pixels' values.
        filter_size: The side of the Gaussian window.
        filter_sigma: Its standard deviation.
        k1: Steadies the comparison of means, as a share of `max_val`.
        k2: Steadies the comparison of variances.
    """

    def __init__(
        self,
        max_val: float = 1.0,
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__()
        self.max_val = positive(self, "max_val", max_val)
        self.filter_size = positive_int(self, "filter_size", filter_size)
        self.filter_sigma = positive(self, "filter_sigma", filter_sigma)
        self.k1, self.k2 = finite(self, "k1", k1), finite(self, "k2", k2)

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return ssim(img1, img2, self.max_val, self.filter_size, self.filter_sigma, self.k1, self.k2)
