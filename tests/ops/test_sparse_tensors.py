import numpy as np
import pytest
from numpy.testing import assert_allclose

import cellnet as cn
from cellnet import Tensor, ops

DENSE = np.array([[1, 2, 0], [0, 0, 0], [0, 0, -3]], np.float32)
VALUES = Tensor([1.0, 2.0, -3.0])


def by_rows(values=VALUES, indptr=(0, 2, 2, 3)):
    return cn.CSRTensor(Tensor(indptr), Tensor([0, 1, 2]), values, (3, 3))


def test_both_layouts_are_the_same_matrix():
    coo = cn.COOTensor(Tensor([[2, 2], [0, 1], [0, 0], [0, 1]]), Tensor([-3.0, 1, 1, 1]), (3, 3))
    assert coo.to_csr().indptr.tolist() == [0, 2, 2, 3]
    assert_allclose((coo + by_rows().to_coo()).to_dense(), 2 * DENSE)
    assert_allclose(ops.csr_add(by_rows(), coo.to_csr(), 2, -3).to_dense(), -DENSE)
    assert_allclose(ops.coo_concat((coo, -coo), -1).to_dense(), np.hstack((DENSE, -DENSE)))
    assert ops.coo_add(coo, coo, 4).values.tolist() == [4, -6]
    assert_allclose((by_rows() * Tensor(DENSE)).mm(Tensor(DENSE)), DENSE**2 @ DENSE)
    assert_allclose(ops.csr_softmax(by_rows(), cn.float32).values, [0.26894, 0.73106, 1], 1e-4)


def test_a_graph_takes_them_and_gradients_reach_the_values():
    square = cn.jit(lambda x: ops.csr_square(x).to_dense())
    for scale in (1, 2, 3):
        assert_allclose(square(by_rows(VALUES * scale)), (scale * DENSE) ** 2)
    gradient = cn.jit(cn.grad(lambda values: ops.csr_relu(by_rows(values)).to_dense() ** 2))
    assert gradient(VALUES).tolist() == [2, 4, 0]


@pytest.mark.parametrize(
    ("error", "wrong"),
    [
        (IndexError, lambda: by_rows(indptr=(0, 2, 1, 3)).to_dense()),
        (IndexError, lambda: by_rows(indptr=(0, 2, 2, 2)).to_dense()),
        (ValueError, lambda: by_rows(indptr=(0, 3))),
        (ValueError, lambda: by_rows(Tensor([1.0]))),
        (TypeError, lambda: ops.coo_abs(by_rows())),
        (TypeError, lambda: cn.grad(lambda x: x.to_dense())(by_rows())),
    ],
)
def test_what_is_no_matrix_is_refused(error, wrong):
    with pytest.raises(error):
        wrong()
