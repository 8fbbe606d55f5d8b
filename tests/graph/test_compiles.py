"""What compiles, what does not, and what `explain` says."""

import gc
import os
import subprocess
import sys
import warnings
import weakref

import numpy as np
import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops
from cellnet.graph.rations import COMPILE_BURST, STEADY_CALLS
from cellnet.graph.shelf import MAX_GRAPHS

X = Tensor(3.0)


def test_a_changing_number_becomes_an_input():
    f = cn.jit(lambda x, rate, row: x[row] * rate + (1 - rate) * 2)
    x = Tensor(np.arange(200, dtype=np.float32))
    for k in range(200):
        assert f(x, k / 100, k).item() == pytest.approx(k * k / 100 + 2 - k / 50, rel=1e-5)
    assert cn.explain(f).compiles <= 3
    assert cn.explain(f).graphs <= MAX_GRAPHS


def test_a_changing_attribute_becomes_an_input(graph_mode):
    class Net(nn.Cell):
        def construct(self, x):
            return x * self.temperature + 1

    net = Net()
    for k in range(100):
        net.temperature = k / 4
        assert net(X).item() == 3 * k / 4 + 1
    assert cn.explain(net).compiles <= 2
    for _ in range(600):
        net(X)
    settled = cn.explain(net).recordings
    net(X)
    assert cn.explain(net).recordings == settled


def test_changing_shapes_are_capped_with_one_warning():
    f = cn.jit(lambda scale, x: x.mean() * scale)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in range(1, 41):
            assert f(1, Tensor(np.arange(n, dtype=np.float32))).item() == pytest.approx((n - 1) / 2)
    (warning,) = caught
    assert "axis 0 of argument 1" in str(warning.message)
    assert cn.explain(f).compiles <= COMPILE_BURST + 1


def test_fresh_nested_arguments_compile_once():
    f = cn.jit(lambda pair, table: pair[0] * pair[1] + table["bias"])
    for n in range(10):
        assert f((Tensor(2.0), Tensor(float(n))), table={"bias": Tensor(1.0)}).item() == 2 * n + 1
    assert (cn.explain(f).recordings, cn.explain(f).graphs) == (1, 1)


def test_a_compiled_method_has_graphs_for_each_cell():
    class Net(nn.Cell):
        def __init__(self, gain):
            super().__init__()
            self.weight = Parameter(float(gain))

        @cn.jit
        def construct(self, x):
            return x * self.weight

    nets = [Net(gain) for gain in range(20)]
    for _ in range(2):
        assert [net(X).item() for net in nets] == [3 * gain for gain in range(20)]
    assert {cn.explain(net).recordings for net in nets} == {1}
    assert sum(cn.explain(net).compiles for net in nets) <= 1


def test_explain_names_causes_and_lines(graph_mode):
    class Net(nn.Cell):
        gain = 1

        def construct(self, x):
            return x * (x.item() if self.gain is None else self.gain) - 17

    net = Net()
    net(X), net(ops.ones(2))
    Net.gain = 2
    net(X)
    Net.gain = None
    with pytest.warns(cn.FallbackWarning):
        net(X)
    events = cn.explain(net).events
    assert [event.kind for event in events] == ["graph", "graph", "graph", "fallback"]
    assert "argument 0 changed" in events[1].cause
    assert events[2].cause == "Net.gain changed"
    assert (events[3].file, events[3].line) == (__file__, Net.construct.__code__.co_firstlineno + 1)
    assert events[0].seconds > 0 and "item()" in str(cn.explain(net))


class Scale(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = Parameter(2.0)

    def construct(self, x):
        return x * self.weight


def test_graphs_die_with_their_cells(graph_mode):
    net = None
    by_closure, by_argument = cn.jit(lambda x: net(x)), cn.jit(lambda cell, x: cell(x))
    gc.collect()
    gc.disable()
    try:
        net = nn.SequentialCell(Scale())
        for _ in range(2):
            net(X), by_closure(X), by_argument(net, X)
        weight = weakref.ref(net[0].weight)
        net = None
        assert weight() is None
    finally:
        gc.enable()
    assert cn.explain(by_closure).graphs == cn.explain(by_argument).graphs == 0


def test_a_graph_keeps_no_argument_or_result():
    f = cn.jit(lambda x: (x + 1).reshape(1))
    x = Tensor(1.0)
    result = f(x)
    references = weakref.ref(x), weakref.ref(result)
    del x, result
    assert [reference() for reference in references] == [None, None]


PROGRAM = """
import cellnet as cn
class Net(cn.nn.Cell):
    def construct(self, x):
        return x + cn.ops.ones(3)
cn.set_context(mode={})
cn.nn.SequentialCell(Net())(cn.ops.ones(2))
"""


def test_tracebacks_end_at_the_users_line(mode, tmp_path):
    (tmp_path / "model.py").write_text(PROGRAM.format(mode))
    environment = {**os.environ, "CELLNET_TRACEBACK": ""}
    run = subprocess.run(
        [sys.executable, tmp_path / "model.py"], env=environment, capture_output=True
    )
    frames = [line for line in run.stderr.decode().splitlines() if line.startswith("  File")]
    assert [frame.split(", ")[1] for frame in frames] == ["line 7", "line 5"]
    assert "ValueError: ops.add" in run.stderr.decode()


def test_explain_names_the_argument_whose_value_changed():
    f = cn.jit(lambda x, shift, *, scale: x * scale + shift)
    f(X, 1, scale=2), f(X, 1, scale=3), f(X, 2, scale=3)
    assert [event.cause for event in cn.explain(f).events][1:] == [
        "argument scale, which is not a tensor, changed",
        "argument 1, which is not a tensor, changed",
    ]


def test_a_gradient_made_for_each_step_compiles_once_and_stops_making_graphs(graph_mode):
    weight, made = Parameter(2.0), []
    for step in range(12):
        made.append(cn.grad(lambda x: x * weight * weight, None, weight))
        assert made[-1](Tensor(float(step))).item() == 4 * step
    assert sum(cn.explain(each).compiles for each in made) <= 2
    assert cn.explain(made[-1]).graphs == 0
    assert made[-1](X).item() == 12
    assert cn.explain(made[-1]).graphs == 1


def test_paths_that_never_come_again_are_not_compiled():
    paths = iter(np.random.default_rng(0).permutation(256)[:20].tolist())
    taken = []

    def chain(x, library):
        for bit in f"{taken[-1]:08b}":
            x = library.sin(x) if bit == "1" else library.cos(x)
        return x

    @cn.jit
    def f(x):
        taken.append(next(paths))
        return chain(x, ops)

    with pytest.warns(cn.FallbackWarning):
        for _ in range(20):
            assert f(X).item() == pytest.approx(chain(3.0, np), rel=1e-5)
    assert cn.explain(f).compiles < COMPILE_BURST / 2
    assert all(event.cause for event in cn.explain(f).events)


def test_fullgraph_compiles_every_shape():
    f = cn.jit(lambda x: (x * 2 + 1).sum(), fullgraph=True)
    sizes = range(1, COMPILE_BURST + 3)
    assert [f(ops.ones(size)).item() for size in sizes] == [3 * size for size in sizes]
    assert cn.explain(f).graphs == len(sizes)


def test_an_odd_first_call_does_not_keep_later_ones_from_being_compiled(may_fall_back):
    seen = []

    @cn.jit
    def f(x):
        seen.append(None)
        return x - 1 if len(seen) == 1 else (x * 2 + 1) * x

    assert [f(X).item() for _ in range(3 * STEADY_CALLS)][-1] == 21
    assert cn.explain(f).compiles == 1
