"""A seeded sweep of wrong arguments over the public functions and classes, found by introspection.

Each call must be accepted, or refused with a plain error that says who refuses.
"""

import inspect
import random
import re

import numpy as np
import pytest

import cellnet as cn
from cellnet import initializers, nn, ops, train
from cellnet.core.plan import Plan
from cellnet.dataset import transforms, vision

TRIES = 2  # for each function
WRONG = [None, "text", {}, 1.5, -9, (1, 2, 3, 4, 5)]
WRONG += [np.ones(()), np.ones((0, 3), bool), np.ones((7, 1, 2), np.complex64)]
NAMED = re.compile(r"[\w.]+(\(.*\))?: |[A-Z]\w+ (needs|takes) |Expected a |There is no |A shape")


class Accepted(BaseException):
    """The call got as far as compiling."""


def plausible(parameter):
    text = str(parameter.annotation)
    if re.search("Operand|Tensor", text) and "Callable" not in text:
        return [ops.ones((2, 2))] * 2 if text.startswith("collections") else ops.ones((2, 2))
    return 2 if "int" in text else 0.5


def faults(function):
    rng = random.Random(function.__name__)
    signature = inspect.signature(function).parameters.values()
    named = [p for p in signature if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    for parameter in rng.choices(named, k=TRIES) if named else ():
        arguments = {p.name: plausible(p) for p in named if p.default is p.empty}
        wrong = rng.choice(WRONG)
        arguments[parameter.name] = cn.Tensor(wrong) if isinstance(wrong, np.ndarray) else wrong
        try:
            function(**arguments)
        except Accepted:
            pass
        except Exception as error:
            text = error.args[0] if isinstance(error, KeyError) else str(error)
            plain = isinstance(error, TypeError | ValueError | LookupError | NotImplementedError)
            if not plain or not NAMED.match(text):
                yield f"{function.__name__}({parameter.name}={wrong!r:.30}): {error!r}"


def members(module, keep):
    found = (getattr(module, name) for name in dir(module) if not name.startswith("_"))
    return list({id(each): each for each in found if keep(each)}.values())


def subclasses(module, base):
    return members(module, lambda each: isinstance(each, type) and issubclass(each, base))


def is_op(function):
    home = getattr(inspect.unwrap(function), "__module__", "") if callable(function) else ""
    return inspect.isfunction(function) and home.startswith("cellnet.ops._")


FAMILIES = {
    "ops": lambda: members(ops, is_op),
    "layers": lambda: subclasses(nn, nn.Cell),
    "initializers": lambda: subclasses(initializers, initializers.Initializer),
    "training": lambda: subclasses(train, (train.Metric, train.EarlyStopping, train.Model)),
    "transforms": lambda: [
        each for module in (vision, transforms) for each in subclasses(module, transforms.Transform)
    ],
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wrong_argument_is_refused_by_name(family, monkeypatch):
    def stop(*_):
        raise Accepted

    functions = [each for each in FAMILIES[family]() if not inspect.isabstract(each)]
    monkeypatch.setattr(Plan, "compile", stop)
    found = [fault for f in functions for fault in faults(f)]
    assert len(functions) > 10 and not found, "\n".join(found)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("ops.flip(None, [0])", TypeError, r"ops.flip: input must be a Tensor, got None"),
        ("ops.tril(x, 0.5)", TypeError, r"ops.tril: diagonal must be an int, got 0.5"),
        ("ops.topk(x, 1, sorted='no')", TypeError, r"sorted must be True or False, got 'no'"),
        ("ops.scatter_add(2.0, [0], x)", TypeError, r"input_x must be a Tensor, got 2.0"),
        (
            "x - x.ravel()",
            ValueError,
            r"not broadcast. It got input=float32\[2, 2\], other=float32\[4\]",
        ),
        ("x.astype('complex64') % 2", TypeError, r"complex64 values are not supported"),
        ("x.swapaxes(0, -9)", ValueError, r"there is no axis -9 in a tensor of rank 2"),
        ("ops.inner(x, x.ravel())", ValueError, r"ops.inner: the matrices' sizes do not fit. It"),
        ("ops.gcd(x, x)", ValueError, r"ops.gcd: the input must be integers. It got"),
        ("ops.slice(x, x[0], [1, 1])", TypeError, r"begin must be a sequence of ints, got float32"),
        ("ops.softmax(x, dtype={})", TypeError, r"dtype must be of type dtype, got {}"),
        ("nn.CellList(1.5)", TypeError, r"CellList: cells must be iterable"),
        ("ops.full((2,), (1, 2))", ValueError, r"ops.full: a single number is needed. It got"),
        ("nn.TripletMarginWithDistanceLoss(1)", TypeError, r"distance_function must be callable"),
        ("x.expand_as(None)", TypeError, r"expand_as: other must be a Tensor, got None"),
        ("x.stride('0')", TypeError, r"Tensor.stride: dim must be an int"),
        ("nn.Softmax2d()(None)", TypeError, r"Softmax2d: x must be a Tensor, got None"),
        ("vision.Rescale(None, 0)", TypeError, r"Rescale: rescale must be a number, got None"),
    ],
)
def test_the_wrong_argument_is_named(mode, call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {**globals(), "x": ops.ones((2, 2))})


def test_a_users_own_error_is_left_alone(mode):
    class Mistaken(nn.Cell):
        def construct(self, x):
            return x.no_such_thing

    for call in (lambda: Mistaken()(None), lambda: ops.cond(True, Mistaken(), abs, (None,))):
        with pytest.raises(AttributeError, match=r"^'NoneType' object has no attribute"):
            call()
