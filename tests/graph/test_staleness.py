"""Whatever Python state a call reads, changing it takes effect on the next call."""

import argparse
import collections
import dataclasses
import enum
import functools
import os
import sys
import threading
import types

import numpy as np
import pytest

import cellnet as cn
from cellnet import Parameter, Tensor, nn

GAIN = 2.0
X = Tensor(3.0)


class Scale(nn.Cell):
    def __init__(self, factor):
        super().__init__()
        self.weight = Parameter(float(factor))

    def construct(self, x):
        return x * self.weight


def test_attributes_and_going_back(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.gain, self.shift = 2, False

        def construct(self, x):
            return x * self.gain + 10 if self.shift else x * self.gain

    net = Net()
    seen = [net(X).item()]
    net.gain = 5
    seen.append(net(X).item())
    net.shift = True
    seen.append(net(X).item())
    before = cn.explain(net)
    net.gain, net.shift = 2, False
    assert [*seen, net(X).item()] == [6, 15, 25, 6]
    assert cn.explain(net).recordings == before.recordings


def test_a_child_attached_later(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.extra = None

        def construct(self, x):
            return 2 * x if self.extra is None else 2 * x + self.extra(x)

    net, one = Net(), Tensor(1.0)
    assert net(one).item() == 2
    net.extra = Scale(7)
    assert net(one).item() == 9
    assert cn.grad(net, None, net.trainable_params())(one)[0].item() == 1
    net.extra = Scale(1)
    assert net(one).item() == 3


def test_containers_of_cells(mode):
    net = nn.SequentialCell(Scale(2), nn.SequentialCell(Scale(3)))
    assert net(X).item() == 18
    net[1].append(Scale(5))
    assert net(X).item() == 90
    net[0] = Scale(1)
    assert net(X).item() == 45
    del net[1][0]
    assert net(X).item() == 15


class Slotted:
    __slots__ = ("gain",)


@dataclasses.dataclass
class Config:
    gain: float = 2.0


class Derived:
    half = 1.0

    @property
    def gain(self):
        return self.half * 2


class AttributeDict(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__


class Proxy:
    def __init__(self):
        vars(self)["_values"] = {}

    def __getattr__(self, name):
        return self._values[name]

    def __setattr__(self, name, value):
        self._values[name] = value


@pytest.mark.parametrize(
    "make",
    [
        Slotted,
        Config,
        AttributeDict,
        Proxy,
        types.SimpleNamespace,
        argparse.Namespace,
        threading.local,
        lambda: types.ModuleType("settings"),
        lambda: type("Settings", (), {}),
        lambda: lambda: None,
        nn.Cell,
        lambda: Parameter(0.0),
    ],
)
def test_any_object_s_attribute(make):
    holder, name = make(), "".join(["ga", "in"])
    direct = cn.jit(lambda x: x * holder.gain)
    computed = cn.jit(lambda x: x * getattr(holder, name))
    passed = cn.jit(lambda x, given: x * given.gain)
    for gain in (2.0, 5.0, 2.0):
        holder.gain = gain
        for _ in range(3):
            assert direct(X).item() == computed(X).item() == passed(X, holder).item() == 3 * gain
    assert cn.explain(direct).recordings <= 3


@pytest.mark.parametrize(
    ("box", "key"),
    [
        ([0, 0], 1),
        ({}, "gain"),
        (collections.OrderedDict(), ("a", 1)),
        (collections.defaultdict(float), 5),
        (collections.deque([0]), 0),
        (collections.UserDict(), "gain"),
        (collections.ChainMap({}), "gain"),
        (np.zeros(3), 2),
        (bytearray(2), 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_container_s_item(box, key):
    nested = {"outer": [(box,)]}
    f = cn.jit(lambda x: x * nested["outer"][0][0][key])
    g = cn.jit(lambda x, given: x * given[key])
    for gain in (2, 5, 2):
        box[key] = gain
        assert f(X).item() == f(X).item() == g(X, box).item() == g(X, box).item() == 3 * gain
    assert cn.explain(f).recordings <= 3


def test_length_order_and_membership():
    factors, named, flags = [2], {"a": 1, "b": 2}, set()

    @cn.jit
    def f(x):
        for factor in factors:
            x = x * factor
        for value in named.values():
            x = x * 10 + value
        return -x if "negate" in flags else x

    assert f(X).item() == 612
    factors.append(2)
    assert f(X).item() == 1212
    named["a"] = named.pop("a")
    assert f(X).item() == 1221
    flags.add("negate")
    assert f(X).item() == -1221


def test_class_attributes_methods_and_shadowing(mode):
    class Base(nn.Cell):
        divisor = 2

        def finish(self, x):
            return x

        def construct(self, x):
            return self.finish(x / self.divisor)

    class Net(Base):
        pass

    net, x = Net(), Tensor(12.0)
    assert net(x).item() == 6
    Base.divisor = 4
    assert net(x).item() == 3
    Net.divisor = 3
    assert net(x).item() == 4
    vars(net)["divisor"] = 12
    assert net(x).item() == 1
    Net.finish = lambda self, x: -x
    assert net(x).item() == -1
    del net.divisor
    assert net(x).item() == -4
    net.construct = lambda x: x + 1
    assert net(x).item() == 13


def test_a_property_and_an_optional_attribute():
    settings = Derived()
    f = cn.jit(lambda x: x * settings.gain + getattr(settings, "offset", 0))
    assert f(X).item() == 6
    settings.half = 2.0
    assert f(X).item() == 12
    settings.offset = 1
    assert f(X).item() == 13


def scaled_by_global(x):
    return x * GAIN


def test_globals_through_helpers_and_imports(monkeypatch):
    module = types.ModuleType("made_up_settings")
    module.offset = 0
    monkeypatch.setitem(sys.modules, module.__name__, module)
    helper = functools.partial(scaled_by_global)

    @cn.jit
    def f(x):
        from made_up_settings import offset

        return helper(x) + offset

    assert f(X).item() == 6
    monkeypatch.setitem(globals(), "GAIN", 4.0)
    assert f(X).item() == 12
    module.offset = 1
    assert f(X).item() == 13
    monkeypatch.setitem(globals(), "scaled_by_global", None)
    helper = abs
    assert f(X).item() == 4


def test_code_that_is_reached_only_by_running(monkeypatch):
    class Made:
        def __init__(self):
            self.gain = GAIN

    f = cn.jit(lambda x: x * Made().gain)
    assert [f(X).item() for _ in range(4)] == [6] * 4
    assert cn.explain(f).recordings <= 2
    monkeypatch.setitem(globals(), "GAIN", 1.0)
    assert f(X).item() == 3


def test_a_patched_op(monkeypatch):
    f = cn.jit(lambda x: cn.ops.neg(x))
    assert f(X).item() == -3
    monkeypatch.setattr(cn.ops, "neg", cn.ops.abs)
    assert f(X).item() == 3


def test_equal_values_of_other_types_are_told_apart():
    value = 1
    f = cn.jit(lambda x: x + value)
    g = cn.jit(lambda x, given: x + given)
    flag = Tensor(True)
    for value, dtype in [(1, cn.int64), (1.0, cn.float32), (True, cn.bool_)]:
        assert f(flag).dtype == g(flag, value).dtype == dtype
    inverse = cn.jit(lambda x, zero: x / zero)
    assert [inverse(X, zero).item() for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_requires_grad_and_train_mode(mode):
    class Net(Scale):
        def construct(self, x):
            return super().construct(x) * (10 if self.training else 1)

    net = Net(2)
    gradient = cn.grad(net, None, net.weight)
    assert gradient(X).item() == 3
    net.set_train()
    assert gradient(X).item() == 30
    net.weight.requires_grad = False
    assert gradient(X).item() == 0
    net.weight.requires_grad = True
    net.set_train(False)
    assert gradient(X).item() == 3
    assert cn.explain(gradient).recordings <= 3


def test_settings_and_the_environment(monkeypatch, may_fall_back):
    f = cn.jit(lambda: cn.ops.ones(2) * (2 if cn.config.dtype == cn.float16 else 1))
    assert f().tolist() == [1, 1]
    with cn.using_config("dtype", "float16"):
        assert f().tolist() == [2, 2]
    with cn.using_device("native:1"):
        assert f().device == "native:1"
    g = cn.jit(lambda x: x * int(os.environ.get("CELLNET_TEST_GAIN", "1")))
    assert g(X).item() == g(X).item() == 3
    monkeypatch.setenv("CELLNET_TEST_GAIN", "2")
    assert g(X).item() == 6


def test_an_enum_member_and_its_methods(monkeypatch):
    class Kind(enum.Enum):
        PLAIN = 1

        def apply(self, x):
            return x * GAIN

    f = cn.jit(lambda x, kind: kind.apply(x))
    assert [f(X, Kind.PLAIN).item() for _ in range(3)] == [6] * 3
    monkeypatch.setitem(globals(), "GAIN", 1.0)
    assert f(X, Kind.PLAIN).item() == 3


def test_a_parameter_that_changes_shape_dtype_or_device(mode):
    class Net(Scale):
        def construct(self, x):
            return x * self.weight.size

    net = Net(1)
    assert net(X).item() == 3
    net.weight.set_data(np.ones(4), slice_shape=True)
    assert net(X).item() == 12
    net = Scale(2)
    assert net(X).dtype == cn.float32
    assert net.to(cn.float64)(X).dtype == cn.float64
    assert net.to("native:1")(X.to("native:1")).device == "native:1"


def test_a_tensor_replaced_between_calls_becomes_an_input(graph_mode):
    class Net(nn.Cell):
        def construct(self, x):
            return x * self.mask

    net = Net()
    for value in range(30):
        net.mask = Tensor(float(value))
        assert net(X).item() == 3 * value
    assert cn.explain(net).recordings == 2


def test_an_argument_that_is_also_state():
    anchor = Tensor(1.0)
    f = cn.jit(lambda x: x - anchor)
    assert [f(x).item() for x in (anchor, X, anchor, X)] == [0, 2, 0, 2]
    g = cn.jit(lambda a, b: a + (0 if a is b else b))
    assert [g(X, X).item(), g(X, anchor).item(), g(anchor, anchor).item()] == [3, 4, 1]


def test_a_view_of_a_weight_follows_it():
    weight = Parameter([1.0, 2.0])
    first = weight[0]

    @cn.jit
    def step():
        before = first * 1
        weight.set_data(weight * 2)
        return before, first * 1

    assert [[each.item() for each in step()] for _ in range(3)] == [[1, 2], [2, 4], [4, 8]]


def test_large_state_is_read_by_python():
    table = np.zeros(5_000_000, np.float32)
    f = cn.jit(lambda x: x + float(table[7]))
    with pytest.warns(cn.FallbackWarning, match="table, a NumPy array too large"):
        for value in range(3):
            table[7] = value
            assert f(X).item() == 3 + value


def test_a_function_whose_attributes_are_replaced():
    def holder():
        pass

    holder.gain = 1
    scaled = cn.jit(lambda x: x * holder.gain)
    assert scaled(Tensor(2.0)).item() == 2
    holder.__dict__ = {"gain": 5}
    assert scaled(Tensor(2.0)).item() == 10


def test_the_dtype_of_a_tensor_that_no_walk_reaches():
    weight = Parameter(Tensor([1.0, 2.0]))
    holder = ValueError(weight)  # whose arguments only C code knows of
    doubled = cn.jit(lambda: holder.args[0] * 2)
    doubled()
    weight.set_dtype(cn.int32)
    assert doubled().tolist() == [2, 4]
