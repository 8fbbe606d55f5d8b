"""Drawing the few classes that a sampled loss compares each label with."""

import math

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.random import as_jax_key, next_key
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.ops._operands import check_integers

__all__ = ["log_uniform_candidate_sampler", "uniform_candidate_sampler"]

_NEWTON_STEPS = 30
_LAST_RESORT = 1e-30  # the factor of a class that is drawn only when no other is left


def uniform_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> tuple[Tensor, ...]:
    """Draw classes evenly from `0 ... range_max - 1`.

    Args:
        true_classes: The labels, of shape `(batch, num_true)`. One outside the range has the same
            expected count as any other.
        num_true: How many each row has.
        num_sampled: How many classes to draw for the whole batch.
        unique: Draw none twice.
        range_max: How many classes there are.
        seed: If not 0, names a random stream of its own.
        remove_accidental_hits: Draw the labels only when no other class is left.

    Returns:
        The classes, and how often each label and each of those is expected to be drawn.
    """
    labels = _labels("ops.uniform_candidate_sampler", true_classes, num_true)
    key = next_key(labels.device, seed or None)
    return sample_classes(labels, num_sampled, range_max, remove_accidental_hits, key, unique)


def log_uniform_candidate_sampler(
    true_classes: Operand,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> tuple[Tensor, ...]:
    """Do as `uniform_candidate_sampler`, with chances in proportion to `log((k + 2) / (k + 1))`."""
    labels = _labels("ops.log_uniform_candidate_sampler", true_classes, num_true)
    require_range(labels, 0, range_max, "ops.log_uniform_candidate_sampler: label")
    key = next_key(labels.device, seed or None)
    return sample_classes(labels, num_sampled, range_max, False, key, unique, falling=True)


def _labels(name: str, true_classes: Operand, width: int) -> Tensor:
    labels = as_tensor(true_classes)
    if labels.shape[1:] != (width,):
        raise ValueError(f"{name}: needs labels of shape (batch, {width}), got {labels.shape}.")
    return labels


@op
def sample_classes(
    labels: Operand,
    count: int,
    classes: int,
    avoid_labels: bool,
    key: Operand,
    unique: bool = True,
    falling: bool = False,
) -> tuple[jax.Array, ...]:
    """Draw classes, evenly or with `falling` chances; see `uniform_candidate_sampler`."""
    check_integers("labels", labels)
    if count < 1 or classes < (count if unique else 1):
        raise ValueError(f"cannot draw {count} {'different ' * unique}classes of {classes}.")
    ranks = jnp.arange(1, classes + 1, dtype=dtypes.float64)
    even = jnp.full_like(ranks, 1 / classes)
    chances = jnp.log1p(1 / ranks) / math.log1p(classes) if falling else even
    expected = _inclusion(chances, count) if unique and falling else count * chances
    hits = chances.at[jnp.where(labels < 0, classes, labels)]
    weights = hits.set(chances[labels] * _LAST_RESORT, mode="drop") if avoid_labels else chances
    weights = weights.astype(dtypes.float32) if unique else weights  # XLA ranks only these quickly
    drawn = jax.random.choice(as_jax_key(key), classes, (count,), not unique, weights)
    expected = expected.astype(dtypes.float32)
    dtype = jnp.promote_types(labels.dtype, dtypes.int32)
    return drawn.astype(dtype), expected[labels], expected[drawn]


def _inclusion(chances: jax.Array, count: int) -> jax.Array:
    """Estimate each class's chance to be among `count` different ones (Rosén, 1997).

    It is `1 - exp(-chance * draws)`, for the number of draws at which these add up to `count`.
    """

    def improved(_: jax.Array, draws: jax.Array) -> jax.Array:
        missed = jnp.exp(-chances * draws)
        return draws + (count - (1 - missed).sum()) / (chances * missed).sum()

    draws = jax.lax.fori_loop(0, _NEWTON_STEPS, improved, jnp.asarray(count, chances.dtype))
    return -jnp.expm1(-chances * draws)
