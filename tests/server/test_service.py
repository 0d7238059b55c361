"""asc.v1 as a client in another language sees it."""

from math import inf

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from asc_core import Options, build, open_shard
from asc_core.storage.locate import place_at
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server.responses import encode_batch, encode_documents, encode_response
from support.daemons import served


@pytest.fixture(scope="module")
def folder(worked_example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    build(worked_example, folder)
    return folder


@pytest.fixture(scope="module")
def channel(folder):
    with served(folder) as (address,), grpc.insecure_channel(address) as channel:
        yield channel


def search(channel, options=None, **query):
    return SearchServiceStub(channel).Search(pb.SearchRequest(query=query, options=options))


def test_unset_options_give_the_exact_top_ten(channel):
    response = search(channel, text="interest rate exposure")
    assert len(response.ids) == 10 and response.missed_bound == 0
    assert response.scores[:3] == pytest.approx([3.001, 2.338, 1.845], abs=5e-4)
    assert not search(channel).ids


def test_a_threshold_keeps_the_hit_that_equals_it(channel):
    threshold = search(channel, text="interest rate exposure").scores[1]
    response = search(channel, text="interest rate exposure", threshold=threshold)
    assert response.ids == ["d0-margin", "d1-hedge"]


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        ({"k": 0}, {}, "k must be"),
        ({"threshold": float("nan")}, {}, "threshold must be"),
        ({"threshold": -1}, {}, "threshold must be"),
        ({"vector": {"terms": ["a"]}}, {}, "1 terms but 0 weights"),
        ({"vector": {"terms": ["a", "a"], "weights": [1, 2]}}, {}, "a term twice"),
        ({}, {"mu": 0}, "0 < mu"),
        ({}, {"eta": 1.5}, "eta is 1.5"),
        ({}, {"cluster_budget": 0}, "cluster_budget must be above 0"),
        ({}, {"time_budget": float("nan")}, "time_budget must be a number of seconds above 0"),
        ({}, {"postings_budget": 5}, "asc cannot honour postings_budget"),
        ({}, {"algorithm": "x" * 100_000}, "algorithm must be"),
        ({}, {"fields": ["x" * 100_000]}, "a field must be"),
    ],
)
def test_a_bad_request_gets_its_cause(query, options, cause, channel):
    with pytest.raises(grpc.RpcError) as caught:
        search(channel, options, **query)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in caught.value.details()


def test_describe(channel, folder):
    shard = SearchServiceStub(channel).Describe(pb.DescribeRequest())
    (generation,) = shard.generations
    assert generation.id == place_at(folder).current().generation_id
    assert (shard.shard, shard.shard_count, generation.kind, generation.documents) == (
        0,
        1,
        "text",
        10,
    )


@pytest.mark.parametrize("service", ["", "asc.v1.SearchService"])
def test_health(service, channel):
    request = health_pb2.HealthCheckRequest(service=service)
    status = health_pb2_grpc.HealthStub(channel).Check(request).status
    assert status == health_pb2.HealthCheckResponse.SERVING


def test_reflection(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {"asc.v1.SearchService", "grpc.health.v1.Health"} <= set(database.get_services())
    (service,) = database.FindFileContainingSymbol("asc.v1.SearchService").service
    assert [method.name for method in service.method] == [
        "Search",
        "SearchBatch",
        "Get",
        "Scan",
        "Schema",
        "SearchStream",
        "Describe",
    ]


def test_responses_are_what_protobuf_would_encode(tmp_path):
    ids = ["a", "é" * 300, "x" * 127, "y" * 128]
    build([{"id": id_, "vector": {"t": 9 - i}} for i, id_ in enumerate(ids)], tmp_path)
    query = {"vector": {"terms": ["t"], "weights": [1]}}
    options = {"algorithm": "saat", "postings_budget": 3}
    with served(tmp_path) as (address,), grpc.insecure_channel(address) as channel:
        call = channel.unary_unary("/asc.v1.SearchService/SearchBatch")
        request = pb.SearchBatchRequest(queries=[query, query], options=options)
        encoded = call(request.SerializeToString())
    first, second = (batch := pb.SearchBatchResponse.FromString(encoded)).responses
    assert batch.SerializeToString() == encoded
    assert first == second and (first.ids, first.scores) == (ids[:3], [9, 8, 7])
    assert first.missed_bound == pytest.approx(6, rel=1e-3) and first.documents_scored == 3


@pytest.mark.parametrize(
    ("query", "options", "blamed"),
    [
        ({"k": 0}, {}, "1"),
        ({}, {"mu": 0}, None),
        ({}, {"algorithm": "wnad"}, None),
        ({}, {"fields": ["titel"]}, None),
        ({}, {"filter": {"comparisons": [{"field": "x", "operator": "OPERATOR_EQ"}]}}, None),
    ],
)
def test_only_a_bad_query_is_named_in_the_trailer(query, options, blamed, channel):
    request = pb.SearchBatchRequest(queries=[{}, query], options=options)
    with pytest.raises(grpc.RpcError) as caught:
        SearchServiceStub(channel).SearchBatch(request)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert dict(caught.value.trailing_metadata()).get("asc-query-index") == blamed


def test_long_responses_are_encoded_in_pieces_until_the_deadline(tmp_path):
    texts = {str(i): f"rate {i} " + "é, " * 100_000 * (i % 4) for i in range(8)}
    build([{"id": id_, "text": text} for id_, text in texts.items()], tmp_path)
    shard, options = open_shard(tmp_path, 0), Options(fields=["title", "text"], explain=True)
    answer = shard.search("rate unknown", options=options)
    message = encode_batch([encode_response(answer, 1, inf)] * 2)
    batch = pb.SearchBatchResponse.FromString(encoded := bytes(message))
    assert len(batch.responses) == 2 and len(message) == len(encoded)
    for response in batch.responses:
        assert {field.name: field.values for field in response.fields} == answer.fields
        assert response.explanation.unmatched == ["unknown"]
        shares = [dict(zip(s.terms, s.weights, strict=True)) for s in response.explanation.shares]
        assert shares == answer.explanation.shares

    ids, fields = shard.get(list(texts), ["text"])
    expected = pb.GetResponse(
        ids=texts, fields=[{"name": "text", "values": texts.values()}], generation=1
    )
    assert bytes(encode_documents(ids, fields, 1, inf)) == expected.SerializeToString()
    with pytest.raises(TimeoutError):
        encode_response(answer, 1, -inf)
    with pytest.raises(TimeoutError):
        encode_documents(ids, fields, 1, -inf)


def test_get_ignores_the_options_that_are_for_searching(channel):
    request = pb.GetRequest(ids=["d0-margin"], options={"mu": 0, "algorithm": "none"})
    assert SearchServiceStub(channel).Get(request).ids == ["d0-margin"]
