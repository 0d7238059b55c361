"""Plots quality against latency for the settings that `Tuner` tried."""

from pathlib import Path

from matplotlib.figure import Figure

from asc_client.evaluation.tuning import Setting, Trial, Tuning


def plot_tuning(tuning: Tuning, path: Path) -> None:
    """The file's suffix chooses its format."""
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    axes = figure.subplots()
    exact, *trials = tuning.trials
    budget = tuning.wanted * exact.quality
    # Cut off the y axis, or settings far outside the budget would flatten the ones that matter.
    lowest = exact.quality * (1 - max(4 * (1 - tuning.wanted), 0.05))
    for family in dict.fromkeys(_family(trial.setting) for trial in trials):
        line = [exact, *(trial for trial in trials if _family(trial.setting) == family)]
        axes.plot(*zip(*map(_point, line), strict=True), marker="o", markersize=4, label=family)
    for trial in trials:
        if trial.setting.eta == 1 and lowest < trial.quality < 0.999 * exact.quality:
            axes.annotate(
                f"μ {trial.setting.mu:g}",
                _point(trial),
                (6, -9),
                textcoords="offset points",
                size=8,
            )
    axes.axhline(budget, color="grey", linestyle="--", label="budget")
    axes.plot(*_point(exact), "ks", label="exact")
    for trial in trials:
        if trial.setting == tuning.choice:
            mu, eta = trial.setting
            axes.plot(*_point(trial), "k*", markersize=13, label=f"chosen: μ {mu:g}, η {eta:g}")
    highest = max(trial.quality for trial in tuning.trials)
    axes.set_ylim(lowest, highest + 0.05 * (highest - lowest))
    axes.set_xlabel("Mean latency (ms)")
    axes.set_ylabel(tuning.quality_name, parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=130)


def _point(trial: Trial) -> tuple[float, float]:
    return trial.seconds * 1e3, trial.quality


def _family(setting: Setting) -> str:
    return {1.0: "η = 1", setting.mu: "η = μ"}.get(setting.eta, "η halfway")
