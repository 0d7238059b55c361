"""SearchStream, as a client in another language sees it: every guarantee holds call by call."""

import threading
import time
from contextlib import ExitStack
from math import nan
from queue import SimpleQueue
from unittest.mock import Mock

import grpc
import psutil
import pytest
from grpc import StatusCode

from asc_client import Client
from asc_contract.limits import MAX_MESSAGE_CALLS, MAX_REQUEST_BYTES
from asc_core import Shard, build
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server import running, scheduler
from support.daemons import PATIENCE, asc_serve, eventually, free_port
from support.scan import hits, ranked, scan
from support.scraping import metrics

QUERY = {"vector": {"terms": ["w1"], "weights": [1]}}
ONE, MANY = {"query": QUERY}, {"queries": [QUERY] * 100}
CODES = {code.value[0]: code.name for code in StatusCode}


class RawStream:
    def __init__(self, node, metadata=None):
        self.unsent, self.replies = SimpleQueue(), {}
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        channel = grpc.insecure_channel(node.address, options)
        self.stub = SearchServiceStub(channel)
        self.call = channel.stream_stream("/asc.v1.SearchService/SearchStream")(
            iter(self.unsent.get, None), PATIENCE, metadata
        )
        self.close = lambda: (self.unsent.put(None), channel.close())

    def send(self, *calls, cancelled=()):
        self.unsent.put(pb.StreamRequest(calls=calls, cancelled=cancelled).SerializeToString())

    def search(self, ids):
        self.send(*({"id": id_, "search": ONE} for id_ in ids))

    def outcomes(self, count):
        """Reads until it has had that many replies in all, and gives the status of each by id."""
        while len(self.replies) < count:
            message = pb.StreamResponse.FromString(next(self.call))
            self.replies |= {reply.id: reply for reply in message.replies}
        return {id_: CODES[reply.failure.code] for id_, reply in self.replies.items()}


@pytest.fixture
def start(fleet, one_shard):
    def start(folder=one_shard, **settings):
        node = fleet.start(folder, metrics_port=(port := free_port()), **settings)
        node.metrics, node.depth = lambda: metrics(port), lambda: metrics(port)["asc_queue_depth"]

        def open_stream(**options):
            streams.callback((stream := RawStream(node, **options)).close)
            return stream

        node.open = open_stream
        return node

    with ExitStack() as streams:
        yield start


def test_each_call_of_a_message_ends_as_it_would_alone(start, corpus):
    stream, options = (node := start()).open(), {"fields": ["text"], "explain": True}
    requests = {
        "search": pb.SearchRequest(query=QUERY, options=options),
        "batch": pb.SearchBatchRequest(queries=[QUERY, {}], options=options),
        "get": pb.GetRequest(ids=[corpus.documents[7]["id"], "absent"]),
    }
    stream.send(
        {"id": 1, "search": {"query": {"k": 0}}},
        {"id": 2, "search": requests["search"]},
        {"id": 3, "batch": {"queries": [QUERY, QUERY, {"threshold": -1}]}},
        {"id": 4, "batch": requests["batch"]},
        {"id": 5, "search": ONE | {"options": {"generation_id": "gone"}}},
        {"id": 6, "search": ONE | {"options": {"mu": 0}}},
        {"id": 7},
        {"id": 8, "search": ONE, "timeout": 0},
        {"id": 9, "search": ONE, "timeout": nan},
        {"id": 10, "batch": {}},
        {"id": 2**64 - 1, "get": requests["get"], "timeout": PATIENCE},
    )
    assert stream.outcomes(11) == {
        **dict.fromkeys([2, 4, 10, 2**64 - 1], "OK"),
        **dict.fromkeys([1, 3, 6, 7, 9], "INVALID_ARGUMENT"),
        5: "FAILED_PRECONDITION",
        8: "DEADLINE_EXCEEDED",
    }
    seen, replies, stub = node.metrics(), stream.replies, stream.stub
    found = list(zip(replies[2].search.ids, replies[2].search.scores, strict=True))
    assert found == ranked(scan(corpus.documents, {"w1": 1}))[:10]
    assert replies[2].search == stub.Search(requests["search"])
    assert replies[4].batch == stub.SearchBatch(requests["batch"])
    assert replies[2**64 - 1].get == stub.Get(requests["get"]) and replies[2**64 - 1].get.ids
    assert replies[3].failure.query_index == 2 and not replies[6].failure.HasField("query_index")
    assert seen["asc_calls_total INVALID_ARGUMENT Search"] == 4
    assert seen["asc_calls_total OK SearchBatch"] == seen["asc_call_seconds_count SearchBatch"] == 2


def test_a_client_that_closes_its_side_still_gets_its_replies(start):
    stream = start().open()
    stream.search(range(50))
    stream.unsent.put(None)
    assert stream.outcomes(50) == dict.fromkeys(range(50), "OK")
    assert not list(stream.call) and stream.call.code() == StatusCode.OK


def test_a_slow_query_lets_its_neighbours_go_first(start, monkeypatch):
    """The slow one outlasts any turn. With no deadline, it runs until the test lets it finish."""
    monkeypatch.setattr(scheduler, "OVERRUN_SECONDS", PATIENCE)  # so no other query seems slow
    stream, may_finish, plan = start().open(), threading.Event(), Shard.plan

    def slow_if_k_is_7(shard, query, k, threshold, options, deadline):
        is_cut_off = deadline < time.monotonic() + PATIENCE + scheduler.WORKER_TURN_SECONDS
        if k == 7 and (is_cut_off or not may_finish.wait(PATIENCE)):
            raise TimeoutError
        return plan(shard, query, k, threshold, options, deadline)

    monkeypatch.setattr(Shard, "plan", slow_if_k_is_7)
    slow = {"id": 2, "search": {"query": QUERY | {"k": 7}}}
    stream.send({"id": 1, "search": ONE}, slow, {"id": 3, "search": ONE})
    assert stream.outcomes(2) == {1: "OK", 3: "OK"}
    assert stream.stub.Describe(pb.DescribeRequest(), PATIENCE / 2).shard_count == 1
    may_finish.set()
    assert stream.outcomes(3)[2] == "OK" and len(stream.replies[2].search.ids) == 7


def test_a_search_that_outlasts_a_turn_starts_again_and_is_right(start, tmp_path):
    vector = {f"t{term}": 1 + term % 7 for term in range(2000)}
    documents = [{"id": str(n), "vector": vector | {f"t{n}": 9 + n}} for n in range(200)]
    build(documents, tmp_path)
    with Client.connect(start(tmp_path).address) as client:
        queries = [{"t1": 1}, vector, {"t2": 1}] * 2
        found = client.search_batch(queries, 100, algorithm="daat", explain=True)
    assert list(map(hits, found)) == [ranked(scan(documents, query))[:100] for query in queries]


def test_expired_and_cancelled_calls_are_not_searched(start):
    stream = (node := start()).open()
    node.flowing.clear()
    stream.send({"id": 1, "batch": MANY})
    eventually(lambda: node.searches)
    stream.send({"id": 2, "search": ONE}, {"id": 3, "search": ONE, "timeout": 0.05})
    stream.send({"id": 4, "search": ONE}, cancelled=[1, 2, 99])
    eventually(lambda: node.metrics()["asc_calls_total CANCELLED Search"] and node.depth() == 2)
    time.sleep(0.05)
    node.flowing.set()
    assert stream.outcomes(2) == {3: "DEADLINE_EXCEEDED", 4: "OK"}
    assert node.searches == 2


def test_a_stream_that_is_dropped_takes_its_calls_along(start):
    stream = (node := start()).open()
    node.flowing.clear()
    stream.search(range(10))
    eventually(lambda: node.depth() == 10 and node.searches)
    stream.call.cancel()
    eventually(lambda: node.depth() == 0)


def test_a_full_queue_sheds_the_calls_of_whoever_has_most(start):
    node = start(queue=8)
    greedy, modest = node.open(), node.open()
    node.flowing.clear()
    greedy.search(range(10))
    assert greedy.outcomes(2) == dict.fromkeys([8, 9], "RESOURCE_EXHAUSTED")
    modest.search(range(5))
    assert modest.outcomes(1) == {4: "RESOURCE_EXHAUSTED"}
    unary = modest.stub.Search.future(pb.SearchRequest(**ONE))
    eventually(lambda: node.metrics()["asc_calls_total RESOURCE_EXHAUSTED Search"] == 8)
    assert node.depth() == 8
    node.flowing.set()
    assert greedy.outcomes(10) == dict(enumerate(["OK"] * 3 + ["RESOURCE_EXHAUSTED"] * 7))
    assert modest.outcomes(5) == dict(enumerate(["OK"] * 4 + ["RESOURCE_EXHAUSTED"]))
    assert unary.code() == StatusCode.OK


def test_a_single_query_overtakes_a_batch_on_its_own_stream(start):
    stream = (node := start()).open()
    node.flowing.clear()
    stream.send({"id": 1, "batch": MANY})
    eventually(lambda: node.searches)
    stream.search([2])
    eventually(lambda: node.depth() == 2)
    time.sleep(0.01)  # so that the batch's turn is over
    node.flowing.set()
    assert list(stream.outcomes(2)) == [2, 1]


def test_a_client_that_stops_reading_holds_neither_the_queue_nor_much_memory(start, tmp_path):
    build([{"id": "long", "text": "x" * (4 << 20), "vector": {"w1": 1}}], tmp_path)
    node, long = start(tmp_path, queue=40), ONE | {"options": {"fields": ["text"]}}
    deaf, other = node.open(), node.open()
    deaf.send(*({"id": id_, "search": long} for id_ in range(40)))

    def has_stalled():
        """The queue is also empty for a moment while gRPC's buffers take in each early reply."""
        answered = node.metrics()["asc_calls_total OK Search"]
        time.sleep(0.3)
        is_idle = node.metrics()["asc_calls_total OK Search"] == answered and node.depth() == 0
        return answered and is_idle

    eventually(has_stalled)
    other.search(range(40))
    assert other.outcomes(40) == dict.fromkeys(range(40), "OK")
    assert node.metrics()["asc_calls_total OK Search"] < 40 + 20
    assert deaf.outcomes(40) == dict.fromkeys(range(40), "OK")


def test_stopping_does_not_wait_for_a_client_that_has_stopped_reading(start, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "DRAIN_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr(running, "LAST_REPLIES_SECONDS", 0.1)
    build([{"id": "long", "text": "x" * (4 << 20), "vector": {"w1": 1}}], tmp_path)
    node, long = start(tmp_path), ONE | {"options": {"fields": ["text"]}}
    node.open().send(*({"id": id_, "search": long} for id_ in range(40)))
    eventually(lambda: node.metrics()["asc_calls_total OK Search"] and node.depth() == 0)
    (stopping := threading.Thread(target=node.stop, daemon=True)).start()
    eventually(lambda: not stopping.is_alive())


def test_a_fault_in_a_search_fails_its_batch_once(start, monkeypatch):
    stream, run = start().open(), Mock(side_effect=MemoryError)
    monkeypatch.setattr(Shard, "run", run)
    stream.send({"id": 1, "batch": MANY})
    assert stream.outcomes(1) == {1: "INTERNAL"} and run.call_count == 1


def test_a_short_time_budget_is_not_cut_off_to_be_spent_again(start, monkeypatch):
    stream, plan, allowed = start().open(), Shard.plan, []

    def noted(shard, *arguments):
        allowed.append(arguments[-1] - sent)
        return plan(shard, *arguments)

    monkeypatch.setattr(Shard, "plan", noted)
    sent = time.monotonic()
    stream.send({"id": 1, "search": ONE | {"options": {"time_budget": 0.04}}})
    assert stream.outcomes(1) == {1: "OK"} and allowed[0] > 0.04


def test_stopping_answers_the_calls_that_were_taken_and_no_more(start):
    node = start()
    busy, idle = node.open(), node.open()
    idle.call.initial_metadata()
    node.flowing.clear()
    busy.search([1, 2])
    eventually(lambda: node.depth() == 2)
    (stopping := threading.Thread(target=node.stack.close)).start()
    assert not list(idle.call)
    busy.search([3])
    assert busy.outcomes(1) == {3: "UNAVAILABLE"}
    node.flowing.set()
    assert busy.outcomes(3) == {3: "UNAVAILABLE", 1: "OK", 2: "OK"} and not list(busy.call)
    stopping.join()


def test_a_stream_needs_the_token(start, tmp_path):
    (tmp_path / "token").write_text("right\n")
    node = start(token_file=str(tmp_path / "token"))
    for metadata in (None, [("authorization", "Bearer wrong")]):
        (stream := node.open(metadata=metadata)).search([1])
        assert stream.call.code() == StatusCode.UNAUTHENTICATED
    (stream := node.open(metadata=[("authorization", "Bearer right")])).search([1])
    assert stream.outcomes(1) == {1: "OK"} and node.searches == 1


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (b"\xff", StatusCode.INVALID_ARGUMENT, "malformed"),
        (b"\n\0" * (MAX_MESSAGE_CALLS + 1), StatusCode.INVALID_ARGUMENT, "1025 calls; the limit"),
        (bytes(MAX_REQUEST_BYTES + 1), StatusCode.RESOURCE_EXHAUSTED, "larger than max"),
    ],
    ids=["malformed", "calls", "bytes"],
)
def test_a_bad_message_ends_only_its_own_stream(start, content, code, cause):
    node = start()
    stream, other = node.open(), node.open()
    stream.unsent.put(content)
    assert stream.call.code() == code and cause in stream.call.details()
    other.search([1])
    assert other.outcomes(1) == {1: "OK"}


def test_500_idle_clients_cost_neither_end_any_threads(one_shard, corpus):
    expected = ranked(scan(corpus.documents, {"w1": 1}))[:10]
    with asc_serve(one_shard, "--shard", 0) as (process, addresses), ExitStack() as stack:
        server, clients, threads = psutil.Process(process.pid), [], threading.active_count()
        for _ in range(500):
            clients.append(stack.enter_context(Client.connect(addresses)))
            assert hits(clients[-1].search({"w1": 1})) == expected
        assert len(server.net_connections()) > 500 and server.num_threads() < 100
        assert threading.active_count() < threads + 10
        assert all(hits(client.search({"w1": 1})) == expected for client in clients[::50])
