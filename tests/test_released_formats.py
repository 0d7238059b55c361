"""Indexes that a release has stored. Every later release must open them: never make them again."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
import xxhash
import zstandard

from asc_client import Client, Commit, Query
from asc_core import ALGORITHMS, CorruptIndexError, IndexVersionError, Writer
from asc_core.indexing.stages import BuildPlan
from asc_core.storage import fields_writer
from asc_core.storage.container import FORMAT_VERSION
from asc_core.storage.fields import Fields
from asc_core.storage.format_1 import migrated_attributes, migrated_fields
from asc_core.storage.locate import place_at
from asc_core.storage.part import StoredPart
from asc_core.storage.strings import Strings
from support.columns import read_columns
from support.commands import invoke, run
from support.scan import assert_is_full_ranking, hits, scan

DATA = Path(__file__).parent / "data"
STORED = sorted(
    each for kind in ("text", "vectors") for each in DATA.glob(f"format-*/{kind}/manifest.json")
)
QUERIES = {"text": ["w1", "w0 w1 w3 w3 w7"], "vector": [{"w1": 1}, {"w0": 0.5, "w3": 2, "w7": 1}]}
TYPED_AND_WRITTEN = {
    '+"change in control"': "change in control",
    "cafe": "café",
    "+C++": "C++",
    "+10k": "10-K",
    "1000": "1,000",
    "user": "getUserName",
    "capex": "Capital",
    "東京": "東京",
}


def check(folder, documents):
    client = Client.open(folder)
    assert client.topology.documents == len(documents)
    stored = client.get(document["id"] for document in documents)
    assert [(d.id, d.text, d.metadata) for d in stored] == [
        (d["id"], d.get("text", ""), d["metadata"]) for d in documents
    ]
    recent = {d["id"] for d in documents if d["metadata"].get("at", "") >= "2024-06"}
    for query in QUERIES[client.topology.kind]:
        for algorithm in ALGORITHMS:
            ranking = client.search(query, len(documents), algorithm=algorithm)
            assert_is_full_ranking(ranking, scan(documents, query))
        result = client.search(query, 5, filter={"at": {"$gte": "2024-06-01"}})
        assert result and hits(result) == [hit for hit in hits(ranking) if hit[0] in recent][:5]
    assert client.search(
        QUERIES[client.topology.kind][1], 999, filter={"n": {"$lt": 0}, "tags": "é"}
    )


@pytest.mark.parametrize("manifest", STORED, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_it_opens_whole_and_can_be_changed(manifest, tmp_path):
    lines = manifest.parent.with_suffix(".jsonl").read_text("utf-8").splitlines()
    documents, folder = (
        list(map(json.loads, lines)),
        shutil.copytree(manifest.parent, tmp_path / "i"),
    )
    shards = json.loads(manifest.read_text())["index"]["shards"]
    assert all(len(shard["parts"]) > 1 and shard["deletions_file"] for shard in shards)
    run("check", folder)
    check(folder, documents)
    with Writer(folder) as writer:
        writer.delete(documents.pop()["id"])
        writer.add(documents[:20])
        writer.commit()
        check(folder, documents)
        writer.compact()
    check(folder, documents)


@pytest.mark.parametrize(
    ("kind", "index_id", "generation_id"),
    [
        ("format-1/text", "43d26e50e56cf42c", "4-81a2a33da8b942b5"),
        ("format-1/vectors", "61c8fc06771a246a", "4-190dde59b1805379"),
        ("format-2/text", "b6f68cadf0ad61df", "5-731e7c8a8cf21468"),
        ("format-2/vectors", "0d50c0e26f2fa27a", "5-05b1364d7ddf15a2"),
        ("format-2/hybrid", "0b74592fa766fabc", "5-daaf8539b4584933"),
    ],
)
def test_a_stored_generation_keeps_its_id(kind, index_id, generation_id, tmp_path):
    """Or the daemons of two releases would have no generation in common."""
    stored = DATA / kind
    run("push", stored, tmp_path / "pushed")
    run("pull", tmp_path / "pushed", pulled := tmp_path / "pulled")
    for folder in (stored, tmp_path / "pushed", pulled):
        topology = Client.open(folder).topology
        assert (topology.index_id, topology.generation_id) == (index_id, generation_id)
    run("compact", pulled)
    assert place_at(pulled).current().index_id == index_id
    assert place_at(pulled).generation(generation_id).generation_id == generation_id


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def version_of(path):
    return json.loads(path.read_text())["version"]


def test_reading_and_copying_leave_format_1_as_it_is(tmp_path):
    """Daemons of the first release may be serving the same folder, or the copy."""
    folder = shutil.copytree(STORED[0].parent, tmp_path / "i")
    before = files_in(folder)
    assert Client.open(folder).search("w1", fields=["text"])
    run("check", folder)
    assert "(format 1; " in run("info", folder)
    run("delete", folder, "an id that is not there")
    assert files_in(folder) == before
    run("push", folder, tmp_path / "pushed")
    run("pull", folder, tmp_path / "pulled")
    for copy in (tmp_path / "pushed", tmp_path / "pulled"):
        assert files_in(copy).keys() == before.keys() and version_of(copy / "manifest.json") == 1


@pytest.mark.parametrize("manifest", STORED[:2], ids=lambda path: path.parent.name)
def test_any_commit_stores_every_part_in_the_current_format(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(fields_writer, "MOST_PLAIN_BYTES", 0)  # as if the parts were large
    lines = manifest.parent.with_suffix(".jsonl").read_text("utf-8").splitlines()
    documents = list(map(json.loads, lines))
    place = place_at(folder := shutil.copytree(manifest.parent, tmp_path / "i"))
    before = place.current()
    run("delete", folder, "--", documents.pop()["id"])
    assert "(format 2)" in run("info", folder) and version_of(folder / "manifest.json") == 2
    parts = place.current().parts
    assert all("blocks" not in place.load(part.fields_file) for part in parts)
    assert all("columns" in place.load(part.attributes_file) for part in parts)
    assert {p.postings_file for p in parts} & {p.postings_file for p in before.parts}
    check(folder, documents)
    (retired,) = place.retired()
    assert version_of(folder / retired) == 1 and place.generation(before.generation_id) == before


def test_compacting_upgrades_an_index_that_is_compact_already(tmp_path):
    place = place_at(folder := shutil.copytree(STORED[1].parent, tmp_path / "i"))
    manifest = json.loads((folder / "manifest.json").read_text())
    (shard,) = manifest["index"]["shards"]
    first = shard["parts"][0]
    shard |= {"parts": [first], "documents": first["documents"], "deletions_file": None}
    checksum = xxhash.xxh3_64_hexdigest(json.dumps(manifest["index"], separators=",:").encode())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"checksum": checksum}))
    before = place.current()
    assert "Compacted" in invoke("compact", folder, "--grace", 0).stderr
    assert "Already compact" in invoke("compact", folder).stderr
    after = place.current()
    assert (after.version, after.generation) == (2, before.generation + 1)
    assert {file.kind for file in set(before.files) ^ set(after.files)} == {"fields", "attributes"}
    assert not (folder / before.parts[0].fields_file.name).exists()


@pytest.mark.parametrize(
    ("block", "rows"),
    [
        (b"\xc1", [0]),
        (b"\x91\x93\xa0\xa1\xff\xa2{}", [0]),
        (msgspec.msgpack.encode([["", "", "{}"]] * 2), [0]),
        (msgspec.msgpack.encode([["", "", ""]]), [0]),
        (msgspec.msgpack.encode([["", "", "[]"]]), [0]),
        (msgspec.msgpack.encode([["", "", "{}"]]), [1]),
    ],
)
def test_damaged_fields_of_format_1_are_named(block, rows):
    arrays = {
        "blocks": np.frombuffer(packed := zstandard.compress(block), np.uint8),
        "block_offsets": np.array([0, len(packed)]),
        "first_rows": np.array([0, 1], np.uint32),
        "rows": np.array(rows, np.uint32),
    }
    with pytest.raises(CorruptIndexError, match="the file"):
        list(Fields(migrated_fields(arrays, 1, "the file"), 1, "the file").read([0]))


@pytest.mark.parametrize("manifest", STORED[:2], ids=lambda path: path.parent.name)
def test_migrated_columns_group_the_slots_as_the_stored_keys_do(manifest):
    place = place_at(manifest.parent)
    for entry in (current := place.current()).parts:
        stored, expected = place.load(entry.attributes_file), {}
        keys = Strings(stored["key_cells"], stored["key_overflow"], is_text=False)
        for key, slots in zip(
            keys, np.split(stored["slots"], stored["offsets"][1:-1]), strict=True
        ):
            expected.setdefault(key[: key.index(b"\xff") + 2], []).append(slots.tolist())
        columns = read_columns(StoredPart(place, entry, current.schema).migrated["attributes"])
        assert list(columns) == list(expected)
        for name, column in columns.items():
            order = (
                sorted if name.endswith(b"l") else list
            )  # lists are in the order of their hashes
            assert order(column.values()) == order(expected[name])


def test_attributes_of_format_1_need_stored_metadata():
    place = place_at(STORED[0].parent)
    stored = place.load(place.current().parts[0].attributes_file)
    with pytest.raises(ValueError, match="no stored metadata"):
        migrated_attributes(stored, None, lambda: np.arange(3, dtype=np.uint32))


def test_a_staged_build_that_another_format_began_is_refused(worked_example, tmp_path):
    run("stage", "partition", worked_example, "--work", tmp_path)
    plan = tmp_path / "plan.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"version": 1}))
    with pytest.raises(IndexVersionError, match=r"version 1.*reads 2: build the index again"):
        BuildPlan.read(tmp_path)


def test_a_commit_hashes_only_the_fields_that_the_first_release_does(tmp_path):
    """Its daemons hash the fields that they know, so one more would split a rolling upgrade."""
    folder = shutil.copytree(STORED[0].parent, tmp_path / "i")
    run("compact", folder)
    before, after = (json.loads(path.read_text()) for path in (STORED[0], folder / "manifest.json"))
    assert list(after["index"]) == list(before["index"]) and after["origin"]["lineage"]
    assert after["index"]["schema"] == before["index"]["schema"]
    (folder / "manifest.json").write_text(json.dumps(after | {"origin": {"lineage": "0"}}))
    assert "its origin has another checksum" in run("check", folder, status=1)


def test_a_field_of_a_later_release_counts_in_the_id(tmp_path):
    folder = shutil.copytree(STORED[0].parent, tmp_path / "i")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["index"]["schema"]["later"] = 1
    checksum = xxhash.xxh3_64_hexdigest(json.dumps(manifest["index"], separators=",:").encode())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"checksum": checksum}))
    run("pull", folder, tmp_path / "copy")
    assert Client.open(tmp_path / "copy").topology.generation_id == f"4-{checksum}"


def test_each_format_has_one_of_text_and_one_of_vectors():
    assert [path.parts[-3:-1] for path in STORED] == [
        (f"format-{n}", kind) for n in range(1, FORMAT_VERSION + 1) for kind in ("text", "vectors")
    ]


def test_format_2_keeps_its_words_fields_and_receipts(tmp_path):
    """The index has compressed postings, symbols, and two files of the catalogue."""
    lines = (DATA / "format-2/hybrid.jsonl").read_text("utf-8").splitlines()
    documents = list(map(json.loads, lines))
    folder = shutil.copytree(DATA / "format-2/hybrid", tmp_path / "i")
    run("check", folder)
    with Client.open(folder) as client:
        for _ in ("as stored", "compacted"):
            stored = client.get(each["id"] for each in documents)
            assert [(d.title, d.text, d.metadata) for d in stored] == [
                (d["title"], d["text"], d["metadata"]) for d in documents
            ]
            for typed, written in TYPED_AND_WRITTEN.items():
                found = client.search(Query.parse(typed), 999).ids
                assert set(found) == {d["id"] for d in documents if written in d["text"]} != set()
            best = client.search(Query("acme", vector={"rate": 2}), 1, boosts={"company": 0})[0]
            assert (best.id, best.score) == ("d119", pytest.approx(2 * (0.37 + 119 / 7)))
            page = client.search("acme", facets=["at", "tags"], filter={"late": {"$ne": True}})
            assert dict(page.facets["tags"]) == {"x": 79, "y": 39}
            assert page.facets["at"]["2024-03-01T08:00:00+02:00"] == 39
            assert client.schema().unindexed_fields == ("raw",)
            # One receipt is in a file, and the other in the manifest.
            assert client.add(documents[-40:-8], idempotency_key="first") == Commit(2, 124, 32)
            assert client.add(documents[-1:], idempotency_key="last") == Commit(5, 120, 1)
            run("compact", folder)


def test_threads_migrate_many_blocks_of_fields_at_once(monkeypatch):
    monkeypatch.setenv("ASC_CORES", "4")
    random = np.random.default_rng(0)
    documents = [
        ("", " ".join(map(str, random.integers(999, size=3000))), "{}") for _ in range(300)
    ]
    blocks = [zstandard.compress(msgspec.msgpack.encode([each])) for each in documents]
    arrays = {
        "blocks": np.frombuffer(b"".join(blocks), np.uint8),
        "block_offsets": np.cumsum([0, *map(len, blocks)]),
        "first_rows": np.arange(301, dtype=np.uint32),
        "rows": np.arange(300, dtype=np.uint32),
    }
    for _ in range(5):
        fields = Fields(migrated_fields(arrays, 300, "the file"), 300, "the file")
        assert [tuple(stored) for _, stored in fields.read(range(300))] == documents
