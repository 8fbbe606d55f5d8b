"""Losses as class-style operators."""

from typing import Literal, TypeAlias

from cellnet.compat.operators.declaring import NonNegative, Operator, with_settings
from cellnet.core.tensor import Tensor
from cellnet.ops import (
    _class_losses as classes,
    _ctc as ctc,
    _margin_losses as margins,
    _probability_losses as probabilities,
    _regression_losses as numbers,
)
from cellnet.ops._selection import one_hot

__all__ = [
    "BCEWithLogitsLoss",
    "BinaryCrossEntropy",
    "CTCGreedyDecoder",
    "CTCLoss",
    "CTCLossV2",
    "KLDivLoss",
    "L2Loss",
    "MultiMarginLoss",
    "MultilabelMarginLoss",
    "NLLLoss",
    "SigmoidCrossEntropyWithLogits",
    "SmoothL1Loss",
    "SoftMarginLoss",
    "SoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogitsV2",
    "TripletMarginLoss",
]


Reduction: TypeAlias = Literal["mean", "sum", "none"]


class SoftmaxCrossEntropyWithLogits(Operator):
    """Each row's cross-entropy with a row of probabilities, and its gradient."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        loss = classes.softmax_cross_entropy(logits, labels, False, "none")
        return loss, classes.softmax_residual(logits, labels, False)


class SparseSoftmaxCrossEntropyWithLogits(Operator):
    """The mean cross-entropy with class indices, or if `is_grad` its gradient."""

    is_grad: bool = False

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        loss = classes.softmax_cross_entropy(logits, labels, True, "mean")
        return classes.softmax_residual(logits, labels, True) if self.is_grad else loss


class SparseSoftmaxCrossEntropyWithLogitsV2(Operator):
    """Each row's cross-entropy with a class index, and its gradient."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        loss = classes.softmax_cross_entropy(logits, labels, True, "none")
        return loss, classes.softmax_residual(logits, one_hot(labels, logits.shape[1]), False)


class NLLLoss(Operator):
    """`ops.nll_loss`, and the sum of the labels' weights."""

    reduction: Reduction = "mean"
    ignore_index: int = -100

    def __call__(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> tuple[Tensor, ...]:
        return classes.nll_loss_and_weight(
            logits, labels, weight, self.ignore_index, self.reduction
        )


class SigmoidCrossEntropyWithLogits(Operator):
    """`ops.binary_cross_entropy_with_logits` of each element."""

    def __call__(self, logits: Tensor, label: Tensor) -> Tensor:
        return probabilities.binary_cross_entropy_with_logits(logits, label, None, None, "none")


class BCEWithLogitsLoss(Operator):
    """`ops.binary_cross_entropy_with_logits`."""

    reduction: Reduction = "mean"

    def __call__(
        self,
        input: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        posWeight: Tensor | None = None,
    ) -> Tensor:
        return probabilities.binary_cross_entropy_with_logits(
            input, target, weight, posWeight, self.reduction
        )


class BinaryCrossEntropy(Operator):
    """`ops.binary_cross_entropy`."""

    reduction: Reduction = "mean"

    def __call__(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return probabilities.binary_cross_entropy(input, target, weight, self.reduction)


class KLDivLoss(Operator):
    """`ops.kl_div`."""

    reduction: Literal["mean", "sum", "none", "batchmean"] = "mean"
    __call__ = with_settings(probabilities.kl_div)


class SoftMarginLoss(Operator):
    """`ops.soft_margin_loss`."""

    reduction: Reduction = "mean"
    __call__ = with_settings(probabilities.soft_margin_loss)


class SmoothL1Loss(Operator):
    """`ops.smooth_l1_loss`."""

    beta: NonNegative = 1.0
    reduction: Reduction = "none"

    def __call__(self, prediction: Tensor, target: Tensor) -> Tensor:
        return numbers.smooth_l1_loss(prediction, target, self.beta, self.reduction)


class L2Loss(Operator):
    """`sum(input_x ** 2) / 2`."""

    __call__ = with_settings(numbers.l2_loss)


class MultiMarginLoss(Operator):
    """`ops.multi_margin_loss`."""

    p: int = 1
    margin: float = 1.0
    reduction: Reduction = "mean"

    def __call__(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return margins.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultilabelMarginLoss(Operator):
    """`ops.multilabel_margin_loss`, and whether each class is among the targets."""

    reduction: Reduction = "mean"
    __call__ = with_settings(margins.multilabel_margin_loss_and_mask)


class TripletMarginLoss(Operator):
    """`ops.triplet_margin_loss`."""

    p: float = 2
    swap: bool = False
    eps: float = 1e-06
    reduction: Reduction = "mean"
    __call__ = with_settings(margins.triplet_margin_loss)


class CTCLoss(Operator):
    """Each row's CTC loss of logits whose last class is the blank, and its gradient."""

    preprocess_collapse_repeated: bool = False
    ctc_merge_repeated: bool = True
    ignore_longer_outputs_than_inputs: bool = False

    def __call__(
        self, x: Tensor, labels_indices: Tensor, labels_values: Tensor, sequence_length: Tensor
    ) -> tuple[Tensor, ...]:
        return ctc.sparse_ctc_loss(
            x,
            labels_indices,
            labels_values,
            sequence_length,
            self.preprocess_collapse_repeated,
            self.ctc_merge_repeated,
            self.ignore_longer_outputs_than_inputs,
        )


class CTCLossV2(Operator):
    """`ops.ctc_loss`."""

    blank: int = 0
    reduction: Reduction = "none"
    zero_infinity: bool = False
    __call__ = with_settings(ctc.ctc_loss)


class CTCGreedyDecoder(Operator):
    """`ops.ctc_greedy_decoder`."""

    merge_repeated: bool = True
    __call__ = with_settings(ctc.ctc_greedy_decoder)
