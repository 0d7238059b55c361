"""Searches all the shards: which to ask for what and when, and how to merge their results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from math import ceil, inf, sqrt
from operator import attrgetter, neg
from statistics import NormalDist
from typing import TypeVar, cast

import msgspec

from asc_client.query_encoder import QueryEncoder, is_encoding_needed
from asc_client.transport import ALL_SHARDS, Call, Replies, ShardRequest, Snapshot
from asc_contract.answer import Explanation, Result, Stats
from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_K
from asc_contract.options import Options
from asc_contract.query import Query

Value = TypeVar("Value")
# A fan-out takes a merge for each query, k and the number of shards, and yields rounds of requests.
# It does no I/O: each round's results are in the merges by the time that it is asked for the next.
Fanout = Callable[[Sequence["Merge"], int, int], Iterator[list[ShardRequest]]]

# The share of queries that may need a second round, if hits fall evenly on the shards.
SECOND_ROUND_SHARE = 0.03
# Merging more hits than this would hold an event loop up for over 10 ms.
MOST_HITS_IN_THE_LOOP = 10_000


async def search_shards(
    snapshot: Snapshot, encoder: QueryEncoder, queries: list[Query], k: int, fanout: Fanout | None
) -> list[Result]:
    call, topology = snapshot.call, snapshot.topology
    if k > topology.documents:
        k = topology.documents + 1  # a larger k could return no more
    if k > MAX_K and snapshot.is_remote:
        raise InvalidQueryError(f"k is {k}; the limit through daemons is {MAX_K}")
    if (encoder.name or topology.query_model) and is_encoding_needed(
        queries, call.options, topology
    ):
        with call.paused():
            queries = await call.offload(encoder.encode, queries, topology)
    if not queries:
        return []
    if snapshot.is_remote:
        shard = 0 if topology.shards == 1 and not call.allow_partial else None
    else:  # the core chains shards itself, which is quicker at any k than merging here
        shard = ALL_SHARDS if topology.shards == 1 or not fanout else None
    if shard is not None:  # there is nothing to merge here
        request = ShardRequest(shard, range(len(queries)), k, (0.0,) * len(queries))
        return (await snapshot.search(queries, (request,)))[0]  # type: ignore[return-value]

    merges, hits = [Merge(k, call.options) for _ in queries], 0
    for requests in (fanout or _default_fanout(call))(merges, k, topology.shards):
        replies = await snapshot.search(queries, requests)
        if call.is_async:
            hits += sum(len(request.positions) * request.k for request in requests)
        if hits > MOST_HITS_IN_THE_LOOP:
            await call.offload(_add, merges, requests, replies)
        else:
            _add(merges, requests, replies)
    results = (merge.result(topology.generation) for merge in merges)
    return await call.offload(list, results) if hits > MOST_HITS_IN_THE_LOOP else list(results)


def _add(merges: Sequence["Merge"], requests: Sequence[ShardRequest], replies: Replies) -> None:
    for request, results in zip(requests, replies, strict=True):
        for position, result in zip(request.positions, results, strict=True):
            merges[position].add(request.shard, result)


def quota(merges: Sequence["Merge"], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks all shards at once, each for a little over its share of k."""
    share = quota_size(k, shards)
    yield _first_requests(len(merges), share, shards)
    if share < k:
        unsettled: dict[int, list[int]] = {}
        for position, merge in enumerate(merges):
            for shard in merge.shards_with_more(share):
                unsettled.setdefault(shard, []).append(position)
        if unsettled:
            yield [_request(merges, shard, these, k) for shard, these in unsettled.items()]


def chain(merges: Sequence["Merge"], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks one shard after another. Each slice of a batch starts at another, so all stay busy."""
    slices = [range(start, len(merges), shards) for start in range(min(shards, len(merges)))]
    for step in range(shards):
        yield [_request(merges, (these.start + step) % shards, these, k) for these in slices]


def broadcast(merges: Sequence["Merge"], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks all shards at once, each for its own top k."""
    yield _first_requests(len(merges), k, shards)


FANOUTS: dict[str, Fanout] = {"quota": quota, "chain": chain, "broadcast": broadcast}


def checked_fanout(name: object) -> Fanout:
    if str(name) not in FANOUTS:
        raise InvalidQueryError(f"fanout must be one of {', '.join(FANOUTS)}, not {name!r}")
    return FANOUTS[str(name)]


def _default_fanout(call: Call) -> Fanout:
    # Quota's second round would spend a budget twice, or start after a lost shard used up the time.
    return broadcast if call.options.has_budget or call.allow_partial else quota


@lru_cache
def quota_size(k: int, shards: int) -> int:
    """A shard's share of the top k is binomial. One extra hit proves that it has no more."""
    deviations = NormalDist().inv_cdf(1 - SECOND_ROUND_SHARE / shards)
    mean = k / shards
    return min(k, ceil(mean + deviations * sqrt(mean * (1 - 1 / shards))) + 1)


def _first_requests(queries: int, k: int, shards: int) -> list[ShardRequest]:
    positions, thresholds = range(queries), (0.0,) * queries
    return [ShardRequest(shard, positions, k, thresholds) for shard in range(shards)]


def _request(
    merges: Sequence["Merge"], shard: int, positions: Sequence[int], k: int
) -> ShardRequest:
    return ShardRequest(shard, positions, k, [merges[i].threshold for i in positions])


class Merge(msgspec.Struct, gc=False):
    """Unites the shards' results for one query. It sorts only when a threshold or result is due."""

    k: int
    options: Options
    latest: dict[int, Result] = {}  # by shard
    _missing: list[int] = []
    _results: list[Result] = []
    # A negated score, an id, and where the hit is among those of all the results. They sort best
    # first: Python orders strings by code point, which is the order of their UTF-8 bytes.
    _hits: list[tuple[float, str, int]] = []
    _count: int = 0  # of the hits in all the results
    _is_sorted: bool = True

    def add(self, shard: int, result: Result | None) -> None:
        """A shard's second result joins its first, since under mu < 1 it may lack the first's hits.

        No hit that has been added is ever withdrawn, so the threshold is safe to carry.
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
        self._results.append(result)
        self.latest[shard], self._is_sorted = result, False
        self._count += len(result.ids)

    @property
    def threshold(self) -> float:
        """The k-th score so far, or 0 until there are k hits."""
        hits = self._hits
        if not self._is_sorted:
            hits.sort()  # which is quick, as it only has to merge sorted runs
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
        least, results = self.threshold, self._results
        negated, ids, positions = zip(*self._hits, strict=True) if self._hits else ((), (), ())
        missed = inf if self._missing else max(map(_missed_bound, self.latest.values()))
        clusters = segments = documents = 0
        stored: dict[str, list[str]] = {}
        for result in results:
            stats = result.stats
            clusters += stats.clusters_scored
            segments += stats.segments_scored
            documents += stats.documents_scored
        for name in self.options.fields:
            stored[name] = _picked([result.stored[name] for result in results], positions)
        return Result(
            list(ids),
            list(map(neg, negated)),
            missed if missed >= least else 0.0,
            Stats(clusters, segments, documents),
            generation,
            stored,
            self._explanation(positions) if self.options.explain else None,
            tuple(sorted(self._missing)),
        )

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
