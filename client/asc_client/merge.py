"""Unites the shards' results for one query."""

from collections.abc import Iterable, Sequence
from itertools import count
from math import inf
from operator import attrgetter, neg
from typing import TypeVar, cast

import msgspec

from asc_contract.answer import Explanation, Result, Stats
from asc_contract.facets import Facet, summed
from asc_contract.options import Options

Value = TypeVar("Value")


class Merge(msgspec.Struct, gc=False):
    """It sorts only when a threshold or the result is due."""

    k: int  # with the offset
    options: Options
    listed: int | None = None  # the most values of a facet that each shard was asked for
    latest: dict[int, Result] = {}  # by shard
    _missing: list[int] = []
    _results: list[Result] = []
    # A negated score, an id, and where the hit is among those of all the results. They sort best
    # first: Python orders strings by code point, which is the order of their UTF-8 bytes.
    _hits: list[tuple[float, str, int]] = []
    _count: int = 0  # of the hits in all the results
    _groups: list[bytes] = []  # of the same hits, if they are collapsed
    _is_sorted: bool = True

    def add(self, shard: int, result: Result | None) -> None:
        """A shard's second result joins its first, since under mu < 1 it may lack the first's hits.

        A hit is only ever displaced by a better one, so the threshold is safe to carry.
        """
        if result is None:
            self._missing.append(shard)
            return
        hits: Iterable[tuple[float, str, int]]
        hits = zip(map(neg, result.scores), result.ids, count(self._count))
        if shard in self.latest:
            known = set(self.latest[shard].ids)
            hits = [hit for hit in hits if hit[1] not in known]
        self._hits += hits
        self._groups += result.groups or ()
        self._results.append(result)
        self.latest[shard], self._is_sorted = result, False
        self._count += len(result.ids)

    @property
    def threshold(self) -> float:
        """The k-th score so far, or 0 until there are k hits."""
        hits = self._hits
        if not self._is_sorted:
            hits.sort()  # which is quick, as it only has to merge sorted runs
            if self._groups:
                hits[:] = self._best_of_groups()
            del hits[self.k :]
            self._is_sorted = True
        return -hits[-1][0] if len(hits) == self.k else 0.0

    def shards_with_more(self, asked_for: int) -> list[int]:
        """The shards that filled their lists, and whose last hits still make the merged one."""
        least, shards = self.threshold, []
        for shard, result in self.latest.items():
            if len(result.scores) == asked_for and result.scores[-1] >= least:
                shards.append(shard)
        return shards

    def result(self, generation: int) -> Result:
        """It lacks any facet whose leading values the shards' lists leave in doubt."""
        least, results = self.threshold, self._results
        options, shards = self.options, self.latest.values()
        page = self._hits[options.offset :] if options.offset else self._hits
        negated, ids, positions = zip(*page, strict=True) if page else ((), (), ())
        missed = inf if self._missing else max(map(_missed_bound, shards), default=0)
        clusters = segments = documents = 0
        stored: dict[str, list[str]] = {}
        for result in results:
            stats = result.stats
            clusters += stats.clusters_scored
            segments += stats.segments_scored
            documents += stats.documents_scored
        for name in options.fields:
            stored[name] = _picked([result.stored[name] for result in results], positions)
        facets: dict[str, Facet] = {}
        for name in options.facets:
            by_shard = [each.facets[name] for each in shards]
            if (facet := summed(name, by_shard, options.facet_size, self.listed)) is not None:
                facets[name] = facet
        snippets = None
        if options.highlight:
            snippets = _picked([result.snippets or [] for result in results], positions)
        return Result(
            list(ids),
            list(map(neg, negated)),
            missed if missed >= least else 0.0,
            Stats(clusters, segments, documents),
            generation,
            stored,
            self._explanation(positions) if options.explain else None,
            tuple(sorted(self._missing)),
            sum(each.count or 0 for each in shards) if options.count else None,
            facets,
            snippets,
            None if options.collapse is None else _picked([self._groups], positions),
        )

    def _best_of_groups(self) -> Iterable[tuple[float, str, int]]:
        best: dict[bytes | str, tuple[float, str, int]] = {}
        for hit in self._hits:
            best.setdefault(self._groups[hit[2]] or hit[1], hit)  # a lone hit goes by its id
        return best.values()

    def _explanation(self, positions: Sequence[int]) -> Explanation:
        each = [cast(Explanation, result.explanation) for result in self._results]
        terms, fields = (each[0].terms, each[0].fields) if each else ([], [])
        unmatched = set(terms).intersection(*(explanation.unmatched for explanation in each))
        shares = _picked([explanation.shares for explanation in each], positions)
        return Explanation(terms, [term for term in terms if term in unmatched], shares, fields)


_missed_bound = attrgetter("missed_bound")


def _picked(lists: list[list[Value]], positions: Sequence[int]) -> list[Value]:
    """The values at these positions of the lists, laid end to end."""
    joined: list[Value] = []
    for values in lists:
        joined += values
    return list(map(joined.__getitem__, positions))
