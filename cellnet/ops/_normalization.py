"""Normalization. 16-bit inputs are normalized in float32, and results have the input's dtype."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax
from numpy.lib.array_utils import normalize_axis_tuple

from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.core.writes import assign
from cellnet.kernels import normalization as kernel
from cellnet.kernels.layout import channels_first, channels_last, widened
from cellnet.kernels.reduction import average, total
from cellnet.ops._axes import as_axis
from cellnet.ops._norms import _vector_norm
from cellnet.ops._operands import float_input, require_images, require_input, require_shapes
from cellnet.support.arguments import fraction, integer, one_of, positive_int

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "l2_normalize",
    "layer_norm",
    "lrn",
    "normalize",
    "rms_norm",
]


def scale_and_shift(
    x: jax.Array, shape: Sequence[int], weight: jax.Array | None, bias: jax.Array | None
) -> tuple[jax.Array, jax.Array]:
    """Return the scale and the shift, by default 1 and 0, in the dtype that `x` is worked in."""
    require_shapes(shape, weight=weight, bias=bias)
    dtype = widened(float_input(x)).dtype
    return (
        jnp.ones(shape, dtype) if weight is None else weight.astype(dtype),
        jnp.zeros(shape, dtype) if bias is None else bias.astype(dtype),
    )


# Over a batch


@dataclass(frozen=True)
class Layout:
    """The inputs that a batch or instance norm takes: those with one of `ranks` spatial axes."""

    ranks: tuple[int, ...] = (0, 1, 2, 3)
    channels_last: bool = False
    per_instance: bool = False

    def channels_first(self, x: jax.Array, like: jax.Array | None) -> jax.Array:
        """Check `x`, for as many channels as `like` has elements, and put its channels first."""
        channels = None if like is None else like.size
        require_images(x, self.ranks, channels, channels_last=self.channels_last)
        return channels_first(x) if self.channels_last else x

    def restored(self, y: jax.Array) -> jax.Array:
        """Undo `channels_first`."""
        return channels_last(y) if self.channels_last else y


@op(name="batch_norm")
def by_running_statistics(
    input: Operand,
    mean: Operand,
    variance: Operand,
    weight: Operand | None,
    bias: Operand | None,
    eps: Operand,
    layout: Layout,
) -> jax.Array:
    """Normalize by the given statistics, which get no gradient."""
    x = layout.channels_first(input, mean)
    require_shapes(x.shape[1:2], running_mean=mean, running_var=variance)
    scale, shift = scale_and_shift(x, x.shape[1:2], weight, bias)
    mean, variance = (lax.stop_gradient(each).astype(scale.dtype) for each in (mean, variance))
    return layout.restored(kernel.batch_norm_inference(x, scale, shift, mean, variance, eps))


@op(name="batch_norm", per_mode=True)
def _by_own_statistics(
    input: Operand,
    running: Sequence[Operand],
    weight: Operand | None,
    bias: Operand | None,
    momentum: Operand,
    eps: Operand,
    layout: Layout,
) -> Sequence[jax.Array]:
    """Return the output, and the next running mean and unbiased variance if there are any."""
    x = layout.channels_first(input, running[0] if running else weight)
    scale, shift = scale_and_shift(x, x.shape[1:2], weight, bias)
    if running:
        require_shapes(x.shape[1:2], running_mean=running[0], running_var=running[1])
    if x.size == 0:
        return input, *running
    if layout.per_instance:
        y, mean, variance = kernel.group_norm(x, scale, shift, eps, x.shape[1])
        mean, variance, count = mean.mean(0), variance.mean(0), math.prod(x.shape[2:])
    else:
        y, mean, variance = kernel.batch_norm_training(x, scale, shift, eps)
        count = x.size // x.shape[1]
    latest = mean, variance * (count / max(count - 1, 1))
    return layout.restored(y), *moved_statistics(running, latest, momentum)


def moved_statistics(
    running: Sequence[jax.Array], latest: Sequence[jax.Array], momentum: jax.Array
) -> list[jax.Array]:
    """Move each running statistic, if there are any, towards the latest by `momentum`."""
    return [
        lax.stop_gradient((1 - momentum) * widened(old) + momentum * new).astype(old.dtype)
        for old, new in zip(running, latest, strict=False)
    ]


def by_own_statistics(
    x: Operand,
    running: Sequence[Tensor],
    weight: Operand | None,
    bias: Operand | None,
    momentum: float,
    eps: float,
    layout: Layout,
) -> Tensor:
    """Normalize by the input's statistics, and move `running` towards them by `momentum`."""
    y, *moved = _by_own_statistics(x, running, weight, bias, momentum, eps, layout)
    for statistic, value in zip(running, moved, strict=True):
        assign(statistic, value)
    return y


def _tracked_norm(
    name: str,
    x: Operand,
    running: tuple[Tensor | None, Tensor | None],
    affine: tuple[Operand | None, Operand | None],
    own_statistics: bool,
    momentum: float,
    eps: float,
    layout: Layout,
) -> Tensor:
    given = [each for each in running if each is not None]
    if len(given) < 2 and (given or not own_statistics):
        raise ValueError(f"{name}: needs both running_mean and running_var, got None.")
    if not own_statistics:
        return by_running_statistics(x, *running, *affine, eps, layout)
    return by_own_statistics(x, given, *affine, fraction(name, "momentum", momentum), eps, layout)


def batch_norm(
    input_x: Operand,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Operand | None,
    bias: Operand | None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel of `(batch, channels, *space)`, then scale and shift it.

    In `training` the batch's own statistics are used, and the running ones move towards them in
    place. Here `momentum` weights the new value; in `nn.BatchNorm2d` it weights the old.
    """
    running, affine = (running_mean, running_var), (weight, bias)
    options = training, momentum, eps, Layout()
    return _tracked_norm("ops.batch_norm", input_x, running, affine, *options)


def instance_norm(
    input: Operand,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`batch_norm` of each example by itself. The running statistics follow their average."""
    running, affine = (running_mean, running_var), (weight, bias)
    options = use_input_stats, momentum, eps, Layout((1, 2, 3), per_instance=True)
    return _tracked_norm("ops.instance_norm", input, running, affine, *options)


# Within an example


def _require_trailing(x: jax.Array, shape: tuple[int, ...]) -> None:
    holds = 0 < len(shape) <= x.ndim and x.shape[-len(shape) :] == shape
    require_input(x, holds, f"(..., {', '.join(map(str, shape))})")


@op
def layer_norm(
    input: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: Operand = 1e-5,
) -> jax.Array:
    """Normalize the last axes, of `normalized_shape`, then scale and shift each element."""
    shape = (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
    _require_trailing(input, shape)
    return kernel.layer_norm(input, *scale_and_shift(input, shape, weight, bias), eps, -len(shape))


@op(name="layer_norm")
def layer_norm_from(
    x: Operand, gamma: Operand, beta: Operand, eps: Operand, norm_axis: int, params_axis: int
) -> jax.Array:
    """Normalize the axes from `norm_axis` on. `gamma` and `beta` span those from `params_axis`."""
    _require_trailing(x, gamma.shape)
    if as_axis(params_axis, x.ndim) != x.ndim - gamma.ndim:
        raise ValueError(
            f"the input's axes from begin_params_axis, {params_axis}, must be {gamma.shape}, got"
            f" shape {x.shape}."
        )
    return kernel.layer_norm(
        x, *scale_and_shift(x, gamma.shape, gamma, beta), eps, as_axis(norm_axis, x.ndim)
    )


@op
def group_norm(
    input: Operand,
    num_groups: int,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: Operand = 1e-5,
) -> jax.Array:
    """Normalize each group of channels of each example, then scale and shift each channel."""
    groups = positive_int("ops.group_norm", "num_groups", num_groups)
    channels = f"a multiple of {groups}" if weight is None else weight.size
    holds = input.ndim >= 2 and input.shape[1] % groups == 0
    holds = holds and (weight is None or input.shape[1] == channels)
    require_input(input, holds, f"(batch, {channels}, ...)")
    affine = scale_and_shift(input, input.shape[1:2], weight, bias)
    return kernel.group_norm(input, *affine, eps, groups)[0]


def _rms_norm(x: Operand, gamma: Operand, epsilon: Operand = 1e-6) -> tuple[jax.Array, jax.Array]:
    """Return `x * rstd * gamma` and `rstd = 1 / sqrt(mean(x ** 2) + epsilon)`.

    The mean is over the last axes, as many as `gamma` has.
    """
    _require_trailing(x, gamma.shape)
    wide = widened(float_input(x))
    rstd = lax.rsqrt(average(wide * wide, tuple(range(x.ndim - gamma.ndim, x.ndim))) + epsilon)
    y = wide * rstd * gamma.astype(wide.dtype)
    return y.astype(x.dtype), rstd


rms_norm = op(_rms_norm)


@op(name="rms_norm")
def rms_normalized(x: Operand, gamma: Operand, epsilon: Operand) -> jax.Array:
    """The first result of `rms_norm`."""
    return _rms_norm(x, gamma, epsilon)[0]


@op
def l2_normalize(x: Operand, axis: int | Sequence[int] = 0, epsilon: Operand = 1e-4) -> jax.Array:
    """Return `x / sqrt(max(sum(x ** 2), epsilon))` along `axis`, as `ops.L2Normalize` does."""
    wide = widened(float_input(x))
    squares = jnp.maximum(total(wide * wide, normalize_axis_tuple(axis, x.ndim)), epsilon)
    return (wide * lax.rsqrt(squares)).astype(x.dtype)


@op
def normalize(
    input: Operand, p: float = 2.0, dim: int | Sequence[int] = 1, eps: Operand = 1e-12
) -> jax.Array:
    """Return `input / max(norm, eps)`, with the `p`-norm along `dim`."""
    x = widened(float_input(input))
    return (x / jnp.maximum(_vector_norm(x, p, dim, True), eps)).astype(input.dtype)


def capped(x: jax.Array, most: jax.Array, axis: Sequence[int] | None, p: float = 2) -> jax.Array:
    """Scale `x` down, in at least float32, so that its norm along `axis` is at most `most`."""
    wide = widened(float_input(x))
    norm = _vector_norm(wide, p, axis, True)
    return jnp.where(norm > most, wide * (most / jnp.where(norm > most, norm, 1)), wide)


@op
def clip_along(x: Operand, clip_norm: Operand, axis: Sequence[int] | None) -> jax.Array:
    """See `nn.ClipByNorm`."""
    return capped(x, clip_norm.astype(widened(x).dtype), axis)


@op
def lrn(
    x: Operand,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> jax.Array:
    """Return `x / (bias + alpha * sum(x ** 2)) ** beta`, summing channels within `depth_radius`."""
    one_of("ops.lrn", "norm_region", norm_region, ("ACROSS_CHANNELS",))
    radius = integer("ops.lrn", "depth_radius", depth_radius, least=0)
    require_images(x, [2])
    wide, radius = widened(float_input(x)), min(radius, x.shape[1])
    squares = jnp.pad(wide * wide, [(0, 0), (radius, radius), (0, 0), (0, 0)])
    sums = sum(squares[:, start : start + x.shape[1]] for start in range(2 * radius + 1))
    return jnp.asarray(wide * (bias + alpha * sums) ** -beta, x.dtype)


@op(name="LayerNorm")
def moments_from(x: Operand, first_axis: int) -> tuple[jax.Array, jax.Array]:
    """Return the mean and variance over the axes from `first_axis` on, without a gradient."""
    x, axes = jax.lax.stop_gradient(widened(x)), tuple(range(as_axis(first_axis, x.ndim), x.ndim))
    return x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
