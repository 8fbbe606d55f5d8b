"""One layer and one direction of a recurrent network, and its single step."""

from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from cellnet.kernels.dense import linear
from cellnet.kernels.layout import widened
from cellnet.kernels.reduction import add_bias
from cellnet.kernels.target import materialized

Kind = Literal["lstm", "gru", "tanh", "relu"]
State = tuple[Array, ...]


class Weights(NamedTuple):
    """A cell's parameters. Gates are stacked i, f, g, o for an LSTM and r, z, n for a GRU."""

    input: Array  # (gates * hidden, features)
    hidden: Array  # (gates * hidden, hidden)
    input_bias: Array | None = None
    hidden_bias: Array | None = None


def recurrent_step(kind: Kind, x: Array, state: State, weights: Weights) -> State:
    """Advance ``state``, ``(h, c)`` for an LSTM and else ``(h,)``, by ``(batch, features)``."""
    from_input = linear(x, weights.input, weights.input_bias)
    from_hidden = linear(state[0], weights.hidden, weights.hidden_bias)
    return _advance(kind, _sums(kind, from_input, from_hidden), state)


def recurrent_layer(
    kind: Kind,
    x: Array,
    state: State,
    weights: Weights,
    reverse: bool = False,
    lengths: Array | None = None,
) -> tuple[Array, State]:
    """Run over ``(time, batch, features)``; return every ``h`` and the last state.

    Past its entry in ``lengths``, a row keeps its state and outputs zeros, whatever ``x`` holds.
    """
    live = None
    if lengths is not None:
        live = (jnp.arange(x.shape[0], dtype=jnp.int32)[:, None] < lengths)[..., None]
        x = jnp.where(live, x, 0)
    zeros = jnp.zeros(len(weights.hidden), x.dtype)
    biases = tuple(zeros if bias is None else bias for bias in weights[2:])
    outputs, state = _scan(
        kind, reverse, linear(x, weights.input), tuple(state), weights.hidden, biases, live
    )
    return outputs if live is None else jnp.where(live, outputs, 0), state


def _sums(kind: Kind, from_input: Array, from_hidden: Array) -> tuple[Array, ...]:
    """Add the two products. A GRU's last third stays apart, as its reset gate comes between."""
    a, b = widened(from_input), widened(from_hidden)
    if kind != "gru":
        return (a + b,)
    cut = 2 * a.shape[-1] // 3
    return a[..., :cut] + b[..., :cut], a[..., cut:], b[..., cut:]


def _advance(kind: Kind, sums: tuple[Array, ...], state: State) -> State:
    total, h = sums[0], state[0]
    if kind == "lstm":
        # One tanh serves all four gates: XLA does not vectorize a loop that holds several.
        slope = np.repeat(np.array([[0.5, 0.5, 1, 0.5]], total.dtype), h.shape[-1], 1)
        i, f, g, o = jnp.split(_squash(total, slope), 4, -1)
        c = f * state[1] + i * g
        return (o * jnp.tanh(c)).astype(h.dtype), c.astype(state[1].dtype)
    if kind == "gru":
        r, z = jnp.split(_squash(total, 0.5), 2, -1)
        n = jnp.tanh(sums[1] + r * sums[2])
        return ((n + z * (h - n)).astype(h.dtype),)
    return ((jnp.tanh if kind == "tanh" else jax.nn.relu)(total).astype(h.dtype),)


def _squash(x: Array, slope: np.ndarray | float) -> Array:
    """Return the logistic function where ``slope`` is 1/2, and tanh where it is 1."""
    return materialized(jnp.tanh(x * slope)) * slope + (1 - slope)


@jax.custom_jvp
def _hidden_product(h: Array, weight: Array, transposed: Array) -> Array:
    return h @ transposed


@partial(_hidden_product.defjvp, symbolic_zeros=True)
def _hidden_product_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Have the gradient read ``weight``, so that neither loop transposes anything."""
    (h, weight, transposed), (d_h, _, d_transposed) = primals, tangents
    y = _hidden_product(h, weight, transposed)
    d_y = jnp.zeros_like(y) if isinstance(d_h, SymbolicZero) else jnp.inner(d_h, weight)
    return y, d_y if isinstance(d_transposed, SymbolicZero) else d_y + h @ d_transposed


def _loop(
    kind: Kind,
    reverse: bool,
    from_input: Array,
    state: State,
    weight: Array,
    biases: State,
    live: Array | None,
    extra: Array | None = None,
) -> tuple[Array, State]:
    """Scan over time. ``extra`` is added to each step's hidden product."""
    transposed = weight.T
    # Recomputing the gates is cheaper than stacking every intermediate over time.
    advance = jax.checkpoint(partial(_advance, kind), prevent_cse=False)

    def step(state: State, inputs: tuple[Array, Array | None, Array | None]) -> tuple[State, Array]:
        a, live, extra = inputs
        b = _hidden_product(state[0], weight, transposed) + biases[1]
        new = advance(_sums(kind, a + biases[0], b if extra is None else b + extra), state)
        if live is not None:
            new = tuple(jnp.where(live, *pair) for pair in zip(new, state, strict=True))
        return new, new[0]

    state, outputs = lax.scan(step, state, (from_input, live, extra), reverse=reverse)
    return outputs, state


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _scan(
    kind: Kind,
    reverse: bool,
    from_input: Array,
    state: State,
    weight: Array,
    biases: State,
    live: Array | None,
) -> tuple[Array, State]:
    return _loop(kind, reverse, from_input, state, weight, biases, live)


@_scan.defjvp
def _scan_jvp(
    kind: Kind, reverse: bool, primals: Any, tangents: Any
) -> tuple[tuple[Array, State], tuple[Array, State]]:
    """Keep the parameters' tangents out of the loop, so each gradient is one product after it."""
    from_input, state, weight, biases, live = primals
    d_input, d_state, d_weight, d_biases, _ = tangents
    # Only a GRU tells what comes from the input and what from the hidden state apart.
    extra = jnp.zeros_like(from_input) if kind == "gru" else None
    result, push = jax.linearize(
        lambda a, state, extra: _loop(kind, reverse, a, state, weight, biases, live, extra),
        from_input,
        state,
        extra,
    )
    outputs, first = result[0], state[0][None]
    previous = (
        jnp.concatenate([outputs, first])[1:] if reverse else jnp.concatenate([first, outputs])[:-1]
    )
    d_input = add_bias(d_input, d_biases[0])
    d_hidden = add_bias(jnp.inner(previous, d_weight), d_biases[1])
    if extra is None:
        return result, push(d_input + d_hidden, d_state, None)
    return result, push(d_input, d_state, d_hidden)
