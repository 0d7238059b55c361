"""`generation=`: a call reads the commit that it names, or fails."""

import asyncio
import pickle
import shutil
from contextlib import ExitStack

import pytest

from asc_client import AsyncClient, Client, GenerationNotFoundError, InvalidQueryError
from asc_client import generations as numbers
from asc_client.remote import pool
from asc_core import Follower, Writer, build
from asc_core.search import follower, numbering
from asc_core.search.recent import Recent
from asc_core.storage.locate import place_at
from asc_server import generations
from support.commands import run
from support.daemons import eventually, search_after_restart
from support.fleet import addresses

ROWS = [{"id": n, "text": "word " * (n + 1), "n": n} for n in range(12)]
RANKED = [str(n) for n in reversed(range(12))]


@pytest.fixture(autouse=True)
def haste(monkeypatch):
    monkeypatch.setattr(pool, "POLL_INTERVAL", 0.1)


@pytest.fixture
def folder(tmp_path):
    build(ROWS, tmp_path / "index", shards=2)
    return tmp_path / "index"


@pytest.fixture(params=["embedded", "remote"])
def new_client(request, folder, fleet):
    """Makes a client that has seen nothing yet. The daemons start with the first."""
    with ExitStack() as stack:

        def make(kind=Client):
            if request.param == "remote":
                nodes = fleet.nodes or [fleet.start(folder, n, poll=0.02) for n in range(2)]
                client = kind.connect(addresses(*nodes), allow_partial=True)
            else:
                client = kind.open(folder)
            return stack.enter_context(client) if kind is Client else client

        yield make


def delete(folder, *ids, **options):
    """A commit for each."""
    for id_ in ids:
        with Writer(folder, **options) as writer:
            writer.delete([id_])


def reach(client, ids):
    eventually(lambda: client.search("word", k=20).ids == ids)


def test_later_pages_stay_on_the_first_ones_commit(folder, new_client):
    client = new_client()
    whole, first = client.search("word", k=8), client.search("word", k=4)
    delete(folder, 11, 10, 6)
    reach(client, [id_ for id_ in RANKED if id_ not in ("11", "10", "6")])
    for each in (client, new_client()):
        second = each.search("word", k=4, offset=4, generation=first.generation)
        assert (second.ids, second.scores) == (RANKED[4:8], whole.scores[4:])
        assert (second.generation, second.missing_shards) == (1, ())
    assert client.search("word", generation=None).generation == 4


def test_every_call_takes_it_in_a_process_that_never_saw_it(folder, new_client):
    delete(folder, 11, 10, 9)
    client = new_client()
    for number in (2, 1, 4, 3):
        live = RANKED[number - 1 :]
        batch = client.search_batch(["word"] * 3, k=20, generation=number, count=True)
        assert [(r.ids, r.count, r.generation) for r in batch] == [(live, len(live), number)] * 3
        assert [each.id for each in client.get(RANKED, generation=number) if each] == live
        assert [each.id for each in client.scan(generation=number)] == sorted(live)
        assert client.schema(generation=number).generation == number
    assert client.search("word").generation == client.topology.generation == 4


def test_async(folder, new_client):
    async def read():
        async with new_client(AsyncClient) as client:
            with pytest.raises(GenerationNotFoundError):
                await client.search("word", generation=9)
            result = await client.search("word", k=1, generation=1)
            (document,) = await client.get([11], generation=1)
            return result.ids, document.id, len([_ async for _ in client.scan(generation=1)])

    delete(folder, 11)
    assert asyncio.run(read()) == (["11"], "11", 12)


def test_a_generation_that_the_client_has_not_noticed_yet(folder, fleet, monkeypatch):
    monkeypatch.setattr(pool, "POLL_INTERVAL", 1000)
    monkeypatch.setattr(follower.Follower, "poll", lambda _: False)
    nodes = [fleet.start(folder, shard, poll=1000) for shard in range(2)]
    with Client.connect(addresses(*nodes)) as remote, Client.open(folder) as embedded:
        delete(folder, 11, 10)
        for client in (remote, embedded):
            assert client.topology.generation == 1
            assert client.search("word", k=1, generation=2).ids == ["10"]
            assert client.search("word", k=1, generation=3).ids == ["9"]


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (1, "generation 1 has gone: .* grace period. The latest is 2$"),
        (3, "generation 3 does not exist. The latest is 2$"),
        (10**30, "does not exist"),
    ],
)
def test_one_that_is_not_there(folder, new_client, number, message):
    delete(folder, 11, grace=0)
    client = new_client()
    for call in (
        lambda: client.search("word", generation=number),
        lambda: client.search_batch(["word", "word"], generation=number),
        lambda: client.get([1], generation=number),
        lambda: client.scan(generation=number, allow_partial=True),
        lambda: client.schema(generation=number),
    ):
        with pytest.raises(GenerationNotFoundError, match=message) as caught:
            call()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    delete(folder, 10)
    assert client.search("word", k=1, generation=3).ids == ["9"]


def test_bad_values(new_client):
    client = new_client()
    for given in (0, -1, "3", True, False, 1.5, [1]):
        for call in (client.search, client.search_batch, client.get):
            with pytest.raises(InvalidQueryError, match="generation must be"):
                call(["word"], generation=given)
        for call in (client.scan, client.schema):
            with pytest.raises(InvalidQueryError, match="generation must be"):
                call(generation=given)


def test_one_that_is_in_use_outlives_its_files_and_is_opened_once(folder, new_client, monkeypatch):
    delete(folder, 11)
    client = new_client()
    assert client.search("word", k=1, generation=1).ids == ["11"]
    delete(folder, 10, grace=0)
    reach(client, RANKED[2:])
    monkeypatch.delattr(Follower, "open")
    assert not place_at(folder).retired()
    assert client.search("word", k=1, generation=1).ids == ["11"]


def test_it_is_closed_after_a_while(folder, new_client, monkeypatch):
    for module in (numbering, generations):
        monkeypatch.setattr(module, "NUMBERED_SECONDS", 0.2)
    monkeypatch.setattr(generations, "UNUSED_SECONDS", 0.2)
    delete(folder, 11)
    client = new_client()
    assert client.search("word", generation=1).generation == 1
    delete(folder, 10, grace=0)
    reach(client, RANKED[2:])
    eventually(lambda: all(d.generations[0].generation > 1 for d in client.daemons.values()))
    if not client.daemons:
        eventually(lambda: not client._connection.current()._follower.numbered._kept.values())
    with pytest.raises(GenerationNotFoundError, match="has gone"):
        client.search("word", generation=1)


def test_the_cache_keeps_only_the_latest_used():
    cache = Recent(2, 1000)
    for key in "abac":
        cache.put(key, key.upper())
    assert (cache.values(), cache.get("b")) == (["A", "C"], None)
    cache.clear()
    assert cache.values() == []


def test_one_whose_files_are_damaged(folder, new_client):
    old = place_at(folder).current()
    build(ROWS[:5], folder, overwrite=True)
    (folder / old.shards[1].parts[0].postings_file.name).unlink()
    with pytest.raises(GenerationNotFoundError, match="generation 1 cannot be opened"):
        new_client().search("word", generation=1)


def test_without_the_folder_only_what_is_in_memory_is_served(folder, new_client):
    delete(folder, 11, 10)
    client = new_client()
    assert client.search("word", k=1, generation=2).ids == ["10"]
    shutil.rmtree(folder)
    assert client.search("word", k=1, generation=2).ids == ["10"]
    with pytest.raises(GenerationNotFoundError, match=r"1 cannot be opened: .* does not exist"):
        client.search("word", generation=1)


def test_a_damaged_latest_generation_is_refused_and_not_waited_for(folder, new_client):
    client, copy = new_client(), shutil.copytree(folder, folder.with_name("copy"))
    latest = build(ROWS[:5], copy, overwrite=True)
    shutil.copy(copy / "manifest.json", folder / "new")
    (folder / "new").replace(folder / "manifest.json")  # without its files
    with pytest.raises(GenerationNotFoundError, match="generation 2 cannot be opened"):
        client.search("word", generation=latest.generation)
    assert client.search("word", k=20, generation=1).ids == RANKED


def test_an_index_that_was_replaced_by_another(folder, new_client, tmp_path):
    delete(folder, 11, 10)
    client = new_client()
    assert client.search("word", k=1, generation=1).ids == ["11"]
    build(ROWS[:5], tmp_path / "other", shards=2)
    delete(tmp_path / "other", 4)
    run("pull", tmp_path / "other", folder, "--overwrite")
    reach(client, RANKED[-4:])
    assert client.search("word", generation=2).ids == RANKED[-4:]
    for number in (1, 3):
        with pytest.raises(GenerationNotFoundError, match="has been replaced"):
            client.search("word", generation=number)


def test_a_number_is_refused_until_the_client_has_answered_from_its_new_commit(
    folder, new_client, tmp_path, monkeypatch
):
    client, patient = new_client(), new_client()
    first = client.search("word", k=2)
    assert patient.search("word", k=2, generation=1).ids == first.ids
    earlier = client.topology
    build(ROWS[:5], tmp_path / "other", shards=2)
    run("pull", tmp_path / "other", folder, "--overwrite")
    eventually(lambda: earlier not in (client.topology, patient.topology))
    with pytest.raises(GenerationNotFoundError, match="another commit has that number now"):
        client.search("word", offset=2, generation=first.generation)
    first = client.search("word", k=2)
    assert client.search("word", offset=2, generation=first.generation).ids == RANKED[-3:]
    monkeypatch.setattr(numbers, "DOUBT_SECONDS", 0)
    assert patient.search("word", generation=1).ids == RANKED[-5:]


def test_a_number_that_a_restore_has_given_twice(folder, new_client, tmp_path):
    shutil.copytree(folder, tmp_path / "backup")
    delete(folder, 11, 10)
    run("pull", tmp_path / "backup", folder, "--overwrite")
    delete(folder, 0, 1)
    client = new_client()
    assert client.search("word", k=20, generation=3).ids == RANKED[:-2]
    assert client.search("word", k=20, generation=1).ids == RANKED
    with pytest.raises(GenerationNotFoundError, match="generation 2 is ambiguous"):
        client.search("word", generation=2)


def test_a_replica_that_lacks_it_is_passed_over_and_stays_in_use(folder, fleet, caplog):
    nodes = [fleet.start(folder, shard, poll=0.02) for shard in range(2)]
    delete(folder, 11, grace=0)
    late = fleet.start(folder, 0)
    with Client.connect(addresses(*nodes, late), allow_partial=True) as client:
        reach(client, RANKED[1:])
        for _ in range(6):
            assert client.search("word", k=20, generation=1).ids == RANKED
        assert "out of use" not in caplog.text
        nodes[0].stop()
        eventually(lambda: len(client.daemons) == 2)
        with pytest.raises(GenerationNotFoundError, match="generation 1 has gone"):
            client.search("word", generation=1)


def test_a_daemon_that_restarts_loads_it_again(folder, fleet):
    delete(folder, 11)
    nodes = [fleet.start(folder, shard) for shard in range(2)]
    with Client.connect(addresses(*nodes)) as client:
        assert client.search("word", k=20, generation=1).ids == RANKED
        nodes[1].stop()
        fleet.start(folder, 1, port=nodes[1].port)
        assert search_after_restart(client, "word", k=20, generation=1).ids == RANKED


def test_a_shard_that_is_down_is_named(folder, fleet):
    whole = Client.open(folder).search("word", k=20)
    delete(folder, 11)
    with Client.connect(fleet.start(folder, 1).address, allow_partial=True) as client:
        result = client.search("word", k=20, generation=1)
    assert (result.generation, result.missing_shards) == (1, (0,))
    assert set(result) < set(whole)
    assert len(result) == place_at(folder).retired_with(1)[0].shards[1].documents
