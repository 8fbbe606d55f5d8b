"""Small training programs whose right values are known."""

import copy

import numpy as np
import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops


def descent(start, rate):
    """Return a weight whose gradient is 1, its optimizer and a compiled step."""
    weight = Parameter(start, "weight")
    optimizer = nn.SGD([weight], rate)
    gradient = cn.grad(lambda: weight * 1, None, optimizer.parameters)
    return weight, optimizer, cn.jit(lambda: optimizer(gradient()))


def test_set_data_between_steps(mode):
    weight, _, step = descent(8.0, 1.0)
    step()
    assert weight.item() == 7
    weight.set_data(3)
    step()
    assert weight.item() == 2
    assert cn.explain(step).recordings == 1 and cn.explain(step).compiles <= 1


def test_a_learning_rate_set_for_each_step(mode):
    weight, optimizer, step = descent(0.0, 1.0)
    for k in range(1, 21):
        optimizer.learning_rate.set_data(k / 100)
        step()
    assert weight.item() == pytest.approx(-2.1)
    assert cn.explain(step).recordings == 1 and cn.explain(step).compiles <= 1


def test_an_interrupt_in_the_data_loader(mode):
    def batches():
        yield from range(3)
        raise KeyboardInterrupt

    weight, _, step = descent(1.0, 0.1)
    clone = weight.clone()
    with pytest.raises(KeyboardInterrupt):
        for _ in batches():
            step()
    assert (clone.item(), weight.item()) == pytest.approx((1, 0.7))
    step()
    assert weight.item() == pytest.approx(0.6)


def test_dropout_across_a_switch_of_mode():
    class Two(nn.Cell):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Dropout(p=0.5), nn.Dropout(p=0.5)

        def construct(self, x):
            return self.a(x), self.b(x)

    def masks(*modes):
        cn.set_seed(1)
        net, found = Two().set_train(), []
        for mode in modes:
            with cn.using_mode(mode):
                found += [tuple(mask.tolist()) for mask in net(ops.ones(64))]
        return found

    eager, graph = [cn.PYNATIVE_MODE] * 2, [cn.GRAPH_MODE] * 2
    expected = masks(*eager, *eager)
    assert masks(*eager, *graph) == masks(*graph, *eager) == masks(*graph, *graph) == expected
    assert len(set(expected)) == 8


def test_one_layer_under_two_names(mode, tmp_path):
    class Twice(nn.Cell):
        def __init__(self, weight):
            super().__init__()
            self.first = self.second = nn.Dense(1, 1, weight, has_bias=False)

        def construct(self, x):
            return self.second(self.first(x))

    net, loaded, x = Twice(2), Twice(0), Tensor([[3.0]])
    net(x)
    cn.save_checkpoint(net, tmp_path / "twice.ckpt")
    cn.load_checkpoint(tmp_path / "twice.ckpt", loaded)
    for each in (net, copy.deepcopy(net), loaded):
        (weight,) = each.trainable_params()
        assert each(x).item() == cn.grad(each, None, weight)(x).item() == 12


def test_sixty_four_bits_are_real():
    f = cn.jit(lambda count, small: (count + 1, small - 1))
    for call in (f.__wrapped__, f, f):
        count, small = call(Tensor(2**32 + 5), Tensor(np.float64(1 + 1e-12)))
        assert (count.item(), small.item()) == (2**32 + 6, 1 + 1e-12 - 1)


def test_a_function_that_writes_state_is_a_graph_under_an_eager_gradient():
    def train(compile_):
        cn.set_seed(0)
        net = nn.SequentialCell(nn.Dense(3, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.5)).set_train()
        loss = compile_(lambda x: (net(x) * x).sum())
        gradient, x = cn.grad(loss, 0), cn.Tensor(np.eye(3, dtype=np.float32))
        return [gradient(x).asnumpy() for _ in range(3)], net[1].moving_mean.asnumpy(), loss

    *eager, _ = train(lambda function: function)
    *graph, loss = train(cn.jit)
    for expected, got in zip(eager, graph, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)
    assert (cn.explain(loss).graphs, cn.explain(loss).recordings) == (1, 1)
