"""`scan` and `schema`, held against plain lists of documents."""

import asyncio
import gc
import shutil
import tempfile
import weakref
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_client import (
    AscError,
    AsyncClient,
    Client,
    DeadlineExceededError,
    Document,
    GenerationNotFoundError,
    InvalidQueryError,
    SearchField,
    ShardUnavailableError,
    scanning,
)
from asc_contract.pages import PageRequest
from asc_core import Writer, build, open_shard
from asc_core.search import scanning as core_scanning
from asc_server import generations
from support.corpora import ID_PREFIXES, Corpus
from support.daemons import eventually, served
from support.fleet import addresses

ROWS = [
    {"id": f"{ID_PREFIXES[n % 7]}{n}", "title": "é" * (n % 3), "text": "word " * (n % 40), "n": n}
    for n in range(3000)
]


def as_documents(rows):
    ordered = sorted(rows, key=lambda row: row["id"].encode())
    return [Document(row["id"], row["title"], row["text"], {"n": row["n"]}) for row in ordered]


def rounded(vector):
    return {term: np.float32(weight) for term, weight in vector.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(ROWS, folder := tmp_path_factory.mktemp("index"), shards=3)
    return folder


@pytest.fixture
def own_folder(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "index")


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(scanning, "PAGE_BYTES", 20_000)


@pytest.fixture
def rounds(monkeypatch):
    """The pages of each round that a scan gets."""
    rounds, get_pages = [], scanning.BaseScan._get_pages

    async def recorded(scan, snapshot):
        rounds.append((outcome := await get_pages(scan, snapshot))[1])
        return outcome

    monkeypatch.setattr(scanning.BaseScan, "_get_pages", recorded)
    return rounds


IDS = st.builds("{}{}".format, st.sampled_from([*ID_PREFIXES, "a long id, "]), st.integers(0, 9))
VALUES = st.fixed_dictionaries(
    {
        "title": st.text(max_size=3),
        "text": st.sampled_from(["", "a b", "long " * 200]),
        "n": st.integers(0, 4),
        "vector": st.dictionaries(st.text("aé1", max_size=2), st.floats(1e-15, 1e15), max_size=4),
    }
)
COMMITS = st.tuples(st.dictionaries(IDS, VALUES, max_size=12), st.lists(IDS, max_size=8))


@settings(max_examples=20)
@given(
    first=st.dictionaries(IDS, VALUES, min_size=5, max_size=50),
    commits=st.lists(COMMITS, max_size=3),
    shards=st.integers(1, 7),
    page_bytes=st.sampled_from([1, 400, 3000, 1 << 19]),
    least=st.integers(0, 5),
    examined=st.sampled_from([1, 1 << 18]),
    window=st.sampled_from([1, 60, 10**6]),
)
def test_a_scan_is_the_sorted_list(first, commits, shards, page_bytes, least, examined, window):
    def rows(values_by_id):
        return [{"id": id_, **values} for id_, values in values_by_id.items()]

    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(scanning, "PAGE_BYTES", page_bytes)
        patch.setattr(core_scanning, "MOST_EXAMINED", examined)
        patch.setattr(core_scanning, "LEAST_WINDOW_POSTINGS", window)
        folder, live = Path(stack.enter_context(tempfile.TemporaryDirectory())), dict(first)
        build(rows(first), folder, shards=shards)
        for added, deleted in commits:
            with Writer(folder) as writer:
                if added:
                    writer.add(rows(added))
                writer.delete(deleted)
            live = {id_: each for id_, each in (live | added).items() if id_ not in deleted}
        everything = as_documents(rows(live))
        passing = [each for each in everything if each.metadata["n"] >= least]
        remote = Client.connect(stack.enter_context(served(folder)))
        for client in map(stack.enter_context, (Client.open(folder), remote)):
            assert list(client.scan()) == everything
            assert list(client.scan({"n": {"$gte": least}})) == passing
            found = client.scan({"n": {"$gte": least}}, vectors=True)
            assert [(each.id, each.text, rounded(each.vector)) for each in found] == [
                (each.id, each.text, rounded(live[each.id]["vector"])) for each in passing
            ]


@pytest.mark.parametrize("limit", ["MOST_EXAMINED", "MAX_PAGE_DOCUMENTS"])
def test_a_page_never_ends_between_a_document_and_the_one_it_replaced(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(core_scanning, limit, 1)
    build(rows := ROWS[:40], tmp_path)
    with Writer(tmp_path) as writer:
        writer.add(rows[::3])
    assert list(islice(Client.open(tmp_path).scan(), 99)) == as_documents(rows)


def test_pages_and_filters(client, small_pages, rounds):
    scan = client.scan()
    assert (scan.generation, list(scan), scan.missing_shards) == (1, as_documents(ROWS), ())
    assert len(rounds) > 5
    assert list(scan) == []
    assert list(client.scan({"n": {"$in": [7, 2999]}})) == as_documents([ROWS[7], ROWS[2999]])
    assert list(client.scan(filter={"id": "none such"})) == []


@pytest.mark.parametrize("kind", ["impacts", "wide", "fractions", "extreme"])
def test_vectors_come_back_bit_for_bit(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(core_scanning, "LEAST_WINDOW_POSTINGS", 8000)
    rows = Corpus(1, 1500, kind, vocabulary=400, terms=30).documents
    rows += [{"id": f"00 {n}", "vector": {f"t{i}": 0.1 for i in range(9000)}} for n in range(4)]
    build(rows, tmp_path)
    expected = {row["id"]: rounded(row["vector"]) for row in rows}
    with served(tmp_path) as daemons, Client.connect(daemons) as remote:
        found = list(remote.scan(vectors=True))
    assert found == list(Client.open(tmp_path).scan(vectors=True))
    assert [(each.id, rounded(each.vector)) for each in found] == sorted(expected.items())
    assert next(each.vector["t0"] for each in found if each.id == "00 0") == 0.1


def test_a_page_of_vectors_can_be_read_in_steps(one_shard, corpus):
    reading = core_scanning.PageReading(
        open_shard(one_shard, 0).scanner, PageRequest(vectors=True), None
    )
    steps = 0
    while not (page := reading.advance(0, np.inf)):
        steps += 1
    by_id = {row["id"]: row["vector"] for row in corpus.documents}
    assert steps > 3
    assert page.ids == sorted(by_id)[: len(page.ids)]
    assert [each.get("vector", {}) for each in page.vectors] == [by_id[id_] for id_ in page.ids]


def test_only_one_large_document_is_held_at_a_time(tmp_path, small_pages, rounds):
    rows = [row | {"text": "x " * 400_000} if row["n"] % 2 else row for row in ROWS[:24]]
    build(rows, tmp_path, shards=4)  # enough text to be stored as symbols, in far fewer bytes
    with served(tmp_path) as daemons, Client.connect(daemons) as remote:
        for client in (remote, Client.open(tmp_path)):
            rounds.clear()
            large = 0
            for document, expected in zip(client.scan(), as_documents(rows), strict=True):
                assert document == expected
                large += len(document.text) > 1000
                fetched = (d for pages in rounds for p in pages.values() for d in p.documents)
                assert sum(len(each.text) > 1000 for each in fetched) <= large + 1


def test_a_scan_stays_on_its_generation(own_folder, small_pages, fleet, monkeypatch):
    monkeypatch.setattr(generations, "UNUSED_SECONDS", 0.2)
    nodes = [fleet.start(own_folder, shard, poll=0.02, grace=0) for shard in range(3)]
    with Client.connect(addresses(*nodes)) as remote:
        scans = [Client.open(own_folder).scan(), remote.scan()]
        heads = [list(islice(scan, 5)) for scan in scans]
        with Writer(own_folder) as writer:
            writer.delete(filter={"n": {"$gt": 10}})
        eventually(
            lambda: (
                all(len(each.generations) == 1 for each in remote.daemons.values())
                and remote.topology.generation == 2
            )
        )
        for head, scan in zip(heads, scans, strict=True):
            assert head + list(scan) == as_documents(ROWS)
        assert list(remote.scan()) == as_documents(ROWS[:11])


def test_a_scan_that_outlasts_its_generation_fails(own_folder, small_pages, fleet, monkeypatch):
    monkeypatch.setattr(generations, "UNUSED_SECONDS", 0.2)
    nodes = [fleet.start(own_folder, shard, poll=0.02, grace=0) for shard in range(3)]
    with Client.connect(addresses(*nodes)) as client:
        scan = client.scan(allow_partial=True)
        with Writer(own_folder, grace=0) as writer:
            writer.delete(["0"])
        for node in nodes:
            node.stop()
        for shard, node in enumerate(nodes):
            fleet.start(own_folder, shard, port=node.port)
        eventually(lambda: client.topology.generation == 2 and len(client.daemons) == 3)
        with pytest.raises(GenerationNotFoundError, match="generation 1 has gone"):
            list(scan)


def test_a_scan_moves_to_another_replica(folder, small_pages, fleet):
    nodes = [fleet.start(folder, shard) for shard in (0, 0, 1, 2)]
    with Client.connect(addresses(*nodes)) as client:
        head = list(islice(scan := client.scan(), 500))
        nodes[0].stop()
        assert head + list(scan) == as_documents(ROWS)


def test_a_partial_scan_is_asked_for_and_says_so(folder, small_pages, fleet, caplog):
    nodes = [fleet.start(folder, shard) for shard in range(3)]
    with Client.connect(addresses(*nodes[1:]), allow_partial=True) as client:
        with pytest.raises(ShardUnavailableError, match="shard 0"):
            client.scan()
        scan, first = client.scan(allow_partial=True), open_shard(folder, 0)
        others = [row for row in ROWS if not first.get([row["id"]], ["text"])[0]]
        assert (list(scan), scan.missing_shards) == (as_documents(others), (0,))
        assert "the scan is partial: shard 0" in caplog.text
        assert client.schema() == Client.open(folder).schema()


def test_a_scan_goes_on_after_a_failed_page(folder, small_pages, fleet):
    nodes = [fleet.start(folder, shard) for shard in range(3)]
    with Client.connect(addresses(*nodes)) as client:
        scan, found = client.scan(), []
        nodes[1].stop()
        with pytest.raises(ShardUnavailableError, match="shard 1"):
            found.extend(scan)
        fleet.start(folder, 1, port=nodes[1].port)
        eventually(lambda: len(client.daemons) == 3)
        assert found + list(scan) == as_documents(ROWS)


def test_async(folder, small_pages):
    async def read(client):
        async with client:
            scan = client.scan({"n": {"$lt": 2000}})
            found = [each async for each in scan]
            with pytest.raises(InvalidQueryError, match="no document has the field"):
                await anext(client.scan({"m": 1}))
            return found, scan.generation, await client.schema()

    expected = as_documents(ROWS[:2000]), 1, Client.open(folder).schema()
    assert asyncio.run(read(AsyncClient.open(folder))) == expected
    with served(folder) as daemons:
        assert asyncio.run(read(AsyncClient.connect(daemons))) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"filter": {"m": 1}}, "no document has the field 'm'"),
        ({"filter": {"n": "seven"}}, "holds numbers"),
        ({"filter": {"n": {"$near": 1}}}, r"\$near"),
        ({"filter": "n"}, "filter"),
        ({"timeout": 0}, "timeout must be"),
    ],
)
def test_bad_arguments_fail_at_once(client, arguments, message):
    with pytest.raises(InvalidQueryError, match=message):
        client.scan(**arguments)


def test_the_timeout_is_enforced(client):
    for call in (client.scan, client.schema):
        with pytest.raises(DeadlineExceededError):
            call(timeout=1e-9)


def test_closing(folder, small_pages):
    with Client.open(folder) as client:
        scan, closed = client.scan(), client.scan()
        closed.close()
        assert list(closed) == []
    with pytest.raises(AscError, match="the client is closed"):
        list(scan)
    shards = weakref.ref(scan._snapshot.shards[0])
    scan.close()
    gc.collect()
    assert shards() is None


def test_an_index_without_stored_fields_has_a_schema_and_no_scan(tmp_path):
    build(ROWS[:9], tmp_path, store_fields=False)
    with served(tmp_path) as daemons, Client.connect(daemons) as remote:
        for client in (remote, Client.open(tmp_path)):
            assert client.schema().build_options == {"store_fields": False}
            with pytest.raises(InvalidQueryError, match="without stored fields"):
                client.scan()


@pytest.mark.parametrize("shards", [1, 3])
def test_schema(tmp_path, shards):
    many = {f"many.{n}": n for n in range(1300)}
    first = {"at": "2024-12-31", "by": {"name": "x"}, "n": 1, "no": None, "raw": {"a": 1}}
    rows = [{"id": 1, "title": "t", "text": "a", "metadata": first | many}]
    options = {"search_fields": ["title", "by.name"], "unindexed_fields": ["raw"], "k1": 1.2}
    build(rows, tmp_path, shards=shards, **options)
    with Writer(tmp_path) as writer:
        writer.add([{"id": 2, "title": "u", "metadata": {"n": "one", "ok": True}}])
    types = dict.fromkeys(many, ("numbers",)) | {
        "at": ("ISO dates",),
        "by": ("objects",),
        "by.name": ("strings",),
        "n": ("numbers", "strings"),
        "ok": ("booleans",),
    }
    with served(tmp_path) as daemons, Client.connect(daemons) as remote:
        schema = remote.schema()
        assert "ok" not in remote.schema(generation=1).metadata_fields
    assert schema == Client.open(tmp_path).schema()
    assert list(schema.metadata_fields.items()) == sorted((types | {"no": ("nulls",)}).items())
    assert schema.search_fields == (
        SearchField("title", "text", "title"),
        SearchField("by.name", "text", "metadata"),
    )
    assert schema.build_options == options | ({"shards": 3} if shards > 1 else {})
    plain = schema.to_dict()
    assert (plain["generation"], plain["unindexed_fields"]) == (2, ["raw"])
    assert plain["search_fields"][0] == {"name": "title", "kind": "text", "source": "title"}
    assert plain["metadata_fields"]["n"] == ["numbers", "strings"]
