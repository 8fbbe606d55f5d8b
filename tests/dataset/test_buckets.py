import numpy as np
import pytest
from hypothesis import given, strategies as st

import cellnet as cn
import cellnet.dataset as ds
from cellnet import nn, ops


@given(
    shape=st.lists(st.integers(0, 9), min_size=1, max_size=3),
    sizes=st.lists(st.integers(1, 12), max_size=4),
    data=st.data(),
)
def test_it_pads_to_the_least_size_that_fits(shape, sizes, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    x = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    sizes, widths = [*sizes, 9], [(0, 0)] * x.ndim
    widths[axis] = (0, next(extra for extra in range(10) if shape[axis] + extra in sizes))
    padded, real = ds.pad_to_bucket(x, sizes, axis=axis, value=-3)
    np.testing.assert_array_equal(padded, np.pad(x, widths, constant_values=-3), strict=True)
    kept = axis % x.ndim + 1
    expected = np.pad(np.ones(shape[:kept], bool), widths[:kept])
    np.testing.assert_array_equal(real, expected, strict=True)
    assert not np.shares_memory(padded, x)


@pytest.mark.parametrize(("length", "size"), [(0, 32), (32, 32), (33, 64), (1000, 1024)])
def test_the_default_sizes_double(length, size):
    assert ds.pad_to_bucket(np.ones((1, length)))[0].shape == (1, size)


@pytest.mark.parametrize("dtype", [cn.bfloat16, cn.float64, cn.int64, cn.bool_])
def test_a_tensor_keeps_its_dtype_and_device(dtype):
    x = cn.Tensor([[0, 0]], dtype, device="native:1")
    padded, real = ds.pad_to_bucket(x, [3], value=1)
    assert (padded.dtype, padded.device, real.device) == (dtype, x.device, x.device)
    assert (padded.tolist(), real.tolist()) == ([[0, 0, 1]], [[True, True, False]])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sizes": [1, 2]}, ValueError, r"none of the sizes \[1, 2\] holds a length of 3"),
        ({"sizes": []}, ValueError, "none of the sizes"),
        ({"sizes": [0, 4]}, ValueError, "each of sizes"),
        ({"sizes": [4.5]}, TypeError, "each of sizes"),
        ({"sizes": 4}, TypeError, "a list of lengths"),
        ({"axis": 2}, ValueError, r"shape \(1, 3\) has no axis 2"),
        ({"value": -100}, ValueError, "uint8 cannot hold the value -100"),
        ({"value": 0.5}, ValueError, "cannot hold"),
        ({"value": float("nan")}, ValueError, "cannot hold"),
        ({"value": "pad"}, TypeError, "value"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=f"pad_to_bucket: .*{message}"):
        ds.pad_to_bucket(np.ones((1, 3), np.uint8), **options)


def test_a_gradient_is_never_silently_lost(mode):
    with pytest.raises(ValueError, match="passes no gradient back"):
        cn.grad(lambda x: ds.pad_to_bucket(x)[0].sum())(cn.Tensor([[1.0]]))


def test_two_graphs_give_every_length_its_unpadded_answer():
    @cn.jit(fullgraph=True)
    def mean(x, real):
        return (x * real).sum(1) / real.sum(1)

    for length in range(1, 65):
        x = np.random.default_rng(length).random((2, length), np.float32)
        got = mean(*ds.pad_to_bucket(cn.Tensor(x), value=5))
        np.testing.assert_allclose(got.asnumpy(), x.mean(1), rtol=1e-5)
    assert cn.explain(mean).compiles == 2


def test_the_documented_masks_hide_the_padding():
    x = cn.Tensor(np.random.default_rng(0).standard_normal((2, 3, 4), np.float32))
    labels = cn.Tensor([[0, 1, 2], [3, 2, 1]])
    gru = nn.GRU(4, 2, batch_first=True, bidirectional=True)
    attention = nn.MultiheadAttention(4, 2, batch_first=True)

    @cn.jit
    def results(x, real, labels):
        heads = x[:, None]
        return (
            gru(x, None, real.sum(1))[1],
            attention(x, x, x, key_padding_mask=~real)[0][:, :3],
            ops.scaled_dot_product_attention(heads, heads, heads, real[:, None, None])[:, :, :3],
            ops.cross_entropy(x.swapaxes(1, 2), labels),
        )

    padded = results(
        *ds.pad_to_bucket(x, [5], value=9), ds.pad_to_bucket(labels, [5], value=-100)[0]
    )
    for got, expected in zip(padded, results(x, ops.ones((2, 3), cn.bool_), labels), strict=True):
        np.testing.assert_allclose(got.asnumpy(), expected.asnumpy(), atol=1e-6)
