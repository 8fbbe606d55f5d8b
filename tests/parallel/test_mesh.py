"""A mesh gives one device's results, and holds what its layout says."""

import copy
import functools
import math
import pickle

import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cellnet as cn
from cellnet import initializers, nn, ops
from cellnet.core import compiler
from cellnet.core.plan import Plan
from cellnet.initializers._blocks import BLOCK
from cellnet.parallel import Mesh, shard_shape
from cellnet.support.disk_cache import DiskCache
from tests.parallel.programs import LAYOUTS, batch, losses, training_step


@pytest.fixture(autouse=True)
def on_the_cpu():
    with cn.using_device("cpu"):
        yield


@functools.cache
def mesh_for(layout):
    return Mesh(**LAYOUTS[layout])


@functools.cache
def reference():
    with cn.using_mode(cn.GRAPH_MODE):
        return losses(training_step(dropout=0.1), range(20))


def held_share(cell):
    parameters = list(cell.get_parameters())
    held = sum(math.prod(shard_shape(each)) * each.itemsize for each in parameters)
    return held / sum(each.nbytes for each in parameters)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.filterwarnings("error")
def test_a_transformer_with_dropout_has_the_losses_of_one_device(layout, mode):
    expected = reference()
    with cn.using_device(mesh_for(layout)):
        step = training_step(dropout=0.1)
        np.testing.assert_allclose(losses(step, range(20)), expected, rtol=1e-5)
    assert expected[-1] < expected[0] / 2
    shapes = {each.name: shard_shape(each) for each in step.get_parameters()}
    up, down = {
        "data": [(32, 16), (16, 32)],
        "fully_sharded": [(8, 16), (4, 32)],
        "tensor": [(16, 16), (16, 16)],
    }[layout]
    assert shapes["blocks.0.up.weight"] == shapes["moment1.blocks.0.up.weight"] == up
    assert shapes["blocks.0.down.weight"] == shapes["moment2.blocks.0.down.weight"] == down
    if layout == "fully_sharded":
        assert held_share(step) == pytest.approx(0.25, rel=0.01)


def test_batch_norm_and_a_last_batch_that_does_not_divide(graph_mode):
    rng = np.random.default_rng(0)
    batches = [(rng.normal(size=(n, 3)), rng.normal(size=(n, 4))) for n in (8, 8, 5)]

    def trained(device):
        cn.set_seed(1)
        with cn.using_device(device), cn.using_config("dtype", "float64"):
            net = nn.SequentialCell(nn.Dense(3, 4), nn.BatchNorm1d(4))
        optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
        cn.Model(net, nn.MSELoss(), optimizer).train(1, batches)
        return [each.asnumpy() for each in net.get_parameters()]

    for found, expected in zip(trained(mesh_for("fully_sharded")), trained("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_batches_are_split_if_the_mesh_divides_them():
    mesh = mesh_for("data")
    assert shard_shape(cn.Tensor(np.ones((8, 3)), device=mesh)) == (2, 3)
    assert shard_shape(cn.Tensor(np.ones((6, 3)), device=mesh)) == (6, 3)
    assert shard_shape(mesh.join(np.ones((8, 3)))) == (2, 3)
    assert cn.Tensor(np.ones((0, 3)), device=mesh).asnumpy().shape == (0, 3)
    wide = cn.Tensor(np.arange(8) + 2**40, device=mesh) + 1
    assert wide.tolist() == list(range(2**40 + 1, 2**40 + 9))
    assert (cn.Tensor(np.ones(8, np.float16), device=mesh) * 2.0).dtype == cn.float16


@pytest.mark.parametrize(
    "init",
    ["normal", "ones", initializers.Orthogonal(), lambda a: np.copyto(a, np.random.rand(*a.shape))],
)
def test_initializers_give_the_values_of_one_device(init):
    def weight(device):
        cn.set_seed(3)
        with cn.using_device(device):
            return nn.Dense(8, 12, weight_init=init).weight

    sharded = weight(mesh_for("fully_sharded"))
    assert shard_shape(sharded) == (3, 8)
    np.testing.assert_array_equal(sharded.asnumpy(), weight("cpu").asnumpy())


@settings(max_examples=12)
@given(st.integers(0, 9), st.integers(1, 10), st.sampled_from([7, BLOCK // 4, BLOCK // 3 + 1]))
def test_some_rows_are_drawn_as_in_the_whole_array(start, count, width):
    shape, rows = (10, width), range(start, min(start + count, 10))
    fill = initializers.Normal(1.0, rng=0)._plan(shape, cn.float32)
    fill(whole := np.empty(shape, np.float32))
    np.testing.assert_array_equal(fill.rows(shape, cn.float32, rows), whole[start : rows.stop])


class Writer(nn.Cell):
    def __init__(self, values):
        super().__init__()
        self.inner = nn.Dense(8, 4, weight_init=cn.Tensor(values))
        self.inner.weight.init_data()  # before it has the name that the rule matches

    def construct(self, x):
        ops.assign(self.inner.weight, x * 2)


def test_a_parameter_keeps_its_layout_whatever_is_written(mode):
    mesh = Mesh(model=4, rules={"inner.weight": (None, "model")})
    values = np.arange(32, dtype=np.float32).reshape(4, 8)
    with cn.using_device(mesh):
        net = Writer(values)
        weight = net.inner.weight
        assert shard_shape(weight) == (4, 2)
        net(cn.Tensor(values))
        assert (shard_shape(weight), weight.tolist()) == ((4, 2), (values * 2).tolist())
        weight.set_data(values)
        assert (shard_shape(weight), weight.tolist()) == ((4, 2), values.tolist())
    assert shard_shape(copy.deepcopy(net).inner.weight) == (4, 2)
    assert shard_shape(pickle.loads(pickle.dumps(net)).inner.weight) == (4, 2)


def test_a_model_moves_to_a_mesh_and_back(tmp_path):
    net, x = nn.Dense(3, 8), np.ones((4, 3), np.float32)
    expected = net(cn.Tensor(x)).asnumpy()
    mesh = mesh_for("fully_sharded")
    assert shard_shape(net.to(mesh).weight) == (2, 3)
    np.testing.assert_allclose(net(cn.Tensor(x).to(mesh)).asnumpy(), expected, atol=1e-6)
    with pytest.raises(ValueError, match=r"native:0 and native:mesh\(data=4, fully_sharded"):
        net(cn.Tensor(x))
    cn.save_checkpoint(net, tmp_path / "net.safetensors")
    cn.load_param_into_net(net, cn.load_checkpoint(tmp_path / "net.safetensors"))
    assert shard_shape(net.weight) == (2, 3)
    np.testing.assert_array_equal(net.to("cpu")(cn.Tensor(x)).asnumpy(), expected)


def test_a_bad_label_is_refused_and_changes_nothing(graph_mode):
    with cn.using_device(mesh_for("data")):
        step = training_step(dropout=0.1)
        losses(step, range(2))
        before = step.network.head.weight.asnumpy()
        tokens, labels = batch(0)
        labels[-1, -1] = 99
        with pytest.raises((IndexError, ValueError), match="99"):
            step(cn.Tensor(tokens), cn.Tensor(labels))
    np.testing.assert_array_equal(step.network.head.weight.asnumpy(), before)


@pytest.mark.parametrize(
    ("layout", "trouble"),
    [
        ((None, "model"), "axis 1, of size 6, does not divide among the 4 devices of.*'model'"),
        ((None, None, "model"), "it has no axis 2"),
    ],
)
def test_a_layout_that_does_not_fit_names_the_parameter_and_the_axis(layout, trouble):
    with cn.using_device(Mesh(model=4, rules={"weight": layout})):
        net = nn.SequentialCell(nn.Dense(6, 8))
        message = rf"parameter '0\.weight' of shape \(8, 6\): .*{trouble}"
        with pytest.raises(ValueError, match=message):
            nn.SGD(net.trainable_params())
        with pytest.raises(ValueError, match=message):
            net(ops.ones((4, 6)))


def test_a_move_that_a_rule_does_not_allow_changes_nothing():
    net = nn.SequentialCell(nn.Dense(2, 4), nn.Dense(4, 3))
    with pytest.raises(ValueError, match=r"parameter '1\.weight'"):
        net.to(Mesh(model=2, rules={"weight": ("model",)}), cn.float16)
    assert {(each.device.name, each.dtype) for each in net.get_parameters()} == {
        ("native:0", cn.float32)
    }


def test_only_the_final_name_has_to_fit():
    values = np.arange(12.0).reshape(3, 4)
    with cn.using_device(Mesh(model=2, rules={"head.w": (None, "model"), "w": ("model",)})):
        net, head, alone = nn.Cell(), nn.Cell(), nn.Cell()
        head.w, alone.w = cn.Parameter(values), cn.Parameter(values)
    net.head = head
    assert (shard_shape(head.w), head.w.tolist()) == ((3, 2), values.tolist())
    for _ in range(2):
        with pytest.raises(ValueError, match="does not fit the parameter 'w'"):
            alone.w.sum()


def test_equal_arguments_give_the_same_mesh():
    mesh = Mesh(data=2, model=2, rules={"w": ["model"]})
    assert Mesh(data=2, model=2, rules={"w": ("model",)}) is mesh
    assert pickle.loads(pickle.dumps(mesh)) is copy.deepcopy(mesh) is mesh
    assert Mesh(model=2, data=2, rules={"w": ("model",)}) is not mesh
    assert Mesh(data=2, model=2, rules={"w": (None, "model")}) is not mesh
    with pytest.warns(UserWarning, match="nothing is split over the axis 'dp'"):
        Mesh(dp=4)


def test_a_jax_array_comes_back_from_a_mesh():
    values, mesh = np.arange(16).reshape(8, 2), mesh_for("data")
    array = cn.Tensor(values, device=mesh).to_jax()
    assert cn.Tensor(array).tolist() == values.tolist()
    with cn.using_device(mesh):
        assert shard_shape(cn.Tensor(array)) == (2, 2)


@pytest.mark.filterwarnings("error")
def test_an_optimizer_follows_its_model_to_a_mesh_in_one_graph(graph_mode):
    net, mesh = nn.Dense(4, 4), mesh_for("fully_sharded")
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net.to(mesh), nn.MSELoss()), optimizer)
    x = mesh.join(np.ones((8, 4), np.float32))
    first, _, third = (step(x, x).item() for _ in range(3))
    assert third < first and shard_shape(optimizer.moments[0]) == (1, 4)
    assert cn.explain(step).graphs == 1


def test_each_layout_of_the_inputs_compiles_once_and_is_kept_on_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(compiler, "user_cache", lambda: DiskCache(tmp_path))
    mesh, values = mesh_for("data"), np.arange(8.0)
    split, whole = cn.Tensor(values, device=mesh), cn.Parameter(values, device=mesh)

    def check():
        plan = Plan("double", lambda x: (2 * x,), [split._spec])
        for x in (split, whole, split):
            (y,) = plan.run([x._array])
            assert (y.sharding, np.asarray(y).tolist()) == (x._array.sharding, list(2 * values))

    check()
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.setattr(jax.stages.Lowered, "compile", None)
    check()


def test_a_pattern_that_matches_nothing_is_reported():
    with cn.using_device(Mesh(model=2, rules={"wieght": ("model",), "bias": ("model",)})):
        net = nn.Dense(2, 2)
    with pytest.warns(UserWarning, match=r"matches \['wieght'\]"):
        nn.SGD(net.trainable_params())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "at least one axis"),
        ({"data": 0}, ValueError, "data"),
        ({"data": 64}, ValueError, "make 64 devices, but there are 8"),
        ({"model": 2, "fully_sharded": True}, ValueError, "axis named 'data'"),
        ({"model": 2, "rules": [("w", ("model",))]}, TypeError, "must be a dict"),
        ({"model": 2, "rules": {"w": "model"}}, TypeError, "to a tuple"),
        ({"model": 2, "rules": {"w": ("modle",)}}, ValueError, r"\['model'\] once"),
        ({"model": 2, "rules": {"w": ("model", "model")}}, ValueError, "once"),
    ],
)
def test_bad_meshes_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        Mesh(**options)
