import asyncio
import threading
import time

import pytest

from asc_client import (
    AscError,
    AsyncClient,
    Client,
    DeadlineExceededError,
    InvalidQueryError,
    ShardUnavailableError,
)
from support.corpora import Corpus
from support.daemons import PATIENCE, eventually
from support.fleet import addresses

QUERIES = [Corpus(seed, 0, vocabulary=300).draw(10) for seed in range(300)]


def answers(results):
    return [(result.ids, result.scores, result.exact, list(result)) for result in results]


@pytest.mark.parametrize("remote", [False, True])
def test_it_answers_as_the_client_does(fleet, index, remote):
    nodes = [fleet.start(index, shard) for shard in (0, 1, 2, 1)] if remote else []
    expected = answers(Client.open(index).search_batch(QUERIES, 20, fields=["title"]))

    async def main():
        client = AsyncClient.connect(addresses(*nodes)) if remote else AsyncClient.open(index)
        async with client:
            assert client.topology.shards == 3
            singly = [client.search(query, 20, fields=["title"]) for query in QUERIES]
            assert answers(await asyncio.gather(*singly)) == expected
            for fanout in ("quota", "chain"):
                batch = await client.search_batch(QUERIES, 20, fields=["title"], fanout=fanout)
                assert answers(batch) == expected
            with pytest.raises(InvalidQueryError, match=r"queries\[1\]"):
                await client.search_batch([{}, {"w1": -1}])
        with pytest.raises(AscError, match="closed"):
            await client.search({})

    asyncio.run(main())


def test_it_fails_over_and_can_answer_in_part(fleet, index):
    nodes = [fleet.start(index, shard) for shard in (0, 1, 2, 1)]

    async def main():
        client = await AsyncClient.connect(addresses(*nodes))
        whole = await client.search(QUERIES[0])
        nodes[1].stop()
        assert [(await client.search(QUERIES[0])).ids for _ in range(4)] == [whole.ids] * 4
        nodes[3].stop()
        assert (await client.search(QUERIES[0], allow_partial=True)).missing_shards == (1,)
        with pytest.raises(ShardUnavailableError, match="shard 1"):
            await client.search(QUERIES[0])
        await client.close()

    asyncio.run(main())


def test_the_loop_runs_on_and_cancelling_reaches_the_daemon(fleet, one_shard):
    node = fleet.start(one_shard)
    node.flowing.clear()

    async def main():
        async with AsyncClient.connect(node.address, concurrency=1) as client:
            batch = asyncio.create_task(client.search_batch(QUERIES))
            await asyncio.to_thread(eventually, lambda: node.searches)
            batch.cancel()
            await asyncio.wait([batch])
            await asyncio.sleep(0.5)
            node.flowing.set()
            assert (await client.search(QUERIES[0])).ids

    asyncio.run(main())
    assert node.searches < 100


def test_searches_keep_their_deadlines_while_it_opens():
    opened, attempts = threading.Event(), []

    def opener():
        attempts.append(opened.wait(PATIENCE))
        raise ShardUnavailableError("down")

    async def main():
        client = AsyncClient(opener, 30)
        searches = (client.search({}, timeout=0.05) for _ in range(5))
        errors = await asyncio.gather(*searches, return_exceptions=True)
        assert [type(error) for error in errors] == [DeadlineExceededError] * 5
        opened.set()
        await client.close()

    asyncio.run(main())
    assert attempts == [True]


def test_the_deadline_starts_at_the_await(one_shard, monkeypatch):
    async def main():
        async with AsyncClient.open(one_shard) as client:
            with monkeypatch.context() as an_hour_ago:
                an_hour_ago.setattr("asc_client.client.monotonic", lambda: time.monotonic() - 3600)
                search = client.search(QUERIES[0])
                batch = client.search_batch(QUERIES[:2], timeout=60)
                lookup = client.get(["absent"])
            assert (await search).ids == (await batch)[0].ids
            assert await lookup == [None]

    asyncio.run(main())
