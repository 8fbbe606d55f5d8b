"""Maths against NumPy: large operands, and what MindSpore's CPU lacks or gets wrong."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import cellnet as cn
from cellnet import Tensor, ops

NAN, INF = float("nan"), float("inf")
LARGE = np.random.default_rng(0).standard_normal((130, 300)).astype(np.float32)
AWKWARD = st.sampled_from([NAN, -NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 2.5])


@settings(max_examples=40)
@given(arrays(np.float32, (2, 7), elements=AWKWARD))
def test_order_with_ties_nan_and_signed_zeros(array):
    x, rising = Tensor(array), np.argsort(array, stable=True)
    falling = 6 - np.argsort(array[:, ::-1], stable=True)[:, ::-1]
    assert_array_equal(ops.argsort(x), rising)
    assert_array_equal(ops.argsort(x.astype("float64"), descending=True), falling)
    assert_array_equal(ops.sort(x, descending=True).indices, falling)
    assert_array_equal(ops.topk(x, 3).indices, falling[:, :3])
    assert_array_equal(ops.topk(x, 3, largest=False).indices, rising[:, :3])
    assert_array_equal(x.max(1).values, array.max(1))
    assert_array_equal(x.argmin(1), array.argmin(1))
    assert_array_equal(x.median().values, np.quantile(array, 0.5, 1, method="lower"))
    assert_array_equal(x.cummax(1).values, np.maximum.accumulate(array, 1))


@pytest.mark.parametrize("dtype", ["uint32", "int8", "bool", "float16"])
def test_sorting_other_dtypes(dtype):
    array = np.array([3, -1, 0, 3, -100, 7]).astype(dtype)
    assert_array_equal(ops.argsort(array), np.argsort(array, stable=True))


@pytest.mark.parametrize("axis", [0, 1])
def test_large_reductions_and_scans(axis):
    array = LARGE.round(1)
    x = Tensor(array)
    assert_allclose(x.sum(axis), array.sum(axis), atol=1e-4)
    assert_allclose(x.var(dim=axis), array.var(axis, ddof=1), 1e-5)
    assert_array_equal(x.argmax(axis), array.argmax(axis))
    assert_allclose(x.cumsum(axis), array.cumsum(axis), atol=1e-4)
    assert_allclose((1 + x / 64).cumprod(axis), (1 + array / 64).cumprod(axis), rtol=1e-4)
    assert_array_equal(x.cummin(axis).values, np.minimum.accumulate(array, axis))
    assert_array_equal(
        x.kthvalue(9, axis).indices, np.argsort(array, axis, stable=True).take(8, axis)
    )
    ties = array == array.max(axis, keepdims=True)
    assert_allclose(cn.grad(lambda x: x.amax(axis))(x), ties / ties.sum(axis, keepdims=True), 1e-6)


def test_a_large_cumsum_keeps_nan_from_earlier_elements_and_has_a_gradient():
    array = LARGE.ravel().copy()
    array[-3] = NAN
    assert_allclose(ops.cumsum(array, 0), array.cumsum(dtype=float), atol=1e-3)
    assert_array_equal(cn.grad(Tensor.cumsum)(Tensor(array)), np.arange(array.size, 0, -1))


@pytest.mark.parametrize("scale", [1e-20, 3, 2e5, 1e30])
def test_large_sine_and_cosine(scale):
    array = LARGE * np.float32(scale)
    array[0] = np.arange(300) * np.pi / 2
    sine, cosine = np.sin(array, dtype=float), np.cos(array, dtype=float)
    assert_allclose(ops.sin(array), sine, 2e-7)
    assert_allclose(ops.cos(array), cosine, 2e-7)
    assert_allclose(cn.grad(ops.cos)(Tensor(array)), -sine, 2e-7)


def test_large_cdist_is_accurate_for_near_points():
    points = 10 + LARGE[:40] / 100
    exact = np.linalg.norm(points[:, None].astype(float) - points, axis=-1)
    assert_allclose(ops.cdist(points, points), exact, 1e-6)
    assert np.isfinite(cn.grad(lambda x: ops.cdist(x, x))(Tensor(points))).all()


def test_half_precision_accumulates_in_float32():
    x = ops.full((5000,), 100.0, dtype=cn.float16)
    assert [x.mean().item(), x.std().item(), x.norm().item()] == [100, 0, 7072]


@pytest.mark.parametrize("function", [ops.norm, ops.std, lambda x: x**0, lambda x: x.norm(3)])
def test_gradient_at_zero_is_zero(function):
    assert cn.grad(function)(ops.zeros(2)).tolist() == [0, 0]


def test_integer_powers():
    assert (Tensor([2, -1, 1, 3]) ** Tensor([62, -3, -64, -1])).tolist() == [2**62, -1, 1, 0]
    assert (Tensor([0, -1]) ** 64).tolist() == [0, 1]


def test_functions_without_an_oracle():
    array = LARGE[:3, :4]
    x = Tensor(array)
    assert ops.div(Tensor([-7, 7]), 2, rounding_mode="floor").tolist() == [-4, 3]
    assert ops.div_no_nan(Tensor([1.0, 1.0]), Tensor([0.0, 2.0])).tolist() == [0, 0.5]
    assert_allclose(ops.quantile(x, [0.3, 0.5], 1), np.quantile(array, [0.3, 0.5], 1), 1e-5)
    assert ops.nanmedian(Tensor([NAN, 3, 1, 2])).values == 2
    assert_allclose(ops.einsum("ij,kj->ik", x, x), array @ array.T, 1e-5)
    assert_allclose(ops.einsum(x, [0, 1], x, [0, 30], [30, 1]), array.T @ array, 1e-5)
    assert_allclose(x[0].dot(x[1]), array[0] @ array[1], 1e-5)
    assert_allclose(x.norm(p=1, dim=0), abs(array).sum(0), 1e-5)
    assert_allclose(x.softmax(dim=0).sum(0), 1, 1e-5)
    assert ops.logsumexp(Tensor([[-INF, -INF], [1e4, 0]]), 1).tolist() == [-INF, 1e4]
    assert Tensor([1, 2, 2]).searchsorted(Tensor([2]), "right").tolist() == [3]
    assert Tensor([3 + 4j]).abs().tolist() == [5]
    assert ops.allclose(x, x + 1e-9) is True


def test_large_bincount():
    assert ops.bincount(np.arange(300_000) % 3, minlength=4).tolist() == [1e5, 1e5, 1e5, 0]


def test_unique_method():
    x = Tensor([[3, 1], [3, 1], [2, 3]])
    found = [each.tolist() for each in x.unique(return_inverse=True, return_counts=True)]
    assert found == [[1, 2, 3], [[2, 0], [2, 0], [1, 2]], [2, 1, 3]]
    assert x.unique(dim=0).tolist() == [[2, 3], [3, 1]]
    assert ops.zeros(0).unique().shape == (0,)


def test_factorizations_rebuild_the_matrix():
    array = LARGE[:3, :5].astype(float)
    square, rhs = array @ array.T, array[:, :2]
    s, u, v = ops.svd(array)
    assert_allclose(u * s @ v.T, array)
    assert_allclose(ops.matmul(*ops.qr(array)), array)
    values, vectors = ops.eigh(np.triu(square), "U")
    assert_allclose(vectors * values @ vectors.T, square)
    assert_allclose(square @ ops.cholesky_solve(rhs, ops.cholesky(square)), rhs)
    assert_allclose(np.triu(square) @ ops.solve_triangular(square, rhs), rhs)
    assert_allclose(ops.matrix_exp(np.array([[0.0, 2], [0, 0]])), [[1, 2], [0, 1]])
    assert_allclose(ops.pinv(np.diag([2.0, 0.1]), atol=0.5), np.diag([0.5, 0]))


def test_failed_factorizations_raise(mode):
    wrap = cn.jit if mode == cn.GRAPH_MODE else lambda function: function
    for function, message in [(ops.inverse, "singular"), (ops.cholesky, "positive definite")]:
        call = wrap(function)
        assert call(Tensor([[1.0, 0], [0, 1]])).tolist() == [[1, 0], [0, 1]]
        with pytest.raises(ValueError, match=message):
            call(ops.zeros((2, 2)))


def test_in_place_methods(mode):
    class Net(cn.nn.Cell):
        def construct(self, x):
            y = x * 1
            assert y.mul_(x).add_(x, alpha=2).clamp_(max=10) is y
            y[0].neg_()
            return y

    x = Tensor([1.0, 2.0, 3.0])
    assert Net()(x).tolist() == [-3, 8, 10]
    assert cn.grad(Net())(x).tolist() == [-4, 6, 0]


def test_in_place_methods_keep_shape_and_dtype():
    assert ops.ones(1, cn.float16).add_(ops.ones(1)).dtype == cn.float16
    x = Tensor([1, 2])
    with pytest.raises(TypeError, match="div_: float32 does not fit in int64"):
        x.div_(2)
    with pytest.raises(ValueError, match="add_: shape"):
        x.add_(Tensor([[1], [2]]))
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x.sum(dim=0, axis=0), TypeError),
        (lambda x: x.max(0, keep=True), TypeError),
        (lambda x: x.max(0, axis=1), TypeError),
        (lambda x: x.var(dim=0, axis=1), TypeError),
        (lambda x: x.amax(where=x > 0), ValueError),
        (lambda x: x[:0].max(), ValueError),
        (lambda x: x.div(2, rounding_mode="up"), ValueError),
        (lambda x: x.quantile(1.5), ValueError),
        (lambda x: x.norm(3), ValueError),
        (lambda x: ops.bincount([-1]), ValueError),
        (lambda x: ops.intopk(x, [0, 2], 1), IndexError),
    ],
)
def test_refusals(call, error):
    with pytest.raises(error):
        call(ops.ones((2, 2)))


def test_inside_a_32_bit_jax_transformation():
    def function(array):
        x = Tensor(array)
        total = (
            x.sin().max(1).values + x.sort().values[:, 0] + x.median().values + x.cumsum(1)[:, 1]
        )
        return (total + ops.cdist(x, x)[:, 0]).sum().to_jax()

    expected = cn.grad(
        lambda x: (
            x.sin().max(1).values
            + x.amin(1)
            + x.median().values
            + x[:, 0]
            + x[:, 1]
            + (x - x[0]).norm(dim=1)
        )
    )
    assert_allclose(jax.jit(jax.grad(function))(LARGE), expected(Tensor(LARGE)), atol=1e-4)


@pytest.mark.parametrize(("dtype", "number"), [("uint8", 256), ("uint8", -3), ("int32", 2**32)])
def test_a_python_int_keeps_its_value_beside_a_narrow_tensor(dtype, number):
    wide = np.array([0, 100, 253])
    x = Tensor(wide.astype(dtype))
    assert_allclose((x / number).asnumpy(), wide / number, rtol=1e-6)
    for found, expected in [
        (x == number, wide == number),
        (x < number, wide < number),
        (x % number, (wide % number).astype(dtype)),
        (x // number, (wide // number).astype(dtype)),
        (ops.clamp(x, -abs(number), abs(number) + 256), wide.astype(dtype)),
    ]:
        assert_array_equal(found.asnumpy(), expected, strict=True)


def test_a_size_that_would_overflow_is_refused():
    with pytest.raises(MemoryError, match="any memory"):
        ops.tile(ops.ones((2, 2)), (2**40, 2**40))


@pytest.mark.parametrize(
    "divide",
    [
        lambda x, y: x // y,
        lambda x, y: x % y,
        lambda x, y: x.clone().fmod_(y),
        lambda x, y: ops.div(x, other=y, rounding_mode="trunc"),
        ops.RealDiv(),
    ],
)
def test_integers_are_not_divided_by_zero(divide, mode):
    x, function = Tensor([4, 5]), cn.jit(divide) if mode == cn.GRAPH_MODE else divide
    for good, bad in (2, 0), (Tensor([2, 2]), Tensor([2, 0])):
        assert [function(x, good).tolist() for _ in range(2)] in ([[2, 2]] * 2, [[0, 1]] * 2)
        with pytest.raises(ZeroDivisionError, match="cannot divide integers by 0"):
            function(x, bad)
    assert not divide(x.float(), 0).isfinite().any()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ops.masked_fill(x, x > 0, 1j),
        lambda x: ops.fill_diagonal(x, 1j),
        lambda x: x.amax(initial=1j),
        lambda x: ops.sequence_mask(x * 1j),
    ],
)
def test_an_imaginary_part_is_not_dropped(call):
    with pytest.raises(TypeError, match="complex"):
        call(ops.ones((2, 2)))


@pytest.mark.parametrize(("shape", "hermitian"), [((3, 2), False), ((2, 3), False), ((2, 2), True)])
def test_the_gradient_of_pinv_matches_finite_differences(shape, hermitian):
    x, direction = np.random.default_rng(0).standard_normal((2, *shape))
    if hermitian:
        x, direction = x + x.T, direction + direction.T
    found = cn.grad(lambda x: ops.pinv(x, rtol=1e-9, hermitian=hermitian) ** 2)(Tensor(x))
    up, down = ((np.linalg.pinv(x + step * direction) ** 2).sum() for step in (1e-6, -1e-6))
    assert_allclose((found.asnumpy() * direction).sum(), (up - down) / 2e-6, rtol=1e-5)


def test_the_gradients_of_zeta_and_nextafter():
    x = Tensor([2.0])  # d/dq zeta(2, q) is -2 zeta(3, q), and zeta(3, 2) is Apery's constant less 1
    assert_allclose(cn.grad(ops.zeta, 1)(x, x), -2 * 0.2020569, rtol=1e-5)
    gradients = cn.grad(ops.nextafter, (0, 1))(x, ops.ones(2))
    assert [each.tolist() for each in gradients] == [[2], [0, 0]]
