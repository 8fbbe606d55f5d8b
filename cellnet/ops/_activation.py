"""Activations. At a kink the gradient is MindSpore's, which for `relu` is zero."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DTypeLike, as_dtype, is_float
from cellnet.core.random import as_jax_key, next_key
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.writes import update
from cellnet.kernels import activation as kernel
from cellnet.kernels.layout import widened
from cellnet.ops._axes import as_axis
from cellnet.ops._operands import float_input, real_input, require_input
from cellnet.support.arguments import finite, non_negative, number, positive

__all__ = [
    "celu",
    "elu",
    "fast_gelu",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "leaky_relu",
    "log_softmax",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "rrelu",
    "selu",
    "silu",
    "softmax",
    "softmin",
    "softplus",
    "softshrink",
    "softsign",
    "swiglu",
    "tanhshrink",
    "threshold",
]


# Piecewise linear


def relu(input: Operand, inplace: bool = False) -> Tensor:
    """Return `max(input, 0)`, or with `inplace` write it into `input`."""
    if not inplace:
        return _relu(input)
    update(_relu, input)
    return as_tensor(input)


@op
def _relu(input: Operand) -> jax.Array:
    return jnp.asarray(jax.nn.relu(real_input(input)))


@op
def relu6(x: Operand) -> jax.Array:
    """Return `min(max(x, 0), 6)`."""
    x = real_input(x)
    return jnp.where(x <= 0, 0, jnp.where(x > 6, 6, x))


@op
def leaky_relu(input: Operand, alpha: Operand = 0.2) -> jax.Array:
    """Return `input` where it is positive, and `alpha * input` elsewhere."""
    x = real_input(input)
    slope = jnp.asarray(alpha).astype(x.dtype)
    if not is_float(x.dtype):
        return jnp.where(x > 0, x, slope * x)
    return x * jnp.where(x > 0, 1, jnp.where(x == 0, (1 + slope) / 2, slope))


@op
def prelu(input: Operand, weight: Operand) -> jax.Array:
    """`leaky_relu` with a slope for each channel (axis 1), or one for all."""
    x = float_input(input)
    if weight.ndim > 1:
        raise ValueError(f"the weight must have one axis, got shape {weight.shape}.")
    holds = weight.size == 1 or x.shape[1:2] == weight.shape
    require_input(x, holds, f"(batch, {weight.size}, ...)")
    slope = weight.astype(x.dtype).reshape((-1, *[1] * (x.ndim - 2)) if x.ndim else ())
    return jnp.where(x > 0, x, slope * x)


def rrelu(input: Operand, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """`leaky_relu` with each element's slope drawn uniformly between `lower` and `upper`."""
    if number("ops.rrelu", "lower", lower) > number("ops.rrelu", "upper", upper):
        raise ValueError(f"ops.rrelu: lower must not be above upper, got {lower} and {upper}.")
    input = as_tensor(input)
    return _rrelu(input, next_key(input.device), lower, upper)


@op
def _rrelu(input: Operand, key: Operand, lower: Operand, upper: Operand) -> jax.Array:
    x = float_input(input)
    slope = jax.random.uniform(as_jax_key(key), x.shape, jnp.float32, lower, upper)
    return x * jnp.where(x < 0, slope.astype(x.dtype), x > 0)


@op
def hardtanh(input: Operand, min_val: float = -1.0, max_val: float = 1.0) -> jax.Array:
    """Clip to `[min_val, max_val]`."""
    if number("ops.hardtanh", "min_val", min_val) > number("ops.hardtanh", "max_val", max_val):
        raise ValueError(f"min_val must not be above max_val, got {min_val} and {max_val}.")
    x = real_input(input)
    return jnp.clip(x, jnp.asarray(min_val).astype(x.dtype), jnp.asarray(max_val).astype(x.dtype))


@op
def hardsigmoid(input: Operand) -> jax.Array:
    """Return `relu6(input + 3) / 6`."""
    x = real_input(input)
    return jnp.where(x <= -3, 0, jnp.where(x >= 3, 1, (x + 3) / 6)).astype(x.dtype)


@op
def hardswish(input: Operand) -> jax.Array:
    """Return `input * relu6(input + 3) / 6`."""
    x = real_input(input)
    return jnp.where(x < -3, 0, jnp.where(x > 3, x, x * (x + 3) / 6)).astype(x.dtype)


@op
def hardshrink(input: Operand, lambd: float = 0.5) -> jax.Array:
    """Zero the elements within `lambd` of zero."""
    x = float_input(input)
    return jnp.where(jnp.abs(x) <= number("ops.hardshrink", "lambd", lambd), 0, x)


@op
def softshrink(input: Operand, lambd: float = 0.5) -> jax.Array:
    """Move each element `lambd` towards zero, and no further."""
    x, lambd = float_input(input), non_negative("ops.softshrink", "lambd", lambd)
    return jnp.where(jnp.abs(x) <= lambd, 0, x - jnp.sign(x) * lambd)


@op
def threshold(input: Operand, thr: Operand, value: Operand) -> jax.Array:
    """Return `input` where it is above `thr`, and `value` elsewhere."""
    x = real_input(input)
    return jnp.where(x > thr, x, jnp.asarray(value).astype(x.dtype))


# Smooth


@op
def gelu(input: Operand, approximate: str = "none") -> jax.Array:
    """Return `input * P(N(0, 1) < input)`: exactly, or for `"tanh"` by the usual approximation."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', got {approximate!r}.")
    return kernel.gelu(float_input(input), approximate == "tanh")


@op
def fast_gelu(x: Operand) -> jax.Array:
    """Return `x * sigmoid(1.702 * x)`."""
    x = float_input(x)
    return jnp.multiply(x, jax.nn.sigmoid(1.702 * x))


@op
def elu(input_x: Operand, alpha: float = 1.0) -> jax.Array:
    """Return `input_x` where it is positive, and `alpha * (exp(input_x) - 1)` elsewhere."""
    return jnp.asarray(jax.nn.elu(float_input(input_x), finite("ops.elu", "alpha", alpha)))


@op
def celu(x: Operand, alpha: float = 1.0) -> jax.Array:
    """Return `alpha * elu(x / alpha)`, whose slope is continuous for any `alpha`."""
    if finite("ops.celu", "alpha", alpha) == 0:
        raise ValueError("alpha must not be 0.")
    x = float_input(x)
    return jnp.where(x > 0, x, alpha * jnp.expm1(jnp.where(x > 0, 0, x) / alpha))


@op
def selu(input_x: Operand) -> jax.Array:
    """Return `1.0507 * elu(input_x, 1.6733)`, which keeps unit normals' mean and variance."""
    return jnp.asarray(jax.nn.selu(float_input(input_x)))


@op
def silu(input: Operand) -> jax.Array:
    """Return `input * sigmoid(input)`, also called swish."""
    return jnp.asarray(jax.nn.silu(float_input(input)))


@op
def mish(x: Operand) -> jax.Array:
    """Return `x * tanh(softplus(x))`."""
    x = float_input(x)
    # tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2), and is 1 to rounding past 20.
    power = jnp.exp(jnp.minimum(widened(x), 20))
    n = power * (power + 2)
    return jnp.asarray(x * (n / (n + 2)), x.dtype)


@op
def softplus(input: Operand, beta: float = 1, threshold: float = 20) -> jax.Array:
    """Return `log(1 + exp(beta * input)) / beta`, or `input` where that product is large."""
    if finite("ops.softplus", "beta", beta) == 0:
        raise ValueError("beta must not be 0.")
    x = float_input(input)
    return jnp.where(beta * x > threshold, x, jax.nn.softplus(beta * x) / beta)


@op
def logsigmoid(x: Operand) -> jax.Array:
    """Return `log(sigmoid(x))`, without overflow."""
    return jnp.asarray(jax.nn.log_sigmoid(float_input(x)))


@op
def softsign(x: Operand) -> jax.Array:
    """Return `x / (1 + abs(x))`."""
    return jnp.asarray(jax.nn.soft_sign(float_input(x)))


@op
def tanhshrink(input: Operand) -> jax.Array:
    """Return `input - tanh(input)`."""
    x = float_input(input)
    return x - jnp.tanh(x)


# Gates


def _halves(x: jax.Array, axis: int) -> Sequence[jax.Array]:
    axis = as_axis(axis, x.ndim)
    require_input(x, x.ndim > 0 and x.shape[axis] % 2 == 0, f"(...) with axis {axis} even")
    return jnp.split(float_input(x), 2, axis)


@op
def glu(x: Operand, axis: int = -1) -> jax.Array:
    """Return `a * sigmoid(b)` for the two halves of `axis`."""
    a, b = _halves(x, axis)
    return jnp.multiply(a, jax.nn.sigmoid(b))


@op
def swiglu(input: Operand, dim: int = -1) -> jax.Array:
    """Return `silu(a) * b` for the two halves of `dim`."""
    a, b = _halves(input, dim)
    return jnp.multiply(jax.nn.silu(a), b)


# Distributions


def _logits(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    return float_input(x if dtype is None else x.astype(as_dtype(dtype)))


@op
def softmax(input: Operand, axis: int = -1, *, dtype: DTypeLike = None) -> jax.Array:
    """Return `exp(input) / sum(exp(input))` along `axis`, after converting to `dtype`."""
    return kernel.softmax(_logits(input, dtype), as_axis(axis, input.ndim))


@op
def softmin(x: Operand, axis: int = -1, *, dtype: DTypeLike = None) -> jax.Array:
    """Return `softmax(-x)`."""
    return kernel.softmax(-_logits(x, dtype), as_axis(axis, x.ndim))


@op
def log_softmax(logits: Operand, axis: int = -1, *, dtype: DTypeLike = None) -> jax.Array:
    """Return `logits - log(sum(exp(logits)))` along `axis`, after converting to `dtype`."""
    return kernel.log_softmax(_logits(logits, dtype), as_axis(axis, logits.ndim))


def gumbel_softmax(logits: Operand, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """Return `softmax((logits + Gumbel noise) / tau)`.

    With `hard` the result is one-hot, and has the soft one's gradient.
    """
    if not isinstance(tau, Tensor):
        positive("ops.gumbel_softmax", "tau", tau)
    logits = as_tensor(logits)
    return _gumbel_softmax(logits, next_key(logits.device), tau, hard, dim)


@op
def _gumbel_softmax(logits: Operand, key: Operand, tau: Operand, hard: bool, dim: int) -> jax.Array:
    x, axis = widened(float_input(logits)), as_axis(dim, logits.ndim)
    y = kernel.softmax((x + jax.random.gumbel(as_jax_key(key), x.shape, x.dtype)) / tau, axis)
    if hard:
        one_hot = jax.nn.one_hot(y.argmax(axis), y.shape[axis], dtype=y.dtype, axis=axis)
        y = one_hot + (y - jax.lax.stop_gradient(y))
    return y.astype(logits.dtype)
