"""Train on 200 sequence lengths that were never seen before, with the compiles in the time."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import options
from benchmarks.driver import TOLERANCE, Settings, environment
from benchmarks.libraries import LIBRARIES
from benchmarks.report import table
from benchmarks.workloads import SIZES, WORKLOADS, Problem

COUNT, LONGEST = 200, 256
GOAL = 3  # times PyTorch's time, with buckets
REFERENCE = "torch-eager"
# A library, and the options of `pad_to_bucket` if that is used.
CASES: dict[str, tuple[str, dict[str, Any] | None]] = {
    REFERENCE: (REFERENCE, None),
    "graph-buckets": ("cellnet-graph", {}),
    "graph-two-buckets": ("cellnet-graph", {"sizes": [LONGEST // 2, LONGEST]}),
    "eager-buckets": ("cellnet-eager", {}),
    "graph-unpadded": ("cellnet-graph", None),
    "eager-unpadded": ("cellnet-eager", None),
}


def make_problem(sizes: str) -> Problem:
    """Return the ``transformer`` workload with one batch of each length, in a random order."""
    rng = np.random.default_rng(SIZES.index(sizes))
    lengths = rng.permutation(np.arange(1, LONGEST + 1))[:COUNT].tolist()
    problem = WORKLOADS["transformer"](rng, sizes, lengths=[*lengths, LONGEST])
    return replace(problem, batches=problem.batches[:COUNT])  # the last only sized the positions


def bucketed_training(
    problem: Problem, compiled: bool, device: str, padding: dict[str, Any]
) -> Callable[[], Any]:
    import cellnet as cn
    from benchmarks.libraries import cells
    from cellnet.dataset import pad_to_bucket

    net = cells.build(problem, compiled, device)

    def masked(tokens: cn.Tensor, real: cn.Tensor) -> cn.Tensor:
        x, visible = net.tokens(tokens) + net.positions[: tokens.shape[1]], real[:, None, None]
        for block in net.blocks:
            x = block(x, visible)
        return net.head((x * real[..., None]).sum(1) / real.sum(1, keepdims=True))

    step = cells.training_step(net, masked, compiled)
    batches = iter([(cn.Tensor(x), cn.Tensor(y)) for x, y in problem.batches])

    def call() -> cn.Tensor:
        tokens, labels = next(batches)
        return step(*pad_to_bucket(tokens, **padding), labels)

    return call


def work(case: str, sizes: str, device: str, timeout: float) -> None:
    """Print the time so far and the loss after each step, until the lengths or the time run out."""
    name, padding = CASES[case]
    library = LIBRARIES[name]
    module = import_module(f"benchmarks.libraries.{library.module}")
    arguments = make_problem(sizes), library.compiled, device
    call = (
        module.training(*arguments) if padding is None else bucketed_training(*arguments, padding)
    )
    steps, start = [], perf_counter()
    while len(steps) < COUNT and perf_counter() - start < timeout:
        loss = float(module.to_numpy(call()))
        steps.append((perf_counter() - start, loss))
    print(json.dumps(steps))


def run(case: str, settings: Settings) -> np.ndarray:
    """Do the work in a fresh process with empty caches."""
    package = LIBRARIES[CASES[case][0]].package
    arguments = case, settings.sizes, settings.device, settings.timeout
    program = f"from benchmarks.lengths import work; work{arguments!r}"
    with TemporaryDirectory() as scratch:
        done = subprocess.run(
            [settings.interpreters.get(package, sys.executable), "-c", program],
            env=environment(package, settings.device, scratch),
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(f"{case} failed:\n{done.stderr}")
    return np.array(json.loads(done.stdout.splitlines()[-1]))


def compare(case: str, ours: np.ndarray, theirs: np.ndarray) -> list[str]:
    """Return a line of the table, over the steps that both took."""
    count = min(len(ours), len(theirs))
    (times, losses), (their_times, their_losses) = ours[:count].T, theirs[:count].T
    error = np.abs(losses - their_losses).max() / np.abs(their_losses).max()
    if not error <= TOLERANCE["train"]:
        return [case, str(count), "-", "-", f"{error:.0e}", "disagrees"]
    ratio = times[-1] / their_times[-1]
    verdict = "timed out" if count < COUNT else ""
    if CASES[case][1] is not None and not verdict:
        verdict = "met" if ratio <= GOAL else "missed"
    return [case, str(count), f"{times[-1]:.1f}", f"{ratio:.2f}", f"{error:.0e}", verdict]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lengths", description=__doc__)
    known = list(CASES)[1:]
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(known)}; all by default")
    options.add_shared(parser)
    parser.set_defaults(timeout=60)
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.cases) - set(known):
        parser.error(f"{min(unknown)!r} is none of {', '.join(known)}")
    settings = options.settings_from(arguments)
    theirs = run(REFERENCE, settings)
    body = [compare(REFERENCE, theirs, theirs)]
    for case in arguments.cases or known:
        print(*body[-1], sep=" | ", file=sys.stderr)
        body.append(compare(case, run(case, settings), theirs))
    header = ["", "lengths", "seconds", "over PyTorch's", "loss differs by", f"within {GOAL}x"]
    print(table(f"New lengths up to {LONGEST}, {settings.sizes} sizes", header, body))
    return int(any(line[-1] == "disagrees" for line in body))


if __name__ == "__main__":
    sys.exit(main())
