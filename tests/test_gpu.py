"""What only a GPU can show. Every other test also runs on a GPU, where there is one."""

import jax
import numpy as np
import pytest

import cellnet as cn
from cellnet import Tensor, nn, ops

pytestmark = pytest.mark.skipif(not cn.devices("cuda"), reason="needs a GPU")


def test_products_keep_float32_precision_unless_tf32_is_allowed(mode):
    x = np.random.default_rng(0).standard_normal((256, 512), np.float32)
    dense = nn.Dense(512, 256, has_bias=False)
    exact = x.astype(np.float64) @ dense.weight.asnumpy().T
    assert np.abs(dense(Tensor(x)).asnumpy() - exact).max() < 1e-5
    with cn.using_config("allow_tf32", True):
        error = np.abs(dense(Tensor(x)).asnumpy() - exact).max()
    assert error < 1e-2
    if float(cn.get_device("cuda:0").jax_device.compute_capability) >= 8:
        assert error > 1e-5


def training_step():
    net = nn.SequentialCell(
        nn.Embedding(9, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.1), nn.Dense(8, 3)
    )
    optimizer = nn.Adam(net.trainable_params())
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer).set_train()


def test_a_steady_step_never_waits_for_the_gpu(graph_mode, monkeypatch):
    step, ids, labels = training_step(), Tensor([1, 5, 8]), Tensor([0, 2, 1])
    step(ids, labels).item()
    # With no verdict ready, any look at the device would be a wait.
    monkeypatch.setattr(type(ids._array), "is_ready", lambda array: False)
    with jax.transfer_guard("disallow"):
        losses = [step(ids, labels) for _ in range(5)]
    assert np.isfinite([loss.item() for loss in losses]).all()
    assert cn.explain(step).recordings == 1


def test_a_bad_label_surfaces_by_the_next_read_and_updates_nothing(graph_mode):
    step, ids = training_step(), Tensor([1, 5, 8])
    for _ in range(2):
        step(ids, Tensor([0, 2, 1]))
    before = [each.asnumpy() for each in step.get_parameters()]
    with pytest.raises(IndexError, match="label 41 is out of range"):
        step(ids, Tensor([0, 41, 1])).item()
    for parameter, value in zip(step.get_parameters(), before, strict=True):
        np.testing.assert_array_equal(parameter.asnumpy(), value)


@pytest.mark.parametrize("is_causal", [False, True])
def test_fused_attention_agrees_with_the_cpu_to_second_order(is_causal):
    def attend(*arrays):
        return ops.scaled_dot_product_attention(*arrays, is_causal=is_causal)

    first = cn.grad(lambda *arrays: attend(*arrays) ** 2, (0, 1, 2))
    second = cn.grad(lambda *arrays: first(*arrays)[0] ** 2, 1)
    values = np.random.default_rng(0).standard_normal((3, 2, 2, 16, 32))
    narrow = [Tensor(each, cn.float16, device="cuda:0") for each in values]
    wide = [each.to("cpu", cn.float32) for each in narrow]
    for function in (attend, lambda *arrays: ops.stack(first(*arrays)), second):
        expected = function(*wide).asnumpy()
        got = function(*narrow).asnumpy()
        np.testing.assert_allclose(got, expected, atol=2e-2 * np.abs(expected).max())
    arrays = [each.to_jax() for each in narrow]
    program = jax.jit(lambda *xs: attend(*map(Tensor, xs)).to_jax()).lower(*arrays).as_text()
    assert "cudnn" in program
