"""THOR against its formulas in NumPy. MindSpore has no CPU kernels for it."""

import warnings

import numpy as np
import pytest
from scipy.linalg import block_diag

import cellnet as cn
from cellnet import nn

rng = np.random.default_rng(0)
DAMPING = [0.5, 0.4, 0.3]


def inverse(rows, damping):
    moment = rows.T @ rows / len(rows) + np.sqrt(damping) * np.eye(rows.shape[1])
    starts = range(0, len(moment), 128)
    return block_diag(*[np.linalg.inv(moment[n : n + 128, n : n + 128]) for n in starts])


def changes(net, batches, **options):
    """Yield each step's change of the first weight, for the loss `sum(net(x) * dy)`."""
    optimizer = nn.thor(net, 1.0, DAMPING, 0.0, batch_size=2, frequency=2, **options)
    gradient = cn.grad(lambda x, dy: (net(x) * dy).sum(), None, optimizer.parameters)
    weight = optimizer.parameters[0]
    for x, dy in batches:
        before = weight.asnumpy()
        with warnings.catch_warnings(action="error", category=cn.FallbackWarning):
            optimizer(gradient(cn.Tensor(x), cn.Tensor(dy)))
        yield before - weight.asnumpy()


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def test_dense_factors_are_blocks_that_are_kept_between_estimates(mode):
    batches = [(normal(2, 130), normal(2, 3)) for _ in DAMPING]
    net = nn.Dense(130, 3, activation=lambda y: 3 * y)
    for step, change in enumerate(changes(net, batches, loss_scale=3.0)):
        (x, dy), (old_x, old_dy), damping = batches[step], batches[step & 2], DAMPING[step & 2]
        wanted = inverse(2 * old_dy, damping) @ dy.T @ x @ inverse(old_x, damping)
        np.testing.assert_allclose(change, wanted, atol=2e-5)
    with pytest.raises(IndexError, match="dampings is too short"):
        list(changes(net, batches * 2))


def test_convolution(mode):
    x, dy = normal(2, 2, 3, 4), normal(2, 3, 2, 3)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))
    rows, errors = windows.transpose(0, 2, 3, 1, 4, 5).reshape(2, 6, 8), dy.reshape(2, 3, 6)
    a, g = inverse(rows.mean(0), 0.5 / 6), inverse(2 * errors.mean(0).T, 0.5 / 6)
    [change] = changes(nn.Conv2d(2, 3, 2, pad_mode="valid"), [(x, dy)])
    np.testing.assert_allclose(change.reshape(3, 8), g @ (errors @ rows).sum(0) @ a / 6, atol=2e-5)


def test_embedding_with_decay_and_clipping(mode):
    ids, dy, table = np.array([[0, 2], [2, 2]]), normal(2, 2, 3), normal(4, 3)
    hot, errors = np.eye(4)[ids.ravel()], dy.reshape(4, 3)
    wanted = hot.T @ errors @ inverse(2 * errors, 0.5) / (hot.sum(0)[:, None] / 2 + 0.5**0.5)
    wanted += 0.9 * table
    net = nn.Embedding(4, 3, embedding_table=table)
    [change] = changes(net, [(ids, dy)], weight_decay=0.9, enable_clip_grad=True)
    np.testing.assert_allclose(change, wanted / np.linalg.norm(wanted), atol=1e-5)


def test_layer_norm(mode):
    x, dy = normal(2, 3), normal(2, 3)
    g = (dy * (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)).sum(0)
    [change] = changes(nn.LayerNorm((3,)), [(x, dy)])
    np.testing.assert_allclose(change, g / (g * g / 2 + 0.5**0.5), atol=1e-4)


def test_a_model_trains_in_one_graph_and_saves_its_factors(tmp_path):
    x = normal(64, 4)
    rows = cn.dataset.NumpySlicesDataset((x, x @ normal(4, 1)), ["x", "y"], shuffle=False).batch(16)
    cn.set_seed(0)
    net = nn.SequentialCell(nn.Dense(4, 8), nn.Dense(8, 1))
    optimizer = nn.thor(net, 0.1, [0.3] * 40, 0.5, batch_size=16, frequency=5)
    model = cn.Model(net, nn.MSELoss(), optimizer, metrics={"mse"})
    with cn.using_mode(cn.GRAPH_MODE), warnings.catch_warnings(action="error"):
        model.train(10, rows)
    assert model.eval(rows)["mse"] < 1e-3
    cn.save_checkpoint(model.train_network, tmp_path / "a.ckpt")
    assert {"global_step", "matrix_g_inv_2"} <= cn.load_checkpoint(tmp_path / "a.ckpt").keys()
