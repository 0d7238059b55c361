"""How the SDK uses its streams."""

import asyncio
import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from asc_client import (
    AscError,
    AsyncClient,
    Client,
    DeadlineExceededError,
    InvalidQueryError,
    ShardUnavailableError,
)
from asc_client.remote import stream
from asc_contract.limits import MAX_REQUEST_BYTES
from asc_protos.event_loop import doorbell
from asc_server import service
from asc_server.stream import Stream
from support.daemons import PATIENCE, asc_serve, eventually
from support.scan import hits, ranked, scan

QUERIES = [{f"w{number}": 1} for number in range(12)]


@pytest.fixture
def messages(monkeypatch):
    """Each message that a daemon reads: its stream, and how many calls it brought."""
    seen, take = [], Stream._take

    def noted(stream, content):
        seen.append((stream, len(service.pb.StreamRequest.FromString(content).calls)))
        take(stream, content)

    monkeypatch.setattr(Stream, "_take", noted)
    return seen


def in_flight(client):
    return client._connection.current().pool.shards[0].rpcs()


def test_a_lone_caller_uses_one_stream_and_waits_for_no_timer(
    fleet, one_shard, messages, monkeypatch
):
    monkeypatch.setattr(stream, "HOLD_SECONDS", PATIENCE)
    with Client.connect(fleet.start(one_shard).address) as client:
        assert all(map(client.search, QUERIES)) and client.get(["absent"]) == [None]
    assert messages == [(messages[0][0], 1)] * 13


def test_waiting_calls_share_a_message_and_fail_alone(fleet, one_shard, corpus, messages):
    bad, huge, may_send = {"w1": -1}, {" " * MAX_REQUEST_BYTES: 1}, threading.Event()
    with Client.connect(fleet.start(one_shard).address) as client, ThreadPoolExecutor(14) as pool:
        doorbell().ring(lambda: may_send.wait(PATIENCE))
        try:
            calls = [pool.submit(client.search, query) for query in (bad, huge, *QUERIES)]
            eventually(lambda: in_flight(client) == 13)
        finally:
            may_send.set()
        assert [type(call.exception()) for call in calls[:2]] == [InvalidQueryError] * 2
        found = [hits(call.result()) for call in calls[2:]]
    assert found == [ranked(scan(corpus.documents, query))[:10] for query in QUERIES]
    assert [count for _, count in messages] == [13]


def test_calls_go_out_behind_slow_ones_and_keep_their_own_deadlines(fleet, one_shard, messages):
    node = fleet.start(one_shard)
    node.flowing.clear()
    with Client.connect(node.address) as client, ThreadPoolExecutor() as pool:
        patient = []
        for count, query in enumerate(QUERIES[:4], 1):
            patient.append(pool.submit(client.search, query))
            eventually(lambda count=count: len(messages) == count)
        with pytest.raises(DeadlineExceededError):
            client.search(QUERIES[0], timeout=0.05)
        (at_daemon,) = {each for each, _ in messages}
        eventually(lambda: messages[-1][1] == 0 and len(at_daemon.calls) == 4)
        node.flowing.set()
        assert all(call.result().ids for call in patient)


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_closing_ends_the_calls_under_way(fleet, one_shard, kind):
    node = fleet.start(one_shard)
    node.flowing.clear()

    async def main():
        client = kind.connect(node.address)
        run = (lambda f, *a: f(*a)) if kind is AsyncClient else asyncio.to_thread
        search = asyncio.ensure_future(run(client.search, QUERIES[0]))
        await asyncio.to_thread(eventually, lambda: node.searches)
        await run(client.close)
        with pytest.raises(AscError, match="closed"):
            await search

    asyncio.run(main())


@pytest.mark.parametrize("allow_partial", [False, True])
def test_a_daemon_without_streams_is_named_as_too_old(fleet, one_shard, monkeypatch, allow_partial):
    monkeypatch.setattr(service, "SEARCH_STREAM", "Absent")
    refused = pytest.raises(ShardUnavailableError, match="older than this client; upgrade daemons")
    with Client.connect(fleet.start(one_shard).address) as client, refused:
        client.search(QUERIES[0], allow_partial=allow_partial)


def test_closing_frees_the_socket_without_a_collection(fleet, one_shard):
    def sockets():
        return [
            each for each in psutil.Process().net_connections() if each.raddr[1:] == (node.port,)
        ]

    node = fleet.start(one_shard)
    gc.disable()
    try:
        with Client.connect(node.address) as client:
            assert client.search(QUERIES[0]) and sockets()
        eventually(lambda: not sockets())
    finally:
        gc.enable()


def test_green_threads_are_refused(monkeypatch):
    """gevent and eventlet replace this function. gRPC would hang under them."""
    monkeypatch.setattr("_thread.start_new_thread", lambda *_: None)
    with pytest.raises(AscError, match="needs real threads"):
        Client.connect("127.0.0.1:1")


INTERRUPTED = """
import asyncio, random, signal, sys, warnings
import grpc
sys.modules["uvloop"] = None  # as where the SDK is installed alone
from asc_client import Client

client, is_searching = Client.connect(sys.argv[1]), False
expected = client.search({"w1": 1}).ids

def interrupt(*_):
    if is_searching:
        raise KeyboardInterrupt

# An interrupt can fall between the making of a coroutine and its first step.
warnings.filterwarnings("ignore", "coroutine .* was never awaited")
signal.signal(signal.SIGALRM, interrupt)
random.seed(0)
for _ in range(500):
    try:
        is_searching = True
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 2e-3))
        while True:
            client.search({"w1": 1})
    except KeyboardInterrupt:
        is_searching = False

async def beside_its_own_use_of_grpc():
    async with grpc.aio.insecure_channel(sys.argv[1].split(",")[0]) as channel:
        describe = channel.unary_unary("/asc.v1.SearchService/Describe")
        for _ in range(100):
            search = asyncio.to_thread(client.search, {"w1": 1})
            result, _ = await asyncio.gather(search, describe(b""))
            assert result.ids == expected

asyncio.run(beside_its_own_use_of_grpc())

def closes_as_the_interpreter_ends():
    with Client.connect(sys.argv[1]) as other:
        yield other.search({"w1": 1})

next(unfinished := closes_as_the_interpreter_ends())
"""


def test_a_client_outlives_ctrl_c_and_another_loop_and_needs_no_closing(index):
    with asc_serve(index) as (_, addresses):
        command = [sys.executable, "-P", "-c", INTERRUPTED, ",".join(addresses)]
        run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (run.returncode, run.stderr) == (0, "")
