"""Losses that ask for a margin between right and wrong answers."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.nn import relu

from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.kernels.layout import widened
from cellnet.ops._class_losses import require_labels
from cellnet.ops._loss_parts import is_label, matched, paired, pick, reduced
from cellnet.ops._norms import _vector_norm
from cellnet.ops._operands import check_integers, check_shape, wide_floats
from cellnet.ops._promotion import floating, promote

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "triplet_margin_loss",
]


@op
def margin_ranking_loss(
    input1: Operand,
    input2: Operand,
    target: Operand,
    margin: Operand = 0.0,
    reduction: str = "mean",
) -> jax.Array:
    """Return `max(0, margin - target * (input1 - input2))`, for targets of 1 and -1."""
    input1, input2 = map(floating, promote(input1, input2))
    lead = widened(input1) - widened(input2)
    return reduced(relu(margin - target.astype(lead.dtype) * lead), reduction, input1.dtype)


@op
def hinge_embedding_loss(
    inputs: Operand, targets: Operand, margin: Operand = 1.0, reduction: str = "mean"
) -> jax.Array:
    """Return `inputs` where the target is 1, and `max(0, margin - inputs)` where it is -1."""
    x, y = matched(inputs, targets)
    return reduced(jnp.select([y > 0, y < 0], [x, relu(margin - x)]), reduction, inputs.dtype)


@op
def cosine_embedding_loss(
    input1: Operand, input2: Operand, target: Operand, margin: float = 0.0, reduction: str = "mean"
) -> jax.Array:
    """Return `1 - cos` where the target is 1, and `max(0, cos - margin)` where it is -1.

    `cos` is the cosine of the angle between the inputs along axis 1, and 0 for a zero vector.
    """
    if not -1 <= margin <= 1:
        raise ValueError(f"margin must be from -1 to 1, got {margin}.")
    check_shape("input2", input2, *input1.shape)
    input1, input2 = map(floating, promote(input1, input2))
    a, b = widened(input1), widened(input2)
    lengths = _norm(a, 2) * _norm(b, 2)
    cosine = (a * b).sum(_feature_axis(a)) / jnp.where(lengths == 0, 1, lengths)
    check_shape("the target", target, *cosine.shape)
    losses = jnp.select([target == 1, target == -1], [1 - cosine, relu(cosine - margin)])
    return reduced(losses, reduction, input1.dtype)


@op
def triplet_margin_loss(
    anchor: Operand,
    positive: Operand,
    negative: Operand,
    margin: Operand = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> jax.Array:
    """Return `max(0, d(anchor, positive) - d(anchor, negative) + margin)`.

    `d(x, y)` is the `p`-norm of `x - y + eps` along axis 1. With `swap`, `d(positive, negative)`
    stands in for `d(anchor, negative)` where it is smaller.
    """
    if not p > 0:
        raise ValueError(f"p must be positive, got {p}.")
    arrays = [floating(each) for each in promote(anchor, positive, negative)]
    x, near, far = map(widened, arrays)
    distances = [_norm(a - b + eps, p) for a, b in ((x, near), (x, far), (near, far))]
    return _triplet(distances[: 3 if swap else 2], margin, reduction).astype(arrays[0].dtype)


@op
def triplet_loss_of_distances(
    distances: list[Operand], margin: Operand, reduction: str
) -> jax.Array:
    """Return `max(0, distances[0] - min(distances[1:]) + margin)`."""
    return _triplet(distances, margin, reduction)


@op
def distance(x: Operand, y: Operand) -> jax.Array:
    """Return the Euclidean distance along axis 1."""
    difference = floating(x - y)
    return _norm(widened(difference), 2).astype(difference.dtype)


def multi_margin_loss(
    input: Operand,
    target: Operand,
    p: int = 1,
    margin: float = 1,
    weight: Operand | None = None,
    reduction: str = "mean",
) -> Tensor:
    """For a row `x` with class `y`, return `weight[y] * max(0, margin - x[y] + x[i]) ** p`.

    That is summed over the other classes `i`, and divided by the number of classes.
    """
    input, target = paired(input, target)
    loss = _multi_margin_loss(input, target, p, margin, weight, reduction)
    require_labels("multi_margin_loss", input, target)
    return loss


def multilabel_margin_loss(input: Operand, target: Operand, reduction: str = "mean") -> Tensor:
    """For a row `x`, sum `max(0, 1 - x[y] + x[i]) / classes` over its classes `y` and others `i`.

    `target` has the shape of `input`. Each row lists its classes, up to the first -1.
    """
    return multilabel_margin_loss_and_mask(input, target, reduction)[0]


def multilabel_margin_loss_and_mask(
    input: Operand, target: Operand, reduction: str
) -> tuple[Tensor, ...]:
    """Return `multilabel_margin_loss`, and 1 or 0 for whether each class is among the targets."""
    input, target = paired(input, target)
    results = _multilabel_margin_loss(input, target, reduction)
    require_range(target, 0, input.shape[-1], "multilabel_margin_loss: label", allowed=-1)
    return results


@op
def _multi_margin_loss(
    input: Operand, target: Operand, p: int, margin: Operand, weight: Operand | None, reduction: str
) -> jax.Array:
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, got {p}.")
    check_shape("the input", input, "batch", "classes")
    check_integers("the target", target)
    check_shape("the target", target, len(input))
    x, labels = wide_floats("the input", input), target[:, None]
    shortfalls = relu(margin - pick(x, labels, 1) + x) ** p
    losses = jnp.where(is_label(labels, x.shape, 1), 0, shortfalls).mean(1)
    if weight is not None:
        check_shape("weight", weight, x.shape[1])
        losses *= weight[target]
    return reduced(losses, reduction, input.dtype)


@op
def _multilabel_margin_loss(
    input: Operand, target: Operand, reduction: str
) -> tuple[jax.Array, jax.Array]:
    if input.ndim not in (1, 2):
        raise ValueError(
            f"the input must have shape (classes,) or (batch, classes), got {input.shape}."
        )
    check_integers("the target", target)
    check_shape("the target", target, *input.shape)
    x = wide_floats("the input", input)
    listed = (lax.cummin(target, x.ndim - 1) >= 0)[..., None]
    pairs = (*x.shape, x.shape[-1])  # the listed class, then any class
    is_target = (listed & is_label(target[..., None], pairs, x.ndim)).any(-2)
    own = jnp.take_along_axis(x, target, -1, mode="clip")
    shortfalls = relu(1 - own[..., None] + x[..., None, :])
    losses = jnp.where(listed & ~is_target[..., None, :], shortfalls, 0).sum(-2).mean(-1)
    return reduced(losses, reduction, input.dtype), is_target.astype(jnp.int32)


def _triplet(distances: list[jax.Array], margin: jax.Array, reduction: str) -> jax.Array:
    near, *far = distances
    return reduced(relu(near - jnp.stack(far).min(0) + margin), reduction, floating(near).dtype)


def _feature_axis(x: jax.Array) -> int:
    if not x.ndim:
        raise ValueError(
            "the inputs must have shape (features,) or (batch, features, ...), got ()."
        )
    return min(1, x.ndim - 1)


def _norm(x: jax.Array, p: float) -> jax.Array:
    """Return the norm of the features, with a gradient of zero rather than NaN at the origin."""
    return _vector_norm(x, p, _feature_axis(x), False)
