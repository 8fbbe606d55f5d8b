"""Ops that call back into Python."""

import threading

import jax
import numpy as np
import pytest
from jax.experimental import io_callback

import cellnet as cn
from cellnet import Parameter, Tensor, nn
from cellnet.ops import Operand, op
from cellnet.parallel import Mesh


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("call", [jax.debug.callback, lambda f, x: io_callback(f, None, x)])
def test_an_effect_happens_once_even_if_its_result_is_unused(mode, call):
    seen = []

    @op
    def spy(x: Operand):
        call(lambda value: seen.append(float(value)), x)
        return x

    class Net(nn.Cell):
        def construct(self, x):
            spy(x + 1)
            return spy(x) * 2 if x > 0 else x

    net = Net()
    assert [net(Tensor(x)).item() for x in (1.0, 3.0, -2.0)] == [2, 6, -2]
    assert seen == [2, 1, 4, 3, -1]


def test_a_callback_that_raises_loses_no_weight(mode):
    def positive(value):
        if np.asarray(value) < 0:
            raise ValueError("negative")
        return value

    @op
    def checked(x: Operand):
        return jax.pure_callback(positive, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = Parameter(np.zeros(4, np.float32))

        def construct(self, x):
            self.weight.set_data(self.weight + checked(x))

    net = Net()
    net(Tensor(1.0)), net(Tensor(1.0))
    with pytest.raises(jax.errors.JaxRuntimeError, match="negative"):
        net(Tensor(-1.0))
    net(Tensor(1.0))
    assert net.weight.tolist() == [3] * 4
    assert cn.explain(net).graphs == (mode == cn.GRAPH_MODE)


@pytest.mark.parametrize("on_mesh", [False, True])
def test_a_callback_may_read_a_parameter_while_a_step_writes(on_mesh):
    scale = Parameter(np.float32(2))

    def scaled(value):
        # Read on a thread that can be left behind, so that a deadlock only fails the test.
        found = [np.float32(0)]
        reader = threading.Thread(target=lambda: found.append(scale.asnumpy()), daemon=True)
        reader.start()
        reader.join(15)
        return np.asarray(value) * found[-1]

    @op
    def called(x: Operand):
        return jax.pure_callback(scaled, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    with cn.using_device("cpu"), cn.using_device(Mesh(data=2) if on_mesh else "cpu"):
        weight = Parameter(np.ones(2, np.float32))
        step = cn.jit(lambda: weight.add_(called(weight)).sum())
        assert [step().item(), step().item()] == [6, 18]
