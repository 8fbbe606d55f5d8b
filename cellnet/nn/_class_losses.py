"""Losses for predicting classes and probabilities. `ops` states the formulas."""

from collections.abc import Sequence

from cellnet.core.dispatch import Operand
from cellnet.core.random import next_key
from cellnet.core.tensor import Tensor
from cellnet.nn._activation import as_activation
from cellnet.nn._cell import Cell
from cellnet.nn._losses import LossBase
from cellnet.ops import _class_losses as classes, _probability_losses as probabilities
from cellnet.ops._candidates import sample_classes
from cellnet.ops._ctc import ctc_loss
from cellnet.ops._loss_parts import paired
from cellnet.support.arguments import flag, fraction, integer, non_negative, positive_int

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CTCLoss",
    "CrossEntropyLoss",
    "DiceLoss",
    "FocalLoss",
    "KLDivLoss",
    "MultiClassDiceLoss",
    "MultiLabelSoftMarginLoss",
    "NLLLoss",
    "SampledSoftmaxLoss",
    "SoftMarginLoss",
    "SoftmaxCrossEntropyWithLogits",
]


class CrossEntropyLoss(LossBase):
    """Cross-entropy of logits with class indices or probabilities; see `ops.cross_entropy`."""

    def __init__(
        self,
        weight: Operand | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.ignore_index = integer(self, "ignore_index", ignore_index)
        self.label_smoothing = fraction(self, "label_smoothing", label_smoothing)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return classes.cross_entropy(
            logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Cross-entropy of `(batch, classes)` logits, by default one value for each row.

    Args:
        sparse: Whether labels are `(batch,)` class indices, rather than rows of probabilities.
        reduction: `"mean"`, `"sum"` or `"none"`.
    """

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = flag(self, "sparse", sparse)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return classes.softmax_cross_entropy(logits, labels, self.sparse, self.reduction)


class NLLLoss(LossBase):
    """Cross-entropy of log-probabilities with class indices; see `ops.nll_loss`."""

    def __init__(
        self, weight: Operand | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.ignore_index = integer(self, "ignore_index", ignore_index)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return classes.nll_loss(logits, labels, self.weight, self.ignore_index, self.reduction)


class FocalLoss(LossBase):
    """Cross-entropy that heeds easy examples less: `-weight * (1 - p) ** gamma * log(p)`.

    Logits are `(batch, classes, ...)`. Labels are indices shaped `(batch, 1, ...)`, or
    probabilities shaped like the logits, and then the mean is over the classes too. The trailing
    axes are always averaged. See Lin et al., 2017.
    """

    def __init__(
        self, weight: Operand | None = None, gamma: float = 2.0, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.gamma = non_negative(self, "gamma", gamma)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return classes.focal_loss(logits, labels, self.weight, self.gamma, self.reduction)


class SampledSoftmaxLoss(LossBase):
    """Cross-entropy among each row's labels and a few other classes, drawn evenly.

    Args:
        num_sampled: How many classes to draw for each batch.
        num_classes: How many there are.
        num_true: Labels in each row, which share its probability equally.
        sampled_values: Instead of drawing: the classes, and how often the labels and those classes
            are expected to be drawn.
        remove_accidental_hits: Draw the batch's labels only when no other class is left.
        seed: If not 0, names a random stream of its own.
        reduction: `"mean"`, `"sum"` or `"none"`.
    """

    def __init__(
        self,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Sequence[Tensor] | None = None,
        remove_accidental_hits: bool = True,
        seed: int = 0,
        reduction: str = "none",
    ) -> None:
        super().__init__(reduction)
        self.num_sampled = positive_int(self, "num_sampled", num_sampled)
        self.num_classes = positive_int(self, "num_classes", num_classes)
        self.num_true = positive_int(self, "num_true", num_true)
        if max(num_sampled, num_true) > num_classes:
            raise ValueError(
                f"SampledSoftmaxLoss: num_sampled and num_true must be at most {num_classes}, got"
                f" {num_sampled} and {num_true}."
            )
        if sampled_values is not None and len(sampled_values) != 3:
            raise ValueError(
                f"SampledSoftmaxLoss: sampled_values needs 3 tensors, got {len(sampled_values)}."
            )
        self.seed = integer(self, "seed", seed, least=0)
        self.sampled_values = None if sampled_values is None else tuple(sampled_values)
        self.remove_accidental_hits = remove_accidental_hits

    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
        """Score `(batch, features)` "logits" by `(classes, features)` weights and their biases."""
        labels = labels.reshape(-1, self.num_true)
        samples = self.sampled_values or sample_classes(
            labels,
            self.num_sampled,
            self.num_classes,
            self.remove_accidental_hits,
            next_key(labels.device, self.seed or None),
        )
        return self.get_loss(classes.sampled_softmax_loss(weights, biases, labels, logits, samples))


class BCELoss(LossBase):
    """Cross-entropy of yes-or-no probabilities; see `ops.binary_cross_entropy`."""

    def __init__(self, weight: Operand | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return probabilities.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """Cross-entropy of yes-or-no logits; see `ops.binary_cross_entropy_with_logits`."""

    def __init__(
        self,
        reduction: str = "mean",
        weight: Operand | None = None,
        pos_weight: Operand | None = None,
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.pos_weight = pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return probabilities.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )


class MultiLabelSoftMarginLoss(LossBase):
    """Yes-or-no cross-entropy for each class; see `ops.multilabel_soft_margin_loss`."""

    def __init__(self, weight: Operand | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return probabilities.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class SoftMarginLoss(LossBase):
    """The logistic loss for labels of 1 and -1; see `ops.soft_margin_loss`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return probabilities.soft_margin_loss(logits, labels, self.reduction)


class KLDivLoss(LossBase):
    """The divergence of log-probabilities from probabilities; see `ops.kl_div`."""

    _reductions = (*LossBase._reductions, "batchmean")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return probabilities.kl_div(logits, labels, self.reduction)


class DiceLoss(LossBase):
    """`1 - 2 * sum(x * y) / (sum(x * x) + sum(y * y) + smooth)`, over all elements."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = non_negative(self, "smooth", smooth)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return probabilities.dice_loss(logits, label, self.smooth)


class MultiClassDiceLoss(LossBase):
    """The mean `DiceLoss` of the classes along axis 1.

    Args:
        weights: `(classes, n)` factors, which give the loss the shape `(n,)`.
        ignore_indiex: A class whose loss counts as zero. The spelling is MindSpore's.
        activation: Applied to the logits first. `"softmax"` is over their last axis.
    """

    def __init__(
        self,
        weights: Operand | None = None,
        ignore_indiex: int | None = None,
        activation: str | Cell | None = "softmax",
    ) -> None:
        super().__init__()
        self.weights = weights
        self.ignore_indiex = ignore_indiex
        self.activation = as_activation(self, activation)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        x = logits if self.activation is None else self.activation(logits)
        return probabilities.multiclass_dice_loss(x, label, self.weights, self.ignore_indiex, 1e-5)


class CTCLoss(LossBase):
    """The loss for sequences that are not aligned with their labels; see `ops.ctc_loss`.

    It also takes one `(time, classes)` sequence without a batch axis.
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction)
        self.blank = integer(self, "blank", blank)
        self.zero_infinity = zero_infinity

    def construct(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Operand, target_lengths: Operand
    ) -> Tensor:
        x, labels, steps, lengths = paired(log_probs, targets, input_lengths, target_lengths)
        if unbatched := x.ndim == 2:
            x, labels = x[:, None], labels.reshape(1, -1)
            steps, lengths = steps.reshape(-1), lengths.reshape(-1)
        loss, _ = ctc_loss(
            x, labels, steps, lengths, self.blank, self.reduction, self.zero_infinity
        )
        return loss.reshape(()) if unbatched else loss
