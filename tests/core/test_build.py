import json
import tracemalloc

import numpy as np
import pytest

from asc_client import Client
from asc_contract.limits import MAX_RECORD_SIZE
from asc_core import InputError, build
from support.corpora import Corpus, write_jsonl
from support.scan import hits

GOOD = '{"id": "a", "vector": {"x": 1}}\n\n'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "b", "vector": {', "not valid JSON"),
        ("[1, 2]", "expected an object"),
        ('{"vector": {}}', r"no id \(id, _id, docid, docno\) among \[.vector.\]"),
        ('{"id": "", "vector": {}}', "the id is empty"),
        ('{"id": "%s", "vector": {}}' % ("é" * 513), "1 to 1024 bytes"),
        ('{"id": "b", "DocID": "c", "vector": {}}', r"\['id', 'DocID'\] differ.*--id-field"),
        ('{"id": "b", "vector": null}', "its vector is missing"),
        ('{"id": "b", "indices": [1, 1], "values": [1, 2]}', "an index twice"),
        ('{"id": "b", "indices": [1.5], "values": [1]}', "an index must be an integer"),
        ('{"id": "b", "vector": {"indices": [1], "values": []}}', "1 indices but 0 values"),
        ('{"id": 1.5, "vector": {}}', "the id must be a string or an integer, not 1.5"),
        ('{"id": true, "vector": {}}', "the id must be a string"),
        ('{"id": "\\ud800", "vector": {}}', "surrogates"),
        ('{"id": "a", "vector": {}}', r"id 'a': the same id as \S*corpus.jsonl:1"),
        ('{"id": "b", "text": "x"}', "id 'b': a text record, but the corpus began with a vector"),
        ('{"id": "b", "text": "x", "contents": "y"}', "id 'b': .*'contents'. differ.*--text-field"),
        (
            '{"id": "b", "title": "t", "body": "x"}',
            "no text .* and no vector among .*'body'",
        ),
        ('{"id": "b", "text": {}}', "id 'b': the text must be a string"),
        ('{"id": "b", "vector": [1]}', "id 'b': vector must be an object"),
        ('{"id": "b", "vector": {}, "metadata": 3}', "id 'b': metadata must be an object"),
        ('{"id": "b", "vector": {"%s": 1}}' % ("x" * 1025), "id 'b': term .* longer than 1024"),
        ('{"id": "b", "metadata": %s' % ("[" * 100_000), "recursion"),
        *(
            (f'{{"id": "b", "vector": {{"x": {weight}}}}}', "id 'b': term 'x' has weight")
            for weight in ("-1", "NaN", "Infinity", "1e16", "1e-16", "1e999", '"1"', "null", 9**400)
        ),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_line_is_named(line, message, tmp_path):
    (tmp_path / "corpus.jsonl").write_text(GOOD + line)
    with pytest.raises(InputError, match=rf"corpus.jsonl:3: .*{message}"):
        build(tmp_path / "corpus.jsonl", tmp_path / "index", shards=3)
    assert not (tmp_path / "index").exists()


def test_bad_bytes_and_long_lines_are_named(tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_bytes(GOOD.encode() + b'{"id": "caf\xe9"}')
    with pytest.raises(InputError, match=r"corpus.jsonl:3: byte 45 of the file is not UTF-8"):
        build(path, tmp_path / "index")
    path.write_text('{"id": "b", "text": "' + "x" * (2 * MAX_RECORD_SIZE))
    with pytest.raises(InputError, match=r"corpus.jsonl:1: a record is longer"):
        build(path, tmp_path / "index")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no records"),
        ({"id": 1, "text": ""}, {}, "not one dict"),
        ("absent.jsonl", {}, "cannot read absent.jsonl"),
        ([{"id": 1, "text": ""}, {"id": "1", "text": ""}], {}, "record 2: id '1'.*as record 1"),
        ([{"id": 1, "vector": {5.5: 1}}], {}, "record 1: id '1': term 5.5 is not a string"),
        ([{"id": 1, "text": "", "metadata": {"x": object()}}], {}, "which JSON cannot"),
        ([{"id": 1, "vector": {}}], {"k1": 2}, "k1 and b apply to text"),
        ([], {"stemmer": "klingon"}, "stemmer must be one of none, arabic"),
        ([], {"stop_words": "french"}, "english, none or a file"),
        ([], {"encoding": "rot13"}, "not the name of an encoding"),
        ([], {"shards": 0}, "shards must be"),
        ([], {"b": 1.5}, "b must be"),
        ([], {"k1": float("nan")}, "k1 must be"),
        ([], {"cluster_size": 4, "segments": 5}, "segments must be an integer from 1 to 4"),
        ([], {"clustering": "best"}, "bisection or kmeans"),
    ],
)
def test_bad_arguments_are_named(source, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build(source, tmp_path / "index", **options)


def test_layouts_and_line_endings_change_nothing(tmp_path):
    rows = [{"id": "007", "title": "Rates", "text": "rise"}, {"id": "8", "text": "rates fall"}]
    (tmp_path / "beir").write_text(
        '\ufeff{"_id": "007", "title": "Rates", "text": "rise", "metadata": {}}\r\n \r\n', "utf-8"
    )
    (tmp_path / "anserini").write_text('{"id": 8, "text": "", "contents": "rates fall"}')
    from_files = build([tmp_path / "beir", tmp_path / "anserini"], tmp_path / "a")
    assert from_files == build(iter(rows), tmp_path / "b", shards=np.int64(1), seed=np.int8(0))
    assert Client.open(tmp_path / "a").search("rate").ids == ["007", "8"]


def test_a_vector_record_keeps_its_text_and_other_fields(tmp_path):
    vector = {np.str_("x"): np.float32(0.1), "zero": 0}
    row = {"id": np.int64(1), "contents": "é\0", "vector": vector, "year": np.int64(2**62)}
    assert build([row], tmp_path).parts[0].postings == 1
    (hit,) = Client.open(tmp_path).search({"x": 1}, fields=["title", "text", "metadata"])
    assert (hit.id, hit.score) == ("1", np.float32(0.1))
    assert (hit.title, hit.text, hit.metadata) == ("", "é\0", {"year": 2**62})


@pytest.mark.parametrize("empty", [{"text": ""}, {"text": "the of"}, {"vector": {}}])
def test_a_corpus_of_empty_documents_matches_nothing(empty, tmp_path):
    build([{"id": i, **empty} for i in range(3000)], tmp_path, shards=2)
    result = Client.open(tmp_path).search({"x": 1})
    assert result.ids == [] and result.exact


def test_a_vocabulary_of_two_million_terms(tmp_path):
    documents = (
        {"id": i, "vector": {f"t{i * 1000 + j}": 1 + j for j in range(1000)}} for i in range(2000)
    )
    assert build(documents, tmp_path).parts[0].terms == 2_000_000
    result = Client.open(tmp_path).search({"t0": 1, "t1234567": 1, "t1999999": 1, "t2000000": 1})
    assert hits(result) == [("1999", 1000), ("1234", 568), ("0", 1)]


def test_frequencies_are_summed_over_vocabularies_longer_than_a_batch(tmp_path):
    documents = [{"id": i, "text": f"w{i} w{i // 2} w{i * 7 % 30_000}"} for i in range(30_000)]
    queries = [f"w{i} w{29_999 - i}" for i in range(0, 30_000, 101)]
    build(documents, tmp_path / "one")
    build(documents, tmp_path / "three", shards=3)
    one, three = (Client.open(tmp_path / n).search_batch(queries) for n in ("one", "three"))
    assert list(map(hits, one)) == list(map(hits, three))


@pytest.mark.parametrize("clustering", ["bisection", "kmeans"])
def test_a_seed_repeats_a_build_on_any_number_of_threads(clustering, corpus, tmp_path, monkeypatch):
    def files(name, threads, seed):
        monkeypatch.setenv("ASC_CORES", str(threads))
        build(corpus.documents, tmp_path / name, clustering=clustering, seed=seed)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first = files("a", threads=1, seed=1)
    assert files("b", threads=4, seed=1) == first
    assert files("c", threads=1, seed=2).keys() != first.keys()


def test_memory_follows_the_shard_and_not_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("asc_core.indexing.partition.BUFFER_BYTES", 1 << 16)
    monkeypatch.setattr("asc_core.reading.formats.json_lines.TASK_BYTES", 1 << 16)
    vectors = [d["vector"] for d in Corpus(0, 500, vocabulary=900, terms=300).documents]

    def peak(shards):
        rows = ({"id": i, "vector": vectors[i % 500]} for i in range(3000 * shards))
        path = write_jsonl(tmp_path / "corpus.jsonl", rows)
        tracemalloc.start()
        try:
            build(path, tmp_path / str(shards), shards=shards, clustering="kmeans", segments=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(6) < 1.5 * peak(1)
    assert len(json.loads((tmp_path / "6/manifest.json").read_text())["index"]["shards"]) == 6
