"""Decoding, and moving between arrays and Pillow images. Pillow is imported on first use."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from cellnet.dataset._rows import Array
from cellnet.support.missing import from_extra

Image = Any
"""A Pillow image, or an array laid out as ``(H, W)`` or ``(..., H, W, C)``."""

# Pillow knows more formats, but some of them (EPS) start other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "AVIF")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif"),
)


class FileBytes(np.ndarray[Any, Any]):
    """The bytes of a file, which remember its path for the sake of error messages."""

    path: str | None = None

    @classmethod
    def of(cls, content: bytes, path: str | os.PathLike[str]) -> "FileBytes":
        """Wrap ``content``, which was read from ``path``."""
        array = np.frombuffer(content, np.uint8).copy().view(cls)
        array.path = os.fspath(path)
        return array


def pillow() -> Any:
    """Return the ``PIL`` package, with the modules that transforms use."""
    with from_extra("vision"):
        import PIL.Image
        import PIL.ImageEnhance
        import PIL.ImageOps
    return PIL


def is_pil(image: Image) -> bool:
    """Whether ``image`` is a Pillow image; none can exist before Pillow is imported."""
    return not isinstance(image, np.ndarray) and isinstance(
        image, getattr(sys.modules.get("PIL.Image"), "Image", ())
    )


def decode(data: Any, keep_grey: bool = False) -> Image:
    """Decode the bytes of an image file to a Pillow image in 8-bit RGB, or if kept in grey."""
    name = getattr(data, "path", None) or "the data"
    if not isinstance(data, bytes):
        data = np.asarray(data)
        if data.dtype.kind != "S" and (data.ndim != 1 or data.dtype != np.uint8):
            raise TypeError(
                f"Decode: needs a file's bytes, got {data.dtype} of shape {data.shape}. "
                "Is the image decoded already?"
            )
        data = data.tobytes()
    images = pillow().Image
    try:
        image = images.open(io.BytesIO(data), formats=_FORMATS)
        image.load()
        if image.mode.startswith(("I", "F")):
            # Pillow would clip 16-bit grey to white instead of scaling it.
            grey = np.asarray(image)
            if image.mode == "F" or grey.min() < 0 or grey.max() >> 16:
                raise ValueError(
                    f"its {grey.dtype} pixels have no scale; read it with your own code"
                )
            image = images.fromarray((grey >> 8).astype(np.uint8))
        elif image.mode == "P":
            image = image.convert("RGBA")
        mode = "L" if keep_grey and image.mode in ("1", "L", "LA") else "RGB"
        return image if image.mode == mode else image.convert(mode)
    except images.UnidentifiedImageError:
        raise ValueError(f"Decode: {name} is not an image in one of {_FORMATS}.") from None
    # Pillow's decoders raise many unrelated types for a damaged file.
    except Exception as error:
        raise ValueError(f"Decode: cannot decode {name}: {error}") from error


def check_image(owner: object, shape: tuple[int, ...]) -> None:
    """Refuse a shape that cannot be an image's."""
    if len(shape) < 2:
        raise ValueError(
            f"{type(owner).__name__}: needs an image of shape (H, W) or (H, W, C), got {shape}. "
            "A file's bytes need Decode first."
        )


def extent(owner: object, image: Image) -> tuple[int, int]:
    """Return the height and width of ``image``."""
    if is_pil(image):
        return image.height, image.width
    shape = np.shape(image)
    check_image(owner, shape)
    height, width = shape if len(shape) == 2 else shape[-3:-1]
    return height, width


def with_numpy(owner: object, image: Image, function: Callable[[Array], Array]) -> Image:
    """Apply a function of ``(..., H, W, C)`` arrays, and return the kind of image given."""
    array = np.asarray(image)
    check_image(owner, array.shape)
    result = function(array[..., None])[..., 0] if array.ndim == 2 else function(array)
    # A view would let a later write reach the caller's image.
    result = result.copy() if np.may_share_memory(result, array) else result
    if not is_pil(image):
        return result
    if image.mode == "1":
        return pillow().Image.fromarray(result)
    restored = pillow().Image.frombytes(image.mode, result.shape[1::-1], result.tobytes())
    if image.mode == "P":
        restored.putpalette(image.getpalette())
    return restored


def to_pil(owner: object, image: Image) -> Image:
    """Return ``image`` as a Pillow image."""
    if is_pil(image):
        return image
    array = np.asarray(image)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] > 4 or array.dtype != np.uint8):
        raise TypeError(
            f"{type(owner).__name__}: needs a uint8 image of shape (H, W) or (H, W, C), got "
            f"{array.dtype} of shape {array.shape}. Apply it before Rescale, Normalize and HWC2CHW."
        )
    return pillow().Image.fromarray(array)


def with_pillow(owner: object, image: Image, function: Callable[[Image], Image]) -> Image:
    """Apply a function of Pillow images, and return the kind of image given."""
    result = function(to_pil(owner, image))
    if is_pil(image):
        return result
    array = np.array(result)
    return array[..., None] if array.ndim < np.ndim(image) else array
