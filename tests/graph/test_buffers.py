"""Reusing a parameter's memory is invisible."""

import copy
import pickle
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops
from cellnet.core import compiler
from cellnet.core.random import drawing
from cellnet.core.state import state
from cellnet.graph.result import Result


class Trainer(nn.Cell):
    def __init__(self, count=1):
        super().__init__()
        self.weights = cn.ParameterTuple(Parameter(np.ones(16, np.float32)) for _ in range(count))

    def construct(self):
        for weight in self.weights:
            weight.set_data(weight - 0.125)


def test_memory_is_reused(graph_mode):
    net = Trainer()
    net()
    place = net.weights[0]._array.unsafe_buffer_pointer()
    net()
    assert net.weights[0]._array.unsafe_buffer_pointer() == place


@pytest.mark.parametrize(
    "keep",
    [
        Parameter.clone,
        Parameter.value,
        Parameter.asnumpy,
        Tensor,
        Parameter,
        np.asarray,
        copy.deepcopy,
        ops.stop_gradient,
        cn.jit(lambda weight: weight.value()),
        lambda weight: jax.device_put(weight.to_jax(), weight.device.jax_device),
        lambda weight: jax.numpy.from_dlpack(weight),
    ],
)
def test_snapshots_stay_valid(mode, keep):
    net, kept = Trainer(), []
    for _ in range(3):
        kept.append(keep(net.weights[0]))
        net()
    assert [np.asarray(each)[0] for each in kept] == [1, 0.875, 0.75]


def test_a_target_network_set_from_the_online_one():
    online, target = Parameter(1.0), Parameter(0.0)

    @cn.jit
    def step():
        online.set_data(online - 0.1)
        target.set_data((online + target) / 2)

    for _ in range(3):
        online.set_data(1)
        target.set_data(online)
        step()
        assert (online.item(), target.item()) == pytest.approx((0.9, 0.95))


@pytest.mark.parametrize("reads", [False, True])
def test_old_values_swaps_and_one_value_written_twice(reads, may_fall_back):
    a, b, c = Parameter(1.0), Parameter(2.0), Parameter(0.0)

    @cn.jit
    def step():
        old = a.value()
        if reads:
            (a + b).item()
        new = b * 2 + 0
        a.set_data(new), c.set_data(new), b.set_data(old)
        return old, new

    x, y = 1, 2
    for _ in range(4):
        old, new = step()
        assert (old.item(), new.item()) == (x, 2 * y)
        x, y = 2 * y, x
        assert (a.item(), b.item(), c.item()) == (x, y, x)


def test_copies_after_compiling_are_independent(graph_mode):
    net = Trainer()
    net()
    twins = copy.deepcopy(net), pickle.loads(pickle.dumps(net))
    for twin in twins:
        twin()
    assert [each.weights[0][0].item() for each in (net, *twins)] == [0.875, 0.75, 0.75]


def interrupted(step, count, soonest, latest):
    """Call `step` in a loop, and yield after each of `count` interrupts at random moments."""
    if (
        not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
    ):
        pytest.skip("needs interval timers, which reach only the main thread")
    step(), step()
    moments, previous = random.Random(0), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(count):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(soonest, latest), 0.5)
                while True:
                    step()
            signal.setitimer(signal.ITIMER_REAL, 0)
            yield
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_an_interrupt_leaves_a_step_done_or_not_begun(graph_mode):
    net = Trainer(40)
    for _ in interrupted(net, 100, 1e-4, 2e-3):
        assert len({weight.asnumpy()[0] for weight in net.weights}) == 1


def test_an_interrupt_while_recording_changes_no_parameter():
    weight, kept, total = Parameter(1.0), [], Tensor(0.0)

    @cn.jit
    def step():
        nonlocal total
        total = total + 1
        weight.set_data(weight + 1)
        kept.append(weight * 2)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        step()
    assert (weight.item(), kept[0].item(), total.item()) == (1, 4, 0)


@pytest.mark.usefixtures("ctrl_c")
def test_an_interrupt_leaves_attributes_in_step_with_parameters(monkeypatch):
    weight, total = Parameter(0.0), Tensor(0.0)

    @cn.jit
    def step():
        nonlocal total
        total = total + 1
        weight.set_data(weight + 1)

    step()
    build = Result.build
    monkeypatch.setattr(
        Result, "build", lambda *args: signal.raise_signal(signal.SIGINT) or build(*args)
    )
    with pytest.raises(KeyboardInterrupt):
        step()
    assert weight.item() == total.item() == 2


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("commit", ["never", "by an optimizer", "by a change of shape"])
def test_an_interrupt_undoes_all_of_a_call_or_none(commit):
    weights = [Parameter([0.0], name) for name in "ab"]
    optimizer, total = nn.SGD(weights, 1.0), Tensor([0.0])

    @cn.jit
    def step(x):
        nonlocal total
        total = total + x
        if commit == "by an optimizer":
            (x * weights[0]).item()
        optimizer((-x, -x))
        if commit == "by a change of shape":
            (x * 1).unsqueeze_(0)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        step(Tensor([1.0]))
    assert weights[0].item() == total.item() == (commit != "never")


@pytest.mark.usefixtures("ctrl_c")
def test_an_interrupt_during_the_compile_costs_no_second_one(monkeypatch):
    weight, x, build, builds = Parameter([0.0] * 7), Tensor([1.0] * 7), compiler.build, []

    def interrupted(*args):
        builds.append(args)
        signal.raise_signal(signal.SIGINT)
        return build(*args)

    monkeypatch.setattr(compiler, "build", interrupted)
    with cn.using_config("deterministic", "ON"), pytest.raises(KeyboardInterrupt):
        cn.jit(lambda x: ops.tanh(weight.add_(x) * 3).sum())(x)
    assert (len(builds), weight.tolist()) == (1, [1] * 7)


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("between", ["a read", "an op with an effect"])
def test_a_long_call_that_falls_back_frees_what_it_has_used(between):
    @ops.op
    def logged(x: jax.Array):
        jax.debug.callback(lambda: None)
        return x + 1

    @cn.jit
    def chain(x):
        for _ in range(30):
            if between == "a read":
                (x := x + 1).sum().item()
            else:
                x = logged(x)
        return x, sum(each.shape == (3, 41) for each in jax.live_arrays())

    last, live = chain(ops.zeros((3, 41)))
    assert last.max().item() == 30 and live < 8


def test_threads_share_one_model_and_compile_their_own():
    class Scale(nn.Cell):
        def __init__(self, gain):
            super().__init__()
            self.weight = Parameter(float(gain))

        def construct(self, x):
            return (x * self.weight).sum()

    shared = Scale(2)

    def work(number):
        own, x = Scale(number), ops.ones(number + 1)
        with cn.using_mode(cn.GRAPH_MODE):
            return {(shared(x).item(), own(x).item()) for _ in range(200)}

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, range(4)))
    assert found == [{(2 * (n + 1), n * (n + 1))} for n in range(4)]


def test_a_pause_that_an_interrupt_abandons_does_not_revive_the_recording():
    abandoned = []

    @cn.jit
    def step():
        abandoned.append(state.record.paused())
        abandoned[0].__enter__()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        step()
    abandoned.clear()
    assert state.record is None and sys.getprofile() is None


@pytest.mark.parametrize("wrap", [cn.jit, lambda cell: cell])
def test_threads_that_share_a_dropout_never_draw_the_same_mask(wrap):
    dropout, x = wrap(nn.Dropout(p=0.5).set_train()), ops.ones(256)
    dropout(x)
    with ThreadPoolExecutor(4) as pool:
        masks = list(pool.map(lambda _: dropout(x).asnumpy().tobytes(), range(400)))
    assert len(set(masks)) == 400


@pytest.mark.parametrize("other_falls_back", [False, True])
def test_a_call_that_falls_back_shares_no_draw_with_another_thread(other_falls_back, may_fall_back):
    def draw():
        return ops.rand(4).tolist()

    replayed = cn.jit(lambda: ops.rand(4))
    other = cn.jit(draw) if other_falls_back else lambda: replayed().tolist()

    @cn.jit
    def interrupted(pool):
        return [draw(), pool.submit(other).result(), draw(), pool.submit(other).result()]

    other()
    with ThreadPoolExecutor(1) as pool:
        draws = [*interrupted(pool), draw(), *interrupted(pool), draw()]
    assert len(set(map(tuple, draws))) == 10


def test_a_call_that_falls_back_alone_draws_what_eager_mode_does(may_fall_back):
    def draws(stop=False):
        found = [ops.rand(4).tolist(), ops.rand(4).tolist()]
        if stop:
            raise KeyboardInterrupt
        return found

    cn.set_seed(0)
    expected = [draws(), draws()]
    cn.set_seed(0)
    with pytest.raises(KeyboardInterrupt):
        cn.jit(draws)(stop=True)
    assert [cn.jit(draws)(), draws()] == expected


def test_another_thread_saves_whole_steps(tmp_path):
    net, done = Trainer(40), threading.Event()
    step = cn.jit(net)
    step()

    def train():
        while not done.is_set():
            step()

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train)
        try:
            for _ in range(30):
                cn.save_checkpoint(net, tmp_path / "net.ckpt")
                saved = cn.load_checkpoint(tmp_path / "net.ckpt")
                assert len({each.asnumpy()[0] for each in saved.values()}) == 1
                assert net.weights[0].asnumpy()[0] < 1
        finally:
            done.set()
        training.result()


def test_a_branch_on_a_draw_agrees_with_that_draw_among_threads():
    @cn.jit
    def tossed():
        y = draw = ops.rand(())
        for _ in range(20):
            y = y * 1
        return y, bool(draw > 0.5)

    assert len({tossed()[1] for _ in range(40)}) == 2
    with ThreadPoolExecutor(4) as pool:
        tosses = list(pool.map(lambda _: tossed(), range(200)))
    assert all((y.item() > 0.5) == side for y, side in tosses)


def test_an_interrupt_leaves_no_lock_held():
    weight = Parameter(0.0)
    for _ in interrupted(cn.jit(lambda: weight.add_(ops.rand(())) * 1), 3000, 2e-5, 2e-4):
        for lock in (state.writing, drawing):
            with pytest.raises(RuntimeError):
                lock.release()
