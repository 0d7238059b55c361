"""The one API, through both transports."""

from contextlib import ExitStack

import numpy as np
import pytest

import asc_core
from asc_client import (
    AscError,
    Client,
    DeadlineExceededError,
    IndexOpenError,
    InvalidQueryError,
)
from asc_core import build
from support.corpora import Corpus
from support.daemons import served
from support.scan import hits, ranked, scan


@pytest.fixture(params=["embedded", "remote"])
def client_of(request):
    with ExitStack() as stack:

        def client_of(folder):
            if request.param == "embedded":
                return stack.enter_context(Client.open(folder))
            return stack.enter_context(Client.connect(stack.enter_context(served(folder))))

        yield client_of


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("words", {}, "holds vectors"),
        (None, {}, "text or a mapping"),
        ({"w1": -1}, {}, "'w1' has weight -1"),
        ({"unknown": float("nan")}, {}, "'unknown' has weight nan"),
        ({"w1": 1e-60}, {}, "has weight 1e-60"),
        ({"w1": "1"}, {}, "number"),
        ({1.5: 1}, {}, "term"),
        ({b"w1": 1}, {}, "term"),
        ("w1\udcff", {}, "not valid text"),
        ({}, {"fields": 5}, "a field must be"),
        ({}, {"fanout": []}, "one of quota, chain"),
        ({"\ud800": 1}, {}, "surrogate"),
        (dict.fromkeys(map(str, range(10_001)), 1), {}, "limit is 10000"),
        ({}, {"k": 0}, "k must be"),
        ({}, {"mu": 10**400}, "must be numbers"),
        ({}, {"algorithm": "\ud800"}, "must be a name"),
        ({}, {"fields": ["\ud800"]}, "a field must be"),
        ({}, {"time_budget": 0}, "time_budget must be a number of seconds"),
        ({}, {"cluster_budget": 1.5}, "cluster_budget must be an integer"),
        ({}, {"postings_budget": 10**30}, "asc cannot honour postings_budget"),
        ({}, {"k": 2.5}, "k must be"),
        ({}, {"mu": 0}, "0 < mu <= eta <= 1"),
        ({}, {"mu": float("nan")}, "0 < mu <= eta <= 1"),
        ({}, {"eta": 0.9}, "mu is 1.0 and eta is 0.9"),
        ({}, {"mu": None}, "must be numbers"),
        ({}, {"algorithm": "best"}, "one of asc, anytime"),
        ({}, {"algorithm": "daat", "mu": 0.5}, "daat cannot honour mu"),
        ({}, {"fields": ["body"]}, "one of title, text, metadata"),
        ({}, {"fanout": "all"}, "one of quota, chain"),
        ({}, {"timeout": 0}, "timeout must be"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(query, options, message, client_of, index):
    client = client_of(index)
    with pytest.raises(InvalidQueryError, match=message):
        client.search(query, **options)
    assert client.search({"w1": 1}).ids


def test_a_batch_names_its_bad_query(client_of, index):
    client = client_of(index)
    with pytest.raises(InvalidQueryError, match=r"queries\[700\]: term 'w1' has weight"):
        client.search_batch([{"w1": 1}] * 700 + [{"w1": -1}, {}])
    with pytest.raises(InvalidQueryError, match="a list of queries"):
        client.search_batch({"w1": 1})
    assert client.search_batch([]) == []


def test_queries_that_match_nothing_are_not_errors(client_of, index):
    for result in client_of(index).search_batch([{}, "", {"unknown": 1}, {"w1": 0}]):
        assert (list(result), result.exact, result.stats.documents_scored) == ([], True, 0)


def test_numpy_arguments_and_any_large_k(client_of, index, corpus):
    client, ranking = client_of(index), ranked(scan(corpus.documents, {"w1": 2}))
    assert hits(client.search({np.str_("w1"): np.float32(2)}, np.int64(7))) == ranking[:7]
    assert hits(client.search({"w1": 2}, 10**30, timeout=float("inf"))) == ranking


@pytest.mark.parametrize("fanout", ["quota", "chain"])
def test_hits_carry_their_own_fields(fanout, client_of, tmp_path):
    documents = {
        f"d{i}": {"title": f"T{i}", "text": "rate " * (1 + i % 9) + "é" * i, "metadata": {"n": [i]}}
        for i in range(600)
    }
    build(({"id": id_, **fields} for id_, fields in documents.items()), tmp_path, shards=4)
    client = client_of(tmp_path)
    result = client.search("rates", 500, fields=["metadata", "title", "text"], fanout=fanout)
    assert len(result) == 500
    for hit in result:
        assert {"title": hit.title, "text": hit.text, "metadata": hit.metadata} == documents[hit.id]
    assert result[-1].id == result.ids[-1] and [hit.id for hit in result[1:3]] == result.ids[1:3]
    hit = client.search("rates", fields="text")[0]
    assert hit.text and hit.title is None and hit.metadata is None


def test_fields_that_were_not_stored_are_refused(client_of, worked_example, tmp_path):
    build(worked_example, tmp_path, store_fields=False)
    with pytest.raises(InvalidQueryError, match="without stored fields"):
        client_of(tmp_path).search("rate", fields=["text"])


def test_requests_and_answers_beyond_the_message_limit(client_of, tmp_path):
    ids = [f"{i:01000}" for i in range(6000)]
    build(({"id": id_, "vector": {"t": 1}, "text": id_} for id_ in ids), tmp_path)
    client = client_of(tmp_path)
    assert [hit.text for hit in client.search({"t": 1}, 6000, fields=["text"])] == ids
    assert client.search(dict.fromkeys([*ids, "t"], 1), 1).ids == ids[:1]
    long_query = dict.fromkeys([*ids[:100], "t"], 1)
    assert [r.ids for r in client.search_batch([long_query] * 100, 100)] == [ids[:100]] * 100


@pytest.mark.parametrize("fanout", ["quota", "chain"])
def test_a_long_batch_keeps_its_order(fanout, client_of, index):
    queries = [Corpus(seed, 0, vocabulary=300).draw(9) for seed in range(1500)]
    embedded = Client.open(index)
    results = client_of(index).search_batch(iter(queries), fanout=fanout)
    assert list(map(hits, results)) == [hits(embedded.search(query)) for query in queries]


def test_a_passed_deadline_and_a_closed_client(client_of, index):
    client = client_of(index)
    with pytest.raises(DeadlineExceededError, match="shard 0"):
        client.search({"w1": 1}, timeout=1e-9)
    with pytest.raises(DeadlineExceededError):
        client.search_batch([{"w1": 1}], timeout=1e-9)
    client.close()
    with pytest.raises(AscError, match="closed"):
        client.search({"w1": 1})


def test_an_embedded_batch_meets_the_default_timeout(index):
    with pytest.raises(DeadlineExceededError):
        Client.open(index, timeout=1e-9).search_batch([{"w1": 1}] * 10)


def test_opening_what_is_no_whole_index(worked_example, tmp_path):
    with pytest.raises(IndexOpenError, match="not an index"):
        Client.open(tmp_path)
    (tmp_path / build(worked_example, tmp_path, shards=3).shards[2].files[0].name).unlink()
    with pytest.raises(IndexOpenError, match="shard2"):
        Client.open(tmp_path)


@pytest.mark.parametrize("fanout", ["quota", "chain", "broadcast"])
def test_an_explanation_has_every_share_of_every_hit(client_of, corpus, tmp_path, fanout):
    documents = [*corpus.documents[:500], {"id": "lone", "vector": {"rare": 0.5}}]
    build(documents, tmp_path, shards=3)
    vectors = {document["id"]: document["vector"] for document in documents}
    query = {"w1": 2, "absent": 1, "w76": 3, "unwanted": 0, "rare": 1}
    client = client_of(tmp_path)
    result = client.search(query, 30, explain=True, fanout=fanout)
    assert result.explanation.terms == ["w1", "absent", "w76", "rare"]
    assert result.explanation.unmatched == ["absent"]
    assert result.explanation.shares == [
        {term: query[term] * weight for term, weight in vectors[id_].items() if term in query}
        for id_ in result.ids
    ]
    assert client.search({}, explain=True).explanation.terms == []
    assert client.search(query).explanation is None


def test_a_budget_is_spent_once_on_each_shard(client_of, index):
    queries = [Corpus(seed, 0, vocabulary=300).draw(20) for seed in range(200)]
    results = client_of(index).search_batch(queries, 100, cluster_budget=2)
    assert max(result.stats.clusters_scored for result in results) == 3 * 2


def test_a_misspelt_option_is_named(index, tmp_path):
    with pytest.raises(TypeError, match=r"no option 'top_k'; there are k, algorithm"):
        Client.open(index).search({}, top_k=3)
    with pytest.raises(TypeError, match=r"no option 'tokenizer'; did you mean 'tokeniser'"):
        asc_core.build([], tmp_path, tokenizer="spaces")
