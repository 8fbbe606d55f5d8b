"""Print the results of one or more runs as Markdown, and draw their chart."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean

from benchmarks.libraries import LIBRARIES
from benchmarks.results import Machine, Row, Rows, as_json, fastest_peer, merge, ratios
from benchmarks.targets import verdicts


def table(title: str, header: list[str], body: Iterable[list[str]]) -> str:
    lines = [header, *body]
    first, *widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines = [[label.ljust(first), *map(str.rjust, cells, widths)] for label, *cells in lines]
    lines.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure_table(title: str, rows: Rows, field: str, show: Callable[[float], str]) -> str:
    def cell(row: Row, name: str) -> str:
        if name in row and row[name].status != "ok":
            return row[name].status
        value = getattr(row.get(name), field, None)
        return "-" if value is None else show(value)

    names = [name for name in LIBRARIES if any(name in row for row in rows.values())]
    if field != "seconds":  # leave out what has no such figure
        has = {k: [n for n in r if getattr(r[n], field) is not None] for k, r in rows.items()}
        names = [name for name in names if any(name in found for found in has.values())]
        rows = {key: row for key, row in rows.items() if has[key]}
    body = [[" ".join(key), *(cell(row, name) for name in names)] for key, row in rows.items()]
    return table(title, ["", *names], body) if body else ""


def target_table(rows: Rows) -> str:
    body = list(verdicts(rows))
    header = ["Ours, against", "Goal", "Figure", "Verdict", "Rows under the goal"]
    return table("Targets: theirs over ours, so more is better", header, body) if body else ""


def ratio_table(rows: Rows) -> str:
    found = {key: ratios(row) for key, row in rows.items()}
    columns = list(dict.fromkeys(column for row in found.values() for column in row))
    if not columns:
        return ""
    body = [
        [" ".join(key), fastest_peer(rows[key]) or "-"]
        + [f"{row[column]:.2f}" if column in row else "-" for column in columns]
        for key, row in found.items()
    ]
    # A mean over the rows that happened to work would flatter, so it needs them all.
    means = [
        f"{geometric_mean([row[column] for row in found.values()]):.2f}"
        if all(column in row for row in found.values())
        else "-"
        for column in columns
    ]
    body.append(["geometric mean", "", *means])
    return table("Ratios of steady-state times", ["", "fastest peer", *columns], body)


def notes(rows: Rows) -> str:
    affected = defaultdict(list)
    errors = []
    for key, row in rows.items():
        for name, result in row.items():
            if result.status != "ok":
                affected[f"{name} {result.status}", result.reason].append(" ".join(key))
            elif result.error is None:
                affected[f"{name} unchecked", "nothing to compare it with"].append(" ".join(key))
            else:
                errors.append(result.error)
    lines = [
        f"- {what} ({'every row' if len(keys) == len(rows) else ', '.join(keys)}): {reason}"
        for (what, reason), keys in affected.items()
    ]
    if errors:
        lines.append(f"- Checked results with a time above agree to {max(errors):.1e}, relative.")
    return "\n".join(lines)


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.1f}" if seconds < 1e-4 else f"{seconds * 1e6:,.0f}"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.0f}"


def progress(workload: str, task: str, row: Row) -> str:
    figures = [
        f"{name} {microseconds(r.seconds)} µs" if r.status == "ok" else f"{name} {r.status}"
        for name, r in row.items()
    ]
    return f"{workload} {task}: {', '.join(figures)}"


def as_markdown(machine: Machine, rows: Rows) -> str:
    versions = {
        LIBRARIES[name].package: result.version
        for row in rows.values()
        for name, result in row.items()
        if result.version
    }
    memory = "GPU memory" if machine["device"] == "gpu" else "resident memory of the process"
    sections = [
        ", ".join(f"{name} {value}" for name, value in (machine | versions).items()),
        target_table(rows),
        figure_table("Steady state, µs", rows, "seconds", microseconds),
        ratio_table(rows),
        figure_table("First call, cold caches, ms", rows, "first_call", milliseconds),
        figure_table("First call of a second process, ms", rows, "restart", milliseconds),
        figure_table("Peak memory that a call adds, MiB", rows, "step_bytes", mebibytes),
        figure_table(f"Peak {memory}, MiB", rows, "peak_bytes", mebibytes),
        notes(rows),
    ]
    return "\n\n".join(filter(None, sections))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    add = parser.add_argument
    add("runs", type=Path, nargs="+", help="files from --json; a later row replaces an earlier")
    add("--json", type=Path, metavar="FILE", help="write the merged figures here")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the ratios here; needs matplotlib")
    arguments = parser.parse_args()
    try:
        machine, rows = merge(arguments.runs)
        if arguments.json:
            arguments.json.write_text(as_json(machine, rows))
        if arguments.chart:
            from benchmarks.chart import draw

            draw(machine, rows, arguments.chart)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(as_markdown(machine, rows))


if __name__ == "__main__":
    main()
