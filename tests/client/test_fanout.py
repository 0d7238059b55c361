import pytest

from asc_client import Client, Result, Stats
from asc_client.fanout import chain, quota, quota_size
from asc_client.merge import Merge
from asc_contract.options import Options
from asc_core import build, open_shard
from asc_core.indexing.partition import shard_of
from support.corpora import Corpus
from support.scan import hits, ranked, scan

OPTIONS = Options()


def answer(missed_bound=0.0, **scores):
    return Result(list(scores), list(scores.values()), missed_bound, Stats(1, 2, 3), 1, {})


def test_a_second_answer_joins_the_first():
    merge = Merge(3, OPTIONS)
    merge.add(0, answer(a=9, b=8, missed_bound=20))
    merge.add(1, answer(c=2))
    merge.add(0, answer(b=8, d=3, missed_bound=5))
    result = merge.result(1)
    assert hits(result) == [("a", 9), ("b", 8), ("d", 3)]
    assert (result.missed_bound, result.exact, result.stats.documents_scored) == (5, False, 9)


@pytest.mark.parametrize(("missed_bound", "exact"), [(4.9, True), (5, False)])
def test_a_missed_bound_under_the_last_hit_proves_the_list(missed_bound, exact):
    merge = Merge(1, OPTIONS)
    merge.add(0, answer(a=3, missed_bound=missed_bound))
    merge.add(1, answer(b=5))
    assert merge.result(1).exact == exact


def test_chain_keeps_every_shard_busy_and_carries_only_a_full_lists_threshold():
    merges = [Merge(2, OPTIONS) for _ in range(7)]
    thresholds = []
    for step, requests in enumerate(chain(merges, 2, 3)):
        assert sorted(request.shard for request in requests) == [0, 1, 2]
        thresholds.append({value for request in requests for value in request.thresholds})
        for request in requests:
            for position in request.positions:
                merges[position].add(request.shard, answer(**{f"d{step}": 5 + step}))
    assert thresholds == [{0}, {0}, {5}]
    assert all(sorted(merge.latest) == [0, 1, 2] for merge in merges)


def test_quota_asks_again_only_the_shard_that_may_hold_more():
    merge, share = Merge(10, OPTIONS), quota_size(10, 4)
    rounds = quota([merge], 10, 4)
    assert [(request.shard, request.k) for request in next(rounds)] == [
        (shard, share) for shard in range(4)
    ]
    for shard, top in enumerate((20, 50, 21, 22)):
        merge.add(shard, answer(**{f"s{shard}d{i}": top - 10 * i / share for i in range(share)}))
    (again,) = next(rounds)
    assert (again.shard, again.k, again.thresholds) == (1, 10, [merge.result(1).scores[-1]])


@pytest.mark.parametrize("mu", [1, 0.5])
def test_quota_when_one_shard_holds_all_the_best(mu, tmp_path):
    documents = [
        {"id": str(i), "vector": {"t": 1 + i % 50 + 1000 * (shard_of(str(i), 5) == 3)}}
        for i in range(2000)
    ]
    build(documents, tmp_path, shards=5)
    result = Client.open(tmp_path).search({"t": 1}, 100, mu=mu, fanout="quota")
    best = ranked(scan(documents, {"t": 1}))[:100]
    assert hits(result) == best if mu == 1 else len(result) == 100 and result.scores[-1] > 1000


@pytest.mark.parametrize("fanout", ["quota", "chain"])
def test_both_score_less_than_asking_each_shard_for_k(fanout, index):
    queries = [Corpus(seed, 0, vocabulary=300).draw(12) for seed in range(40)]
    shards = [open_shard(index, number) for number in range(3)]
    naive = sum(shard.search(q, 100).segments_scored for q in queries for shard in shards)
    results = Client.open(index).search_batch(queries, 100, fanout=fanout)
    assert sum(result.stats.segments_scored for result in results) < 0.9 * naive
