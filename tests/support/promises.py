"""Checks of README.md's promises, given each query's full ranking, and what tests vary.

The keywords that a check takes, such as a filter or boosts, go to each of its searches.
"""

import os
from contextlib import ExitStack, contextmanager
from itertools import cycle
from unittest import mock

import pytest
from hypothesis import strategies as st
from msgspec.structs import replace

from asc_client import Client, Query, TopologyError
from asc_core import ALGORITHMS, Options, open_shard, simd_paths
from asc_core.search import sharing
from asc_core.storage.locate import place_at
from asc_server.daemon import daemon
from asc_server.settings import Settings
from support.scan import hits, ranked

FANOUTS = ("quota", "chain")
APPROXIMATIONS = (
    *({"mu": mu, "eta": eta} for mu, eta in ((0.9, 1), (0.5, 1), (0.1, 0.7), (1e-300, 1e-300))),
    *({"mu": mu, "algorithm": "anytime"} for mu in (0.8, 1e-300)),
)
BUDGETS = (
    {"cluster_budget": 1},
    {"cluster_budget": 3, "mu": 0.7, "eta": 0.8},
    {"time_budget": 1e-9},
    {"algorithm": "anytime", "cluster_budget": 2, "mu": 0.9},
    {"algorithm": "anytime", "time_budget": 1e-9},
    {"algorithm": "saat", "postings_budget": 5},
    {"algorithm": "saat", "postings_budget": 400},
)
# Around an octet, a cluster, the size at which terms get rows, and a neighbourhood.
EDGES = [edge + step for edge in (8, 16, 128, 256, 512, 1024, 2048) for step in (-1, 0, 1)]
SHAPES = ((128, 16), (1, 1), (16, 8), (10, 3), (64, 2), (100, 7), (40, 40), (1000, 8))
BM25_SETTINGS = ({}, {"k1": 0.9, "b": 0.4}, {"k1": 0, "b": 0}, {"k1": 3, "b": 1})
FOLLOWING = Settings(poll=0.05)  # so that a test need not wait long for a commit to be served

layouts = st.builds(
    lambda shape, **rest: {"cluster_size": shape[0], "segments": shape[1], **rest},
    st.sampled_from(SHAPES),
    clustering=st.sampled_from(["bisection", "kmeans"]),
    segmentation=st.sampled_from(["similar", "random"]),
    seed=st.integers(0, 9),
)


def simd_path(number):
    """Chooses one of this CPU's paths, counted round, for the shards that are opened meanwhile."""
    return mock.patch.dict(os.environ, ASC_SIMD=simd_paths()[number % len(simd_paths())])


@contextmanager
def opened(folder, remote, seed):
    """Yields a client. On the way, daemons that lack the shard that the seed picks are refused."""
    if not remote:
        with Client.open(folder) as client:
            yield client
        return
    with ExitStack() as stack:
        shards = range(len(place_at(folder).current().shards))
        addresses = [stack.enter_context(daemon(folder, shard, FOLLOWING)) for shard in shards]
        if len(addresses) > 1:
            missing = seed % len(addresses)
            with pytest.raises(TopologyError, match=f"shard {missing}"):
                Client.connect(addresses[:missing] + addresses[missing + 1 :])
        with Client.connect(addresses[::-1]) as client:
            yield client


def check_exact(client, queries, rankings, k, **common):
    best = [list(zip(each.ids[:k], each.scores[:k], strict=True)) for each in rankings]
    for algorithm in ALGORITHMS:
        results = client.search_batch(queries, k, algorithm=algorithm, **common)
        for query, result, expected in zip(queries, results, best, strict=True):
            assert hits(result) == expected, (query, k, algorithm, common)
            assert result.exact and result.missed_bound == 0
    assert hits(client.search(_reordered(queries[2]), k, **common)) == best[2]


def _reordered(query):
    if isinstance(query, Query):
        vector = _reordered(query.vector)
        return replace(query, vector=vector, must=query.must[::-1], must_not=query.must_not[::-1])
    return dict(reversed(query.items())) if isinstance(query, dict) else query


def check_thresholds(folder, count, queries, rankings, **common):
    """A threshold that a document just meets is the sharpest test of the bound over it."""
    shards = [open_shard(folder, number) for number in range(count)]
    options = cycle([Options(each, **common) for name in ALGORITHMS for each in ("asc", name)])
    for query, ranking in zip(queries, rankings, strict=True):
        for threshold in ranking.scores[:20] + ranking.scores[20::100]:
            expected = sum(score >= threshold for score in ranking.scores)
            for each in (next(options), next(options)):
                found = [shard.search(query, len(ranking), threshold, each).ids for shard in shards]
                assert sum(map(len, found)) == expected, (query, threshold, each)


def check_approximate(client, queries, rankings, k, **common):
    pairs = [hits(ranking) for ranking in rankings]
    scores_by_id = [dict(each) for each in pairs]
    for options in (*APPROXIMATIONS, *BUDGETS):
        results = client.search_batch(queries, k, **options, **common)
        for query, result, ranking, truth in zip(
            queries, results, pairs, scores_by_id, strict=True
        ):
            search = (query, k, options, common)
            if options in APPROXIMATIONS:
                assert len(result) == len(ranking[:k]), search
                for score, (_, best) in zip(result.scores, ranking[:k], strict=True):
                    assert score >= options["mu"] * best, search
            returned = set(result.ids)
            assert hits(result) == ranked({id_: truth.get(id_, 0) for id_ in returned}), search
            assert returned <= truth.keys(), search
            outside = next((score for id_, score in ranking if id_ not in returned), 0)
            assert outside <= max([*result.scores[-1:], result.missed_bound]), search
            assert not result.exact or hits(result) == ranking[:k], search


def lower_the_bounds(monkeypatch):
    """Breaks the engine, to show that the checks can fail."""
    real = sharing.Part

    def with_low_bounds(stored, norms=(), bound_stretches=(), *collection):
        return real(stored, norms, [0.97 * each for each in bound_stretches], *collection)

    monkeypatch.setattr(sharing, "Part", with_low_bounds)
