"""An index remembers each field and type that it has had."""

import pytest

from asc_client import Client, InvalidQueryError
from asc_core import QueryError, Writer, build
from asc_core.filtering import catalogue
from asc_core.storage.attributes import Attributes
from asc_core.storage.locate import place_at
from support.commands import run
from support.corpora import write_jsonl
from support.formats import write


def document(id_, **metadata):
    return {"id": id_, "text": "word", "metadata": metadata}


def passing(folder, filter_):
    return sorted(Client.open(folder).search("word", 999, filter=filter_).ids)


@pytest.fixture
def folder(tmp_path):
    build([document("a", archived=True, n="one"), document("b", n=2)], tmp_path / "i", shards=2)
    return tmp_path / "i"


def test_a_filter_outlives_the_last_document_with_its_field_or_type(folder):
    run("push", folder, copy := folder.parent / "copy")
    for command in (("delete", folder, "a"), ("compact", folder, "--grace", 0)):
        run(*command)
        run("push", folder, copy, "--overwrite")
        for each in (folder, copy):
            assert passing(each, {"archived": {"$ne": True}}) == ["b"]
            assert passing(each, {"n": "one"}) == []
    run("delete", folder, "--filter", '{"archived": true}')
    with pytest.raises(InvalidQueryError, match="did you mean 'archived'"):
        passing(folder, {"archive": {"$ne": True}})
    with pytest.raises(InvalidQueryError, match="holds booleans"):
        passing(folder, {"archived": "yes"})


def test_a_commit_may_delete_by_a_field_that_it_brings(folder, tmp_path):
    for ids in (["c1", "c2"], ["c3"]):
        chunks = write_jsonl(tmp_path / "new.jsonl", [document(i, filing="10-K") for i in ids])
        run("add", folder, chunks, "--delete-where", '{"filing": "10-K"}')
        assert passing(folder, {"filing": "10-K"}) == ids
    with Writer(folder) as writer:
        writer.delete(filter={"filing": 8})
        writer.add([document("d", filing=8)])
    assert passing(folder, {"filing": 8}) == ["d"]


@pytest.mark.parametrize("typo", [{"filng": "10-K"}, {"filng": {"$ne": 1}}, {"archived": "no"}])
def test_a_typo_in_a_deletion_commits_nothing(typo, folder):
    with pytest.raises(QueryError, match=next(iter(typo))), Writer(folder) as writer:
        writer.delete(filter=typo)
        writer.add([document("c", filing="10-K")])
    assert passing(folder, None) == ["a", "b"]


def test_a_column_takes_the_type_of_the_documents_that_remain(folder, tmp_path):
    run("delete", folder, "a")
    run("add", folder, write(tmp_path / "c.csv", "id,text,N,zip\nc,word,3,02134"))
    assert passing(folder, {"n": {"$gte": 2}}) == ["b", "c"]
    run("delete", folder, "c")
    run("add", folder, write(tmp_path / "d.csv", "id,text,zip\nd,word,90210"))
    assert passing(folder, {"zip": "90210"}) == ["d"]


def test_a_commit_neither_lists_nor_rewrites_the_earlier_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "SMALL_RUN", 2)
    old = [document(i, **{f"old{i}_{n}": n for n in range(20)}) for i in range(100)]
    first = build(old, tmp_path).catalogue_file
    listed = []

    class Watched(Attributes):
        def fields(self):
            listed.extend(fields := super().fields())
            return fields

    monkeypatch.setattr("asc_core.storage.part.Attributes", Watched)
    for n in range(40):
        with Writer(tmp_path, grace=0) as writer:
            writer.add([document(f"new{n}", **{f"new{n}": n})])
        files = place_at(tmp_path).current().catalogue_files
        assert files[0] == first and len(files) <= 6
    assert listed and all(field.startswith(b"new") for field in listed)
    assert all(passing(tmp_path, {f"new{n}": n}) == [f"new{n}"] for n in range(40))
    assert passing(tmp_path, {"old7_3": 3}) == ["7"] and "and 1,940 more" in run("info", tmp_path)


def test_a_partition_takes_the_type_of_its_field(tmp_path):
    build([document("a", rate=2, ok=False)], folder := tmp_path / "i")
    write(tmp_path / "new/rate=1.5/ok=true/rows.csv", "id,text\nb,word")
    run("add", folder, tmp_path / "new")
    assert passing(folder, {"rate": 1.5, "ok": True}) == ["b"]
    write(tmp_path / "new/rate=unknown/ok=true/rows.csv", "id,text\nc,word")
    assert "have numbers in the column 'rate'" in run("add", folder, tmp_path / "new", status=1)
