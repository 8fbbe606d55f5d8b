import copy
import inspect
import pickle
import warnings

import numpy as np
import pytest

import cellnet as cn
from cellnet import Tensor, nn, ops
from cellnet.compat.operators.declaring import Operator
from cellnet.nn._summaries import take_summaries

OPERATORS = sorted(
    {each for each in vars(ops).values() if isinstance(each, type) and issubclass(each, Operator)},
    key=lambda each: each.name,
)
SETTINGS = {"paddings": ((0, 1),), "equation": "ii", "shape": (2,), "boundaries": (1.0,)}
SETTINGS |= dict.fromkeys(["inverse", "real", "normalized", "onesided", "return_complex"], True)
SETTINGS |= {"has_bias": True, "bidirectional": False, "dropout": 0.0}


def test_every_operator_is_made_pickled_and_copied():
    assert len(OPERATORS) > 250
    for kind in OPERATORS:
        parameters = inspect.signature(kind).parameters.values()
        required = [each.name for each in parameters if each.default is each.empty]
        operator = kind(*(SETTINGS.get(name, 2) for name in required))
        assert getattr(ops, operator.name) is kind
        for twin in (pickle.loads(pickle.dumps(operator)), copy.deepcopy(operator)):
            assert type(twin) is kind and vars(twin) == vars(operator)


def test_settings_are_attributes_and_hints_return_the_operator():
    operator = ops.Split(output_num=2)
    assert (operator.axis, operator.output_num) == (0, 2)
    assert operator.shard(((1,),)).add_prim_attr("primitive_target", "CPU") is operator


@pytest.mark.parametrize(
    "make",
    [
        lambda: ops.Add(Tensor(1), Tensor(2)),
        lambda: ops.Concat(0, axis=1),
        lambda: ops.Concat(dim=1),
        lambda: ops.BroadcastTo(),
        lambda: ops.MatMul("yes"),
        lambda: ops.Squeeze([0.5]),
        lambda: ops.ROIAlign(1.5, 2, 0.5),
        lambda: ops.ScatterAdd(use_locking=1),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(TypeError):
        make()


@pytest.mark.parametrize("make", [lambda: ops.IOU("area"), lambda: ops.DepthToSpace(0)])
def test_settings_out_of_range_are_refused(make):
    with pytest.raises(ValueError):
        make()


def test_a_graph_follows_an_edited_setting():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.concat = ops.Concat(0)

        def construct(self, x):
            return self.concat((x, x))

    net, x = Net(), ops.ones((1, 1))
    with cn.using_mode(cn.GRAPH_MODE):
        assert [net(x).shape for _ in range(2)] == [(2, 1)] * 2
        net.concat.axis = 1
        assert net(x).shape == (1, 2)


def test_an_empty_axis_can_be_skipped():
    assert ops.ReduceSum(skip_mode=True)(Tensor([1, 2]), ()).tolist() == [1, 2]


def test_gradient_hooks(mode):
    triple, double = ops.InsertGradientOf(lambda g: g * 3), ops.HookBackward(lambda g: (g[0] * 2,))
    gradient = cn.grad(lambda x: double(triple(x)) * x)
    assert [gradient(Tensor(x)).item() for x in (1.0, 2.0)] == [7, 14]


def test_print_prints_at_every_call(mode, capsys):
    function = cn.jit(lambda x: ops.Print()("step"))
    with warnings.catch_warnings(action="ignore", category=cn.FallbackWarning):
        for _ in range(3):
            function(Tensor(1))
    assert capsys.readouterr().out == "step\n" * 3


def test_a_graph_leaves_each_summary_once():
    function = cn.jit(lambda x: ops.ScalarSummary()("loss", x * 2))
    with warnings.catch_warnings(action="error", category=cn.FallbackWarning):
        for x in (1.0, 2.0, 3.0):
            function(Tensor(x))
            assert [(*key, v.item()) for *key, v in take_summaries()] == [("scalar", "loss", 2 * x)]
    assert not list(take_summaries())


def test_a_custom_operator_runs_numpy():
    sine = ops.Custom(np.sin, None, lambda dtype: dtype, bprop=lambda x, y, g: (g * x.cos(),))
    value, gradient = cn.value_and_grad(sine)(Tensor(0.5))
    np.testing.assert_allclose([value.item(), gradient.item()], [np.sin(0.5), np.cos(0.5)], 1e-6)
    with pytest.raises(ValueError, match="bprop"):
        cn.grad(ops.Custom(np.sin))(Tensor(0.5))


def test_random_operators():
    order = ops.Randperm(5, -1)(Tensor([3])).tolist()
    assert sorted(order[:3]) == [0, 1, 2] and order[3:] == [-1, -1]
    cn.set_seed(0)
    y, mask = ops.Dropout(0.8)(ops.ones(2000))
    np.testing.assert_allclose(y.asnumpy(), mask.asnumpy() / 0.8, 1e-6)
    assert abs(mask.mean().item() - 0.8) < 0.04
