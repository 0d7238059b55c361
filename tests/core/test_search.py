import threading
from itertools import product

import numpy as np
import pytest

from asc_contract.limits import MAX_QUERY_CHARACTERS, MAX_QUERY_TERMS
from asc_core import ALGORITHMS, CoreError, Options, QueryError, build, open_shard, simd_path
from support.corpora import Corpus
from support.layout import clustered_ids
from support.scan import assert_is_full_ranking, hits, ranked, scan


def shard_of(documents, folder, **options):
    build(documents, folder, **options)
    return open_shard(folder, 0)


@pytest.fixture(scope="module")
def large():
    """Long enough for lists to span several windows."""
    return Corpus(3, 70_000, vocabulary=3000)


@pytest.fixture(
    scope="module",
    params=[{}, {"cluster_size": 4096, "segments": 8}, {"cluster_size": 45, "segments": 5}],
    ids=["default", "coarse", "odd"],
)
def large_index(request, large, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    build(large.documents, folder, **request.param)
    return folder


@pytest.fixture(scope="module")
def large_rankings(large):
    queries = [large.query(terms) for terms in (2, 5, 10, 20, 40, 400)]
    queries.append({f"w{number}": 1 + number % 7 for number in range(0, 3000, 9)})
    return [(query, ranked(scan(large.documents, query))) for query in queries]


def test_integer_scores_equal_the_scan_on_a_large_shard(large_index, large_rankings, simd):
    shard = open_shard(large_index, 0)
    assert shard.simd_path == simd
    for query, ranking in large_rankings:
        for k in (1, 10, 1000, 100_000):
            assert hits(shard.search(query, k)) == ranking[:k]
            assert hits(shard.search(query, k, 1e-9)) == ranking[:k]  # a threshold makes it prune
        for algorithm, k in product(ALGORITHMS, (10, 1000)):
            assert hits(shard.search(query, k, options=Options(algorithm))) == ranking[:k]


def test_asc_scores_everything_where_pruning_would_cost_more(large_index, large_rankings):
    shard = open_shard(large_index, 0)
    query, _ = large_rankings[3]
    assert shard.search(query, 10).segments_scored < shard.manifest.shapes()[0].segments
    assert shard.search(query, 20_000).segments_scored == shard.manifest.shapes()[0].segments


@pytest.mark.parametrize(("mu", "eta"), [(0.99, 1), (0.99, 0.99), (0.9, 1), (0.5, 0.9), (0.5, 0.5)])
def test_an_approximate_search_does_no_more_work_than_the_exact_one(
    large_index, large_rankings, mu, eta
):
    shard = open_shard(large_index, 0)
    segments = shard.manifest.shapes()[0].segments
    for (query, _), k in product(large_rankings, (10, 100, 1000, 20_000)):
        exact = shard.search(query, k)
        approximate = shard.search(query, k, options=Options(mu=mu, eta=eta))
        assert approximate.segments_scored <= exact.segments_scored
        if k == 20_000 and len(query) >= 20:  # both add up the lists, which beats any pruning
            assert approximate.segments_scored == segments and hits(approximate) == hits(exact)
            assert approximate.missed_bound == 0


def test_counters_of_the_exhaustive_scan_match_the_layout(corpus, tmp_path):
    shard = shard_of(corpus.documents, tmp_path)
    query = {"w5": 2, "w80": 1, "w160": 3}
    matches = scan(corpus.documents, query)
    places = [i for i, id_ in enumerate(clustered_ids(tmp_path)) if id_ in matches]
    expected = (len({i // 128 for i in places}), len({i // 8 for i in places}), len(places))
    for algorithm in ("daat", "asc", "wand", "maxscore", "anytime"):
        answer = shard.search(query, len(corpus.documents), 1e-9, Options(algorithm))
        scored = (answer.clusters_scored, answer.segments_scored, answer.documents_scored)
        assert scored == expected


def test_each_kind_of_pruning_saves_work(corpus, tmp_path):
    shard = shard_of(corpus.documents, tmp_path)
    queries = [Corpus(seed, 0, vocabulary=300).draw(20) for seed in range(50)]

    def work(**options):
        return sum(
            shard.search(query, 3, options=Options(**options)).segments_scored for query in queries
        )

    assert work(algorithm="daat") / 4 > work() > work(mu=0.5) > work(mu=0.5, eta=0.5)


def test_a_threshold_is_inclusive_and_saves_work(corpus, tmp_path):
    shard = shard_of(corpus.documents, tmp_path)
    query = {"w1": 1, "w2": 1, "w76": 1}
    ranking = ranked(scan(corpus.documents, query))
    threshold = ranking[4][1]
    for algorithm in ALGORITHMS:
        answer = shard.search(query, 500, threshold, Options(algorithm))
        assert hits(answer) == [hit for hit in ranking if hit[1] >= threshold]
    without = shard.search(query, 500, 1e-9)
    assert shard.search(query, 500, threshold).segments_scored < without.segments_scored
    assert shard.search(query, 500, float("inf")).ids == []


def test_the_longest_query_keeps_its_small_terms(tmp_path, simd):
    """In float32, each of the small terms would vanish beside the first."""
    terms = [f"t{number:05}" for number in range(MAX_QUERY_TERMS)]
    documents = [{"id": "all", "vector": dict.fromkeys(terms, 1)}]
    documents += [{"id": term, "vector": {term: 1}} for term in terms[::50]]
    query = dict.fromkeys(terms, 0.05) | {terms[0]: 1e6}
    shard = shard_of(documents, tmp_path)
    for algorithm in ALGORITHMS:
        answer = shard.search(query, 1000, 1e-9, Options(algorithm))
        assert_is_full_ranking(answer, scan(documents, query))


def test_hundreds_of_frequent_terms_do_not_overflow_a_bound(tmp_path, simd):
    weights = np.random.default_rng(0).integers(250, 256, (1200, 400)).tolist()
    terms = [f"t{number}" for number in range(400)]
    documents = [
        {"id": str(i), "vector": dict(zip(terms, row, strict=True))}
        for i, row in enumerate(weights)
    ]
    query = dict.fromkeys(terms, 1)
    answer = shard_of(documents, tmp_path).search(query, 10, 1e-9)
    assert hits(answer) == ranked(scan(documents, query))[:10]


@pytest.mark.parametrize("bits", range(1, 19))
def test_weights_of_every_width_come_back_unchanged(bits, tmp_path, simd):
    random = np.random.default_rng(bits)
    weights = random.integers(0, 2**bits, 300) * (random.random(300) < np.linspace(0, 1.5, 300))
    documents = [{"id": str(i), "vector": {"t": int(w)}} for i, w in enumerate(weights)]
    shard = shard_of(documents, tmp_path)
    for algorithm in ALGORITHMS:
        answer = shard.search({"t": 1}, 300, 1e-9, Options(algorithm))
        assert dict(hits(answer)) == {str(i): w for i, w in enumerate(weights) if w}


def test_worked_example(worked_example, tmp_path):
    answer = shard_of(worked_example, tmp_path).search("interest rate exposure", 3)
    assert answer.ids == ["d0-margin", "d1-hedge", "d9-boiler"]
    assert answer.scores == pytest.approx([3.001, 2.338, 1.845], abs=5e-4)


def test_a_mapping_weighs_the_words_of_a_text_query(worked_example, tmp_path):
    shard = shard_of(worked_example, tmp_path)
    weighted = shard.search({"Rates": 2, "interest rate": 1, "tax": 0})
    assert hits(weighted) == hits(shard.search("rate rate rate interest"))
    with pytest.raises(QueryError, match=f"limit is {MAX_QUERY_CHARACTERS}"):
        shard.search("a" * (MAX_QUERY_CHARACTERS + 1))


def test_threads_take_turns_on_one_shard(corpus, index):
    shard = open_shard(index, 0)
    queries = [Corpus(seed, 0, vocabulary=300).draw(20) for seed in range(200)]
    expected = [hits(shard.search(query, 50)) for query in queries]
    seen = []

    def search_all():
        seen.append([hits(shard.search(query, 50)) for query in queries])

    threads = [threading.Thread(target=search_all) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [expected] * 4


def test_an_unknown_simd_path_is_refused(monkeypatch):
    monkeypatch.setenv("ASC_SIMD", "sse")
    with pytest.raises(CoreError, match=r"ASC_SIMD is 'sse'.*portable"):
        simd_path()


def test_zero_weights_do_not_count_toward_the_limit(index):
    shard = open_shard(index, 0)
    query = dict.fromkeys(map(str, range(3 * MAX_QUERY_TERMS)), 0.0) | {"w1": 1}
    assert hits(shard.search(query)) == hits(shard.search({"w1": 1}))
    with pytest.raises(QueryError, match=f"limit is {MAX_QUERY_TERMS}"):
        shard.search(dict.fromkeys(query, 1))
