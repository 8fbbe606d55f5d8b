"""Converting and adjusting the colours of `(..., 3)` images. A hue is from 0 to 1."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.ops._operands import require_input, wide_floats


def _ratio(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.where(b > 0, a / jnp.where(b > 0, b, 1), 0)


def _to_hsv(rgb: jax.Array) -> jax.Array:
    red, green, blue = jnp.unstack(rgb, axis=-1)
    value = rgb.max(-1)
    spread = value - rgb.min(-1)
    sixths = [green - blue, blue - red + 2 * spread], red - green + 4 * spread
    hue = _ratio(jnp.select([red == value, green == value], *sixths), 6 * spread) % 1
    return jnp.stack([hue, _ratio(spread, value), value], -1)


def _to_rgb(hsv: jax.Array) -> jax.Array:
    hue, saturation, value = jnp.split(hsv, 3, -1)
    sixths = (6 * hue + np.array([5, 3, 1], hsv.dtype)) % 6
    return value * (1 - saturation * jnp.clip(jnp.minimum(sixths, 4 - sixths), 0, 1))


def _recolored(change: Callable[[jax.Array], jax.Array], image: jax.Array) -> jax.Array:
    require_input(image, image.shape[-1:] == (3,), "(..., 3)")
    return change(wide_floats("the image", image)).astype(image.dtype)


@op
def rgb_to_hsv(images: Operand) -> jax.Array:
    """Convert red, green and blue to hue, saturation and value."""
    return _recolored(_to_hsv, images)


@op
def hsv_to_rgb(x: Operand) -> jax.Array:
    """Undo `rgb_to_hsv`."""
    return _recolored(_to_rgb, x)


@op
def adjust_hue(image: Operand, delta: Operand) -> jax.Array:
    """Turn the hue of an RGB image by `delta`."""
    return _recolored(lambda x: _to_rgb(_to_hsv(x).at[..., 0].add(delta.astype(x.dtype))), image)


@op
def adjust_saturation(image: Operand, scale: Operand) -> jax.Array:
    """Multiply the saturation of an RGB image by `scale`, within 0 and 1."""

    def saturate(rgb: jax.Array) -> jax.Array:
        hsv = _to_hsv(rgb)
        return _to_rgb(hsv.at[..., 1].set(jnp.clip(hsv[..., 1] * scale.astype(rgb.dtype), 0, 1)))

    return _recolored(saturate, image)


@op
def adjust_contrast(images: Operand, factor: Operand) -> jax.Array:
    """Scale each channel of `(..., height, width, channels)` about its mean."""
    require_input(images, images.ndim >= 3, "(..., height, width, channels)")
    x = wide_floats("the images", images)
    mean = x.mean((-3, -2), keepdims=True)
    return (mean + (x - mean) * factor.astype(x.dtype).reshape(())).astype(images.dtype)  # type: ignore[no-any-return]
