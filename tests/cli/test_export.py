"""`asc export` and `asc index` undo each other, and `asc info` describes daemons."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from asc_client import Client, Query, ShardUnavailableError, scanning
from asc_contract import limits
from asc_core import Writer, build
from asc_server.daemon import daemon
from asc_server.settings import Settings
from support.certificates import issue
from support.commands import invoke, run
from support.corpora import Corpus
from support.daemons import served
from support.formats import ciff

FORMAT_1 = Path(__file__).parents[1] / "data/format-1"
ODD_METADATA = [
    {"id": 7, "title": "t", "text": "x", "vector": {"a": 1}, "metadata": {"metadata": [1]}},
    {"big": 2**70, "low": -(2**63), "float": 1.0, "tiny": 5e-324, "no": None, "": ""},
    {
        "nested": {"a": [{"b": []}, {}], "é\n\u2028": "\0"},
        "_id": "x",
        "indices": [1],
        "values": [2],
    },
    {},
]
IDS = ["007", "7", "1e3", "1.0", " ", "a\nb", "null", "\U0001f600"]
TEXTS, VECTORS = Corpus(0, 60, "text"), Corpus(1, 60, "fractions")


def records(*names, **renamed):
    """Each has these of a title, a text and a vector, under any other names given."""
    keys = {name: name for name in ("id", *names)} | renamed
    for n, (text, vector) in enumerate(zip(TEXTS.documents, VECTORS.documents, strict=True)):
        values = {
            "id": IDS[n] if n < len(IDS) else f"d{n}",
            "title": f"w{n % 5}" * (n % 2),
            "text": text["text"],
            "vector": vector["vector"],
            "other_vector": VECTORS.documents[-n]["vector"],
            "words": f"w{n % 7} w1",
        }
        yield {key: values[name] for name, key in keys.items()} | {"metadata": ODD_METADATA[n % 4]}


def rebuilt(target, folder, *flags):
    """Exports into the working directory, and runs the command that the export advises."""
    advice = invoke("export", target, "--out", "out.jsonl").stderr
    (command,) = (line for line in advice.splitlines() if line.startswith("  asc index"))
    run(*[folder if word == "DIR" else word for word in shlex.split(command)[1:]], *flags)
    return advice


def contents(folder, queries, **options):
    with Client.open(folder) as client:
        results = client.search_batch(queries, k=100, **options)
        assert any(results)
        documents = repr(list(client.scan()))  # which tells 1 from 1.0
        return (
            documents,
            [(each.ids, each.scores) for each in results],
            client.schema().search_fields,
        )


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


TEXT_QUERIES = ["w1 w2", "w11 w21 w31", Query("w0", must=["w1 w1"])]
VECTOR_QUERIES = [{"w1": 1.5, "w2": 0.3}, {f"w{n}": 1 for n in range(40)}]
BOTH = [Query("w1 w11", vector=vector) for vector in VECTOR_QUERIES]
CASES = {
    "text": (records("title", "text"), {}, TEXT_QUERIES),
    "text options": (
        records("title", "text"),
        {"k1": 0.9, "b": 0.4, "stemmer": "porter", "stop_words": "none", "cluster_size": 16},
        TEXT_QUERIES,
    ),
    "vectors": (records("title", "text", "vector"), {"compress": False}, VECTOR_QUERIES),
    "pruned vectors": (records("vector"), {"mass": 0.7, "top_terms": 4}, VECTOR_QUERIES),
    "vectors that take text": (records("vector"), {"tokeniser": "words"}, ["w1 w2"]),
    "ignored vectors": (records("text", "vector"), {"vector_field": ""}, TEXT_QUERIES),
    "names": (
        records(id="key", title="head", text="body", words="more"),
        {"id_field": "key", "title_field": "head", "text_field": ["body", "more"]},
        TEXT_QUERIES,
    ),
    "search fields": (
        records("title", "text", "vector", "words", "other_vector"),
        {"search_fields": ["other_vector", "title", "text", "vector", "words", "id"]},
        BOTH,
    ),
    "named search fields": (
        records(id="key", title="head", text="body", vector="sparse", words="content"),
        {"id_field": "key", "title_field": "head", "text_field": "body", "vector_field": "sparse"}
        | {"search_fields": ["head", "body", "sparse", "content"], "unindexed_fields": "big"},
        BOTH,
    ),
    "a name that is another role's": (
        records(title="text", text="body"),
        {"title_field": "text", "text_field": "body", "search_fields": "text"},
        ["w1 w3"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_advised_command_builds_the_same_index(case):
    source, options, queries = CASES[case]
    rows = list(source)
    build(rows[:50], "old", shards=2, **options)
    with Writer("old") as writer:
        writer.add(rows[40:])
        writer.delete(["d20", "d55"])
    rebuilt("old", "new", "--shards", 3)
    assert contents("new", queries) == contents("old", queries)
    assert len(Path("out.jsonl").read_bytes().splitlines()) == 58
    with served("old") as daemons:
        assert invoke("export", ",".join(daemons)).stdout_bytes == Path("out.jsonl").read_bytes()


def test_a_scan_builds_the_same_index_in_python():
    source = records("title", "text", "vector", "other_vector")
    build(source, "old", search_fields=["other_vector", "text", "vector"], k1=1.1)
    with Client.open("old") as client:
        build(client.scan(vectors=True), "new", **client.schema().build_options | {"shards": 2})
    assert contents("new", BOTH) == contents("old", BOTH)


def test_the_lines_and_the_advice():
    rows = [{"id": 2, "vector": {"b": 0.1, "a": 3}, "n": 2}, {"id": 1, "text": "é", "vector": {}}]
    build(rows, "old")
    result = invoke("export", "old")
    assert result.stdout.splitlines() == [
        '{"id":"1","title":"","text":"é","metadata":{},"vector":{}}',
        '{"id":"2","title":"","text":"","metadata":{"n":2},"vector":{"a":3,"b":0.1}}',
    ]
    assert "Exported 2 documents of generation 1" in result.stderr
    assert result.stderr.endswith("  asc index FILE --out DIR\n")
    with Writer("old") as writer:
        writer.delete([2])
    assert run("export", "old", "--filter", '{"n": 2}') == ""
    assert json.loads(run("export", "old", "--filter", '{"n": 2}', "--generation", 1))["id"] == "2"


def test_synonyms_and_stop_words_are_pointed_out():
    build(records("text"), "old", synonyms=["w1, w2"], stop_words=["w11", "w0"])
    Path("synonyms.txt").write_text(run("synonyms", "old"))
    Path("stop-words.txt").write_text("w0 w11")
    advice = rebuilt("old", "new")
    assert "asc synonyms INDEX > synonyms.txt" in advice
    assert "stop-words.txt must list these words: w0 w11" in advice
    assert contents("new", TEXT_QUERIES) == contents("old", TEXT_QUERIES)


@pytest.mark.parametrize("kind", ["text", "vectors"])
def test_an_index_of_format_1(kind):
    advice = rebuilt(shutil.copytree(FORMAT_1 / kind, "old"), "new")
    lines = (FORMAT_1 / f"{kind}.jsonl").read_text("utf-8").splitlines()
    rows = {row["id"]: row for row in map(json.loads, lines)}
    with Client.open("old") as old, Client.open("new") as new:
        documents = list(new.scan(vectors=True))
        assert len(documents) == old.topology.documents
        assert [each.metadata for each in documents] == [each.metadata for each in old.scan()]
    for each in documents:
        row = rows[each.id]
        assert each.text == row.get("text", "")
        assert (each.vector or {}) == pytest.approx(row.get("vector", {}))
    assert ("later revision of the tokeniser" in advice) == (kind == "text")


def test_what_cannot_be_exported_is_refused():
    build(records("vector"), "bare", store_fields=False)
    ciff(Path("terms.ciff"), {"d1": {"rate": 2}}, [2])
    build("terms.ciff", "ciff", ciff="frequencies", tokeniser="spaces")
    build(records("text"), "text")
    for arguments, message in [
        (["bare"], "built without stored fields"),
        (["ciff"], "'d1' came from a CIFF file"),
        (["text", "--filter", '{"bigg": 1}'], "did you mean 'big'"),
        (["text", "--generation", 2], "generation 2 does not exist"),
        (["nowhere"], "is not an index"),
    ]:
        assert message in run("export", *arguments, "--out", "out.jsonl", status=1)
    assert "cannot write" in run("export", "text", "--out", "no/out.jsonl", status=1)
    assert "does not compress" in run("export", "text", "--out", "out.jsonl.gz", status=2)
    assert {path.name for path in Path().iterdir()} == {"bare", "ciff", "terms.ciff", "text"}


def test_a_line_that_is_too_long_to_read_back_is_pointed_out(monkeypatch):
    build([{"id": "escaped", "text": "\n" * 90}, {"id": "wide", "text": "é" * 90}], "old")
    monkeypatch.setattr(limits, "MAX_RECORD_SIZE", 200)
    warnings = invoke("export", "old").stderr
    assert "the document 'escaped' is longer than 200 characters" in warnings
    assert "wide" not in warnings


def test_a_failed_export_never_looks_whole(monkeypatch):
    build(records("text"), "old")
    advance = scanning.BaseScan._advance

    async def fail_later(scan):
        if scan.generation:
            raise ShardUnavailableError("shard 0 has gone")
        await advance(scan)

    monkeypatch.setattr(scanning, "PAGE_BYTES", 2000)
    monkeypatch.setattr(scanning.BaseScan, "_advance", fail_later)
    Path("out.jsonl").write_text("an earlier export")
    assert "shard 0 has gone" in run("export", "old", "--out", "out.jsonl", status=1)
    assert Path("out.jsonl").read_text() == "an earlier export"
    assert {path.name for path in Path().iterdir()} == {"old", "out.jsonl"}
    Path("piped.jsonl").write_bytes(piped := invoke("export", "old", status=1).stdout_bytes)
    assert piped.startswith(b'{"id":')
    assert "piped.jsonl" in run("index", "piped.jsonl", "--out", "new", status=1)


def test_a_missing_shard():
    manifest = build(records("text"), "old", shards=2)
    with daemon("old", 1) as address:
        assert "no daemon serves shard 0" in run("export", address, status=1)
        result = invoke("export", address, "--allow-partial", status=3)
        described = invoke("info", address, status=1)
    assert len(result.stdout_bytes.splitlines()) == manifest.shards[1].documents
    assert "PARTIAL: it lacks documents of shard 0" in result.stderr
    assert address in described.stdout
    assert "none of these daemons serves shard 0" in described.stderr


def test_info_says_the_same_of_daemons_as_of_their_folder(tmp_path):
    build(records("title", "text"), "old", shards=2, search_fields=["title", "text"], b=0.5)
    with Writer("old") as writer:
        writer.delete(["d20"])
    files, token = issue(tmp_path, "127.0.0.1"), tmp_path / "token"
    token.write_text("a token that is long enough".replace(" ", "-"))
    settings = Settings(tls_cert=files.cert, tls_key=files.key, token_file=str(token))
    with daemon("old", 0, settings) as first, daemon("old", 1, settings) as second:
        reach = f"{second},{first}", "--tls-ca", files.ca
        assert "refused this client" in run("info", *reach, status=1)
        summary, table = run("info", *reach, "--token-file", token).split("\n\n")
    own_summary, own_table = run("info", "old").split("\n\n")
    shared = set(summary.splitlines()) & set(own_summary.splitlines())
    assert {line[:13].strip() for line in shared} >= {"generation", "search fields", "metadata"}
    assert "--shards 2 --search-field title --search-field text --b 0.5" in summary
    rows, own_rows = ([line.split() for line in t.splitlines()[1:]] for t in (table, own_table))
    assert [row[:3] for row in rows] == [["0", first, "2"], ["1", second, "2"]]
    assert [row[3:-1] for row in rows] == [row[1:] for row in own_rows]
    assert "for daemons" in run("info", "old", "--tls", status=2)


def test_the_command_leaves_out_the_fields_that_no_exported_document_has(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rare = {"title": "t", "summary": "s", "sparse": {"a": 1}, "raw": {"x": 1}}
    rows = [{"id": "a", "text": "rate", **rare}, {"id": "b", "text": "rate", "tag": "kept"}]
    fields = ["title", "text", "summary", "sparse", "tag"]
    build(rows, "old", search_fields=fields, unindexed_fields=["raw", "tag"])
    assert "leaves out" not in rebuilt("old", "whole")
    with Writer("old") as writer:
        writer.delete(["a"])
    advice = rebuilt("old", "new")
    assert "title --search-field summary --search-field sparse --unindexed-field raw," in advice
    with Client.open("new") as client:
        assert client.search("kept").ids == ["b"] and client.schema().unindexed_fields == ("tag",)
    assert "asc index" not in invoke("export", "old", "--filter", '{"id": "none"}').stderr


def test_an_export_cannot_replace_a_file_of_its_index(tmp_path):
    build([{"id": "a", "text": "rate"}], tmp_path, stop_words=["c#"])
    assert (
        "folder" in invoke("export", tmp_path, "--out", tmp_path / "manifest.json", status=2).stderr
    )
    assert "cannot hold a word with #" in invoke("export", tmp_path).stderr
