import numpy as np
import pytest

import cellnet as cn
from cellnet import ops

REDUCTIONS = {"sum": np.sum, "mean": np.mean, "prod": np.prod, "amax": np.max, "amin": np.min}
X, SRC, INDEX = [5.0, -7.0, 3.0], [2.0, -4.0, 6.0, 9.0], [0, 1, 0]


def reduced(x, src, reduce, include_self):
    sent = [[s for s, i in zip(src, INDEX, strict=False) if i == at] for at in range(len(x))]
    pairs = zip(x, sent, strict=True)
    return np.array([REDUCTIONS[reduce]([a] * (include_self or not s) + s) for a, s in pairs])


def test_scatter_reduce(mode):
    for case in [*((reduce, False) for reduce in REDUCTIONS), ("mean", True)]:
        reduce, own = case
        got = (
            cn.jit(cn.Tensor.scatter_reduce) if mode == cn.GRAPH_MODE else cn.Tensor.scatter_reduce
        )
        result = got(cn.Tensor(X), -1, cn.Tensor(INDEX), cn.Tensor(SRC), reduce, include_self=own)
        np.testing.assert_allclose(result.asnumpy(), reduced(X, SRC, *case), rtol=1e-6)


@pytest.mark.parametrize("reduce", ["mean", "amax"])
def test_the_gradient_of_scatter_reduce(graph_mode, reduce):
    def function(x, src):
        return x.scatter_reduce(0, cn.Tensor(INDEX), src, reduce, include_self=False)

    def total(point):
        return reduced(point[:3], point[3:], reduce, False).sum()

    gradients = cn.grad(function, (0, 1))(cn.Tensor(X), cn.Tensor(SRC))
    point = np.array(X + SRC)
    slopes = [(total(point + step) - total(point)) / 0.01 for step in np.eye(7) * 0.01]
    np.testing.assert_allclose(np.concatenate(gradients), slopes, atol=1e-5)


def test_scatter_reduce_of_integers_in_place():
    x, index = cn.Tensor([[0, 9], [5, 5]]), cn.Tensor([[0, 0]])
    assert x.scatter_reduce_(1, index, cn.Tensor([[-3, -4]]), "mean") is x
    assert x.tolist() == [[-3, 9], [5, 5]]
    with pytest.raises(ValueError, match="amax"):
        x.scatter_reduce(1, index, index, "max")
    with pytest.raises(IndexError):
        x.scatter_reduce(1, index + 2, index, "sum")


@pytest.mark.filterwarnings("ignore::cellnet.FallbackWarning")
def test_rearranging_in_place_passes_the_gradient(mode):
    weights = np.arange(6, dtype=np.float32).reshape(3, 2)

    def function(x):
        y = x * 2
        assert y.unsqueeze_(0).transpose_(0, 2).squeeze_(2).t_().t_() is y
        return y * cn.Tensor(weights)

    assert cn.grad(function)(ops.ones((2, 3))).tolist() == (2 * weights.T).tolist()


def test_rearranging_in_place_moves_no_element_of_another_tensor():
    base = cn.Tensor([[1, 2], [3, 4]])
    row, whole = base[0], base[:]
    whole.t_()[0, 1] = 7
    assert (base.tolist(), whole.tolist()) == ([[1, 2], [7, 4]], [[1, 7], [2, 4]])
    assert (base.t_().tolist(), row.tolist()) == ([[1, 7], [2, 4]], [1, 2])
    w = cn.Parameter(ops.ones((2, 2)))
    with pytest.raises(RuntimeError, match="Use t, which"):
        cn.grad(lambda: w.t_(), None, w)()
