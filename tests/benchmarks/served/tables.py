"""The served benchmark's results as Markdown."""

from collections.abc import Iterator
from dataclasses import asdict
from statistics import median

import numpy as np

from report import grid
from served.cases import BASELINE, CURRENT, ECHO, GATEWAYS, Case
from served.load import Load
from served.trials import Trial

Outcomes = dict[Case, list[Trial]]


def ratios(outcomes: Outcomes) -> str:
    rows = []
    for case, trials in outcomes.items():
        by_key = {(trial.contender, trial.load): trial for trial in trials}
        cells = []
        for release in (CURRENT, BASELINE, *GATEWAYS, ECHO):
            is_load = isinstance(case.against, Load)
            key = (release, case.against) if is_load else (case.against, case.load)
            pair = by_key.get((release, case.load)), by_key.get(key)
            cells.append(_ratio(*reversed(pair)) if case.is_cost else _ratio(*pair))
        gain = _ratio(by_key.get((CURRENT, case.load)), by_key.get((BASELINE, case.load)))
        rows.append([case.name, case.title, "time" if case.is_cost else "rate", *cells, gain])
    headers = ["Case", "Ratio", "Of", "ASC", "Baseline", "Gateway", "Gateway over daemons"]
    headers += ["Echo", "ASC's rate over the baseline's"]
    return _without_empty_columns(headers, rows)


def figures(outcomes: Outcomes) -> str:
    headers = ["Case", "Contender", "Queries/s", "µs a query", "Call p50 µs", "p99"]
    headers += ["Client CPU µs", "Server CPU µs", "Overlap", "Segments scored"]
    rows = [list(_row(case, trial)) for case, trials in outcomes.items() for trial in trials]
    return _without_empty_columns(headers, rows)


def _row(case: Case, trial: Trial) -> Iterator[str]:
    turns, usual = trial.turns, asdict(case.load)
    changes = (f"{k}={v}" for k, v in asdict(trial.load).items() if v != usual[k])
    rate, queries = median(turn.rate for turn in turns), sum(turn.queries for turn in turns)
    latencies = np.concatenate([turn.latencies for turn in turns])
    yield case.name
    yield " ".join([trial.contender, *changes])
    yield f"{rate:,.0f}"
    yield _microseconds(1 / rate)
    yield from map(_microseconds, np.percentile(latencies, [50, 99]))
    yield _microseconds(sum(turn.client_cpu_seconds for turn in turns) / queries)
    yield _microseconds(sum(turn.server_cpu_seconds for turn in turns) / queries)
    yield "" if trial.contender == ECHO else f"{trial.overlap:.3f}"
    yield "" if trial.segments_scored is None else f"{trial.segments_scored:,.0f}"


def _ratio(top: Trial | None, bottom: Trial | None) -> str:
    """The median and range of the rounds' own ratios of rates, in which the drift cancels."""
    if not top or not bottom or top is bottom:
        return ""
    each = [a.rate / b.rate for a, b in zip(top.turns, bottom.turns, strict=True)]
    return f"{median(each):.2f}x ({min(each):.2f} to {max(each):.2f})"


def _microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f}" if seconds else ""


def _without_empty_columns(headers: list[str], rows: list[list[str]]) -> str:
    columns = [column for column in zip(headers, *rows, strict=True) if any(column[1:])]
    headers, *rows = zip(*columns, strict=True)
    return grid(headers, rows)
