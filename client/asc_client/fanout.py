"""Searches all the shards: which to ask for what, and when."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import ceil, sqrt
from statistics import NormalDist

from asc_client.gathering import add_details, add_facets, first_options, gather
from asc_client.merge import Merge
from asc_client.query_encoder import QueryEncoder, is_encoding_needed
from asc_client.transport import ALL_SHARDS, Call, ShardRequest, Snapshot
from asc_contract.answer import Result
from asc_contract.errors import InvalidQueryError
from asc_contract.query import Query
from asc_contract.wire import check_depth

# A fan-out takes a merge for each query, k and the number of shards, and yields rounds of requests.
# It does no I/O: each round's results are in the merges by the time that it is asked for the next.
Fanout = Callable[[Sequence[Merge], int, int], Iterator[list[ShardRequest]]]

# The share of queries that may need a second round, if hits fall evenly on the shards.
SECOND_ROUND_SHARE = 0.03


async def search_shards(
    snapshot: Snapshot, encoder: QueryEncoder, queries: list[Query], k: int, fanout: Fanout | None
) -> list[Result]:
    call, topology, options = snapshot.call, snapshot.topology, snapshot.call.options
    if snapshot.is_remote:
        check_depth(k + options.offset, topology.documents)
    k = min(k, topology.documents + 1)  # a larger k could return no more
    if (encoder.name or topology.query_model) and is_encoding_needed(queries, options, topology):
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
        return (await snapshot.search(queries, (request,), options))[0]  # type: ignore[return-value]

    merged, asked = first_options(options, k)
    k = min(k + options.offset, topology.documents + 1)
    merges = [Merge(k, merged, asked.facet_size) for _ in queries]
    rounds = (fanout or _default_fanout(call))(merges, k, topology.shards)
    results = await gather(snapshot, queries, dict(enumerate(merges)), rounds, asked)
    if options.facet_size:
        await add_facets(snapshot, queries, results)
    if merged is not options:
        await add_details(snapshot, queries, results)
    return results


def quota(merges: Sequence[Merge], k: int, shards: int) -> Iterator[list[ShardRequest]]:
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


def chain(merges: Sequence[Merge], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks one shard after another. Each slice of a batch starts at another, so all stay busy."""
    slices = [range(start, len(merges), shards) for start in range(min(shards, len(merges)))]
    for step in range(shards):
        yield [_request(merges, (these.start + step) % shards, these, k) for these in slices]


def broadcast(merges: Sequence[Merge], k: int, shards: int) -> Iterator[list[ShardRequest]]:
    """Asks all shards at once, each for its own top k."""
    yield _first_requests(len(merges), k, shards)


FANOUTS: dict[str, Fanout] = {"quota": quota, "chain": chain, "broadcast": broadcast}


def checked_fanout(name: object) -> Fanout:
    if str(name) not in FANOUTS:
        raise InvalidQueryError(f"fanout must be one of {', '.join(FANOUTS)}, not {name!r}")
    return FANOUTS[str(name)]


def _default_fanout(call: Call) -> Fanout:
    # Quota's second round would spend a budget twice, or start after a lost shard used up the time.
    # And as the shards find the same groups, each holds far more than its share of collapsed hits.
    options = call.options
    return broadcast if options.has_budget or options.collapse or call.allow_partial else quota


@lru_cache
def quota_size(k: int, shards: int) -> int:
    """A shard's share of the top k is binomial. One extra hit proves that it has no more."""
    deviations = NormalDist().inv_cdf(1 - SECOND_ROUND_SHARE / shards)
    mean = k / shards
    return min(k, ceil(mean + deviations * sqrt(mean * (1 - 1 / shards))) + 1)


def _first_requests(queries: int, k: int, shards: int) -> list[ShardRequest]:
    positions, thresholds = range(queries), (0.0,) * queries
    return [ShardRequest(shard, positions, k, thresholds) for shard in range(shards)]


def _request(merges: Sequence[Merge], shard: int, positions: Sequence[int], k: int) -> ShardRequest:
    return ShardRequest(shard, positions, k, [merges[i].threshold for i in positions])
