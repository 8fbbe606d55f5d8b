"""A view that was made before a call follows its base inside the call."""

import pytest

import cellnet as cn
from cellnet import Parameter, Tensor


@pytest.fixture
def compiled(mode):
    return cn.jit if mode == cn.GRAPH_MODE else lambda function: function


@pytest.mark.usefixtures("may_fall_back")
def test_an_argument_that_was_once_the_base_is_told_from_others(compiled):
    base, other = Tensor([1.0, 2.0]), Tensor([10.0, 20.0])
    view = base[1:]

    @compiled
    def bump(x):
        x.add_(1)
        return view * 1

    assert [bump(x).item() for x in (base, base, other, base, other)] == [3, 4, 4, 5, 5]


def test_a_branch_on_it_before_a_write_to_the_base_stays_in_the_graph(compiled):
    base = Tensor([0.0, 0.0])
    view = base[0]

    @compiled
    def bump(x):
        x.add_(10 if view else 1)
        return x.sum()

    assert [bump(base).item() for _ in range(4)] == [2, 22, 42, 62]


def test_a_base_that_changes_its_dtype_leaves_the_view(compiled):
    base = Parameter(Tensor([1.0, 2.0]))
    view = base[1:]
    bump = compiled(lambda: view.add_(1))
    bump(), bump()
    base.set_dtype(cn.int32)
    assert bump().tolist() == [5]
    assert (base.dtype, base.tolist()) == (cn.int32, [1, 4])


def test_its_attributes_are_guarded(compiled):
    view = Tensor([1.0, 2.0])[1:]
    scaled = compiled(lambda: view * getattr(view, "gain", 1))
    assert scaled().item() == 2
    for view.gain in (2, 3):
        assert scaled().item() == 2 * view.gain


@pytest.mark.parametrize("part", ["gradient", "function", "reader"])
def test_a_gradient_flows_through_a_write_to_the_base(compiled, part):
    base = Tensor([0.0, 0.0])
    view = base[1:]

    def maybe(name, function):
        return compiled(function) if name == part else function

    read = maybe("reader", lambda x: (view * x[1:]).sum())

    def cube_and_square(x):
        base[:] = x * x
        cube = read(x)
        base[:] = x
        return cube + read(x)

    gradient = maybe("gradient", cn.grad(maybe("function", cube_and_square)))
    with cn.using_mode(cn.PYNATIVE_MODE):
        for x in (2.0, 3.0, 4.0):
            assert gradient(Tensor([1.0, x])).tolist() == [0, 3 * x * x + 2 * x]


def test_verify_puts_the_base_back():
    view = Tensor([1.0, 2.0])[1:]
    cn.verify(lambda: view.add_(1) * 1)
    assert view.item() == 2
