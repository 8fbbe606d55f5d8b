"""The array ops that MindSpore cannot run on a CPU, against NumPy; and their run-time checks."""

import numpy as np
import pytest

import cellnet as cn
from cellnet import Tensor, ops
from tests.modes import BOTH

X = np.arange(6, dtype=np.float32).reshape(2, 3)
MASK = X % 2 == 1


def T(values):
    return cn.Tensor(values)


@pytest.mark.parametrize("wrap", BOTH)
def test_ops_that_copy(wrap):
    cases = [
        (lambda x: x.roll(-1), np.roll(X, -1)),
        (lambda x: ops.roll(x, (1, 2), (0, -1)), np.roll(X, (1, 2), (0, -1))),
        (lambda x: ops.pad(x, (2, 1), "symmetric"), np.pad(X, ((0, 0), (2, 1)), "symmetric")),
        (lambda x: (x * 1j).H, -1j * X.T),
        (lambda x: x.gather(1, T([[-1, 0]])), [[2, 0]]),
        (lambda x: x.diag(1), np.diag(X, 1)),
        (lambda x: ops.diag_part(ops.diag(x)), X),
        (lambda x: x.unflatten(1, (-1, 1)), X[..., None]),
        (lambda x: x.take_along_dim(T([[2]]), 1), X[:, 2:]),
        (lambda x: x.repeat_interleave([2, 0], dim=0), X[[0, 0]]),
        (lambda x: x.where(x > 2, 0.5), np.where(X > 2, X, 0.5)),
        (lambda x: x.masked_scatter(x > 3, x), [[0, 1, 2], [3, 0, 1]]),
        (lambda x: x.scatter_add(1, T([[2, 2]]), x + 1), [[0, 1, 5], [3, 4, 5]]),
        (lambda x: x.index_add(0, T([1]), x[:1], alpha=2), [[0, 1, 2], [3, 6, 9]]),
        (lambda x: ops.stack(ops.unravel_index(x[1].long(), (3, 2))), [[1, 2, 2], [1, 0, 1]]),
        (lambda x: ops.concat([x[0].int(), x[1] + 0.5]), [0, 1, 2, 3.5, 4.5, 5.5]),
        (lambda x: x, X),
    ]
    results = wrap(lambda x: [function(x) for function, _ in cases])(T(X))
    assert [each.tolist() for each in results] == [np.array(want).tolist() for _, want in cases]


@pytest.mark.parametrize("wrap", BOTH)
def test_methods_that_write_in_place(wrap):
    cases = [
        (lambda x: x.zero_(), [[0, 0, 0], [0, 0, 0]]),
        (lambda x: x.fill_(T(2)), [[2, 2, 2], [2, 2, 2]]),
        (lambda x: x.copy_(T([7, 8, 9])), [[7, 8, 9], [7, 8, 9]]),
        (lambda x: x.assign_value(x.flip(0)), [[3, 4, 5], [0, 1, 2]]),
        (lambda x: x.masked_fill_(T(MASK), -1), [[0, -1, 2], [-1, 4, -1]]),
        (lambda x: x.scatter_(1, T([[2], [0]]), 9), [[0, 1, 9], [9, 4, 5]]),
        (
            lambda x: x.scatter_(dim=1, index=T([[2, 2]]), value=3, reduce="multiply"),
            [[0, 1, 18], [3, 4, 5]],
        ),
        (lambda x: x.scatter_add_(0, T([[1]]), x + 1), [[0, 1, 2], [4, 4, 5]]),
        (lambda x: x.index_add_(1, T([0]), x[:, 2:]), [[2, 1, 2], [8, 4, 5]]),
        (lambda x: x.index_copy_(0, T([0]), x[1:]), [[3, 4, 5], [3, 4, 5]]),
        (lambda x: x.index_fill_(1, T([1]), 7), [[0, 7, 2], [3, 7, 5]]),
        (lambda x: x.index_put_([T([0, 0]), T([1, 1])], T(2.0), True), [[0, 5, 2], [3, 4, 5]]),
        (lambda x: x.put_(T([4]), T([9.0])), [[0, 1, 2], [3, 9, 5]]),
        (lambda x: x.fill_diagonal_(8), [[8, 1, 2], [3, 8, 5]]),
    ]
    targets = [cn.Parameter(X) for _ in cases]
    results = wrap(lambda: [write(x) for (write, _), x in zip(cases, targets, strict=True)])()
    assert all(result is target for result, target in zip(results, targets, strict=True))
    assert [each.tolist() for each in targets] == [want for _, want in cases]


def test_the_gradient_of_a_product_with_repeated_positions_and_zeros():
    def total(x, updates):
        return ops.tensor_scatter_mul(x, T([[0], [0], [1], [1], [2], [2]]), updates).sum()

    by_x, by_updates = cn.grad(total, (0, 1))(T([2.0, 3, 4]), T([5.0, 7, 0, 6, 0, 0]))
    assert (by_x.tolist(), by_updates.tolist()) == ([35, 0, 0], [14, 10, 18, 0, 0, 0])


INDEXERS = {
    "gather": lambda x, i: ops.gather(x, i, 1),
    "index_select": lambda x, i: x.index_select(1, i),
    "take": lambda x, i: x.take(i),
    "gather_elements": lambda x, i: x.gather(1, i[None]),
    "gather_nd": lambda x, i: x.gather_nd(i[None]),
    "scatter": lambda x, i: x.scatter_(1, i[None], 1),
    "scatter_add": lambda x, i: ops.scatter_add(x, i, 1),
    "scatter_nd_update": lambda x, i: ops.scatter_nd_update(x, i[None], 1),
    "unsorted_segment_sum": lambda x, i: ops.unsorted_segment_sum(x[:1], i, 2),
}


@pytest.mark.parametrize("name", INDEXERS)
@pytest.mark.parametrize("wrap", BOTH)
def test_an_index_out_of_range_is_named_and_changes_nothing(name, wrap):
    function, x = wrap(INDEXERS[name]), cn.Parameter(X)
    for _ in range(2):  # so that a compiled graph meets the bad index
        function(x, T([1]))
    before = x.tolist()
    with pytest.raises(IndexError, match=rf"ops\.{name}: .* 77 is out of range"):
        function(x, T([77])).tolist()
    assert x.tolist() == before


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: ops.gather(x, T([0.0]), 0), TypeError, "must be integers"),
        (lambda x: ops.gather(x, T([0]), 2), ValueError, "axis 2"),
        (lambda x: x.gather(1, T([0])), ValueError, "as many axes"),
        (lambda x: x.gather_nd(T([[0, 0, 0]])), ValueError, "at most 2 coordinates"),
        (lambda x: ops.scatter_add(x, T([0]), x), ValueError, r"updates of shape \(1, 3\)"),
        (lambda x: ops.scatter(x, 0, T([[0]]), 1, reduce="mean"), ValueError, "'mean'"),
        (lambda x: x.masked_scatter(x > 0, x[0]), ValueError, "marks 5 elements"),
        (lambda x: x.masked_fill(x, 0), TypeError, "must be boolean"),
        (lambda x: ops.reverse_sequence(x, [1, 4], 1), ValueError, "length 4"),
        (lambda x: ops.concat([]), ValueError, "at least one"),
        (lambda x: ops.concat(x), TypeError, "list or tuple"),
        (lambda x: ops.stack([x, x[0]]), ValueError, r"\(2, 3\), \(3,\)"),
        (lambda x: x.split(0), ValueError, "positive"),
        (lambda x: x.permute(0, 0), ValueError, "repeated axis"),
        (lambda x: x.repeat(2), ValueError, "repeat_interleave"),
        (lambda x: x.expand(-1, 2, 3), ValueError, "cannot broadcast"),
        (lambda x: x.narrow(1, 2, 2), ValueError, "no 2 elements from 2"),
        (lambda x: ops.pad(x, (1,)), ValueError, "two amounts"),
        (lambda x: ops.pad(x, (1, 1), "mirror"), ValueError, "'mirror'"),
    ],
)
def test_bad_arguments_are_refused(call, error, text):
    with pytest.raises(error, match=text):
        call(T(X))


@pytest.mark.parametrize(
    "divide",
    [
        lambda x, by: ops.scatter_div(x, [0, 0], by),
        lambda x, by: ops.scatter_nd_div(x, [[0], [0]], by),
        lambda x, by: ops.tensor_scatter_div(x, [[0], [0]], by),
        lambda x, by: ops.scatter(x, 0, [0, 0], by, reduce="div"),
    ],
)
def test_a_scatter_divides_integers_one_update_after_another(mode, divide):
    run = cn.jit(divide) if mode == cn.GRAPH_MODE else divide
    assert run(Tensor([100, 5], cn.int8), Tensor([3, -4])).tolist() == [-8, 5]
    assert run(Tensor([100, 5], cn.int8), Tensor([16, 16])).tolist() == [0, 5]
    x = Tensor([100, 5], cn.int8)
    with pytest.raises(ZeroDivisionError):
        run(x, Tensor([2, 0])).tolist()
    assert x.tolist() == [100, 5]
