"""Make a training step ten times as deep, wide or long, and see what grows faster than the work."""

import argparse
import sys
from dataclasses import replace
from typing import Any, NamedTuple

from benchmarks import options
from benchmarks.driver import Result, measure
from benchmarks.libraries import LIBRARIES
from benchmarks.report import table
from benchmarks.workloads import WORKLOADS

LEAST_BYTES = 2**20  # below this, resident sizes are noise


class Case(NamedTuple):
    workload: str
    small: dict[str, Any]
    large: dict[str, Any]


CASES = {
    "depth-mlp": Case("mlp-deep", {"widths": [128] * 11}, {"widths": [128] * 101}),
    "depth-resnet": Case("resnet", {"widths": [16]}, {"widths": [16] * 10}),
    "depth-transformer": Case("transformer", {"depth": 1}, {"depth": 10}),
    "batch-mlp": Case("mlp-wide", {"batch": 128}, {"batch": 1280}),
    "batch-resnet": Case("resnet", {"batch": 16}, {"batch": 160}),
    "batch-transformer": Case("transformer", {"batch": 8}, {"batch": 80}),
    "length-lstm": Case("lstm", {"length": 50}, {"length": 500}),
    "length-transformer": Case("transformer", {"lengths": [64]}, {"lengths": [640]}),
}


def work_ratio(case: Case, sizes: str) -> float:
    """Ten, but for attention: a token costs ``12 * width + 2 * length`` products a feature."""
    if "lengths" not in case.small:
        return 10
    width = WORKLOADS[case.workload].arguments(sizes)["width"]
    (short,), (long,) = case.small["lengths"], case.large["lengths"]
    return long * (12 * width + 2 * long) / (short * (12 * width + 2 * short))


def costs(result: Result) -> dict[str, float]:
    memory = result.peak_bytes if result.step_bytes is None else result.step_bytes
    return {
        "step, ms": result.seconds * 1e3,
        "compile, s": max(result.first_call - result.seconds, 1e-3),
        "memory, MiB": max(memory, LEAST_BYTES) / 2**20,
    }


def compare(small: Result, large: Result, work: float) -> list[str]:
    """Return each cost before and after, and the verdict."""
    for result in (small, large):
        if result.status != "ok":
            return ["-", "-", "-", result.status]
    before, after = costs(small), costs(large)
    growth = {name: after[name] / before[name] for name in before}
    cells = [f"{before[n]:,.1f} to {after[n]:,.1f}: {growth[n]:.1f}x" for n in growth]
    over = [name.partition(",")[0] for name in growth if growth[name] > work]
    return [*cells, f"missed: {', '.join(over)}" if over else "met"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument(
        "filters",
        nargs="*",
        type=options.word_of([*CASES, *LIBRARIES]),
        help=f"cases ({', '.join(CASES)}) and libraries (cellnet by default), or one word of them",
    )
    options.add_shared(parser)
    arguments = parser.parse_intermixed_args()
    settings = replace(options.settings_from(arguments), rounds=5)
    words = arguments.filters
    names = options.matching(LIBRARIES, words) or options.matching(LIBRARIES, ["cellnet"])
    body = []
    for label in options.select(CASES, words):
        case = CASES[label]
        small, large = (
            measure(case.workload, "train", names, replace(settings, changes=changes))
            for changes in (case.small, case.large)
        )
        work = work_ratio(case, settings.sizes)
        for name in names:
            body.append([label, name, f"{work:.1f}x", *compare(small[name], large[name], work)])
            print(*body[-1], sep=" | ", file=sys.stderr)
    header = ["", "library", "work", "step, ms", "compile, s", "memory, MiB", "no faster"]
    print(table(f"Ten times the size, {settings.sizes} sizes", header, body))
    return int(any("-" in line for line in body))


if __name__ == "__main__":
    sys.exit(main())
