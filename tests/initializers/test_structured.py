import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from cellnet import initializers as ch
from cellnet.common import initializer as ms


def fill(init, shape, dtype=np.float64):
    array = np.full(shape, 77, dtype)
    init(array)
    return array


def test_constants():
    assert_array_equal(fill(ch.Zero(), (2, 3)), 0)
    assert_array_equal(fill(ms.One(), ()), 1)
    assert np.isnan(fill(ch.NaN(), 3)).all()
    assert_array_equal(fill(ms.Constant(2**60 + 1), 2, np.int64), 2**60 + 1)
    assert_array_equal(fill(ch.Constant(1.7), 2, np.int32), 1)
    assert_array_equal(fill(ch.Constant(np.arange(3)), (2, 3)), [[0, 1, 2], [0, 1, 2]])
    assert_array_equal(fill(ch.Constant(np.arange(3)[None]), 3), [0, 1, 2])


@pytest.mark.parametrize("value", [np.nan, np.inf, 128, -129, 2**70, np.array([1, 300])])
def test_constant_that_does_not_fit_is_refused_and_changes_nothing(value):
    array = np.full(2, 7, np.int8)
    with pytest.raises(ValueError, match="does not fit int8"):
        ch.Constant(value)(array)
    assert_array_equal(array, 7)


def test_identities():
    assert_array_equal(fill(ch.Identity(2), (3, 3)), 2 * np.eye(3))
    assert_array_equal(fill(ms.Identity(), (2, 5)), np.eye(2, 5))
    assert_array_equal(fill(ms.Identity(), (5, 2)), np.eye(5, 2))


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.lists(st.integers(1, 9), max_size=4).map(tuple))
def test_orthogonal_is_orthonormal_on_its_shorter_side(shape):
    matrix = fill(ch.Orthogonal(), shape).reshape(*shape[:1] or (1,), -1)
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    assert_allclose(wide @ wide.T, 1.1**2 * np.eye(len(wide)), atol=1e-12)


def test_large_orthogonal_with_mindspores_default_gain():
    matrix = fill(ms.Orthogonal(), (300, 500), np.float32)
    assert_allclose(matrix @ matrix.T, np.eye(300), atol=1e-5)


def test_orthogonal_matrices_are_uniformly_distributed():
    matrices = np.array([fill(ms.Orthogonal(), (3, 3)) for _ in range(800)])
    # A coordinate of a uniform point on the sphere in three dimensions is itself uniform.
    for entry in matrices.reshape(-1, 9).T:
        assert stats.kstest(entry, stats.uniform(-1, 2).cdf).pvalue > 1e-4
    assert abs(np.linalg.det(matrices).mean()) < 0.15


def test_delta_orthogonal():
    kernel = fill(ch.DeltaOrthogonal(2), (5, 3, 3, 4))
    centre = kernel[:, :, 1, 1]
    assert_allclose(centre.T @ centre, 4 * np.eye(3), atol=1e-12)
    assert np.count_nonzero(kernel) == centre.size


@pytest.mark.parametrize("init", [ch.Sparse(0.301, scale=2), ms.Sparse(0.301, sigma=2)])
def test_sparse(init):
    matrix = fill(init, (50, 400), np.float32)
    assert_array_equal((matrix == 0).sum(0), 16)
    assert stats.chisquare((matrix == 0).sum(1)).pvalue > 1e-4
    assert stats.kstest(matrix[matrix != 0], stats.norm(0, 2).cdf).pvalue > 1e-4


def test_dirac():
    kernel = fill(ms.Dirac(groups=2), (6, 2, 3, 4))
    assert np.argwhere(kernel).tolist() == [[0, 0, 1, 2], [1, 1, 1, 2], [3, 0, 1, 2], [4, 1, 1, 2]]
    assert kernel.sum() == 4


def test_interpolation_filters():
    tent = np.outer([0.25, 0.75, 0.75, 0.25], [0.5, 1, 0.5])
    expected = np.eye(2)[:, :, None, None] * tent
    assert_allclose(fill(ch.UpsamplingDeconvFilter(), (2, 2, 4, 3)), expected)
    assert_allclose(fill(ch.DownsamplingConvFilter(), (3, 1, 3)), [[[0.25, 0.5, 0.25]]] * 3)


def test_jax_functions_see_their_own_layout():
    weight = fill(ch.FromJax(jax.nn.initializers.he_uniform()), (40, 10, 3), np.float32)
    assert abs(weight).max() == pytest.approx(np.sqrt(6 / 30), rel=0.01)

    def count(key, shape, dtype):
        return np.arange(np.prod(shape)).reshape(shape)

    in_jax_layout = np.arange(120).reshape(4, 5, 3, 2)
    assert_array_equal(fill(ch.FromJax(count), (2, 3, 4, 5)), in_jax_layout.transpose(3, 2, 0, 1))
    assert_array_equal(fill(ch.FromJax(count, transpose=False), (4, 5, 3, 2)), in_jax_layout)


def test_jax_functions_draw_anew_and_in_float64():
    init = ch.FromJax(jax.nn.initializers.uniform())
    first, second = fill(init, 8), fill(init, 8)
    assert (first != second).all()
    assert (first != first.astype(np.float32)).any()


@pytest.mark.parametrize(
    ("init", "shape", "message"),
    [
        (ch.Constant(np.ones(3)), (3, 2), "does not broadcast"),
        (ch.Constant(np.ones((2, 3))), (3,), "does not broadcast"),
        (ch.Identity(), (2, 3), "square"),
        (ms.Identity(), (2, 2, 2), "a matrix"),
        (ch.HeNormal(), (4,), "at least 2 dimensions"),
        (ms.Orthogonal(), (4,), "at least 2 dimensions"),
        (ch.Orthogonal(), (0, 2), "not empty"),
        (ch.Orthogonal(mode="projection"), (3, 2), "no more rows"),
        (ch.Orthogonal(mode="embedding"), (2, 3), "no fewer rows"),
        (ch.Orthogonal(mode="basis"), (2, 2, 2), "as many rows"),
        (ch.DeltaOrthogonal(), (2, 3, 3), "no fewer output"),
        (ms.Sparse(0.5), (4,), "a matrix"),
        (ch.Dirac(), (2, 2), "3, 4 or 5"),
        (ch.Dirac(2), (3, 2, 2), "2 groups"),
        (ch.UpsamplingDeconvFilter(), (3, 2, 4), "second axis"),
    ],
)
def test_bad_shapes_are_refused_when_declared(init, shape, message):
    with pytest.raises(ValueError, match=f"^Conv: weight_init: .*{message}"):
        ch.declare(init, shape, owner="Conv", argument="weight_init")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ch.Normal(-1), ValueError, "Normal: scale must not be negative"),
        (lambda: ms.Normal(np.nan), ValueError, "sigma must be finite"),
        (lambda: ms.Normal(0.1, np.float32), TypeError, "mean must be a number"),
        (lambda: ms.Uniform("1"), TypeError, "scale must be a number"),
        (lambda: ms.TruncatedNormal(a=1, b=1), ValueError, "a must be less than b"),
        (lambda: ch.HeNormal(fan_option="in"), ValueError, "fan_option must be one of"),
        (lambda: ms.HeNormal(mode="fan_avg"), ValueError, "mode must be one of"),
        (lambda: ms.HeUniform(nonlinearity="gelu"), ValueError, "nonlinearity must be one of"),
        (lambda: ch.VarianceScaling(0), ValueError, "must be positive"),
        (lambda: ch.VarianceScaling(distribution="normal"), ValueError, "untruncated_normal"),
        (lambda: ms.Sparse(1.5), ValueError, r"in \[0, 1\]"),
        (lambda: ch.Dirac(0), ValueError, "positive integer"),
        (lambda: ch.Constant([1, 2]), TypeError, "got list"),
        (lambda: ch.FromJax(lambda array: None), TypeError, "key, shape, dtype"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_fans_and_gains():
    assert ch.fans((8, 4, 3, 2)) == ms._calculate_fan_in_and_fan_out((8, 4, 3, 2)) == (24, 48)
    assert ms._calculate_correct_fan((8, 4), "FAN_OUT") == 8
    gains = [ch.gain(name) for name in ("conv_transpose2d", "tanh", "relu", "selu", "leaky_relu")]
    assert gains == pytest.approx([1, 5 / 3, 2**0.5, 0.75, (2 / 1.0001) ** 0.5])


def test_repr_tells_the_dialects_apart():
    assert repr(ch.HeNormal()) == "HeNormal(scale=1.0, fan_option='fan_in')"
    assert repr(ms.HeNormal(1)).startswith("HeNormal(negative_slope=1, mode='fan_in'")
