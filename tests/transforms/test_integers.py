import numpy as np

import cellnet as cn
from cellnet import Tensor, ops


def test_a_loop_over_integers(mode):
    def grow(x, limit):
        while x < limit:
            x = x * 2 + 1
        return x * limit

    for _ in range(2):
        gradients = cn.grad(grow, (0, 1))(Tensor(1, cn.int32), Tensor(9, cn.int32))
        assert [(g.item(), g.dtype) for g in gradients] == [(72, cn.int32), (15, cn.int32)]


def test_second_derivative_through_a_compiled_function():
    assert cn.grad(cn.grad(cn.jit(lambda x: x * x * x)))(Tensor(4)).item() == 24


def test_indices_and_bits_have_no_gradient():
    pick = cn.grad(lambda x, at: ops.gather(x, at, 0) + (at & 1), (0, 1))
    assert [g.tolist() for g in pick(Tensor([5, 6]), Tensor([1, 1]))] == [[0, 2], [0, 0]]


def test_a_complex_gradient_points_uphill():
    z = Tensor([3 + 4j], cn.complex64)
    np.testing.assert_allclose(cn.grad(ops.abs)(z), [0.6 + 0.8j], 1e-6)
    np.testing.assert_allclose(cn.vjp(lambda x: x * x, z)[1](z)[0], [50], 1e-6)


def test_a_quotient_of_integers_has_its_gradient(mode):
    gradients = cn.grad(lambda x, y: x / y * x, (0, 1))(Tensor(6), Tensor(2))
    assert [(g.item(), g.dtype) for g in gradients] == [(6, cn.int64), (-9, cn.int64)]


def test_integer_updates_have_their_gradient(mode):
    def scattered(x, updates):
        return ops.tensor_scatter_update(x, Tensor([[2], [0]]), updates) * Tensor([3, 4, 5])

    gradients = cn.grad(scattered, (0, 1))(Tensor([1, 1, 1]), Tensor([7, 8]))
    assert [each.tolist() for each in gradients] == [[0, 4, 0], [5, 3]]
