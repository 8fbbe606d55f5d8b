import copy
import pickle

import pytest

import cellnet as cn
from cellnet import nn, ops

quietly = pytest.mark.filterwarnings("ignore::cellnet.FallbackWarning")


def test_a_parameters_hook_is_never_stale(mode):
    w, x = cn.Parameter([1.0, 2.0]), ops.ones(2)
    gradient = cn.grad(lambda x: w * w * x, None, w)
    factor = [3.0]

    def twice():
        first = gradient(x).tolist()
        assert gradient(x).tolist() == first
        return first

    assert twice() == [2, 4]
    with w.register_hook(lambda g: g * factor[0] + 1):
        assert twice() == [7, 13]
        factor[0] = 0.0
        assert twice() == [1, 1]
        for twin in w.clone(), copy.deepcopy(w), pickle.loads(pickle.dumps(w)):
            assert cn.grad(lambda w=twin: w * 1, None, twin)().tolist() == [1, 1]
            assert not twin._hooks
    assert twice() == [2, 4]


def test_an_arguments_hook_is_its_own(mode):
    x, other = ops.ones(2), ops.ones(2)
    gradient = cn.jit(cn.grad(lambda x: x * x)) if mode == cn.GRAPH_MODE else cn.grad(ops.square)
    assert gradient(x).tolist() == gradient(x).tolist() == [2, 2]
    with x.register_hook(lambda g: -g):
        assert [gradient(each)[0].item() for each in (x, other, x, other)] == [-2, 2, -2, 2]
        assert cn.vjp(ops.square, x)[1](other)[0].tolist() == [-2, -2]
    assert gradient(x).tolist() == [2, 2]


@quietly
def test_a_hook_that_collects_runs_once_for_each_gradient(mode):
    seen = []

    def function(x):
        z = x * 2
        y = z * z
        z.register_hook(lambda g: seen.append(g.tolist()))
        z.register_hook(lambda g: g * 0).remove()
        return y + z

    gradient = cn.grad(function)
    assert [gradient(cn.Tensor([x])).item() for x in (1.0, 2.0, 3.0)] == [10, 18, 26]
    assert seen == [[5], [9], [13]]


class Reversing(nn.Cell):
    def construct(self, x):
        z = x * 2
        z.register_hook(lambda g: -g)
        return z * z


def test_a_hook_that_computes_stays_in_the_graph():
    x, net = ops.ones(2), Reversing()
    both = cn.jit(lambda x: (net(x), cn.grad(net)(x)), fullgraph=True)
    for _ in range(2):
        assert [each.tolist() for each in both(x)] == [[4, 4], [-8, -8]]


@quietly
@pytest.mark.parametrize("wrap", [cn.jit, lambda f: lambda x: cn.recompute(f, x)])
def test_a_hook_inside_a_function_that_is_differentiated_whole(wrap):
    gradient = cn.grad(wrap(Reversing().construct))
    assert gradient(ops.ones(2)).tolist() == gradient(ops.ones(2)).tolist() == [-8, -8]


@quietly
def test_refusals():
    @cn.jit
    def late(x):
        z = x * 2
        y = z * z
        z.register_hook(ops.neg)
        return y

    x = ops.ones(2)
    with pytest.raises(RuntimeError, match="before the tensor's first use"):
        cn.grad(late)(x)
    with pytest.raises(TypeError, match="hook"):
        x.register_hook(3)
    with pytest.raises(TypeError, match="floats"):
        cn.Tensor([1]).register_hook(ops.neg)
    with x.register_hook(lambda g: 1.0), pytest.raises(ValueError, match=r"shape \(2,\)"):
        cn.grad(ops.square)(x)


@quietly
@pytest.mark.parametrize(
    ("made", "between"),
    [(lambda x: x * 2, lambda y: y.sum().item()), (cn.Tensor.clone, id), (cn.Tensor.clone, print)],
)
def test_a_late_hook_never_misses_a_use_in_silence(made, between):
    @cn.jit
    def late(x):
        z = made(x)
        y = z * z
        between(y)
        z.register_hook(ops.neg)
        return y

    with pytest.raises(RuntimeError, match="before the tensor's first use"):
        cn.grad(late)(ops.ones(2))


@quietly
def test_a_hook_registered_under_no_grad_in_a_compiled_function():
    def function(x):
        z = x * 2
        with cn.no_grad():
            z.register_hook(ops.neg)
        return z * z

    for wrapped in function, cn.jit(function):
        assert cn.grad(wrapped)(ops.ones(2)).tolist() == [-8, -8]


def test_a_hook_on_a_view_whose_base_has_changed(mode):
    def function(x):
        base = x * 1
        part = base[:1]
        base[0] = base[1] * 3
        part.register_hook(ops.neg)
        return part * 1

    assert cn.grad(function)(ops.ones(2)).tolist() == [0, -3]


def test_a_cell_that_keeps_a_handle_can_be_pickled():
    net = nn.Dense(1, 1)
    net.handle = net.weight.register_hook(lambda g: -g)
    pickle.loads(pickle.dumps(net)).handle.remove()
    assert cn.grad(net, None, net.weight)(ops.ones(1)).item() == -1


@quietly
def test_reading_a_tensor_or_using_its_source_is_no_use_of_it():
    def function(x):
        y = x * x
        z = x.clone()
        z.mul_(2)
        z.tolist()
        z.register_hook(ops.neg)
        return y + z

    assert cn.grad(cn.jit(function))(ops.ones(2)).tolist() == [0, 0]
