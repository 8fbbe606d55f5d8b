"""THOR: momentum on gradients that Kronecker factors of the Fisher matrix precondition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.parameter import Parameter
from cellnet.core.state import is_differentiating
from cellnet.core.tensor import Tensor
from cellnet.core.writes import update
from cellnet.nn._cell import Cell
from cellnet.nn._containers import CellList
from cellnet.nn._convolution import Conv2d
from cellnet.nn._dense import Dense
from cellnet.nn._embedding import Embedding
from cellnet.nn._fused_step import check_gradients
from cellnet.nn._normalization import LayerNorm
from cellnet.nn._optimizer import LearningRate, decayed
from cellnet.nn._optimizers import Momentum
from cellnet.ops._dense import dense
from cellnet.ops._patches import window_columns
from cellnet.ops._sliding import Sliding
from cellnet.support.arguments import flag, integer, non_negative, positive, positive_int
from cellnet.transforms.custom import with_gradient

__all__ = ["thor"]

_BLOCK = 128  # of a factor, only the diagonal blocks of this size are kept


class thor(Momentum):
    """THOR (Chen et al., 2021), as MindSpore computes it on a GPU.

    The gradient `g` of each `Dense`, ungrouped `Conv2d` and `Embedding` weight becomes
    `inverse(G + d) @ g @ inverse(A + d)`. `A` and `G` are the second moments of the layer's inputs
    and of its outputs' gradients, and `d` is `sqrt(damping)` on the diagonal. That of a `LayerNorm`
    becomes `g / (g**2 / batch_size + d)`. Then come weight decay, clipping and momentum.

    Args:
        net: The network, whose layers from now on show the optimizer their gradients.
        damping: One positive number for each step.
        batch_size: What the loss is a mean over.
        decay_filter: Chooses the parameters that decay; by default all.
        split_indices: A hint, without effect.
        enable_clip_grad: Scale each preconditioned gradient down to a norm of at most 1.
        frequency: How many steps pass from one estimate of the factors to the next.
    """

    def __init__(
        self,
        net: Cell,
        learning_rate: LearningRate,
        damping: Tensor | Sequence[float],
        momentum: float,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        batch_size: int = 32,
        use_nesterov: bool = False,
        decay_filter: Callable[[Parameter], bool] = lambda parameter: True,
        split_indices: Sequence[int] | None = None,
        enable_clip_grad: bool = False,
        frequency: int = 100,
    ) -> None:
        super().__init__(net.trainable_params(), learning_rate, momentum, use_nesterov=use_nesterov)
        dampings = np.asarray(damping, np.float32)
        if dampings.ndim != 1 or not (dampings > 0).all():
            raise ValueError(f"thor: damping needs a positive number a step, got {dampings!r:.80}.")
        self.damping = Tensor(dampings, device=self._home)
        self.frequency = integer(self, "frequency", frequency, 2)
        self.batch_size = positive_int(self, "batch_size", batch_size)
        self.enable_clip_grad = flag(self, "enable_clip_grad", enable_clip_grad)
        self.loss_scale = positive(self, "loss_scale", loss_scale)  # undone here, not by the base
        decay = non_negative(self, "weight_decay", weight_decay)
        self._decays = tuple(decay * bool(decay_filter(each)) for each in self.parameters)

        places = {id(each): place for place, each in enumerate(self.parameters)}
        cells = [cell for _, cell in net.cells_and_names()]
        layers = {places[key]: cell for cell in cells if (key := id(_weight_of(cell))) in places}
        normed = {id(p) for c in cells if isinstance(c, LayerNorm) for p in c.trainable_params()}
        self._is_normed = tuple(key in normed for key in places)
        self._factored = tuple(layers)
        each_factors = [_Factors(self, *each) for each in layers.items()]
        self.factors: Any = CellList(each_factors, auto_prefix=False)
        for layer, factors in zip(layers.values(), each_factors, strict=True):
            layer._switch_wrapper(_Watch, False)
            layer._add_wrapper(_Watch(factors), outermost=False)

    def get_frequency(self) -> int:
        """Return `frequency`."""
        return self.frequency

    def construct(self, gradients: Sequence[Tensor]) -> bool:
        found = list(check_gradients(self, gradients))
        what = "thor: the list of dampings is too short: step"
        require_range(self.global_step, 0, len(self.damping), what)
        for place, factors in zip(self._factored, self.factors, strict=True):
            found[place] = _preconditioned(found[place], factors.a_inverse, factors.g_inverse)
        settings = 1 / self.loss_scale, self.batch_size, self.enable_clip_grad
        steps = zip(found, self.parameters, self._decays, self._is_normed, strict=True)
        return super().construct(
            [_finished(*each, self.damping, self.global_step, *settings) for each in steps]
        )


def _weight_of(cell: Any) -> Tensor | None:
    """Return the weight that has factors, if the Cell computes as its built-in class does."""
    construct = type(cell).construct
    if construct is Embedding.construct:
        return cell.embedding_table  # type: ignore[no-any-return]
    plain = isinstance(cell, Conv2d) and cell.group == 1 and cell.data_format == "NCHW"
    has_factors = construct is Dense.construct or (plain and construct is Conv2d.construct)
    return cell.weight if has_factors else None


class _Factors(Cell):
    """The inverse factors of one weight. That of an embedding's inputs is only a diagonal."""

    _follows_dtype = False

    def __init__(self, optimizer: thor, place: int, layer: Cell) -> None:
        super().__init__(auto_prefix=False)
        weight = optimizer.parameters[place]
        outputs, inputs = len(weight), weight.size // len(weight)
        if isinstance(layer, Embedding):
            a, g = np.ones(outputs, np.float32), _identity_blocks(inputs)
        else:
            a, g = _identity_blocks(inputs), _identity_blocks(outputs)
        self.a_inverse = Parameter(a, f"matrix_a_inv_{place}", False, device=weight.device)
        self.g_inverse = Parameter(g, f"matrix_g_inv_{place}", False, device=weight.device)
        self.global_step, self.damping = optimizer.global_step, optimizer.damping
        self.settings = optimizer.frequency, optimizer.batch_size, 1 / optimizer.loss_scale
        self.sliding = layer._sliding if isinstance(layer, Conv2d) else None

    def estimate(self, saved: list[Tensor], gradients: list[Tensor]) -> list[Tensor]:
        """Take a layer's input and its output's gradient, and pass the gradient on."""
        schedule = self.damping, self.global_step, *self.settings
        seen = saved[0], gradients[0], self.sliding
        update(_estimated, self.a_inverse, self.g_inverse, *seen, *schedule)
        return gradients


class _Watch:
    """Wraps a layer's `construct`, inside all of its hooks."""

    rank = 7

    def __init__(self, factors: _Factors) -> None:
        self.factors = factors

    def __call__(self, cell: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not is_differentiating():
            return call(*args, **kwargs)
        [x], activation = [*args, *kwargs.values()], getattr(cell, "activation", None)
        y = call(x) if activation is None else dense(x, cell.weight, cell.bias)
        [y] = with_gradient("thor", [y], [y], self.factors.estimate, [x])
        return y if activation is None else activation(y)


def _identity_blocks(size: int) -> Any:
    return np.tile(np.eye(min(size, _BLOCK), dtype=np.float32), (-(-size // _BLOCK), 1, 1))


def _in_blocks(rows: jax.Array, blocks: jax.Array) -> jax.Array:
    """Split the last axis into `(count, size)`, filling the last block with zeros."""
    count, size, _ = blocks.shape
    filled = jnp.pad(rows, [(0, 0), (0, count * size - rows.shape[1])])
    return filled.reshape(len(rows), count, size)


def _inverse_moment(rows: jax.Array, like: jax.Array, damping: jax.Array) -> jax.Array:
    parts = _in_blocks(rows, like)
    moment = jnp.einsum("nbi,nbj->bij", parts, parts, precision="highest") / len(rows)
    return jnp.linalg.inv(moment + jnp.sqrt(damping) * jnp.eye(like.shape[1], dtype=like.dtype))  # type: ignore[no-any-return]


@op(name="thor", costly=True)
def _estimated(
    a: Operand,
    g: Operand,
    x: Operand,
    dy: Operand,
    sliding: Sliding | None,
    dampings: Operand,
    step: Operand,
    frequency: int,
    batch_size: int,
    unscale: float,
) -> tuple[jax.Array, jax.Array]:
    def estimate() -> tuple[jax.Array, jax.Array]:
        damping, errors = dampings[step[0]], dy.astype(g.dtype) * (batch_size * unscale)
        if a.ndim == 1:
            counts = jnp.zeros_like(a).at[x].add(1)
            errors = errors.reshape(x.size, -1)
            return 1 / (counts / batch_size + damping**0.5), _inverse_moment(errors, g, damping)
        inputs, share = x.astype(a.dtype), 1.0
        if sliding is not None:  # each window of the batch's mean image is a sample
            inputs = window_columns(inputs.mean(0, keepdims=True), sliding)[0].T
            errors, share = errors.mean(0).reshape(dy.shape[1], -1).T, 1 / len(inputs)
        a_inverse, g_inverse = (
            _inverse_moment(rows.reshape(-1, rows.shape[-1]), like, damping * share) * share**0.5
            for rows, like in ((inputs, a), (errors, g))
        )
        return a_inverse, g_inverse

    return jax.lax.cond(step[0] % frequency == 0, estimate, lambda: (a, g))  # type: ignore[no-any-return]


def _times(rows: jax.Array, blocks: jax.Array) -> jax.Array:
    product = jnp.einsum("nbi,bij->nbj", _in_blocks(rows, blocks), blocks)
    return product.reshape(len(rows), -1)[:, : rows.shape[1]]


@op(name="thor")
def _preconditioned(gradient: Operand, a: Operand, g: Operand) -> jax.Array:
    rows = gradient.reshape(len(gradient), -1)
    rows = _times(a[:, None] * rows, g) if a.ndim == 1 else _times(_times(rows, a).T, g).T
    return rows.reshape(gradient.shape)


@op(name="thor")
def _finished(
    gradient: Operand,
    weight: Operand,
    decay: Operand,
    is_normed: bool,
    dampings: Operand,
    step: Operand,
    unscale: float,
    batch_size: int,
    clip: bool,
) -> jax.Array:
    g = gradient * unscale
    if is_normed:
        g = g / (g * g / batch_size + dampings[step[0]] ** 0.5)
    g = decayed(g, weight, decay)
    return jnp.asarray(g / jnp.maximum(jnp.linalg.norm(g.ravel()), 1) if clip else g, weight.dtype)
