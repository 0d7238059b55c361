"""check, push, pull, and the build in steps."""

import fcntl
import json
import re
import shutil

import msgspec
import numpy as np
import pytest
from obstore.store import from_url

from asc_client import Client
from asc_core import build, open_shard
from asc_core.indexing import part, stages
from asc_core.storage import store
from asc_core.storage.container import write_arrays
from asc_core.storage.frequencies import write_frequencies
from asc_core.storage.locate import place_at
from asc_core.storage.shard import StoredShard
from support.commands import invoke, run
from support.corpora import Corpus, write_jsonl
from support.daemons import served


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def forge(folder, change):
    """Alters the first shard's postings, and makes the checksums match."""
    manifest = place_at(folder).current()
    shard, replace = manifest.shards[0], msgspec.structs.replace
    arrays = {n: a.copy() for n, a in place_at(folder).load(shard.parts[0].postings_file).items()}
    change(arrays)
    entry = replace(
        shard.parts[0], postings_file=write_arrays(folder, "shard0", "postings", arrays)
    )
    forged = replace(manifest, shards=[replace(shard, parts=[entry]), *manifest.shards[1:]])
    (folder / "manifest.json").write_bytes(forged.encode())


@pytest.mark.parametrize("kind", ["impacts", "extreme", "text"])
@pytest.mark.parametrize("layout", [{}, {"cluster_size": 100, "segments": 3}])
def test_check_passes_a_sound_index(kind, layout, tmp_path):
    build(Corpus(0, 3000, kind).documents, tmp_path, shards=2, **layout)
    assert run("check", tmp_path).count(": ok, ") == 2


def test_check_names_each_damaged_file(index, tmp_path):
    folder = shutil.copytree(index, tmp_path / "index")
    first, second = (folder / place_at(folder).current().shards[n].files[0].name for n in (0, 2))
    first.write_bytes(first.read_bytes()[:-1])
    content = bytearray(second.read_bytes())
    content[999] ^= 1
    second.write_bytes(content)
    lines = invoke("check", folder, status=1).stdout.splitlines()
    assert first.name in lines[0] and "ok" in lines[1] and second.name in lines[2]
    assert "ok" in run("check", folder, "--shard", 1)


@pytest.mark.parametrize(("at", "value"), [(4, np.float32(14.9)), (18, np.uint16(14))])
def test_check_finds_a_bound_under_its_posting(at, value, tmp_path):
    """A record's top is 4 bytes in, and its first code 18, with a name of one letter."""
    build([{"id": "a", "vector": {"t": 15}}], tmp_path)

    def lower(arrays):
        arrays["term_records"][4 + at :][: value.nbytes] = list(value.tobytes())

    forge(tmp_path, lower)
    assert "term 't' has a posting above its bound" in invoke("check", tmp_path, status=1).stdout


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "CHUNK_BYTES", 5 << 20)  # the least that S3 allows a part
    if request.param == "folder":
        (tmp_path / "store").mkdir()
        return f"file://{tmp_path}/store"
    for name, value in request.getfixturevalue("s3").items():
        monkeypatch.setenv(name, value)
    return f"s3://indexes/{tmp_path.name}"


def test_a_shard_is_pulled_alone_and_served(place, index, tmp_path):
    run("push", index, place)
    run("pull", place, tmp_path / "one", "--shard", 1)
    assert {name.split("-")[0] for name in files(tmp_path / "one")} == {"manifest.json", "shard1"}
    assert open_shard(tmp_path / "one", 1).search({"w1": 1}).ids
    run("pull", place, tmp_path / "one")
    assert files(tmp_path / "one") == files(index)
    assert "has shards 0 to 2, not 3" in run("pull", place, tmp_path / "x", "--shard", 3, status=1)


def test_a_store_gives_an_earlier_generation_and_its_export(place, tmp_path):
    for text in ("old rates", "new rates"):
        build([{"id": "a", "text": text}], tmp_path / "index", overwrite=True)
        run("push", tmp_path / "index", place, "--overwrite")
    with Client.open(place) as client:
        pages = [client.search("rates", highlight=True, generation=n) for n in (1, 2)]
    assert [page[0].snippet.text for page in pages] == ["old rates", "new rates"]
    assert json.loads(invoke("export", place, "--generation", 1).stdout)["text"] == "old rates"


def test_a_file_of_many_chunks(place, tmp_path):
    text = np.random.default_rng(0).bytes(12 << 20).hex()
    build([{"id": "a", "vector": {"t": 1}, "text": text}], tmp_path / "index")
    run("push", tmp_path / "index", place)
    run("pull", place, tmp_path / "copy")
    assert Client.open(tmp_path / "copy").search({"t": 1}, fields=["text"])[0].text == text


def test_nothing_is_replaced_unasked_or_by_damage(place, index, one_shard, tmp_path):
    assert "is not an index" in run("pull", place, tmp_path / "copy", status=1)
    run("push", index, place)
    run("pull", place, tmp_path / "copy")
    assert "--overwrite" in run("push", one_shard, place, status=1)
    run("push", one_shard, place, "--overwrite")
    assert "--overwrite" in run("pull", place, tmp_path / "copy", status=1)

    file = place_at(one_shard).current().files[-1]
    objects, content = from_url(place), (one_shard / file.name).read_bytes()
    for damaged in (content[:-1], content[:99] + b"?" + content[100:], None):
        objects.put(file.name, damaged) if damaged else objects.delete(file.name)
        assert file.name in run("pull", place, tmp_path / "copy", "--overwrite", status=1)
        assert files(tmp_path / "copy") == files(index)
    run("push", one_shard, place)
    run("pull", place, tmp_path / "copy", "--overwrite", "--grace", 0)
    assert files(tmp_path / "copy") | {"manifest.json": 0} == files(one_shard) | {
        "manifest.json": 0
    }
    first, second = (place_at(each).current() for each in (index, tmp_path / "copy"))
    assert (second.index_id, second.generation) == (first.index_id, 2)


def test_a_store_keeps_the_index_before_and_others_files(s3, tmp_path, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    objects, manifests = from_url(place := "s3://indexes/kept"), []
    objects.put("notes.txt", b"mine")

    def push(weight, grace):
        manifests.append(build([{"id": "a", "vector": {"t": weight}}], tmp_path, overwrite=True))
        run("push", tmp_path, place, "--overwrite", "--grace", grace)
        return {each["path"] for each in objects.list().collect()} - {"manifest.json"}

    push(1, 300)
    kept, names = push(2, 300), {file.name for each in manifests for file in each.files}
    assert kept == names | {"notes.txt", f"generation-{manifests[0].generation_id}.json"}
    assert push(3, 0) == {file.name for file in manifests[2].files} | {"notes.txt"}
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    message = run("pull", place, tmp_path / "copy", status=1)
    assert "403" in message and "wrong-secret" not in message


def test_a_manifest_cannot_name_a_path(index, tmp_path):
    manifest = json.loads((index / "manifest.json").read_text())
    manifest["index"]["shards"][0]["parts"][0]["postings_file"]["name"] = "../escape"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert "cannot be a file of an index" in run("pull", tmp_path, tmp_path / "copy", status=1)


@pytest.mark.parametrize("kind", ["text", "impacts"])
def test_the_steps_build_the_same_files_and_can_be_retried(kind, tmp_path, monkeypatch):
    source = write_jsonl(tmp_path / "corpus.jsonl", Corpus(0, 900, kind).documents)
    options = ["--shards", 3, "--seed", 5, *(["--k1", 1] if kind == "text" else ["--mass", 0.9])]
    work, out = ("--work", tmp_path / "work"), ("--out", tmp_path / "stepped")
    run("index", source, "--out", tmp_path / "whole", *options)

    assert "no corpus has been partitioned" in run("stage", "shard", *work, "--shard", 0, status=1)
    run("stage", "partition", source, *work, *options)
    run("stage", "partition", source, *work, *options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        step = (stages, "write_vocabulary") if kind == "text" else (part, "PostingsWriter")
        patch.setattr(*step, lambda *_: 1 / 0)
        run("stage", "shard", *work, "--shard", 2)
    for shard in (2, 0, 2):
        run("stage", "shard", *work, "--shard", shard)
    assert "new or empty folder" in run("stage", "partition", source, *work, status=1)
    assert "outside --work" in run("stage", "publish", *work, "--out", work[1] / "x", status=2)
    assert "shard 1 has not been built" in run("stage", "publish", *work, *out, status=1)
    run("stage", "shard", *work, "--shard", 1)
    run("stage", "publish", *work, *out)
    run("stage", "publish", *work, *out)
    assert files(tmp_path / "stepped") == files(tmp_path / "whole")


def test_the_steps_refuse_damaged_work_and_each_other(worked_example, tmp_path):
    work, out = ("--work", tmp_path / "work"), ("--out", tmp_path / "index")
    run("stage", "partition", worked_example, *work)
    for name, step in (
        ("shard0.spool", ("shard", "--shard", 0)),
        ("shard0.vocabulary", ("publish", *out)),
    ):
        content = (path := work[1] / name).read_bytes()
        path.write_bytes(content[:-2] + b"?" + content[-1:])
        assert f"{name} is damaged" in run("stage", *step, *work, status=1)
        path.write_bytes(content)
        with (work[1] / ("plan.lock" if "publish" in step else "shard0.lock")).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            assert "another process" in run("stage", *step, *work, status=1)
        run("stage", *step, *work)


@pytest.mark.parametrize("frequencies", [lambda known: known[:-1], lambda known: 0 * known])
def test_check_finds_statistics_that_do_not_fit(frequencies, worked_example, tmp_path):
    manifest, replace = build(worked_example, tmp_path), msgspec.structs.replace
    (shard,) = manifest.shards
    (known,) = StoredShard(place_at(tmp_path), manifest, 0, {}).frequencies
    file = write_frequencies(tmp_path, 0, [frequencies(known)])
    forged = replace(manifest, shards=[replace(shard, frequencies_file=file)])
    (tmp_path / "manifest.json").write_bytes(forged.encode())
    assert re.search(f"{file.name} .*does not fit", invoke("check", tmp_path, status=1).stdout)


def test_a_url_is_not_taken_for_a_folder(worked_example, index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "looks like a URL" in run("index", worked_example, "--out", "s3://indexes/a", status=1)
    assert "looks like a URL" in run("push", index, "s3:/indexes/a", status=1)
    assert not list(tmp_path.iterdir())


def test_of_two_first_pushes_one_wins(s3, index, one_shard, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    run("push", index, place := "s3://indexes/raced")
    assert "cannot hold #" in run("push", index, f"{place}#2", status=1)
    with monkeypatch.context() as patch:
        for look in ("manifest", "manifest_version"):
            patch.setattr(store.Store, look, lambda _: None)  # as it was a moment earlier
        assert "manifest.json" in run("push", one_shard, place, status=1)
    assert store.Store(place).manifest() == place_at(index).current()


def test_a_partial_answer_says_so_in_every_format(worked_example, tmp_path):
    build(worked_example, tmp_path, shards=3)
    with served(tmp_path) as addresses:
        arguments = ("search", ",".join(addresses[:2]), "rate")
        assert "shard 2" in run(*arguments, status=1)
        arguments += ("--allow-partial",)
        assert "partial: without shards [2]" in run(*arguments)
        assert "without shards [2]" in invoke(*arguments, "--format", "trec").stderr
        line = json.loads(run(*arguments, "--format", "jsonl"))
    assert (line["exact"], line["missed_bound"], line["missing_shards"]) == (False, None, [2])
