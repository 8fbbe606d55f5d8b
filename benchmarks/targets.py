"""cellnet's speed and memory targets, judged from a run's figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

from benchmarks.libraries import LIBRARIES
from benchmarks.results import ALL_ROWS, Row, Rows, figures, ratios
from benchmarks.workloads import CONVOLUTIONS, LARGE, TRANSFORMERS

GRAPH, EAGER = "cellnet-graph", "cellnet-eager"
JAX_ALLOWANCE = 5e-6  # seconds

TRAINING = [key for key in ALL_ROWS if key[1] == "train"]
HEAVY = [key for key in ALL_ROWS if key[0] in CONVOLUTIONS + TRANSFORMERS]
HEAVY_TRAINING = [key for key in HEAVY if key in TRAINING]
THE_REST = [key for key in ALL_ROWS if key not in HEAVY_TRAINING]
LARGE_TRAINING = [(name, "train") for name in LARGE]


@dataclass(frozen=True)
class Target:
    """A ratio that must reach ``least`` on each of ``keys``, or else in their geometric mean."""

    title: str
    ratio: Callable[[Row], float | None]
    least: float
    keys: list[tuple[str, str]]
    mean: bool = False


def over(theirs: str, ours: str, field: str, row: Row, allowance: float = 0) -> float | None:
    found = figures(row, field)
    if theirs not in found or ours not in found:
        return None
    return (found[theirs] + allowance) / max(found[ours], 1e-9)


def over_fastest_peer(row: Row) -> float | None:
    peers = [result for name, result in row.items() if LIBRARIES[name].role == "peer"]
    if any(result.status in ("failed", "disagrees", "timed out") for result in peers):
        return None  # it might have been the fastest
    return ratios(row).get(f"fastest peer / {GRAPH}")


def over_restart(name: str, row: Row) -> float | None:
    restart = figures(row, "restart").get(name)
    return restart and row[name].first_call / restart


over_mindspore = partial(over, "mindspore-graph", GRAPH, "seconds")
over_jax = partial(over, "jax", GRAPH, "seconds")
over_torch = partial(over, "torch-eager", EAGER, "seconds")
over_torch_compile = partial(over, "torch-compiled", GRAPH, "first_call")
over_step_memory = partial(over, "torch-eager", GRAPH, "step_bytes")
over_process_memory = partial(over, "torch-eager", GRAPH, "peak_bytes")

TARGETS = [
    Target("Graph mode, fastest peer", over_fastest_peer, 2, ALL_ROWS, mean=True),
    Target("Graph mode, fastest peer", over_fastest_peer, 1, ALL_ROWS),
    Target("Graph mode, MindSpore's", over_mindspore, 2, ALL_ROWS),
    Target("Convolution and transformer training, jax.jit", over_jax, 1.5, HEAVY_TRAINING),
    Target("Other rows, jax.jit + 5 µs", partial(over_jax, allowance=JAX_ALLOWANCE), 1, THE_REST),
    Target("Eager mode, PyTorch's", over_torch, 1.25, ALL_ROWS, mean=True),
    Target("Eager mode, PyTorch's", over_torch, 0.6, ALL_ROWS),
    Target("First training step, torch.compile", over_torch_compile, 5, TRAINING),
    Target("Second process, the first (graph)", partial(over_restart, GRAPH), 3, HEAVY),
    Target("Second process, the first (eager)", partial(over_restart, EAGER), 3, HEAVY),
    Target("Memory of a large step, PyTorch's", over_step_memory, 1, LARGE_TRAINING),
    Target("Memory of its whole process, PyTorch's", over_process_memory, 1, LARGE_TRAINING),
]


def verdicts(rows: Rows) -> Iterator[list[str]]:
    """Yield the title, goal, figure, verdict and rows under the goal of each target that has data.

    A target is never met on part of its rows, and a mean is not missed on part of them either.
    """
    for target in TARGETS:
        found = {key: target.ratio(rows[key]) for key in target.keys if key in rows}
        found = {key: value for key, value in found.items() if value is not None}
        if not found:
            continue
        figure = (geometric_mean if target.mean else min)(list(found.values()))
        verdict = "met" if figure >= target.least else "missed"
        if len(found) < len(target.keys):
            known = verdict == "missed" and not target.mean
            verdict = f"{verdict if known else 'open'} ({len(found)} of {len(target.keys)} judged)"
        under = [key for key in sorted(found, key=found.get) if found[key] < target.least]
        listed = [] if target.mean else [f"{' '.join(key)} {floor(found[key])}" for key in under]
        goal = f"{'mean' if target.mean else 'each'} {target.least:g}"
        yield [target.title, goal, floor(figure), verdict, ", ".join(listed)]


def floor(ratio: float) -> str:
    """Show a ratio rounded down, so that no miss reads as its goal."""
    return f"{int(ratio * 100 + 1e-9) / 100:.2f}"
