"""Half a million real documents through real daemons, against a SciPy scan."""

import os
import subprocess
from array import array
from collections import Counter, defaultdict
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import pytest

from asc_client import Client
from asc_core import ALGORITHMS
from asc_core.analysis import Analyser
from support.daemons import ASC, asc_serve
from support.scan import TOLERANCE

if "ASC_TEST_WORKLOADS" not in os.environ:
    pytest.skip("ASC_TEST_WORKLOADS does not name the reference workloads", allow_module_level=True)
sparse = pytest.importorskip("scipy.sparse")
analyser = Analyser()
words_of = lru_cache(1 << 18)(analyser.words)


def rows(path):
    with path.open("rb") as file:
        yield from map(msgspec.json.decode, file)


def query_vector(row):
    return row.get("vector") or Counter(analyser.terms(row.get("text", "")))


def vector_and_length(row):
    if "vector" in row:
        return row["vector"], 0
    text = analyser.unwrapped(f"{row.get('title', '')} {row['text']}")
    words = [word for chunk in text.split(" ") for word in words_of(chunk)]
    terms = [term for word in words for term, _, _ in word.tokens]
    return Counter(terms), sum([word.length for word in words])


def read_matrix(path, bm25):
    """The documents' rows by id, the terms' columns by name, and the float64 weights."""
    ids, offsets, indices, weights = {}, [0], array("i"), array("d")
    columns, lengths = defaultdict(count().__next__), array("d")
    for row in rows(path):
        ids[row.get("id") or row["_id"]] = len(ids)
        document, length = vector_and_length(row)
        lengths.append(length)
        indices.fromlist(list(map(columns.__getitem__, document)))
        weights.fromlist(list(document.values()))
        offsets.append(len(indices))
    matrix = sparse.csr_array((np.asarray(weights), np.asarray(indices), offsets)).tocsc()
    if bm25:
        df, lengths, tf = np.diff(matrix.indptr), np.asarray(lengths), matrix.data
        idf = np.repeat(np.log(1 + (len(ids) - df + 0.5) / (df + 0.5)), df)
        norms = 1.5 * (0.25 + 0.75 * lengths[matrix.indices] / lengths.mean())
        matrix.data = idf * tf * 2.5 / (tf + norms)
    return ids, dict(columns), matrix


def top(results, k=None):
    """Ids and scores as two lists, which compare far sooner than a million pairs."""
    return [(result.ids[:k], result.scores[:k]) for result in results]


@pytest.mark.parametrize("name", ["text", "splade"])
def test_every_query_gets_the_exhaustive_answer(name, tmp_path):
    workload = Path(os.environ["ASC_TEST_WORKLOADS"], name)
    arguments = ["index", workload / "corpus.jsonl", "--out", tmp_path, "--shards", "2"]
    subprocess.run([*ASC, *arguments], check=True)
    query_rows = list(rows(workload / "queries.jsonl"))
    queries = [row.get("vector") or row["text"] for row in query_rows]
    with asc_serve(tmp_path) as (_, addresses), Client.connect(addresses) as client:
        batch = partial(client.search_batch, queries, timeout=1800)
        exhaustive = batch(1000, algorithm="daat")
        for k in (10, 1000):
            expected = top(exhaustive, k)
            assert top(client.search(query, k) for query in queries) == expected
            for algorithm in ALGORITHMS:
                if (algorithm, k) != ("daat", 1000):  # which gave the expected answers
                    assert top(batch(k, algorithm=algorithm)) == expected, algorithm

    ids, columns, matrix = read_matrix(workload / "corpus.jsonl", bm25=name == "text")
    assert len(exhaustive) == 1000
    for row, result in zip(query_rows, exhaustive, strict=True):
        known = {
            columns[term]: weight for term, weight in query_vector(row).items() if term in columns
        }
        scores = matrix[:, list(known)] @ np.array(list(known.values()), float)
        best = np.sort(scores[scores > 0])[::-1][:1000]
        np.testing.assert_allclose(result.scores, best, rtol=TOLERANCE)
        np.testing.assert_allclose(result.scores, scores[[ids[i] for i in result.ids]], TOLERANCE)
