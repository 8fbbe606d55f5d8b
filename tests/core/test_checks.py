import numpy as np
from hypothesis import given, settings, strategies as st

from cellnet import Tensor
from cellnet.core.checks import Rule, _outside


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(["int8", "uint8", "int16", "int32", "int64"]),
    st.lists(st.integers(-128, 127), min_size=1, max_size=3),
    st.integers(-130, 2),
    st.integers(0, 300),
    st.sampled_from([None, -100, 5]),
)
def test_the_quick_range_test_agrees_with_python(dtype, values, low, high, allowed):
    labels = np.array(values).astype(dtype)
    tensor = Tensor(labels)
    holds = Rule(_outside, (low, high, allowed), IndexError, "").tester(tensor._spec)
    assert holds(tensor._array) == all(low <= v < high or v == allowed for v in labels.tolist())
