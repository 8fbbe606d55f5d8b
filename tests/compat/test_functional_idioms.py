import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops


def test_maps_keep_their_containers():
    assert ops.HyperMap()(pow, (2, [3, {"k": 4}]), (2, [1, {"k": 0}])) == (4, [3, {"k": 1}])
    seen = []
    assert ops.Map(lambda x: seen.append(x) or x, reverse=True)([1, (2,)]) == [1, (2,)]
    assert seen == [(2,), 1]
    with pytest.raises(ValueError, match="one length"):
        ops.HyperMap()(pow, (1, 2), (1,))


def test_a_multitype_function_chooses_by_type():
    kind = ops.MultitypeFuncGraph("kind")
    for name in ("Number", "Bool", "RowTensor", "Tensor"):
        kind.register(name)(lambda x, name=name: name)
    assert ops.Map(kind)((1.5, True, Parameter(1.0))) == ("Number", "Bool", "Tensor")
    with pytest.raises(ValueError, match="no definition"):
        kind("text")


def test_assignment_keeps_the_dtype_and_refuses_other_shapes(mode):
    p = Parameter([1.0, 2.0])
    assert ops.assign_add(ops.assign(p, Tensor([3, 4])), 1) is p
    with pytest.raises(ValueError, match=r"shape \(2,\), got \(3,\)"):
        ops.assign_sub(p, ops.ones(3))
    assert (p.tolist(), p.dtype) == ([4, 5], cn.float32)


def test_asking_for_a_gradient_function_each_step_reuses_its_graph(graph_mode):
    gradient = ops.GradOperation()

    def square(x):
        return x * x

    assert [gradient(square)(Tensor(x)).item() for x in (1.0, 2.0, 3.0)] == [2, 4, 6]
    assert cn.explain(gradient._last.function).recordings == 1


@pytest.mark.filterwarnings("error::cellnet.FallbackWarning")
def test_a_training_step_in_the_old_style(mode):
    class Step(nn.TrainOneStepCell):
        def __init__(self, network, optimizer):
            super().__init__(network, optimizer)
            self.grad = ops.GradOperation(get_by_list=True, sens_param=True)

        def construct(self, x):
            loss = self.network(x)
            grads = self.grad(self.network, self.weights)(x, ops.full_like(loss, 2))
            return ops.depend(loss, self.optimizer(ops.clip_by_global_norm(grads, 4.0)))

    net = nn.Dense(1, 1, "ones", has_bias=False)
    step = Step(net, nn.SGD(net.trainable_params(), 0.25))
    assert [step(Tensor([[x]])).item() for x in (1.0, 8.0, 1.0)] == [1, 4, -0.5]


def test_a_primitive_keeps_its_arguments_and_accepts_hints():
    class Times(ops.Primitive):
        @ops.prim_attr_register
        def __init__(self, factor=3):
            pass

        def __call__(self, x):
            return x * self.factor

    times = Times().add_prim_attr("a", 1).shard(((1,),)).recompute().set_device("CPU")
    assert (times.name, times(2)) == ("Times", 6)


def test_fused_momentum():
    w, v = Parameter([2.0]), Parameter([1.0])
    ops.FusedWeightScaleApplyMomentum()(0.5, 0.25, w, v, 0.5, Tensor([3.0]), 0.5)
    assert (w.item(), v.item()) == (1.25, 1.5)
    assert ops.FloatStatus()(w / 0).tolist() == [1]


def test_mindspores_private_checks():
    from cellnet import _checkparam as check

    assert check.check_float_range(0.0, 0.0, 1.0, check.INC_LEFT) == 0
    assert check.check_positive_int(2) == check.check_value_type("n", 2, [int, float]) == 2
    with pytest.raises(ValueError, match=r"Mine: beta must be in \[0.0, 1.0\)"):
        check.check_float_range(1.0, 0.0, 1.0, check.INC_LEFT, "beta", "Mine")
    with pytest.raises(TypeError, match="must be int, got True"):
        check.check_positive_int(True)


def test_what_mindspore_programs_read_from_parameters_and_optimizers():
    assert (cn.Parameter(1).dtype, cn.Parameter(2**40).item()) == (cn.int32, 2**40)
    weights = nn.Dense(1, 1).trainable_params()
    ordered = nn.SGD([{"params": weights}, {"order_params": weights}])
    assert (ordered.is_group_params_ordered, ordered.dynamic_decay_flags) == (True, (False, False))
    assert not nn.SGD(weights).is_group_params_ordered
