"""Scores rankings against relevance judgments, with ir_measures."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ir_measures

from asc_contract.errors import EvaluationError

Rankings = Mapping[str, Sequence[str]]  # document ids by query, best first
Search = Callable[[str, int], list[str]]  # (query id, k) -> the ids of the top k

FULL_DEPTH = 1000  # for a measure without a cutoff


class Judge:
    def __init__(
        self, qrels: Mapping[str, dict[str, int]], measures: Sequence[str], keep_self: bool = False
    ) -> None:
        self._qrels, self._keep_self = qrels, keep_self
        self._measures = {name: _parse(name) for name in measures}
        self.retrieved_self: set[str] = set()  # queries whose own id was dropped from their hits

    def depth(self, k: int | None) -> int:
        """How many hits to ask for. Fewer than a measure's cutoff would understate the measure."""
        cutoffs = {name: measure.params.get("cutoff") for name, measure in self._measures.items()}
        for name, cutoff in cutoffs.items():
            if k and cutoff and cutoff > k:
                raise EvaluationError(f"{name} reads {cutoff} hits, but k is {k}")
        return k or max(cutoff or FULL_DEPTH for cutoff in cutoffs.values())

    def rankings(self, query_ids: Iterable[str], k: int, search: Search) -> dict[str, list[str]]:
        """Each query's top k. As in BEIR, the document with the query's own id is dropped.

        It is kept if it is judged relevant, because the two ids then merely coincide.
        """
        rankings = {}
        for query in query_ids:
            ids = search(query, k)
            if query in ids and not self._keep_self and self._qrels[query].get(query, 0) <= 0:
                self.retrieved_self.add(query)
                ids = [id_ for id_ in search(query, k + 1) if id_ != query][:k]
            rankings[query] = ids
        return rankings

    def by_query(self, rankings: Rankings) -> dict[str, dict[str, float]]:
        """Each measure's value for each of these queries."""
        queries = {str(number): query for number, query in enumerate(rankings, 1)}
        qrels, run = {}, {}
        for number, query in queries.items():
            qrels[number], run[number] = _for_evaluators(self._qrels[query], rankings[query])
        values: dict[Any, dict[str, float]] = {measure: {} for measure in self._measures.values()}
        try:
            for metric in ir_measures.iter_calc(list(values), qrels, run):
                values[metric.measure][queries[metric.query_id]] = metric.value
        except Exception as error:  # each of its evaluators fails in its own way
            names = ", ".join(self._measures)
            raise EvaluationError(f"ir_measures could not compute {names}: {error!r}") from error
        return {name: values[measure] for name, measure in self._measures.items()}

    def overall(self, by_query: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
        """Aggregates over queries: the mean, or the sum for measures that are counts."""
        totals = {}
        for name, values in by_query.items():
            aggregator = self._measures[name].aggregator()
            for value in values.values():
                aggregator.add(value)
            totals[name] = aggregator.result()
        return totals


def _for_evaluators(
    grades: Mapping[str, int], ids: Sequence[str]
) -> tuple[dict[str, int], dict[str, float]]:
    """One query's judgments and run, in a form that none of ir_measures' backends misreads.

    The backends re-sort tied scores, one misparses non-numeric ids, and one crashes on grades below
    -1, which mean the same as -1.
    """
    numbers = {id_: str(number) for number, id_ in enumerate(dict.fromkeys([*ids, *grades]))}
    judged = {numbers[id_]: max(grade, -1) for id_, grade in grades.items()}
    return judged, {numbers[id_]: float(len(ids) - rank) for rank, id_ in enumerate(ids)}


def split_names(names: str) -> list[str]:
    """Splits at white space and commas, except inside a measure's parentheses."""
    return re.findall(r"(?:\([^)]*\)|[^\s,])+", names)


def _parse(name: str) -> Any:
    """Ignores case, because people type ndcg@10 where ir_measures knows only nDCG@10."""
    known = {spelling.lower(): spelling for spelling in ir_measures.measures.registry}
    stem = name.partition("@")[0].partition("(")[0]
    try:
        measure = ir_measures.parse_measure(known.get(stem.lower(), stem) + name[len(stem) :])
        if measure.params.get("cutoff", 1) < 1:
            raise ValueError("its cutoff must be 1 or more")
        ir_measures.evaluator([measure], {"query": {"document": 1}})
    except (AssertionError, KeyError, NameError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        if "cutoff" in cause and "@" not in name:
            cause = f"it needs a cutoff, as in {name}@10"
        raise EvaluationError(f"cannot compute the measure {name!r}: {cause}") from error
    return measure
