"""An index that starts empty, and is filled by adding documents."""

import json

import pytest

from asc_client import Client, Query
from asc_core import InputError, StorageError, Writer, build, create
from support.commands import invoke, run
from support.corpora import Corpus, write_jsonl
from support.daemons import served

TEXTS, VECTORS = Corpus(1, 60, "text"), Corpus(2, 60, "fractions")
QUERIES = [(TEXTS.query(), VECTORS.query()) for _ in range(8)]


def documents(**contents):
    """Each keyword names a field, and says whether it holds "text" or a "vector"."""
    drawn = {"text": Corpus(3, 0, "text"), "vector": Corpus(4, 0, "fractions")}
    return [
        {"id": f"d{number}", "year": 2000 + number % 5, "note": "kept"}
        | {name: drawn[kind].draw(6) for name, kind in contents.items()}
        for number in range(60)
    ]


TEXT, VECTOR = {"text": "text"}, {"vector": "vector"}
# The kind of index, what its documents hold, the options of both calls, and those of `create`.
CASES = {
    "text": ("text", TEXT | {"title": "text"}, {"k1": 0.9, "synonyms": ["w1, w2"]}, {}),
    "text beside ignored vectors": ("text", TEXT | VECTOR, {"vector_field": ""}, {}),
    "renamed text": ("text", {"body": "text"}, {"text_field": "body", "positions": False}, {}),
    "unindexed": ("text", TEXT, {"unindexed_fields": ["note"]}, {}),
    "vector": ("vector", VECTOR, {"search_fields": "vector"}, {}),
    "renamed vector": ("vector", {"splade": "vector"}, {"vector_field": "splade"}, {}),
    "pruned": ("vector", VECTOR, {"top_terms": 2}, {}),
    "hybrid": ("hybrid", TEXT | VECTOR, {"search_fields": ["text", "vector"], "mass": 0.8}, {}),
    "metadata": (
        "hybrid",
        {"company": "text", "expansion": "vector"},
        {"search_fields": ["expansion", "company"]},
        {"field_kinds": {"expansion": "vector"}},
    ),
}


def answers(client):
    kind = client.topology.kind
    queries = [
        Query(text) if kind == "text" else Query(text if kind == "hybrid" else "", vector=vector)
        for text, vector in QUERIES
    ]
    options = {"k": 20, "fields": ["text", "metadata"], "count": True, "facets": ["year"]}
    results = client.search_batch(queries, filter={"year": {"$ne": 2001}}, **options)
    return [(list(result), result.count, result.facets) for result in results]


@pytest.mark.parametrize("case", CASES)
def test_a_filled_index_answers_as_a_build_of_its_documents(case, tmp_path):
    kind, contents, options, declared = CASES[case]
    rows = documents(**contents)
    built = build(rows, tmp_path / "built", **options)
    created = create(tmp_path / "created", shards=2, **options, **declared)
    assert (created.documents, created.schema.kind, created.schema) == (0, kind, built.schema)
    with Client.open(tmp_path / "created") as empty:
        assert answers(empty) == [([], 0, {"year": {}})] * len(QUERIES)
    for some in (rows[:1], rows[1:]):
        with Writer(tmp_path / "created") as writer:
            writer.add(some)
    with Client.open(tmp_path / "created") as filled, Client.open(tmp_path / "built") as whole:
        assert answers(filled) == answers(whole)
        assert any(count for _, count, _ in answers(filled))
        assert list(filled.scan()) == list(whole.scan())
    run("check", tmp_path / "created")


@pytest.mark.parametrize("fields", [[], ["vector"], ["text", "vector"]], ids=str)
def test_an_empty_index_works_with_every_command(fields, tmp_path):
    folder, copy, query = tmp_path / "idx", tmp_path / "copy", '{"w1": 1}'
    created = invoke("create", folder, "--shards", 2, *(f"--search-field={f}" for f in fields))
    assert "Created an empty" in created.stderr and not created.stdout
    assert ["documents", "0"] in [line.split() for line in run("info", folder).splitlines()]
    run("check", folder)
    run("compact", folder)
    run("push", folder, copy)
    run("check", copy)
    with served(copy) as addresses, Client.connect(addresses) as client:
        assert client.search({"w1": 1}, count=True, collapse="filing").count == 0
        assert list(client.scan()) == [] and client.get(["a"]) == [None]
        assert client.schema().metadata_fields == {}
        for target in (folder, ",".join(addresses)):
            assert run("export", target) == ""
            assert json.loads(run("search", target, query, "--format", "jsonl"))["hits"] == []


@pytest.mark.parametrize(
    ("options", "contents", "advice"),
    [
        ({}, VECTOR, "create one with --search-field vector"),
        ({"search_fields": ["title", "text"]}, VECTOR, "create one with --search-field vector"),
        ({"vector_field": "vector"}, TEXT, "create one with --encoder"),
        ({"search_fields": "vector"}, TEXT, "create one with --encoder"),
        ({"search_fields": "terms"}, {"terms": "vector"}, "--field-kind terms=vector"),
        (
            {"search_fields": "terms", "field_kinds": {"terms": "vector"}},
            {"terms": "text"},
            "--field-kind terms=text",
        ),
    ],
)
def test_documents_of_the_wrong_kind_are_refused_with_advice(options, contents, advice, tmp_path):
    create(tmp_path, **options)
    with Writer(tmp_path) as writer:
        with pytest.raises(InputError, match=f"id 'd0'.*{advice}"):
            writer.add(documents(**contents))
        assert writer.commit().documents == 0


def test_some_documents_may_lack_every_search_field(tmp_path):
    create(tmp_path, search_fields="vector")
    with Writer(tmp_path) as writer:
        assert writer.add([{"id": "a", "text": "rates"}, {"id": "b", "vector": {"rate": 1}}]) == 2
        assert writer.add([{"id": "c", "text": "rates", "vector": {}}]) == 1


def test_a_misspelt_search_field_shows_at_the_first_addition(tmp_path, caplog):
    create(tmp_path, search_fields="compnay")
    with Writer(tmp_path) as writer:
        writer.add([{"id": "a", "compnay": "Acme"}])
        assert not caplog.text
        writer.add([{"id": "b", "text": "rates", "company": "Acme"}])
    assert "['compnay'], so no search will find any" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "csv"}, "format says how to read a file"),
        ({"quoting": False}, "quoting says how to read a file"),
        ({"ciff": "impacts"}, "ciff says how to read a file"),
        ({"encoding": "latin-1"}, "encoding says how to read a file"),
        ({"field_kinds": {"terms": "vector"}}, "'terms' is not one"),
        ({"search_fields": "text", "field_kinds": {"text": "vector"}}, "'text' is not one"),
        ({"search_fields": "terms", "field_kinds": {"terms": "dense"}}, "text or vector"),
        ({"search_fields": "terms", "field_kinds": ["terms"]}, "must map names"),
        ({"search_fields": "text", "top_terms": 5}, "only vectors can be pruned"),
        ({"search_fields": "vector", "k1": 1}, "k1 and b apply to text"),
        ({"search_fields": "vector", "synonyms": ["a, b"]}, "synonyms apply to text"),
        ({"shards": 0}, "shards"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        create(tmp_path / "idx", **options)
    assert not list(tmp_path.glob("idx/*"))


def test_an_index_is_replaced_only_on_request(tmp_path):
    built = build(documents(**TEXT), tmp_path, shards=2)
    with pytest.raises(StorageError, match="overwrite"):
        create(tmp_path)
    emptied = create(tmp_path, overwrite=True)
    assert (emptied.documents, emptied.generation, len(emptied.shards)) == (0, 2, 2)
    assert emptied.index_id == built.index_id


def test_two_empty_indexes_are_not_taken_for_copies(tmp_path):
    assert create(tmp_path / "a").index_id != create(tmp_path / "b").index_id


def test_a_build_of_nothing_points_to_create(tmp_path):
    with pytest.raises(InputError, match="asc create"):
        build([], tmp_path)


def test_the_command_declares_kinds_and_names(tmp_path):
    folder, searched = tmp_path / "idx", ["--search-field=body", "--search-field=terms"]
    options = [*searched, "--text-field=body", "--id-field=key", "--field-kind=terms=vector"]
    assert "body (text), terms (vector)" in invoke("create", folder, *options).stderr
    row = {"key": "a", "body": "rates", "terms": {"rate": 2}}
    run("add", folder, write_jsonl(tmp_path / "rows.jsonl", [row]))
    assert Client.open(folder).search({"rate": 3}).scores == [6]
    assert "name each field once" in run("create", folder, "--field-kind=vector", status=2)
    assert "No such option" in run("create", folder, "--format=csv", status=2)
