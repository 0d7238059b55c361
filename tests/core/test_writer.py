import errno
import os
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest

from asc_client import Client
from asc_core import Commit, InputError, QueryError, StorageError, Writer, build
from asc_core.storage import place
from asc_core.storage.locate import place_at
from asc_core.updating.draft import DraftPart
from asc_core.updating.merging import count_to_merge
from support.ageing import age
from support.commands import invoke, run
from support.corpora import write_jsonl
from support.daemons import asc, asc_with_files_up_to
from support.killing import killed_at_each_step
from support.scan import hits

ROWS = [{"id": i, "text": "word " * (i + 1) + f"own{i}", "n": i} for i in range(8)]
NEW = [{"id": i, "text": "word new", "n": -1} for i in (1, 2, 20, 21, 22)]
LAST = {"n": {"$gte": 6}}


def change(folder):
    with Writer(folder) as writer:
        writer.delete(filter=LAST)
        writer.add(NEW)


@pytest.fixture
def folder(tmp_path):
    build(ROWS, tmp_path / "index", shards=2)
    return tmp_path / "index"


@pytest.fixture
def states(folder, tmp_path):
    change(copy := shutil.copytree(folder, tmp_path / "copy"))
    return [state(folder), state(copy)]


def state(folder):
    run("check", folder)
    result = Client.open(folder).search("word new", 100, fields=["text"], filter={"n": {"$ne": 3}})
    return result.generation, list(result)


def strays(folder):
    return {path.name for path in Path(folder).iterdir()} - {
        file.name for file in place_at(folder).current().files
    }


@pytest.mark.parametrize("grace", [0, 300])
def test_a_writer_killed_at_any_step_leaves_a_whole_generation(grace, folder, states):
    code = f"with Writer(folder, grace={grace}) as w: w.delete(filter={LAST}); w.add({NEW})"
    copies = killed_at_each_step(folder, code)
    seen = [states.index(state(copy)) for copy in copies]
    assert seen == sorted(seen) and seen.count(0) > 30 and seen.count(1) > 1
    for copy in copies[::4]:
        with Writer(copy, grace=0) as writer:
            writer.delete(0)
        assert strays(copy) == {"manifest.json"}


def test_a_disk_that_fills_at_any_step_leaves_a_whole_generation(folder, states, monkeypatch):
    sync, seen = os.fsync, []
    for step in count():
        calls = count()

        def fail(descriptor, step=step, calls=calls):
            if next(calls) == step:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        copy = shutil.copytree(folder, f"{folder}-{step}")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fail)
            try:
                change(copy)
                break
            except StorageError as error:
                assert "No space left" in str(error)
        seen.append(states.index(state(copy)))
    assert seen == [0] * (len(seen) - 1) + [1] and len(seen) > 10


def test_a_write_that_the_system_refuses(folder, tmp_path):
    before = state(folder), strays(folder)
    path = write_jsonl(tmp_path / "new.jsonl", ({"id": i, "text": f"w{i}"} for i in range(5000)))
    refused = asc("add", folder, path, program=asc_with_files_up_to(50_000))
    assert refused.returncode == 1 and "cannot write to" in refused.stderr
    assert (state(folder), strays(folder)) == before


def test_one_writer_at_a_time(folder):
    with Writer(folder):
        for second in (lambda: Writer(folder), lambda: build(ROWS, folder, overwrite=True)):
            with pytest.raises(StorageError, match="another process is writing"):
                second()
    with pytest.raises(StorageError, match="not an index"):
        Writer(folder / "absent")
    assert not (folder / "absent").exists()


def test_bad_input_loses_nothing_and_an_exception_commits_nothing(folder):
    with pytest.raises(ZeroDivisionError), Writer(folder) as writer:
        writer.delete(0)
        raise ZeroDivisionError
    with pytest.raises(StorageError, match="closed"):
        writer.commit()
    with Writer(folder) as writer:
        assert writer.commit() == Commit(1, 8)
        writer.add(NEW[:1])
        for rows, message in (
            ([NEW[1], {"id": "x", "vector": {}}], "record 2: .*a vector record, but the index"),
            ([NEW[1], {"id": 1, "text": ""}, NEW[1]], "record 3: .*the same id"),
        ):
            with pytest.raises(InputError, match=message):
                writer.add(rows)
        for filter_ in ({}, {"$or": [{}, {"n": 1}]}, {"n": {"$near": 1}}):
            with pytest.raises(QueryError):
                writer.delete(filter=filter_)
        writer.delete(["7", "07"])
        assert writer.commit() == Commit(2, 7, 0, 1, 1, ["07"])
    assert Client.open(folder).search("new").ids == ["1"]


def test_a_source_that_fails_leaves_the_writer_as_it_was(folder, monkeypatch):
    monkeypatch.setattr("asc_core.indexing.partition.BUFFER_BYTES", 300)

    def source(error):
        yield from ({"id": i, "text": "lost"} for i in range(50))
        raise error

    with Writer(folder) as writer:
        writer.add(NEW[:1])
        for error in (ConnectionError, KeyboardInterrupt):
            with pytest.raises(error):
                writer.add(source(error))
        writer.add(NEW[1:])
        for wrong in (b"d1", {"n": 1}, 1.5):
            with pytest.raises(InputError, match="expected ids"):
                writer.delete(wrong)
    assert sorted(Client.open(folder).search("new lost").ids) == ["1", "2", "20", "21", "22"]


@pytest.mark.parametrize("step", [lambda w: w.add(NEW), lambda w: w.delete(range(8))])
def test_a_step_that_is_interrupted_is_never_committed(step, folder, monkeypatch):
    before, real, calls = state(folder), DraftPart.delete, count()
    monkeypatch.setattr(
        DraftPart, "delete", lambda *a: real(*a) if next(calls) != 1 else sys.exit()
    )
    refused = pytest.raises(StorageError, match="were not committed")
    with refused, Writer(folder) as writer, pytest.raises(SystemExit):
        step(writer)
    assert state(folder) == before


def test_more_files_are_read_as_the_first_were(tmp_path):
    def table(name, rows):
        header = "key,text,summary,tenant,year"
        (tmp_path / name).write_text(f"{header.title() if name == 'b.csv' else header}\n{rows}")
        return tmp_path / name

    options = ("--id-field", "key", "--text-field", "text", "--text-field", "summary")
    run("index", table("a.csv", "1,a,zebra,acme,2020"), "--out", index := tmp_path / "i", *options)
    run("add", index, table("b.csv", "2,b,zebra,1234,2021"))
    run("add", index, write_jsonl(tmp_path / "c.jsonl", [{"id": 3, "text": "zebra"}]))
    assert Client.open(index).search("zebra", filter={"tenant": {"$ne": "1234"}}).ids == ["1", "3"]
    assert Client.open(index).search("zebra", filter={"year": 2021}).ids == ["2"]
    refusal = run("add", index, table("d.csv", "4,d,,acme,soon"), status=1)
    assert "d.csv:2: earlier documents have numbers in the column 'year'" in refusal
    assert "'soon' is not" in run("add", index, tmp_path / "d.csv", "--keep-strings", status=1)
    run("add", index, tmp_path / "b.csv", "--keep-strings")
    assert Client.open(index).search("zebra", filter={"year": 2021}).ids == ["2"]
    assert "nothing to add" in run("add", index, table("e.csv", ""), "--delete", 1, status=1)
    assert Client.open(index).topology.documents == 3


def test_an_emptied_index_takes_any_filter_until_it_has_documents(folder, caplog):
    writer, filter_ = Writer(folder), {"m": {"$ne": 1}}
    writer.delete(range(8))
    writer.commit()
    assert not Client.open(folder).search("word", filter=filter_) and not writer.delete(
        filter=filter_
    )
    writer.add(NEW)
    writer.close()
    assert "closed without a commit" in caplog.text
    with pytest.raises(QueryError, match="no document has the field 'm'"), Writer(folder) as writer:
        writer.add(NEW)
        writer.delete(filter=filter_)


def test_a_commit_stands_though_old_files_cannot_be_removed(folder, states, monkeypatch, caplog):
    monkeypatch.setattr(place.Place, "sweep", lambda *_: folder.rmdir())
    change(folder)
    assert state(folder) == states[1] and "could not be removed" in caplog.text


def test_added_vectors_are_pruned_as_the_build_was(tmp_path):
    build([{"id": "a", "vector": {"x": 2, "y": 1}}], tmp_path, top_terms=1, store_fields=False)
    with Writer(tmp_path) as writer:
        writer.add([{"id": "b", "vector": {"x": 1, "y": 3}}])
    assert hits(Client.open(tmp_path).search({"x": 1, "y": 1})) == [("b", 3), ("a", 2)]


def test_parts_stay_few_and_documents_are_seldom_merged():
    for batch in (1, 1000, 30_000):
        sizes, work = [], 0
        for _ in range(3000):
            sizes = sorted([*sizes, batch], reverse=True)
            if merged := count_to_merge(sizes):
                work += sum(sizes[-merged:])
                sizes = [*sizes[:-merged], sum(sizes[-merged:])]
            assert len(sizes) <= 28
        assert work < 12 * 3000 * batch


def test_deleted_text_leaves_the_disk_with_the_old_generation(folder):
    def has_secret():
        return any(b"own5" in path.read_bytes() for path in folder.iterdir())

    run("delete", folder, 5)
    assert "--grace 0" in invoke("compact", folder).stderr and has_secret()
    age(folder, place.GRACE_SECONDS + 1)
    assert "Already compact. Generation 3 has 7" in invoke("compact", folder).stderr
    assert strays(folder) == {"manifest.json"} and not has_secret()


def test_the_commands(folder, tmp_path):
    (tmp_path / "new.csv").write_text("key;text;n\n1;new;1\n30;new;9\n")
    options = ("--id-field", "key", "--delete-where", '{"n": {"$lt": 3}}', "--delete", 7)
    added = invoke("add", folder, tmp_path / "new.csv", *options).stderr
    assert "Added 2, replaced 0 and deleted 4" in added and "Generation 2 has 6" in added
    (tmp_path / "ids").write_text("\ufeff3\r\n\r\nno\x1b[2J\r\n", "utf-8")
    assert "either or both" in run("delete", folder, 4, "--filter", '{"n": 9}', status=1)
    run("delete", folder, "--filter", '{"n": 9}')
    deleted = invoke("delete", folder, 4, "--ids", tmp_path / "ids").stderr
    assert r"Not in the index: 'no\x1b[2J'." in deleted and "deleted 2" in deleted
    assert sorted(Client.open(folder).search("word new").ids) == ["1", "5", "6"]
    assert "n (numbers)" in run("info", folder)
    assert "give ids" in run("delete", folder, status=2)
