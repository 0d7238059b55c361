"""`asc search` with --offset, --collapse, --count, --facet and --facet-size."""

import json

import pytest

from asc_client import Client
from asc_core import Writer, build
from support.commands import run
from support.corpora import write_jsonl
from support.daemons import served

SIZE = 50
DOCUMENTS = [
    {
        "id": f"d{n}",
        "text": "rate " * (SIZE - n) + "pad " * n,
        "metadata": {"pair": n // 2, "odd": [True, 1, "1", "\x1b[31m"][n % 4]},
    }
    for n in range(SIZE)
]
PAGE = ("-k", 2, "--offset", 3, "--collapse", "pair")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(DOCUMENTS, folder := tmp_path_factory.mktemp("index"), shards=2)
    return folder


@pytest.fixture(scope="module", params=["embedded", "served"])
def target(request, folder):
    if request.param == "embedded":
        yield folder
    else:
        with served(folder) as addresses:
            yield ",".join(addresses)


def rows_under(header, table):
    block = next(each for each in table.split("\n\n") if each.split()[0] == header)
    return [line.split() for line in block.splitlines()[1:]]


def test_jsonl_is_the_results_dict(target, folder):
    totals = ("--count", "--facet", "odd", "--facet", "pair", "--facet-size", 3)
    line = json.loads(run("search", target, "rate", *PAGE, *totals, "--format", "jsonl"))
    options = {"count": True, "facets": ["odd", "pair"], "facet_size": 3}
    result = Client.open(folder).search("rate", 2, offset=3, collapse="pair", **options)
    assert result.ids == ["d6", "d8"] and line["count"] == SIZE
    for key in ("hits", "facets"):
        assert json.dumps(line[key]) == json.dumps(result.to_dict()[key])


def test_trec_ranks_go_on_from_the_offset(target, tmp_path):
    queries = write_jsonl(tmp_path / "q.jsonl", [{"id": q, "text": "rate"} for q in "ab"])
    lines = run("search", target, "--queries", queries, *PAGE, "--format", "trec").splitlines()
    expected = [[q, "Q0", *hit] for q in "ab" for hit in (("d6", "4"), ("d8", "5"))]
    assert [line.split()[:4] for line in lines] == expected


def test_a_table_has_the_ranks_the_count_and_the_facet(target):
    table = run("search", target, "rate", *PAGE, "--count", "--facet", "odd")
    words = [line.split() for line in table.splitlines()]
    assert [(row[0], id_) for row in words for id_ in ("d6", "d8") if id_ in row] == [
        ("4", "d6"),
        ("5", "d8"),
    ]
    assert f"{SIZE} documents in all" in table and "\x1b" not in table
    assert [row[-1] for row in rows_under("odd", table)] == ["13", "13", "12", "12"]


def test_a_table_tells_a_number_from_a_string(target):
    values = [row[0] for row in rows_under("odd", run("search", target, "rate", "--facet", "odd"))]
    assert len(set(values)) == 4, values


def test_a_table_lists_as_many_values_as_it_is_asked_for(target):
    for size in (2, SIZE // 2):
        table = run("search", target, "rate", "--facet", "pair", "--facet-size", size)
        assert rows_under("pair", table)[:size] == [[str(n), "2"] for n in range(size)]
        assert [str(size), "2"] not in rows_under("pair", table)


def test_a_table_past_the_end_does_not_deny_the_matches(target):
    table = run("search", target, "rate", "--offset", SIZE, "--count")
    assert f"{SIZE} documents in all" in table and "no document" not in table.lower()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--count", "--format", "trec"], 2, "use jsonl"),
        (["--facet", "odd", "--format", "trec"], 2, "use jsonl"),
        (["--offset", -1], 2, "--offset"),
        (["--facet", "odd", "--facet-size", 0], 2, "--facet-size"),
        (["--collapse", "pari"], 1, "'pair'"),
        (["--facet", "id"], 1, "metadata.id"),
    ],
)
def test_mistakes_are_explained(target, arguments, status, message):
    assert message in run("search", target, "rate", *arguments, status=status)


def test_a_later_page_keeps_to_its_generation(tmp_path):
    build(DOCUMENTS, tmp_path)
    with Writer(tmp_path) as writer:
        writer.delete(["d0"])
    page = ("search", tmp_path, "rate", "-k", 1, "--offset", 1, "--format", "trec")
    assert [run(*page, *more).split()[2] for more in ([], ["--generation", 1])] == ["d2", "d1"]


def test_a_narrow_column_keeps_the_phrase(tmp_path):
    text = "The rate would fall in time, as would the interest rate."
    build([{"id": "a" * 40, "text": text}], tmp_path)
    assert "*interest rate*" in run("search", tmp_path, "--syntax", '"interest rate"')
