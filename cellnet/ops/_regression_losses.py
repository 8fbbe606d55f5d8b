"""Losses for predicting numbers. `reduction` is `"mean"`, `"sum"` or `"none"`."""

import math

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.checks import Rule, require
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import widened
from cellnet.ops._loss_parts import paired, reduced
from cellnet.ops._operands import check_shape, wide_floats
from cellnet.ops._promotion import floating, promote
from cellnet.support.tracebacks import warn_user

__all__ = ["gaussian_nll_loss", "huber_loss", "l1_loss", "mse_loss", "smooth_l1_loss"]

_HALF_LOG_TAU = 0.5 * math.log(math.tau)


@op
def mse_loss(input: Operand, target: Operand, reduction: str = "mean") -> jax.Array:
    """Return `(input - target) ** 2`, averaged, summed or whole. The two broadcast."""
    error, dtype = _difference(input, target)
    return reduced(jnp.square(error), reduction, dtype)


@op
def rmse_loss(input: Operand, target: Operand) -> jax.Array:
    """Return the square root of the mean of `(input - target) ** 2`."""
    error, dtype = _difference(input, target)
    return jnp.sqrt(reduced(jnp.square(error), "mean", error.dtype)).astype(dtype)


@op
def l2_loss(input: Operand) -> jax.Array:
    """Return `sum(input ** 2) / 2`."""
    return reduced(jnp.square(wide_floats("the input", input)) / 2, "sum", input.dtype)


@op
def l1_loss(input: Operand, target: Operand, reduction: str = "mean") -> jax.Array:
    """Return `|input - target|`, averaged, summed or whole. The two broadcast."""
    error, dtype = _difference(input, target)
    return reduced(_size(error), reduction, dtype)


@op
def huber_loss(
    input: Operand, target: Operand, reduction: str = "mean", delta: float = 1.0
) -> jax.Array:
    """For `e = |input - target|`, return `e**2 / 2` to `delta`, then `delta * (e - delta / 2)`."""
    if not delta > 0:
        raise ValueError(f"delta must be positive, got {delta}.")
    error, dtype = _difference(input, target)
    return reduced(_huber(error, delta), reduction, dtype)


@op
def smooth_l1_loss(
    input: Operand, target: Operand, beta: float = 1.0, reduction: str = "none"
) -> jax.Array:
    """For `e = |input - target|`, return `e**2 / (2 * beta)` up to `beta`, then `e - beta / 2`."""
    if not beta >= 0:
        raise ValueError(f"beta must not be negative, got {beta}.")
    check_shape("the target", target, *input.shape)
    error, dtype = _difference(input, target)
    return reduced(_huber(error, beta) / beta if beta else _size(error), reduction, dtype)


def gaussian_nll_loss(
    x: Operand,
    target: Operand,
    var: Operand,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Return `(log(v) + (x - target) ** 2 / v) / 2`, where `v = max(var, eps)`.

    `var` broadcasts, or lacks the last axis of `x`. `full` adds the constant `log(2 pi) / 2`.
    """
    x, var = paired(x, var)
    loss = _gaussian_nll_loss(x, target, var, full, eps, reduction)
    require(var, Rule(_negative, (), ValueError, "gaussian_nll_loss: variance {} is negative."))
    return loss


@op
def poisson_nll_loss(
    input: Operand, target: Operand, log_input: bool, full: bool, eps: float, reduction: str
) -> jax.Array:
    """Return `rate - target * log(rate)`; see `nn.PoissonNLLLoss`."""
    x = wide_floats("the input", input)
    target = target.astype(x.dtype)
    losses = jnp.exp(x) - target * x if log_input else x - target * jnp.log(x + eps)
    if full:
        count = jnp.where(target > 1, target, 1)
        losses += jnp.where(target > 1, (count + 0.5) * jnp.log(count) - count + _HALF_LOG_TAU, 0)
    return reduced(losses, reduction, input.dtype)


@op
def _gaussian_nll_loss(
    x: Operand, target: Operand, var: Operand, full: bool, eps: float, reduction: str
) -> jax.Array:
    if not eps > 0:
        raise ValueError(f"eps must be positive, got {eps}.")
    error, dtype = _difference(x, target)
    var = var[..., None] if x.ndim and var.shape == x.shape[:-1] else var
    var = jnp.maximum(var.astype(error.dtype), eps)
    losses = (jnp.log(var) + jnp.square(error) / var) / 2
    return reduced(losses + _HALF_LOG_TAU if full else losses, reduction, dtype)


def _negative(values: jax.Array) -> jax.Array:
    return values < 0


def _difference(input: jax.Array, target: jax.Array) -> tuple[jax.Array, dtypes.DType]:
    """Return `input - target` in at least float32, and the dtype of the loss."""
    input, target = map(floating, promote(input, target))
    error = widened(input) - widened(target)
    if input.size == target.size != error.size:
        warn_user(
            f"A loss compares each element of shape {input.shape} with each of {target.shape},"
            f" since they broadcast to {error.shape}. Give them one shape."
        )
    return error, input.dtype


def _size(error: jax.Array) -> jax.Array:
    return error * jnp.sign(error)  # `abs` would have a gradient of 1 where there is no error


def _huber(error: jax.Array, delta: float) -> jax.Array:
    size = jnp.abs(error)
    return jnp.where(size < delta, jnp.square(error) / 2, delta * (size - delta / 2))


@op(name="SquareSumAll")
def square_sums(x: Operand, y: Operand) -> tuple[jax.Array, ...]:
    """Return the sum of each input's squares."""
    return tuple(jnp.sum(widened(each) ** 2).astype(each.dtype) for each in (x, y))
