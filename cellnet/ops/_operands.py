"""Checks of an operand's shape and dtype, for use inside ops' functions."""

from collections.abc import Sequence

import jax

from cellnet.core import dtypes
from cellnet.kernels.layout import widened
from cellnet.ops._promotion import promote

_SPACE = ("depth", "height", "width")


def _check_floats(name: str, array: jax.Array) -> None:
    if not dtypes.is_float(array.dtype):
        raise TypeError(
            f"{name} must have a floating-point dtype, got {array.dtype}. Convert it with astype."
        )


def float_input(x: jax.Array) -> jax.Array:
    """Return a floating-point input, and refuse any other. A Python float becomes float32."""
    _check_floats("the input", x)
    return promote(x)[0]


def real_input(x: jax.Array) -> jax.Array:
    """Return a floating-point or integer input, and refuse any other."""
    if not (dtypes.is_float(x.dtype) or dtypes.is_integer(x.dtype)):
        raise TypeError(f"needs a floating-point or integer input, got {x.dtype}.")
    return promote(x)[0]


def wide_floats(name: str, array: jax.Array) -> jax.Array:
    """Return a floating-point argument in at least float32, and refuse any other."""
    _check_floats(name, array)
    return widened(array)


def check_integers(name: str, array: jax.Array) -> None:
    """Refuse an argument that does not hold integers."""
    if not dtypes.is_integer(array.dtype):
        raise TypeError(f"{name} must have an integer dtype, got {array.dtype}.")


def check_shape(name: str, array: jax.Array, *needed: int | str) -> None:
    """Refuse an argument of another shape than `needed`, in which a word stands for any size."""
    if array.ndim != len(needed) or any(
        size != want
        for size, want in zip(array.shape, needed, strict=True)
        if type(want) is not str
    ):
        wanted = str(needed).replace("'", "")
        raise ValueError(f"{name} must have shape {wanted}, got {array.shape}.")


def check_broadcasts(name: str, array: jax.Array, shape: tuple[int, ...]) -> None:
    """Refuse an argument that does not broadcast to `shape`."""
    pairs = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or any(size not in (1, want) for size, want in pairs):
        raise ValueError(f"{name} must broadcast to shape {shape}, got {array.shape}.")


def check_suits_weights(name: str, array: jax.Array, weight: jax.Array) -> None:
    """Refuse an input to which weights should not be converted: 16 and 32 bits mix, 64 do not."""
    mixes = dtypes.is_float(array.dtype) and dtypes.float64 not in (array.dtype, weight.dtype)
    if array.dtype != weight.dtype and not mixes:
        raise TypeError(f"{name} must be {weight.dtype}, like the weights, got {array.dtype}.")


def require_dtype_of(weight: jax.Array, **arrays: jax.Array | None) -> None:
    """Refuse arrays whose dtype is not the weight's."""
    for name, array in arrays.items():
        if array is not None and array.dtype != weight.dtype:
            raise TypeError(
                f"the {name} must have the weight's dtype, {weight.dtype}, got {array.dtype}."
                " Convert it with astype."
            )


def require_shapes(shape: Sequence[int], **arrays: jax.Array | None) -> None:
    """Refuse arrays of another shape."""
    for name, array in arrays.items():
        if array is not None:
            check_shape(f"the {name}", array, *shape)


def require_input(x: jax.Array, holds: bool, needed: str) -> None:
    """Refuse `x` unless the rule that the shape `needed` words `holds`."""
    if not holds:
        raise ValueError(f"needs an input of shape {needed}, got {x.shape}.")


def require_images(
    x: jax.Array,
    ranks: Sequence[int],
    channels: int | None = None,
    *,
    channels_last: bool = False,
    unbatched: bool = False,
) -> None:
    """Require `(batch, channels, *space)`, with one of `ranks` spatial axes."""
    layouts = []
    for rank in ranks:
        space = ("length",) if rank == 1 else _SPACE[3 - rank :]
        named = "channels" if channels is None else str(channels)
        axes = ", ".join((*space, named) if channels_last else (named, *space))
        layouts += [f"(batch, {axes})", f"({axes})"][: 1 + unbatched]
        if x.ndim in (rank + 2, rank + 2 - unbatched):
            found = x.shape[-1 if channels_last else -rank - 1]
            if channels in (None, found):
                return
    require_input(x, False, " or ".join(layouts))
