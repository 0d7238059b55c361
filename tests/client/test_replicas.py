import asyncio
import gc
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import grpc
import pytest

from asc_client import (
    Client,
    DeadlineExceededError,
    InvalidQueryError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)
from asc_client.remote import replicas
from asc_client.remote.turns import Turns
from asc_core.indexing.partition import shard_of
from asc_protos.event_loop import on_loop
from asc_protos.v1.search_pb2 import SearchRequest
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server.service import SearchService
from support.corpora import Corpus
from support.daemons import PATIENCE, eventually, free_port
from support.fleet import addresses
from support.scan import hits, ranked, scan

QUERY = {"w1": 2, "w76": 1}


@pytest.fixture(scope="module")
def ranking(corpus):
    return ranked(scan(corpus.documents, QUERY))


@pytest.fixture
def no_hedging(monkeypatch):
    """So that a busy machine cannot change who is asked."""
    monkeypatch.setattr(replicas, "FIRST_HEDGE_DELAY", PATIENCE)
    monkeypatch.setattr(replicas, "LEAST_HEDGE_DELAY", PATIENCE)
    monkeypatch.setattr(replicas, "PROBE_TIMEOUT", PATIENCE)


def is_used(client, node):
    before = node.searches
    client.search(QUERY)
    return node.searches > before


def test_replicas_share_single_queries_and_batches(fleet, one_shard, ranking, no_hedging):
    a, b = fleet.start(one_shard), fleet.start(one_shard)
    with Client.connect(addresses(a, b)) as client:
        assert all(hits(client.search(QUERY)) == ranking[:10] for _ in range(100))
        assert a.searches + b.searches == 100 and min(a.searches, b.searches) >= 25
        queries = [{f"w{number % 300}": 1} for number in range(1500)]
        found = client.search_batch(queries)
        assert min(a.searches, b.searches) > 300
    assert list(map(hits, found)) == list(map(hits, Client.open(one_shard).search_batch(queries)))


def test_a_failed_replica_is_left_and_returns_to_use(fleet, one_shard, ranking):
    a, b = fleet.start(one_shard), fleet.start(one_shard)
    with Client.connect(addresses(a, b)) as client:
        a.stop()
        assert all(hits(client.search(QUERY)) == ranking[:10] for _ in range(10))
        assert all(hits(each) == ranking[:10] for each in client.search_batch([QUERY] * 500))
        again = fleet.start(one_shard, port=a.port)
        eventually(lambda: is_used(client, again))


def test_a_replica_that_is_down_at_first_joins_later(fleet, one_shard):
    a, port = fleet.start(one_shard), free_port()
    with Client.connect([a.address, f"127.0.0.1:{port}"]) as client:
        late = fleet.start(one_shard, port=port)
        eventually(lambda: is_used(client, late))


def test_a_stalled_daemon_gets_one_more_probe_and_its_late_answer_counts(
    fleet, one_shard, monkeypatch
):
    describe, answering, unanswered = SearchService._describe, threading.Event(), []

    async def stalling(*arguments):
        if not answering.is_set():
            unanswered.append(arguments)
            await asyncio.to_thread(answering.wait, PATIENCE)
        return await describe(*arguments)

    monkeypatch.setattr(SearchService, "_describe", stalling)
    monkeypatch.setattr(replicas, "RECOVERY_PROBE_TIMEOUT", PATIENCE)
    answering.set()
    with Client.connect(fleet.start(one_shard).address) as client:
        (replica,) = client._connection.open().pool.daemons_up()
        answering.clear()
        try:
            eventually(lambda: unanswered and not replica.is_up)
            eventually(lambda: replica._is_probing)
            time.sleep(4 * replicas.PROBE_TIMEOUT)  # for it to send what it would
            assert len(unanswered) <= 2
            monkeypatch.setattr(replicas.Replica, "probe", lambda *_: None)
        finally:
            stall_ended = time.monotonic()
            answering.set()
        eventually(lambda: replica.is_up)
        assert replica.slow_until > stall_ended


def test_probes_do_not_pile_up_behind_a_busy_event_loop(fleet, one_shard, no_polling):
    with Client.connect(fleet.start(one_shard).address) as client:
        (replica,) = client._connection.open().pool.daemons_up()
        replica.describe = AsyncMock(wraps=replica.describe)

        async def hold_the_loop():
            for second in range(10):
                replica.probe(second)
            await asyncio.sleep(0)

        on_loop(hold_the_loop())
        assert replica.describe.call_count == 1


def test_a_slow_replica_is_hedged(fleet, one_shard, ranking):
    slow, quick = fleet.start(one_shard), fleet.start(one_shard)
    with Client.connect(addresses(slow, quick), timeout=PATIENCE / 2) as client:
        slow.flowing.clear()
        while not slow.searches:
            assert hits(client.search(QUERY)) == ranking[:10]
        slow.flowing.set()
        eventually(lambda: is_used(client, slow))


def test_a_bad_query_is_not_tried_again(fleet, one_shard, no_hedging):
    a, b = fleet.start(one_shard), fleet.start(one_shard)
    with Client.connect(addresses(a, b)) as client, pytest.raises(InvalidQueryError):
        client.search({"w1": -1})
    assert a.searches + b.searches == 1


def test_a_shed_call_moves_to_a_replica_with_room(fleet, one_shard, ranking, no_hedging):
    a, b = fleet.start(one_shard, queue=1), fleet.start(one_shard)
    a.flowing.clear()
    held = SearchServiceStub(grpc.insecure_channel(a.address)).Search.future(SearchRequest())
    eventually(lambda: a.searches)
    with Client.connect(addresses(a, b)) as client:
        assert all(hits(client.search(QUERY)) == ranking[:10] for _ in range(4))
        b.stop()
        for _ in range(3):
            with pytest.raises(OverloadedError, match=a.address):
                client.search(QUERY)
    with Client.connect(a.address) as client, pytest.raises(OverloadedError, match="shard 0 at"):
        client.search(QUERY)
    assert not held.done()


def test_threads_share_a_client_without_filling_a_queue(fleet, index, corpus):
    nodes = [fleet.start(index, shard) for shard in (0, 1, 2, 0)]
    queries = [Corpus(seed, 0, vocabulary=300).draw(10) for seed in range(400)]
    with Client.connect(addresses(*nodes)) as client, ThreadPoolExecutor(200) as threads:
        found = list(threads.map(client.search, queries))
    assert list(map(hits, found)) == list(map(hits, Client.open(index).search_batch(queries)))


def test_slots_go_to_those_who_waited():
    slots, order = Turns(1), []
    assert slots.acquire(None) and not slots.acquire(0.01)
    with ThreadPoolExecutor() as threads:
        threads.submit(lambda: (slots.acquire(None), order.append("waiter"), slots.release()))
        eventually(lambda: slots._waiting)
        slots.release()
        assert slots.acquire(PATIENCE) and order == ["waiter"]


def test_many_batches_fit_the_queue_of_the_last_replica(fleet, one_shard, no_hedging):
    a, b = fleet.start(one_shard, queue=32), fleet.start(one_shard, queue=32)
    with Client.connect(addresses(a, b)) as client, ThreadPoolExecutor(16) as threads:
        a.flowing.clear()
        b.stop()
        batches = [threads.submit(client.search_batch, [QUERY] * 800) for _ in range(16)]
        eventually(lambda: client._connection.open().pool.shards[0].rpcs() >= 16)
        a.flowing.set()
        assert [len(batch.result()) for batch in batches] == [800] * 16


def test_a_new_index_at_new_addresses_is_told_apart(fleet, one_shard, index, dns):
    old = fleet.start(one_shard, host="127.0.0.2")
    dns["asc.test"] = ["127.0.0.2"]
    with Client.connect(f"asc.test:{old.port}") as client:
        fleet.start(index, host="127.0.0.3", port=old.port)
        dns["asc.test"] = ["127.0.0.3"]
        eventually(client._connection.open().pool.change_of_index)
        assert client.search(QUERY).exact
        old.stop()
        for allow_partial in (False, True):
            with pytest.raises(TopologyError, match="serves another index"):
                client.search(QUERY, allow_partial=allow_partial)


def test_a_name_with_many_addresses_is_followed(fleet, index, ranking, dns):
    port = free_port()
    nodes = [fleet.start(index, n, host=f"127.0.0.{n + 2}", port=port) for n in range(3)]
    dns["asc.test"] = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
    with Client.connect(f"asc.test:{port}") as client:
        assert hits(client.search(QUERY)) == ranking[:10]
        moved = fleet.start(index, 0, host="127.0.0.5", port=port)
        dns["asc.test"] = ["127.0.0.3", "127.0.0.4", "127.0.0.5"]
        eventually(lambda: is_used(client, moved))
        eventually(lambda: not any(is_used(client, nodes[0]) for _ in range(10)))

        dns["asc.test"] = []  # what was known stays in use
        client._connection.open().pool._refresh()
        assert hits(client.search(QUERY)) == ranking[:10]


def test_an_address_that_passes_to_another_shard_follows_it(fleet, index, ranking):
    nodes = [fleet.start(index, shard) for shard in (0, 1, 2, 0)]
    with Client.connect(addresses(*nodes)) as client:
        nodes[0].stop()
        heir = fleet.start(index, 1, port=nodes[0].port)
        eventually(lambda: hits(client.search(QUERY)) == ranking[:10] and heir.searches)
        nodes[1].stop()
        assert hits(client.search(QUERY)) == ranking[:10]


@pytest.mark.parametrize("fanout", [None, "quota", "chain"])
def test_a_partial_answer_is_the_living_shards_best(fleet, index, ranking, fanout):
    nodes = [fleet.start(index, shard) for shard in range(3)]
    living = [hit for hit in ranking if shard_of(hit[0], 3) != 1]
    options = {"k": 50, "allow_partial": True, "fanout": fanout, "fields": ["text"]}
    with Client.connect(addresses(*nodes)) as client:
        whole = client.search(QUERY, **options)
        assert (hits(whole), whole.exact, whole.missing_shards) == (ranking[:50], True, ())
        nodes[1].stop()
        for result in (
            client.search(QUERY, **options),
            *client.search_batch([QUERY] * 300, **options),
        ):
            assert hits(result) == living[:50] and result[0].text == ""
            assert (result.exact, result.missed_bound) == (False, math.inf)
            assert result.missing_shards == (1,)
        with pytest.raises(ShardUnavailableError, match="shard 1"):
            client.search(QUERY, fanout=fanout)
        with pytest.raises(InvalidQueryError):
            client.search({"w1": -1}, **options)


def test_a_shard_that_is_too_slow_is_left_out(fleet, index, ranking):
    nodes = [fleet.start(index, shard) for shard in range(3)]
    nodes[0].flowing.clear()
    with Client.connect(addresses(*nodes)) as client:
        result = client.search(QUERY, allow_partial=True, timeout=2)
        with pytest.raises(DeadlineExceededError, match="shard 0"):
            client.search(QUERY, timeout=0.2)
    assert result.missing_shards == (0,)
    assert hits(result) == [hit for hit in ranking if shard_of(hit[0], 3)][:10]


def test_connecting_without_a_shard(fleet, index, ranking):
    node, port = fleet.start(index, 2), free_port()
    with Client.connect([node.address, f"127.0.0.1:{port}"], allow_partial=True) as client:
        assert client.topology == Client.open(index).topology
        assert client.search(QUERY).missing_shards == (0, 1)
        with pytest.raises(ShardUnavailableError, match="no daemon serves shard 0"):
            client.search(QUERY, allow_partial=False)
        fleet.start(index, 0, port=port)
        eventually(lambda: client.search(QUERY).missing_shards == (1,))


def test_a_forgotten_client_leaves_no_thread_and_no_task(fleet, one_shard, dns):
    def watchers():
        return {thread for thread in threading.enumerate() if thread.name == "asc-client"}

    async def probers():
        return {task for task in asyncio.all_tasks() if "_keep_probing" in repr(task)}

    dns["asc.test"], threads, tasks = ["127.0.0.1"], watchers(), on_loop(probers())
    client = Client.connect(f"asc.test:{fleet.start(one_shard).port}")
    (watcher,), (prober,) = watchers() - threads, on_loop(probers()) - tasks
    del client
    gc.collect()
    eventually(lambda: not watcher.is_alive() and prober.done())
