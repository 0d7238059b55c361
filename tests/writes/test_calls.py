"""`add`, `delete` and `update`, which do the same embedded and through a writer."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from itertools import count
from types import MappingProxyType
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from asc_client import (
    AsyncClient,
    Client,
    Commit,
    DeadlineExceededError,
    DocumentNotFoundError,
    GenerationNotFoundError,
    InputError,
    InvalidQueryError,
    KeyReusedError,
    Query,
)
from asc_core import Writer, build, create
from support.writable import WAYS, assert_equals_a_build, ids_in, rows, writing_client


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    build(rows("a", "b", year=2020), tmp_path / "idx", shards=2)
    return tmp_path / "idx"


@pytest.fixture
def client(way, folder):
    with writing_client(way, folder) as client:
        yield client


def test_each_write_is_reported_and_seen_at_once(client):
    assert client.add(rows("b", "c", year=2021)) == Commit(2, 3, added=1, replaced=1)
    assert client.search("c").ids == ["c"]
    assert client.delete(["a", "z"]) == Commit(3, 2, deleted=1, unknown_ids=["z"])
    assert client.get(["a"]) == [None]
    assert client.update("c", metadata={"year": 1999}) == Commit(4, 2, updated=1)
    assert client.search("word", filter={"year": 1999}).ids == ["c"]
    assert client.delete(filter={"year": {"$gt": 2000}}) == Commit(5, 1, deleted=1)
    assert client.delete("z") == Commit(5, 1, unknown_ids=["z"])
    assert client.add([]) == Commit(5, 1)
    assert ids_in(client) == ["c"]


def test_a_swap_may_bring_its_filters_field(client):
    assert client.add(rows("x1", "x2", filing="x"), delete_where={"filing": "x"}).deleted == 0
    commit = client.add(rows("x3", filing="x"), delete_where={"filing": "x"}, delete_ids=["a"])
    assert (commit.added, commit.deleted, ids_in(client)) == (1, 3, ["b", "x3"])
    assert client.add([], delete_where={"filing": "x"}).deleted == 1


def test_a_refused_write_changes_nothing(client, tmp_path):
    def failing():
        yield from rows(*map(str, range(600)))
        raise ZeroDivisionError

    (empty := tmp_path / "empty.jsonl").touch()
    many, everything = rows(*map(str, range(700))), {"delete_where": {"year": 2020}}
    for error, message, documents, options in (
        (InputError, "record 2", [*rows("c"), {"text": "no id"}], everything),
        (InputError, "record 701: id '3': an earlier", many + rows("3"), everything),
        (InputError, "record 2: expected an object", [*rows("c"), str(empty)], {}),
        (InputError, "record 1.*JSON cannot", rows("c", thing=object()), {}),
        (InputError, "record 1.*must be a string", [{"id": "c", "text": b"word"}], {}),
        (InputError, "record 1.*out of range", rows("c", n=Decimal("1e400")), {}),
        (InputError, "record 1", rows("c", n=Decimal("NaN")), {}),
        (InputError, "a vector record", [{"id": "v", "vector": {"t": 1}}], {}),
        (InputError, "not one dict", rows("c")[0], {}),
        (InputError, "nothing to add", empty, everything),
        (InputError, "idempotency key", rows("c"), {"idempotency_key": ""}),
        (InvalidQueryError, "did you mean 'year'", rows("c", new=1), {"delete_where": {"yaer": 1}}),
        (InvalidQueryError, "empty", rows("c"), {"delete_where": {}}),
        (TypeError, "no option 'delete_wehre'", rows("c"), {"delete_wehre": {}}),
        (ZeroDivisionError, None, failing(), everything),
    ):
        with pytest.raises(error, match=message):
            client.add(documents, **options)
    with pytest.raises(DocumentNotFoundError, match="'c'"):
        client.update("c", metadata={"year": 1})
    with pytest.raises(InputError, match="must be an object"):
        client.update("a", metadata=[1])
    with pytest.raises(InputError, match="out of range"):
        client.update("a", metadata={"n": Decimal("1e400")})
    with pytest.raises(DeadlineExceededError):
        client.add((each for n in count() for each in rows(str(n))), timeout=0.05)
    assert client.add(rows("d")) == Commit(2, 3, added=1)
    assert list(client.schema().metadata_fields) == ["year"]


def test_a_key_makes_a_write_apply_once(way, folder):
    with writing_client(way, folder) as client:
        first = client.add(rows("c", x=1, y=2), delete_ids=["p", "q"], idempotency_key="k")
        client.delete("c")
        nothing = client.delete("d", idempotency_key="early")
    with Writer(folder) as writer:  # which has to carry the receipts along
        writer.add(rows("d"))
        writer.compact()
    with writing_client(way, folder) as client:
        assert client.add(rows("c", y=2, x=1), delete_ids=["q", "p"], idempotency_key="k") == first
        assert client.delete("d", idempotency_key="early") == nothing
        with pytest.raises(KeyReusedError):
            client.add(rows("e"), idempotency_key="k")
        with pytest.raises(KeyReusedError):
            client.delete("a", idempotency_key="k")
        assert ids_in(client) == ["a", "b", "d"]


def test_values_of_python_are_stored_as_a_build_stores_them(client, folder, tmp_path):
    values = {"on": date(2024, 5, 1), "x": np.float32(4.7), "all": np.arange(2), "big": 2**70}
    documents = [
        MappingProxyType({"_id": 7, "contents": "word", "title": float("nan"), **values}),
        {"id": UUID(int=1), "text": ["word", "é"], "metadata": {"took": pd.Timedelta("1s")}},
    ]
    client.add(documents, delete_ids=["a", "b"])
    assert_equals_a_build(client, folder, documents, ["word é"], tmp_path / "fresh")
    assert client.add(client.scan()).replaced == 2
    assert_equals_a_build(client, folder, documents, ["word é"], tmp_path / "fresh")


def test_a_generator_runs_in_the_callers_thread(client):
    database = sqlite3.connect(":memory:")  # whose cursors refuse any other thread
    numbers = (
        "with recursive n(i) as (select 1 union all select i + 1 from n limit 900) select * from n"
    )
    commit = client.add({"id": i, "text": "long " * 300} for (i,) in database.execute(numbers))
    database.close()
    assert commit.added == client.search("long", count=True).count == 900


def test_files_and_tables_follow_the_indexs_conventions(way, tmp_path):
    (tmp_path / "1.csv").write_text("key,body,Zip\na,word,01234\n")
    (tmp_path / "2.csv").write_text("KEY;BODY;zip\nb;word;56789\n")
    (notes := tmp_path / "notes" / "deep").mkdir(parents=True)
    (notes / "n.md").write_text("first")
    build(tmp_path / "1.csv", folder := tmp_path / "idx", id_field="key", text_field="body")
    with writing_client(way, folder) as client:
        client.add(tmp_path / "2.csv")
        client.add(pd.DataFrame({"key": ["c"], "body": ["word"]}))
        client.add([{"key": "d", "body": "word"}])
        client.add(notes.parent)
        (notes / "n.md").write_text("second")
        assert client.add([notes / "n.md"]).replaced == 1
        assert ids_in(client) == ["a", "b", "c", "d", "deep/n"]
        assert client.get(["b"])[0].metadata == {"Zip": "56789"}
        (tmp_path / "3.csv").write_text("key,body\ne,word\ne,again\n")
        with pytest.raises(InputError, match=r"3\.csv.*3: id 'e'"):
            client.add(tmp_path / "3.csv")


@pytest.mark.parametrize(
    "options",
    [
        {"vector_field": ""},
        {"vector_field": "", "positions": False},
        {"mass": 0.8},
        {"search_fields": ["vector"]},
        {"search_fields": ["title", "text", "tag", "vector", "more"], "mass": 0.8},
    ],
)
def test_an_update_is_as_if_the_document_had_been_built_so(way, options, tmp_path):
    weights = {"word": 3, "x": 2, "y": 1.1, "z": 0.5, "w": 0.4}
    metadata = {"tag": "old", "gone": 1, "in": {"kept": 1, "gone": 2}, "more": weights}
    documents = [
        {"id": id_, "title": "the title", "text": "word of old", "vector": weights, **metadata}
        for id_ in "abc"
    ]
    build(documents, folder := tmp_path / "idx", **options)
    with writing_client(way, folder) as client:
        client.update("b", metadata={"tag": "new", "gone": None, "in": {"gone": None, "new": [3]}})
        documents[1] |= {"tag": "new", "in": {"kept": 1, "new": [3]}}
        del documents[1]["gone"]
        client.update("c", metadata={"more": weights | {"x": 9}})
        documents[2]["more"] = weights | {"x": 9}
        queries = [{"word": 1, "x": 1, "z": 1}]
        if client.topology.kind != "vector":
            queries += [Query("title new old", vector={"x": 1})]
            queries[-1] = queries[-1] if client.topology.kind == "hybrid" else "title new old"
        assert_equals_a_build(client, folder, documents, queries, tmp_path / "fresh", **options)


def test_an_empty_index_is_filled(way, tmp_path):
    create(folder := tmp_path / "idx", shards=3)
    with writing_client(way, folder) as client:
        assert client.delete(filter={"any": 1}) == Commit(1, 0)
        client.add(documents := rows(*"abcdef"), delete_where={"any": 1})
        assert_equals_a_build(client, folder, documents, ["word c"], tmp_path / "fresh")


def test_threads_each_see_their_own_writes(client):
    def write(thread):
        for number in range(8):
            commit = client.add(rows(id_ := f"t{thread}n{number}"))
            result = client.search(id_)
            assert result.ids == [id_] and result.generation >= commit.generation

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(write, range(6)))
    assert client.topology.documents == 50


def test_async_calls_share_commits_and_fail_alone(way, folder):
    async def documents():
        for each in rows(*map(str, range(600))):
            yield each

    async def main(client):
        async with client:
            calls = [client.add(rows(f"n{number}")) for number in range(40)]
            calls += [client.delete(filter={"typo": 1}), client.update("z", metadata={})]
            *commits, bad_filter, bad_id = await asyncio.gather(*calls, return_exceptions=True)
            assert (type(bad_filter), type(bad_id)) == (InvalidQueryError, DocumentNotFoundError)
            assert [commit.added for commit in commits] == [1] * 40
            assert (await client.add(documents())).added == 600
            assert (await client.search("word", count=True)).count == 642

    with writing_client(way, folder, AsyncClient) as client:
        asyncio.run(main(client))


def test_min_generation_shows_another_clients_write(way, folder, fleet):
    nodes = [fleet.start(folder, shard, poll=3600) for shard in (0, 1)]
    reader = Client.open(folder) if way == "embedded" else Client.connect(n.address for n in nodes)
    with reader, Client.open(folder) as other:
        least = {"min_generation": other.add(rows("c")).generation}
        assert reader.search("c", **least).ids == ["c"]
        assert reader.get(["d"], min_generation=other.add(rows("d")).generation) != [None]
        assert len(list(reader.scan(min_generation=other.add(rows("e")).generation))) == 5
        assert (
            "new"
            in reader.schema(min_generation=other.add(rows("f", new=1)).generation).metadata_fields
        )
        with pytest.raises(GenerationNotFoundError, match="generation 99 does not exist"):
            reader.search("c", min_generation=99)
        with pytest.raises(InvalidQueryError, match="below min_generation"):
            reader.search("c", generation=1, **least)
