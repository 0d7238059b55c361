"""The outcomes of each form of query as Markdown. The first contender is the reference."""

from collections.abc import Iterator

import numpy as np

from matching.forms import FORMS
from matching.rounds import Outcome
from report import grid

Outcomes = dict[str, list[Outcome]]  # by form


def times(outcomes: Outcomes) -> str:
    headers = ["Query", "Contender", "Mean µs", "Median µs"]
    headers += ["Mean over the first's", "Median over the first's", "Ratio by round (quartiles)"]
    return grid(headers, _time_rows(outcomes))


def agreement(outcomes: Outcomes, k: int) -> str:
    headers = ["Query", "Contender", "Queries", "No hit", f"Under {k} hits", "Mean hits"]
    headers += ["As many hits as the first", "Overlap", f"Overlap under {k} hits"]
    return grid(headers, _agreement_rows(outcomes, k))


def _time_rows(outcomes: Outcomes) -> Iterator[list[object]]:
    for form, entrants in outcomes.items():
        first = entrants[0]
        for outcome in entrants:
            mean, median = figures = _mean_and_median(outcome)
            ratios = [f"{ratio:.2f}" for ratio in figures / _mean_and_median(first)]
            by_round = np.sum(outcome.rounds, axis=1) / np.sum(first.rounds, axis=1)
            ratios.append(" / ".join(f"{q:.2f}" for q in np.percentile(by_round, [25, 50, 75])))
            row = [FORMS[form], outcome.contender, f"{mean:,.1f}", f"{median:,.1f}"]
            yield row + ([""] * len(ratios) if outcome is first else ratios)


def _mean_and_median(outcome: Outcome) -> np.ndarray:
    """Microseconds over the queries, each of which counts with its median round."""
    latencies = np.median(outcome.rounds, axis=0) / 1000
    return np.array([np.mean(latencies), np.median(latencies)])


def _agreement_rows(outcomes: Outcomes, k: int) -> Iterator[list[object]]:
    for form, entrants in outcomes.items():
        first = entrants[0]
        for outcome in entrants:
            hits = np.array(list(map(len, outcome.answers)))
            counts = [len(hits), np.sum(hits == 0), np.sum(hits < k), f"{hits.mean():.2f}"]
            pairs = list(zip(first.answers, outcome.answers, strict=True))
            as_many = np.mean([len(ours) == len(theirs) for ours, theirs in pairs])
            # A list of under k hits holds every match, so it does not depend on the scoring.
            whole = [pair for pair in pairs if min(map(len, pair)) < k]
            checks = [f"{as_many:.3f}", _overlap(pairs), _overlap(whole)]
            row = [FORMS[form], outcome.contender, *counts]
            yield row + ([""] * len(checks) if outcome is first else checks)


def _overlap(pairs: list[tuple[list[str], list[str]]]) -> str:
    """The hits that both lists have, as a share of the longer lists' hits."""
    shared = sum(len(set(ours) & set(theirs)) for ours, theirs in pairs)
    most = sum(max(map(len, pair)) for pair in pairs)
    return f"{shared / most:.3f}" if most else ""
