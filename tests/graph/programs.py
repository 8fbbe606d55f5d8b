"""Seeded random stateful programs, run in both modes through a random sequence of edits.

`python -m tests.graph.programs 10000` runs that many; the tests run a few.
"""

import io
import random
import sys
import textwrap
import warnings
from contextlib import redirect_stdout
from unittest import mock

import numpy as np

import cellnet as cn
from cellnet.core import parts

PRELUDE = """
import random, types
import numpy as np
import cellnet as cn
from cellnet import Parameter, Tensor, nn, ops

GAIN, LOG, TABLE, ARRAY = 0.5, [], {"k": 2.0}, np.array([1.0, 2.0, 3.0])
CONFIG = types.SimpleNamespace(shift=0.25, on=False)
SHARED = Tensor(np.array([0.5, -0.5, 1.5]))

def helper(value):
    return value * GAIN

class Base(nn.Cell):
    divisor = 2

    def __init__(self, seed, child=None):
        super().__init__()
        values = np.random.RandomState(seed).uniform(-1, 1, 3)
        self.w = Parameter(values)
        self.stat = Parameter(values / 2, requires_grad=False)
        self.memory, self.maybe, self.row = Tensor(values * 2), None, self.w[::-1]
        self.gain, self.count, self.factors, self.child = 1.5, 0, [0.5], child
        self.slots = {"t": Tensor(values)}
        self.grid = Tensor(np.outer(values, [1.0, -0.5, 0.25]))
        self.column = self.grid.T[1]
"""

EXPRESSIONS = [
    "{a} * self.w",
    "{a} + {b}",
    "{a} - self.stat",
    "{a} * self.gain",
    "{a} / self.divisor",
    "helper({a})",
    "{a} + CONFIG.shift",
    "{a} * TABLE['k']",
    "{a} + Tensor(ARRAY)",
    "{a} + SHARED",
    "{a} - self.memory",
    "{a} + self.slots['t']",
    "{a} + self.row",
    "{a} * sum(self.factors)",
    "{a} / (1 + {b} * {b})",
    "{a}[::-1]",
    "{a}.reshape(1, 3)[0]",
    "{a} + self.column",
    "{a} * self.grid.T.reshape(-1)[2:5]",
    "ops.outer({a}, {b}).T[1]",
    "{a}",
    "ops.stop_gradient({a}) + {b}",
    "{a} * scale",
    "{a}[index]",
    "({a} if self.maybe is None else {a} + self.maybe)",
    "({a} if self.child is None else self.child({b}, scale, index))",
    "({a} if self.child is None else self.child({b}, scale, index))",
    "ops.dropout({a}, 0.5, self.training)",
    "cn.grad(lambda v: (v * v * self.w).sum())({a})",
    "{a} + {b}[index[2] : index[2] + 2].sum()",
    "{a} + self.grid.T[index[0] - 1 : index[0] + 1][1]",
    "{a} * Tensor([{b}[0], 0.5, {a}.sum()], cn.float64)",
]
STATEMENTS = [
    "self.stat.set_data(self.stat * 0.5 + {a} * 0.25)",
    "self.stat += 0.125",
    "self.stat.data[1] = {a}[0]",
    "self.memory = ops.stop_gradient({a}) * 0.5",
    "self.maybe = ops.stop_gradient({b})",
    "self.maybe = None",
    "self.slots['t'] = self.slots['t'] * 0.5 + 1",
    "self.memory[0] = 0.75",
    "{a} = {b} * 1; {a}[1] = {b}[0] * 2",
    "{a} = {b} * 1; {a}[{a} > 0.3] = 0.2",
    "{a} = {b} * 1; part = {a}[1:]; part[0] = 0.5; {b} = {a} + part[1]",
    "m = ops.outer({a}, {b}); {a} = m[:, 1]; m.T[1:, ::2] *= 0.5",
    "m = ops.outer({a}, {b}); {a} = m.reshape(-1)[::4]; {a}[1:] = m.T[0, :2]; z = m.sum(0)",
    "self.grid[1] = {b} * 0.5",
    "self.column[::2] = {b}[1:] * 0.5",
    "self.grid.T[1:, 0].mul_(0.5)",
    "x[2] = 0.125",
    "with cn.no_grad(): {a} = {b} * self.w",
    "{a} = {b} * 1; {a}[index[2] : index[2] + 2] = {b}[0] * 2",
    "self.grid[1:, index[2] : index[2] + 1] = {b}[1] * 0.5",
    "{a} = {b} * 1; part = {a}[index[2] : index[2] + 2].contiguous(); part[...] = 0.5",
    "{a} = {b} * 1; {a}[{b} > {b}.min()] = self.w[:2]",
]
RARE = [
    "self.count += 1; {a} = {a} + self.count % 3",
    "LOG.append({a}.sum())",
    "print({a}.shape)",
    "{a} = {a} + random.random()",
    "{a} = {a} + np.random.rand()",
    "{a} = {a} / (1 + abs({b}.sum().item()))",
    "{a} = {a} + {b}[{b} > 0.1].sum()",
    "if self.gain > 2: raise KeyError('gain')",
]
CONDITIONS = ["{a}.sum() > 0.1", "{a}[0] > 0.1 and {b}[1] < 0.9", "CONFIG.on", "self.training"]
EDITS = [
    "{cell}.gain = {number}",
    "{cell}.factors.append({number})",
    "{cell}.factors[0] = {number}",
    "{cell}.w.set_data({number})",
    "{cell}.w.requires_grad = {flag}",
    "{cell}.memory = Tensor(np.full(3, {number}))",
    "{cell}.memory = SHARED",
    "{cell}.maybe = None",
    "{cell}.grid.T[1, 1:] = {number}",
    "{cell}.column = {cell}.grid[2] if {flag} else SHARED.reshape(3, 1).T[0]",
    "result.mul_(0.5) if isinstance(result, Tensor) else None",
    "{cell}.set_train({flag})",
    "net.child = Inner(3) if {flag} else None",
    "Base.divisor = {number}",
    "GAIN = {number}",
    "TABLE['k'] = {number}",
    "ARRAY[1] = {number}",
    "CONFIG.shift = {number}",
    "CONFIG.on = {flag}",
    "SHARED[0] = {number}",
    "SHARED = SHARED * 0.5",
    "helper = lambda value: value + {number}",
    "scale = {number}",
    "index = Tensor([2, 0, {index}])",
]
DRIVER = """
inner = Inner(1)
net = Outer(2, inner)
scale, index = 1.0, Tensor([1, 1, 0])
loss = lambda x: net(x, scale, index).sum()
gradient = cn.value_and_grad(loss, 0, [net.w, inner.w])

def train(x):
    value, (by_x, by_weights) = gradient(x)
    for weight, each in zip((net.w, inner.w), by_weights):
        weight.set_data(weight - each / (10 + each * each))
    return value, by_x

compiled_train, compiled_loss = compile(train), compile(loss)

def state():
    names = "w", "stat", "memory", "maybe", "count", "grid", "column"
    cells = [(c.slots["t"], *(getattr(c, name) for name in names)) for c in (net, inner)]
    return cells, SHARED, LOG
"""
VIEWS = ["net.grid[:, 2]", "inner.column", "ops.outer(SHARED, SHARED)[1]"]
CALLS = ["net(x, scale, index)", "gradient(x)", "compiled_train(x)", "outside(compiled_loss, x)"]


def block(rng, length, depth=0):
    def fill(template):
        return template.format(a=rng.choice("yz"), b=rng.choice("xyz"))

    lines = []
    for _ in range(length):
        kind = rng.random()
        if kind < 0.12 and depth < 2:
            lines += [f"if {fill(rng.choice(CONDITIONS))}:", indent(block(rng, 2, depth + 1))]
            lines += [rng.choice(["else:\n    y = -y", "    return y", ""])]
        elif kind < 0.15:
            lines.append("for _ in range(3):\n    if y.sum() < 0.6: break\n    y = y * 0.5")
        elif kind < 0.2:
            lines.append(fill(rng.choice(RARE)).replace("x = ", "z = "))
        elif kind < 0.45:
            lines.append(fill(rng.choice(STATEMENTS)))
        else:
            lines.append(f"{rng.choice('yz')} = {fill(rng.choice(EXPRESSIONS))}")
    return "\n".join(lines)


def indent(text, levels=1):
    return textwrap.indent(text, "    " * levels)


def generate(seed):
    rng = random.Random(seed)
    source = PRELUDE
    for name in ("Inner", "Outer"):
        body = block(rng, rng.randint(2, 5))
        if name == "Outer" and rng.random() < 0.7:
            body = f"if self.child is not None: z = self.child(x, scale, index)\n{body}"
        body = f"y, z = x * 1, x * self.w\n{body}\nreturn {rng.choice(['y + z', 'y', 'z[::-1]'])}"
        source += f"\nclass {name}(Base):\n    def construct(self, x, scale, index):\n"
        source += indent(body, 2) + "\n"
    script, call = [], rng.choice(CALLS)
    for _ in range(8):
        if rng.random() < 0.35:
            values = {"number": rng.choice([0.5, 1.25, 3.0]), "flag": rng.random() < 0.5}
            cell, index = rng.choice(["net", "inner"]), rng.choice([1, -1, 5])
            script.append(rng.choice(EDITS).format(cell=cell, index=index, **values))
        fresh = f"Tensor(np.array({[round(rng.uniform(-1, 1), 3) for _ in range(3)]}))"
        x = rng.choice([fresh] * 9 + ["SHARED", "net.memory", f"{fresh}[::-1]", *VIEWS])
        script.append(f"x = {x}; result = {rng.choice(CALLS) if rng.random() < 0.05 else call}")
    return source + DRIVER, script


def plain(value):
    if isinstance(value, tuple | list):
        return [number for item in value for number in plain(item)] + [len(value)]
    return np.ravel(value).tolist() if value is not None else [np.inf]


def outside(function, x):
    with cn.using_mode(cn.PYNATIVE_MODE):
        return cn.value_and_grad(function)(x)


def run(source, script, mode):
    cn.set_seed(0)
    random.seed(0)
    compile_ = cn.jit if mode == cn.GRAPH_MODE else lambda function: function
    scope = {"__name__": "program", "compile": compile_, "outside": outside, "result": None}
    history = []
    with cn.using_device("cpu"), cn.using_mode(mode), warnings.catch_warnings():
        warnings.simplefilter("ignore", cn.FallbackWarning)
        exec(compile(source, "program.py", "exec"), scope)
        for line in script:
            with redirect_stdout(io.StringIO()) as printed:
                try:
                    exec(line, scope)
                except (IndexError, KeyError, ValueError) as error:
                    print(repr(error))
            numbers = plain([scope["result"], scope.get("x"), scope["state"]()])
            history.append((printed.getvalue(), numbers))
    return history


def check(seed):
    source, script = generate(seed)
    # Every other program has its views treated as large ones are, which are read late.
    with mock.patch.object(parts, "_LARGE", 2 if seed % 2 else parts._LARGE):
        eager, graph = (run(source, script, mode) for mode in (cn.PYNATIVE_MODE, cn.GRAPH_MODE))
    for number, (expected, got) in enumerate(zip(eager, graph, strict=True)):
        story = "\n".join(
            [f"seed {seed}", source[len(PRELUDE) : -len(DRIVER)], *script[: number + 1]]
        )
        assert got[0] == expected[0], story
        np.testing.assert_allclose(got[1], expected[1], 1e-7, 1e-9, err_msg=story)


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    failures = 0
    for seed in range(first, first + count):
        try:
            check(seed)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
    print(f"{count - failures} passed, {failures} failed")
    sys.exit(bool(failures))
