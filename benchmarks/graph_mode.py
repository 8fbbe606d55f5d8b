"""Time a 50-layer MLP's training step when its Python needs values, and watch memory.

    python -m benchmarks.graph_mode cellnet-graph cellnet-eager torch     (or mindspore-graph)
    python -m benchmarks.graph_mode memory

Run peers with an interpreter that has them. The libraries take turns, and each line is the median
time of a step, with Adam.
"""

import gc
import importlib
import itertools
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

LAYERS, WIDTH, BATCH = 50, 64, 32
CASES = ("plain", "alternating if", "random if", "item()", "changing number")

Step = Callable[[Any, Any, float], Any]


def through(blocks: Any, head: Any, relu: Any, case: str, x: Any, gain: float) -> Any:
    sign = x[0, 0] if "if" in case else None
    for number, block in enumerate(blocks):
        x = relu(block(x))
        if number == LAYERS // 2:
            if "if" in case and sign > 0:
                x = x * 0.5
            if case == "item()":
                x = x * (1 / (1 + x.mean().item()))
            if case == "changing number":
                x = x * gain
    return head(x)


def with_cells(name: str, case: str, layers: int = LAYERS) -> tuple[Step, Any]:
    package, mode = name.split("-")
    cn: Any = importlib.import_module(package)
    if package == "mindspore":  # cellnet's two modes share a process, and `jit` works in either
        cn.set_context(mode=cn.GRAPH_MODE if mode == "graph" else cn.PYNATIVE_MODE)

    class Net(cn.nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            dense = [cn.nn.Dense(WIDTH, WIDTH, "he_normal") for _ in range(layers)]
            self.blocks, self.head = cn.nn.CellList(dense), cn.nn.Dense(WIDTH, 10)

        def construct(self, x: Any, gain: float) -> Any:
            return through(self.blocks, self.head, cn.ops.relu, case, x, gain)

    net, loss_fn = Net(), cn.nn.CrossEntropyLoss()
    optimizer = cn.nn.Adam(net.trainable_params(), 1e-5)

    def forward(x: Any, y: Any, gain: float) -> Any:
        return loss_fn(net(x, gain), y)

    grad_fn = cn.value_and_grad(forward, None, optimizer.parameters)

    def step(x: Any, y: Any, gain: float) -> Any:
        loss, gradients = grad_fn(x, y, gain)
        optimizer(gradients)
        return loss

    run = cn.jit(step) if mode == "graph" else step
    return lambda x, y, gain: run(x, y, gain).asnumpy(), cn.Tensor


def with_torch(case: str) -> tuple[Step, Any]:
    import torch

    torch.set_flush_denormal(True)
    blocks = torch.nn.ModuleList(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))
    head = torch.nn.Linear(WIDTH, 10)
    optimizer = torch.optim.Adam([*blocks.parameters(), *head.parameters()], 1e-5)

    def step(x: Any, y: Any, gain: float) -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            through(blocks, head, torch.relu, case, x, gain), y
        )
        loss.backward()
        optimizer.step()
        return loss.item()

    return step, lambda array: torch.tensor(array, dtype=torch.long if array.ndim == 1 else None)


def calls(step: Step, tensor: Any, case: str) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    x = np.abs(rng.standard_normal((BATCH, WIDTH), np.float32))
    sides, y = (tensor(x), tensor(-x)), tensor(rng.integers(0, 10, BATCH, np.int32))
    order = itertools.cycle(rng.integers(0, 2, 997).tolist() if case == "random if" else (0, 1))
    gains = itertools.count(1.0, 1e-6 if case == "changing number" else 0)
    return lambda: step(sides[next(order)], y, next(gains))


def time_case(names: list[str], case: str) -> None:
    if case in CASES[3:]:  # MindSpore compiles again for each number, and cannot read values
        names = [name for name in names if not name.startswith("mindspore")]
    steps = [with_torch(case) if name == "torch" else with_cells(name, case) for name in names]
    turns = [(calls(*step, case), list[float]()) for step in steps]
    for _ in range(17):
        for call, times in turns:
            start = time.perf_counter()
            for _ in range(20):
                call()
            times.append((time.perf_counter() - start) / 20)
    for name, (_, times) in zip(names, turns, strict=True):
        print(f"{name}, {case}: {statistics.median(times[2:]) * 1e6:,.0f} µs", flush=True)


def resident_megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def watch_memory() -> None:
    step = calls(*with_cells("cellnet-graph", "plain", 2), "plain")

    def new_model() -> None:
        calls(*with_cells("cellnet-graph", "plain", 8), "plain")()

    for what, work, count in (("steps", step, 100_000), ("models", new_model, 500)):
        sizes = []
        for _ in range(5):
            for _ in range(count // 5):
                work()
            sizes.append(f"{resident_megabytes():.0f}")
        print(f"After each fifth of {count:,} {what}: {', '.join(sizes)} MB", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* runs its Python on every call")
    if sys.argv[1:] == ["memory"]:
        watch_memory()
    else:
        for each in CASES:
            time_case(sys.argv[1:], each)
