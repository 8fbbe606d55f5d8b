"""The slips of somebody who knows another library get a message that says what to write."""

import warnings

import numpy as np
import pytest

import cellnet as cn
from cellnet import nn, ops


@pytest.mark.parametrize(
    ("code", "error", "advice"),
    [
        ("x.backward()", AttributeError, "value_and_grad"),
        ("net.weight.grad", AttributeError, "value_and_grad"),
        ("nn.Module", AttributeError, r"nn\.Cell`"),
        ("from cellnet.nn import AdamW", ImportError, "AdamWeightDecay"),
        ("nn.Parameter", AttributeError, r"'cellnet\.Parameter'"),
        ("cn.zeros", AttributeError, r"'cellnet\.ops\.zeros'"),
        ("ops.zeros(2, 3)", TypeError, "one tuple"),
        ("nn.Dropout(0.0)", ValueError, r"Dropout\(p=0.0\)"),
        ("ops.cross_entropy(ops.ones((2, 3, 4)), x.int())", ValueError, "along axis 1"),
        ("step(cn.grad(net, weights=step.parameters)(x))", TypeError, "grad_position=None"),
        ("step(cn.value_and_grad(net, None, step.parameters)(x))", TypeError, "Unpack"),
    ],
)
def test_an_error_names_the_remedy(code, error, advice):
    net = nn.Dense(3, 2)
    names = {"net": net, "x": ops.ones((2, 3)), "step": nn.SGD(net.trainable_params())}
    with pytest.raises(error, match=advice):
        exec(code, globals(), names)


@pytest.mark.parametrize(
    "hold", [lambda c: [c], lambda c: {"a": c}, lambda c: (None, [c]), lambda c: [c.weight]]
)
def test_weights_that_a_plain_collection_hides_are_pointed_out(hold):
    inner, layer = nn.Identity(), nn.Dense(2, 2)
    net = nn.SequentialCell(inner)
    inner.blocks = hold(layer)
    with pytest.warns(UserWarning, match=r"Identity\.blocks is a plain") as caught:
        assert net.trainable_params() == []
    assert caught[0].filename == __file__

    with warnings.catch_warnings(action="error"):
        net.append(layer)
        assert len(net.trainable_params()) == 2
        del net[1]
        layer.weight.requires_grad = layer.bias.requires_grad = False
        assert net.trainable_params() == []


def test_a_small_share_to_keep_is_pointed_out():
    with pytest.warns(UserWarning, match=r"keeps 10% .* Dropout\(p=0.1\)"):
        nn.Dropout(0.1)
    with warnings.catch_warnings(action="error"):
        nn.Dropout(), nn.Dropout(0.9), nn.Dropout(p=0.9)


def test_a_flag_in_the_place_of_the_initializer_is_pointed_out():
    with pytest.warns(UserWarning, match="Dense: weight_init=False makes the weight constant"):
        assert not nn.Dense(3, 2, False).weight.any()


def test_a_column_of_predictions_for_a_row_of_targets_is_pointed_out():
    row = np.arange(13, dtype=np.float32)
    step = cn.jit(lambda x: ops.mse_loss(x[:, None], x), fullgraph=True)
    with pytest.warns(UserWarning, match=r"broadcast to \(13, 13\)"):
        assert step(cn.Tensor(row)).item() == pytest.approx(np.mean((row[:, None] - row) ** 2))
    with warnings.catch_warnings(action="error"):
        ops.mse_loss(row[None], row), ops.mse_loss(row, 0.0)


def test_round_takes_a_tensor():
    x = cn.Tensor([0.5, 1.5, 1.26], cn.float64)
    assert round(x).tolist() == [0, 2, 1] and round(x, 1).tolist() == [0.5, 1.5, 1.3]


def test_a_fallback_for_a_mask_names_the_index():
    with pytest.raises(cn.FallbackError, match=r"boolean index.*ops\.where"):
        cn.jit(lambda x: x[x > 0].sum(), fullgraph=True)(ops.ones(3))
