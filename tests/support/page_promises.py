"""Checks one result's collapsing, count, facets and offset against its query's full ranking."""

import json
import pickle
from functools import cache

from support.page_scan import listed
from support.scan import hits, ranked

BUDGET_NAMES = {"time_budget", "cluster_budget", "postings_budget"}
NOT_STORED = {"sparse": None}  # a vector that is a search field


class Truth:
    """What one query must return, given its full ranking as (id, score) pairs."""

    def __init__(self, scan, ranking):
        self.scan, self.ranking, self.scores = scan, ranking, dict(ranking)
        self.collapsed = cache(lambda field: scan.collapsed(ranking, field))
        self.facet = cache(lambda field: scan.facet(self.scores, field))

    def page(self, k, options):
        return self.collapsed(options.get("collapse"))[options.get("offset", 0) :][:k]

    def check(self, result, k, options):
        if options.keys() & {"mu", *BUDGET_NAMES} or result.missing_shards:
            self._check_approximate(result, k, options)
        else:
            assert hits(result) == self.page(k, options)
            assert result.exact and result.missed_bound == 0
        self._check_totals(result, options)
        self._check_fields(result, options.get("fields", ()))

    def _check_totals(self, result, options):
        assert result.count == (len(self.ranking) if options.get("count") else None)
        assert list(result.facets) == list(options.get("facets", ()))
        for field, facet in result.facets.items():
            expected = self.facet(field)[: options.get("facet_size")]
            assert listed(facet) == expected, field
            assert all(facet[value] == count for (_, value), count in expected[:5])

    def _check_approximate(self, result, k, options):
        field, page = options.get("collapse"), self.page(k, options)
        assert hits(result) == ranked({id_: self.scores.get(id_) for id_ in result.ids})
        shown = {self.scan.group(id_, field): score for id_, score in hits(result)}
        assert len(shown) == len(result) <= len(page)
        if not options.keys() & BUDGET_NAMES:
            assert len(result) == len(page)
            for score, (_, best) in zip(result.scores, page, strict=True):
                assert options.get("mu", 1) * best <= score <= best
        if result.exact:
            assert hits(result) == page
        # A better hit of a group counts as missed. Up to `offset` groups are on the earlier pages.
        bound = max([result.missed_bound, *(result.scores[-1:] if len(result) == k else ())])
        missed = [
            id_
            for id_, score in self.collapsed(field)
            if score > bound and score > shown.get(self.scan.group(id_, field), 0)
        ]
        assert len(missed) <= options.get("offset", 0)

    def _check_fields(self, result, fields):
        for hit in result if fields else ():
            document = self.scan.documents[hit.id]
            assert hit.text == (document.get("text", "") if "text" in fields else None)
            if "metadata" in fields:
                assert hit.metadata | NOT_STORED == document["metadata"] | NOT_STORED


def check_copies(result):
    """A pickle and the JSON both say what the result says."""
    assert pickle.loads(pickle.dumps(result)) == result
    answer = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert answer == result.to_dict()
    assert [(hit["id"], hit["score"]) for hit in answer["hits"]] == hits(result)
    assert (answer.get("count"), answer["exact"]) == (result.count, result.exact)
    for field, facet in result.facets.items():
        rows = [{"value": value, "count": count} for value, count in facet.items()]
        assert json.dumps(answer["facets"][field]) == json.dumps(rows)
