"""Runs a fan-out's rounds, and asks again for whatever would cost too much in the first.

No shard knows which of its hits will be on a deep page, or which of its facet's values will lead
once all are added up. So it first gets a smaller question, whose merged answer shows the need.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any

from msgspec.structs import replace

from asc_client.merge import Merge
from asc_client.transport import Replies, ShardRequest, Snapshot
from asc_contract.answer import Result
from asc_contract.options import MAX_COUNT, Options
from asc_contract.query import Query

# Merging more hits or values of facets than this would hold an event loop up for over 10 ms.
MOST_HITS_IN_THE_LOOP = 10_000
# Fields and snippets for this many hits that are then left out take as long as another round.
MOST_WASTED_DETAILS = 500
# A shard lists this many times the values of `facet_size`, and some more. That usually proves which
# values lead, unless their counts are small or all alike.
FACET_SURPLUS, FACET_EXTRA = 10, 500


def first_options(options: Options, k: int) -> tuple[Options, Options]:
    """The options that the first merge follows, and those that its shards do."""
    if not (options.offset or options.facet_size):
        return options, options
    has_details = options.fields or options.explain or options.highlight
    if has_details and options.offset > max(k, MOST_WASTED_DETAILS):
        options = replace(options, fields=(), explain=False, highlight=False)
    size = options.facet_size
    listed = size and min(FACET_SURPLUS * size + FACET_EXTRA, MAX_COUNT)
    return options, replace(options, offset=0, facet_size=listed)


async def gather(
    snapshot: Snapshot,
    queries: Sequence[Query],
    merges: Mapping[int, Merge],
    rounds: Iterable[list[ShardRequest]],
    options: Options,
) -> list[Result]:
    """`merges` are by the position of their queries."""
    call, generation, size = snapshot.call, snapshot.topology.generation, 0
    for requests in rounds:
        replies = await snapshot.search(queries, requests, options)
        if call.is_async:
            size += sum(_size(result) for reply in replies for result in reply)
        if size > MOST_HITS_IN_THE_LOOP:
            await call.offload(_add, merges, requests, replies)
        else:
            _add(merges, requests, replies)
    results = (merge.result(generation) for merge in merges.values())
    return await call.offload(list, results) if size > MOST_HITS_IN_THE_LOOP else list(results)


async def add_facets(snapshot: Snapshot, queries: Sequence[Query], results: list[Result]) -> None:
    """Adds up the shards' whole facets, where their leading values proved nothing."""
    options = snapshot.call.options
    lacking = {
        at: each for at, each in enumerate(results) if len(each.facets) < len(options.facets)
    }
    if not lacking:
        return
    names = [name for name in options.facets if any(name not in r.facets for r in lacking.values())]
    asked = _same_matches(options, filter=options.filter, facets=names)
    merged = replace(asked, facet_size=options.facet_size)
    answers = await _ask_again(snapshot, queries, lacking, 1, merged, asked)
    for (at, first), again in zip(lacking.items(), answers, strict=True):
        facets = first.facets | again.facets
        results[at] = _joined(first, again, facets={name: facets[name] for name in options.facets})


async def add_details(snapshot: Snapshot, queries: Sequence[Query], results: list[Result]) -> None:
    """Searches each page's own documents again, now with their fields, snippets and explanation."""
    options = snapshot.call.options
    names = ("fields", "explain", "highlight", "snippet_length")
    details = {name: getattr(options, name) for name in names}
    for at, first in enumerate(results):
        asked = _same_matches(options, filter={"id": {"$in": first.ids}}, **details)
        (again,) = await _ask_again(snapshot, queries, {at: first}, len(first) or 1, asked, asked)
        groups = first.groups
        if groups and len(again) < len(first):  # a shard was lost meanwhile
            groups = list(map(dict(zip(first.ids, groups, strict=True)).__getitem__, again.ids))
        names_of_hits = ("ids", "scores", "stored", "explanation", "snippets")
        hits = {name: getattr(again, name) for name in names_of_hits}
        results[at] = _joined(first, again, groups=groups, **hits)


def _same_matches(options: Options, **changes: Any) -> Options:
    """An exact search that reads the query as `options` do."""
    return Options(boosts=options.boosts, synonyms=options.synonyms, **changes)


async def _ask_again(
    snapshot: Snapshot,
    queries: Sequence[Query],
    firsts: Mapping[int, Result],
    k: int,
    merged: Options,
    asked: Options,
) -> list[Result]:
    """Asks the shards that gave each of these first results."""
    requests = []
    for shard in range(snapshot.topology.shards):
        if positions := [at for at, first in firsts.items() if shard not in first.missing_shards]:
            requests.append(ShardRequest(shard, positions, k, (0.0,) * len(positions)))
    merges = {at: Merge(k, merged) for at in firsts}
    return await gather(snapshot, queries, merges, [requests] if requests else [], asked)


def _joined(first: Result, again: Result, **changes: Any) -> Result:
    if again.missing_shards:
        missing = tuple(sorted({*first.missing_shards, *again.missing_shards}))
        changes |= {"missing_shards": missing, "missed_bound": inf}
    return replace(first, **changes)


def _size(result: Result | None) -> int:
    return 0 if result is None else len(result.ids) + sum(map(len, result.facets.values()))


def _add(merges: Mapping[int, Merge], requests: Sequence[ShardRequest], replies: Replies) -> None:
    for request, results in zip(requests, replies, strict=True):
        for position, result in zip(request.positions, results, strict=True):
            merges[position].add(request.shard, result)
