"""How records fill search fields, and what users are told. The property tests check the scores."""

import json

import pytest

from asc_client import Client, InvalidQueryError, Query
from asc_core import InputError, Writer, build
from support.commands import run

ROWS = [
    {"id": "a", "title": "Rates", "text": "swaps", "company": "Acme Corp", "vector": {"rate": 2}},
    {"id": "b", "title": "Swaps", "text": "rates fell", "company": "Bolt", "vector": {"swap": 1}},
    {"id": "c", "text": "acme"},
]
FIELDS = ["title", "text", "company", "vector"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(ROWS, folder := tmp_path_factory.mktemp("index"), search_fields=FIELDS, shards=2)
    return folder


def found(folder, query, **options):
    return Client.open(folder).search(query, **options).ids


def test_boosts_choose_between_fields(folder):
    assert found(folder, "rates", boosts={"title": 5}) == ["a", "b"]
    assert found(folder, "rates", boosts={"text": 5}) == ["b", "a"]
    assert found(folder, "acme", boosts={"text": 0}) == ["a"]
    assert found(folder, Query("fell", {"rate": 1}), boosts={"vector": 0.01}) == ["b", "a"]
    assert Client.open(folder).topology.kind == "hybrid"


def test_a_field_of_the_metadata_can_still_be_filtered_on_and_read(folder):
    (hit,) = Client.open(folder).search("rates", filter={"company": "Bolt"}, fields=["metadata"])
    assert hit.metadata == {"company": "Bolt"}


@pytest.mark.parametrize(
    ("boosts", "cause"),
    [
        ({"titel": 2}, "no search field 'titel'; did you mean 'title'"),
        ({"title": -1}, "a boost must be 0 or a number"),
        ({"title": float("nan")}, "a boost must be 0 or a number"),
        ({"title": "2"}, "a boost must be 0 or a number"),
        ("title^2", "boosts must be like"),
    ],
)
def test_a_bad_boost_blames_no_query(folder, boosts, cause):
    with pytest.raises(InvalidQueryError, match=cause) as raised:
        Client.open(folder).search_batch(["rates"], boosts=boosts)
    assert raised.value.query_index is None


def test_a_table_with_no_text_column_and_its_own_letter_case(tmp_path):
    (path := tmp_path / "c.csv").write_text(
        "Stock\nID;Name;Size\nK-17;Red kettle;10\nM-2;Mug;9.5\n"
    )
    options = ["--search-field", "name", "--search-field", "size", "--search-field", "id"]
    run("index", path, "--out", folder := tmp_path / "i", *options)
    assert [found(folder, query) for query in ("kettles", "10", "k17")] == [["K-17"]] * 3
    assert Client.open(folder).get(["M-2"])[0].metadata == {"Name": "Mug", "Size": 9.5}
    with Writer(folder) as writer:
        writer.add([{"id": 3, "name": "Green kettle"}])
    assert found(folder, "green") == ["3"]


def test_only_an_object_of_weights_is_a_vector(tmp_path):
    rows = [{"id": 1, "code": '{"port": 8080}', "splade": {"pot": 2}}]
    build(rows, tmp_path, search_fields=["code", "splade"])
    assert found(tmp_path, "port") == found(tmp_path, {"pot": 1}) == ["1"]
    assert Client.open(tmp_path).get(["1"])[0].metadata == {"code": '{"port": 8080}'}


def test_each_of_the_most_fields_can_be_chosen(tmp_path):
    words = {f"f{n}": f"w{n}" for n in range(64)}
    build([{"id": 1, **words}], tmp_path, search_fields=list(words))
    for name, word in words.items():
        assert found(tmp_path, Query(word, min_match=1), boosts={"f0": 0}) == ["1"] * (name != "f0")


def test_lists_and_nested_values(tmp_path):
    rows = [
        {"id": 1, "text": "", "tags": ["new", "york"], "by": [{"name": "Ada"}, {"name": "Bo"}]},
        {"id": 2, "text": "", "tags": "new york", "by": {"name": "Cy", "town": "Ada"}},
    ]
    build(rows, tmp_path, search_fields=["tags", "by.name"])
    assert found(tmp_path, Query.parse('"new york"')) == ["2"]
    assert found(tmp_path, "ada") == found(tmp_path, "bo") == ["1"]


def test_a_field_goes_by_its_name_in_the_records(tmp_path):
    rows = [{"id": 1, "headline": "Rates", "body": "swaps", "splade": {"x": 1}}]
    names = {"title_field": "headline", "text_field": "body", "vector_field": "splade"}
    build(rows, tmp_path, search_fields=list(names.values()), **names)
    explanation = (
        Client.open(tmp_path).search(Query("rates swaps", {"x": 1}), explain=True).explanation
    )
    assert set(explanation.shares[0]) == {"headline:rate", "body:swap", "splade:x"}


def test_static_pruning_spares_the_text(tmp_path):
    rows = [{"id": 1, "text": "red fox", "vector": {"a": 2, "b": 1}, "more": {"a": 1, "b": 3}}]
    build(rows, tmp_path, search_fields=["text", "vector", "more"], top_terms=1)
    assert Client.open(tmp_path).search({"a": 1, "b": 10}).scores == [32]
    assert found(tmp_path, Query.parse('"red fox"')) == ["1"]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (ROWS[:2], {"search_fields": ["text", "compny"]}, r"'compny'.*\['company'\]"),
        (ROWS[2:], {"search_fields": ["text", "vector"]}, "no record has a value for .*'vector'"),
        (ROWS, {"search_fields": ["text", "Contents"]}, "one and the same"),
        (ROWS, {"search_fields": ["text", ""]}, "name must be text"),
        (ROWS, {"search_fields": [f"f{n}" for n in range(65)]}, "the limit is 64"),
        (ROWS, {"search_fields": ["text"], "encoder": "any"}, "name that one too"),
        (ROWS, {"search_fields": ["text"], "top_terms": 3}, "only vectors can be pruned"),
        (
            [*ROWS, {"id": "d", "company": {"x": 1}}],
            {"search_fields": ["company"]},
            "record 4: id 'd': the search field 'company' holds texts, but this is a vector",
        ),
        (
            [{"id": "d", "by": {"name": "Ada"}}],
            {"search_fields": ["by"]},
            "record 1: id 'd': the search field 'by'",
        ),
    ],
)
def test_a_bad_field_is_named(rows, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        build(rows, tmp_path, **options)


def test_the_command(folder, tmp_path):
    table = run("search", folder, "acme rates", "--boost", "title=2", "--explain", "-k", 1)
    assert [line.split()[-1] for line in table.splitlines()[2:6]] == [
        "title",
        "rate",
        "company",
        "acm",
    ]

    def hits(*arguments):
        return json.loads(run("search", folder, *arguments, "--format", "jsonl"))["hits"]

    (hit,) = hits("swaps -fell", "--syntax", "--vector", '{"rate": 3}', "--explain")
    assert hit["field_shares"]["vector"] == 6 and set(hit["field_shares"]) == {"text", "vector"}
    assert [hit["id"] for hit in hits("rates acme", "--min-match", "all")] == ["a"]
    assert [hit["id"] for hit in hits("rates", "--must", "rates fell")] == ["b"]
    (queries := tmp_path / "q.jsonl").write_text(
        '{"id": 1, "text": "+bolt", "vector": {"swap": 9}}'
    )
    (hit,) = hits("--queries", queries, "--syntax", "--explain")
    assert set(hit["field_shares"]) == {"company", "vector"}
    assert "title (text), text (text), company (text), vector (vector)" in run("info", folder)
    assert "title=2.5" in run("search", folder, "rates", "--boost", "title", status=2)
