"""A run's figures: their ratios, and their JSON form."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.driver import Result
from benchmarks.libraries import LIBRARIES
from benchmarks.workloads import WORKLOADS

Row = dict[str, Result]
Rows = dict[tuple[str, str], Row]
Machine = dict[str, Any]

ALL_ROWS = [(name, task) for name, workload in WORKLOADS.items() for task in workload.tasks]
RATIOS = (
    ("fastest peer", "cellnet-graph"),
    ("fastest peer", "cellnet-eager"),
    ("mindspore-graph", "cellnet-graph"),
    ("jax", "cellnet-graph"),
    ("torch-eager", "cellnet-eager"),
)


def figures(row: Row, field: str = "seconds") -> dict[str, float]:
    """Return a field of each result that has it and was right."""
    found = {name: getattr(result, field) for name, result in row.items() if result.status == "ok"}
    return {name: value for name, value in found.items() if value is not None}


def fastest_peer(row: Row) -> str | None:
    times = figures(row)
    peers = [name for name in times if LIBRARIES[name].role == "peer"]
    return min(peers, key=times.__getitem__, default=None)


def ratios(row: Row) -> dict[str, float]:
    """Return another's steady time over cellnet's, for each of the ``RATIOS`` that can be had."""
    times = figures(row)
    if peer := fastest_peer(row):
        times["fastest peer"] = times[peer]
    return {f"{a} / {b}": times[a] / times[b] for a, b in RATIOS if a in times and b in times}


def as_json(machine: Machine, rows: Rows) -> str:
    records = [
        {
            "workload": workload,
            "task": task,
            "fastest_peer": fastest_peer(row),
            "ratios": ratios(row),
            "results": {name: asdict(result) for name, result in row.items()},
        }
        for (workload, task), row in rows.items()
    ]
    return json.dumps({"machine": machine, "rows": records}, indent=1) + "\n"


def merge(paths: list[Path]) -> tuple[Machine, Rows]:
    """Read runs as one. A later row replaces an earlier one whole, so no ratio spans two runs."""
    machine, rows = None, {}
    for path in paths:
        try:
            run = json.loads(path.read_text())
            for record in run["rows"]:
                results = {name: Result(**result) for name, result in record["results"].items()}
                rows[record["workload"], record["task"]] = results
            machine, other = machine or run["machine"], run["machine"]
            rows = dict(sorted(rows.items(), key=lambda item: ALL_ROWS.index(item[0])))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not what this version's --json writes: {error}") from None
        if other != machine:
            raise ValueError(f"{path} was run with {other}, but {paths[0]} with {machine}")
    return machine, rows
