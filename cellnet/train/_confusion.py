"""Metrics that count true and false positives."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from cellnet.support.arguments import finite, one_of, positive, positive_int
from cellnet.train._metrics import Metric, predicted_classes, rearrange_inputs


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom != 0)  # type: ignore[no-any-return]


class _Positives(Metric):
    """Counts right, predicted and actual positives: by class, or by sample if multilabel."""

    lower_is_better = False

    def __init__(self, eval_type: str = "classification") -> None:
        self._type = one_of(self, "eval_type", eval_type, ("classification", "multilabel"))
        self.clear()

    def clear(self) -> None:
        self._counts: list[np.ndarray] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        if self._type == "multilabel":
            y_pred, y = self._binary_pair(inputs)
            self._counts.append(np.array([each.sum(1).ravel() for each in (y_pred & y, y_pred, y)]))
            return
        scores, y = self._scores_and_labels(inputs)
        classes = self._counts[0].shape[1] if self._counts else scores.shape[1]
        if scores.shape[1] != classes:
            raise self._misfit(f"{classes} classes, as before", scores, y)
        y_pred = predicted_classes(scores)
        groups = y[y == y_pred], y_pred[y_pred >= 0], y.ravel()
        counts = [np.bincount(each, minlength=classes) for each in groups]
        self._counts = [sum(self._counts, np.array(counts))]

    def eval(self, average: bool = False) -> Any:
        """Return a figure for each class (or each sample, if multilabel), or their mean."""
        self._require_data(self._counts)
        figures = self._figures(*np.concatenate(self._counts, axis=1))
        return figures.mean() if average else figures

    @abstractmethod
    def _figures(self, right: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """Apply the metric's formula."""


class Precision(_Positives):
    """`tp / (tp + fp)`. See `Accuracy` for `eval_type`."""

    def _figures(self, right: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio(right, predicted)


class Recall(_Positives):
    """`tp / (tp + fn)`. See `Accuracy` for `eval_type`."""

    def _figures(self, right: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio(right, actual)


class Fbeta(_Positives):
    """`(1 + beta**2) tp / ((1 + beta**2) tp + beta**2 fn + fp)`."""

    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = positive(self, "beta", beta)

    def _figures(self, right: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio((1 + self.beta**2) * right, self.beta**2 * actual + predicted)


class F1(Fbeta):
    """The harmonic mean of precision and recall."""

    def __init__(self) -> None:
        super().__init__(1.0)


class ConfusionMatrix(Metric):
    """How often each class (row) was predicted as each class (column).

    Args:
        num_classes: The number of rows and columns.
        normalize: Divide by the sums of rows (`"target"`), columns (`"prediction"`) or `"all"`.
        threshold: Predictions are scores `(N, C, ...)`, or class numbers. With two classes, floats
            of the labels' shape mean class 1 from this value up.
    """

    _AXES = {"no_norm": None, "target": 1, "prediction": 0, "all": None}  # noqa: RUF012

    def __init__(self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5):
        self.num_classes = positive_int(self, "num_classes", num_classes)
        self.normalize = one_of(self, "normalize", normalize, self._AXES)
        self.threshold = finite(self, "threshold", threshold)
        self.clear()

    def clear(self) -> None:
        self.confusion_matrix = np.zeros((self.num_classes, self.num_classes))

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._arrays(inputs)
        if np.isnan(y_pred).any():
            raise ValueError("ConfusionMatrix: a prediction is NaN, which belongs to no class.")
        if y_pred.ndim == y.ndim + 1 and y_pred.shape[1] == 1:
            y_pred = y_pred[:, 0]
        if y_pred.ndim == y.ndim + 1:
            y_pred = y_pred.argmax(1)
        elif y_pred.dtype.kind == "f" and self.num_classes <= 2:
            y_pred = (y_pred >= self.threshold).astype(np.int64)
        if y_pred.shape != y.shape:
            raise self._misfit("one prediction for each label", y_pred, y)
        rows, columns = (self._class_numbers(each, self.num_classes) for each in (y, y_pred))
        np.add.at(self.confusion_matrix, (rows, columns), 1)

    def eval(self) -> np.ndarray:
        counts = self.confusion_matrix
        self._require_data(counts.any())
        if self.normalize == "no_norm":
            return counts.copy()
        return _ratio(counts, counts.sum(self._AXES[self.normalize], keepdims=True))


def _prevalence_threshold(tp: Any, fp: Any, tn: Any, fn: Any) -> Any:
    hits, alarms = tp / (tp + fn), fp / (fp + tn)
    return (np.sqrt(hits * alarms) - alarms) / (hits - alarms)


_FORMULAS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "tpr sensitivity recall hit_rate true_positive_rate": lambda tp, fp, tn, fn: tp / (tp + fn),
    "tnr specificity selectivity true_negative_rate": lambda tp, fp, tn, fn: tn / (tn + fp),
    "ppv precision positive_predictive_value": lambda tp, fp, tn, fn: tp / (tp + fp),
    "npv negative_predictive_value": lambda tp, fp, tn, fn: tn / (tn + fn),
    "fnr miss_rate false_negative_rate": lambda tp, fp, tn, fn: fn / (tp + fn),
    "fpr fall_out false_positive_rate": lambda tp, fp, tn, fn: fp / (tn + fp),
    "fdr false_discovery_rate": lambda tp, fp, tn, fn: fp / (tp + fp),
    "for false_omission_rate": lambda tp, fp, tn, fn: fn / (tn + fn),
    "pt prevalence_threshold": _prevalence_threshold,
    "ts csi threat_score critical_success_index": lambda tp, fp, tn, fn: tp / (tp + fp + fn),
    "acc accuracy": lambda tp, fp, tn, fn: (tp + tn) / (tp + fp + tn + fn),
    "ba balanced_accuracy": lambda tp, fp, tn, fn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    "f1 f1_score": lambda tp, fp, tn, fn: 2 * tp / (2 * tp + fp + fn),
    "mcc matthews_correlation_coefficient": lambda tp, fp, tn, fn: (
        (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    ),
    "fm fowlkes_mallows_index": lambda tp, fp, tn, fn: tp / np.sqrt((tp + fp) * (tp + fn)),
    "bm informedness bookmaker_informedness": lambda tp, fp, tn, fn: (
        tp / (tp + fn) - fp / (tn + fp)
    ),
    "mk markedness deltap": lambda tp, fp, tn, fn: tp / (tp + fp) - fn / (tn + fn),
}
_RATES = {name: formula for names, formula in _FORMULAS.items() for name in names.split()}
_ERROR_RATES = ("fnr", "fpr", "fdr", "for", "pt")


class ConfusionMatrixMetric(Metric):
    """A rate, such as sensitivity, from two arrays `(N, C, ...)` of zeros and ones.

    Args:
        skip_channel: As in MindSpore, it is `False` that leaves channel 0 out.
        metric_name: Such as `"specificity"`, `"precision"`, `"f1_score"` or `"mcc"`.
        calculation_method: Average each sample's and channel's rate, where it is defined.
            Otherwise the counts are pooled, and the result has shape `(1,)`.
        decrease: Must be `"mean"` with `calculation_method`, and does not apply without.
    """

    def __init__(
        self,
        skip_channel: bool = True,
        metric_name: str = "sensitivity",
        calculation_method: bool = False,
        decrease: str = "mean",
    ) -> None:
        self.skip_channel = skip_channel
        spelt = str(metric_name).lower().replace(" ", "_")
        self.metric_name = one_of(self, "metric_name", spelt, _RATES)
        self.lower_is_better = any(_RATES[spelt] is _RATES[name] for name in _ERROR_RATES)
        self.calculation_method = calculation_method
        if calculation_method:
            one_of(self, "decrease", decrease, ("mean",))
        self.clear()

    def clear(self) -> None:
        self._counts: list[np.ndarray] = []  # each (4, N, C)

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        p, y = self._binary_pair(inputs)
        first = 0 if self.skip_channel or y.shape[1] == 1 else 1
        outcomes = np.array([p & y, p & ~y, ~p & ~y, ~p & y])[:, :, first:]
        self._counts.append(outcomes.sum(tuple(range(3, outcomes.ndim)), np.float64))

    def eval(self) -> Any:
        self._require_data(self._counts)
        counts = np.concatenate(self._counts, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            if not self.calculation_method:
                return _RATES[self.metric_name](*counts.sum((1, 2))[:, None])
            by_sample = np.ma.masked_invalid(_RATES[self.metric_name](*counts)).mean(1)
        self._require_data(by_sample.count())
        return float(by_sample.mean())
