import os
import shutil
import signal
import subprocess

import pytest

from asc_client import Client
from asc_core import (
    CorruptIndexError,
    IndexVersionError,
    StorageError,
    build,
    open_shard,
)
from asc_core.storage.folder import Folder
from asc_core.storage.locate import place_at
from support.corpora import write_jsonl
from support.daemons import PATIENCE, asc, asc_after, asc_with_files_up_to
from support.killing import killed_at_each_step

OLD = [{"id": "old", "text": "word"}]
NEW = [{"id": "new", "text": "word"}]


def ids(folder):
    return Client.open(folder).search("word", fields=["text"]).ids


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_build_killed_at_any_step_leaves_a_whole_index(tmp_path):
    build(OLD, tmp_path / "index")
    copies = killed_at_each_step(
        tmp_path / "index", f"build({NEW}, folder, overwrite=True, grace=0)"
    )
    seen = [id_ for copy in copies for id_ in ids(copy)]
    assert seen == ["old"] * seen.count("old") + ["new"] * seen.count("new")
    assert seen.count("old") > 10 and seen.count("new") > 1
    for copy in copies:
        build(OLD, copy, overwrite=True, grace=0)
        assert contents(copy).keys() == contents(tmp_path / "index").keys()


def test_a_killed_first_build_does_not_block_the_next(tmp_path):
    (tmp_path / "index").mkdir()
    for copy in killed_at_each_step(tmp_path / "index", f"build({NEW}, folder)"):
        build(OLD, copy, overwrite=(copy / "manifest.json").exists())
        assert ids(copy) == ["old"]


NO_ROOM = asc_with_files_up_to(50_000)


def test_a_full_disk_leaves_the_earlier_index(tmp_path):
    build(OLD, tmp_path / "index")
    before = contents(tmp_path / "index")
    path = write_jsonl(tmp_path / "new.jsonl", ({"id": i, "text": f"w{i}"} for i in range(5000)))
    run = asc("index", path, "--out", tmp_path / "index", "--overwrite", program=NO_ROOM)
    assert run.returncode == 1 and f"cannot write to {tmp_path}/index: File too" in run.stderr
    assert contents(tmp_path / "index") == before


def test_a_full_temporary_folder_is_not_blamed_on_the_corpus(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("id,text,year\n" + "".join(f"{i},word,2024\n" for i in range(5000)))
    run = asc("index", path, "--out", tmp_path / "index", program=NO_ROOM)
    assert run.returncode == 1 and f"temporary copy of {path}: File too" in run.stderr


def test_an_index_is_replaced_only_on_request_and_other_files_stay(tmp_path):
    build(OLD, tmp_path, shards=3)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(StorageError, match="already holds an index"):
        build(NEW, tmp_path)
    reader = Client.open(tmp_path)
    manifest = build(NEW, tmp_path, overwrite=True, grace=0)
    assert (len(manifest.shards), manifest.generation) == (3, 2)
    assert ids(tmp_path) == reader.search("word").ids == ["new"]
    assert set(contents(tmp_path)) == {"manifest.json", "notes.txt"} | {
        file.name for file in manifest.files
    }


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_that_is_no_index_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text('{"format": "mine", "scripts": ["asc-index"]}')
    with pytest.raises(StorageError, match=f"not an index.*{name}"):
        build(NEW, tmp_path, overwrite=True)
    with pytest.raises(StorageError, match="not a folder"):
        build(NEW, tmp_path / name, overwrite=True)
    assert contents(tmp_path) == {name: b'{"format": "mine", "scripts": ["asc-index"]}'}


def test_a_second_writer_is_refused(tmp_path):
    def documents():
        with pytest.raises(StorageError, match="another process"):
            build(OLD, tmp_path, overwrite=True)
        yield from NEW

    build(documents(), tmp_path)
    assert ids(tmp_path) == ["new"]


def test_any_damage_to_a_data_file_is_named(worked_example, tmp_path):
    for file in build(worked_example, tmp_path).files:
        path = tmp_path / file.name
        whole = path.read_bytes()
        flipped = (whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1 :] for i in range(len(whole)))
        for damaged in (b"", whole[:-1], whole + b"\0", *flipped):
            path.write_bytes(damaged)
            with pytest.raises(CorruptIndexError, match=file.name):
                open_shard(tmp_path, 0)
        path.unlink()
        with pytest.raises(CorruptIndexError, match=file.name):
            open_shard(tmp_path, 0)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ('"k1": 1.5', '"k1": 1.6', CorruptIndexError, "checksum"),
        ('"k1": 1.5', '"k1": -1', CorruptIndexError, "k1 must be"),
        ('"shards"', '"sh', CorruptIndexError, "manifest.json is damaged"),
        ('"version": 2', '"version": 3', IndexVersionError, "version 3.*reads 1 to 2: upgrade"),
        ('"version": 2', '"version": 0', IndexVersionError, "build the index again"),
    ],
)
def test_a_changed_manifest_is_refused(old, new, error, message, tmp_path):
    build(OLD, tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(error, match=message):
        place_at(tmp_path).current()
    build(NEW, tmp_path, overwrite=True)
    assert ids(tmp_path) == ["new"]


@pytest.mark.parametrize(("key", "new"), [("source", "x"), ("source", "vector"), ("kind", "x")])
def test_a_search_field_that_no_build_makes_is_refused(key, new, tmp_path):
    build(OLD, tmp_path, search_fields=["text"])
    path = tmp_path / "manifest.json"
    path.write_text(path.read_text().replace(f'"{key}": "text"', f'"{key}": "{new}"'))
    with pytest.raises(CorruptIndexError, match="'text' has a wrong source or kind"):
        place_at(tmp_path).current()


def test_a_shard_needs_only_its_own_files(worked_example, tmp_path):
    whole, own = tmp_path / "whole", tmp_path / "own"
    manifest = build(worked_example, whole, shards=3)
    own.mkdir()
    for name in ["manifest.json", *(file.name for file in manifest.shards[1].files)]:
        shutil.copy(whole / name, own)
    scores = open_shard(own, 1).search("rate").scores
    assert scores and scores == open_shard(whole, 1).search("rate").scores


def test_an_index_replaced_while_it_is_opened(tmp_path, monkeypatch):
    build(OLD, tmp_path, shards=2)
    load = Folder.load

    def replace_first(*arguments):
        monkeypatch.undo()
        build(NEW, tmp_path, overwrite=True, grace=0)
        return load(*arguments)

    monkeypatch.setattr(Folder, "load", replace_first)
    assert ids(tmp_path) == ["new"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_leaves_nothing(number, tmp_path):
    os.mkfifo(tmp_path / "corpus")
    # A background job ignores SIGINT, and so would its children.
    heeding = asc_after("signal.signal(signal.SIGINT, signal.SIG_DFL)")
    command = [*heeding, "index", tmp_path / "corpus", "--out", tmp_path / "index"]
    with subprocess.Popen(command) as process, (tmp_path / "corpus").open("w"):
        assert (tmp_path / "index").exists()
        process.send_signal(number)
        assert process.wait(PATIENCE) == 1
    assert not (tmp_path / "index").exists()
