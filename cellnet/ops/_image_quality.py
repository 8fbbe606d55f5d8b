"""Measures of images: how alike each pair is, as one float32 number, and their edges."""

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.dispatch import Operand, op
from cellnet.kernels.convolution import convolve
from cellnet.ops._operands import require_images, require_input, require_shapes


def _pair(first: jax.Array, second: jax.Array) -> tuple[jax.Array, jax.Array]:
    require_images(first, [2])
    require_shapes(first.shape, img2=second)
    if first.dtype != second.dtype:
        raise TypeError(f"needs images of one dtype, got {first.dtype} and {second.dtype}.")
    return first.astype(jnp.float32), second.astype(jnp.float32)


@op
def psnr(img1: Operand, img2: Operand, max_val: float) -> jax.Array:
    """See `nn.PSNR`."""
    x, y = _pair(img1, img2)
    return 10 * jnp.log10(max_val**2 / jnp.square(x - y).mean((1, 2, 3)))


@op
def ssim(
    img1: Operand, img2: Operand, max_val: float, size: int, sigma: float, k1: float, k2: float
) -> jax.Array:
    """See `nn.SSIM`."""
    x, y = _pair(img1, img2)
    require_input(
        x, min(x.shape[2:]) >= size, f"(batch, channels, at least {size}, at least {size})"
    )
    bell = np.exp(-((np.arange(size) - (size - 1) // 2) ** 2) / (2 * sigma**2))
    maps = jnp.concatenate([x, y, x * x + y * y, x * y], 1)
    channels = maps.shape[1]
    for window in (size, 1), (1, size):
        weight = jnp.broadcast_to(
            jnp.asarray(bell / bell.sum(), x.dtype).reshape(window), (channels, 1, *window)
        )
        maps = convolve(maps, weight, (1, 1), ((0, 0), (0, 0)), (1, 1), channels)
    mean_x, mean_y, squares, products = jnp.split(maps, 4, 1)
    cross, power = mean_x * mean_y, mean_x**2 + mean_y**2
    c1, c2 = (k1 * max_val) ** 2, (k2 * max_val) ** 2
    structure = (2 * (products - cross) + c2) / (squares - power + c2)
    return jnp.mean((2 * cross + c1) / (power + c1) * structure, (1, 2, 3))


@op
def image_gradients(images: Operand) -> tuple[jax.Array, ...]:
    """See `nn.ImageGradients`."""
    require_images(images, [2])
    edges = images[:, :, -1:], images[..., -1:]
    return tuple(jnp.diff(images, 1, axis, append=edge) for axis, edge in enumerate(edges, 2))
