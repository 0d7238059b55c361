"""Scores rankings against relevance judgments, with ir_measures."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ir_measures

from asc_contract.errors import EvaluationError

Rankings = Mapping[str, Sequence[str]]  # document ids by query, best first
Search = Callable[[str, int], list[str]]  # the top so many ids for the query with this id

FULL_DEPTH = 1000  # for a measure without a cutoff


class Judge:
    def __init__(
        self, qrels: Mapping[str, dict[str, int]], measures: Sequence[str], keep_self: bool = False
    ) -> None:
        self._qrels, self._keep_self = qrels, keep_self
        self._measures = {name: _parse(name) for name in measures}
        self.retrieved_self: set[str] = set()  # the queries that were taken out of their own list

    def depth(self, k: int | None) -> int:
        """How many hits to ask for. A list shorter than a measure reads would understate it."""
        cutoffs = {name: measure.params.get("cutoff") for name, measure in self._measures.items()}
        for name, cutoff in cutoffs.items():
            if k and cutoff and cutoff > k:
                raise EvaluationError(f"{name} reads {cutoff} hits, but k is {k}")
        return k or max(cutoff or FULL_DEPTH for cutoff in cutoffs.values())

    def rankings(self, query_ids: Iterable[str], k: int, search: Search) -> dict[str, list[str]]:
        """Each query's top k. As in BEIR, one that is itself a document does not retrieve itself.

        Where the judgments call that document relevant, the two ids merely coincide.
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
        """Means, but for the measures that count."""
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
    """One query's judgments and run, in a form that none of the evaluators misreads.

    They re-sort tied scores, one misparses ids that are not numbers, and one crashes on a grade
    below -1, which means no more than -1 does.
    """
    numbers = {id_: str(number) for number, id_ in enumerate(dict.fromkeys([*ids, *grades]))}
    judged = {numbers[id_]: max(grade, -1) for id_, grade in grades.items()}
    return judged, {numbers[id_]: float(len(ids) - place) for place, id_ in enumerate(ids)}


def split_names(names: str) -> list[str]:
    """At white space and commas, but not within a measure's parameters."""
    return re.findall(r"(?:\([^)]*\)|[^\s,])+", names)


def _parse(name: str) -> Any:
    """People type ndcg@10 and mrr@10, and ir_measures knows nDCG@10 and MRR@10."""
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
