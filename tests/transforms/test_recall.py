"""An eager `vmap` or loop reuses its body's trace only while that is still right."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops
from cellnet.transforms import recall

X = np.arange(3, dtype=np.float32)
OFFSET = 0.0


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], recall.try_trace
    monkeypatch.setattr(recall, "try_trace", lambda *args: made.append(1) or trace(*args))
    return made


class Sum(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight, self.gain, self.steps = Parameter(1.0), 1.0, Parameter(0, requires_grad=False)

    def construct(self, xs, scale=1.0):
        def step(total, x):
            self.steps += 1
            return total + x * self.weight * self.gain * scale + OFFSET, None

        return ops.scan(step, Tensor(0.0), xs)[0]


def test_a_body_that_is_made_for_each_call_follows_what_it_reads(traces, monkeypatch):
    net, xs = Sum(), Tensor(X)

    def settled(*args):
        found = {net(xs, *args).item() for _ in range(2)}
        traces.clear()
        assert found == {net(xs, *args).item()} and not traces
        return found.pop()

    assert settled() == 3 and net.steps.item() == 9
    net.weight.set_data(2)
    assert settled() == 6
    net.gain = 2.0
    assert settled() == 12
    assert (settled(0.5), settled(Tensor(3.0)), settled()) == (6, 36, 12)
    monkeypatch.setitem(globals(), "OFFSET", 1.0)
    assert settled() == 15
    gradient = cn.grad(net, None, net.weight)
    assert [gradient(xs).item() for _ in range(3)] == [6, 6, 6]


def test_new_tensors_and_edited_lists_are_noticed(traces):
    gains = [1.0]
    mapped = cn.vmap(lambda x, w: x * w * gains[0], (0, None))
    for w in range(4):
        assert mapped(Tensor(X), Tensor(float(w))).tolist() == (X * w).tolist()
    w = Tensor(1.0)
    for gains[0] in (1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 1.0):
        assert mapped(Tensor(X), w).tolist() == (X * gains[0]).tolist()
    assert len(traces) < 11


def test_an_effect_that_begins_later_happens_for_each_row():
    seen, options = [], {"log": False}

    def row(x):
        if options["log"]:
            seen.append(1)
        return x

    for options["log"] in (False, False, False, True):
        cn.vmap(row)(Tensor(X))
    assert len(seen) == 3


def test_traces_are_neither_copied_nor_keep_a_cell_alive():
    net = Sum()
    mapped = cn.vmap(cn.grad(ops.square))
    for _ in range(3):
        net(Tensor(X)), mapped(Tensor(X))
    for twin in copy.deepcopy(net), pickle.loads(pickle.dumps(net)):
        twin.weight.set_data(2)
        assert twin(Tensor(X)).item() == 6
    assert pickle.loads(pickle.dumps(mapped))(Tensor(X)).tolist() == [0, 2, 4]
    gone = weakref.ref(net.weight)
    del net
    gc.collect()
    assert gone() is None
