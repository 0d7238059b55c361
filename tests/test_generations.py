"""Clients and daemons while an index changes under them."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

from asc_client import Client
from asc_client.remote import pool
from asc_core import Writer, build
from asc_core.search import follower
from asc_core.storage.locate import place_at
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server import generations
from support.commands import run
from support.corpora import Corpus
from support.daemons import asc_serve, eventually, free_port, search_after_restart
from support.fleet import addresses
from support.scan import hits
from support.scraping import metrics

ROWS = [{"id": i, "text": "word " * (i + 1)} for i in range(8)]


@pytest.fixture(autouse=True)
def haste(monkeypatch):
    monkeypatch.setattr(pool, "POLL_INTERVAL", 0.1)
    monkeypatch.setattr(follower, "LAST_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(follower, "FIRST_RETRY_SECONDS", 0.1)


@pytest.fixture
def folder(tmp_path):
    build(ROWS, tmp_path / "index", shards=2)
    return tmp_path / "index"


def delete(folder, id_, **options):
    with Writer(folder, **options) as writer:
        writer.delete(id_)


def held(node):
    with grpc.insecure_channel(node.address) as channel:
        described = SearchServiceStub(channel).Describe(pb.DescribeRequest())
    return [generation.number for generation in described.generations]


def await_generation(client, number):
    eventually(lambda: client.search("word").generation == number)
    return client.search("word").ids


def test_queries_through_a_stream_of_commits_each_match_one_generation(tmp_path):
    corpus, folder = Corpus(0, 3000, "text"), tmp_path / "index"
    queries = [corpus.query() for _ in range(6)]
    live = {d["id"]: d for d in corpus.documents[:1000]}
    build(live.values(), folder, shards=2)
    states, answers, done = {1: list(live.values())}, set(), threading.Event()

    def ask(client, fanout):
        while not done.wait(0.002):
            batch = client.search_batch(queries, 20, fanout=fanout)
            assert len({result.generation for result in batch}) == 1
            for place, result in (*enumerate(batch), (0, client.search(queries[0], 20))):
                answers.add((result.generation, place, tuple(hits(result))))

    with ExitStack() as stack:
        each = (("--shard", shard, "--poll", poll) for shard, poll in ((0, 0.1), (1, 0.37)))
        served = [stack.enter_context(asc_serve(folder, *options))[1][0] for options in each]
        remote, embedded = stack.enter_context(Client.connect(served)), Client.open(folder)
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(done.set)
        askers = [
            threads.submit(ask, *pair)
            for pair in ((remote, "quota"), (remote, "chain"), (embedded, None))
        ]
        seen = set()
        while len(seen) < 5:  # the remote client moves on though the stream never pauses
            assert len(states) < 1000 and not any(
                asker.done() and asker.result() for asker in askers
            )
            places = corpus.random.permutation(3000)
            added, gone = (
                [corpus.documents[i] for i in these] for these in (places[:30], places[30:90])
            )
            live = {id_: d for id_, d in live.items() if d not in gone} | {
                d["id"]: d for d in added
            }
            if len(states) == 4:
                number = build(live.values(), folder, shards=2, overwrite=True).generation
            else:
                with Writer(folder) as writer:
                    writer.add(added)
                    writer.delete(d["id"] for d in gone)
                    number = writer.commit().generation
            states[number] = list(live.values())
            seen.add(remote.search("w1").generation)
        eventually(lambda: remote.search("w1").generation == number)
        done.set()
        for asker in askers:
            asker.result()
    expected = {}
    for number in {number for number, *_ in answers}:
        build(states[number], tmp_path / "fresh", overwrite=True, grace=0)
        expected[number] = Client.open(tmp_path / "fresh").search_batch(queries, 20)
    assert len(expected) >= 5
    assert all(list(found) == hits(expected[number][place]) for number, place, found in answers)


def test_the_last_good_generation_stays_while_a_shard_refuses_the_next(fleet, folder, monkeypatch):
    monkeypatch.setattr(generations, "UNUSED_SECONDS", 2)
    delete(copy := shutil.copytree(folder, folder.parent / "copy"), 7)
    port, settings = free_port(), {"poll": 0.05, "grace": 0}
    nodes = [
        fleet.start(folder, 0, **settings),
        fleet.start(folder, 1, metrics_port=port, **settings),
    ]
    with Client.connect(addresses(*nodes)) as client:
        embedded, damaged = Client.open(folder), place_at(copy).current().shards[1].frequencies_file
        whole = (copy / damaged.name).read_bytes()
        (copy / damaged.name).write_bytes(whole[::-1])
        shutil.copytree(copy, folder, dirs_exist_ok=True, ignore=lambda *_: ["manifest.json"])
        (copy / "manifest.json").replace(folder / "manifest.json")
        eventually(lambda: held(nodes[0]) == [1, 2] and metrics(port)["asc_generation_lag"] == 1)
        for shard in (0, 1):  # one restarts on the new generation, and the other cannot
            nodes[shard].stop()
            nodes[shard] = fleet.start(folder, shard, port=nodes[shard].port, **settings)
            with Client.connect(addresses(*nodes)) as newcomer:
                for each in (client, newcomer, embedded):
                    result = search_after_restart(each, "word")
                    assert (result.generation, len(result)) == (1, 8)
        (folder / damaged.name).write_bytes(whole)
        assert len(await_generation(client, 2)) == len(await_generation(embedded, 2)) == 7
        eventually(lambda: [held(node) for node in nodes] == [[2], [2]])


def test_a_client_that_slept_through_its_generation_starts_again(fleet, folder, monkeypatch):
    monkeypatch.setattr(generations, "UNUSED_SECONDS", 0)
    monkeypatch.setattr(pool, "POLL_INTERVAL", 1e9)
    nodes = [fleet.start(folder, shard, poll=0.05, grace=0) for shard in (0, 1)]
    with Client.connect(addresses(*nodes)) as client:
        delete(folder, 7, grace=0)
        eventually(lambda: [held(node) for node in nodes] == [[2], [2]])
        assert client.search("word").generation == 2 and client.get([7]) == [None]


def test_a_replica_that_lags_is_passed_over(fleet, folder):
    frozen = shutil.copytree(folder, folder.parent / "frozen")
    nodes = [
        fleet.start(place, n, poll=0.05) for place, n in ((folder, 0), (folder, 1), (frozen, 1))
    ]
    with Client.connect(addresses(*nodes)) as client:
        delete(folder, 7)
        await_generation(client, 2)
        before = nodes[2].searches
        assert (
            all(len(client.search("word")) == 7 for _ in range(20)) and nodes[2].searches == before
        )


def test_a_restored_backup_and_an_index_built_from_nothing_are_followed(fleet, folder):
    backup = shutil.copytree(folder, folder.parent / "backup")
    nodes = [fleet.start(folder, shard, poll=0.05) for shard in (0, 1)]
    with Client.connect(addresses(*nodes)) as client:
        delete(folder, 7)
        await_generation(client, 2)
        run("pull", backup, folder, "--overwrite")
        assert len(await_generation(client, 1)) == 8
        shutil.rmtree(folder)
        build(ROWS[:3], folder, shards=2)
        eventually(lambda: len(client.search("word")) == 3)


def test_another_shard_count_is_not_served(fleet, folder, caplog):
    port, embedded = free_port(), Client.open(folder)
    nodes = [fleet.start(folder, 0, poll=0.05, metrics_port=port), fleet.start(folder, 1)]
    build(ROWS[:3], folder, shards=3, overwrite=True)
    eventually(lambda: metrics(port)["asc_generation_lag"] == 1)
    assert "shard count changes from 2 to 3" in caplog.text
    with Client.connect(addresses(*nodes)) as client:
        assert (len(client.search("word")), len(embedded.search("word"))) == (8, 3)


def test_the_generation_before_keeps_its_grace_when_another_is_wished_for(fleet, folder):
    node = fleet.start(folder, 0, poll=1e6)
    delete(folder, 6)
    skipped = place_at(folder).current().generation_id
    delete(folder, 7)
    with grpc.insecure_channel(node.address) as channel:
        SearchServiceStub(channel).Describe(pb.DescribeRequest(generation_ids=[skipped]))
    eventually(lambda: held(node) == [1, 2, 3])
    time.sleep(0.2)  # for it to drop what it would
    assert held(node) == [1, 2, 3]


def test_an_unreadable_manifest_shows_as_lag(fleet, folder):
    fleet.start(folder, 0, poll=0.05, metrics_port=(port := free_port()))
    (folder / "manifest.json").unlink()
    (folder / "manifest.json").mkdir()
    eventually(lambda: metrics(port)["asc_generation_lag"] == 1)


def test_an_object_store_is_followed(fleet, folder, s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    run("push", folder, url := "s3://indexes/followed")
    nodes = [fleet.start(url, shard, poll=0.05) for shard in (0, 1)]
    with Client.connect(addresses(*nodes)) as remote, Client.open(url) as embedded:
        delete(folder, 7)
        run("push", folder, url, "--overwrite")
        assert [len(await_generation(client, 2)) for client in (remote, embedded)] == [7, 7]
        build(ROWS[:3], folder.parent / "rebuilt", shards=2)
        run("push", folder.parent / "rebuilt", url, "--overwrite")
        assert [len(await_generation(client, 3)) for client in (remote, embedded)] == [3, 3]
    assert run("check", url).count(": ok") == 2
