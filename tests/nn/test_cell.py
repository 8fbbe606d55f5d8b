import copy
import pickle
import warnings

import numpy as np
import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops


class Scale(nn.Cell):
    def __init__(self, value=2.0):
        super().__init__()
        self.w = Parameter(np.full(2, value, np.float32))

    def construct(self, x):
        return x * self.w


class Tied(nn.Cell):
    def __init__(self):
        super().__init__()
        self.a, self.b = Scale(), Scale(3.0)
        self.c = self.a
        self.register_buffer("shift", ops.ones(2))

    def construct(self, x):
        return self.c(self.b(self.a(x))) + self.shift


def values(cell):
    return {key: each.tolist() for key, each in cell.state_dict().items()}


def test_a_tied_layer_is_listed_and_trained_once(mode):
    net = Tied()
    assert [path for path, _ in net.parameters_and_names()] == ["a.w", "b.w"]
    gradients = cn.grad(net, None, net.trainable_params())(ops.ones(2))
    assert [each.tolist() for each in gradients] == [[12, 12], [4, 4]]


def test_forgetting_to_initialize():
    class Forgets(nn.Cell):
        def __init__(self, child):
            self.child = child

    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Forgets(Scale())
    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Forgets(None)(1)


def test_forward_is_pointed_to_construct(mode):
    class Torchy(nn.Cell):
        def forward(self, x):
            return x

    with pytest.raises(NotImplementedError, match="rename `forward` to `construct`"):
        Torchy()(ops.ones(1))


def test_assigning_a_tensor_keeps_the_parameter():
    net = Scale()
    w = net.w
    net.w = Tensor([5.0, 6.0])
    assert net.w is w and w.tolist() == [5, 6]


def test_set_train_and_apply_reach_every_cell():
    net, seen = Tied(), []
    assert not net.training and net.phase == "predict"
    net.set_train().apply(seen.append)
    assert seen == [net.a, net.b, net] and all(each.phase == "train" for each in seen)


def test_a_cell_that_holds_its_parent():
    net = Tied()
    net.a.insert_child_to_cell("parent", net)
    assert len(net.trainable_params()) == 2 and "..." in repr(net)
    assert list(net.state_dict()) == ["shift", "a.w", "b.w", "c.w"]


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_ties_and_settings_but_shares_nothing(mode, twin):
    net = Tied().to_float(cn.float16)
    net.set_inputs(Tensor(shape=(None,), dtype=cn.float32))
    net(ops.ones(2))
    other = twin(net)
    other.a.w.set_data(1)
    assert other.c is other.a and other.a.w.name == net.a.w.name
    assert (net(ops.ones(2)).tolist(), other(ops.ones(2)).tolist()) == ([13, 13], [4, 4])
    assert other(ops.ones(2)).dtype == cn.float16 and other.get_inputs()[0].shape == (-1,)


def test_load_state_dict_copies_and_converts():
    net, source = Tied(), {"shift": np.zeros(2), "a.w": ops.ones(2), "b.w": Parameter([4, 5])}
    assert net.load_state_dict(source) == ([], [])
    source["b.w"].set_data(0)
    assert net(ops.ones(2)).tolist() == [4, 5] and net.b.w.dtype == cn.float32


@pytest.mark.parametrize(
    ("change", "strict", "text"),
    [
        ({"b.w": np.zeros(3)}, False, r"'b.w' must have shape \(2,\)"),
        ({"b.w": "text"}, False, "must be a Tensor"),
        ({"extra": np.zeros(1)}, True, r"unexpected keys: \['extra'\]"),
        ({"b.w": None}, True, r"missing keys: \['b.w'\]"),
    ],
)
def test_a_refused_load_changes_nothing(change, strict, text):
    net = Tied()
    before = values(net)
    source = dict.fromkeys(before, np.zeros(2)) | change
    with pytest.raises(RuntimeError, match=text):
        net.load_state_dict({k: v for k, v in source.items() if v is not None}, strict)
    assert values(net) == before


def test_a_lenient_load_reports_what_it_left():
    left = Tied().load_state_dict({"a.w": np.zeros(2), "x": 1}, strict=False)
    assert (left.missing_keys, left.unexpected_keys) == (["shift", "b.w"], ["x"])


def test_surgery_through_cells_takes_effect(mode):
    net = Tied()
    net(ops.ones(2))
    net._cells["b"] = Scale(0.0)
    assert net(ops.ones(2)).tolist() == [1, 1] and list(net.b._params) == ["w"]


def test_insertion_and_repeated_names():
    net = Scale()
    net.insert_child_to_cell("child", Scale())
    net.insert_param_to_cell("extra", Parameter(1.0))
    with pytest.raises(ValueError, match="named"):
        net.check_names()
    net.check_names_and_refresh_name()
    assert list(net.parameters_dict()) == ["w", "extra", "child.w"]
    for name in ("", "a.b", "construct", "w"):
        with pytest.raises(KeyError):
            net.insert_child_to_cell(name, Scale())
    with pytest.raises(TypeError):
        net.insert_param_to_cell("other", ops.ones(1))


def test_flags():
    net = Tied().add_flags_recursive(depth=2)
    assert net.b.depth == 2 and net.b.get_flags() == {"depth": 2}
    assert net.b.add_flags(fp16=True)(ops.ones(2)).dtype == cn.float16
    assert net.b.add_flags(fp16=False)(ops.ones(2)).dtype == cn.float32


def test_declared_inputs_are_enforced(mode):
    net = Scale()
    net(ops.ones(2))
    net.set_inputs(x=Tensor(shape=(None, 2), dtype=cn.float32))
    assert net(ops.ones((3, 2))).shape == (3, 2)
    for call in (net, net.compile):
        with pytest.raises(ValueError, match=r"x must have shape \(-1, 2\), got \(2,\)"):
            call(ops.ones(2))
    with pytest.raises(TypeError, match="float32, got int32"):
        net(x=ops.ones((1, 2), cn.int32))


@pytest.mark.parametrize("target", ["native:1", cn.float64, cn.float16])
@pytest.mark.parametrize("whole_step", [False, True])
@pytest.mark.filterwarnings("ignore::cellnet.FallbackWarning")
def test_training_goes_on_after_to(mode, target, whole_step):
    net = Scale(1.0)
    optimizer = nn.Momentum(net.trainable_params(), [0.125] * 5, 0.5)
    step = nn.TrainOneStepCell(net, optimizer)
    step(ops.ones(2))
    (step if whole_step else net).to(target)
    for _ in range(3):
        step(ops.ones_like(net.w))
    assert net.w.tolist() == [1 - 0.125 * (1 + 1.5 + 1.75 + 1.875)] * 2
    assert (net.w.device if isinstance(target, str) else net.w.dtype) == target
    assert optimizer.moments[0].device == net.w.device
    assert optimizer.momentum.dtype == cn.float32
    recordings = cn.explain(step).recordings
    step(ops.ones_like(net.w))
    assert cn.explain(step).recordings == recordings


def test_to_converts_buffers_and_refuses_integers():
    assert Tied().to(cn.float64).shift.dtype == cn.float64
    with pytest.raises(TypeError, match="floating-point"):
        Tied().to(cn.int32)


def test_moving_a_deferred_cell_draws_nothing_and_gives_the_same_values():
    cn.set_seed(0)
    at_once = nn.Dense(3, 2).to("native:1", cn.bfloat16)
    cn.set_seed(0)
    with nn.no_init_parameters():
        later = nn.Dense(3, 2).to("native:1", cn.bfloat16).weight
    assert (later.has_init, later.device, later.dtype) == (True, "native:1", cn.bfloat16)
    assert later.tolist() == at_once.weight.tolist()


def test_a_layer_refuses_none_by_name(mode):
    with pytest.raises(TypeError, match=r"Dense\(3, 2\): \w+ must be a Tensor, got None"):
        nn.Dense(3, 2)(None)


def test_a_forward_that_is_never_called_draws_a_warning():
    with pytest.warns(UserWarning, match="Scaled.forward is never called.*Dense.construct"):

        class Scaled(nn.Dense):
            def forward(self, x):
                return x * 2

    class Base(nn.Cell):
        def construct(self, *xs):
            return [self.forward(x) for x in xs]

    with warnings.catch_warnings(action="error"):

        class Twice(Base):
            def forward(self, x):
                return x * 2


@pytest.mark.parametrize("layer", [nn.Flatten(), nn.BatchNorm2d(2), nn.Embedding(2, 2)])
def test_none_into_a_layer_is_named(layer):
    with pytest.raises(TypeError, match=f"{type(layer).__name__}.* must be a Tensor, got None"):
        layer(None)


def test_a_number_sets_a_parameter():
    layer = nn.Dense(1, 2)
    bias, layer.bias = layer.bias, 3
    assert layer.bias is bias and bias.tolist() == [3, 3]


def test_an_input_of_any_rank():
    layer = nn.Identity()
    layer.set_inputs(Tensor(shape=None, dtype=cn.float32))
    assert layer(Tensor([[1.0]])).ndim == 2
    with pytest.raises(TypeError, match="float32"):
        layer(Tensor([1]))
