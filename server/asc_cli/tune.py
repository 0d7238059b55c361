from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_cli import shared
from asc_cli.output import columns, printable
from asc_cli.query_file import QueryFile, query_file_options
from asc_cli.target import Target, target_options

if TYPE_CHECKING:
    from asc_client.evaluation.tuning import Trial, Tuning

DEFAULT_OVERLAP = 0.95
DEFAULT_LOSS = 0.01
DEFAULT_MEASURE = "nDCG@10"
PLOT_FORMATS = (".png", ".svg", ".pdf")


@click.command()
@click.argument("target")
@query_file_options(required=True)
@click.option(
    "--overlap",
    type=click.FloatRange(0, 1, min_open=True),
    help=f"The budget: the mean share of the exact top k to keep.  [default: {DEFAULT_OVERLAP}]",
)
@click.option("--qrels", type=shared.SOURCE, help="Judgments, for a budget of --loss instead.")
@click.option(
    "--loss",
    type=click.FloatRange(0, 1, max_open=True),
    help=f"The share of the exact search's --measure that may be lost.  [default: {DEFAULT_LOSS}]",
)
@click.option(
    "-m",
    "--measure",
    "measures",
    multiple=True,
    help=f"An ir_measures name.  [default: {DEFAULT_MEASURE}]",
)
@click.option("-k", type=click.IntRange(1), help="Hits per query.  [default: 10, or -m's cutoff]")
@click.option("--algorithm", type=click.Choice(["asc", "anytime"]), default="asc")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    default="asc-tune.png",
    show_default=True,
    help="The file for the chart of quality against latency.",
)
@shared.boost_option
@shared.keep_self_option
@target_options
def tune(
    target: Target,
    query_file: QueryFile,
    overlap: float | None,
    qrels: Path | None,
    loss: float | None,
    measures: tuple[str, ...],
    k: int | None,
    algorithm: str,
    plot: Path,
    boosts: dict[str, float],
    keep_self: bool,
) -> None:
    """Find the fastest --mu and --eta for TARGET that keep enough of the exact quality.

    Half of the queries choose a setting, and the other half must confirm it.
    """
    from asc_client.evaluation.tuning import Judged, Tuner
    from asc_core.progress import progress_bar
    from asc_core.reading.qrels import read_qrels

    with shared.needing("ir_measures matplotlib"):
        from asc_client.evaluation.measures import Judge, split_names
        from asc_client.evaluation.plot import plot_tuning

    if qrels and overlap is not None:
        raise click.UsageError("give one budget: --overlap, or --qrels with --loss")
    if not qrels and (loss is not None or measures or keep_self):
        raise click.UsageError("--loss, --measure and --keep-self need --qrels")
    measure, *others = split_names(" ".join(measures)) or [DEFAULT_MEASURE]
    if others:
        raise click.UsageError("a budget is of one --measure")
    if plot.suffix.lower() not in PLOT_FORMATS or not plot.parent.is_dir():
        raise click.UsageError(
            f"--plot must be a {' or '.join(PLOT_FORMATS)} in a folder that exists"
        )
    with target.open() as client:
        queries = query_file.read(client.topology.kind)
        if qrels:
            judgments = read_qrels(qrels, query_file.encoding)
            judge = Judge(judgments, [measure], keep_self)
            queries, k = shared.judged(queries, judgments), judge.depth(k)
            quality, wanted = Judged(judge, measure), 1 - (DEFAULT_LOSS if loss is None else loss)
        else:
            quality, wanted = None, DEFAULT_OVERLAP if overlap is None else overlap
        query_file.check(client, queries, boosts)
        tuner = Tuner(client, queries, quality, k or 10, algorithm, boosts)
        with progress_bar("tuning", True, total=tuner.searches, unit=" searches", delay=1) as bar:
            tuning = tuner.tune(wanted, bar.update)
    click.echo(_report(tuning, tuner.k, algorithm))
    plot_tuning(tuning, plot)
    click.echo(f"Drew the trade-off in {printable(str(plot))}.", err=True)


def _report(tuning: "Tuning", k: int, algorithm: str) -> str:
    exact, *trials = tuning.trials
    frontier = [exact]
    for trial in sorted(trials, key=lambda trial: (-trial.quality, trial.seconds)):
        if trial.seconds < frontier[-1].seconds:
            frontier.append(trial)
    return "\n\n".join(
        [
            f"Quality is {printable(tuning.quality_name)}, at k={k}. The budget keeps "
            f"{tuning.wanted * 100:g}% of it.",
            f"The settings that no other beats, on {tuning.queries[0]:,} queries:",
            _format_trials(frontier),
            f"On the {tuning.queries[1]:,} queries kept out of that search:",
            _format_trials(tuning.held_out),
            _verdict(tuning, algorithm),
        ]
    )


def _format_trials(trials: list["Trial"]) -> str:
    rows = [("mu", "eta", "quality", "kept", "overlap", "latency", "speed-up")]
    for trial in trials:
        mu, eta = trial.setting
        quality = f"{trial.quality:.4f}", f"{trial.kept:.1%} ± {trial.error:.1%}"
        time = f"{trial.seconds * 1e3:.3f} ms", f"{trial.speed_up:.2f}x"
        rows.append((f"{mu:g}", f"{eta:g}", *quality, f"{trial.overlap:.1%}", *time))
    return columns(rows)


def _verdict(tuning: "Tuning", algorithm: str) -> str:
    from asc_client.evaluation.tuning import EXACT, MIN_SPEED_UP

    best = tuning.held_out[-1]
    if tuning.choice != EXACT:
        mu, eta = tuning.choice
        flags = f"--eta {eta:g}" if algorithm == "asc" else f"--algorithm {algorithm}"
        advice = (
            f"Use --mu {mu:g} {flags}: {best.speed_up:.2f} times as fast as exact {algorithm}, "
            f"with {best.kept:.1%} of its quality and {best.overlap:.1%} of its hits."
        )
        return advice if algorithm == "asc" else f"{advice} Exact asc may well be faster still."
    if not tuning.is_within_budget:
        return (
            "Not confirmed: the best setting broke the budget on the queries kept out. Keep the "
            "exact search, or tune on more queries."
        )
    if best.setting != EXACT:
        return (
            "Approximation buys nothing here: the best setting's gain did not hold on the queries "
            "kept out. Keep the exact search."
        )
    return (
        "Approximation buys nothing here: no setting that is safely within the budget is "
        f"{MIN_SPEED_UP:g} times as fast. Keep the exact search."
    )
