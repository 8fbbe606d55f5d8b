import numpy as np
import pytest
from scipy import special, stats

import cellnet as cn
from cellnet import Tensor, ops


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1", "k0", "k1e"])
def test_bessel_functions(name):
    x = np.array([-1, 0, 1e-30, 1e-3, 0.7, 1.999, 2, 2.001, 9.5, 300])
    got = getattr(ops, f"bessel_{name}")(Tensor(x))
    np.testing.assert_allclose(got, getattr(special, name)(x), 1e-11)


def test_bessel_gradient_across_both_methods():
    x = np.array([-3.0, 0, 0.5, 2, 7])
    np.testing.assert_allclose(cn.grad(ops.bessel_j1)(Tensor(x)), special.jvp(1, x), 1e-10)


def test_mode_and_isin():
    x = np.random.default_rng(0).integers(0, 3, (5, 6))
    values, indices = ops.mode(Tensor(x), 0)
    np.testing.assert_array_equal(values, stats.mode(x, 0).mode)
    np.testing.assert_array_equal(x[indices.asnumpy(), range(6)], values)
    np.testing.assert_array_equal(ops.isin(Tensor(x), Tensor([0, 2])), x != 1)


def test_lu_factors_multiply_back_and_rank():
    a = np.random.default_rng(0).normal(size=(2, 3, 3))
    order, lower, upper = map(np.asarray, ops.lu_unpack(*ops.lu_factor(Tensor(a))))
    np.testing.assert_allclose(order @ lower @ upper, a, 1e-12)
    a[0, 2] = a[0, 0] + a[0, 1]
    assert ops.matrix_rank(Tensor(a)).tolist() == [2, 3]


def test_computed_points_are_checked_under_vmap():
    pick, x = cn.vmap(lambda x, at: ops.gather_nd(x, at + 1)), ops.arange(12).reshape(2, 2, 3)
    assert pick(x, Tensor([[[0, 1], [-1, 0]]] * 2)).tolist() == [[5, 1], [11, 7]]
    with pytest.raises(IndexError, match="index 2"):
        pick(x, Tensor([[[1, 1], [-1, 0]]] * 2))


def test_distributions():
    cn.set_seed(0)
    like = ops.zeros(2000)
    for draw, law in [
        (like.cauchy(1, 2), stats.cauchy(1, 2)),
        (like.log_normal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
        (ops.TruncatedNormal()((2000,)), stats.truncnorm(-2, 2)),
    ]:
        assert stats.kstest(draw.asnumpy(), law.cdf).pvalue > 1e-3


def test_dual_averaging_shrinks_both_signs():
    weight, total, squares = (cn.Parameter(ops.zeros(2)) for _ in range(3))
    ops.ApplyAdagradDA()(weight, total, squares, Tensor([2.0, -2.0]), 1.0, 0.5, 0.0, 1)
    assert weight.tolist() == [-0.75, 0.75]


def test_failed_assertions():
    with pytest.raises(RuntimeError, match="nan"):
        ops.CheckNumerics()(Tensor([1, np.nan]))
    with pytest.raises(RuntimeError, match=r"\[1, 2\]"):
        ops.Assert(2)(Tensor(False), [Tensor([1, 2, 3])])
