"""Losses for choosing one class among several."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core import dtypes
from cellnet.core.checks import require_range
from cellnet.core.dispatch import Operand, op
from cellnet.core.tensor import Tensor
from cellnet.kernels.activation import log_softmax, softmax
from cellnet.kernels.reduction import peak, total
from cellnet.ops._loss_parts import is_label, paired, pick, reduced
from cellnet.ops._operands import check_integers, check_shape, wide_floats

__all__ = ["cross_entropy", "nll_loss"]


def cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `-log(softmax(input)[target])`, with the classes along axis 1.

    Args:
        input: Logits, shaped `(classes,)` or `(batch, classes, ...)`.
        target: Class indices, shaped like `input` without its classes, or floating-point
            probabilities shaped like `input`.
        weight: A factor for each class. The mean over indices divides by the targets' weights.
        ignore_index: An index that counts for nothing. Any other that is no class is an error.
        reduction: `"mean"`, `"sum"` or `"none"`.
        label_smoothing: The share of each target that is spread evenly over all classes.
    """
    input, target = paired(input, target)
    loss = _cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)
    require_labels("cross_entropy", input, target, ignore_index)
    return loss


def nll_loss(
    inputs: Operand,
    target: Operand,
    weight: Operand | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `-inputs[target]`: `cross_entropy` for log-probabilities and class indices."""
    loss, _ = nll_loss_and_weight(inputs, target, weight, ignore_index, reduction, label_smoothing)
    return loss


def nll_loss_and_weight(
    inputs: Operand,
    target: Operand,
    weight: Operand | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float = 0.0,
) -> tuple[Tensor, ...]:
    """Return `nll_loss`, and the sum of the targets' weights."""
    inputs, target = paired(inputs, target)
    results = _nll_loss(inputs, target, weight, ignore_index, reduction, label_smoothing)
    require_labels("nll_loss", inputs, target, ignore_index)
    return results


def softmax_cross_entropy(logits: Operand, labels: Operand, sparse: bool, reduction: str) -> Tensor:
    """Return the cross-entropy of `(batch, classes)` with indices if `sparse`, else with rows."""
    logits, labels = paired(logits, labels)
    loss = _softmax_cross_entropy(logits, labels, sparse, reduction)
    if sparse:
        require_labels("softmax_cross_entropy", logits, labels)
    return loss


@op
def softmax_residual(logits: Operand, labels: Operand, sparse: bool) -> jax.Array:
    """Return `softmax(logits) - labels`, the gradient of each row's `softmax_cross_entropy`.

    For class indices it is the gradient of their mean.
    """
    rows = is_label(labels[:, None], logits.shape, 1) if sparse else labels
    residual = softmax(logits) - rows.astype(logits.dtype)
    return residual / logits.shape[0] if sparse else residual


def focal_loss(
    logits: Operand, labels: Operand, weight: Operand | None, gamma: float, reduction: str
) -> Tensor:
    """Return `-weight * (1 - p) ** gamma * log(p)`; see `nn.FocalLoss`."""
    logits, labels = paired(logits, labels)
    loss = _focal_loss(logits, labels, weight, gamma, reduction)
    if labels.shape[1] == 1:
        require_range(labels, 0, logits.shape[1], "focal_loss: label")
    return loss


def sampled_softmax_loss(
    weights: Operand, biases: Operand, labels: Operand, x: Operand, samples: Sequence[Operand]
) -> Tensor:
    """Return each row's cross-entropy among its labels and samples; see `nn.SampledSoftmaxLoss`."""
    weights, labels, sampled, *counts = paired(weights, labels, *samples)
    loss = _sampled_softmax_loss(weights, biases, labels, x, sampled, *counts)
    require_range(labels, 0, weights.shape[0], "sampled_softmax_loss: label")
    require_range(sampled, 0, weights.shape[0], "sampled_softmax_loss: sampled class")
    return loss


def require_labels(owner: str, input: Tensor, target: Tensor, ignored: int | None = None) -> None:
    """Require integer targets to be classes of `input`, whose shape an op has accepted."""
    if dtypes.is_integer(target.dtype):
        classes = input.shape[_class_axis(input)]
        require_range(target, 0, classes, f"{owner}: label", allowed=ignored)


@op
def _cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> jax.Array:
    logits, axis = _checked("input", input, weight, smoothing)
    if not dtypes.is_float(target.dtype):
        loss, _ = _by_index(logits, True, target, weight, ignore_index, reduction, smoothing)
        return loss.astype(input.dtype)
    if target.shape != input.shape:
        raise (ValueError if target.ndim == input.ndim else TypeError)(
            f"a {target.dtype} target holds probabilities and must have shape {input.shape}, got"
            f" {target.shape}. Class indices need an integer dtype."
        )
    target = target.astype(logits.dtype) * (1 - smoothing) + smoothing / input.shape[axis]
    losses = _by_probability(logits, _weighted(target, weight), axis)
    return reduced(losses, reduction, input.dtype)


@op
def _nll_loss(
    inputs: Operand,
    target: Operand,
    weight: Operand | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> tuple[jax.Array, ...]:
    logs, _ = _checked("inputs", inputs, weight, smoothing)
    results = _by_index(logs, False, target, weight, ignore_index, reduction, smoothing)
    return tuple(each.astype(inputs.dtype) for each in results)


@op
def _softmax_cross_entropy(
    logits: Operand, labels: Operand, sparse: bool, reduction: str
) -> jax.Array:
    check_shape("logits", logits, "batch", "classes")
    wide = wide_floats("logits", logits)
    if sparse:
        return _by_index(wide, True, labels, None, None, reduction, 0)[0].astype(logits.dtype)
    if labels.ndim == 1 and dtypes.is_integer(labels.dtype):
        raise TypeError(
            f"labels must be probabilities of shape {logits.shape}, got {labels.dtype} of shape"
            f" {labels.shape}. Pass sparse=True for class indices."
        )
    check_shape("labels", labels, *logits.shape)
    rows = jax.lax.stop_gradient(wide_floats("labels", labels).astype(wide.dtype))
    losses = _by_probability(wide, rows, 1)
    return reduced(losses, reduction, logits.dtype)


@op
def _focal_loss(
    logits: Operand, labels: Operand, weight: Operand | None, gamma: float, reduction: str
) -> jax.Array:
    if logits.ndim < 2 or logits.shape[1] < 2:
        raise ValueError(
            f"logits must have shape (batch, two or more classes, ...), got {logits.shape}."
        )
    wide, _ = _checked("logits", logits, weight, 0)
    sparse = labels.shape[1:2] == (1,)
    check_shape(
        "labels", labels, logits.shape[0], 1 if sparse else logits.shape[1], *logits.shape[2:]
    )
    logs = log_softmax(wide, 1)
    # The floor keeps the gradient finite where p is 1 and gamma is below 1.
    doubt = jnp.maximum(-jnp.expm1(logs), np.finfo(logs.dtype).tiny)
    losses = -_weighted(doubt**gamma * logs, weight)
    losses = pick(losses, labels, 1) if sparse else losses * labels.astype(losses.dtype)
    losses = losses.mean(tuple(range(2, losses.ndim)))
    return reduced(losses[:, 0] if sparse else losses, reduction, logits.dtype)


@op
def _sampled_softmax_loss(
    weights: Operand,
    biases: Operand,
    labels: Operand,
    x: Operand,
    sampled: Operand,
    true_count: Operand,
    sampled_count: Operand,
) -> jax.Array:
    check_shape("weights", weights, "classes", "features")
    check_shape("biases", biases, len(weights))
    check_shape("logits", x, "batch", weights.shape[1])
    check_shape("labels", labels, x.shape[0], "num_true")
    check_integers("labels", labels)
    wide = wide_floats("logits", x)
    true = jnp.einsum("bf,btf->bt", wide, weights[labels]) + biases[labels] - jnp.log(true_count)
    others = wide @ weights[sampled].T + biases[sampled] - jnp.log(sampled_count)
    logs = log_softmax(jnp.concatenate([true, others], 1))
    return -logs[:, : labels.shape[1]].mean(1).astype(x.dtype)


def _class_axis(input: Any) -> int:
    return 0 if input.ndim == 1 else 1


def _checked(
    name: str, input: jax.Array, weight: jax.Array | None, smoothing: float
) -> tuple[jax.Array, int]:
    """Return the scores in at least float32, and their axis of classes."""
    axis = _class_axis(input)
    if not input.ndim or not input.shape[axis]:
        raise ValueError(
            f"{name} must have shape (classes,) or (batch, classes, ...), got {input.shape}."
        )
    if not 0 <= smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {smoothing}.")
    if weight is not None:
        check_shape("weight", weight, input.shape[axis])
    return wide_floats(name, input), axis


def _weighted(x: jax.Array, weight: jax.Array | None) -> jax.Array:
    if weight is None:
        return x
    return x * weight.astype(x.dtype).reshape(-1, *[1] * (x.ndim - 2))


def _by_probability(logits: jax.Array, target: jax.Array, axis: int) -> jax.Array:
    logs = log_softmax(logits, axis)
    # A class masked by a logit of -inf costs nothing where the target gives it no probability.
    logs = jnp.where((target == 0) & jnp.isneginf(logs), 0, logs)
    return -total(target * logs, (axis,)).squeeze(axis)


def _by_index(
    x: jax.Array,
    normalize: bool,
    target: jax.Array,
    weight: jax.Array | None,
    ignore_index: int | None,
    reduction: str,
    smoothing: float,
) -> tuple[jax.Array, jax.Array]:
    """Return the loss of logits, if `normalize`, or of log-probabilities; and the total weight."""
    axis = _class_axis(x)
    check_integers("the target", target)
    last = x.ndim > 2 and target.shape == x.shape[:-1]
    name = "the classes must be along axis 1, not the last, or else the target" if last else ""
    check_shape(name or "the target", target, *x.shape[:axis], *x.shape[axis + 1 :])
    labels = jnp.expand_dims(target, axis)
    picked = pick(x, labels, axis)
    if normalize:
        # Without smoothing, the log-probabilities of the other classes are never computed.
        top = peak(x, (axis,))
        log_total = jnp.log(total(jnp.exp(x - top), (axis,)))
        picked, x = picked - top - log_total, x - top - log_total
    shares = jnp.ones_like(picked)
    if weight is not None:
        shares = weight.astype(x.dtype).at[labels.astype(jnp.int32)].get(mode="clip")
    losses = -picked * shares
    if smoothing:
        evenly = total(_weighted(x, weight), (axis,)) / x.shape[axis]
        losses = (1 - smoothing) * losses - smoothing * evenly
    if ignore_index is not None and _holds(target.dtype, ignore_index):
        losses, shares = (jnp.where(labels == ignore_index, 0, each) for each in (losses, shares))
    loss = reduced(losses.squeeze(axis), "sum" if reduction == "mean" else reduction, x.dtype)
    return loss / shares.sum() if reduction == "mean" else loss, shares.sum()


def _holds(dtype: dtypes.DType, number: int) -> bool:
    """Whether `number` fits in `dtype`: -100 must not come to mean the uint8 label 156."""
    if type(number) is not int:
        raise TypeError(f"ignore_index must be an int, got {number!r}.")
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)
