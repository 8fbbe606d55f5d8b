import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cellnet as cn
from cellnet import train


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2), st.data())
def test_class_metrics_match_counting_however_batched(pairs, data):
    predicted, labels = np.array(pairs).T
    scores, cut = np.eye(4)[predicted], data.draw(st.integers(1, len(pairs) - 1))
    counts = np.array([[pairs.count((p, y)) for p in range(4)] for y in range(4)])
    right = counts.diagonal()
    for metric, expected in [
        (train.ConfusionMatrix(4), counts),
        (train.Accuracy(), right.sum() / len(pairs)),
        (train.Top1CategoricalAccuracy(), right.sum() / len(pairs)),
        (train.Precision(), right / np.maximum(counts.sum(0), 1)),
        (train.Recall(), right / np.maximum(counts.sum(1), 1)),
        (train.F1(), 2 * right / np.maximum(counts.sum(0) + counts.sum(1), 1)),
    ]:
        metric.update(scores[:cut], labels[:cut])
        metric.update(scores[cut:], labels[cut:])
        np.testing.assert_allclose(metric.eval(), expected)


def test_narrow_types_do_not_overflow():
    assert train.MAE()(np.uint8([1]), np.uint8([3])) == 2
    assert train.MSE()(np.float16([300]), np.float16([0])) == 90_000
    assert train.Loss()(cn.Tensor([1, 2], cn.bfloat16)) == 1.5
    assert train.Top1CategoricalAccuracy()(np.uint8([[0, 5]]), [[1]]) == 1


def test_nan_is_never_a_right_prediction():
    scores, labels = np.array([[np.nan, 0], [1, 0]]), [0, 0]
    assert (
        train.Accuracy()(scores, labels) == train.Top5CategoricalAccuracy()(scores, labels) == 0.5
    )
    assert train.Recall()(scores, labels).tolist() == [0.5, 0]


def test_dice_of_a_perfect_batch_is_one():
    assert train.Dice()(np.eye(4), np.eye(4)) == pytest.approx(1, abs=1e-4)


def test_bad_batches_are_refused_and_not_counted():
    for metric, inputs, message in [
        (train.Accuracy(), (np.ones((2, 3)), np.ones(3)), r"shapes \(2, 3\) and \(3,\)"),
        (train.Accuracy("multilabel"), ([[0.3, 1]], [[0, 1]]), "zeros and ones"),
        (train.Precision(), (np.ones((1, 3)), [-1]), "from 0 to 2, got -1"),
        (train.ConfusionMatrix(2), ([2], [0]), "from 0 to 1, got 2"),
        (train.Accuracy(), (np.ones((2, 1)), [0, 1]), "two or more classes"),
        (train.Accuracy(), (np.ones((1, 3)), [-100]), "from 0 to 2, got -100"),
        (train.ConfusionMatrix(3), ([[0.2, 0.7, 0.1]], [[0, 1, 0]]), "from 0 to 2, got 0.2"),
        (train.ConfusionMatrix(2), ([np.nan], [0]), "NaN"),
        (train.Perplexity(), ([[2.0, -1.0]], [0]), "Apply softmax"),
        (train.MAE(), (np.ones((2, 3)), np.ones((3, 2))), "same size"),
        (train.MSE(), ([1.0],), "needs 2 inputs"),
    ]:
        with pytest.raises(ValueError, match=message):
            metric.update(*inputs)
        with pytest.raises(RuntimeError, match="no data"):
            metric.eval()


def test_class_numbers_may_be_floats():
    assert (train.ConfusionMatrix(3)([0.0, 1.0, 2.0], [0, 1, 2]) == np.eye(3)).all()
