"""Searches all the shards: which to ask for what and when, and how to merge their results."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import ceil, inf, sqrt
from operator import neg
from statistics import NormalDist
from typing import cast

from asc_client.query_encoder import QueryEncoder
from asc_client.transport import ALL_SHARDS, Call, Replies, ShardRequest, Snapshot
from asc_contract.answer import Explanation, Result, Stats
from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_K
from asc_contract.options import Options
from asc_contract.query import Query

# A fan-out takes a merge for each query, k and the number of shards, and yields rounds of requests.
# It does no I/O: each round's results are in the merges by the time that it is asked for the next.
Fanout = Callable[[Sequence["Merge"], int, int], Iterator[list[ShardRequest]]]

# The share of queries that may need a second round, if hits fall evenly on the shards.
SECOND_ROUND_SHARE = 0.03
LARGE_K = 100
# Merging more hits than this would hold an event loop up for over 10 ms.
MOST_HITS_IN_THE_LOOP = 10_000


async def search_shards(
    snapshot: Snapshot, encoder: QueryEncoder, queries: list[Query], k: int, fanout: Fanout | None
) -> list[Result]:
    call, topology, count = snapshot.call, snapshot.topology, len(queries)
    if k > topology.documents:
        k = topology.documents + 1  # a larger k could return no more
    if k > MAX_K and snapshot.is_remote:
        raise InvalidQueryError(f"k is {k}; the limit through daemons is {MAX_K}")
    if (encoder.name or topology.query_model) and any(q.vector is None for q in queries):
        with call.paused():
            queries = await call.offload(encoder.encode, queries, topology)
    if not count:
        return []
    if snapshot.is_remote:
        shard = 0 if topology.shards == 1 and not call.allow_partial else None
    else:  # the core chains shards itself, which scores the fewest documents unless k is large
        shard = ALL_SHARDS if topology.shards == 1 or (k < LARGE_K and not fanout) else None
    if shard is not None:  # there is nothing to merge here
        request = ShardRequest(shard, range(count), k, (0.0,) * count)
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
    yield [_request(merges, shard, range(len(merges)), share) for shard in range(shards)]
    if share < k:
        unsettled = (
            [i for i, merge in enumerate(merges) if merge.may_lack_hits_of(shard, share)]
            for shard in range(shards)
        )
        if again := [_request(merges, n, these, k) for n, these in enumerate(unsettled) if these]:
            yield again


def chain(merges: Sequence["Merge"], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks one shard after another. Each slice of a batch starts at another, so all stay busy."""
    slices = [range(start, len(merges), shards) for start in range(min(shards, len(merges)))]
    for step in range(shards):
        yield [_request(merges, (these.start + step) % shards, these, k) for these in slices]


def broadcast(merges: Sequence["Merge"], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks all shards at once, each for its own top k."""
    yield [_request(merges, shard, range(len(merges)), k) for shard in range(shards)]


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


def _request(
    merges: Sequence["Merge"], shard: int, positions: Sequence[int], k: int
) -> ShardRequest:
    return ShardRequest(shard, positions, k, [merges[i].threshold for i in positions])


class Merge:
    """Unites the shards' results for one query."""

    def __init__(self, k: int, options: Options) -> None:
        self.k, self._options = k, options
        self.threshold = 0.0  # the k-th score so far, or 0 until there are k hits
        self.latest: dict[int, Result] = {}  # by shard
        self._missing: list[int] = []
        self._results: list[Result] = []
        self._hits: list[tuple[float, str]] = []  # negated scores, so that they sort best first
        self._top_scores: list[float] = []

    def add(self, shard: int, result: Result | None) -> None:
        """A shard's second result joins its first, since under mu < 1 it may lack the first's hits.

        No hit that has been added is ever withdrawn, so the threshold is safe to carry.
        """
        if result is None:
            self._missing.append(shard)
            return
        ids, scores = result.ids, result.scores
        if shard in self.latest:
            known = set(self.latest[shard].ids)
            scores = [score for id_, score in zip(ids, scores, strict=True) if id_ not in known]
            ids = [id_ for id_ in ids if id_ not in known]
        self.latest[shard] = result
        self._results.append(result)
        self._hits += zip(map(neg, scores), ids, strict=True)
        self._top_scores += scores
        if len(self._top_scores) >= self.k:
            self._top_scores.sort(reverse=True)
            del self._top_scores[self.k :]
            self.threshold = self._top_scores[-1]

    def may_lack_hits_of(self, shard: int, asked_for: int) -> bool:
        """Whether the shard filled its list, and its last hit still makes the merged one."""
        scores = self.latest[shard].scores if shard in self.latest else []
        return len(scores) == asked_for and scores[-1] >= self.threshold

    def result(self, generation: int) -> Result:
        # Python orders strings by code point, which is the order of their UTF-8 bytes.
        hits = sorted([hit for hit in self._hits if hit[0] <= -self.threshold])[: self.k]
        ids = [id_ for _, id_ in hits]
        missed = inf if self._missing else max([r.missed_bound for r in self.latest.values()])
        clusters = segments = documents = 0
        for result in self._results:
            clusters += result.stats.clusters_scored
            segments += result.stats.segments_scored
            documents += result.stats.documents_scored
        return Result(
            ids,
            sorted(self._top_scores, reverse=True),
            missed if missed >= self.threshold else 0.0,
            Stats(clusters, segments, documents),
            generation,
            {name: self._column(name, ids) for name in self._options.fields},
            self._explanation(ids) if self._options.explain else None,
            tuple(sorted(self._missing)),
        )

    def _column(self, name: str, ids: list[str]) -> list[str]:
        values: dict[str, str] = {}
        for result in self._results:
            values.update(zip(result.ids, result.stored[name], strict=True))
        return [values[id_] for id_ in ids]

    def _explanation(self, ids: list[str]) -> Explanation:
        shares: dict[str, dict[str, float]] = {}
        matched: set[str] = set()
        terms: list[str] = []
        for result in self._results:
            explanation = cast(Explanation, result.explanation)
            terms = explanation.terms
            shares.update(zip(result.ids, explanation.shares, strict=True))
            matched |= set(terms).difference(explanation.unmatched)
        unmatched = [term for term in terms if term not in matched]
        return Explanation(terms, unmatched, [shares[id_] for id_ in ids])
