"""Draw each row's ratio as a bar from 1: to the right a win, to the left a loss."""

from pathlib import Path

from matplotlib import pyplot, rc_context

from benchmarks.results import Machine, Rows, ratios
from benchmarks.targets import floor

PANELS = {
    "fastest peer / cellnet-graph": "Graph mode against the fastest peer",
    "torch-eager / cellnet-eager": "Eager mode against PyTorch eager",
}
WIN, LOSS = "#0072b2", "#d55e00"


@rc_context({"svg.fonttype": "none", "svg.hashsalt": "cellnet", "font.size": 9})
def draw(machine: Machine, rows: Rows, path: Path) -> None:
    size = (10, 1.4 + 0.22 * len(rows))
    figure, panels = pyplot.subplots(1, 2, sharex=True, sharey=True, figsize=size, layout="tight")
    reach = 2.0
    for axes, (column, title) in zip(panels, PANELS.items(), strict=True):
        for place, row in enumerate(rows.values()):
            if (ratio := ratios(row).get(column)) is None:
                axes.text(1, place, " no figure", va="center")
                continue
            bars = axes.barh(place, ratio - 1, left=1, color=WIN if ratio >= 1 else LOSS)
            axes.bar_label(bars, [floor(ratio)], padding=3)
            reach = max(reach, ratio, 1 / ratio)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="their time / cellnet's: under 1, cellnet is slower")
    # Logarithmic and symmetric, so that half as fast is as long as twice as fast.
    axes.set_xscale("log", base=2)
    axes.set(xlim=(reach**-1.3, reach**1.3), ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), [" ".join(key) for key in rows])
    figure.suptitle(", ".join(f"{name} {value}" for name, value in machine.items()), size=9)
    figure.savefig(path, metadata={"Date": None})
    pyplot.close(figure)
