"""The optimizers' formulas, in plain JAX.

Each maps `(weight, gradient, *slots)` to `(weight, *slots)`. Its keywords name the optimizer's
attributes, but for `lr`, `step` (which counts from 1) and `weight_decay`. A rule that does not
take `weight_decay` finds it added to the gradient.
"""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

A: TypeAlias = jax.Array
State: TypeAlias = tuple[A, ...]


def descent(w: A, g: A, *, lr: A) -> State:
    return (w - lr * g,)


def momentum(w: A, g: A, v: A, *, lr: A, momentum: A, use_nesterov: bool) -> State:
    v = momentum * v + g
    return w - lr * (g + momentum * v if use_nesterov else v), v


def dampened(w: A, g: A, v: A, first: A, *, lr: A, momentum: A, dampening: A) -> State:
    v = jnp.where(first > 0, g, momentum * v + (1 - dampening) * g)
    return w - lr * v, v, jnp.zeros_like(first)


def _average(old: A, new: A, keep: A) -> A:
    return keep * old + (1 - keep) * new


def adam(
    w: A,
    g: A,
    m: A,
    v: A,
    *largest_v: A,
    lr: A,
    beta1: A,
    beta2: A,
    beta1_power: A,
    beta2_power: A,
    eps: A,
    use_nesterov: bool,
) -> State:
    m, v = _average(m, g, beta1), _average(v, g * g, beta2)
    largest_v = tuple(jnp.maximum(each, v) for each in largest_v)  # AMSGrad's one more slot
    rate = lr * jnp.sqrt(1 - beta2_power) / (1 - beta1_power)
    direction = _average(m, g, beta1) if use_nesterov else m
    return w - rate * direction / (jnp.sqrt((v, *largest_v)[-1]) + eps), m, v, *largest_v


def counted_adam(*state: A, lr: A, step: A, beta1: A, beta2: A, eps: A, eps_last: bool) -> State:
    """Do as `adam`. With `eps_last`, `eps` is added after the bias correction, as in PyTorch."""
    powers: dict[str, Any] = {"beta1_power": beta1**step, "beta2_power": beta2**step}
    eps = eps * jnp.sqrt(1 - powers["beta2_power"]) if eps_last else eps
    return adam(*state, lr=lr, beta1=beta1, beta2=beta2, eps=eps, use_nesterov=False, **powers)


def decoupled_adam(
    w: A,
    *rest: A,
    lr: A,
    step: A,
    beta1: A,
    beta2: A,
    eps: A,
    eps_last: bool,
    weight_decay: A | None,
) -> State:
    w = w if weight_decay is None else w * (1 - lr * weight_decay)
    return counted_adam(
        w, *rest, lr=lr, step=step, beta1=beta1, beta2=beta2, eps=eps, eps_last=eps_last
    )


def adam_weight_decay(
    w: A, g: A, m: A, v: A, *, lr: A, beta1: A, beta2: A, eps: A, weight_decay: A | None
) -> State:
    m, v = _average(m, g, beta1), _average(v, g * g, beta2)
    return w - lr * _with_decay(m / (jnp.sqrt(v) + eps), w, weight_decay), m, v


def _with_decay(direction: A, w: A, weight_decay: A | None) -> A:
    return direction if weight_decay is None else direction + weight_decay * w


def adamax(w: A, g: A, m: A, v: A, *, lr: A, beta1: A, beta2: A, beta1_power: A, eps: A) -> State:
    m, v = _average(m, g, beta1), jnp.maximum(beta2 * v, jnp.abs(g))
    return w - lr / (1 - beta1_power) * m / (v + eps), m, v


def floored_adamax(w: A, g: A, m: A, v: A, *, lr: A, step: A, beta1: A, beta2: A, eps: A) -> State:
    m, v = _average(m, g, beta1), jnp.maximum(beta2 * v, jnp.abs(g) + eps)
    return w - lr / (1 - beta1**step) * m / v, m, v


def nadam(
    w: A,
    g: A,
    m: A,
    v: A,
    kept: A,
    *,
    lr: A,
    step: A,
    beta1: A,
    beta2: A,
    eps: A,
    momentum_decay: A,
) -> State:
    m, v = _average(m, g, beta1), _average(v, g * g, beta2)
    now, then = (beta1 * (1 - 0.96 ** (t * momentum_decay) / 2) for t in (step, step + 1))
    kept = kept * now
    direction = (1 - now) / (1 - kept) * g + then / (1 - kept * then) * m
    return w - lr * direction / (jnp.sqrt(v / (1 - beta2**step)) + eps), m, v, kept


def radam(w: A, g: A, m: A, v: A, *, lr: A, step: A, beta1: A, beta2: A, eps: A) -> State:
    m, v = _average(m, g, beta1), _average(v, g * g, beta2)
    # The length is a small difference of large numbers, which float32 would get wrong by 0.1.
    power, longest = beta2 ** step.astype(jnp.float64), 2 / (1 - beta2) - 1
    length = longest - 2 * step * power / (1 - power)
    now, last = ((each - 4) * (each - 2) / each for each in (length, longest))
    scale = jnp.sqrt((1 - power) * now / last).astype(w.dtype) / (jnp.sqrt(v) + eps)
    return w - lr / (1 - beta1**step) * m * jnp.where(length > 5, scale, 1), m, v


def lamb(
    w: A, g: A, m: A, v: A, *, lr: A, step: A, beta1: A, beta2: A, eps: A, weight_decay: A | None
) -> State:
    m, v = _average(m, g, beta1), _average(v, g * g, beta2)
    mean, square = m / (1 - beta1**step), v / (1 - beta2**step)
    length = _norm(_with_decay(mean * jax.lax.rsqrt(square + eps), w, weight_decay))
    trust = jnp.where((_norm(w) > 0) & (_norm(g) > 0), jnp.minimum(_norm(w) / length, 10), 1)
    return w - lr * trust * _with_decay(mean / (jnp.sqrt(square) + eps), w, weight_decay), m, v


def _norm(x: A) -> A:
    return jnp.sqrt(jnp.sum(x * x))


def _rms(x: A) -> A:
    return jnp.sqrt(jnp.mean(x * x))


def adafactor(
    w: A,
    g: A,
    rows: A,
    columns: A,
    v: A,
    *m: A,
    lr: A,
    step: A,
    eps: tuple[float, float],
    clip_threshold: A,
    decay_rate: A,
    beta1: A,
    weight_decay: A | None,
    loss_scale: A,
    scale_parameter: bool,
    relative_step: bool,
    warmup_init: bool,
) -> State:
    if relative_step:
        lr = jnp.minimum(1e-6 * step if warmup_init else 1e-2, jax.lax.rsqrt(step))
    lr = lr * jnp.maximum(eps[1], _rms(w)) if scale_parameter else lr
    square, keep = g * g + eps[0], 1 - step**-decay_rate
    if w.ndim > 1:
        rows, columns = (
            _average(rows, square.mean(-1), keep),
            _average(columns, square.mean(-2), keep),
        )
        by_row = jax.lax.rsqrt(rows / rows.mean(-1, keepdims=True))
        change = g * by_row[..., None] * jax.lax.rsqrt(columns)[..., None, :]
    else:
        v = _average(v, square, keep)
        change = g * jax.lax.rsqrt(v)
    change = lr * change / jnp.maximum(_rms(change) / clip_threshold, 1)
    m = tuple(_average(each, change, beta1) for each in m)  # one more slot, if there is a beta1
    w = w if weight_decay is None else w * (1 - lr * weight_decay / loss_scale)
    return w - (change, *m)[-1], rows, columns, v, *m


def lars_gradient(
    w: A, g: A, *, lr: A, weight_decay: A | float, coefficient: float, epsilon: float, clip: bool
) -> A:
    """Return the decayed gradient, scaled by its layer's trust ratio."""
    trust = coefficient * _norm(w) / (_norm(g) + weight_decay * _norm(w) + epsilon)
    trust = jnp.where((_norm(w) > 0) & (_norm(g) > 0), trust, 1)
    return (jnp.minimum(trust / lr, 1) if clip else trust) * (g + weight_decay * w)


def rmsprop(
    w: A, g: A, square: A, v: A, *mean: A, lr: A, decay: A, momentum: A, epsilon: A
) -> State:
    variance, square, *means = _running_variance(g, square, mean, decay)
    v = momentum * v + lr * g * jax.lax.rsqrt(variance + epsilon)
    return w - v, square, v, *means


def offset_rmsprop(
    w: A, g: A, square: A, v: A, *mean: A, lr: A, alpha: A, momentum: A, eps: A
) -> State:
    """Do as `rmsprop`, but with `eps` outside the root and `lr` outside the momentum."""
    variance, square, *means = _running_variance(g, square, mean, alpha)
    v = momentum * v + g / (jnp.sqrt(variance) + eps)
    return w - lr * v, square, v, *means


def _running_variance(g: A, square: A, mean: State, keep: A) -> State:
    square = _average(square, g * g, keep)
    mean = tuple(_average(each, g, keep) for each in mean)  # the centred form's one more slot
    return jnp.maximum(square - mean[0] ** 2, 0) if mean else square, square, *mean


def adagrad(w: A, g: A, total: A, *, lr: A, update_slots: bool) -> State:
    total = total + g * g if update_slots else total
    return w - lr * g * jax.lax.rsqrt(total + 1e-8), total  # the total may still be zero


def adadelta(w: A, g: A, square: A, square_change: A, *, lr: A, rho: A, epsilon: A) -> State:
    square = _average(square, g * g, rho)
    change = jnp.sqrt((square_change + epsilon) / (square + epsilon)) * g
    return w - lr * change, square, _average(square_change, change * change, rho)


def ftrl(w: A, g: A, total: A, linear: A, *, lr: A, l1: A, l2: A, lr_power: A) -> State:
    before, total = total**-lr_power, total + g * g
    linear = linear + g - (total**-lr_power - before) / lr * w
    shrunk = -_shrunk(linear, l1) / (total**-lr_power / lr + 2 * l2)
    return jnp.where(jnp.abs(linear) <= l1, 0, shrunk), total, linear


def scaled_momentum(w: A, g: A, v: A, *, lr: A, keep: A, decay: A, scale: A) -> State:
    return momentum(w, (g + decay * w) * scale, v, lr=lr, momentum=keep, use_nesterov=False)


def any_descent(
    w: A, g: A, v: A, first: A, *, lr: A, momentum: A, dampening: A, weight_decay: A, nesterov: bool
) -> State:
    """Do as `descent`, `momentum` or `dampened`, whichever a momentum that may vary calls for."""
    g = _with_decay(g, w, weight_decay)
    moved, *slots = dampened(w, g, v, first, lr=lr, momentum=momentum, dampening=dampening)
    moved = w - lr * (g + momentum * slots[0]) if nesterov else moved
    pairs = zip((moved, *slots), (w - lr * g, v, first), strict=True)
    return tuple(jnp.where(momentum > 0, *pair) for pair in pairs)


def offset_adagrad(w: A, g: A, total: A, *, lr: A, epsilon: A, update_slots: bool) -> State:
    total = total + g * g if update_slots else total
    return w - lr * g / (jnp.sqrt(total) + epsilon), total


def slowing_adagrad(w: A, g: A, total: A, *, lr: A, step: A, lr_decay: A, eps: A) -> State:
    rate = lr / (1 + (step - 1) * lr_decay)
    return offset_adagrad(w, g, total, lr=rate, epsilon=eps, update_slots=True)


def _shrunk(x: A, by: A) -> A:
    return x - jnp.clip(x, -by, by)


def proximal_descent(w: A, g: A, *, lr: A, l1: A, l2: A) -> State:
    return (_shrunk(w - lr * g, lr * l1) / (1 + lr * l2),)


def proximal_adagrad(w: A, g: A, total: A, *, lr: A, l1: A, l2: A) -> State:
    total = total + g * g
    rate = jnp.where(total > 0, lr * jax.lax.rsqrt(total), 0)
    return *proximal_descent(w, g, lr=rate, l1=l1, l2=l2), total


def dual_averaging(w: A, g: A, total: A, squares: A, *, lr: A, l1: A, l2: A, step: A) -> State:
    total, squares = total + g, squares + g * g
    return -lr * _shrunk(total, l1 * step) / (l2 * step * lr + jnp.sqrt(squares)), total, squares


def sign_agreement(
    w: A, g: A, m: A, *, lr: A, alpha: A, sign_decay: A, beta: A, is_power: bool
) -> State:
    m = _average(m, g, beta)
    agreement = sign_decay * jnp.sign(g) * jnp.sign(m)
    return w - lr * (jnp.exp(alpha * agreement) if is_power else alpha + agreement) * g, m


def averaged_descent(
    w: A, g: A, mu: A, eta: A, mean: A, *, lr: A, step: A, lambd: A, alpha: A, t0: A
) -> State:
    eta = jnp.where(step == 1, lr, eta)
    w = w * (1 - lambd * eta) - eta * g
    mean = jnp.where(mu == 1, w, mean + mu * (w - mean))
    return w, 1 / jnp.maximum(1, step - t0), lr / (1 + lambd * lr * step) ** alpha, mean


def rprop(
    w: A,
    g: A,
    last: A,
    size: A,
    *,
    lr: A,
    step: A,
    etaminus: A,
    etaplus: A,
    step_size_min: A,
    step_size_max: A,
) -> State:
    agreement = jnp.sign(g) * jnp.sign(last)
    growth = jnp.select([agreement > 0, agreement < 0], [etaplus, etaminus], 1)
    size = jnp.clip(jnp.where(step == 1, lr, size) * growth, step_size_min, step_size_max)
    g = jnp.where(agreement < 0, 0, g)
    return w - size * jnp.sign(g), g, size
