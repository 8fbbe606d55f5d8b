from functools import partial

import pytest

from cellnet.kernels import convolution
from cellnet.kernels.planes import convolve, convolve_transposed
from tests.kernels.oracle import assert_close, assert_keeps_dtype, assert_matches, normal, run
from tests.kernels.test_convolution import plain

# Input shape, weight shape, stride, padding, dilation, groups.
CASES = {
    "depth": ((2, 3, 7, 5, 6), (4, 3, 3, 2, 3), (2, 1, 2), ((2, -1), (0, 1), (1, 2)), (2, 1, 1), 1),
    "channel": ((2, 3, 6, 18), (3, 1, 3, 2), (2, 1), ((1, 1), (2, -1)), (1, 2), 3),
}


@pytest.mark.parametrize("name", CASES)
def test_values_gradients_and_dtypes(name):
    x, weight, *geometry = CASES[name]

    def kernel(x, weight, bias):
        return convolve(x, weight, *geometry, bias)

    assert_matches(kernel, partial(plain, geometry=geometry), *normal(x, weight, weight[:1]))
    assert_keeps_dtype(kernel, x, weight, weight[:1])


def test_the_transpose_in_three_dimensions():
    _, weight, *geometry = CASES["depth"]
    arguments = normal((2, 4, 2, 3, 3), weight, weight[1:2])
    found, expected = (
        run(lambda x, weight, bias, f=f: f(x, weight, *geometry, bias=bias), *arguments, target=on)
        for f, on in [(convolve_transposed, "cpu"), (convolution.convolve_transposed, "gpu")]
    )
    assert_close(found, expected)
