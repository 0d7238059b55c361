"""The promises of README.md, on random corpora, against a NumPy scan."""

import os
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle, product
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_client import Client, TopologyError
from asc_core import ALGORITHMS, Options, build, open_shard, simd_paths
from asc_core.search import sharing
from support.corpora import KINDS, Corpus
from support.daemons import served
from support.scan import assert_is_full_ranking, hits, scan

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


@dataclass
class Case:
    seed: int
    size: int
    kind: str
    shards: int = 1
    layout: dict = field(default_factory=dict)
    bm25: dict = field(default_factory=dict)
    remote: bool = False
    simd: int = -1  # which of this CPU's paths, counted round


layouts = st.builds(
    lambda shape, **rest: {"cluster_size": shape[0], "segments": shape[1], **rest},
    st.sampled_from(SHAPES),
    clustering=st.sampled_from(["bisection", "kmeans"]),
    segmentation=st.sampled_from(["similar", "random"]),
    seed=st.integers(0, 9),
)
cases = st.builds(
    Case,
    seed=st.integers(0, 2**32),
    size=st.one_of(st.sampled_from(EDGES), st.integers(1, 12), st.integers(1000, 4000)),
    kind=st.one_of(st.sampled_from(KINDS), st.just("text")),
    shards=st.one_of(st.just(1), st.integers(1, 7)),
    layout=st.one_of(st.just({}), layouts),
    bm25=st.sampled_from([{}, {"k1": 0.9, "b": 0.4}, {"k1": 0, "b": 0}, {"k1": 3, "b": 1}]),
    remote=st.booleans(),
    simd=st.integers(0, 5),
)


def check_promises(case):
    corpus = Corpus(case.seed, case.size, case.kind)
    bm25 = case.bm25 if case.kind == "text" else {}
    queries = [corpus.query(terms) for terms in (1, 3, 8, 30)] + [corpus.draw(0)]
    with tempfile.TemporaryDirectory() as scratch:
        plain, varied = Path(scratch, "plain"), Path(scratch, "varied")
        build(corpus.documents, plain, **bm25)
        build(corpus.documents[::-1], varied, shards=case.shards, **case.layout, **bm25)
        rankings = Client.open(plain).search_batch(queries, case.size, algorithm="daat")
        for query, ranking in zip(queries, rankings, strict=True):
            assert_is_full_ranking(ranking, scan(corpus.documents, query, **bm25))
        path = simd_paths()[case.simd % len(simd_paths())]
        with ExitStack() as stack, mock.patch.dict(os.environ, ASC_SIMD=path):
            client = stack.enter_context(_client(stack, varied, case))
            for k, fanout in product((1, 3, 10, 100, case.size + 5), FANOUTS):
                check_exact(client, queries, rankings, k, fanout)
                check_approximate(client, queries, rankings, k, fanout)
            check_thresholds(varied, case.shards, queries, rankings)


def _client(stack, folder, case):
    if not case.remote:
        return Client.open(folder)
    addresses = stack.enter_context(served(folder))
    if case.shards > 1:
        missing = case.seed % case.shards
        with pytest.raises(TopologyError, match=f"shard {missing}"):
            Client.connect(addresses[:missing] + addresses[missing + 1 :])
    return Client.connect(addresses[::-1])


def check_exact(client, queries, rankings, k, fanout):
    for algorithm in ALGORITHMS:
        results = client.search_batch(queries, k, algorithm=algorithm, fanout=fanout)
        for result, ranking in zip(results, rankings, strict=True):
            assert hits(result) == hits(ranking)[:k]
            assert result.exact and result.missed_bound == 0
    query = queries[2] if isinstance(queries[2], str) else dict(reversed(queries[2].items()))
    assert hits(client.search(query, k, fanout=fanout)) == hits(rankings[2])[:k]


def check_thresholds(folder, count, queries, rankings):
    """A threshold that a document just meets is the sharpest test of the bound over it."""
    shards = [open_shard(folder, number) for number in range(count)]
    options = cycle([each for name in ALGORITHMS for each in (Options(), Options(name))])
    for query, ranking in zip(queries, rankings, strict=True):
        for threshold in ranking.scores[:20] + ranking.scores[20::100]:
            for each in (next(options), next(options)):
                found = [shard.search(query, len(ranking), threshold, each).ids for shard in shards]
                assert sum(map(len, found)) == sum(score >= threshold for score in ranking.scores)


def check_approximate(client, queries, rankings, k, fanout):
    pairs = [hits(ranking) for ranking in rankings]
    for options in (*APPROXIMATIONS, *BUDGETS):
        results = client.search_batch(queries, k, fanout=fanout, **options)
        for result, ranking in zip(results, pairs, strict=True):
            if options in APPROXIMATIONS:
                for score, (_, best) in zip(result.scores, ranking[:k], strict=True):
                    assert score >= options["mu"] * best
            returned = set(result.ids)
            assert hits(result) == [hit for hit in ranking if hit[0] in returned]
            outside = next((score for id_, score in ranking if id_ not in returned), 0)
            assert outside <= max([*result.scores[-1:], result.missed_bound])
            assert not result.exact or hits(result) == ranking[:k]


@settings(max_examples=40)
@given(cases)
def test_promises_hold(case):
    check_promises(case)


@pytest.mark.parametrize("kind", ["ties", "impacts", "fractions", "text"])
def test_a_bound_that_is_too_low_breaks_them(kind, monkeypatch):
    real = sharing.Part

    def with_low_bounds(stored, norms=(), bound_stretches=(), term_weights=None):
        return real(stored, norms, [0.97 * each for each in bound_stretches], term_weights)

    case = Case(seed=1, size=3000, kind=kind)
    check_promises(case)
    monkeypatch.setattr(sharing, "Part", with_low_bounds)
    with pytest.raises(AssertionError):
        check_promises(case)
