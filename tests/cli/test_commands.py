import json
import re
import subprocess
from subprocess import PIPE

import ir_measures
import pytest

from asc_core import build
from support.commands import run
from support.corpora import write_jsonl
from support.daemons import ASC, asc, served


@pytest.fixture
def folder(worked_example, tmp_path):
    run("index", worked_example, "--out", tmp_path / "index", "--shards", 2)
    return tmp_path / "index"


def test_table(folder):
    lines = run("search", folder, "interest rate exposure", "-k", 2, "--fields", "text")
    assert [line.split()[:4] for line in lines.splitlines()] == [
        ["rank", "score", "id", "text"],
        ["1", "3.001", "d0-margin", "*interest*"],
        ["2", "2.338", "d1-hedge", "swaps"],
    ]
    assert run("search", folder, "zebra") == "no hits\n"


def test_a_query_file_through_daemons(folder, tmp_path):
    rows = [
        {"_id": "q1", "text": "hedge"},
        {"_id": "q2", "text": "zebra"},
        {"id": 3, "text": "tax"},
    ]
    arguments = ("--queries", write_jsonl(tmp_path / "queries.jsonl", rows), "--format")
    with served(folder) as addresses:
        trec = run("search", ",".join(addresses), *arguments, "trec")
    assert trec == run("search", folder, *arguments, "trec")
    assert re.fullmatch(r"q1 Q0 d1-hedge 1 [\d.]+ asc\n3 Q0 d8-tax 1 [\d.]+ asc\n", trec)
    lines = map(json.loads, run("search", folder, *arguments, "jsonl").splitlines())
    assert [(line["query_id"], len(line["hits"]), line["exact"]) for line in lines] == [
        ("q1", 1, True),
        ("q2", 0, True),
        ("3", 1, True),
    ]


def test_vector_queries(tmp_path):
    build([{"id": "a", "vector": {"x": 2}}], tmp_path / "index")
    queries = write_jsonl(tmp_path / "q.jsonl", [{"id": "query", "text": "y", "vector": {"x": 3}}])
    for query in (['{"x": 3}'], ["--queries", queries]):
        assert (
            run("search", tmp_path / "index", *query, "--format", "trec") == "query Q0 a 1 6 asc\n"
        )
    assert "holds vectors" in run("search", tmp_path / "index", "x", status=1)


def test_a_bad_query_in_a_file_is_named(folder, tmp_path):
    rows = [{"id": i, "text": "rate " * (60_000 if i == 1203 else 1)} for i in range(1500)]
    queries = write_jsonl(tmp_path / "q.jsonl", rows)
    assert "q.jsonl: id '1203': a query has" in run(
        "search", folder, "--queries", queries, status=1
    )
    build([{"id": "a", "vector": {}}], tmp_path / "vectors")
    error = run("search", tmp_path / "vectors", "--queries", queries, status=1)
    assert "q.jsonl: id '0': this index holds vectors and has no encoder" in error
    assert "no queries" in run("search", folder, "--queries", write_jsonl(queries, []), status=1)


def test_users_text_stays_text(tmp_path):
    build([{"id": "a\x1b[2J\nb", "text": "word \x1b]0;title\x07"}], tmp_path)
    table = run("search", tmp_path, "word", "--fields", "text")
    assert r"a\x1b[2J\nb" in table and r"\x1b]0;title\x07" in table
    assert "TREC run cannot" in run("search", tmp_path, "word", "--format", "trec", status=1)


def test_info_shows_the_options_and_the_kernels(worked_example, tmp_path, simd):
    options = "--k1 0.9 --b 0.4 --cluster-size 4096 --segments 8 --clustering kmeans"
    options += " --segmentation random --seed 7 --no-store-fields"
    run("index", worked_example, "--out", tmp_path, *options.split())
    shown = " ".join(run("info", tmp_path).split())
    for fact in (
        "k1 0.9, b 0.4",
        "documents 10",
        "4096 documents, by kmeans, seed 7",
        "8 a cluster, random",
        "stored fields none",
        f"kernels {simd}",
    ):
        assert fact in shown


def test_errors_are_one_line(folder, worked_example, tmp_path):
    for arguments, message in [
        (("index", worked_example, "--out", folder), "--overwrite"),
        (("info", tmp_path), "not an index"),
        (("search", tmp_path / "absent", "rate"), "not an index"),
        (("search", folder, "rate", "--mu", 2), "0 < mu"),
    ]:
        (line,) = run(*arguments, status=1).splitlines()
        assert message in line
    assert "either QUERY or --queries" in run("search", folder, status=2)


def test_demo():
    demo = asc("demo", "recursively copy a directory tree")
    assert demo.returncode == 0, demo.stderr
    assert "shutil.copytree" in demo.stdout and "An exhaustive scan agrees" in demo.stdout
    assert float(re.search(r"Skipped ([\d.]+)%", demo.stdout)[1]) > 50


def test_explain(folder):
    arguments = ("search", folder, "the rates of exposure zebras", "-k", 1, "--explain")
    lines = [line.split() for line in run(*arguments).splitlines()]
    assert [line[:3] for line in lines[1:4]] == [
        ["1", "1.469", "d0-margin"],
        ["70%", "1.027", "exposur"],
        ["30%", "0.442", "rate"],
    ]
    assert lines[5:7] == [["terms", "rate", "exposur", "zebra"], ["matched", "nothing", "zebra"]]
    assert [line[:2] for line in lines[7:]] == [
        [name, "skipped"] for name in ("clusters", "segments", "documents")
    ]
    line = json.loads(run(*arguments, "--format", "jsonl"))
    assert line["hits"][0]["shares"] == pytest.approx({"exposur": 1.027, "rate": 0.442}, abs=5e-4)
    assert line["unmatched"] == ["zebra"]
    assert line["skipped"]["documents"] == 10 - line["stats"]["documents_scored"]
    assert "no room" in run(*arguments, "--format", "trec", status=2)


def test_a_trec_run_keeps_its_order_in_an_evaluator(tmp_path):
    weights = {"a": 2, "b": 2, "c": 2, "d": 2 - 2**-23, "e": 1}
    build([{"id": id_, "vector": {"t": w}} for id_, w in weights.items()], tmp_path)
    text = run("search", tmp_path, '{"t": 1}', "--format", "trec")
    for place, id_ in enumerate(weights, 1):
        found = ir_measures.calc_aggregate(
            [ir_measures.RR], {"query": {id_: 1}}, ir_measures.read_trec_run(text)
        )
        assert found[ir_measures.RR] == 1 / place
    scores = [float(line.split()[4]) for line in text.splitlines()]
    assert scores == pytest.approx(list(weights.values()), rel=1e-6)


def test_pruning_is_recorded(tmp_path):
    source = write_jsonl(tmp_path / "corpus.jsonl", [{"id": "a", "vector": {"x": 3, "y": 1}}])
    run("index", source, "--out", tmp_path / "index", "--top-terms", 1, "--mass", 0.9)
    described = run("info", tmp_path / "index")
    assert "top 1 terms, 90% of each document's mass: 1 of 2 postings" in described
    with served(tmp_path / "index") as (address,):
        assert "top 1 terms" in run("search", address, '{"y": 1}', "--explain")
    assert "no posting" in run(
        "index", source, "--out", tmp_path / "x", "--min-weight", 9, status=1
    )


def test_methods_and_budgets(folder):
    arguments = ("search", folder, "interest rate exposure")
    assert run(*arguments, "--algorithm", "vbmw") == run(*arguments)
    assert "approximate" in run(*arguments, "--algorithm", "saat", "--postings-budget", 1)
    assert "wand cannot honour time_budget" in run(
        *arguments, "--algorithm", "wand", "--time-budget", 1, status=1
    )


@pytest.mark.parametrize(
    ("text", "query", "snippet"),
    [
        ("Rates rose; the RATE's rise hurt.", "the rate", "*Rates* rose; the *RATE's* rise hurt."),
        ("a\x1b[2J  rate\n\trate", "rate", "a\\x1b[2J *rate* *rate*"),
        ("東京都に住む猫", "京都 猫", "東*京都*に住む*猫*"),
        ("x " * 200 + "needle " + "y " * 200, "needles", "...x x x x x x x *needle* y y y y"),
    ],
)
def test_a_table_marks_the_words_that_match(text, query, snippet, tmp_path):
    build([{"id": "a", "text": text}], tmp_path)
    with served(tmp_path) as (address,):
        assert (table := run("search", address, query)) == run("search", tmp_path, query)
    assert f"a   {snippet}" in table and max(map(len, table.splitlines())) <= 80


def test_standard_input_and_a_closed_pipe(tmp_path):
    rows = "".join(f"{number}\tword\n" for number in range(3000))
    built = asc("index", "-", "--out", tmp_path, input=rows, check=True)
    assert not built.stdout and "Indexed 3,000" in built.stderr
    command = [*ASC, "search", tmp_path, "--queries", "-", "-k", "1000", "--format", "trec"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        process.stdin.write(rows)
        process.stdin.close()
        assert process.stdout.readline().startswith("0 Q0 0 1 ")
        process.stdout.close()
        assert process.stderr.read() == ""
