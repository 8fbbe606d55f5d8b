import jax
import numpy as np
import pytest

from cellnet.kernels import attention as kernel
from cellnet.kernels.attention import attention
from cellnet.kernels.target import CPU_COMPILER_OPTIONS
from tests.kernels.oracle import assert_keeps_dtype, assert_matches, normal

SHAPES = (2, 3, 4), (2, 5, 4), (2, 5, 6), (3, 5)


def plain(query, key, value, bias):
    return jax.nn.softmax(query @ key.mT / 2 + bias) @ value


def test_attention_with_hidden_keys():
    *arguments, bias = normal(*SHAPES)
    bias[np.triu_indices(3, 1, 5)] = -np.inf
    assert_matches(attention, plain, *arguments, bias)


@pytest.mark.parametrize(
    "shapes",
    [
        ((5, 2, 3, 4), (5, 1, 3, 4), (1, 2, 3, 6), (5, 1, 1, 3)),  # batches, with some left over
        ((2, 3, 4, 4), (2, 3, 7, 4), (2, 3, 7, 6), (4, 7)),  # then heads
        ((1, 9, 4), (9, 4), (9, 6), (9, 9)),  # queries, as many as there are keys
        ((3, 4), (70, 4), (70, 6), (70,)),  # one query is more than a block
    ],
)
def test_attention_in_blocks(shapes, monkeypatch):
    monkeypatch.setattr(kernel, "MOST_WHOLE_SCORES", 40)
    monkeypatch.setattr(kernel, "BLOCK_SCORES", 40)
    assert_matches(attention, plain, *normal(*shapes))


def test_long_sequences_take_memory_by_their_length():
    x = jax.ShapeDtypeStruct((2, 8192, 8), np.float32)
    step = jax.jit(jax.grad(lambda q, k, v: attention(q, k, v).sum(), (0, 1, 2)))
    scratch = step.lower(x, x, x).compile(CPU_COMPILER_OPTIONS).memory_analysis().temp_size_in_bytes
    assert scratch < 2 * 8192 * 8192 * 4 / 10


def test_dtype_is_kept():
    assert_keeps_dtype(attention, *SHAPES)
