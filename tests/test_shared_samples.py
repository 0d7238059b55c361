"""Other projects' real files, against the counts that their source gives."""

import json
from math import log

import pytest

from asc_client import Client
from asc_core import build
from asc_core.reading.qrels import read_qrels
from asc_core.reading.queries import read_queries
from support.commands import run


@pytest.fixture
def samples(shared_data):
    return shared_data / "data/formats"


def test_anserini(samples, tmp_path):
    folders = sorted(samples.glob("anserini/*/*"))
    assert len(folders) == 8
    for folder in folders:
        assert build(folder, tmp_path, overwrite=True).documents == 2
        query = {"f22": 2} if "vector" in str(folder) else "2"
        (hit,) = Client.open(tmp_path).search(query, fields=["text"])
        assert hit.id == "doc2" and "2" in hit.text


@pytest.mark.parametrize("suffix", ["ciff", "ciff.gz"])
def test_ciff(suffix, samples, tmp_path):
    options = {"ciff": "frequencies", "tokeniser": "lucene", "stemmer": "porter"}
    manifest = build(samples / f"ciff/toy-complete-20200309.{suffix}", tmp_path, **options)
    assert (manifest.documents, manifest.tokens) == (3, [16])
    (hit,) = Client.open(tmp_path).search("very")
    expected = log(1 + 2.5 / 1.5) * 2.5 / (1 + 1.5 * (0.25 + 0.75 * 4 / (16 / 3)))
    assert (hit.id, hit.score) == ("TREC_DOC_1", pytest.approx(expected))


@pytest.mark.parametrize(
    ("corpus", "documents", "queries", "count"),
    [
        ("msmarco/collection.sample.tsv", 89, "msmarco/topics.dl19-passage.txt", 43),
        ("msmarco/collection.sample.tsv", 89, "trec/topics.robust04.txt", 250),
        ("../scifact", 5183, "trec/vaswani.query-text.trec", 93),
        ("vectors/documents.jsonl", 20, "vectors/queries.jsonl", 5),
        ("vectors/documents.jsonl", 20, "vectors/topics.dl20.splade-v3.tsv.gz", 200),
        ("vectors/documents.jsonl", 20, "vectors/topics.dl20.unicoil.0shot.tsv.gz", 200),
        ("vectors/documents.jsonl", 20, "vectors/topics.beir-*.tsv.gz", 300),
    ],
)
def test_corpora_and_queries(corpus, documents, queries, count, samples, tmp_path):
    assert build(samples / corpus, tmp_path).documents == documents
    (path,) = samples.glob(queries)
    lines = run("search", tmp_path, "--queries", path, "--format", "jsonl").splitlines()
    assert len(lines) == count and any(json.loads(line)["hits"] for line in lines)


def test_repeated_tokens(samples):
    queries = read_queries(samples / "vectors/topics.dl19-passage.splade-pp-ed.tsv.gz", "vector")
    assert len(queries) == 43 and round(sum(map(len, queries.values())) / 43, 1) == 44.3
    assert max(max(query.values()) for query in queries.values()) == 3399


def test_judgments(samples):
    qrels = read_qrels(samples / "trec/qrels.beir-v1.0.0-scifact.test.txt")
    assert sum(map(len, qrels.values())) == 339 and qrels == read_qrels(samples / "../scifact")
