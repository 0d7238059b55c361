"""What is particular to each method. That all agree is among the promises."""

import numpy as np
import pytest

from asc_core import ALGORITHMS, Options, QueryError, build, open_shard
from asc_core.indexing import part
from support.corpora import Corpus
from support.scan import hits, ranked, scan

SETTINGS = {
    "mu": {"mu": 0.5},
    "eta": {"mu": 0.5, "eta": 0.5},
    "time_budget": {"time_budget": 1.0},
    "cluster_budget": {"cluster_budget": 5},
    "postings_budget": {"postings_budget": 5},
}
HONOURED = {
    "asc": {"mu", "eta", "time_budget", "cluster_budget"},
    "anytime": {"mu", "time_budget", "cluster_budget"},
    "saat": {"postings_budget"},
}


@pytest.fixture(scope="module", params=["impacts", "text"])
def workload(request, tmp_path_factory):
    corpus = Corpus(5, 8000, request.param, vocabulary=300, terms=20)
    build(corpus.documents, folder := tmp_path_factory.mktemp("index"), tokeniser="spaces")
    return open_shard(folder, 0), [corpus.draw(1 + number % 30) for number in range(60)]


@pytest.fixture
def fixed_clusters(monkeypatch, tmp_path):
    """Builds a shard in which the documents lie as they are given."""

    def in_order(features, shape, advance):
        return np.arange(shape.documents, dtype=np.uint32)

    def shard(vectors, **layout):
        documents = [{"id": f"{i:04}", "vector": vector} for i, vector in enumerate(vectors)]
        build(documents, tmp_path, overwrite=True, **layout)
        return open_shard(tmp_path, 0)

    monkeypatch.setattr(part, "arrange", in_order)
    return shard


def documents_scored(workload, algorithm, k=10, **options):
    shard, queries = workload
    options = Options(algorithm, **options)
    return np.array([shard.search(query, k, 0, options).documents_scored for query in queries])


@pytest.mark.parametrize("k", [1, 10, 200])
def test_block_maxima_never_score_more_than_wand(workload, k):
    daat, wand, bmw, vbmw = (
        documents_scored(workload, name, k) for name in ("daat", "wand", "bmw", "vbmw")
    )
    assert (bmw <= wand).all() and (vbmw <= wand).all() and (wand <= daat).all()
    assert bmw.sum() < wand.sum() < daat.sum()


@pytest.mark.parametrize("algorithm", sorted(set(ALGORITHMS) - {"daat", "taat"}))
def test_each_method_prunes_and_a_carried_threshold_helps_it(workload, algorithm):
    shard, queries = workload
    alone = documents_scored(workload, algorithm).sum()
    assert alone < documents_scored(workload, "daat").sum()
    best = [max(shard.search(query).scores, default=0) for query in queries]
    answers = map(shard.search, queries, [10] * 60, best, [Options(algorithm)] * 60)
    assert sum(answer.documents_scored for answer in answers) < alone


def test_variable_blocks_isolate_peaks(fixed_clusters):
    """A peak in every fixed block keeps bmw from skipping any."""
    shard = fixed_clusters([{"t": 100 if i % 128 in (63, 64) else 1} for i in range(6400)])
    bmw, vbmw = (shard.search({"t": 1}, 10, 50, Options(name)) for name in ("bmw", "vbmw"))
    assert (bmw.documents_scored, vbmw.documents_scored) == (6400, 100)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_flat_score_query_prunes_nothing_and_stays_right(algorithm, tmp_path):
    documents = [
        {"id": str(i), "vector": {"a": 0.1, "b": 0.7, f"t{i % 9}": 1}} for i in range(3000)
    ]
    build(documents, tmp_path)
    answer = open_shard(tmp_path, 0).search({"a": 0.3, "b": 1.1}, 10, 0, Options(algorithm))
    assert answer.ids == sorted(map(str, range(3000)))[:10]
    assert answer.scores == [pytest.approx(0.8)] * 10 and answer.documents_scored == 3000


def test_a_skipped_cluster_does_not_end_the_search(fixed_clusters):
    """At θ 9, μ 0.9 and η 1, the third cluster passes on AvgSBound after the second is skipped."""
    bounds = [(13.6, 12.4), (9.7, 7.6), (9.6, 9.2), (3.1, 3.0)]
    scores = [score for most, mean in bounds for score in (most, 2 * mean - most)]
    # A segment is one document with a term of its own, so its bound is its score.
    vectors = [{f"t{i}": score} for i, score in enumerate(scores)]
    shard = fixed_clusters(vectors, cluster_size=2, segments=2)
    query = {f"t{i}": 1 for i in range(8)}

    def clusters(**options):
        answer = shard.search(query, 8, 9, Options(**options))
        kept = sorted({int(id_) // 2 + 1 for id_ in answer.ids})
        assert answer.clusters_scored == len(kept)
        return kept, answer.missed_bound

    assert clusters() == ([1, 2, 3], 0)
    assert clusters(mu=0.9) == ([1, 3], pytest.approx(9.7, rel=1e-3))
    assert clusters(mu=0.9, eta=0.9) == ([1], pytest.approx(9.7, rel=1e-3))


@pytest.mark.parametrize("seed", range(20))
def test_eta_of_one_is_not_safe_under_any_segmentation(fixed_clusters, seed):
    random = np.random.default_rng(seed)
    first = [{"x": 6}] * 9 + [{"y": 6}] * 7
    second = [{"x": 5, "y": 5}] + [{"z": 1}] * 15
    vectors = [*random.permutation(first), *random.permutation(second)]
    shard, query = fixed_clusters(vectors, cluster_size=16, segments=8), {"x": 1, "y": 1}
    assert shard.search(query, 1).scores == [10]
    answer = shard.search(query, 1, options=Options(mu=0.5))
    assert answer.scores == [6] and answer.missed_bound >= 10


def test_anytime_goes_by_bound_sum_and_asc_by_segment(fixed_clusters):
    vectors = [{"x": 6}, {"y": 6}, {"x": 4, "y": 4}, {}]  # BoundSum 12 and 8, MaxSBound 6 and 8
    shard = fixed_clusters(vectors, cluster_size=2, segments=2)

    def best(algorithm, **options):
        answer = shard.search({"x": 1, "y": 1}, 1, options=Options(algorithm, **options))
        return answer.scores, answer.missed_bound

    assert best("asc", cluster_budget=1) == ([8], 0)
    assert best("anytime", cluster_budget=1) == ([6], pytest.approx(8, rel=1e-5))
    scores, missed_bound = best("anytime", mu=0.7)
    assert scores == [6] and 8 <= missed_bound <= 6 / 0.7
    assert best("anytime", mu=0.8)[0] == [8]


@pytest.mark.parametrize("algorithm", ["asc", "anytime"])
def test_budgets_end_a_search(workload, algorithm):
    shard, queries = workload

    def answers(**budget):
        # At a larger k, ties put nearly all that reaches θ in the first band, which always runs.
        return [shard.search(query, 3, 0, Options(algorithm, **budget)) for query in queries]

    assert max(answer.clusters_scored for answer in answers(cluster_budget=3)) == 3
    hurried = answers(time_budget=1e-9)
    assert [len(a.ids) for a in hurried] == [len(a.ids) for a in answers()]
    assert any(answer.missed_bound for answer in hurried)
    assert all(answer.clusters_scored <= answer.segments_scored for answer in hurried)
    assert sum(a.clusters_scored for a in hurried) < sum(a.clusters_scored for a in answers())
    for ample in (answers(time_budget=1e6), answers(cluster_budget=2**70)):
        assert list(map(hits, ample)) == list(map(hits, answers()))
        assert not any(answer.missed_bound for answer in ample)


@pytest.mark.parametrize("algorithm", ["asc", "anytime"])
def test_a_time_budget_holds_where_all_bounds_tie(fixed_clusters, algorithm):
    shard = fixed_clusters([{"a": 1}] * 10_000)
    answer = shard.search({"a": 1}, options=Options(algorithm, time_budget=1e-9))
    assert answer.scores == [1] * 10 and answer.missed_bound >= 1
    assert answer.documents_scored < 3000


def test_saat_reads_the_weightiest_postings_and_returns_whole_scores(tmp_path):
    vectors = {"a": {"x": 90, "y": 1}, "b": {"y": 40}, "c": {"x": 50, "y": 24}, "d": {"x": 10}}
    documents = [{"id": id_, "vector": vector} for id_, vector in vectors.items()]
    build(documents, tmp_path)
    shard, query = open_shard(tmp_path, 0), {"x": 1, "y": 2}
    answer = shard.search(query, 4, options=Options("saat", postings_budget=2))
    assert hits(answer) == [("a", 92), ("b", 80)]
    assert answer.missed_bound == pytest.approx(98, rel=1e-3)
    whole = shard.search(query, 4, options=Options("saat", postings_budget=6))
    assert (hits(whole), whole.missed_bound) == (ranked(scan(documents, query)), 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_option_is_honoured_or_refused(index, algorithm):
    shard = open_shard(index, 0)
    for name, setting in SETTINGS.items():
        if name in HONOURED.get(algorithm, ()):
            assert shard.search({"w1": 1}, options=Options(algorithm, **setting)).ids
        else:
            with pytest.raises(QueryError, match=f"{algorithm} cannot honour ({name}|mu)"):
                shard.search({}, options=Options(algorithm, **setting))


def test_preparing_changes_no_answer(index, corpus):
    lazy, prepared, query = open_shard(index, 0), open_shard(index, 0), {"w1": 1, "w77": 2}
    for algorithm in ALGORITHMS:
        prepared.prepare(algorithm)
        first, second = (
            shard.search(query, 9, 0, Options(algorithm)) for shard in (lazy, prepared)
        )
        assert (hits(first), first.documents_scored) == (hits(second), second.documents_scored)
    with pytest.raises(QueryError, match="must be one of asc, anytime"):
        lazy.prepare("wnad")
