import asyncio
import json
import pickle

import pandas as pd
import pytest

from asc_client import Client
from asc_core import build
from asc_core.reading.qrels import read_qrels
from asc_core.reading.queries import read_queries


@pytest.fixture
def scifact(shared_data):
    folder = shared_data / "data/scifact"
    qrels = read_qrels(folder)
    queries = {id_: text for id_, text in read_queries(folder, "text").items() if id_ in qrels}
    rows = map(json.loads, (folder / "corpus.jsonl").read_text("utf-8").splitlines())
    return {row["_id"]: f"{row['title']} {row['text']}" for row in rows}, queries, qrels


def test_pyterrier_experiment(scifact, tmp_path):
    pt = pytest.importorskip("pyterrier")
    from asc_client.integrations.pyterrier import AscIndexer, AscRetriever

    texts, queries, qrels = scifact
    documents = ({"docno": id_, "text": text} for id_, text in texts.items())
    retriever = AscIndexer(tmp_path, k1=0.9, b=0.4).index(documents)
    topics = pd.DataFrame(queries.items(), columns=["qid", "query"])
    judged = [(query, *each) for query, grades in qrels.items() for each in grades.items()]
    judgments = pd.DataFrame(judged, columns=["qid", "docno", "label"])
    systems = [retriever, (AscRetriever(tmp_path, fields=["text"]) % 10).compile()]
    table = pt.Experiment(systems, topics, judgments, ["ndcg_cut_10"])
    assert list(table["ndcg_cut_10"]) == pytest.approx([0.6836] * 2, abs=5e-5)
    assert not pt.java.started()


def test_pyterrier_gives_a_hybrid_index_both_columns(tmp_path):
    pytest.importorskip("pyterrier")
    from asc_client.integrations.pyterrier import AscIndexer

    documents = [{"docno": "a", "text": "rates"}, {"docno": "b", "text": "", "toks": {"t": 9}}]
    retriever = AscIndexer(tmp_path, search_fields=["text", "vector"]).index(documents)
    topics = pd.DataFrame([{"qid": "1", "query": "rates", "query_toks": {"t": 1}}])
    assert list(retriever(topics)["docno"]) == ["b", "a"]


def test_pyterrier_with_vectors(tmp_path):
    pt = pytest.importorskip("pyterrier")
    from asc_client.integrations.pyterrier import AscIndexer

    counts = pt.apply.toks(lambda row: dict.fromkeys(row["text"].split(), 2))
    rows = [{"docno": "b", "text": "x"}, {"docno": "a", "text": "x y"}]
    retriever = (counts >> AscIndexer(tmp_path)).index(rows)
    topics = pd.DataFrame({"qid": ["1", "2"], "query": "", "query_toks": [{"z": 1}, {"x": 1}]})
    run = retriever(topics)
    assert run[["qid", "docno", "rank"]].to_numpy().tolist() == [["2", "a", 0], ["2", "b", 1]]
    assert run["score"][0] == 2 > run["score"][1] == pytest.approx(2)
    assert list(retriever(topics[:0])) == list(run)


@pytest.mark.parametrize("remote", [False, True])
def test_pyterrier_grid_search_in_two_processes(tmp_path, fleet, remote):
    pt = pytest.importorskip("pyterrier")
    pytest.importorskip("pyterrier_alpha")
    from asc_client.integrations.pyterrier import AscRetriever

    rows = [{"id": i, "text": "x " * i, "year": i} for i in (1, 2, 3, 4)]
    build(rows, tmp_path)
    topics = pd.DataFrame({"qid": ["q"], "query": ["x"]})
    judgments = pd.DataFrame({"qid": ["q"], "docno": ["1"], "label": [1]})
    with Client.connect(fleet.start(tmp_path).address) if remote else Client.open(tmp_path) as c:
        retriever = AscRetriever(c, filter={"year": {"$lt": 4}})
        grid = {retriever: {"num_results": [1, 2, 3, 4]}}
        best, [(_, _, value)] = pt.GridSearch(
            retriever, grid, topics, judgments, "map", jobs=2, return_type="best_setting"
        )
    assert (best, value) == (pytest.approx(1 / 3), 3)


def test_langchain(tmp_path):
    pytest.importorskip("langchain_core")
    from asc_client.integrations.langchain import AscRetriever

    build([{"id": i, "title": "T", "text": "x " * i, "year": i} for i in (1, 2, 3)], tmp_path)
    retriever = AscRetriever(client=(client := Client.open(tmp_path)), k=2)
    first, _ = retriever.invoke("x")
    assert (first.id, first.page_content) == ("3", "x x x ")
    assert first.metadata == {"score": client.search("x").scores[0], "title": "T", "year": 3}
    assert asyncio.run(retriever.ainvoke("x", k=1)) == retriever.invoke("x", k=1) == [first]
    assert (retriever | len).batch(["x", "y"]) == [2, 0]
    for other in (pickle.loads(pickle.dumps(retriever)), retriever.model_copy(deep=True)):
        assert other.invoke("x") == retriever.invoke("x")


@pytest.mark.parametrize("remote", [False, True])
def test_langchain_keeps_its_own_filter_whatever_a_call_brings(tmp_path, fleet, remote):
    pytest.importorskip("langchain_core")
    from asc_client.integrations.langchain import AscRetriever

    rows = [{"id": f"{t}{y}", "text": "x", "tenant": t, "year": y} for t in "ab" for y in (1, 2)]
    build(rows, tmp_path)
    cases = [
        (None, ["a1", "a2"]),
        ({}, ["a1", "a2"]),
        ({"year": 2}, ["a2"]),
        ([{"year": 2}], ["a2"]),
        ({"tenant": "b"}, []),
        ({"$or": [{"tenant": "b"}, {"year": 1}]}, ["a1"]),
    ]
    with Client.connect(fleet.start(tmp_path).address) if remote else Client.open(tmp_path) as c:
        retriever = AscRetriever(client=c, search_kwargs={"filter": {"tenant": "a"}})
        for given, expected in cases:
            found = retriever.invoke("x", filter=given)
            assert [document.id for document in found] == expected
            assert asyncio.run(retriever.ainvoke("x", filter=given)) == found
            assert retriever.batch(["x"], filter=given) == [found]
        assert retriever.search_kwargs == {"filter": {"tenant": "a"}}
        assert len(AscRetriever(client=c).invoke("x", filter={"year": 1})) == 2
        with pytest.raises(ValueError, match="filter"):
            AscRetriever(client=c, filter={"tenant": "a"})


def test_both_retrievers_pass_snippets_on(tmp_path):
    pytest.importorskip("pyterrier")
    pytest.importorskip("langchain_core")
    from asc_client.integrations import langchain, pyterrier

    build([{"id": "a", "text": "rates"}, {"id": "b", "text": "low rates"}], tmp_path)
    options = {"offset": 1, "highlight": True}
    (row,) = pyterrier.AscRetriever(tmp_path, **options).search("rate").to_dict("records")
    assert (row["docno"], row["rank"], row["snippet"].matches) == ("b", 1, [(4, 9)])
    (found,) = langchain.AscRetriever(client=Client.open(tmp_path)).invoke("rate", **options)
    assert (found.metadata["snippet"], found.metadata["snippet_matches"]) == ("low rates", [(4, 9)])


def test_a_hugging_face_dataset(tmp_path):
    datasets = pytest.importorskip("datasets")
    rows = [{"_id": "a", "vector": {"x": 1.0}}, {"_id": "b", "vector": {"y": 2.0}}]
    dataset = datasets.Dataset.from_list(rows)
    for source in (dataset, dataset.to_iterable_dataset()):
        build(source, tmp_path, overwrite=True)
        assert Client.open(tmp_path).search({"x": 1, "y": 1}).ids == ["b", "a"]
