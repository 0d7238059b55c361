"""Recall against latency: a panel for each k, a line for each engine."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from engines import ENGINES, OURS
from results import Measurement, Table

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#555555", "#56B4E9", "#E69F00", "#000000")
COLOURS = dict(zip(ENGINES, PALETTE, strict=True))
LOWEST_RECALL = 0.8


def draw(tables: list[Table], title: str, path: Path) -> None:
    figure = Figure(figsize=(max(6.0, 4.6 * len(tables)), 3.7), layout="constrained")
    panels = figure.subplots(1, len(tables), sharey=True, squeeze=False)[0]
    for axes, table in zip(panels, tables, strict=True):
        _panel(axes, table)
    panels[0].set_ylabel("Recall against the exhaustive scan")
    lines = {line.get_label(): line for axes in panels for line in axes.lines}
    figure.legend(handles=[*lines.values()], loc="outside right center", frameon=False)
    figure.suptitle(title, fontsize=11)
    figure.supxlabel(
        "Mean latency on one thread, µs (log scale). Filled points are exact or safe settings.",
        fontsize=10,
    )
    figure.savefig(path, dpi=160)


def _panel(axes: Axes, table: Table) -> None:
    for engine, listing in ENGINES.items():
        measured = [m for m in table.measurements if m.engine == engine]
        if engine == OURS:  # the peers are shown at their best, ASC as it is commonly called
            measured = [m for m in measured if not m.batch and "ASC_SIMD" not in m.setting]
        if not (points := _frontier(measured)):
            continue
        colour, layer = COLOURS[engine], 4 if engine == OURS else 2
        x, y = [m.mean_us for m in points], [m.recall for m in points]
        axes.plot(x, y, color=colour, label=listing.title, lw=1 + layer / 3, zorder=layer)
        points += _frontier([m for m in measured if m.safe])[:1]  # the baseline for speed-ups
        x, y = [m.mean_us for m in points], [m.recall for m in points]
        fills = [colour if m.safe else "white" for m in points]
        sizes = [60 if m.safe else 22 for m in points]
        axes.scatter(x, y, sizes, fills, edgecolors=colour, zorder=layer + 1)
    axes.set(xscale="log", ylim=(LOWEST_RECALL, 1.01), title=f"Top {table.k:,}")
    axes.set_yticks([LOWEST_RECALL, 0.85, 0.9, 0.95, 1.0])
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(labelsize=9)
    axes.grid(color="#e8e8e8", zorder=0)
    axes.spines[["top", "right"]].set_visible(False)


def _frontier(measurements: list[Measurement]) -> list[Measurement]:
    """The Pareto frontier of recall and latency, fastest first."""
    frontier: list[Measurement] = []
    for measurement in sorted(measurements, key=lambda m: m.mean_us):
        if not frontier or measurement.recall > frontier[-1].recall:
            frontier.append(measurement)
    return frontier
