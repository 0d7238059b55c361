"""The promises of README.md, on random corpora, against a NumPy scan."""

import tempfile
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_client import Client
from asc_core import build
from support.corpora import KINDS, Corpus
from support.promises import (
    BM25_SETTINGS,
    EDGES,
    FANOUTS,
    check_approximate,
    check_exact,
    check_thresholds,
    layouts,
    lower_the_bounds,
    opened,
    simd_path,
)
from support.scan import assert_is_full_ranking, scan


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


cases = st.builds(
    Case,
    seed=st.integers(0, 2**32),
    size=st.one_of(st.sampled_from(EDGES), st.integers(1, 12), st.integers(1000, 4000)),
    kind=st.one_of(st.sampled_from(KINDS), st.just("text")),
    shards=st.one_of(st.just(1), st.integers(1, 7)),
    layout=st.one_of(st.just({}), layouts),
    bm25=st.sampled_from(BM25_SETTINGS),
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
        with simd_path(case.simd), opened(varied, case.remote, case.seed) as client:
            for k, fanout in product((1, 3, 10, 100, case.size + 5), FANOUTS):
                check_exact(client, queries, rankings, k, fanout=fanout)
                check_approximate(client, queries, rankings, k, fanout=fanout)
            check_thresholds(varied, case.shards, queries, rankings)


@settings(max_examples=40)
@given(cases)
def test_promises_hold(case):
    check_promises(case)


@pytest.mark.parametrize("kind", ["ties", "impacts", "fractions", "text"])
def test_a_bound_that_is_too_low_breaks_them(kind, monkeypatch):
    case = Case(seed=1, size=3000, kind=kind)
    check_promises(case)
    lower_the_bounds(monkeypatch)
    with pytest.raises(AssertionError):
        check_promises(case)
