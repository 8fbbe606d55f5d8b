"""Views follow their base and write into it, in both modes and under a gradient."""

import functools
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cellnet as cn
from cellnet import ops
from cellnet.core import parts
from cellnet.core.plan import Plan
from cellnet.ops import _joining
from tests.modes import BOTH, BOTH_WITH_READS, graph_or_fallback


def either(for_tensors, for_arrays):
    return lambda x: (for_tensors if isinstance(x, cn.Tensor) else for_arrays)(x)


def writable(array):
    array.flags.writeable = True
    return array


def contiguous(array):
    """MindSpore's rule: NumPy's, but it also copies a view that begins inside its base."""
    begins = array.base is None or array.ctypes.data == array.base.ctypes.data
    return array if array.flags.c_contiguous and begins else array.copy()


def reshaped(array, shape):
    """NumPy's `reshape`, whose copies are made to own their memory, for `contiguous` to see."""
    result = array.reshape(shape)
    return result if np.shares_memory(result, array) else result.copy()


#: Each works on a Tensor and on a NumPy array, of at least one axis.
SELECTS = [
    lambda x: x.T,
    lambda x: x.swapaxes(0, -1),
    either(lambda x: x.moveaxis(0, -1), lambda x: np.moveaxis(x, 0, -1)),
    either(lambda x: x.view(-1), lambda x: reshaped(x, -1)),
    either(lambda x: x.flatten("F"), lambda x: reshaped(x.T, -1)),
    either(lambda x: x.reshape(x.shape[::-1]), lambda x: reshaped(x, x.shape[::-1])),
    either(lambda x: x.reshape(len(x), 1, -1), lambda x: reshaped(x, (len(x), 1, -1))),
    either(lambda x: x.contiguous(), contiguous),
    lambda x: x[None],
    lambda x: x[::2],
    lambda x: x[..., ::3],
    lambda x: x[..., -2:],
    lambda x: x[-1] if x.ndim > 1 else x[:1],
    lambda x: x[:, None, 0] if x.ndim > 1 else x[-1:],
    either(lambda x: x.chunk(2, -1)[-1], lambda x: np.array_split(x, 2, -1)[x.shape[-1] > 1]),
    either(lambda x: ops.tensor_split(x, [-1])[1], lambda x: x[-1:]),
    either(lambda x: x[None].unbind(1)[-1], lambda x: x[None, -1]),
    either(
        lambda x: x.diagonal(-(len(x) > 1), 0, -1) if x.ndim > 1 else x,
        lambda x: writable(x.diagonal(-(len(x) > 1), 0, -1)) if x.ndim > 1 else x,
    ),
]
PICK = st.integers(0, 5)
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["view", "view", "view", "fill", "scale", "copy", "put", "read"]),
        PICK,
        PICK,
        st.sampled_from(SELECTS),
    ),
    min_size=4,
    max_size=8,
)


def run(steps, x):
    """Run a program on a Tensor or a NumPy array. Return what it read, and all that it made."""
    made, reads = [x], []
    for action, first, second, select in steps:
        one, other = made[-1 - first % len(made)], made[second % len(made)]
        if action == "view":
            made.append(select(one))
        elif action == "fill":
            one[0] = 3.0
        elif action == "scale":
            either(lambda x: x.mul_(2), lambda x: np.multiply(x, 2, out=x))(one)
        elif action == "copy":
            one[-1] = other[(0,) * other.ndim]
        elif action == "put":
            one[[-1]] = 5.0
        else:
            reads.append(one.copy())
    return reads + made


def joined(tensors):
    return (ops.concat if isinstance(tensors[0], cn.Tensor) else np.concatenate)(
        [each.reshape(-1) for each in tensors]
    )


def values():
    return np.arange(12, dtype=np.float32).reshape(3, 4).copy()


@settings(max_examples=6)
@given(STEPS)
def test_chains_of_views_and_writes_with_their_gradient(steps):
    x = values()
    expected = joined(run(steps, x * 1))
    weights = np.arange(expected.size, dtype=np.float32)
    # The program is affine, so a step of one gives its exact slope.
    slopes = [
        (joined(run(steps, x + step)) - expected) @ weights
        for step in np.eye(x.size).reshape(-1, *x.shape)
    ]

    def loss(x, weights):
        result = joined(run(steps, x * 1))
        return (result * weights).sum(), result

    for wrap in BOTH:
        function = wrap(cn.value_and_grad(loss, has_aux=True))
        for _ in range(2):
            (_, result), gradient = function(cn.Tensor(x), cn.Tensor(weights))
            assert result.tolist() == expected.tolist()
            assert gradient.ravel().tolist() == slopes


@settings(max_examples=15)
@given(STEPS)
def test_large_views_which_wait_and_share_memory_behave_alike(steps):
    with mock.patch.object(parts, "_LARGE", 2):
        found = run(steps, cn.Tensor(values()))
        assert [each.tolist() for each in found] == [each.tolist() for each in run(steps, values())]


@settings(max_examples=6)
@given(STEPS, st.lists(st.sampled_from(["x[:3]", "x[3:]", "x[::2]", "y.T", "z"]), min_size=3))
def test_a_graph_gives_eager_views_whatever_the_layout_of_its_argument(steps, arguments):
    compiled = graph_or_fallback(lambda x: run(steps, x))
    for argument in arguments[:4]:
        outcomes = []
        for make, call in (np.array, lambda x: run(steps, x)), (cn.Tensor, compiled):
            arrays = {"x": np.tile(values(), (2, 1)), "y": values().T.copy(), "z": values()}
            bases = {name: make(array) for name, array in arrays.items()}
            made = call(eval(argument, {}, bases))
            for number, each in enumerate(made):
                each.reshape(-1)[0] = -number
            outcomes.append([each.tolist() for each in (*made, *bases.values())])
        assert outcomes[1] == outcomes[0]


@pytest.mark.parametrize("wrap", BOTH_WITH_READS)
def test_a_copy_of_a_view_outlasts_a_write_to_its_base(wrap):
    x = ops.zeros((2, 2))
    before, _ = wrap(lambda row: (row.clone(), row.add_(1)))(x[1])
    assert (before.tolist(), x.tolist()) == ([0, 0], [[0, 0], [1, 1]])


@pytest.mark.parametrize("wrap", BOTH)
def test_a_graph_returns_a_view_of_the_right_argument(wrap):
    second_row = wrap(lambda _, y: y[1])
    x, other = ops.zeros((6, 2)), ops.zeros((2, 2))
    for number, pair in enumerate([(x[:2], x[2:4]), (x[2:4], x[4:]), (x[:2], other)], 1):
        second_row(*pair).fill_(number)
    assert (x[:, 0].tolist(), other[:, 0].tolist()) == ([0, 0, 0, 1, 0, 2], [0, 3])


@pytest.mark.parametrize("wrap", BOTH_WITH_READS)
def test_a_broadcast_view_is_copied_by_a_write_to_one_element_twice(wrap):
    @wrap
    def step(x):
        repeated = x.broadcast_to((2, 2))
        repeated[1, 0] = 5
        before = repeated * 1
        return before, repeated.add_(cn.Tensor([[1.0], [2.0]]))

    for _ in range(2):
        x = ops.zeros(2)
        before, after = step(x)
        assert (x.tolist(), before.tolist()) == ([5, 0], [[5, 0], [5, 0]])
        assert after.tolist() == [[6, 1], [7, 2]]


@pytest.mark.parametrize("dtype", [cn.float32, cn.bfloat16, cn.bool_])
def test_a_copy_of_a_large_reshape_is_independent_of_the_memory_that_it_shares(dtype):
    x = ops.zeros((256, 256), dtype)
    written, kept = x.reshape(-1).clone(), x.reshape(-1).clone()
    written[0] = 1
    x[0, 1] = 1
    firsts = [each.asnumpy().ravel()[:2].tolist() for each in (x, written, kept)]
    assert firsts == [[0, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize("dtype", [cn.float32, cn.bfloat16])
def test_a_large_tensor_is_shifted_by_a_view_of_itself(dtype):
    rows = np.arange(257) % 100
    x = cn.Tensor(np.repeat(rows, 256).reshape(257, 256), dtype) * 1
    x[1:] = x[:-1]
    assert x[:, -1].tolist() == [0, *rows[:-1]]


def test_many_pieces_are_cut_in_stages_and_are_still_views():
    x = cn.Tensor(np.arange(22).reshape(2, 11))
    with mock.patch.object(_joining, "_MOST_PIECES", 2):
        cuts = x.unbind(1), x.split(2, -1), x.chunk(4, 1)
    cuts[0][9].fill_(-1)
    array = np.arange(22).reshape(2, 11)
    array[:, 9] = -1
    expected = array.T, np.split(array, range(2, 11, 2), 1), np.split(array, range(3, 11, 3), 1)
    for found, wanted in zip(cuts, expected, strict=True):
        assert [each.tolist() for each in found] == [each.tolist() for each in wanted]


def test_a_large_view_is_refused_in_the_same_words_as_a_small_one():
    messages = []
    for side in (2, 256):
        with pytest.raises(ValueError, match="swapaxes") as caught:
            ops.zeros((side, side)).swapaxes(0, 2)
        messages.append(str(caught.value).replace(str(side), "2"))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    "write",
    [
        "x[3] = 1",
        "x[::2] = 1",
        "x[3][4] = 1",
        "x.T[3] = 1",
        "x.view(-1)[5] = 1",
        "x.data[3] = 1",
        "x[3].add_(1)",
        "x[3] = x[4] + 1",
        "x[3] = 1; x[4] = x[3]",
        "x.add_(1)",
        "x.index_fill_(0, [3], 1)",
        "x.index_put_(([3], [4]), 1)",
        "x.scatter_(1, [[3]], value=1)",
    ],
)
def test_a_write_reuses_the_memory_of_a_large_tensor(write):
    x = ops.zeros((256, 256)) + 0
    address = x._array.unsafe_buffer_pointer()
    exec(write)
    assert x._array.unsafe_buffer_pointer() == address
    assert x.asnumpy().max() == 1


@pytest.mark.parametrize("wrap", BOTH_WITH_READS)
def test_views_cross_the_edge_of_a_call_both_ways(wrap):
    @wrap
    def step(base, row):
        row[0] += 1
        base[0, 1] += 10
        return base[:, 1], row + 0

    base = ops.zeros((2, 2))
    row, column = base[0], base.T[0]
    for count in range(1, 4):
        made, seen = step(base, row)
        assert seen.tolist() == row.tolist() == [count, 10 * count]
        assert column.tolist() == [count, 0]
    made[1] = 5
    assert base.tolist() == [[3, 30], [0, 5]]


@pytest.mark.parametrize(
    ("select", "is_view"),
    [
        (lambda x: x.flatten(), True),
        (lambda x: x.squeeze().unsqueeze(0), True),
        (lambda x: x.unbind(1)[0], True),
        (lambda x: x.chunk(2)[0], True),
        (lambda x: x.diagonal(), True),
        (lambda x: x.narrow(0, 0, 1), True),
        (lambda x: x.data, True),
        (lambda x: x.T.select(0, 1), True),
        (lambda x: x.broadcast_to((1, 2, 2)), True),
        (lambda x: x.T.reshape(2, 1, 2), True),
        (lambda x: x[:1].T.contiguous(), True),
        (lambda x: cn.ascontiguousarray(x[1]), True),
        (lambda x: x.T.put_(cn.Tensor([1]), cn.Tensor([1.0])).clone(), True),
        (lambda x: x.T.reshape(-1), False),
        (lambda x: x.T.view(-1), False),
        (lambda x: x.T.contiguous(), False),
        (lambda x: x[1].contiguous(), False),
        (lambda x: cn.ascontiguousarray(x.T), False),
        (lambda x: ops.flatten(x), False),
        (lambda x: x[::-1], False),
        (lambda x: x[[0]], False),
        (lambda x: x.clone(), False),
        (lambda x: x.flip(0), False),
    ],
)
def test_what_is_a_view_and_what_a_copy(select, is_view):
    x = ops.zeros((2, 2))
    select(x).fill_(1)
    assert x.asnumpy().any() == is_view


def test_a_view_keeps_its_values_when_its_base_changes_shape_or_dtype():
    x = cn.Tensor([[1.5, 2.5]])
    read, written = x[0], x[0]
    x[0, 0] = 0.5
    x.set_dtype(cn.int32)
    assert (read.tolist(), (read * 2).tolist()) == ([0.5, 2.5], [1, 5])
    written[0] = 7
    assert (written.tolist(), x.tolist()) == ([7, 2.5], [[0, 2]])


def test_a_view_that_changes_dtype_leaves_its_base():
    x = cn.Tensor([[1.5, 2.5]])
    row = x[0]
    row.set_dtype(cn.int32)
    x[0, 0], row[1] = 9, 4
    assert (row.tolist(), row.dtype, x.tolist()) == ([1, 4], cn.int32, [[9, 2.5]])


@settings(max_examples=6)
@given(st.lists(st.sampled_from(SELECTS), min_size=1, max_size=3))
def test_an_op_reads_an_unread_view_as_its_base_now_is(selects):
    x, array = cn.Tensor(values()), values()
    part, expected = (functools.reduce(lambda y, f: f(y), selects, each) for each in (x, array))
    for number in (20, 30):
        x[-1, -1] = array[-1, -1] = number
        assert (part + part).tolist() == (part * 2).tolist() == (2 * expected).tolist()


@pytest.fixture
def launches():
    """The plans that run, in order."""
    plans, run = [], Plan.run
    with mock.patch.object(Plan, "run", lambda plan, x: plans.append(plan) or run(plan, x)):
        yield plans


def test_one_program_reads_any_row_and_adds_to_it(launches):
    x = cn.Tensor(values())
    assert [(row + 1).tolist() for row in x] == (values() + 1).tolist()
    assert (len(launches), len(set(launches))) == (3, 1)


def test_a_view_that_many_ops_read_is_copied_once(launches):
    part = cn.Tensor(values())[:, ::2]
    assert [(-part).tolist() for _ in range(3)] == [(-values()[:, ::2]).tolist()] * 3
    assert [plan.name for plan in launches] == ["ops.neg", "ops.view", "ops.neg", "ops.neg"]


@pytest.mark.parametrize(
    ("code", "dtype"),
    [
        ("x.transpose(2, 0, 1).sum(0)", np.float32),
        ("x.transpose(1, 2, 0)[1:, ::2].sum((0, 2), keepdims=True)", np.float16),
        ("x.transpose(2, 0, 1).mean(1)", np.float64),
        ("x.T[1].prod(1)", np.int32),
        ("x.T.max(axis=(0, 2))", np.float32),
        ("x.T.min()", np.int64),
        ("x.T[:, None].any(2)", np.bool_),
        ("x[1, 2, 3, ...].sum()", np.float32),
        ("broadcast_to(x[:, :1].T, (2, 4, 5, 2)).sum(1)", np.float32),
    ],
)
def test_a_reduction_reads_the_base_of_a_view(launches, code, dtype):
    array = (np.random.default_rng(0).integers(-2, 3, (2, 3, 4))).astype(dtype)
    found = eval(code, {"x": cn.Tensor(array), "broadcast_to": ops.broadcast_to})
    expected = eval(code, {"x": array, "broadcast_to": np.broadcast_to})
    assert found.tolist() == expected.tolist()
    assert len(launches) == 1


def test_a_product_reads_the_base_of_a_transposed_matrix(launches):
    x, y = values(), values()[::-1] - 5
    assert (cn.Tensor(x)[1:].T @ cn.Tensor(y[:2])).tolist() == (x[1:].T @ y[:2]).tolist()
    assert (cn.Tensor(x) @ cn.Tensor(y).T).tolist() == (x @ y.T).tolist()
    assert len(launches) == 2


def test_a_large_view_is_summed_alike_before_and_after_it_is_copied():
    array = np.random.default_rng(0).standard_normal((200, 300), np.float32)
    x = cn.Tensor(array)
    turned, rows = x.T, cn.Tensor(array[:5])
    sums = [(turned.sum(0).tolist(), (rows @ turned).tolist(), turned.exp())[:2] for _ in range(2)]
    assert sums[0] == sums[1]
    in_graph = cn.jit(lambda x: x.T.sum(0))(x).asnumpy()
    np.testing.assert_allclose([sums[0][0], in_graph], [array.sum(1, np.float64)] * 2, atol=1e-4)
    x[0] = 1
    assert turned.sum(0)[0] == 300


@pytest.mark.parametrize("wrap", BOTH)
def test_the_gradient_of_a_reduced_view_is_shared_among_ties(wrap):
    x = cn.Tensor([[1.0, 1.0, 0.0], [2.0, 0.0, 3.0]])
    assert x.T.amax(0).tolist() == [1, 3]
    assert wrap(cn.grad(lambda x: x.T.amax(0)))(x).tolist() == [[0.5, 0.5, 0], [0, 0, 1]]


@pytest.mark.parametrize("shape", [(2.0, 6), (2, 5), (-1, -1), (-2, -6), (0, -1)])
def test_a_reshape_that_needs_no_op_is_still_checked(shape):
    x = cn.Tensor(values())
    assert x.reshape(2, 6).shape == x.reshape(-1, 6).shape == (2, 6)
    with pytest.raises((TypeError, ValueError), match="reshape"):
        x.reshape(shape)


def test_a_broadcast_view_rounds_alike_when_read_first_and_again():
    x = cn.Tensor(np.random.default_rng(0).standard_normal((64, 32), np.float32))
    rows = (x * 1)[0].broadcast_to(x.shape)
    assert ops.add(x, rows, alpha=0.3).tolist() == ops.add(x, rows, alpha=0.3).tolist()


def test_the_halves_of_a_large_tensor_are_multiplied_without_a_copy(launches):
    array = np.arange(1 << 16).reshape(256, 256)
    assert (ops.mul(*cn.Tensor(array).chunk(2, 1)) == array[:, :128] * array[:, 128:]).all()
    assert launches[0].name == "ops.mul"


@pytest.mark.parametrize("dtype", [cn.float32, cn.bfloat16, cn.bool_])
def test_a_large_view_whose_step_does_not_divide_its_base(dtype):
    array = np.arange(401 * 400).reshape(401, 400) % 7
    assert np.array_equal(cn.Tensor(array, dtype).T[1:, 2::3], array.astype(dtype).T[1:, 2::3])
