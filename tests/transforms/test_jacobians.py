import numpy as np
import pytest
from numpy.testing import assert_allclose

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((2, 3)), RNG.standard_normal(3)


def function(a, b, tanh=ops.tanh):
    return tanh(a @ b), (a * b).sum() * b.reshape(1, 3)


def differences(result, position):
    """The Jacobian of NumPy's version, by central differences."""
    columns = []
    for unit in np.eye((A, B)[position].size):
        ends = []
        for step in (1e-6, -1e-6):
            inputs = [A.copy(), B.copy()]
            inputs[position] += step * unit.reshape(inputs[position].shape)
            ends.append(function(*inputs, np.tanh)[result])
        columns.append((ends[0] - ends[1]) / 2e-6)
    return np.stack(columns, -1).reshape(ends[0].shape + (A, B)[position].shape)


@pytest.mark.parametrize("jacobian", [cn.jacrev, cn.jacfwd])
def test_jacobians(mode, jacobian):
    blocks = jacobian(function, (0, 1))(Tensor(A), Tensor(B))
    for result in range(2):
        for position in range(2):
            assert_allclose(blocks[result][position], differences(result, position), atol=1e-6)


def test_aux_and_hessian(graph_mode):
    block, aux = cn.jacrev(function, 1, has_aux=True)(Tensor(A), Tensor(B))
    assert_allclose(block, differences(0, 1), atol=1e-6)
    assert aux.shape == (1, 3)
    hessian = cn.jacfwd(cn.jacrev(lambda x: (x**3).sum()))
    assert_allclose(hessian(Tensor(B)), np.diag(6 * B))
    assert not cn.explain(hessian).fallbacks


def test_products(mode):
    inputs = Tensor(A), Tensor(B)
    _, tangents = cn.jvp(function, inputs, inputs)
    for n in range(2):
        expected = np.tensordot(differences(n, 0), A, 2) + differences(n, 1) @ B
        assert_allclose(tangents[n], expected, atol=1e-6)
    value, vjp_fn, aux = cn.vjp(function, *inputs, has_aux=True)
    for position, gradient in enumerate(vjp_fn(value)):
        assert_allclose(gradient, np.tensordot(value, differences(0, position), 1), atol=1e-6)
    assert aux.shape == (1, 3)


def test_vjp_answers_for_the_values_of_its_call(mode):
    w, x = Parameter(Tensor([2.0, 3.0]), "w"), Tensor([5.0, 7.0])
    y, vjp_fn = cn.vjp(lambda x: (x * w) ** 2, x, weights=[w])
    nn.SGD([w], 1.0)((ops.ones(2),))
    x[0] = y[0] = 0
    for _ in range(2):
        (by_input,), (by_weight,) = vjp_fn(ops.ones(2))
        assert (by_input.tolist(), by_weight.tolist()) == ([40, 126], [100, 294])


@pytest.mark.filterwarnings("ignore::cellnet.FallbackWarning")
def test_the_function_runs_once_with_any_python(mode):
    calls = []

    def cube(x):
        calls.append(x.sum().item())
        return ops.scan(lambda c, _: (c * x, None), x, None, 2)[0]

    assert_allclose(cn.jvp(cube, Tensor(B), Tensor(B))[1], 3 * B**3)
    assert_allclose(cn.jacfwd(cube)(Tensor(B)), np.diag(3 * B**2))
    assert len(calls) == 2


def test_a_vector_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"jvp: needs Tensors of shapes \[\(3,\)\]"):
        cn.jvp(ops.tanh, Tensor(B), Tensor(A))


def test_linearize_answers_for_any_direction_from_one_call():
    y, along = ops.linearize(lambda a, b: a * a * b, (Tensor(3.0), Tensor(2.0)))
    directions = [(Tensor(1.0), Tensor(0.0)), (Tensor(1.0), Tensor(2.0))]
    assert [y.item(), *(along(v).item() for v in directions)] == [18, 12, 30]
