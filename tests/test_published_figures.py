"""Relevance on public data, against what other engines report."""

import json

import ir_measures
import pytest

from support.commands import run
from support.daemons import asc, asc_serve


def test_scifact_through_three_daemons_matches_anserini(shared_data, tmp_path):
    scifact = shared_data / "data/scifact"
    options = ["--shards", 3, "--k1", 0.9, "--b", 0.4]
    asc("index", scifact / "corpus.jsonl", "--out", tmp_path, *options, check=True)
    with asc_serve(tmp_path) as (_, addresses):
        options = ["--queries", scifact / "queries.jsonl", "-k", 100, "--format", "trec"]
        trec = asc("search", ",".join(addresses), *options, check=True).stdout
        options = ["--queries", scifact / "queries.jsonl", "--qrels", scifact / "qrels/test.tsv"]
        report = asc("eval", ",".join(addresses), *options, "--format", "json", check=True).stdout
    qrels = shared_data / "data/formats/trec/qrels.beir-v1.0.0-scifact.test.txt"
    ndcg, recall = ir_measures.nDCG @ 10, ir_measures.R @ 100
    found = ir_measures.calc_aggregate(
        [ndcg, recall], ir_measures.read_trec_qrels(str(qrels)), ir_measures.read_trec_run(trec)
    )
    print(found)
    assert found[ndcg] == pytest.approx(0.6789, abs=0.007)
    assert found[recall] == pytest.approx(0.9253, abs=0.01)
    ours = json.loads(report)
    assert ours["queries"] == 300
    assert [ours["measures"][str(measure)] for measure in found] == pytest.approx([*found.values()])


def ndcg_of(scifact, folder, *options):
    run("index", scifact, "--out", folder, *options)
    judged = ["--queries", scifact, "--qrels", scifact, "-m", "nDCG@10", "--format", "json"]
    return json.loads(run("eval", folder, *judged))["measures"]["nDCG@10"]


@pytest.mark.parametrize("analysis", [[], ["--tokeniser", "lucene", "--stemmer", "porter"]])
def test_scifact_as_two_fields_matches_anserini(analysis, shared_data, tmp_path):
    options = ["--search-field", "title", "--search-field", "text", "--k1", 0.9, "--b", 0.4]
    found = ndcg_of(shared_data / "data/scifact", tmp_path, *options, *analysis)
    assert found == pytest.approx(0.6647, abs=0.007)


def test_the_default_analysis_keeps_the_first_releases_relevance(shared_data, tmp_path):
    assert ndcg_of(shared_data / "data/scifact", tmp_path) >= 0.6883 - 0.003
