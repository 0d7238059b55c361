"""`allow_partial` while daemons move to other generations."""

import asyncio
import shutil

import pytest

from asc_client import AsyncClient, Client
from asc_client.remote import pool
from asc_core import Writer, build
from support.daemons import await_connections, eventually
from support.fleet import addresses

ROWS = [{"id": i, "text": "word " * (i + 1)} for i in range(8)]
NEVER = 1e6  # seconds


@pytest.fixture
def folder(tmp_path, no_polling):
    """Clients hear of a new generation only when a daemon refuses the old one."""
    build(ROWS, tmp_path / "index", shards=2)
    return tmp_path / "index"


def commit_and_restart(fleet, folder, node, shard):
    """The daemon comes back with generation 2 alone, and generation 1 is no longer stored."""
    with Writer(folder, grace=0) as writer:
        writer.delete(7)
    node.stop()
    fleet.start(folder, shard, port=node.port)


def summary(result):
    return result.generation, result.missing_shards, result.exact, len(result)


@pytest.mark.parametrize("kind", [Client, AsyncClient])
@pytest.mark.parametrize("poll", [0.05, NEVER])
def test_a_shard_that_has_moved_on_is_not_missing(fleet, folder, kind, poll):
    nodes = [fleet.start(folder, shard, poll=poll) for shard in (0, 1)]
    with asyncio.Runner() as runner:
        run = runner.run if kind is AsyncClient else lambda outcome: outcome
        client = kind.connect(addresses(*nodes), allow_partial=True)
        assert summary(run(client.search("word"))) == (1, (), True, 8)
        commit_and_restart(fleet, folder, nodes[0], 0)
        await_connections(client)
        assert summary(run(client.search("word"))) == (2, (), True, 7)
        run(client.close())


def test_a_dead_shard_is_left_out_while_another_moves_on(fleet, folder):
    build(ROWS, folder := folder.parent / "three", shards=3)
    nodes = [fleet.start(folder, shard) for shard in (0, 1, 2)]
    with Client.connect(addresses(*nodes), allow_partial=True) as client:
        commit_and_restart(fleet, folder, nodes[0], 0)
        await_connections(client)
        nodes[2].stop()
        assert client.search("word").missing_shards == (2,)
        assert summary(client.search("word"))[:3] == (2, (2,), False)


def test_the_shard_that_cannot_follow_is_the_one_left_out(fleet, folder, monkeypatch):
    monkeypatch.setattr(pool, "SETTLING_SECONDS", 0.3)
    frozen = shutil.copytree(folder, folder.parent / "frozen")
    nodes = [fleet.start(folder, 0), fleet.start(frozen, 1)]
    with Client.connect(addresses(*nodes), allow_partial=True) as client:
        commit_and_restart(fleet, folder, nodes[0], 0)
        await_connections(client)
        assert summary(client.search("word"))[:3] == (2, (1,), False)
        eventually(client._connection.open().pool.is_split)
        monkeypatch.delattr(pool.Pool, "settle")  # later calls do not wait for it again
        assert summary(client.search("word"))[:3] == (2, (1,), False)


def test_a_daemon_that_now_serves_another_index_is_left_out(fleet, folder):
    build([{"id": "other", "text": "word"}], other := folder.parent / "other", shards=2)
    nodes = [fleet.start(folder, shard) for shard in (0, 1)]
    with Client.connect(addresses(*nodes), allow_partial=True) as client:
        nodes[1].stop()
        fleet.start(other, 1, port=nodes[1].port)
        await_connections(client)
        result = client.search("word")
        assert result.missing_shards == (1,) and result.ids and "other" not in result.ids
