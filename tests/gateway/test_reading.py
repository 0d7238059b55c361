"""The gateway gives the SDK's answers, and says where a request is wrong."""

import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from asc_client import Client, Query
from asc_core import build
from support.gateways import WORDS, filings, started

PAGE = {"count": True, "facets": ["year", "firm"], "facet_size": 3, "highlight": True, "offset": 2}


@pytest.fixture(scope="module")
def sdk(folder):
    with Client.open(folder) as client:
        yield client


def without_stats(answer):
    """The work that is done depends on the fan-out."""
    return {key: value for key, value in answer.items() if key != "stats"}


@pytest.mark.parametrize(
    ("sent", "query", "options"),
    [
        ("hedge rate", "hedge rate", {}),
        ('+hedge -"rate"', "hedge rate", {"k": 3, "fields": "text", "explain": True}),
        ({"text": "swap"}, "swap", PAGE | {"fields": ["title", "metadata"]}),
        ("tax", "tax", {"filter": {"year": {"$gte": 2022}}, "collapse": "firm", "generation": 1}),
        (
            "loan",
            "loan",
            {"fields": ["title", "text", "metadata"], "count": True, "facets": "firm"},
        ),
        ("tax", "tax", {"filter": [{"year": 2021}, {"firm": "Acme"}], "algorithm": "wand"}),
        ({"vector": {"tax": 2, "bond": 1}}, {"tax": 2, "bond": 1}, {"timeout": 60}),
        (
            {"text": "tax bond", "must": "swap", "must_not": ["cash debt"], "min_match": "all"},
            Query("tax bond", must=["swap"], must_not=["cash debt"], min_match="all"),
            {},
        ),
        ({"syntax": 'tax +"credit" -swap'}, Query.parse('tax +"credit" -swap'), {}),
        ({"syntax": "tax -swap", "must": ["loan"]}, Query("tax", None, ["loan"], ["swap"]), {}),
    ],
)
def test_a_search_is_the_sdks(either, sdk, sent, query, options):
    expected = without_stats(sdk.search(query, **options).to_dict())
    assert expected["hits"]
    assert without_stats(either.ok("search", query=sent, **options)) == expected
    results = either.ok("batch", queries=["loan", sent], **options)["results"]
    assert len(results) == 2 and without_stats(results[1]) == expected


def test_callers_at_once_each_get_their_own_answer(either, sdk):
    with ThreadPoolExecutor(12) as threads:
        found = list(threads.map(either.ids, WORDS * 5))
    assert found == [sdk.search(word).ids for word in WORDS * 5]


def test_a_search_that_outlasts_its_turn_on_the_loop_is_still_answered(local, sdk, monkeypatch):
    monkeypatch.setattr("asc_gateway.inline.TURN_SECONDS", 1e-9)
    assert [local.ids(word) for word in WORDS] == [sdk.search(word).ids for word in WORDS]


def test_a_large_request_and_a_large_answer(either, sdk):
    queries, filter_ = WORDS * 10, {"id": {"$nin": [f"absent-{n}" for n in range(20_000)]}}
    answer = either.ok("batch", queries=queries, k=100, fields=["text"], filter=filter_)
    found = [[hit["id"] for hit in result["hits"]] for result in answer["results"]]
    assert found == [result.ids for result in sdk.search_batch(queries, k=100)]


def test_get_scan_schema_and_topology(either, sdk):
    documents = filings()
    found = either.ok("get", ids=["d001", 7, "d002"], filter={"year": 2021})
    assert found == {"documents": [documents[1], None, None]}
    *lines, last = either.post("scan", {"filter": {"year": 2023}}).lines
    assert lines == documents[3::4]
    assert last == {"end": {"documents": 30, "generation": 1, "missing_shards": []}}
    assert either.get("/v1/schema?generation=1&timeout=30.5").json == sdk.schema().to_dict()
    assert either.get("/v1/topology").json == json.loads(msgspec.json.encode(sdk.topology))


def test_an_index_of_vectors(tmp_path):
    build([{"id": "a", "vector": {"7": 2.0}}, {"id": "b", "vector": {"9": 1.0}}], tmp_path)
    with started(tmp_path) as caller:
        assert caller.ids({"vector": {"indices": [9], "values": [0.5]}}) == ["b"]
        assert caller.post("scan", {"vectors": True}).lines[0]["vector"] == {"7": 2.0}
        assert caller.post("search", {"query": "text"}).failure[::2] == (400, "$.query")


@pytest.mark.parametrize(
    ("route", "body", "where"),
    [
        ("search", {"query": "tax", "size": 3}, "$.size"),
        ("search", {"query": "tax", "must": ["a"]}, "$.must"),
        ("search", {"query": {"tax": 2}}, "$.query.tax"),
        ("batch", {"queries": ["a", {"txt": "b"}]}, "$.queries[1].txt"),
        ("search", {"k": 3}, "$.query"),
        ("search", {"query": "tax", "k": "3"}, "$.k"),
        ("search", {"query": "tax", "k": True}, "$.k"),
        ("search", {"query": "tax", "explain": "false"}, "$.explain"),
        ("search?k=3", {"query": "tax"}, "?k"),
        ("get", {"ids": "d001"}, "$.ids"),
        ("scan", {"k": 1}, "$.k"),
        ("search", [], "$"),
        ("search", b"", "$"),
        ("search", b'{"query": "tax"} x', "$"),
        ("search", b'{"query": "\xff"}', "$"),
        ("search", b'{"query": "\\ud800"}', "$"),
        ("search", b'{"query": "tax", "filter": {"year": 2020, "year": 2021}}', "$"),
        ("search", b'{"query": "a", "filter": %s1%s}' % (b'{"a":' * 130, b"}" * 130), "$"),
        pytest.param("search", b'{"query": "a", "filter": {"a":' + b"[" * 10**5, "$", id="deep"),
    ],
)
def test_a_request_of_the_wrong_shape(local, route, body, where):
    assert local.post(route, body).failure == (400, "invalid_request", where)


@pytest.mark.parametrize(
    ("route", "body", "where"),
    [
        ("search", {"query": "tax", "k": 0}, "$.k"),
        ("search", {"query": "tax", "k": 10**5, "offset": 1}, "$.k"),
        ("search", {"query": "tax", "fields": ["body"]}, "$.fields"),
        ("search", {"query": "tax", "k": 3, "mu": 2}, "$.mu"),
        ("search", {"query": "tax", "timeout": -1}, "$.timeout"),
        ("search", {"query": "tax", "boosts": {"absent": 2}}, "$.boosts"),
        ("search", {"query": "tax", "filter": {"year": {"$near": 1}}}, "$.filter"),
        ("search", {"query": "tax", "filter": {"absent": 1}}, "$.filter"),
        ("search", {"query": "tax", "facets": ["absent"]}, "$.facets"),
        ("search", {"query": {"vector": {"tax": -1}}}, "$.query"),
        ("batch", {"queries": ["a", {"min_match": -1}]}, "$.queries[1]"),
        ("batch", {"queries": ["a", "b", {"vector": {"tax": -1}}]}, "$.queries[2]"),
        ("batch", {"queries": ["a"] * 1025}, "$.queries"),
        ("batch", {"queries": ["a"] * 1000, "k": 101, "fields": ["text"]}, "$.k"),
        ("get", {"ids": [1] * 1025}, "$.ids"),
        ("scan", {"filter": {"absent": 1}}, "$.filter"),
    ],
)
def test_what_the_sdk_or_a_limit_refuses(either, route, body, where):
    assert either.post(route, body).failure == (400, "invalid_query", where)


def test_other_failures_have_the_same_shape(either):
    gone = either.post("search", {"query": "tax", "generation": 9})
    assert gone.failure == (410, "generation_not_found", "$.generation")
    late = either.post("search", {"query": "tax", "timeout": 1e-9})
    assert late.failure == (504, "deadline_exceeded", None)
    assert either.post("find", {}).failure == (404, "no_such_route", None)
    wrong = either.get("/v1/search")
    assert wrong.failure == (405, "wrong_method", None) and wrong.headers["Allow"] == "POST"
    assert either.request("POST", "/", b"").failure == (405, "wrong_method", None)
    for parameters in ("x=1", "generation=one", "generation=1.5", "generation=1&generation=1"):
        where = "?" + parameters.partition("=")[0]
        assert either.get(f"/v1/schema?{parameters}").failure == (400, "invalid_request", where)
    assert either.get("/v1/schema?generation=0").failure == (400, "invalid_query", "?generation")
    assert either.request("GET", "/v1/schema", b"{}").failure == (400, "invalid_request", None)
