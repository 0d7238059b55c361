"""Metadata that is stored and returned, but has no columns."""

import pytest

from asc_client import Client, InvalidQueryError
from asc_core import InputError, Writer, build
from asc_core.storage.locate import place_at
from support.columns import read_columns
from support.commands import run
from support.corpora import write_jsonl
from support.daemons import served
from support.formats import write

UNINDEXED = ["note", "by.age", "metadata.raw"]


def document(n):
    metadata = {"note": f"note{n}", "notes": n, "raw": [{"x": {"y": n}}], "raw.z": n}
    return {"id": n, "text": "word", "metadata": metadata | {"by": {"name": "a", "age": n}}}


def indexed_paths(folder):
    place = place_at(folder)
    files = [part.attributes_file for part in place.current().parts if part.attributes_file]
    return {name[:-2].decode() for file in files for name in read_columns(place.load(file))}


@pytest.fixture
def folder(tmp_path):
    options = {"unindexed_fields": UNINDEXED, "search_fields": ["text", "note"]}
    build(map(document, range(6)), tmp_path / "i", **options)
    return tmp_path / "i"


def test_it_is_returned_and_searched_but_a_filter_on_it_is_an_error(folder):
    with served(folder) as addresses, Client.connect(addresses) as remote:
        for client in (Client.open(folder), remote):
            (hit,) = client.search(
                "note3", filter={"notes": 3, "by.name": "a"}, fields=["metadata"]
            )
            assert hit.metadata == document(3)["metadata"]
            for path in ("note", "metadata.note", "by.age", "raw.x.y", "raw.z", "raw.absent"):
                with pytest.raises(InvalidQueryError, match=r"not indexed.*--unindexed-field"):
                    client.search("word", filter={"$or": [{"notes": 1}, {path: {"$ne": 1}}]})
            with pytest.raises(InvalidQueryError, match="'note' is not indexed"):
                client.get([1], filter={"note": "note1"})


def test_commits_and_merges_obey_it(folder, tmp_path):
    with Writer(folder) as writer:
        with pytest.raises(InvalidQueryError, match="'note' is not indexed"):
            writer.delete(filter={"note": {"$ne": "note1"}})
        writer.add([document(6), {"id": 7, "text": "word"}])
        writer.add(write(tmp_path / "new.csv", "id,text,NOTE\n8,word,note8"))
    assert indexed_paths(folder) == {"notes", "by", "by.name"}
    run("compact", folder)
    assert indexed_paths(folder) == {"notes", "by", "by.name"}
    assert Client.open(folder).get([8])[0].metadata == {"note": "note8"}
    run("delete", folder, *range(9))
    with pytest.raises(InvalidQueryError, match="'note' is not indexed"):
        Client.open(folder).search("word", filter={"note": "note1"})


def test_the_command_and_the_staged_build_take_it(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", map(document, range(6)))
    run("index", corpus, "--out", tmp_path / "a", "--unindexed-field", "*")
    assert indexed_paths(tmp_path / "a") == set()
    assert Client.open(tmp_path / "a").search("word", filter={"id": 2}).ids == ["2"]
    assert "not indexed" in run("search", tmp_path / "a", "", "--filter", '{"notes": 1}', status=1)
    work = ("--work", tmp_path / "work")
    run("stage", "partition", corpus, *work, "--unindexed-field", "raw", "--unindexed-field", "by")
    run("stage", "shard", *work, "--shard", 0)
    run("stage", "publish", *work, "--out", tmp_path / "b")
    assert indexed_paths(tmp_path / "b") == {"note", "notes"}
    assert "note (strings); unindexed: by, raw" in run("info", tmp_path / "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unindexed_fields": "Note"}, "no record has the unindexed field 'Note'.*'note'"),
        ({"unindexed_fields": ["*", "by.ag"]}, "no record has the unindexed field 'by.ag'"),
        ({"unindexed_fields": ["text"]}, "must be a field of the metadata"),
        ({"unindexed_fields": [""]}, "must be text"),
        ({"unindexed_fields": [1]}, "must be text"),
        ({"unindexed_fields": "note", "store_fields": False}, "--no-store-fields"),
    ],
)
def test_a_mistake_stops_the_build(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build([document(0), {"id": 1, "text": "word"}], tmp_path, **options)
