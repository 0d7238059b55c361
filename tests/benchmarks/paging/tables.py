"""The outcomes of `pages.py` as Markdown. In every list of rows, the plain search is first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matching.rounds import Outcome
from paging.answers import Answer
from paging.cases import PLAIN, Case
from report import grid


class Row(NamedTuple):
    case: Case
    ours: Outcome
    theirs: list[Outcome]  # of each call of Tantivy's that stands for the case


def against_tantivy(rows: list[Row]) -> str:
    headers = ["Option", "ASC µs", "Median", "Over plain", "Adds µs", "Tantivy's call", "µs"]
    headers += ["Median", "Adds µs", "Tantivy over ASC", "Same, of what is added"]
    return grid(headers, _time_rows(rows))


def agreement(rows: list[Row]) -> str:
    return grid(["Option", "Compared", "ASC", "Tantivy", "Agreement"], _agreement_rows(rows))


def by_interface(cases: list[Case], outcomes: dict[str, list[Outcome]], queries: int) -> str:
    """`outcomes` has one for each case, by the title of the interface."""
    columns = []
    for column in outcomes.values():
        means = [_latencies(outcome).sum() / queries for outcome in column]
        columns.append([f"{mean:,.0f} ({mean / means[0]:.2f})" for mean in means])
    rows = zip([case.title for case in cases], *columns, strict=True)
    return grid(["µs a query (over plain)", *outcomes], rows)


def _latencies(outcome: Outcome) -> np.ndarray:
    """Each call's microseconds, in its median round."""
    return np.median(outcome.rounds, axis=0) / 1000


def _time_rows(rows: list[Row]) -> Iterator[list[object]]:
    our_plain, their_plain = _latencies(rows[0].ours).mean(), _latencies(rows[0].theirs[0]).mean()
    for case, outcome, peers in rows:
        ours, is_plain = _latencies(outcome), case.kind == PLAIN
        we_add = ours.mean() - our_plain
        left = [case.title, *_mean_and_median(ours)]
        left += ["", ""] if is_plain else [f"{ours.mean() / our_plain:.2f}", f"{we_add:,.1f}"]
        if not peers:
            yield left + [""] * 6
        for peer in peers:
            theirs = _latencies(peer)
            # A call that ranks nothing is all addition.
            they_add = theirs.mean() - (0 if peer.answers[0].ids is None else their_plain)
            right = [peer.contender, *_mean_and_median(theirs)]
            right += ["" if is_plain else f"{they_add:,.1f}", f"{theirs.mean() / ours.mean():.2f}"]
            yield [*left, *right, f"{they_add / we_add:.2f}" if we_add > 0 else ""]


def _mean_and_median(latencies: np.ndarray) -> list[str]:
    return [f"{np.mean(latencies):,.1f}", f"{np.median(latencies):,.1f}"]


def _agreement_rows(rows: list[Row]) -> Iterator[list[object]]:
    checks = {PLAIN: _hits, "count": _counts, "facet": _facets, "highlight": _snippets}
    for case, ours, peers in rows:
        if peers:
            for compared, *means, remark in checks[case.kind](ours.answers, peers[0].answers):
                yield [case.title, compared, *(f"{mean:,.1f}" for mean in means), remark]


Check = Iterator[tuple[str, float, float, str]]  # what is compared, each engine's mean, a remark


def _hits(*answers: list[Answer]) -> Check:
    ours, theirs = ([dict.fromkeys(answer.ids, 1) for answer in each] for each in answers)
    yield "hits a query", _mean_total(ours), _mean_total(theirs), _shared(ours, theirs)


def _counts(*answers: list[Answer]) -> Check:
    ours, theirs = (np.array([answer.count for answer in each]) for each in answers)
    close = np.mean(abs(ours - theirs) <= 0.01 * ours)
    remark = f"{np.mean(ours == theirs):.1%} of queries equal, {close:.1%} within 1%"
    yield "matches a query", ours.mean(), theirs.mean(), remark


def _facets(*answers: list[Answer]) -> Check:
    ours, theirs = ([answer.facet for answer in each] for each in answers)
    equal = np.mean([one == other for one, other in zip(ours, theirs, strict=True)])
    sizes = (np.mean(list(map(len, each))) for each in (ours, theirs))
    yield "values a query", *sizes, f"{equal:.1%} of queries equal in every count"
    yield "sum of their counts", _mean_total(ours), _mean_total(theirs), _shared(ours, theirs)


def _snippets(*answers: list[Answer]) -> Check:
    made = [[snippet for answer in each for snippet in answer.snippets] for each in answers]
    yield "snippets a query", *(len(each) / len(answers[0]) for each in made), ""
    ours, theirs = (np.mean(each or [(0, 0)], axis=0) for each in made)
    yield "characters a snippet", ours[0], theirs[0], ""
    yield "matches a snippet", ours[1], theirs[1], ""


def _mean_total(tallies: list[dict[str, int]]) -> float:
    return np.mean([sum(tally.values()) for tally in tallies])


def _shared(ours: list[dict[str, int]], theirs: list[dict[str, int]]) -> str:
    """What both have, as a share of the larger total."""
    pairs = zip(ours, theirs, strict=True)
    both = [{key: min(n, other.get(key, 0)) for key, n in one.items()} for one, other in pairs]
    return f"{_mean_total(both) / (max(_mean_total(ours), _mean_total(theirs)) or 1):.1%} shared"
