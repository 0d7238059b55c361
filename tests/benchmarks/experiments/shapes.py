"""The paper's shape against ours, random against similar segments, and what η adds."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from chart import PALETTE
from experiments.lab import KS, MUS, PAPER_SHAPE, Lab, Outcome, Way
from report import grid

LAYOUTS = {
    "default, similar": {},
    "default, random": {"segmentation": "random"},
    "paper's, similar": PAPER_SHAPE,
    "paper's, random": PAPER_SHAPE | {"segmentation": "random"},
}
PLOTTED = ("default, similar", "paper's, random")
# With η = μ, ASC prunes by Anytime-μ's rule at its own speed, which isolates the effect of η.
FAMILIES = {
    "asc, η = 1": lambda mu: {"mu": mu},
    "asc, η = μ": lambda mu: {"mu": mu, "eta": mu},
    "anytime": lambda mu: {"algorithm": "anytime", "mu": mu},
}
TIME_SHARES = (0.9, 0.75, 0.5)


def run(lab: Lab) -> Iterator[str]:
    searches = {
        "asc": {},
        "asc, μ 0.9": {"mu": 0.9},
        "asc, μ 0.5": {"mu": 0.5},
        "anytime": {"algorithm": "anytime"},
    }
    labels = [(layout, name) for layout in LAYOUTS for name in searches]
    for k in KS:
        outcomes = lab.measure([Way(searches[name], LAYOUTS[layout]) for layout, name in labels], k)
        yield f"## Layouts, k={k}"
        yield lab.table(["Shape, segments", "Method"], zip(labels, outcomes, strict=True))
    yield from _trade_offs(lab, k=KS[0])


def _trade_offs(lab: Lab, k: int) -> Iterator[str]:
    figure, rows, mus = Figure(figsize=(9, 3.6), layout="constrained"), [], (1, *MUS)
    for layout, axes in zip(PLOTTED, figure.subplots(1, 2, sharey=True), strict=True):
        ways = [Way(family(mu), LAYOUTS[layout]) for family in FAMILIES.values() for mu in mus]
        outcomes = lab.measure(ways, k)
        for i, (name, colour) in enumerate(zip(FAMILIES, PALETTE, strict=False)):
            line = outcomes[i * len(mus) : (i + 1) * len(mus)]
            points = [o.mean for o in line], [o.overlap for o in line]
            axes.plot(*points, "o-", markersize=4, color=colour, label=name)
            at = (_overlap_at(line, share * outcomes[0].mean) for share in TIME_SHARES)
            rows.append([layout, f"{outcomes[0].mean:,.0f}", name, *at])
        axes.set(xscale="log", title=f"Shape and segments: {layout}", ylim=(0.3, 1.02))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(color="#e8e8e8")
    figure.supxlabel(f"Mean latency, µs, as μ falls from 1 to {MUS[-1]}", fontsize=10)
    figure.supylabel(f"Overlap with the exact top {k}", fontsize=10)
    axes.legend()
    figure.savefig(lab.out / "shapes.png", dpi=130)
    yield f"## Overlap at equal latency, as a share of exact ASC's on that layout, k={k}"
    yield grid(["Shape, segments", "Exact µs", "Method", *(f"{s:.0%}" for s in TIME_SHARES)], rows)


def _overlap_at(line: list[Outcome], microseconds: float) -> str:
    """Interpolated between settings."""
    line = sorted(line, key=lambda outcome: outcome.mean)
    if microseconds < line[0].mean:
        return "never so fast"
    overlaps = np.maximum.accumulate([outcome.overlap for outcome in line])
    return f"{np.interp(microseconds, [outcome.mean for outcome in line], overlaps):.3f}"
