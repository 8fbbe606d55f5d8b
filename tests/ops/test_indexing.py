"""Indexing reads and writes what NumPy does."""

import numpy as np
import pytest
from hypothesis import example, given, settings, strategies as st
from hypothesis.extra import numpy as hnp

import cellnet as cn
from tests.modes import BOTH, BOTH_WITH_READS

ALL = slice(None)
INDEX_TYPES = st.sampled_from([np.int64, np.int32, np.int8])


@st.composite
def indexed(draw):
    """A shape, and an index of every kind of item that selects no element twice."""
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    items, axis, count = [], 0, draw(st.integers(1, 2))
    while axis < len(shape) and draw(st.integers(0, 7)):
        size = shape[axis]
        kind = draw(st.sampled_from(["slice", "int", "array", "mask", "new", "dots", "bool"]))
        if kind == "new":
            items.append(None)
        elif kind == "bool":
            items.append(draw(st.booleans()))
        elif kind == "dots" and not any(item is ... for item in items):
            items.append(...)
            axis = draw(st.integers(axis, len(shape)))
            return shape, (*items, *(draw(st.slices(size)) for size in shape[axis:]))
        elif kind == "mask":
            items.append(draw(hnp.arrays(bool, shape[axis : axis + draw(st.integers(1, 2))])))
            axis += items[-1].ndim
        else:
            if kind == "int" and size:
                items.append(draw(st.integers(-size, size - 1)))
            elif kind == "array" and size >= count:
                places = np.array(draw(st.permutations(range(size)))[:count], draw(INDEX_TYPES))
                items.append(places - size if draw(st.booleans()) else places)
            else:
                items.append(draw(st.slices(size)))
            axis += 1
    return shape, tuple(items)


def numbered(shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def with_tensors(index):
    return tuple(cn.Tensor(item) if isinstance(item, np.ndarray) else item for item in index)


@settings(max_examples=20)
@given(indexed())
@example(((3, 4, 2), (1, ALL, np.array([1, 0]))))
@example(((3, 4), (np.array([2, 0]), ..., np.array([[1], [3]]))))
@example(((3, 4), (..., np.array([True, False, True, True]))))
@example(((2, 3), (None, True)))
@example(((2, 3, 4), (ALL, slice(1, 3), np.array([[-1], [0]]))))
@example(((5,), (slice(3, None, -2),)))
@example(((3, 4, 6), (None, slice(None, None, 2), 1, ..., slice(1, None, 3))))
def test_reading_writing_and_their_gradients_follow_numpy(case):
    shape, index = case
    array = numbered(shape)
    try:
        picked = np.asarray(array[index])
    except IndexError:
        with pytest.raises(IndexError):
            cn.Tensor(array)[with_tensors(index)]
        return
    value = -1 - numbered(picked.shape)
    written, kept = array.copy(), array.copy()
    written[index], kept[index] = value, 2

    def read_then_write(x, value, index):
        read, copy = x[index], x.clone()
        copy[index] = value
        return (2 * read).sum() + (copy * cn.Tensor(array)).sum(), read, copy

    for wrap in BOTH_WITH_READS:
        function = wrap(cn.value_and_grad(read_then_write, (0, 1), has_aux=True))
        (_, *results), gradients = function(cn.Tensor(array), cn.Tensor(value), with_tensors(index))
        for got, want in zip([*results, *gradients], [picked, written, kept, picked], strict=True):
            np.testing.assert_array_equal(got.asnumpy(), want, strict=True)


@pytest.mark.parametrize(
    "index",
    [[2, 0], [], [True, False, True], ([0, 1], [1, 1]), range(2), np.int8(1), np.True_, [[0], [1]]],
    ids=str,
)
def test_python_and_numpy_values_index_too(index):
    array = numbered((3, 2))
    np.testing.assert_array_equal(cn.Tensor(array)[index].asnumpy(), array[index], strict=True)


def test_a_narrow_index_type_reaches_the_end_of_a_long_axis():
    x = cn.arange(300)
    assert x[cn.Tensor([-1, 100], cn.int8)].tolist() == [299, 100]
    assert x[cn.Tensor([255], cn.uint8)].tolist() == [255]


@pytest.mark.parametrize("wrap", BOTH)
def test_a_masked_write_of_one_value_or_row_is_one_graph_for_any_mask(wrap):
    @wrap
    def write(x, mask, row):
        x[x > 4] = 0.5
        x[mask] = row
        x[:, mask[:2]] = -1
        return x

    for mask in np.array([[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 1, 1]], bool):
        array, row = numbered((3, 2)), np.array([7, 8], np.float32)
        got = write(cn.Tensor(array), cn.Tensor(mask), cn.Tensor(row))
        array[array > 4], array[mask], array[:, mask[:2]] = 0.5, row, -1
        np.testing.assert_array_equal(got.asnumpy(), array)


@pytest.mark.parametrize("wrap", BOTH)
def test_a_mask_among_ints_and_slices_is_written_in_one_graph(wrap):
    def write(x, mask, row):
        x[mask, 0] = row
        x[1, :, mask] = -1  # NumPy puts this mask's axis first
        x[:0:-1, mask[:2], -1] = 0.5
        x[mask, ..., 1:] = row[:2]
        return x

    compiled, row = wrap(write), np.array([7, 8, 9], np.float32)
    for mask in np.array([[1, 0, 0], [0, 0, 0], [0, 1, 1]], bool):
        array = numbered((3, 2, 3))
        got = compiled(cn.Tensor(array), cn.Tensor(mask), cn.Tensor(row))
        np.testing.assert_array_equal(got.asnumpy(), write(array, mask, row))


@pytest.mark.parametrize("wrap", BOTH)
def test_an_index_out_of_range_is_named_and_nothing_is_written(wrap):
    @wrap
    def write(x, index):
        x[index] = x[0] + 1

    x = cn.ops.zeros(3)
    for _ in range(3):
        write(x, cn.Tensor([1]))
    with pytest.raises(IndexError, match="index -4 is out of range"):
        write(x, cn.Tensor([-4]))
        x.tolist()  # a GPU reports at the next read
    assert x.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "index",
    [3, -4, (0, 0, 0), 1.0, "a", (..., ...), [0.5], [True, False], ([0, 1], [0, 1, 0])],
    ids=str,
)
def test_a_bad_index_is_refused(index):
    x = cn.ops.zeros((3, 2))
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 1
    assert not x.asnumpy().any()


def test_a_value_broadcasts_and_takes_the_dtype():
    x = cn.ops.zeros((3, 2), cn.int64)
    x[0] = [2**40 + 1, 2]
    x[1] = cn.Tensor([[[2.9]]])
    x[2] = [cn.Tensor(5), cn.Tensor(6)]
    x[1:, 0] += 1
    assert (x.tolist(), x.dtype) == ([[2**40 + 1, 2], [3, 2], [6, 6]], cn.int64)
    with pytest.raises(ValueError, match=r"shape \(3,\) does not fit into \(2,\)"):
        x[0] = [1, 2, 3]


def test_overlapping_source_and_target():
    x = cn.arange(5)
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2, 3]
