"""One library on one row, in its own process, answering the driver one JSON line at a time."""

import ctypes
import gc
import json
import os
import re
import resource
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.libraries import LIBRARIES
from benchmarks.workloads import WORKLOADS

PREPARE = {"train": "training", "infer": "inference", "decode": "decoding"}
CHECKED_VALUES = 4000  # of each call's result


def macos_peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def linux_peak_bytes() -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def restart_peak() -> int:
    """Give free memory back to Linux, and lower the peak to what is left. Return that."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return linux_peak_bytes()


def sample(values: np.ndarray) -> list[float]:
    places = np.linspace(0, values.size - 1, min(values.size, CHECKED_VALUES), dtype=int)
    return values.ravel()[places].tolist()


def seconds_per_call(call: Callable[[], object], period: int, budget: float) -> float:
    """Return the mean over whole passes through the batches.

    The pass that wakes the process counts only if it fills the turn.
    """
    batches = range(period)
    start = perf_counter()
    for _ in batches:
        call()
    awake = now = perf_counter()
    passes = 0
    while now - start < budget:
        for _ in batches:
            call()
        passes += 1
        now = perf_counter()
    return ((now - awake) / passes if passes else awake - start) / period


def replies(
    name: str, workload: str, task: str, device: str, turn: float, sizes: str, changes: Any
) -> Iterator[dict[str, Any]]:
    """Yield after building the model, the first call, the checked calls, and each timed turn."""
    library = LIBRARIES[name]
    if find_spec(library.package) is None:
        yield {"missing": f"{library.package} is not installed; see benchmarks/README.md"}
        return
    module = import_module(f"benchmarks.libraries.{library.module}")
    problem = WORKLOADS[workload](np.random.default_rng(0), sizes, **changes)
    call = getattr(module, PREPARE[task])(problem, library.compiled, device)
    period = len(problem.batches)
    del problem
    yield {"version": getattr(sys.modules[library.package], "__version__", "unknown")}

    start = perf_counter()
    result = call()
    first_call = perf_counter() - start
    outputs = [sample(module.to_numpy(result))]
    yield {"first_call": first_call, "outputs": outputs}

    linux = device == "cpu" and sys.platform == "linux"
    other_peak = module.peak_gpu_bytes if device == "gpu" else macos_peak_bytes
    peak_bytes = linux_peak_bytes if linux else other_peak
    # Later calls take other paths than the first (caches, optimizer state), so check them too.
    outputs += [sample(module.to_numpy(call())) for _ in range(period)]
    del result
    early_peak, resting = peak_bytes(), restart_peak() if linux else 0
    outputs.append(sample(module.to_numpy(call())))
    step_bytes = peak_bytes() - resting if linux else None
    # At a low rate, losses would be close even with no update at all.
    fall = outputs[0][0] - outputs[period][0] if task == "train" else None
    yield {"outputs": outputs, "fall": fall, "step_bytes": step_bytes}

    while True:
        seconds = seconds_per_call(call, period, turn)
        yield {"seconds": seconds, "peak_bytes": max(early_peak, peak_bytes())}


def main() -> None:
    # Libraries print, from C++ too, so the replies keep the real stdout to themselves.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for reply in replies(*json.loads(sys.argv[1])):
        print(json.dumps(reply), file=channel, flush=True)
        if not sys.stdin.readline():
            break


if __name__ == "__main__":
    main()
