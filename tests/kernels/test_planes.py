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


@pytest.mark.parametrize(
    ("x", "weight", "stride", "padding"),
    [
        ((2, 4, 5), (4, 3, 2), (3,), ((1, -2),)),
        ((2, 4, 2, 3, 3), (4, 3, 3, 2, 5), (2, 1, 3), ((1, -1), (0, 1), (2, 3))),
    ],
)
def test_the_transpose(x, weight, stride, padding):
    arguments, geometry = normal(x, weight, weight[1:2]), (stride, padding, (1,) * len(stride), 1)
    found, expected = (
        run(lambda x, weight, bias, f=f: f(x, weight, *geometry, bias), *arguments, target=on)
        for f, on in [(convolve_transposed, "cpu"), (convolution.convolve_transposed, "gpu")]
    )
    assert_close(found, expected)
