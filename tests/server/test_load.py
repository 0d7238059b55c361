"""What a daemon does with more than it can do, and what it tells its operator."""

import json
import shutil
import threading
import time
from collections import Counter

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

from asc_client import Client, InvalidQueryError
from asc_contract import wire
from asc_contract.limits import MAX_BATCH_QUERIES, MAX_K, MAX_REQUEST_BYTES, MAX_VECTOR_ENTRIES
from asc_core import Follower, build
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server import running
from support.daemons import PATIENCE, asc_serve, eventually, free_port
from support.scraping import metrics

QUERY = {"vector": {"terms": ["w1"], "weights": [1]}}
ONE, MANY = pb.SearchRequest(query=QUERY), pb.SearchBatchRequest(queries=[QUERY] * 100)


@pytest.fixture
def start(fleet, one_shard):
    def start(**settings):
        node = fleet.start(one_shard, metrics_port=(port := free_port()), **settings)
        node.channel = node.stack.enter_context(grpc.insecure_channel(node.address))
        node.stub, node.metrics = SearchServiceStub(node.channel), lambda: metrics(port)
        return node

    return start


def queue_up(node, call):
    depth = node.metrics()["asc_queue_depth"]
    future = call()
    eventually(lambda: node.metrics()["asc_queue_depth"] > depth)
    return future


def test_a_full_queue_sheds_and_keeps_room_for_single_queries(start):
    node = start(queue=4)
    node.flowing.clear()
    calls = [queue_up(node, lambda: node.stub.SearchBatch.future(MANY)) for _ in range(3)]
    assert node.stub.SearchBatch.future(MANY).code() == StatusCode.RESOURCE_EXHAUSTED
    calls.append(queue_up(node, lambda: node.stub.Search.future(ONE)))
    assert node.stub.Search.future(ONE).code() == StatusCode.RESOURCE_EXHAUSTED
    assert HealthStub(node.channel).Check(HealthCheckRequest(), PATIENCE / 2).status
    assert node.stub.Describe(pb.DescribeRequest(), PATIENCE / 2).shard_count == 1
    node.flowing.set()
    assert [call.code() for call in calls] == [StatusCode.OK] * 4
    seen = node.metrics()
    assert seen["asc_calls_total RESOURCE_EXHAUSTED Search"] == 1
    assert seen["asc_calls_total OK SearchBatch"] == seen["asc_call_seconds_count SearchBatch"] == 3
    assert seen["asc_queries_total"] == 301 and seen["asc_ready"] == 1
    each = calls[-1].result().segments_scored
    assert seen["asc_segments_scored_total"] == 301 * each
    assert seen["asc_segments_skipped_total"] == 301 * (752 - each)


def test_expired_and_cancelled_work_is_dropped_even_in_a_batch(start):
    node = start()
    node.flowing.clear()
    batch = queue_up(node, lambda: node.stub.SearchBatch.future(MANY))
    eventually(lambda: node.searches)
    cancelled = queue_up(node, lambda: node.stub.Search.future(ONE))
    assert node.stub.Search.future(ONE, 0.3).code() == StatusCode.DEADLINE_EXCEEDED
    assert batch.cancel() and cancelled.cancel()
    time.sleep(0.5)
    node.flowing.set()
    eventually(lambda: node.metrics()["asc_queue_depth"] == 0)
    assert node.searches == 1


def test_a_single_query_overtakes_a_batch(start, monkeypatch):
    node, ks, real = start(), [], wire.read_query
    monkeypatch.setattr(wire, "read_query", lambda query: ks.append(query.k) or real(query))
    node.flowing.clear()
    batch = queue_up(node, lambda: node.stub.SearchBatch.future(MANY))
    eventually(lambda: node.searches)
    single = queue_up(node, lambda: node.stub.Search.future(pb.SearchRequest(query={"k": 7})))
    time.sleep(0.3)
    node.flowing.set()
    assert single.code() == batch.code() == StatusCode.OK
    assert ks.index(7) < 100


def test_stopping_finishes_the_calls_under_way(fleet, one_shard):
    node = fleet.start(one_shard)
    node.flowing.clear()
    with grpc.insecure_channel(node.address) as channel:
        call = SearchServiceStub(channel).Search.future(ONE)
        eventually(lambda: node.searches)
        threading.Timer(0.3, node.flowing.set).start()
        node.stack.close()
        assert len(call.result().ids) == 10


@pytest.mark.parametrize(
    ("queries", "code", "cause"),
    [
        ([{"k": MAX_K + 1}], StatusCode.INVALID_ARGUMENT, "k is 100001; the limit is 100000"),
        ([{}] * (MAX_BATCH_QUERIES + 1), StatusCode.INVALID_ARGUMENT, "1025 queries; the limit"),
        ([{"k": MAX_K}] * 11, StatusCode.INVALID_ARGUMENT, "1100000 hits; the limit"),
        (
            [{"vector": {"terms": [""] * (n := MAX_VECTOR_ENTRIES + 1), "weights": [0] * n}}],
            StatusCode.INVALID_ARGUMENT,
            "300001 entries; the limit",
        ),
        ([{"text": " " * MAX_REQUEST_BYTES}], StatusCode.RESOURCE_EXHAUSTED, "larger than max"),
    ],
    ids=["k", "batch", "hits", "entries", "bytes"],
)
def test_limits(start, queries, code, cause):
    stub = start().stub
    call = stub.SearchBatch.future(pb.SearchBatchRequest(queries=queries))
    assert call.code() == code and cause in call.details()
    assert stub.SearchBatch(pb.SearchBatchRequest(queries=[{"k": MAX_K}] * 10)).responses


def test_the_sdk_tells_a_limit_from_an_overload(fleet, tmp_path):
    build(({"id": i, "vector": {}} for i in range(MAX_K + 1)), tmp_path, store_fields=False)
    with Client.connect(fleet.start(tmp_path).address) as client:
        with pytest.raises(InvalidQueryError, match="limit through daemons is 100000"):
            client.search({}, MAX_K + 1)
        with pytest.raises(InvalidQueryError, match="larger than max"):
            client.search({" " * MAX_REQUEST_BYTES: 1})


def test_it_is_alive_while_it_loads_and_ready_only_after(fleet, one_shard, monkeypatch):
    port, real, seen = free_port(), Follower.open, []

    def statuses():
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            check = HealthStub(channel).Check
            found = (check(HealthCheckRequest(service=name)).status for name in ("liveness", ""))
            return list(map(HealthCheckResponse.ServingStatus.Name, found))

    monkeypatch.setattr(Follower, "open", lambda *a, **k: seen.append(statuses()) or real(*a, **k))
    fleet.start(one_shard, health_port=port)
    assert [*seen, statuses()] == [["SERVING", "NOT_SERVING"], ["SERVING", "SERVING"]]


def test_damage_to_the_files_cannot_reach_a_running_daemon(one_shard, tmp_path):
    folder = shutil.copytree(one_shard, tmp_path / "index")
    with asc_serve(folder) as (_, addresses), Client.connect(addresses) as client:
        before = list(client.search({"w1": 1}, fields=["text"]))
        for file in folder.iterdir():
            file.write_bytes(b"")
        assert list(client.search({"w1": 1}, fields=["text"])) == before


def test_logs_are_json_and_hold_no_query_or_token(one_shard, tmp_path):
    (tmp_path / "token").write_text("right-secret\n")
    with asc_serve(one_shard, "--token-file", tmp_path / "token") as (process, addresses):
        with Client.connect(addresses, token="right-secret") as client:
            for _ in range(20):
                with pytest.raises(InvalidQueryError, match="confidential"):
                    client.search({"confidential": -1})
        with pytest.raises(Exception, match="refused this client"):
            Client.connect(addresses, token="wrong-secret")
        process.terminate()
        log = process.communicate(timeout=PATIENCE)[1]
    assert "confidential" not in log and "secret" not in log
    lines = list(map(json.loads, log.splitlines()))
    events = [line["event"] for line in lines]
    assert list(dict.fromkeys(events)) == [
        "loading",
        "ready",
        "calls failed",
        "draining",
        "stopped",
    ]
    codes = [line["code"] for line in lines for _ in range(line.get("count", 0))]
    assert Counter(codes) == {"INVALID_ARGUMENT": 20, "UNAUTHENTICATED": 1}


def test_a_fault_of_ours_is_logged_without_its_text(start, monkeypatch, caplog):
    monkeypatch.setattr(wire, "read_query", lambda query: {}["confidential"])
    call = start().stub.Search.future(ONE)
    assert (call.code(), call.details()) == (StatusCode.INTERNAL, "the server hit a KeyError")
    (record,) = (each for each in caplog.records if each.levelname == "ERROR")
    assert record.fields["at"] and "confidential" not in str(vars(record))


def test_open_streams_hold_up_neither_health_nor_stopping(fleet, one_shard, monkeypatch):
    monkeypatch.setattr(running, "DRAIN_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr(running, "LAST_REPLIES_SECONDS", 0.1)
    node, ended = fleet.start(one_shard), threading.Event()
    with grpc.insecure_channel(node.address) as channel:
        reflect = ServerReflectionStub(channel).ServerReflectionInfo
        streams = [reflect(iter(ended.wait, True)) for _ in range(8)]
        streams.append(HealthStub(channel).Watch(HealthCheckRequest()))
        try:
            assert next(streams[-1]).status == HealthCheckResponse.SERVING
            assert HealthStub(channel).Check(HealthCheckRequest(), PATIENCE / 2).status
            threading.Thread(target=node.stop, daemon=True).start()
            eventually(lambda: all(stream.done() for stream in streams[:-1]))
        finally:
            ended.set()
